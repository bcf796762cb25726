"""From a local file, whatever its format and packing, to its copy without the rows that go."""

import gzip
import re
import shutil
import tempfile
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError
from upath import UPath

from churn.data.reading.parts import may_be_data, parts_of
from churn.errors import ChurnError
from churn.store.rewriting import columnar, texts, workbooks
from churn.store.rewriting.mentions import Mentions
from churn.store.rewriting.rules import Rule, Swept, Unfaithful, Verdict

_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile)
_UNREADABLE = (ChurnError, CalamineError, pa.ArrowException, UnicodeError, *_DAMAGE)
_ZIP, _GZIP, _XLS, _PARQUET = b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b"PAR1"
_CHUNK_BYTES = 2**24


def without_rows(file: Path, target: Path, rule: Rule) -> Swept:
    """`target` is written if some rows go. It counts only if there is no obstacle."""
    with file.open("rb") as stream:
        magic = stream.read(4)
    try:
        parts = parts_of(UPath(file), file.name)  # It refuses what would unpack to no end.
        if magic.startswith(_GZIP):
            return _from_gzip(file, target, rule)
        if magic == _ZIP and not any(part.member is None for part in parts):
            return _from_zip(file, target, rule)
        return _from_table(file, target, rule, magic)
    except _UNREADABLE:
        searched = rule.unattributed.ids and not magic.startswith((_ZIP, _GZIP, _XLS, _PARQUET))
        if searched and not mentioned_in(file, rule.unattributed):
            return Swept()
        return Swept(others=1, obstacle="it cannot be read as a table")  # It may hold any rows.


def _from_table(file: Path, target: Path, rule: Rule, magic: bytes) -> Swept:
    kind = columnar if magic == _PARQUET else workbooks if magic in (_ZIP, _XLS) else texts
    verdicts: list[Verdict] = kind.read(file, rule)
    found = sum((Swept(len(v.going), len(v.kept), v.mentioned) for v in verdicts), Swept())
    if found.rows:
        try:
            kind.write(file, target, verdicts, rule)
            everything = Rule(rule.select, lambda rows: np.zeros(len(rows), bool), rule.reading)
            pairs = zip(verdicts, kind.read(target, everything), strict=True)
            if not all(np.array_equal(before.kept, after.kept) for before, after in pairs):
                raise Unfaithful("its other rows would not read as before")
        except Unfaithful as obstacle:
            return replace(found, obstacle=str(obstacle))
    if kind is workbooks:  # A title, a chart or a property is in no row.
        found += Swept(mentioned=mentioned_in(target if found.rows else file, rule.mentions))
    return found


def _from_gzip(file: Path, target: Path, rule: Rule) -> Swept:
    with tempfile.TemporaryDirectory() as folder:
        plain, copy = Path(folder, "plain"), Path(folder, "copy")
        with gzip.open(file) as reader, plain.open("wb") as writer:
            shutil.copyfileobj(reader, writer)
        found = without_rows(plain, copy, rule)
        if found.rows and not found.obstacle:
            with (
                copy.open("rb") as source,
                target.open("wb") as stream,
                gzip.GzipFile("", "wb", 6, stream, mtime=0) as packer,
            ):
                shutil.copyfileobj(source, packer)
    return found


def _from_zip(file: Path, target: Path, rule: Rule) -> Swept:
    found = Swept()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(file) as archive:
        sources = []
        for number, member in enumerate(archive.infolist()):
            plain, copy = Path(folder, f"{number}"), Path(folder, f"{number}-copy")
            with archive.open(member) as reader, plain.open("wb") as writer:
                shutil.copyfileobj(reader, writer)
            if may_be_data(PurePosixPath(member.filename).name) and not member.is_dir():
                found += without_rows(plain, copy, rule)
            else:
                found += Swept(mentioned=mentioned_in(plain, rule.mentions))
            sources.append((member, copy if copy.exists() else plain))
        if found.rows and not found.obstacle:
            with zipfile.ZipFile(target, "w") as packed:
                packed.comment = archive.comment
                for member, source in sources:
                    with source.open("rb") as reader, packed.open(member, "w") as packer:
                        shutil.copyfileobj(reader, packer)
    return found


def mentioned_in(file: Path, mentions: Mentions) -> bool:
    """Anywhere in its bytes or, if it is an archive, in those of its members."""
    if not mentions.ids:
        return False
    # A RuntimeError is for a password, or a compression that Python lacks.
    with suppress(RuntimeError, *_DAMAGE), zipfile.ZipFile(file) as archive:
        return any(
            # A workbook's markup has cells such as C1234, which are no ids.
            mentions.within(re.sub(rb"<[^>]*>", b" ", archive.read(name)).decode(errors="replace"))
            if name.endswith(".xml")
            else _in_stream(archive.open(name), mentions)
            for name in archive.namelist()
        )
    with file.open("rb") as stream:
        return _in_stream(stream, mentions)


def _in_stream(stream: IO[bytes], mentions: Mentions) -> bool:
    while chunk := stream.read(_CHUNK_BYTES) + stream.readline(_CHUNK_BYTES):
        text = chunk.decode(errors="replace")
        # Without its zero bytes, UTF-16 reads as UTF-8 does.
        if mentions.within(text) or ("\0" in text and mentions.within(text.replace("\0", ""))):
            return True
    return False
