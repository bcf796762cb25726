"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from churn.data.reading import limits, pieces
from churn.data.reading.cells import array_of, as_text
from churn.data.reading.parts import Part
from churn.data.reading.pieces import Block, Piece
from churn.data.reading.schema import LINE
from churn.errors import UsageError
from churn.spelling import name_key

_BYTES_IN_A_CELL = 3
_MIN_SHARE = 0.5
"""A sheet with this share of the largest one's cells could as well hold the customers."""


def workbook_pieces(part: Part, sheet: str | None, every_row: bool) -> list[Piece]:
    cells = part.stored_bytes // _BYTES_IN_A_CELL
    return [Piece(part.name, cells, partial(_blocks, part, sheet, every_row))]


def _blocks(part: Part, wanted: str | None, every_row: bool) -> Iterator[Block]:
    data = io.BytesIO(part.whole())
    if zipfile.is_zipfile(data):
        _check_size(zipfile.ZipFile(data), part.stored_bytes)
    data.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(data)
        sheets = _sheets(book, _names(book)) if every_row else [_customer_sheet(book, wanted)]
    except CalamineError as error:
        found = "one that is damaged or has a password"
        raise limits.refusal("unreadable", "a workbook", found, "Save it again.") from error
    for sheet in sheets:
        if (table := _table(sheet)) is not None:
            yield Block(table if every_row else pieces.without_notes(table))


def _table(sheet: Any) -> pa.Table | None:
    limits.check_columns(sheet.width)
    rows = sheet.to_python()
    header = pieces.header_row(rows[: pieces.HEAD_ROWS])
    if header is None:
        return None
    names = pieces.column_names(as_text(array_of(rows[header])).fill_null("").to_pylist())
    body = rows[header + 1 :]
    columns = zip(*body, strict=True) if body else [()] * len(names)
    first = sheet.start[0] + header + 2
    lines = pa.array(range(first, first + len(body)), pa.int64())
    return pa.table([*map(array_of, columns), lines], [*names, LINE])


def _check_size(archive: zipfile.ZipFile, packed: int) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(unpacked, packed)
    limits.check_in_memory(unpacked)
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            remedy = "Clear the cells that lie far outside the table, or send it as CSV."
            with archive.open(name) as xml:
                cells = _extent(xml)
            limits.within(cells, limits.SHEET_CELLS, "cells in a sheet's used range", remedy)


def _extent(xml: IO[bytes]) -> int:
    """The cells of the rectangle that the library fills, however few of them are used.

    Rows come in order, and a sheet of 26 columns is within the limit at any height.
    """
    height, columns = 0, {b"Z"}
    while chunk := xml.read(pieces.BLOCK_BYTES):
        columns.update(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>]*(?<!/)>', chunk))
        start = chunk.rfind(b'<c r="', 0, max(chunk.rfind(b"</c>"), 0))
        if last := re.match(rb'<c r="[A-Z]+(\d+)', chunk[start : start + 30]):
            height = int(last[1])
    widest = max(columns, key=lambda letters: (len(letters), letters))
    return height * sum((letter - 64) * 26**place for place, letter in enumerate(widest[::-1]))


def _names(book: CalamineWorkbook) -> list[str]:
    return [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]


def _sheets(book: CalamineWorkbook, names: list[str]) -> list[Any]:
    return [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]


def _customer_sheet(book: CalamineWorkbook, wanted: str | None) -> Any:
    names = _names(book)
    if wanted is not None:
        for name in names:
            if name_key(name) == name_key(wanted):
                return _sheets(book, [name])[0]
        raise UsageError(f"reading.sheet is '{wanted}', but the sheets are {', '.join(names)}.")
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    sheets = _sheets(book, [name for name in names if name in shown])
    if not sheets:
        raise CalamineError
    most = max(sheet.height * sheet.width for sheet in sheets)
    candidates = [sheet for sheet in sheets if sheet.height * sheet.width >= _MIN_SHARE * most]
    if most and len(candidates) > 1:
        raise limits.refusal(
            "ambiguous_sheet",
            "one sheet of customers",
            " and ".join(f"'{sheet.name}'" for sheet in candidates),
            "Name the right one in reading.sheet.",
        )
    return candidates[0]
