"""The files that make up an extract: itself, or those in its folder or archive."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO, Any

from upath import UPath

from churn.data.reading import limits
from churn.files import is_local
from churn.parquet import open_binary

DATA_SUFFIXES = r"(?i)\.(csv|tsv|tab|psv|txt|xls[xmb]?|ods|parquet|pq|json|jsonl|ndjson|gz|zip)$"
_NO_DATA = (
    r"(?i)^[._]|^~\$|^(readme|licen[cs]e|manifest|thumbs\.db|desktop\.ini)"
    r"|\.(tmp|part|partial|filepart|crdownload|crc|md5|sha256|done|log|md|pdf|docx?|png)$"
)
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_USUAL_PACKING = 8
_BUFFER_BYTES = 1 << 17
_REQUEST_BYTES = 1 << 21
"""The buffer for an object store, where each refill costs a request."""


@dataclass(frozen=True)
class Part:
    """One file's bytes, unpacked as they are read."""

    path: UPath
    name: str
    stored_bytes: int
    member: str | None = None
    """Its name inside a zip archive."""
    gzipped: bool = False

    @property
    def packed(self) -> bool:
        return self.gzipped or self.member is not None

    @property
    def likely_bytes(self) -> int:
        return self.stored_bytes * (_USUAL_PACKING if self.packed else 1)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            buffer = _BUFFER_BYTES if is_local(self.path) else _REQUEST_BYTES
            stream: Any = stack.enter_context(io.BufferedReader(open_binary(self.path), buffer))
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(self.member))
            if self.gzipped:
                stream = stack.enter_context(gzip.open(stream))
            yield stream

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self) -> bytes:
        with self.open() as stream:
            size = 0
            while chunk := stream.read(_BUFFER_BYTES):
                size += len(chunk)
                limits.check_unpacked(size, self.stored_bytes)
                limits.check_in_memory(size)
        return self.head(size)


def may_be_data(name: str) -> bool:
    """False for what is hidden, a lock, a marker, a note or a copy under way."""
    return re.search(_NO_DATA, name) is None


def parts_of(path: UPath, name: str) -> list[Part]:
    """Takes files of any suffix, since skipping one would silently lose customers."""
    if path.is_dir():
        children = sorted(path.iterdir(), key=lambda child: child.name)
        return [
            part
            for child in children
            if may_be_data(child.name)
            for part in parts_of(child, f"{name}/{child.name}")
        ]
    part = Part(path, name, path.stat().st_size)
    head = part.head(limits.FREELY_UNPACKED // limits.PACKING_RATIO)
    if head.startswith(b"PK\x03\x04"):
        return _members(part)
    if not head.startswith(b"\x1f\x8b"):
        return [part]
    unpacked = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, limits.FREELY_UNPACKED + 1)
    limits.check_unpacked(len(unpacked), len(head))
    return [replace(part, gzipped=True)]


def _members(part: Part) -> list[Part]:
    with part.open() as stream, zipfile.ZipFile(stream) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
    limits.within(len(members), limits.PARTS, "files in an archive", "Send fewer parts.")
    limits.check_unpacked(sum(member.file_size for member in members), part.stored_bytes)
    if {"[Content_Types].xml", "mimetype"} & {member.filename for member in members}:
        return [part]
    if any(each.flag_bits & 1 or each.compress_type not in _ZIP_METHODS for each in members):
        found = "a password or a rare compression"
        raise limits.refusal("unreadable", "a plain zip archive", found, "Send it unpacked.")
    return [
        Part(part.path, f"{part.name}/{name}", each.compress_size, name, name.endswith(".gz"))
        for each in members
        if may_be_data(PurePosixPath(name := each.filename).name) and not each.is_dir()
    ]
