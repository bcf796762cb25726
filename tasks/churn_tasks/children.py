"""Servers that a command starts on loopback, and that end with it however it ends."""

import os
import signal
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from churn.errors import UsageError

Child = subprocess.Popen[bytes]


@contextmanager
def tethered(
    module: str, words: Sequence[str], settings: Mapping[str, str], **options: Any
) -> Iterator[Child]:
    """Runs `python -m module`. It and all that it starts end with this block, or this process."""
    command = [sys.executable, "-P", "-m", __name__, module, *words]
    environment = {**os.environ, **settings}
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, start_new_session=True, **options
    ) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def free_address(port: int) -> str:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise UsageError(f"Port {port} is in use. Choose another with --port.") from None
    return f"http://127.0.0.1:{port}"


def answers(url: str, seconds: float = 5) -> bool:
    with suppress(OSError):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(url, timeout=seconds).close()
        return True
    return False


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    # Killed, a flow run stays "Running", which is how the next `churn serve` knows to resume it.
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    import runpy
    import threading

    threading.Thread(target=_end_with_parent, daemon=True).start()
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
