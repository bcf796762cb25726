"""Cutting rows out of a workbook, by editing its XML and nothing but those rows."""

import re
import zipfile
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum

from churn.data.reading import pieces
from churn.data.reading.cells import array_of, as_text
from churn.data.reading.schema import LINE
from churn.store.rewriting.rules import Rule, Unfaithful, Verdict, with_header_as_row

_ROW = re.compile(rb'<row\b[^>]*?\br="(\d+)"[^>]*?(?:/>|>.*?</row>)', re.S)
_SHARED_CELL = re.compile(rb'<c\b[^>]*\bt="s"[^>/]*>\s*<v>(\d+)</v>')
_SHARED_TEXT = re.compile(rb"<si\s*/>|<si>.*?</si>", re.S)
_PLACE = re.compile(rb'(<(?:row|c)\b[^>]*?\br="[A-Z]*)(\d+)')
_LAST_ROW = re.compile(rb'(<(?:dimension|autoFilter) ref="[A-Z]+\d+:[A-Z]+)(\d+)')
_FORMULA = re.compile(rb"<f[ >/]")
_BY_PLACE = re.compile(rb"<(f|mergeCell|tablePart|drawing)[ >/]|sqref=\"(?!A1:XFD)[^\"]*:")
"""What refers to cells by their place, so that no row may move."""
_COPIES = re.compile(r"pivotCache|[cC]omments|externalLink|embeddings|xl/model")
_TEXTS = "xl/sharedStrings.xml"


def read(file: Path, rule: Rule) -> list[Verdict]:
    """A verdict for each worksheet, hidden ones included."""
    with file.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in _worksheets(book))
    return [_verdict(sheet.to_python(skip_empty_area=False), rule) for sheet in sheets]


def _worksheets(book: CalamineWorkbook) -> list[str]:
    return [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]


def _verdict(rows: Sequence[Sequence[Any]], rule: Rule) -> Verdict:
    numbered = [(line, row) for line, row in enumerate(rows, 1) if pieces.filled(row)]
    header = pieces.header_row([row for _, row in numbered[: pieces.HEAD_ROWS]])
    if header is None:
        return rule.judge([])
    lines, filled = zip(*numbered[header:], strict=True)
    columns = [each for each in zip(*filled, strict=True) if pieces.filled(each)]
    names = as_text(array_of([each[0] for each in columns])).fill_null("").to_pylist()
    cells = [as_text(array_of(each[1:])) for each in columns]
    block = pa.table([*cells, pa.array(lines[1:], pa.int64())], [*pieces.column_names(names), LINE])
    return rule.judge(
        [rule.narrowed(with_header_as_row(block, lines[0]) if len(names) == 1 else block)]
    )


def write(file: Path, target: Path, verdicts: list[Verdict], rule: Rule) -> None:
    if not zipfile.is_zipfile(file):
        raise Unfaithful("it is an old Excel workbook (.xls)")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        parts = {each.filename: archive.read(each) for each in members}
    if "xl/workbook.xml" not in parts:
        raise Unfaithful("it is a workbook, but no .xlsx")
    if any(map(_COPIES.search, parts)):
        raise Unfaithful("its comments, pivot tables or links to other files may hold copies")
    sheets = _sheet_parts(parts)
    movable = not any(_BY_PLACE.search(parts[name]) for name in sheets)
    used = _texts_used(parts, sheets)
    for name, verdict in zip(sheets, verdicts, strict=True):
        if going := verdict.going[LINE].to_pylist():
            parts[name] = _without_rows(parts[name], sorted(going), movable)
    if unused := used - _texts_used(parts, sheets):
        places = count()
        parts[_TEXTS] = _SHARED_TEXT.sub(
            lambda text: b"<si><t/></si>" if next(places) in unused else text[0], parts[_TEXTS]
        )
    with zipfile.ZipFile(target, "w") as archive:
        for each in members:
            archive.writestr(each, parts[each.filename])


def _sheet_parts(parts: Mapping[str, bytes]) -> list[str]:
    """The worksheets' names in the archive, in the workbook's order."""
    targets = {
        each.get("Id"): "xl/" + each.get("Target", "").removeprefix("/xl/")
        for each in ElementTree.fromstring(parts["xl/_rels/workbook.xml.rels"])
        if each.get("Type", "").endswith("/worksheet")
    }
    sheets = ElementTree.fromstring(parts["xl/workbook.xml"]).iterfind("{*}sheets/{*}sheet")
    ids = [value for each in sheets for name, value in each.items() if name.endswith("}id")]
    return [targets[each] for each in ids if each in targets]


def _texts_used(parts: Mapping[str, bytes], sheets: Sequence[str]) -> set[int]:
    return {int(place) for name in sheets for place in _SHARED_CELL.findall(parts[name])}


def _without_rows(sheet: bytes, going: list[int], movable: bool) -> bytes:
    """Unless the rows below are `movable`, those that go are left empty."""
    if b"<hyperlink " in sheet:
        raise Unfaithful("its cells have hyperlinks")
    wanted = set(going)

    def unless_going(row: re.Match[bytes]) -> bytes:
        if int(row[1]) not in wanted:
            return row[0]
        if _FORMULA.search(row[0]):
            raise Unfaithful("those rows hold formulas, on which other cells may rest")
        return b""

    def moved_up(place: re.Match[bytes]) -> bytes:
        return place[1] + b"%d" % max(int(place[2]) - bisect_left(going, int(place[2]) + 1), 1)

    sheet = _ROW.sub(unless_going, sheet)
    return _LAST_ROW.sub(moved_up, _PLACE.sub(moved_up, sheet)) if movable else sheet
