"""A table's typed rows in Parquet, laid out so that one bucket of customers is quick to read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from churn.data.tables.settings import Table
from churn.data.tables.words import interval_months
from churn.files import replacing
from churn.parquet import open_binary
from churn.record import Record
from churn.spelling import category_key

# The columns that stored rows have beside the table's own.
WHO = "#who"
"""uint64: the key of the customer's id."""
ID = "#customer"
"""string: that id."""
OWN = "#own"
"""uint64: the key of the order's or subscription's id, or null."""
DAY = "#day"
"""int32: the day of the event or of the start. Null for a customer."""
END = "#end"
"""int32: the day on which a subscription ended, or null."""

BUCKET_CELLS = 3_000_000
_BITS = 8
_RANGES = 1 << _BITS
_GROUP_ROWS = 8_000
"""Smaller row groups cost more to find than to read."""

Slice = range
"""A bucket: some of the 256 equal ranges of keys."""
ALL = range(_RANGES)


class Part(Record):
    file: str
    rows: int
    groups: tuple[int, ...]
    """The range of keys in which each row group starts."""
    running: int | None = None
    """The end day that stands for "still running" in this file."""


class Index(Record):
    parts: tuple[Part, ...]
    exported: int | None = None
    """The day of the newest export, where its running subscriptions show it."""
    first: int | None = None
    last: int | None = None
    """The earliest and latest `DAY`."""
    skipped: int = 0
    """The newest export's rows that have no customer or no date."""


