"""Digests of files' contents, remembered for as long as a file is unchanged."""

import hashlib
from contextlib import suppress
from functools import partial
from typing import Any

from upath import UPath

from churn.buckets import ParallelMap, on_threads
from churn.files import children, read, read_if_there, write_text
from churn.record import digest_of
from churn.store.erasures import former_digest
from churn.store.workspace import Workspace

_WORTH_REMEMBERING = 2**22
_BLOCK = 2**22
_STRETCH = 2**26
"""The bytes that one thread or worker digests."""


def stamp(path: UPath) -> str:
    """Changes whenever the file or folder does, and costs no reading."""
    info = path.fs.info(path.path)
    if info["type"] == "directory":
        return digest_of([(child.name, stamp(child)) for child in children(path)])
    return _file_stamp(path, info)


def _file_stamp(path: UPath, info: dict[str, Any]) -> str:
    # `created` is the inode's change time, which a copy that keeps dates cannot forge.
    facts = [info.get(fact) for fact in ("size", "mtime", "created", "ETag", "LastModified")]
    return digest_of(path.path, str(facts))


def content_digest(workspace: Workspace, path: UPath, pmap: ParallelMap = on_threads) -> str:
    """Of a file or folder. An input from which rows were erased or pruned keeps the one it had."""
    info = path.fs.info(path.path)
    if info["type"] == "directory":
        return digest_of(sorted(content_digest(workspace, child, pmap) for child in children(path)))
    digest = _file_digest(workspace, path, info, pmap)
    inputs = workspace.incoming, workspace.tables, workspace.cancellations, workspace.derived
    if path.path.startswith(tuple(f"{folder.path}/" for folder in inputs)):
        return former_digest(workspace, path.name, digest)
    return digest


def was_rewritten(workspace: Workspace, path: UPath) -> bool:
    """Whether rows were erased or pruned from that input, or from one of its parts."""
    info = path.fs.info(path.path)
    if info["type"] == "directory":
        return any(was_rewritten(workspace, child) for child in children(path))
    return content_digest(workspace, path) != _file_digest(workspace, path, info, on_threads)


def current_digest(path: UPath) -> str:
    """The SHA-256 of a file or, for a large one, a digest of its stretches' own."""
    return _by_stretches(path, path.fs.info(path.path)["size"], on_threads)


def _by_stretches(path: UPath, size: int, pmap: ParallelMap) -> str:
    stretches = pmap(partial(_sha256, path), range(0, max(size, 1), _STRETCH))
    return digest_of(stretches) if len(stretches) > 1 else stretches[0]


def _file_digest(workspace: Workspace, path: UPath, info: dict[str, Any], pmap: ParallelMap) -> str:
    if info["size"] < _WORTH_REMEMBERING:
        return hashlib.sha256(read(path)).hexdigest()
    memory, now = workspace.state / "digests" / digest_of(path.path), _file_stamp(path, info)
    then, _, digest = (read_if_there(memory) or b"").decode(errors="replace").partition(" ")
    if then != now:
        digest = _by_stretches(path, info["size"], pmap)
        with suppress(OSError):  # A reader without the right to write can still ask for status.
            if workspace.identity():
                write_text(memory, f"{now} {digest}")
    return digest


def _sha256(path: UPath, start: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        file.seek(start)
        for _ in range(_STRETCH // _BLOCK):
            digest.update(file.read(_BLOCK))
    return digest.hexdigest()
