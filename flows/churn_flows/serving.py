"""What `churn serve` keeps running: Prefect's server, unless there is one to use, and a worker."""

import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from churn.errors import ChurnError, UsageError
from churn.store.credentials import by_environment
from churn_flows.embedded import configured, use_server
from churn_tasks.children import Child, answers, free_address, tethered

if TYPE_CHECKING:
    from churn.store.workspace import Workspace
    from churn_flows.deployments import Deployed


@contextmanager
def serving(workspace: "Workspace", port: int) -> Iterator[tuple["Deployed", Callable[[], None]]]:
    """What is registered, and a function that waits for as long as it is served."""
    home = workspace.folder / "prefect"
    home.mkdir(parents=True, exist_ok=True)
    overrides, credentials = by_environment(workspace.overrides)
    with ExitStack() as running:
        running.enter_context(_alone(home))
        children, ui = {}, None if configured() else free_address(port)
        if ui:
            os.environ["PREFECT_HOME"] = str(home)
            use_server(f"{ui}/api")
            children["server"] = running.enter_context(_server(home, port, ui))
        from churn_flows import deployments

        while ui and not answers(f"{ui}/api/health"):
            _check(children)
        # No other worker may share the pool, or its runs would be taken for interrupted ones.
        pool = "serve" if ui else f"{workspace.settings.tracking.name}-{socket.gethostname()}"
        # Without a command, Prefect gives each run a session of its own, which would outlive us.
        engine = shlex.join([sys.executable, "-m", "prefect.engine"])
        deployed = deployments.deploy(workspace.settings, None, overrides, pool, engine)
        deployments.resume_interrupted(pool)
        # Not in the runs' parameters, which a copy of this workspace would inherit.
        here = {"CHURN_WORKSPACE": str(workspace.folder)}
        words, settings = ["worker", "start", "--pool", pool], _api() | credentials | here
        worker = tethered("prefect", words, settings, cwd=home, stdout=sys.stderr)
        children["worker"] = running.enter_context(worker)

        def wait() -> None:
            while True:
                _check(children)

        yield deployed.model_copy(update={"url": ui}), wait


@contextmanager
def _alone(home: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(home / "serve.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UsageError(f"`churn serve` already runs on {home.parent}. Stop that one.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _server(home: Path, port: int, ui: str) -> Iterator[Child]:
    settings = {
        # By default any web page could start a run, and so a command, on this machine.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": ui,
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
    }
    words = ["server", "start", "--host", "127.0.0.1", "--port", str(port)]
    with tethered("prefect", words, settings, cwd=home, stdout=subprocess.DEVNULL) as server:
        yield server


def _api() -> dict[str, str]:
    """The user may have named the server in a file of the folder that the worker is not in."""
    from prefect.settings import get_current_settings

    return get_current_settings().to_environment_variables(exclude_unset=True)


def _check(children: dict[str, Child]) -> None:
    time.sleep(0.2)
    for name, child in children.items():
        if child.poll() is not None:
            raise ChurnError(f"Prefect's {name} has stopped. Its own message is above.")