@dataclass(frozen=True)
class Rows:
    """One table's rows, of all its exports so far."""

    table: Table
    cache: UPath
    key: str
    """A digest of all that the rows came from."""
    index: Index
    made_from: tuple[str, ...] = ()
    """Other folders of the cache that the next export builds on."""

    def __len__(self) -> int:
        return sum(part.rows for part in self.index.parts)

    @property
    def cells(self) -> int:
        return len(self) * (4 + len(self.table.used("number", "category", "date")))

    def read(self, bucket: Slice = ALL, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.concat_tables(self._read(part, bucket, columns) for part in self.index.parts)

    def _read(self, part: Part, bucket: Slice, columns: Sequence[str] | None) -> pa.Table:
        bounds = zip(part.groups, (*part.groups[1:], _RANGES), strict=False)
        groups = [i for i, (a, b) in enumerate(bounds) if a < bucket.stop and b > bucket.start]
        with open_binary(self.cache / part.file) as stream:
            file = pq.ParquetFile(stream, metadata=_metadata(self.cache, part))
            rows = file.read_row_groups(groups, columns, use_threads=False)
        if bucket != ALL:
            low, high = np.searchsorted(range_of(rows[WHO].to_numpy()), [bucket.start, bucket.stop])
            rows = rows.slice(low, high - low)
        if part.running is not None:
            ends = pc.if_else(pc.equal(rows[END], part.running), None, rows[END])
            rows = with_column(rows, END, ends)
        return rows

    def plain(self, bucket: Slice = ALL) -> pa.Table:
        """What features are made of, under names that are safe in a query.

        `who`, `id`, `own`, `day`, `ended`, `amount` and `refund`, then `n0`, `c0`, `d0`, `t0` and
        so on for the numbers, categories, dates and carried texts. A subscription's amount is for
        one month, and `ended` is the first day on which it does not run.
        """
        table = self.table
        priced = [table.amount, table.quantity, table.interval, *table.refunds]
        wanted = [WHO, ID, OWN, DAY, END, *aliases(table).values(), *filter(None, priced)]
        rows = self.read(bucket, list(dict.fromkeys(wanted)))
        amount, refund = _money(rows, table)
        columns = {
            "who": rows[WHO],
            "id": rows[ID],
            "own": rows[OWN],
            "day": rows[DAY],
            "ended": pc.add(rows[END], pa.scalar(int(table.end_included), pa.int32())),
            "amount": amount,
            "refund": refund,
        }
        return pa.table(columns | {alias: rows[name] for alias, name in aliases(table).items()})


@lru_cache(maxsize=1024)
def _metadata(cache: UPath, part: Part) -> pq.FileMetaData:
    """Every bucket reads a little of every part, and a part never changes."""
    with open_binary(cache / part.file) as stream:
        return pq.read_metadata(stream)


def aliases(table: Table, letters: str = "ncdt") -> dict[str, str]:
    """The columns in use, by their names in `Rows.plain`. Events have no second date."""
    kinds = {"n": table.used("number"), "c": table.used("category"), "d": table.used("date")}
    kinds["t"] = list(table.carry)
    if table.kind == "events":
        kinds["d"] = []
    return {f"{letter}{i}": name for letter in letters for i, name in enumerate(kinds[letter])}


def _money(rows: pa.Table, table: Table) -> tuple[pa.Array, pa.Array]:
    amount = np.full(len(rows), np.nan)
    if table.has_amount:
        amount = rows[table.amount].to_numpy()
        if table.quantity:
            quantity = rows[table.quantity].fill_null(1).to_numpy()
            # Some systems make both negative for a refund.
            amount = np.where(amount < 0, amount * np.abs(quantity), amount * quantity)
    if table.amount_per_order:
        orders = pd.DataFrame({"own": rows[OWN].fill_null(0).to_numpy(), "day": rows[DAY]})
        lines = orders.groupby(["own", "day"])["day"].transform("size").to_numpy()
        amount = amount / np.where(orders["own"] == 0, 1, lines)
    months = np.full(len(rows), table.amount_months, float)
    if table.interval:  # A later export may bring an interval that `init` did not see.
        named = interval_months(rows[table.interval].unique().drop_null().tolist())
        for value, length in [*named.items(), *table.interval_months.items()]:
            months[is_among(rows[table.interval], [value])] = length
    refund = amount < 0
    for column, values in table.refunds.items():
        refund |= is_among(rows[column], values)
    amount = np.where(refund, -np.abs(amount), amount) / months
    return pa.array(amount, from_pandas=True), pa.array(refund)


def is_among(texts: pa.ChunkedArray, values: Sequence[str]) -> np.ndarray:
    """Whatever the case and spacing."""
    wanted = set(map(category_key, values))
    found = [each for each in texts.unique().drop_null().tolist() if category_key(each) in wanted]
    return np.asarray(pc.is_in(texts, pa.array(found, pa.string())))


def range_of(keys: np.ndarray) -> np.ndarray:
    return np.asarray(keys >> np.uint64(64 - _BITS), np.uint8)


def buckets_for(*tables: Rows) -> list[Slice]:
    """So many that each holds a bounded number of cells."""
    cells = sum(rows.cells for rows in tables)
    width = max(_RANGES >> (cells // BUCKET_CELLS).bit_length(), 1)
    return [range(first, first + width) for first in range(0, _RANGES, width)]


def sample_of(rows: Rows, wanted: int) -> Slice:
    """The bucket with about so many rows, which hold all that its customers did."""
    return range(min(-(-_RANGES * wanted // max(len(rows), 1)), _RANGES))


def with_column(rows: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.column_names.index(name), name, values)


def write_part(rows: pa.Table, cache: UPath, file: str) -> Part:
    ranges = range_of(rows[WHO].to_numpy())
    order = np.argsort(ranges, kind="stable")
    rows, ranges = rows.take(order), ranges[order]
    starts = np.unique(np.searchsorted(ranges, ranges[::_GROUP_ROWS])).tolist()
    coded = [name for name in rows.column_names if name != OWN]
    with (
        replacing(cache / file) as draft,
        pq.ParquetWriter(draft, rows.schema, use_dictionary=coded, write_statistics=False) as out,
    ):
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=False):
            out.write_table(rows.slice(start, stop - start), row_group_size=stop - start)
    return Part(file=file, rows=len(rows), groups=tuple(ranges[starts].tolist()))
