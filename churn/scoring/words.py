"""A customer's values in words that a caller can use."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.data.features.panel import Panel

_TAKES_HISTORY = re.compile(
    r"(usual days between|most days between|days between the last two|irregularity of"
    r"|usual gaps since the last) .+"
)
"""Columns derived from events that are blank until a customer has two or three days with them."""


def value_words(panel: Panel, column: str) -> pa.Array:
    """Such as `Month-to-month` or, where the model reads a value that moved, `12 (was 40)`."""
    now = _text(panel.now[column])
    last = pa.nulls(len(panel), pa.string())
    for table, positions in zip(panel.earlier, panel.positions, strict=True):
        if column in table.column_names:
            last = pc.coalesce(
                last, _text(table[column].take(pa.array(positions, mask=positions < 0)))
            )
    now = now.fill_null(_blank_words(column))
    moved = pc.not_equal(pc.utf8_lower(now), pc.utf8_lower(last)).fill_null(False)
    return pc.if_else(moved, pc.binary_join_element_wise(now, " (was ", last, ")", ""), now)


def reason_words(panel: Panel, reasons: pa.ChunkedArray) -> pa.Array:
    """Such as `Contract: Month-to-month`, for the column that each row names."""
    words = names = reasons.cast(pa.string()).combine_chunks()
    for column in set(pc.unique(names).to_pylist()) & set(panel.now.column_names):
        named = pc.equal(names, column).fill_null(False)
        values = value_words(panel.take(np.flatnonzero(named)), column)
        words = pc.replace_with_mask(
            words, named, pc.binary_join_element_wise(column, values, ": ")
        )
    return words


def _blank_words(column: str) -> str:
    if _TAKES_HISTORY.fullmatch(column):
        return "too few so far to tell"
    if column.endswith(" in the coming season last year"):
        return "none, as the first came later"
    return "blank"


def _text(values: pa.ChunkedArray) -> pa.Array:
    array = values.combine_chunks()
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.less(pc.abs(array), 1), pc.round(array, 4), pc.round(array, 2))
    return array.cast(pa.string())
