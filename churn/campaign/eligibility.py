"""Who meets `campaign.eligible`. As in SQL, a comparison with a blank is neither true nor false."""

from collections.abc import Iterator
from datetime import date
from difflib import get_close_matches
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Mask
from churn.buckets import split
from churn.conditions import Comparison, Condition, comparisons, parse_condition
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.answers import meaning
from churn.data.reading.schema import resolve
from churn.errors import UsageError

_ORDERINGS = {"<": pc.less, "<=": pc.less_equal, ">": pc.greater, ">=": pc.greater_equal}
_OPERATORS = _ORDERINGS | {"==": pc.equal, "!=": pc.not_equal}


def meets(condition: str, table: pa.Table) -> Mask:
    return np.asarray(_holds(parse_condition(condition), table).fill_null(False))


def columns_in(condition: str, timeline: Timeline) -> tuple[str, ...]:
    """The stored columns that it reads. A category that looks mistyped stops the plan."""
    tests = comparisons(parse_condition(condition))
    for test in tests:
        column = timeline.schema.column(test.column)
        if timeline.schema.types[column] in ("category", "text"):
            _check_category(test, {meaning(text): text for text in _texts(timeline, column)})
    return tuple(sorted({timeline.schema.column(test.column) for test in tests}))


def _texts(timeline: Timeline, column: str) -> Iterator[str]:
    for bucket in split(timeline.extract.profile.buckets):
        cells = timeline.extract.read([column], bucket)[column]
        yield from pc.unique(cells).drop_null().to_pylist()


def _check_category(test: Comparison, known: dict[str, str]) -> None:
    if meaning(test.value) in known or any(map(str.isdigit, test.value)):
        return
    if near := get_close_matches(meaning(test.value), known, n=1, cutoff=0.8):
        raise UsageError(
            f"campaign.eligible names '{test.value}', which nobody has in '{test.column}'. "
            f"If you mean '{known[near[0]]}', write that. If not, take it out."
        )


def _holds(condition: Condition, table: pa.Table) -> pa.ChunkedArray:
    if isinstance(condition, Comparison):
        return _compared(condition, table[resolve(condition.column, table.column_names)])
    parts = [_holds(part, table) for part in condition.parts]
    if condition.operator == "not":
        return pc.invert(parts[0])
    return reduce(pc.and_kleene if condition.operator == "and" else pc.or_kleene, parts)


def _compared(test: Comparison, column: pa.ChunkedArray) -> pa.ChunkedArray:
    compare = _OPERATORS[test.operator]
    try:
        if pa.types.is_date(column.type):
            holds = "dates, such as 2026-01-31"
            return compare(column, date.fromisoformat(test.value))
        if pa.types.is_floating(column.type):
            holds = "numbers"
            return compare(column, float({"yes": 1, "no": 0}.get(meaning(test.value), test.value)))
    except ValueError:
        raise UsageError(
            f"campaign.eligible compares '{test.column}' with '{test.value}', but that column "
            f"holds {holds}. Change the value, or the column's kind in columns.kinds."
        ) from None
    if test.operator in _ORDERINGS:
        raise UsageError(
            f"campaign.eligible uses {test.operator} on '{test.column}', which holds categories. "
            "Use ==, != or in, or set the column's kind to number or date in columns.kinds."
        )
    coded = column.cast(pa.string()).combine_chunks().dictionary_encode()
    meanings = pa.array(map(meaning, coded.dictionary.to_pylist()), pa.string())
    return compare(meanings, meaning(test.value)).take(coded.indices)
