"""JSON and JSON Lines, with nested records flattened."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from churn.data.reading import limits, pieces
from churn.data.reading.cells import array_of
from churn.data.reading.pieces import Block, Piece
from churn.data.reading.schema import LINE
from churn.data.reading.text import Span, Text
from churn.errors import Refusal

_BYTES_IN_A_CELL = 12
_PROBED_BYTES = 1 << 18


def json_pieces(text: Text, divide: bool) -> list[Piece]:
    name, cells = text.part.name, text.part.likely_bytes // _BYTES_IN_A_CELL
    first, _, rest = text.head().strip().partition("\n")
    if not (first.startswith("{") and first.rstrip().endswith("}") and rest):
        return [Piece(name, cells, partial(_document, text), fixed_columns=False)]
    spans = text.spans(divide)
    return [
        Piece(name, cells // len(spans), partial(_lines, text, span), span[0] > 0, False)
        for span in spans
    ]


def _lines(text: Text, span: Span) -> Iterator[Block]:
    before = 0
    for chunk, _ in text.chunks(span):
        table = _uniform_lines(chunk, before) or _any_lines(chunk, before)
        before += chunk.count(b"\n")
        yield Block(table, before)


def _any_lines(chunk: bytes, before: int) -> pa.Table:
    lines = {i: line for i, line in enumerate(chunk.splitlines(), before + 1) if line.strip()}
    return _table([_parsed(line, i) for i, line in lines.items()], list(lines))


def _uniform_lines(chunk: bytes, before: int) -> pa.Table | None:
    """Arrow's far quicker reading, if all records are flat and typed like the first ones.

    Left to infer types, it would shift times to UTC and round long ids.
    """
    first = _any_lines(chunk[: chunk.rfind(b"\n", 0, _PROBED_BYTES) + 1], before)
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(chunk),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(chunk) + 1),
            pyarrow.json.ParseOptions(
                explicit_schema=first.drop_columns(LINE).schema, unexpected_field_behavior="error"
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != chunk.count(b"\n") + (not chunk.endswith(b"\n")):
        return None
    return table.append_column(LINE, pa.array(np.arange(len(table)) + before + 1))


def _document(text: Text) -> Iterator[Block]:
    """Here a row's line is its number among the records."""
    records = _records(_parsed(text.whole(), 1))
    yield Block(_table(records, range(1, len(records) + 1)))


def _parsed(data: bytes, line: int) -> Any:
    try:
        return json.loads(data)
    except RecursionError:
        limits.check_nesting(limits.NESTING + 1)
    except ValueError as error:
        at = line + getattr(error, "lineno", 1) - 1
        found, remedy = "text that is broken or cut off", "Export or copy it again."
        raise limits.refusal("cut_off", "valid JSON", found, remedy, [at]) from None


def _records(document: Any) -> list[Any]:
    """The customers in a list, under a wrapper, or in one of the layouts that pandas writes."""
    if isinstance(document, list):
        return document
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = document["columns"]
        rows = document["data"]
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    values = list(document.values())
    if tables := list(_tables(document)):
        return max(tables, key=len)
    if values and all(isinstance(each, list) and len(each) == len(values[0]) for each in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(each, dict) for each in values):
        rows = list(values[0])
        if all(row.isdigit() for row in rows) and all(list(each) == rows for each in values):
            return [{name: cells[row] for name, cells in document.items()} for row in rows]
        if len(values) == 1:
            return _records(values[0])
        raise _not_records(())
    return [document]


def _tables(wrapper: dict[str, Any]) -> Iterator[list[Any]]:
    """The lists of records in it, at any depth."""
    for each in wrapper.values():
        if isinstance(each, dict):
            yield from _tables(each)
        elif isinstance(each, list) and each and isinstance(each[0], dict):
            yield each


def _table(records: list[Any], lines: Sequence[int]) -> pa.Table:
    if odd := [i for i, each in zip(lines, records, strict=True) if not isinstance(each, dict)]:
        raise _not_records(odd[: limits.EXAMPLES])
    columns: dict[str, pa.Array] = {}
    _flatten(records, "", 0, columns)
    names = [*pieces.column_names(list(columns)), LINE]
    return pa.table([*columns.values(), pa.array(lines, pa.int64())], names)


def _flatten(records: list[Any], prefix: str, depth: int, columns: dict[str, pa.Array]) -> None:
    """Adds a column such as `plan.price` for each key. A list becomes its length."""
    limits.check_nesting(depth)
    keys = sorted(set().union(*records))
    limits.check_columns(len(columns) + len(keys))
    for key in keys:
        values = [record.get(key) for record in records]
        kinds = set(map(type, values))
        if dict in kinds:
            nested = [each if isinstance(each, dict) else {} for each in values]
            _flatten(nested, f"{prefix}{key}.", depth + 1, columns)
        elif list in kinds:
            columns[prefix + key] = array_of([len(v) if isinstance(v, list) else v for v in values])
        else:
            columns[prefix + key] = array_of(values)


def _not_records(lines: Sequence[int]) -> Refusal:
    remedy = "Export a list of objects, or one object on each line."
    return limits.refusal("unreadable", "an object for each customer", "other JSON", remedy, lines)
