"""From raw rows to typed ones: the one way for files, frames and what-if values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.data.reading.ambiguity import ParseStats, infer_conventions
from churn.data.reading.cells import as_categories, as_labels, as_text, row_hashes, single_chunk
from churn.data.reading.dates import YEAR_FIRST, as_dates, as_months, first_of_month, with_years
from churn.data.reading.names import year_among
from churn.data.reading.numbers import as_numbers
from churn.data.reading.schema import ID, LABEL, LEFT, LINE, Schema
from churn.errors import Finding
from churn.hashing import KEY, keys_of
from churn.ids import id_keys
from churn.spelling import name_key

MONTH = "#month"
"""date32: a day of the row's month, where one file holds many."""

_PARSERS = {"number": as_numbers, "date": as_dates}
_SETTINGS = {
    "number": ("decimal", (".", ",")),
    "date": ("dates", ("day_first", "month_first")),
}


class Typed(NamedTuple):
    table: pa.Table
    parse_stats: dict[str, ParseStats]
    """For each column of numbers or dates."""


def type_rows(raw: pa.Table, schema: Schema, conventions: Mapping[str, int]) -> Typed:
    """A column that the rows lack is blank. Without ids, `ID` is left to the caller."""
    present = schema.find(raw.column_names)
    lines = single_chunk(raw[LINE])
    parse_stats = {}

    def cells(name: str | None) -> pa.Array:
        found = present.get(name_key(name)) if name else None
        return single_chunk(raw[found]) if found else pa.nulls(len(raw), pa.string())

    def typed(name: str, kind: str) -> pa.Array:
        if kind not in _PARSERS:
            return (as_text if kind == "text" else as_categories)(cells(name))
        values, parse_stats[name] = _PARSERS[kind](cells(name), conventions.get(name, 0), lines)
        return values

    def months(name: str) -> pa.Array:
        year = year_among(raw.column_names)
        spelt = with_years(cells(name), single_chunk(raw[year])) if year else cells(name)
        values, parse_stats[name] = as_months(spelt, conventions.get(name, 0), lines)
        return values

    labels = as_labels(cells(schema.label))
    left = pc.is_in(labels.dictionary, pa.array(schema.churned, pa.string())).take(labels.indices)
    table = pa.table(
        {ID: as_text(cells(schema.id)), LINE: lines, LABEL: labels, LEFT: left}
        | {name: typed(name, kind) for name, kind in schema.types.items()}
        | ({MONTH: months(schema.month)} if schema.month else {})
    )
    has_id = schema.id is not None and name_key(schema.id) in present
    hashed = keys_of if schema.exact_ids else id_keys
    keys = hashed(table[ID]) if has_id else row_hashes(table, schema.features)
    return Typed(table.add_column(0, KEY, pa.array(keys)), parse_stats)


def numbered(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """With the rows' numbers as their ids."""
    return table.set_column(table.schema.get_field_index(ID), ID, pa.array(rows).cast(pa.string()))


def _kind(schema: Schema, name: str) -> str:
    return "date" if name == schema.month else schema.types[name]


def conventions_of(parse_stats: Mapping[str, ParseStats], schema: Schema) -> dict[str, int]:
    """The convention of each column for which the cells or the settings tell one."""
    conventions: dict[str, int] = {}
    for kind, (setting, choices) in _SETTINGS.items():
        chosen = getattr(schema.reading, setting)
        columns = {
            name: replace(each, shown=each.shown or first_of_month(each))
            for name, each in parse_stats.items()
            if _kind(schema, name) == kind
        }
        conventions |= infer_conventions(columns, choices.index(chosen) if chosen else None)
    return conventions


def conventions_used(parse_stats: Mapping[str, ParseStats], schema: Schema) -> dict[str, int]:
    """The conventions to store, so that later rows are read as these were."""
    year_first = {name: YEAR_FIRST for name, each in parse_stats.items() if each.year_first}
    return conventions_of(parse_stats, schema) | year_first


def misread(
    parse_stats: Mapping[str, ParseStats], used: Mapping[str, int], settled: Mapping[str, int]
) -> bool:
    """Whether some ambiguous cell was read under another convention than the settled one."""
    return any(
        each.ambiguous_cell and used.get(name, 0) != settled.get(name, 0)
        for name, each in parse_stats.items()
    )


def ambiguities(parse_stats: Mapping[str, ParseStats], schema: Schema) -> list[Finding]:
    settled = conventions_of(parse_stats, schema)
    findings = []
    for name, each in parse_stats.items():
        if each.ambiguous_cell and name not in settled:
            kind = _kind(schema, name)
            setting, (first, second) = _SETTINGS[kind]
            remedy = f'Set reading.{setting} to "{first}" or "{second}".'
            findings.append(ambiguity_finding(name, kind, each, remedy))
    return findings


def ambiguity_finding(name: str, kind: str, parse_stats: ParseStats, remedy: str) -> Finding:
    return Finding(
        check=f"ambiguous_{kind}",
        column=name,
        expected=f"{kind}s that read in one way only",
        found=f"'{parse_stats.ambiguous_cell}', which reads in two"
        if parse_stats.ambiguous_cell
        else "others",
        remedy=remedy,
        lines=parse_stats.ambiguous_lines,
    )


def junk(parse_stats: Mapping[str, ParseStats], schema: Schema) -> list[Finding]:
    return [
        Finding(
            check=f"not_{_kind(schema, name)}s",
            column=name,
            expected=f"{_kind(schema, name)}s",
            found=f"something else in {each.junk:,} of {each.junk + each.filled:,} cells",
            remedy="Correct the export, change its kind in columns.kinds, or add it to "
            "columns.ignore.",
            lines=each.junk_lines,
        )
        for name, each in parse_stats.items()
        if each.too_much_junk
    ]


def infer_and_type(raw: pa.Table, schema: Schema) -> Typed:
    """Types the rows under the conventions that they themselves, or the settings, show."""
    typed = type_rows(raw, schema, {})
    settled = conventions_of(typed.parse_stats, schema)
    return type_rows(raw, schema, settled) if misread(typed.parse_stats, {}, settled) else typed
