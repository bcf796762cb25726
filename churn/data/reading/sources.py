"""From a file, archive or folder to its blocks of raw rows, read side by side."""

import csv
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from gzip import BadGzipFile
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.buckets import ParallelMap
from churn.data.reading import limits
from churn.data.reading.cells import single_chunk
from churn.data.reading.columnar import parquet_pieces
from churn.data.reading.delimited import delimited_pieces
from churn.data.reading.documents import json_pieces
from churn.data.reading.parts import Part, parts_of
from churn.data.reading.pieces import Piece, SplitInsideQuoteError, without_blank_rows
from churn.data.reading.schema import LINE
from churn.data.reading.text import another_format, text_of
from churn.data.reading.workbooks import workbook_pieces
from churn.errors import Refusal, UsageError
from churn.settings import Reading
from churn.spelling import name_key

Result = TypeVar("Result")

_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, csv.Error, pa.ArrowInvalid)


class Scanned(NamedTuple, Generic[Result]):
    result: Result
    lines_before: int
    """What to add to the block's `LINE` to get the line in its file."""


class Source:
    """The pieces of one file or folder.

    With `every_row`, nothing under a header is skipped as a footer, and every sheet of a workbook
    is read, each as a block with its own header.
    """

    def __init__(self, path: UPath, reading: Reading, *, every_row: bool = False) -> None:
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}. Check its name.")
        self.name = path.name
        self._reading, self._every_row = reading, every_row
        with _as_refusals(self.name):
            self._parts = parts_of(path, self.name)
        self.pieces = self._divided(True)

    def _divided(self, divide: bool) -> list[Piece]:
        pieces = []
        for part in self._parts:
            with _as_refusals(part.name):
                pieces += _pieces(part, self._reading, divide, self._every_row)
        return pieces

    def scan(
        self,
        work: Callable[[str, pa.Table], Result],
        pmap: ParallelMap,
        restart: Callable[[], None] = lambda: None,
    ) -> list[Scanned[Result]]:
        """`work(tag, table)` for each block, in the file's order. Each block has its own tag.

        `restart` is called before the file is read again in one piece: see `SplitInsideQuoteError`.
        """
        scanned: list[Scanned[Result]] = []
        before = 0
        reads = pmap(partial(_scan, work), list(enumerate(self.pieces)))
        for piece, read in zip(self.pieces, reads, strict=True):
            before = before if piece.continues else 0
            if isinstance(read, SplitInsideQuoteError):
                self.pieces = self._divided(False)
                restart()
                return self.scan(work, pmap)
            if isinstance(read, Refusal):
                raise _shift_lines(read, before)
            scanned += [Scanned(result, before) for result in read.results]
            before += read.lines
        self._check_same_columns([each for each in reads if isinstance(each, _PieceResult)])
        return scanned

    def _check_same_columns(self, reads: "list[_PieceResult[Result]]") -> None:
        names = {name_key(name): name for each in reads for name in each.names}
        for piece, each in zip(self.pieces, reads, strict=True):
            lacking = sorted(names.keys() - set(map(name_key, each.names)))
            if lacking and each.names and piece.fixed_columns:
                raise limits.refusal(
                    "parts_differ",
                    "the same columns in every part",
                    f"no column '{names[lacking[0]]}' in {piece.file}",
                    "Export the parts alike, and keep other files out of their folder or archive.",
                    file=self.name,
                )

    def head(self) -> pa.Table | None:
        """The first rows, where the format gives them cheaply. Nothing may depend on them."""
        return self.pieces[0].head if self.pieces else None

    def no_rows(self) -> Refusal:
        found = "no rows" if self.pieces else "an empty file"
        remedy = "Export it again."
        return limits.refusal("no_rows", "a row for each customer", found, remedy, file=self.name)


class _PieceResult(NamedTuple, Generic[Result]):
    results: list[Result]
    lines: int
    names: set[str]


def _scan(
    work: Callable[[str, pa.Table], Result], numbered: tuple[int, Piece]
) -> _PieceResult[Result] | Refusal | SplitInsideQuoteError:
    """Returns failures, not raises them: after a bad split, only the earliest one is real."""
    number, piece = numbered
    results: list[Result] = []
    lines, names = 0, set()
    try:
        for table, lines in checked_blocks(piece):  # noqa: B007
            names.update(table.column_names)
            results.append(work(f"{number}-{len(results)}", table))
    except (Refusal, SplitInsideQuoteError) as failure:
        return failure
    return _PieceResult(results, lines, names)


def checked_blocks(piece: Piece) -> Iterator[tuple[pa.Table, int]]:
    with _as_refusals(piece.file):
        for table, lines in piece.blocks():
            for cells in table.columns:
                _check_lengths(single_chunk(cells), table[LINE])
            yield without_blank_rows(table), lines


def _check_lengths(cells: pa.Array, lines: pa.ChunkedArray) -> None:
    coded = pa.types.is_dictionary(cells.type)
    texts = cells.dictionary if coded else cells
    if pa.types.is_string(texts.type) and texts.nbytes > limits.CELL_BYTES:
        sizes = pc.binary_length(texts)
        if (longest := pc.max(sizes).as_py() or 0) > limits.CELL_BYTES:
            too_long = pc.greater(sizes.take(cells.indices) if coded else sizes, limits.CELL_BYTES)
            limits.check_cell(longest, lines.filter(too_long)[: limits.EXAMPLES].to_pylist())


def _shift_lines(refusal: Refusal, by: int) -> Refusal:
    findings = [
        each.model_copy(update={"lines": tuple(line + by for line in each.lines)})
        for each in refusal.findings
    ]
    return Refusal(refusal.file, findings)


@contextmanager
def _as_refusals(file: str) -> Iterator[None]:
    """Adds the file's name to refusals, and turns libraries' errors about bad bytes into them."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(file, refusal.findings) from None
    except UnicodeError:
        remedy = "Save it as UTF-8, or name its encoding in reading.encoding (such as cp1250)."
        found = "bytes that are not"
        raise limits.refusal("encoding", "text in one encoding", found, remedy, file=file) from None
    except (*_DAMAGE, OSError) as error:
        # Arrow and gzip raise OSError for bad bytes too, but only a failing disk sets `errno`.
        if isinstance(error, OSError) and (
            error.errno or type(error) not in (OSError, BadGzipFile)
        ):
            raise
        found, remedy = "one that is damaged or cut off", "Export or copy it again."
        raise limits.refusal("unreadable", "a whole file", found, remedy, file=file) from error


def _pieces(part: Part, reading: Reading, divide: bool, every_row: bool) -> list[Piece]:
    """The format follows the content, since stored copies and exports are named freely."""
    magic = part.head(4)
    if not magic:
        return []
    if magic == b"PAR1":
        return parquet_pieces(part)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return workbook_pieces(part, reading.sheet, every_row)
    text = text_of(part, reading.encoding)
    head = text.head()
    if re.match(r'\s*(\{\s*["}]|\[\s*[\[\]{])', head) or ".json" in PurePosixPath(part.name).suffix:
        return json_pieces(text, divide) if head.strip() else []
    if re.match(r"(?i)\s*<(\?xml|!doctype|html|table)", head):
        raise another_format()
    return delimited_pieces(text, divide, every_row)
