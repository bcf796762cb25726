"""Raw rows in memory, typed as a file of them would be."""

import numpy as np
import pandas as pd
import pyarrow as pa

from churn.data.reading.ambiguity import FEW_JUNK_CELLS, ParseStats
from churn.data.reading.cells import array_of
from churn.data.reading.columnar import flattened
from churn.data.reading.dates import YEAR_FIRST
from churn.data.reading.rows import ambiguity_finding, conventions_of, junk, numbered, type_rows
from churn.data.reading.schema import LINE, Schema, resolve
from churn.errors import Finding, Refusal
from churn.spelling import name_key

_NAME = "The table of rows"
_REMEDIES = {
    "number": "Write them as 1234.50, in one currency.",
    "date": "Write them as 2026-01-31.",
}


def type_frame(frame: pd.DataFrame, schema: Schema) -> pa.Table:
    """The frame's rows in its own order. Its columns may be text, or already parsed.

    No row's values depend on the other rows, which can only get the frame refused.
    """
    rows = np.arange(len(frame)) + 1
    raw = flattened(table_of(frame))
    raw = pa.table([*raw.columns, pa.array(rows)], [*raw.column_names, LINE])
    parsed = [name for name, kind in schema.types.items() if kind in ("number", "date")]
    conventions = conventions_of(dict.fromkeys(parsed, ParseStats()), schema) | schema.conventions
    table, parse_stats = type_rows(raw, schema.model_copy(update={"month": None}), conventions)
    findings = [
        ambiguity_finding(name, schema.types[name], each, _REMEDIES[schema.types[name]])
        for name, each in parse_stats.items()
        if _is_ambiguous(schema.types[name], each, conventions.get(name))
    ]
    findings += [
        each for each in junk(parse_stats, schema) if not _only_symbols(parse_stats, each, raw)
    ]
    if findings:
        raise Refusal(_NAME, findings)
    has_id = schema.id and name_key(schema.id) in schema.find(raw.column_names)
    return (table if has_id else numbered(table, rows)).drop_columns(LINE)


def table_of(frame: pd.DataFrame) -> pa.Table:
    """A column of mixed types becomes text."""
    return pa.table([_array(cells) for _, cells in frame.items()], list(map(str, frame.columns)))


def _is_ambiguous(kind: str, parse_stats: ParseStats, convention: int | None) -> bool:
    """Whether some cell needs a convention that is unknown, or that other cells contradict."""
    if parse_stats.mixed_currencies or (parse_stats.year_first and convention != YEAR_FIRST):
        return True
    if convention is None and kind == "number" and not parse_stats.ambiguous_comma:
        convention = 0  # With no comma in sight, the point in 1.234 is a decimal point.
    return bool(parse_stats.ambiguous_cell) and (
        convention is None or bool(parse_stats.shown - {convention})
    )


def _only_symbols(parse_stats: dict[str, ParseStats], finding: Finding, raw: pa.Table) -> bool:
    """Whether the junk is a few symbols such as `#`, which a whole file would read as blanks."""
    cells = raw[resolve(str(finding.column), raw.column_names)]
    tokens = "".join(str(cells[line - 1]) for line in finding.lines)
    return parse_stats[str(finding.column)].junk <= FEW_JUNK_CELLS and not any(
        map(str.isalnum, tokens)
    )


def _array(cells: "pd.Series[float]") -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return array_of(cells.astype(object).where(cells.notna(), None).tolist())
