"""Writing files whole, on a disk or in an object store."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from upath import UPath

from churn.errors import Damaged

Stored = TypeVar("Stored", bound=BaseModel)

_ARRIVING = ".arriving"
"""In an object store, hides the folder that it is in until all of that folder's files are there."""

_guards: dict[Callable[[], None], str] = {}


def is_local(path: UPath) -> bool:
    return path.protocol in ("", "file")


@contextmanager
def guarded(root: UPath, guard: Callable[[], None]) -> Iterator[None]:
    """Calls `guard`, which may raise, before this process changes any object under `root`."""
    _guards[guard] = root.path.rstrip("/") + "/"
    try:
        yield
    finally:
        del _guards[guard]


def about_to_change(path: UPath) -> None:
    """Raises if this process held the lock on `path`, and has lost it."""
    for guard, root in list(_guards.items()):
        if path.path.startswith(root):
            guard()


@contextmanager
def replacing(path: UPath) -> Iterator[Path]:
    """A local file to fill, which then replaces `path` in one operation, unless filling fails."""
    if is_local(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    # Readers of Parquet folders pass over names that start with a dot.
    folder = Path(path.parent.path if is_local(path) else tempfile.gettempdir())
    draft = folder / f".{uuid.uuid4().hex}.{path.name}"
    try:
        yield draft
        if is_local(path):
            os.replace(draft, path.path)  # noqa: PTH105
        else:
            about_to_change(path)
            path.fs.put_file(str(draft), path.path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: UPath, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def remove(path: UPath) -> None:
    """Deletes a file or a folder, if it is there."""
    if path.exists():
        about_to_change(path)
        path.fs.rm(path.path, recursive=True)


def read(path: UPath) -> bytes:
    """A small file. An object store is asked once, where `read_bytes` first asks for the size."""
    if is_local(path):
        return path.read_bytes()
    return bytes(path.fs.cat_file(path.path, max_concurrency=1))


def read_if_there(path: UPath) -> bytes | None:
    try:
        return read(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def save(path: UPath, record: BaseModel) -> None:
    write_text(path, record.model_dump_json(indent=1))


def load(path: UPath, kind: type[Stored]) -> Stored:
    return _parsed(path, read(path), kind)


def load_if_there(path: UPath, kind: type[Stored]) -> Stored | None:
    data = read_if_there(path)
    return None if data is None else _parsed(path, data, kind)


def _parsed(path: UPath, data: bytes, kind: type[Stored]) -> Stored:
    try:
        return kind.model_validate_json(data)
    except ValidationError:
        raise Damaged(path) from None


def children(folder: UPath) -> list[UPath]:
    """What a folder holds, by name, without hidden files; nothing if it is not there."""
    if is_local(folder):
        names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    else:
        # Found by their files, as some stores go on listing a folder that has been deleted.
        inside = [name.partition("/") for name in _objects(folder)]
        names = {name for name, _, _ in inside}
        names -= {name for name, _, rest in inside if rest == _ARRIVING}
    return [folder / name for name in sorted(names) if not name.startswith(".")]


def _objects(folder: UPath) -> list[str]:
    """The names of all that is under a folder, from it on, without the markers of folders."""
    bucket, key, _ = folder.fs.split_path(folder.path)
    prefix, keys = key and f"{key}/", []
    # Not by `find`, which asks three times about a folder that is empty.
    asked = {"Bucket": bucket, "Prefix": prefix}
    while True:
        page = folder.fs.call_s3("list_objects_v2", **asked)
        keys += [each["Key"] for each in page.get("Contents", ())]
        if not page["IsTruncated"]:
            return [key.removeprefix(prefix) for key in keys if not key.endswith("/")]
        asked["ContinuationToken"] = page["NextContinuationToken"]


def copy(source: UPath, target: UPath) -> None:
    """Copies a file, or a folder of files, from any filesystem to any other."""
    if source.is_dir():
        for child in children(source):
            copy(child, target / child.name)
        return
    with replacing(target) as draft, source.open("rb") as reader, draft.open("wb") as writer:
        shutil.copyfileobj(reader, writer, 2**22)


def move(source: UPath, target: UPath) -> None:
    """Within one filesystem. A file replaces `target` at once; a folder needs a name that is free.

    An object store cannot rename, but it copies an object in one operation.
    """
    if is_local(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.fs.mv(source.path, target.path)
    elif names := _objects(source):
        write_text(target / _ARRIVING, "")
        for left_over in set(_objects(target)) - {_ARRIVING}:
            target.fs.rm_file((target / left_over).path)
        for name in names:
            _move_object(source / name, target / name)
        remove(target / _ARRIVING)
    else:
        _move_object(source, target)


def _move_object(source: UPath, target: UPath) -> None:
    """Not by `mv`, which takes a name with brackets for a pattern."""
    about_to_change(target)
    source.fs.cp_file(source.path, target.path)
    source.fs.rm_file(source.path)
