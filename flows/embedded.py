"""Prefect's server for the length of one command, unless there is one to use.

Prefect's own temporary server starts only when the first flow does, registers every block type,
and outlives a killed command. This one boots while the libraries load, on an empty database of
its own, and ends with the process that started it.
"""

import atexit
import os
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
    if not any(path.exists() for path in (profiles, *map(Path, _LOCAL_SETTINGS))):
        return False
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


_LOCAL_SETTINGS = (".env", "prefect.toml", "pyproject.toml")


def use_server(url: str) -> None:
    os.environ["PREFECT_API_URL"] = url
    if "prefect.context" in sys.modules:
        from tasks import prefect_settings

        prefect_settings.read_again()


class EmbeddedServer:
    def __init__(self) -> None:
        # The socket listens before the server is up, so that early requests wait and do not fail.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        assert process.stdin
        atexit.register(process.stdin.close)  # It ends when this pipe does, so keep that open.

    def wait(self) -> None:
        from churn.errors import ChurnError
        from tasks.children import answers

        if not answers(f"{self.url}/health", seconds=600):
            raise ChurnError("Prefect's server did not start. Its own message is above.")


def _serve(listener: int) -> None:
    import gc
    import shutil
    import tempfile
    import threading

    home = tempfile.mkdtemp(prefix="churn-prefect-")

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        shutil.rmtree(home, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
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
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([socket.socket(fileno=listener)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
