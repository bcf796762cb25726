"""A sample of two months side by side, and whether their ids mean the same customers."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn.arrays import Mask
from churn.buckets import sample
from churn.data.contract.columns import categories_of, common_codes, numbers_of, standard_ranks
from churn.data.reading.extract import Extract
from churn.data.reading.limits import EXAMPLES
from churn.data.reading.schema import ID, LEFT, LINE, Schema
from churn.hashing import KEY, locate

SAMPLE = 30_000
_MIN_CARRIED = 0.2
_MIN_RESEMBLANCE = 0.2
"""Below this, rows that share an id are taken for different customers."""


@dataclass(frozen=True)
class Pairs:
    """The same range of keys from an earlier extract and from this one."""

    before: pa.Table
    now: pa.Table
    places: NDArray[np.intp]
    """Where each row of `before` is in `now`, or -1."""

    def same_customers(self) -> tuple[pa.Table, pa.Table]:
        """Those in both months, row for row."""
        found = self.places >= 0
        return self.before.filter(found), self.now.take(self.places[found])


@dataclass(frozen=True)
class Link:
    linked: bool = False
    carried: float = 0
    """The share of the earlier month's remaining customers whose ids appear again."""
    resemblance: float | None = None


def pair(before: Extract, now: Extract, columns: list[str]) -> Pairs:
    bucket = sample(SAMPLE, max(before.profile.rows, now.profile.rows))
    old, new = (each.read([ID, LINE, LEFT, *columns], bucket) for each in (before, now))
    return Pairs(old, new, locate(old[KEY].to_numpy(), new[KEY].to_numpy()))


def flags_of(table: pa.Table) -> tuple[Mask, Mask]:
    """Who is labelled as left, and who as not. A blank label is neither."""
    return table[LEFT].fill_null(False).to_numpy(), ~table[LEFT].fill_null(True).to_numpy()


def example_lines(table: pa.Table, rows: Mask) -> tuple[int, ...]:
    return tuple(np.sort(table[LINE].to_numpy()[rows])[:EXAMPLES].tolist())


def link(pairs: Pairs, remaining: Mask, schema: Schema, rows: int, usual: float | None) -> Link:
    """Whether ids carry over, given this extract's `rows` and last month's resemblance."""
    again = int((pairs.places[remaining] >= 0).sum())
    carried = again / max(int(remaining.sum()), 1)
    if not schema.id or not again or again < _MIN_CARRIED * min(remaining.sum(), len(pairs.now)):
        return Link(carried=carried)
    before, now = pairs.same_customers()
    resemblance = _resemblance(before, now, schema)
    # Low resemblance alone proves nothing, as all of a customer's features may change each month.
    suspect = _are_row_numbers(pairs.now[ID], rows) or (usual or 0) > 2 * _MIN_RESEMBLANCE
    reassigned = suspect and resemblance is not None and resemblance < _MIN_RESEMBLANCE
    return Link(not reassigned, carried, resemblance)


def _are_row_numbers(ids: pa.ChunkedArray, rows: int) -> bool:
    """Whether the ids are numbered without a gap, as rows are."""
    digits = pc.struct_field(pc.extract_regex(ids, r"^\D*(?P<number>\d{1,15})$"), "number")
    return not digits.null_count and bool(np.ptp(numbers_of(digits)) < rows * 1.01)


def _resemblance(before: pa.Table, now: pa.Table, schema: Schema) -> float | None:
    """How much better a row matches its own id's earlier row than the next id's, at best.

    The best column counts. The next id is the baseline because, in a sorted file, reassigned row
    numbers still agree on the column that the file is sorted by.
    """
    if len(now) < 50:
        return None
    order = pc.sort_indices(pc.utf8_lpad(now[ID], 20)).to_numpy()
    gains = []
    for name in (name for name in schema.features if name in now.column_names):
        if schema.types[name] == "category":
            old, new, _ = common_codes(categories_of(before[name]), categories_of(now[name]))
            first, second = old[order], new[order]
            chance = np.mean(first == np.roll(second, 1))
            if chance < 0.9:
                gains.append((np.mean(first == second) - chance) / (1 - chance))
        else:
            one, two = (standard_ranks(each[name])[order] for each in (before, now))
            if one.any() and two.any():
                gains.append(np.mean(one * two) - np.mean(one * np.roll(two, 1)))
    return round(float(max(gains)) - 3 / math.sqrt(len(now)), 3) if gains else None
