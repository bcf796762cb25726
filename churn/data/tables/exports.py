"""A later export laid over the earlier ones. It may repeat the old rows, or hold only new ones."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn.buckets import ParallelMap
from churn.data.tables.days import month_from, ordinals
from churn.data.tables.sql import query
from churn.data.tables.stored import (
    DAY,
    END,
    OWN,
    WHO,
    Index,
    Part,
    Rows,
    Slice,
    buckets_for,
    with_column,
    write_part,
)
from churn.errors import Finding, Refusal

_REPEATED = 0.5
"""The share of earlier rows from which an export counts as repeating them."""
_MOST_LOST = 0.05
_FEW = 5


def merge(
    earlier: Rows, later: Rows, file: str, key: str, accept: bool, pmap: ParallelMap
) -> Index:
    """Refuses an export that repeats old rows but has lost some, unless that is `accept`ed."""
    old, new, kind = earlier.index, later.index, later.table.kind
    days = [day for day in (old.first, old.last, new.first, new.last) if day is not None]
    span = {"first": min(days, default=None), "last": max(days, default=None)}
    if kind == "events" and len(days) == 4 and days[1] < days[2]:
        return new.model_copy(update=span | {"parts": old.parts + new.parts})
    buckets = buckets_for(earlier, later)
    counts = pd.concat(pmap(partial(_recurring, earlier, later), buckets))
    counts = counts.groupby("month").sum()
    repeated = counts[counts["again"] >= _REPEATED * counts["rows"]]
    lost = repeated["rows"] - repeated["again"]
    allowed = _MOST_LOST * repeated["rows"]
    if kind == "subscriptions":  # If more vanish than end, the export leaves out its leavers.
        allowed = allowed.clip(upper=repeated["ended"])
    short = repeated[lost > np.maximum(allowed, _FEW)]
    if len(short) and kind != "customers" and not accept:
        what = (
            f"rows of {month_from(short.index[0])}" if kind == "events" else "running subscriptions"
        )
        finding = Finding(
            check="rows_lost",
            expected=f"all the earlier export's {what} again, or only new rows",
            found=f"{short['again'].iloc[0] / short['rows'].iloc[0]:.0%} of them",
            remedy="Check that the export is complete, and that it keeps customers who have left.",
            acceptable=True,
        )
        raise Refusal(file, [finding])
    parts = pmap(partial(_merged, earlier, later, repeated.index.to_numpy(), key), buckets)
    return new.model_copy(update=span | {"parts": tuple(parts)})


def _identity(rows: pa.Table, of: Rows) -> pa.Table:
    """What tells which earlier row a later one stands for."""
    if of.table.kind == "subscriptions" and of.table.key:
        same = rows[OWN].fill_null(0)
    else:
        same = rows[DAY].fill_null(0)
    return pa.table({"who": rows[WHO], "same": same, "position": np.arange(len(rows))})


def _recurs(old: pa.Table, new: pa.Table, of: Rows) -> np.ndarray:
    sql = "SELECT position FROM earlier SEMI JOIN later USING (who, same)"
    found = query(sql, earlier=_identity(old, of), later=_identity(new, of))["position"]
    return np.isin(np.arange(len(old)), found.to_numpy())


def _compared(old: pa.Table, earlier: Rows, later: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Which earlier rows a full export would repeat, and the month by which each is judged."""
    if later.table.kind != "events":
        return np.asarray(old[END].is_null()), np.zeros(len(old), int)
    days, first, last = old[DAY].fill_null(0).to_numpy(), later.index.first, later.index.last
    if first is None or last is None:
        return np.full(len(old), later.table.time is None), ordinals(days)
    # An export that starts or stops among the earlier rows may hold only a part of that day.
    first += first > (earlier.index.first or first)
    last -= last < (earlier.index.last or last)
    return (days >= first) & (days <= last), ordinals(days)


def _recurring(earlier: Rows, later: Rows, bucket: Slice) -> pd.DataFrame:
    old = earlier.read(bucket)
    compared, months = _compared(old, earlier, later)
    new = later.read(bucket)
    again, ended = (_recurs(old, each, later) for each in (new, new.filter(new[END].is_valid())))
    counts = pd.DataFrame({"month": months, "rows": 1, "again": again, "ended": ended})[compared]
    return counts.groupby("month", as_index=False).sum()


def _with_carried(old: pa.Table, new: pa.Table, names: Sequence[str]) -> pa.Table:
    """A phone number or an opt-out must be the newest."""
    places = pc.index_in(old[WHO], new[WHO])
    for name in names:
        old = with_column(
            old, name, pc.if_else(places.is_valid(), new[name].take(places), old[name])
        )
    return old


def _merged(earlier: Rows, later: Rows, repeated: np.ndarray, key: str, bucket: Slice) -> Part:
    old, new = earlier.read(bucket), later.read(bucket)
    compared, months = _compared(old, earlier, later)
    if later.table.kind == "customers":
        # A fact has no date, so a change to it would reach back into every past month.
        old, new = _with_carried(old, new, later.table.carry), new.filter(~_recurs(new, old, later))
    elif later.table.kind == "events":
        old = old.filter(~(compared & np.isin(months, repeated)))
        # Rows that are in both count once, or as often as in the export that has more of them.
        names = [f"c{i}" for i in range(old.num_columns)]
        both = {"earlier": old.rename_columns(names), "later": new.rename_columns(names)}
        old = query("FROM earlier EXCEPT ALL FROM later", **both)
        old = old.rename_columns(new.column_names).cast(new.schema)
    else:
        old = old.filter(~(compared & np.isin(months, repeated)) & ~_recurs(old, new, later))
    return write_part(pa.concat_tables([old, new]), later.cache, f"{key}/{bucket.start}.parquet")
