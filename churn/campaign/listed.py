"""Finding a list's rows among the month's customers, a bucket at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.buckets import Bucket, ParallelMap
from churn.campaign.customers import OCCURRENCE, occurrences, span, unique_keys
from churn.campaign.scored_customers import ScoredCustomers
from churn.hashing import KEY, Keys, locate

Rows = NDArray[np.intp]
Fetch = Callable[[Bucket, Rows], pa.Table]
"""Gives columns for the rows at those positions in a bucket."""


def by_bucket(scored: ScoredCustomers, listed: pa.Table) -> list[pa.Table]:
    """The rows of the list that belong to each bucket."""
    order = np.argsort(listed[KEY].to_numpy())
    keys = listed[KEY].to_numpy()[order]
    return [listed.take(order[span(keys, bucket)]) for bucket in scored.buckets]


def row_keys(risks: pa.Table) -> Keys:
    """For a bucket's `ScoredCustomers.risks`, keys that differ even between identical rows."""
    keys = risks[KEY].to_numpy()
    return unique_keys(keys, occurrences(keys, risks["gone"].to_numpy()))


def find_listed(listed: pa.Table, keys: Keys) -> tuple[Rows, pa.Table]:
    """Where the listed rows are among `keys` (from `row_keys`), and the rows that were found."""
    order = np.argsort(keys, kind="stable")
    found = locate(unique_keys(listed[KEY].to_numpy(), listed[OCCURRENCE].to_numpy()), keys[order])
    return order[found[found >= 0]], listed.filter(pa.array(found >= 0))


def in_list_order(
    fetch: Fetch, scored: ScoredCustomers, listed: pa.Table, pmap: ParallelMap
) -> pa.Table:
    """`fetch`'s columns for each listed row; blank for one that is no longer in the extract."""
    rank = np.arange(len(listed))
    ranked = pa.table({KEY: listed[KEY], OCCURRENCE: listed[OCCURRENCE], "rank": rank})
    parts = list(zip(scored.buckets, by_bucket(scored, ranked), strict=True))
    ranks, tables = zip(*pmap(partial(_fetched, fetch, scored), parts), strict=True)
    rows = np.full(len(listed), -1)
    rows[np.concatenate(ranks)] = np.arange(sum(map(len, ranks)))
    return pa.concat_tables(tables).take(pa.array(rows, mask=rows < 0))


def _fetched(
    fetch: Fetch, scored: ScoredCustomers, part: tuple[Bucket, pa.Table]
) -> tuple[Rows, pa.Table]:
    bucket, ranked = part
    rows, ranked = find_listed(ranked, row_keys(scored.risks(bucket)))
    order = np.argsort(rows)
    return ranked["rank"].to_numpy()[order], fetch(bucket, rows[order])
