"""Prefect's server for the length of one command on a cluster, unless there is one to use.

Prefect's own temporary server starts only when the first flow does, registers every block type,
and outlives a killed command. This one boots while the libraries load, on an empty database of
its own, and ends with the process that started it.
"""

import atexit
import os
import re
import socket
import subprocess
import sys
from pathlib import Path


def configured() -> bool:
    """Whether the user has named a Prefect server, in any of the places that Prefect looks."""
    if os.environ.get("PREFECT_API_URL"):
        return True
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
    in_files = profiles.exists() or Path("prefect.toml").exists() or _in_shared_files()
    if not in_files and "prefect" not in sys.modules:
        return False  # Without importing Prefect, which takes a second.
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def _in_shared_files() -> bool:
    """Whether the working folder's `.env` or `pyproject.toml` may hold settings of Prefect's."""
    files = filter(Path.is_file, map(Path, (".env", "pyproject.toml")))
    return any(
        re.search(rb"(?i)prefect_(api|prof|home)|tool\W+prefect|\[tool\]", f.read_bytes())
        for f in files
    )


def use_server(url: str) -> None:
    os.environ["PREFECT_API_URL"] = url
    if "prefect.context" in sys.modules:
        from churn_tasks import prefect_settings

        prefect_settings.read_again()


class EmbeddedServer:
    def __init__(self) -> None:
        # The socket listens before the server is up, so that early requests wait and do not fail.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        assert self._process.stdin
        atexit.register(self._process.stdin.close)  # It ends when this pipe does, so keep it open.

    def wait(self) -> None:
        from churn.errors import ChurnError
        from churn_tasks.children import answers

        if not answers(f"{self.url}/health", seconds=600):
            cause = self._process.communicate()[0].decode() or "Its own message is above."
            raise ChurnError(f"Prefect's server did not start. {cause}")


def _main(listener: int) -> None:
    """Standard output carries only the reason why the server did not start, if that is known."""
    import io
    import shutil
    import tempfile
    import threading
    import traceback
    from contextlib import redirect_stdout

    def end_with_parent(home: str) -> None:
        os.read(sys.stdin.fileno(), 1)
        shutil.rmtree(home, ignore_errors=True)
        os._exit(0)

    try:
        with (
            tempfile.TemporaryDirectory(prefix="churn-prefect-") as home,
            redirect_stdout(io.StringIO()),
        ):
            threading.Thread(target=end_with_parent, args=[home], daemon=True).start()
            _serve(listener, home)
    except Exception as error:
        from churn_tasks.failures import explained

        if known := explained(error):
            print(known, end="", flush=True)
        else:
            traceback.print_exc()
        os._exit(1)  # The database's threads would keep it alive.


def _serve(listener: int, home: str) -> None:
    import asyncio
    import gc

    os.environ.update(
        PREFECT_HOME=home,
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{home}/prefect.db",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_SERVER_UI_ENABLED="false",
        # Nobody can look at this server's history, and keeping it takes a tenth of a core.
        PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED="false",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED="false",
        PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED="false",
        PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="ERROR",
    )
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
    gc.freeze()
    gc.enable()

    async def run() -> None:
        # Left to uvicorn, a failure to start would only be logged, as a traceback.
        async with app.router.lifespan_context(app):
            server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off"))
            await server.serve([socket.socket(fileno=listener)])

    asyncio.run(run())


if __name__ == "__main__":
    _main(int(sys.argv[1]))
