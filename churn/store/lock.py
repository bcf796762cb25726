"""One writer at a time."""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from churn.errors import ChurnError
from churn.files import guarded, is_local, read_if_there, write_text
from churn.store.workspace import Workspace

logger = logging.getLogger(__name__)

ERASURE = "an erasure"
UNFINISHED = "An erasure was cut off. Run `churn forget` to finish it."
_WAITING = "Waiting for the workspace, which is held by %s."


@contextmanager
def locked(workspace: Workspace, purpose: str) -> Iterator[None]:
    """Holds the workspace, after waiting for whoever does. A half-erased one goes to `ERASURE`."""
    since = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    holder = f"{purpose} (process {os.getpid()} on {socket.gethostname()}, {since})"
    with (_on_disk if is_local(workspace.root) else _in_store)(workspace, holder):
        workspace.create()
        if purpose != ERASURE and workspace.unfinished_erasure.exists():
            raise ChurnError(UNFINISHED)
        yield


@contextmanager
def _on_disk(workspace: Workspace, holder: str) -> Iterator[None]:
    """A killed holder lets go at once."""
    workspace.state.mkdir(parents=True, exist_ok=True)
    lock, note = FileLock(workspace.state.path + "/lock"), workspace.state / "lock.holder"
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logger.warning(_WAITING, (read_if_there(note) or b"another command").decode())
        lock.acquire()
    try:
        write_text(note, holder)
        yield
    finally:
        lock.release()


@contextmanager
def _in_store(workspace: Workspace, holder: str) -> Iterator[None]:
    """A killed holder's lease runs out, and one that has lost its lease can write no more."""
    from churn.store.lease import Lease

    lease = Lease(workspace.state / "lease.json", holder, workspace.settings.storage.lease_seconds)
    told = None
    while rival := lease.take():
        if rival != told:
            logger.warning(_WAITING, told := rival)
        time.sleep(1)
    with lease.kept(), guarded(workspace.root, lease.confirm):
        yield
