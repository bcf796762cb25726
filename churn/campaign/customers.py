"""One bucket's customers: what contacting each is worth, and who may not be contacted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn.buckets import Bucket
from churn.campaign.base import CustomerBase
from churn.campaign.records import Terms
from churn.campaign.value import values_in
from churn.data.reading.accounts import person_keys
from churn.data.reading.labels import canonical, names_an_outcome
from churn.hashing import KEY, Keys, locate, mix

INELIGIBLE = "ineligible"


@dataclass(frozen=True)
class Customers:
    table: pa.Table
    """The bucket's `CustomerBase.risks`."""
    keys: Keys
    people: Keys
    twin: NDArray[np.int32]
    """Numbers from 0 the rows that share a key."""
    risk: NDArray[np.float64]
    gone: NDArray[np.bool_]
    value: NDArray[np.float64]
    valued: NDArray[np.bool_]
    worth: NDArray[np.float64]
    bar: NDArray[np.int8]
    """Why someone still there is suppressed, as a position in `BucketInput.reasons`; else -1."""


@dataclass(frozen=True)
class BucketInput:
    """All that a worker needs for one bucket."""

    base: CustomerBase
    bucket: Bucket
    terms: Terms
    lifetime: float | None
    suppressed: Mapping[str, Keys]
    """The sorted keys of people who may not be listed, by reason."""

    @property
    def reasons(self) -> list[str]:
        """The first that applies is the one given, so a customer's own wish leads."""
        return sorted([INELIGIBLE, *self.suppressed], key=lambda reason: reason != "do_not_contact")

    def customers(self) -> Customers:
        terms, table = self.terms, self.base.risks(self.bucket)
        names = {terms.own_values, terms.eligible_column, self.base.account}
        needed = sorted(name for name in names if name)
        columns = self.base.columns(self.bucket, needed) if needed else table
        keys, gone = table[KEY].to_numpy(), table["gone"].to_numpy()
        risk = table["churn_probability"].to_numpy()
        value, valued = values_in(columns, terms, self.lifetime)
        people = person_keys(columns, self.base.account)
        bar = np.full(len(keys), -1, np.int8)
        for code, reason in reversed(list(enumerate(self.reasons))):
            if reason in self.suppressed:
                bar[locate(people, self.suppressed[reason]) >= 0] = code
            elif terms.eligible_column:
                bar[~_says_yes(columns[terms.eligible_column])] = code
        bar[gone] = -1
        worth = terms.economics(0).worth(risk, value)
        return Customers(
            table, keys, people, twins(keys, gone), risk, gone, value, valued, worth, bar
        )


def bucket_inputs(
    base: CustomerBase, terms: Terms, lifetime: float | None, suppressed: Mapping[str, Keys]
) -> list[BucketInput]:
    def within(bucket: Bucket) -> Mapping[str, Keys]:
        # An account's rows may be in any bucket.
        return (
            suppressed
            if base.account
            else {why: k[span(k, bucket)] for why, k in suppressed.items()}
        )

    return [BucketInput(base, each, terms, lifetime, within(each)) for each in base.buckets]


def span(keys: Keys, bucket: Bucket) -> slice:
    """Where a bucket lies among sorted keys."""
    first = np.searchsorted(keys, np.uint64(bucket.first))
    return slice(first, np.searchsorted(keys, np.uint64(bucket.last), side="right"))


def twins(keys: Keys, gone: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Numbers the rows of each sorted key from 0, those still there first."""
    twin = np.zeros(len(keys), np.int32)
    if (keys[1:] == keys[:-1]).any():
        twin[np.lexsort((gone, keys))] = np.arange(len(keys)) - np.searchsorted(keys, keys)
    return twin


def unique_keys(keys: Keys, twin: NDArray[np.int32]) -> Keys:
    """Keys that differ even between twins."""
    return np.where(twin > 0, mix(keys + twin.astype(np.uint64)), keys) if twin.any() else keys


def _says_yes(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    coded = pc.dictionary_encode(column).combine_chunks()
    texts = coded.dictionary.cast(pa.string()).fill_null("").to_pylist()
    # As a label, "Inactive" means yes. It is no consent.
    yes = [canonical(text) == "yes" and not names_an_outcome(text) for text in texts]
    return np.asarray(pa.array(yes, pa.bool_()).take(coded.indices).fill_null(False))
