"""Raw rows in memory, typed as a file of them would be."""

import numpy as np
import pandas as pd
import pyarrow as pa

from churn.data.reading.ambiguity import FEW, Clues
from churn.data.reading.cells import array_of
from churn.data.reading.columnar import flattened
from churn.data.reading.dates import YEAR_FIRST
from churn.data.reading.rows import conventions_of, junk, numbered, type_rows
from churn.data.reading.schema import LINE, Schema, resolve
from churn.errors import Finding, Refusal
from churn.spelling import name_key

_NAME = "The table of rows"


def type_frame(frame: pd.DataFrame, schema: Schema) -> pa.Table:
    """The frame's rows in its own order. Its columns may be text, or already parsed.

    No row's values depend on the other rows, which can only get the frame refused.
    """
    rows = np.arange(len(frame)) + 1
    raw = flattened(table_of(frame))
    raw = pa.table([*raw.columns, pa.array(rows)], [*raw.column_names, LINE])
    parsed = [name for name, kind in schema.types.items() if kind in ("number", "date")]
    conventions = conventions_of(dict.fromkeys(parsed, Clues()), schema) | schema.conventions
    table, clues = type_rows(raw, schema.model_copy(update={"month": None}), conventions)
    findings = [
        _ambiguity(name, schema.types[name], each)
        for name, each in clues.items()
        if _in_doubt(schema.types[name], each, conventions.get(name))
    ]
    findings += [each for each in junk(clues, schema) if not _stray(clues, each, raw)]
    if findings:
        raise Refusal(_NAME, findings)
    has_id = schema.id and name_key(schema.id) in schema.find(raw.column_names)
    return (table if has_id else numbered(table, rows)).drop_columns(LINE)


def table_of(frame: pd.DataFrame) -> pa.Table:
    """A column of mixed types becomes text."""
    return pa.table([_array(cells) for _, cells in frame.items()], list(map(str, frame.columns)))


def _in_doubt(kind: str, clues: Clues, convention: int | None) -> bool:
    """Whether some cell needs a convention that is unknown, or that other cells contradict."""
    if clues.mixed_currencies or (clues.year_first and convention != YEAR_FIRST):
        return True
    if convention is None and kind == "number" and not clues.doubtful_comma:
        convention = 0  # 1.234 is then what it seems.
    return bool(clues.doubtful) and (convention is None or bool(clues.shown - {convention}))


def _ambiguity(name: str, kind: str, clues: Clues) -> Finding:
    example = "1234.50, in one currency" if kind == "number" else "2026-01-31"
    return Finding(
        check=f"ambiguous_{kind}",
        column=name,
        expected=f"{kind}s that read in one way only",
        found=f"'{clues.doubtful}', which reads in two" if clues.doubtful else "others",
        remedy=f"Write them as {example}.",
        lines=clues.doubtful_lines,
    )


def _stray(clues: dict[str, Clues], finding: Finding, raw: pa.Table) -> bool:
    """A token such as `#` is a blank in its file, and so it is when its row comes alone."""
    cells = raw[resolve(str(finding.column), raw.column_names)]
    tokens = "".join(str(cells[line - 1]) for line in finding.lines)
    return clues[str(finding.column)].junk <= FEW and not any(map(str.isalnum, tokens))


def _array(cells: "pd.Series[float]") -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return array_of(cells.astype(object).where(cells.notna(), None).tolist())
