"""Typed columns as arrays that can be compared, whatever their order or spelling."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.spelling import category_key

Codes = NDArray[np.intp]


class Categories(NamedTuple):
    codes: Codes
    """Each row's place in `keys`, or -1 for a blank."""
    keys: list[str]
    """Each category's `category_key`, sorted."""
    spellings: list[str]

    def among(self, keys: list[str]) -> Codes:
        """The codes as places in other keys, which hold all of these."""
        places = {key: place for place, key in enumerate(keys)}
        return np.array([*(places[key] for key in self.keys), -1], np.intp)[self.codes]


def numbers_of(column: pa.ChunkedArray) -> Floats:
    """Numbers, or dates as days, with NaN for a blank."""
    plain = column.cast(pa.int32()) if pa.types.is_date(column.type) else column
    return np.asarray(plain.cast(pa.float64()).to_numpy(), np.float64)


def categories_of(column: pa.ChunkedArray) -> Categories:
    encoded = column.cast(pa.string()).combine_chunks().dictionary_encode()
    spellings = encoded.dictionary.to_pylist()
    keys = [category_key(spelling) for spelling in spellings]
    spelling_of = dict(sorted(zip(keys, spellings, strict=True)))
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.intp)
    merged = Categories(codes, keys, spellings).among(list(spelling_of))
    return Categories(merged, list(spelling_of), list(spelling_of.values()))


def common_codes(one: Categories, other: Categories) -> tuple[Codes, Codes, list[str]]:
    """Both columns' codes as positions in one list of keys, and that list."""
    keys = sorted({*one.keys, *other.keys})
    return one.among(keys), other.among(keys), keys


def commonest_share(column: pa.ChunkedArray) -> float:
    """Of the cells that are filled in, the share that hold the commonest value."""
    values = (
        categories_of(column).codes if pa.types.is_dictionary(column.type) else numbers_of(column)
    )
    counts = np.unique(values[column.is_valid().to_numpy()], return_counts=True)[1]
    return float(counts.max() / counts.sum()) if len(counts) else 0.0


def ranks_of(values: Floats) -> Floats:
    """Ranks from 1, where ties share their mean."""
    return np.asarray(pd.Series(values).rank(na_option="bottom"), np.float64)


def standard_ranks(column: pa.ChunkedArray) -> Floats:
    """With a mean of 0 and a variance of 1, or all 0 for a column of one value."""
    ranks = ranks_of(numbers_of(column))
    return np.asarray((ranks - ranks.mean()) / (ranks.std() or 1))
