"""A DataFrame's columns, read as the command reads a file's, for the estimator."""

from collections.abc import Collection, Mapping
from typing import get_args

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from churn.data.reading.cells import single_chunk
from churn.data.reading.discovery import SAMPLE
from churn.data.reading.frames import type_frame
from churn.data.reading.kinds import Column, kind_of
from churn.data.reading.roles import find_id
from churn.data.reading.rows import conventions_used, infer_and_type
from churn.data.reading.schema import LINE, Schema, Type, schema_of
from churn.errors import Refusal, UsageError
from churn.settings import Columns, Kind, Reading


def infer_schema(frame: pd.DataFrame, kinds: Mapping[str, Kind], keep: Collection[str]) -> Schema:
    """Its `id` is the identifier with the fewest values: the customer, not their contract."""
    if unknown := [name for name in (*kinds, *keep) if name not in frame]:
        raise ValueError(f"`kinds` or `keep` names {unknown}, which X lacks.")
    if wrong := [kind for kind in kinds.values() if kind not in get_args(Kind)]:
        raise ValueError(f"`kinds` holds {wrong}. Choose among {list(get_args(Kind))}.")
    sample = frame.sample(min(len(frame), SAMPLE), random_state=0)
    texts = typed(sample, plain_schema(dict.fromkeys(frame.columns, "text")))
    columns = [Column(name, single_chunk(texts[name]), len(frame)) for name in frame.columns]
    ids = [each for each in columns if each.name not in (*kinds, *keep) and _is_id(each)]
    found = {each.name: _kind(each, frame[each.name].dtype) for each in columns}
    found |= {each.name: ("none", "It is an identifier.") for each in ids}
    found |= {name: (kind, "Its kind is none in `kinds`.") for name, kind in kinds.items()}
    person = min(ids, key=lambda each: (len(each.values), each.name), default=None)
    settings = Columns(
        id=person.name if person else "",
        kinds={name: kind for name, (kind, _) in found.items()},
        keep=tuple(keep),
    )
    reasons = {name: reason for name, (_, reason) in found.items()}
    schema = schema_of(settings, Reading(), reasons)
    # Numbers that pandas has parsed say nothing of how the text beside them is written.
    written = [name for name in schema.features if not is_numeric_dtype(frame[name])]
    raw = texts.select(written).append_column(LINE, pa.array(range(len(texts))))
    return schema.model_copy(
        update={
            "conventions": conventions_used(infer_and_type(raw, schema).parse_stats, schema),
            "unused": schema.unused | {each.name: reasons[each.name] for each in ids},
        }
    )


def plain_schema(types: dict[str, Type], conventions: Mapping[str, int] = {}) -> Schema:
    """Every column is a feature."""
    return Schema(
        id=None,
        label=None,
        churned=(),
        types=types,
        features=tuple(types),
        conventions=dict(conventions),
    )


def typed(frame: pd.DataFrame, schema: Schema) -> pa.Table:
    """As `type_frame`, with an error that speaks of arguments and positions."""
    ranges = {name: "str" for name, dtype in frame.dtypes.items() if _holds_ranges(dtype)}
    try:
        return type_frame(frame.astype(ranges), schema)
    except Refusal as refusal:
        faults = [
            f"Column '{each.column}' of X: expected {each.expected}, found {each.found}"
            + (f" (at positions {[line - 1 for line in each.lines]})." if each.lines else ".")
            for each in refusal.findings
        ]
        remedy = "Convert the values with pandas, or fit with another kind for them in `kinds`."
        raise ValueError(" ".join([*faults, remedy])) from None


def _holds_ranges(dtype: object) -> bool:
    """As `pandas.cut` and `to_period` give. They are read as the text that a file would hold."""
    values = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    return isinstance(values, pd.IntervalDtype | pd.PeriodDtype)


def _is_id(column: Column) -> bool:
    if column.is_numbers and not column.is_whole:
        return False
    try:
        return find_id([column]) is not None
    except UsageError:  # The command would ask. No id is needed here, so the column's kind decides.
        return False


def _kind(column: Column, dtype: object) -> tuple[Kind, str]:
    kind, reason = kind_of(column)
    codes = kind == "number" and isinstance(dtype, pd.CategoricalDtype) and column.is_whole
    return ("category", "") if codes else (kind, reason)
