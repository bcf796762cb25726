"""Which customers the cancellations' ids stand for."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from churn.data.outcomes.timeline import MONTH
from churn.data.reading.matching import CustomerIndex
from churn.data.reading.schema import ID
from churn.hashing import KEY
from churn.months import Month, ordinal, shift

_CANDIDATES = pa.schema({"given": pa.uint64(), KEY: pa.uint64(), "ambiguous": pa.bool_()})


def dated_near(given: pa.Table, month: Month, months: Collection[Month]) -> pa.Table:
    """The cancellations for which that month's extract is the last before, or the first after."""
    after = max((ordinal(each) for each in months if each < month), default=0)
    through = min((ordinal(each) for each in months if each > month), default=np.inf)
    when = given[MONTH].to_numpy()
    return given.filter((when > after) & (when <= through))


def candidates_in(customers: CustomerIndex, given: pa.Table) -> pa.Table:
    """Each `given` key with the `KEY` of a customer whom it could be, and whether others could."""
    found = customers.match(given[ID])
    columns = [given[KEY].take(found.rows), found.pairs[KEY], found.counts[found.rows] > 1]
    return pa.table(columns, schema=_CANDIDATES)


def resolve(given: pa.Table, candidates: Sequence[pa.Table]) -> tuple[pa.Table, dict[Month, int]]:
    """`KEY` and `MONTH` under every spelling that is sure, and how many matched in each month."""
    found = pa.concat_tables([_CANDIDATES.empty_table(), *candidates])
    source, customer, ambiguous = (column.to_numpy() for column in found.columns)
    sure = (source == customer) | ~np.isin(source, source[ambiguous])
    keys, when = given[KEY].to_numpy(), given[MONTH].to_numpy()
    rows = np.searchsorted(keys, source[sure])
    both = pa.table({KEY: np.r_[keys, customer[sure]], MONTH: np.r_[when, when[rows]]})
    first = both.group_by(KEY).aggregate([(MONTH, "min")]).rename_columns([KEY, MONTH])
    months, counts = np.unique(when[np.unique(rows)], return_counts=True)
    named = [shift("0000-01", int(each)) for each in months]
    return first.sort_by(KEY), dict(zip(named, counts.tolist(), strict=True))
