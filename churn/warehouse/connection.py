"""Connecting to a database, and explaining its errors without a password or a customer's row."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from churn.errors import ChurnError, Unavailable, UsageError
from churn.warehouse.outages import is_outage


@contextmanager
def connected(section: str, address: str, folder: Path) -> Iterator[sa.Connection]:
    """For the settings in `section`. What is not committed is rolled back."""
    engine = _engine(section, address, folder)
    try:
        with engine.connect() as connection:
            yield connection
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        raise _explained(section, engine, error) from None
    finally:
        engine.dispose()


def _engine(section: str, address: str, folder: Path) -> sa.Engine:
    try:
        url = sa.make_url(address)
        if "@" in (url.host or ""):  # The rest of a password, which an error would then show.
            raise ValueError
        if url.get_backend_name() == "sqlite":
            # A scheduled run starts in an empty folder of its own.
            file = folder / (url.database or "")
            if section == "source" and not file.is_file():
                raise UsageError(f"source.url names {file}, which is not there. Check the path.")
            url = url.set(database=str(file))
        return sa.create_engine(url, hide_parameters=True)
    except (sa.exc.NoSuchModuleError, ImportError) as error:
        raise UsageError(
            f"{section}.url needs a driver that is not installed ({error}). Install it; the "
            "`cluster` extra has PostgreSQL's."
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(
            f"{section}.url is not a SQLAlchemy URL, such as postgresql://USER@HOST/DATABASE, nor "
            "env:VARIABLE or secret:BLOCK. In a password, write @ as %40."
        ) from None


def _explained(section: str, engine: sa.Engine, error: Exception) -> ChurnError:
    cause = getattr(error, "orig", None) or error
    # The lines after the first quote the statement and the row.
    said = str(cause).strip().partition("\n")[0].rstrip(".")
    for secret in filter(
        None, (engine.url.password, *engine.url.normalized_query.get("password", ()))
    ):
        said = said.replace(secret, "***")
    if is_outage(engine.dialect, cause):
        return Unavailable(f"The database of {section}.url is not available: {said}. Try again.")
    return UsageError(
        f"The database of {section}.url says: {said}. Check the settings in [{section}]."
    )
