"""What the libraries' errors say about the machine and the servers: a cause, and a remedy.

Errors are known by the names of their classes, so that no command imports a library for this.
"""

import errno
import os
import re
import sqlite3
from typing import Any

from churn.errors import ChurnError, Unavailable, UsageError
from churn.store.credentials import without_credentials
from churn.store.object_storage import KEYS

_FULL = (
    "The disk is full{}. Make room for the workspace and in the temporary folder (TMPDIR), and "
    "run again."
)
_DENIED = (
    "A file or folder is read-only, or closed to this user{}. Give the user the right to read and "
    "write it, or choose another folder with --workspace."
)
_DAMAGED = (
    "MLflow's database is damaged{}. Restore the workspace's mlflow/ folder, or move it away and "
    "use `churn backfill --force`."
)
_BY_ERRNO = {
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EROFS: _DENIED,
    errno.EACCES: _DENIED,
    errno.EPERM: _DENIED,
}
_BY_SQLITE_CODE = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "The disk is full or has failed{}. Check it, and run again.",
    sqlite3.SQLITE_READONLY: _DENIED,
    sqlite3.SQLITE_CANTOPEN: _DENIED,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}
_NOT_LET_IN = (401, 403)


def explained(error: BaseException) -> ChurnError | None:
    """None for what may be a bug of ours, which must keep its traceback."""
    if isinstance(error, ChurnError):
        return error
    causes = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    # The servers come before the disk, as s3fs raises a store's answers as a disk's errors.
    readers = (_object_store, _prefect, _disk, _mlflow, _installation)
    return next((found for read in readers for each in causes if (found := read(each))), None)


def transient(error: BaseException) -> bool:
    """Whether a server or a disk failed in a way that may pass. Refused data is never that."""
    if known := explained(error):
        return isinstance(known, Unavailable)
    lasting = PermissionError | FileNotFoundError | NotADirectoryError | IsADirectoryError
    return _is(error, "OSError", "OperationalError") and not isinstance(error, lasting)


def _is(error: BaseException, *classes: str) -> bool:
    return any(kind.__name__ in classes for kind in type(error).__mro__)


def _from(error: BaseException, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(error).__mro__)


def _server_failed(server: str, status: int | None, said: str, settings: str) -> ChurnError:
    """`status` is HTTP's, or None if no answer came."""
    if status in _NOT_LET_IN:
        return UsageError(f"{server} does not let us in ({said}). Check {settings}.")
    if status is None or status >= 500 or status in (408, 429):
        return Unavailable(
            f"{server} failed ({said}). Check that it runs, and {settings}. Then run again."
        )
    return ChurnError(f"{server} refused a request ({said}). Check {settings}.")


def _object_store(error: Any) -> ChurnError | None:
    if not _from(error, "botocore"):
        return None
    status, said = None, type(error).__name__
    if _is(error, "NoCredentialsError", "PartialCredentialsError"):
        status = 401
    elif _is(error, "ClientError"):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        code = error.response["Error"].get("Code")
        said = f"status {status} to {error.operation_name}: {code}"
        status = 408 if code == "RequestTimeout" else status  # S3 sends it as a 400.
    return _server_failed("The object store", status, said, f"{KEYS}, and the bucket's rights")


def _prefect(error: Any) -> ChurnError | None:
    """The only other user of httpx is the webhook, whose failures fail nothing."""
    if _from(error, "httpx") and _is(error, "HTTPStatusError"):
        status = error.response.status_code
        said = f"status {status}"
    elif _from(error, "httpx") and _is(error, "TransportError", "InvalidURL"):
        status, said = None, type(error).__name__
    elif _is(error, "JSONDecodeError") and re.match(r"\s*<", error.doc) and _in_prefect(error):
        status, said = 404, "it sent a web page"
    else:
        return None
    if status == 422:  # The request was ours, and malformed.
        return None
    from prefect.settings import get_current_settings

    url = without_credentials(get_current_settings().api.url or "")
    settings = "that PREFECT_API_URL is right and ends in /api, and PREFECT_API_AUTH_STRING"
    return _server_failed(f"Prefect at {url}", status, said, settings)


def _in_prefect(error: BaseException) -> bool:
    from traceback import walk_tb

    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return any(name.startswith("prefect.client") for name in modules)


def _mlflow(error: Any) -> ChurnError | None:
    if _is(error, "MlflowException"):
        status = error.get_http_status_code()
    elif _from(error, "requests"):  # Its artifacts go by requests, which nothing else here uses.
        status = getattr(error.response, "status_code", None)
    else:
        return None
    settings = "MLFLOW_TRACKING_URI, MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
    return _server_failed("MLflow", status, " ".join(str(error).split())[:300], settings)


def _disk(error: Any) -> ChurnError | None:
    if isinstance(error, sqlite3.Error):
        text = _BY_SQLITE_CODE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        return ChurnError(text.format(f" ({error})")) if text else None
    if isinstance(error, FileNotFoundError) and "No usable temporary directory" in str(error):
        return ChurnError("Every temporary folder is full or read-only. Name another in TMPDIR.")
    # DuckDB and XlsxWriter keep no errno, only the system's words for it.
    if _is(error, "OSError", "IOException", "FileCreateError") and not _from(error, "requests"):
        for code, text in _BY_ERRNO.items():
            if getattr(error, "errno", None) == code or os.strerror(code) in str(error):
                file = getattr(error, "filename", None)
                return ChurnError(text.format(f" ({file})" if file else ""))
    return None


def _installation(error: BaseException) -> ChurnError | None:
    if isinstance(error, OSError | ImportError) and re.search(r"\blibg?omp\.", str(error)):
        return ChurnError(
            "LightGBM needs the OpenMP library, which did not load. Install it: `apt-get install "
            "libgomp1`, `dnf install libgomp` or, on macOS, `brew install libomp`."
        )
    if isinstance(error, ValueError) and str(error).startswith("Unknown scheme for proxy URL"):
        return UsageError(
            "HTTP_PROXY, HTTPS_PROXY or ALL_PROXY names a kind of proxy that Prefect cannot use. "
            "Start its address with http://, https://, socks5:// or socks5h://."
        )
    return None
