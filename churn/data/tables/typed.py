"""Parses one export of a table, once, by the reader's rules for numbers and dates."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.buckets import ParallelMap
from churn.data.reading import rows as reader
from churn.data.reading import schema as typed
from churn.data.reading.ambiguity import ParseStats
from churn.data.reading.cells import as_text, single_chunk
from churn.data.reading.erased import Erased, keys_in
from churn.data.reading.schema import Schema, Type
from churn.data.reading.sources import Source
from churn.data.tables.days import number_of
from churn.data.tables.settings import Table
from churn.data.tables.stored import (
    DAY,
    END,
    ID,
    OWN,
    WHO,
    Index,
    Part,
    is_among,
    with_column,
    write_part,
)
from churn.errors import Finding, Refusal
from churn.hashing import KEY, keys_of
from churn.ids import without_decimal
from churn.settings import Reading
from churn.spelling import name_key

_NO_ID = ("null", "NULL", "nan", "NaN", "None", "NA", "N/A", "n/a", "#N/A", "\\N")
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_MOST_UNDATED = 0.05


class _Block(NamedTuple):
    part: Part
    parse_stats: dict[str, ParseStats]
    names: list[str]
    days: list[int]
    """The earliest and the latest."""
    ends: Counter[int]
    guests: int
    undated: int


def schema_for(table: Table, reading: Reading) -> Schema:
    """What the reader needs to know of a table."""
    types: dict[str, Type] = {name: kind for name, kind in table.columns.items() if kind != "none"}
    roles: list[tuple[Type, list[str | None]]] = [
        ("category", [table.interval, *table.refunds, *table.failed]),
        ("number", [table.amount, table.quantity]),
        ("date", [table.dated_by, table.end]),
        ("text", [table.key, *table.carry]),
    ]
    types |= {name: kind for kind, names in roles for name in names if name}
    return Schema(id=table.id, label=None, churned=(), types=types, features=(), reading=reading)


def type_export(
    path: UPath,
    name: str,
    table: Table,
    reading: Reading,
    cache: UPath,
    key: str,
    pmap: ParallelMap,
    erased: Erased,
) -> Index:
    """Writes the rows under `cache / key`, without those that have no customer or no date."""
    file, schema = Source(path, reading), schema_for(table, reading)
    head = file.head()
    guessed = (
        reader.conventions_of(_typed(head, table, schema, {}).parse_stats, schema) if head else {}
    )
    scanned = file.scan(partial(_block, table, schema, erased, guessed, cache, key), pmap)
    if not scanned:
        raise file.no_rows()
    parse_stats: dict[str, ParseStats] = {}
    for block, before in scanned:
        for column, each in block.parse_stats.items():
            parse_stats[column] = parse_stats.get(column, ParseStats()).then(each, before)
    # A column that is left out stops nothing.
    needed = {column: each for column, each in parse_stats.items() if table.trusts(column)}
    blocks = [each.result for each in scanned]
    findings = _missing(blocks, name, table, schema) or (
        reader.ambiguities(needed, schema)
        + [_for_table(each, name) for each in reader.junk(needed, schema)]
        + _undated(blocks, table)
    )
    if findings:
        raise Refusal(file.name, findings)
    settled = reader.conventions_of(parse_stats, schema)
    if reader.misread(parse_stats, guessed, settled):
        work = partial(_block, table, schema, erased, settled, cache, key)
        blocks = [each.result for each in file.scan(work, pmap)]
    days = [day for block in blocks for day in block.days]
    exported = _export_day(sum((block.ends for block in blocks), Counter[int]()), table)
    return Index(
        parts=tuple(block.part.model_copy(update={"running": exported}) for block in blocks),
        exported=exported,
        first=min(days, default=None),
        last=max(days, default=None),
        skipped=sum(block.guests + block.undated for block in blocks),
    )


def _typed(
    raw: pa.Table, table: Table, schema: Schema, conventions: Mapping[str, int]
) -> reader.Typed:
    end = schema.find(raw.column_names).get(name_key(table.end or ""))
    if end and table.still_running:
        cells = as_text(single_chunk(raw[end]))
        words = pa.array([each.lower() for each in table.still_running])
        raw = with_column(raw, end, pc.if_else(pc.is_in(pc.utf8_lower(cells), words), None, cells))
    return reader.type_rows(raw, schema, conventions)


def _block(
    table: Table,
    schema: Schema,
    erased: Erased,
    conventions: Mapping[str, int],
    cache: UPath,
    key: str,
    tag: str,
    raw: pa.Table,
) -> _Block:
    rows, parse_stats = _typed(raw, table, schema, conventions)
    if erased:
        ids = keys_in(table.parent, rows[typed.ID]) if table.parent else rows[typed.ID]
        rows = rows.filter(~erased.has_ids(ids))

    def days(name: str | None) -> pa.Array:
        return (
            single_chunk(rows[name]).cast(pa.int32()) if name else pa.nulls(len(rows), pa.int32())
        )

    own = pa.nulls(len(rows), pa.uint64())
    if table.key:
        keys = single_chunk(without_decimal(rows[table.key]))
        own = pc.if_else(keys.is_valid(), pa.array(keys_of(keys)), None)
    dates = [date.fromisoformat(v) for v in table.still_running if re.fullmatch(_ISO_DATE, v)]
    running = pc.is_in(days(table.end), pa.array(map(number_of, dates), pa.int32()))
    columns = {
        WHO: rows[KEY],
        ID: without_decimal(rows[typed.ID]),
        OWN: own,
        DAY: days(table.dated_by),
        END: pc.if_else(running, None, days(table.end)),
    }
    for name, kind in schema.types.items():
        if name not in (table.key, table.dated_by, table.end) or name in table.carry:
            as_stored = {"number": pa.float64(), "date": pa.int32()}.get(kind, pa.string())
            columns[name] = rows[name].cast(as_stored)
    nobody = pc.is_in(columns[ID], pa.array([None, *_NO_ID, *table.guests], pa.string()))
    failed = np.zeros(len(rows), bool)
    for name, values in table.failed.items():
        marked = is_among(columns[name], values)
        # An order's status may be on its first line alone.
        same_order = pc.is_in(own, own.filter(marked).drop_null())
        failed |= marked | np.asarray(pc.and_(same_order, columns[name].is_null()))
    known = pa.table(columns).filter(~(np.asarray(nobody) | failed))
    dated = known.filter(known[DAY].is_valid()) if table.dated_by else known
    ends, counts = dated[END].drop_null().value_counts().flatten()
    return _Block(
        write_part(dated, cache, f"{key}/{tag}.parquet"),
        parse_stats,
        raw.column_names,
        [day for day in pc.min_max(dated[DAY]).as_py().values() if day is not None],
        Counter(dict(zip(ends.tolist(), counts.tolist(), strict=True))),
        len(rows) - len(known) - int(failed.sum()),
        len(known) - len(dated),
    )


def _export_day(ends: Counter[int], table: Table) -> int | None:
    """It moves on with each export: it is the commonest end from the recorded day on."""
    if table.export_day is None:
        return None
    first, fewest = number_of(table.export_day), ends.total() / 20
    later = [day for day, count in ends.items() if day >= first and count >= fewest]
    return max(later, key=lambda day: (ends[day], day), default=None)


def _missing(blocks: list[_Block], name: str, table: Table, schema: Schema) -> list[Finding]:
    present = schema.find(column for block in blocks for column in block.names)
    return [
        Finding(
            check="column_missing",
            column=column,
            expected="this column",
            found="none of that name",
            remedy=f"Put it back in the export, or change tables.{name} in churn.toml.",
        )
        for column in (table.id or "", *schema.types)
        if name_key(column) not in present and (table.trusts(column) or column in table.failed)
    ]


def _for_table(finding: Finding, name: str) -> Finding:
    remedy = f"Correct the export, or change tables.{name} in churn.toml."
    return finding.model_copy(update={"remedy": remedy})


def _undated(blocks: list[_Block], table: Table) -> list[Finding]:
    undated, dated = sum(each.undated for each in blocks), sum(each.part.rows for each in blocks)
    finding = Finding(
        check="blank_dates",
        column=table.dated_by,
        expected="a date in nearly every row",
        found=f"none in {undated:,} of {undated + dated:,}",
        remedy="Fill them in, or leave those rows out of the export.",
    )
    return [finding] if undated > max(_MOST_UNDATED * (undated + dated), 3) else []
