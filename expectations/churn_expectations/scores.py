"""The suite that a month's scores must meet before they are published."""

# Great Expectations lists no exports, so strict typing cannot see its expectations.
# mypy: disable-error-code="attr-defined"

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise

import great_expectations.expectations as gxe
import numpy as np
import pyarrow as pa
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.row_conditions import Column
from upath import UPath

from churn.buckets import ParallelMap
from churn.data.reading.schema import LINE
from churn.errors import Finding
from churn.hashing import keys_of
from churn.parquet import open_parquet
from churn_expectations.runner import Rows, run_expectations
from churn_expectations.suites import (
    check_of,
    columns_of,
    entries_of,
    in_words,
    read_suite,
    write_suite,
)

FILE = "expectations/scores.json"
PART_ROWS = 600_000
"""Row groups are checked together up to about so many rows, as each call has a high fixed cost."""

_ID = "customer_id"
_ALWAYS_FILLED = (_ID, "churn_probability", "action", "model_version")
_SOMETIMES_BLANK = (
    *("decile", "expected_profit", "reason_1", "reason_2", "reason_3"),
    *("value", "expected_months", "offer", "save_rate"),
)
_ACTIONS = ("target", "control", "suppressed", "none", "left")
_REMEDY = (
    f"Nothing was published. If {FILE} was edited, check that expectation; "
    "otherwise run the month again, and report a fault if it recurs."
)


def scores_suite() -> str:
    return write_suite("scores", _expectations())


def _expectations() -> Iterator[Expectation]:
    yield gxe.ExpectTableRowCountToBeBetween(min_value=1)
    for column in (*_ALWAYS_FILLED, *_SOMETIMES_BLANK):
        yield gxe.ExpectColumnToExist(column=column)
    for column in _ALWAYS_FILLED:
        yield gxe.ExpectColumnValuesToNotBeNull(column=column)
    yield gxe.ExpectColumnValuesToBeUnique(column=_ID)
    yield gxe.ExpectColumnValuesToBeBetween(column="churn_probability", min_value=0, max_value=1)
    yield gxe.ExpectColumnValuesToBeInSet(column="action", value_set=list(_ACTIONS))
    yield gxe.ExpectColumnValuesToBeInSet(column="decile", value_set=list(range(1, 11)))
    yield gxe.ExpectColumnValuesToBeBetween(column="save_rate", min_value=-1, max_value=1)
    action = Column("action")
    yield gxe.ExpectColumnValuesToNotBeNull(column="offer", row_condition=action == "target")
    for column in ("decile", "expected_profit"):
        yield gxe.ExpectColumnValuesToNotBeNull(column=column, row_condition=action != "left")
    yield gxe.ExpectColumnValuesToBeNull(column="decile", row_condition=action == "left")


def check_scores(suite: str, path: UPath, customers: int, pmap: ParallelMap) -> tuple[Finding, ...]:
    """What is wrong with a Parquet file of scores. A finding's lines are its rows, from 1."""
    everyone = gxe.ExpectTableRowCountToEqual(value=customers, meta={"check": "scores_count"})
    entries = [*entries_of([everyone]), *read_suite(suite, FILE)]
    rows = _rows(path, pmap)
    gone = sorted({name for entry in entries for name in columns_of(entry)} - set(rows.names))
    if gone:
        return tuple(
            Finding(
                check="scores_column_gone",
                column=name,
                expected="it to be in the scores",
                found="no such column",
                remedy=_REMEDY,
            )
            for name in gone
        )
    return tuple(
        Finding(
            check=check_of(entry),
            column=", ".join(columns_of(entry)) or None,
            expected=in_words(entry),
            found=verdict.found(quote=False),
            remedy=_REMEDY,
            lines=verdict.lines,
        )
        for entry, verdict in zip(entries, run_expectations(entries, rows, FILE, pmap), strict=True)
        if not verdict.passed
    )


def _rows(path: UPath, pmap: ParallelMap) -> Rows:
    with open_parquet(path) as file:
        metadata = file.metadata
    names = metadata.schema.to_arrow_schema().names
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    starts = list(accumulate(sizes, initial=1))
    filled = [group for group, size in enumerate(sizes) if size]
    runs = [[*run] for _, run in groupby(filled, lambda group: starts[group] // PART_ROWS)]
    parts = [(run, starts[run[0]]) for run in runs] or [([], 1)]
    # An id cannot be in two row groups if their keys do not overlap, which is checked, not assumed.
    ranges = pmap(partial(_key_range, path), parts) if len(parts) > 1 and _ID in names else []
    apart = all(one[1] < next_one[0] for one, next_one in pairwise(sorted(ranges)))
    return Rows(
        metadata.num_rows, names, names, parts, partial(_read, path), _ID if apart else None
    )


def _read(path: UPath, names: Sequence[str], part: tuple[list[int], int]) -> pa.Table:
    groups, start = part
    with open_parquet(path) as file:
        table = file.read_row_groups(groups, list(names), use_threads=False)
    return table.append_column(LINE, pa.array(np.arange(start, start + len(table))))


def _key_range(path: UPath, part: tuple[list[int], int]) -> tuple[int, int]:
    keys = keys_of(_read(path, [_ID], part)[_ID])
    return int(keys.min()), int(keys.max())
