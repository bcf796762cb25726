"""Exact ranks among all customers, by DuckDB's sort, which spills to disk where it must.

The highest score comes first, and a hash of the id breaks ties.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.database import temporary_database
from churn.hashing import Keys, draw


def tie_breaks(keys: Keys) -> Floats:
    return draw(keys, "tie")


@contextmanager
def loaded(tables: Iterator[pa.Table]) -> Iterator[duckdb.DuckDBPyConnection]:
    """A temporary database whose table `customers` holds these rows."""
    first = next(tables)
    with temporary_database() as database:
        database.from_arrow(first[:0]).create("customers")
        for table in chain([first], tables):
            database.from_arrow(table).insert_into("customers")
        yield database


def batches(database: duckdb.DuckDBPyConnection, query: str) -> pa.RecordBatchReader:
    return database.sql(query).to_arrow_reader(2**18)


def quantile_ends(tables: Iterator[pa.Table], groups: int) -> list[tuple[float, float]]:
    """The `score` and `tie` of the last row in each group but the last.

    The groups' sizes differ by at most one.
    """
    with loaded(tables) as database:
        ((count,),) = database.execute("select count(*) from customers").fetchall()
        ranks = np.array([-(-count * group // groups) - 1 for group in range(1, groups)])
        ends = []
        for batch in batches(database, "from customers order by score desc, tie"):
            here = batch.take(ranks[(ranks >= 0) & (ranks < len(batch))])
            ends += [(row["score"], row["tie"]) for row in here.to_pylist()]
            ranks -= len(batch)
    return ends


def quantile_of(scores: Floats, ties: Floats, ends: list[tuple[float, float]]) -> NDArray[np.int32]:
    """Each row's group, from 1."""
    groups = np.ones(len(scores), np.int32)
    for score, tie in ends:
        groups += (scores < score) | ((scores == score) & (ties > tie))
    return groups
