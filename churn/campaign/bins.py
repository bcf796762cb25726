"""Customers' columns in bins, which save rates are learnt and looked up by."""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.campaign.offer_records import Binning
from churn.data.contract.columns import categories_of, numbers_of
from churn.evaluation.records import SMALLEST
from churn.months import Month, last_day
from churn.spelling import category_key

Codes = NDArray[np.uint8]
_BINS = 32


def with_ages(table: pa.Table, month: Month) -> pa.Table:
    """Each date as its age at the month's end, so that months can be compared."""
    end = pa.scalar(last_day(month), pa.date32())
    for position, field in enumerate(table.schema):
        if pa.types.is_date(field.type):
            ages = end.value - numbers_of(table[field.name])
            table = table.set_column(position, field.name, [ages])
    return table


def binning_of(table: pa.Table, source: str, name: str, is_date: bool = False) -> Binning:
    """Bins of about equal size. No edge or category is that of a few customers alone."""
    column, named = table[source], partial(Binning, column=source, name=name)
    if not pa.types.is_floating(column.type):
        found = categories_of(column)
        sizes = Counter(dict(enumerate(np.bincount(found.codes[found.codes >= 0]))))
        common = [found.spellings[code] for code, n in sizes.most_common(_BINS) if n >= SMALLEST]
        return named(kind="category", categories=tuple(common))
    values = numbers_of(column)
    values = values[np.isfinite(values)]
    edges: set[float] = set()
    if (bins := min(_BINS, len(values) // SMALLEST)) > 1:
        cuts = np.quantile(values, np.arange(1, bins) / bins, method="lower")
        # A rare value of a flag lies beyond every quantile, or below them all.
        low, high = np.sort(values)[[SMALLEST - 1, -SMALLEST]]
        edges = {_rounded(cut, high - low) for cut in (low, *cuts) if cut < high}
    return named(kind="date" if is_date else "number", edges=tuple(sorted(edges)))


def _rounded(value: float, spread: float) -> float:
    """To three figures, or more where the column spreads little for its size."""
    size = min(abs(value), spread) or spread
    return round(float(value), 2 - int(np.floor(np.log10(size))))


def codes_of(binning: Binning, column: pa.ChunkedArray) -> Codes:
    """Each row's bin. A column of dates has been through `with_ages`."""
    blank = binning.size - 1
    if binning.kind != "category":
        values: Floats = numbers_of(column)
        codes = np.where(np.isnan(values), blank, np.searchsorted(binning.edges, values))
        return codes.astype(np.uint8)
    found = categories_of(column)
    known = {category_key(each): code for code, each in enumerate(binning.categories)}
    return np.array([*(known.get(key, blank) for key in found.keys), blank], np.uint8)[found.codes]
