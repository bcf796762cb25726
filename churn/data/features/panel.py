"""A month's customers beside their own earlier rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn.buckets import Bucket
from churn.data.conversions import Conversion
from churn.data.outcomes.timeline import Timeline
from churn.hashing import KEY, Keys, locate
from churn.months import Month, shift
from churn.spelling import category_key


@dataclass(frozen=True)
class Panel:
    month: Month
    now: pa.Table
    earlier: Sequence[pa.Table] = ()
    """The recent months that there are, newest first, each sorted by key."""

    def __len__(self) -> int:
        return len(self.now)

    @cached_property
    def keys(self) -> Keys:
        keys: Keys = self.now[KEY].to_numpy()
        return keys

    @cached_property
    def positions(self) -> list[NDArray[np.intp]]:
        """Where each customer is in each earlier table, or -1."""
        return [locate(self.keys, table[KEY].to_numpy()) for table in self.earlier]

    def take(self, rows: NDArray[np.intp]) -> "Panel":
        return Panel(self.month, self.now.take(rows), self.earlier)


def recent(month: Month, count: int) -> list[Month]:
    """The months before, newest first."""
    return [shift(month, -step - 1) for step in range(count)]


def in_groups(columns: Sequence[str]) -> list[list[str]]:
    """Groups of columns, read in turn, as a whole typed table is larger than the inputs.

    There are about 20 at most, as each read parses a description of every column in the file.
    """
    size = max(24, len(columns) // 20)
    return [list(columns[start : start + size]) for start in range(0, len(columns), size)]


def load_panel(
    timeline: Timeline,
    month: Month,
    bucket: Bucket,
    columns: Sequence[str],
    history: Sequence[str] = (),
    history_months: int = 0,
) -> Panel:
    """`columns` of that month and `history` of those before, in the timeline's newest terms."""

    def read(month: Month, names: Sequence[str]) -> pa.Table:
        return restate(timeline.extracts[month].read(names, bucket), month, timeline.conversions)

    months = recent(month, history_months) if history else []
    earlier = [read(each, history) for each in months if each in timeline.same_ids(month)]
    return Panel(month, read(month, columns), earlier)


def restate(
    table: pa.Table, month: Month, conversions: Mapping[Month, Sequence[Conversion]]
) -> pa.Table:
    """That month's rows in the units and codes that later months changed to."""
    for since in sorted(each for each in conversions if each > month):
        for conversion in conversions[since]:
            if conversion.column in table.column_names:
                position = table.column_names.index(conversion.column)
                column = _convert(table[conversion.column].combine_chunks(), conversion)
                table = table.set_column(position, conversion.column, column)
    return table


def _convert(column: pa.Array, conversion: Conversion) -> pa.Array:
    if conversion.factor is not None:
        return pc.multiply(column, conversion.factor)
    old = column.dictionary.to_pylist()
    new = pa.array([conversion.categories.get(category_key(each), each) for each in old], "string")
    return new.take(column.indices).dictionary_encode().cast(column.type)
