"""One bucket's customers: each one's expected profit, and who may not be contacted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn.buckets import Bucket
from churn.campaign.allocation import NONE, Choices
from churn.campaign.eligibility import meets
from churn.campaign.offers import Prospects, columns_for, prospects
from churn.campaign.records import Terms
from churn.campaign.scored_customers import ScoredCustomers
from churn.campaign.value import values_of
from churn.data.reading.accounts import person_keys
from churn.data.reading.answers import meaning
from churn.hashing import KEY, Keys, locate, mix

INELIGIBLE = "ineligible"
OCCURRENCE = "twin"
"""The column of a stored list that holds `Customers.occurrence`."""


@dataclass(frozen=True)
class Customers:
    table: pa.Table
    """The bucket's `ScoredCustomers.risks`."""
    keys: Keys
    people: Keys
    occurrence: NDArray[np.int32]
    """0 for the first row with a key, 1 for the next. Only identical rows with no id share one."""
    risk: NDArray[np.float64]
    gone: NDArray[np.bool_]
    value: NDArray[np.float64]
    valued: NDArray[np.bool_]
    prospects: Prospects
    offer: Choices
    """The one that would pay best, unless none can be given."""
    expected_profit: NDArray[np.float64]
    """That offer's, or 0."""
    suppression: NDArray[np.int8]
    """Why someone still there is suppressed, as a position in `BucketInput.reasons`; else -1."""


@dataclass(frozen=True)
class BucketInput:
    """All that a worker needs for one bucket."""

    scored: ScoredCustomers
    bucket: Bucket
    terms: Terms
    lifetime: float | None
    suppressed: Mapping[str, Keys]
    """The sorted keys of people who may not be listed, by reason."""

    @property
    def reasons(self) -> list[str]:
        """A suppressed customer is given the first reason that applies, so opt-outs come first."""
        return sorted([INELIGIBLE, *self.suppressed], key=lambda reason: reason != "do_not_contact")

    def customers(self) -> Customers:
        terms, table = self.terms, self.scored.risks(self.bucket)
        names = {terms.own_values, terms.eligible_column, self.scored.account}
        names |= {*terms.condition_columns, *columns_for(terms.offers)}
        needed = sorted(name for name in names if name)
        columns = self.scored.columns(self.bucket, needed) if needed else table
        keys, gone = table[KEY].to_numpy(), table["gone"].to_numpy()
        risk = table["churn_probability"].to_numpy()
        value, valued = values_of(self.scored, table, columns, terms, self.lifetime)
        own = prospects(terms.all_offers, columns, risk, self.scored.month)
        profits = own.profit(risk, value)
        offer, profit = profits.argmax(axis=0).astype(np.int8), profits.max(axis=0)
        unpriced = np.isinf(profit)
        offer[unpriced], profit[unpriced] = NONE, 0
        people = person_keys(columns, self.scored.account)
        why = np.full(len(keys), -1, np.int8)
        for code, reason in reversed(list(enumerate(self.reasons))):
            if reason in self.suppressed:
                why[locate(people, self.suppressed[reason]) >= 0] = code
            else:
                why[unpriced | ~_eligible(columns, terms)] = code
        why[gone] = -1
        occurrence = occurrences(keys, gone)
        return Customers(
            table, keys, people, occurrence, risk, gone, value, valued, own, offer, profit, why
        )


def bucket_inputs(
    scored: ScoredCustomers, terms: Terms, lifetime: float | None, suppressed: Mapping[str, Keys]
) -> list[BucketInput]:
    def within(bucket: Bucket) -> Mapping[str, Keys]:
        if scored.account:  # An account's rows may be in any bucket.
            return suppressed
        return {reason: keys[span(keys, bucket)] for reason, keys in suppressed.items()}

    return [BucketInput(scored, each, terms, lifetime, within(each)) for each in scored.buckets]


def span(keys: Keys, bucket: Bucket) -> slice:
    """Where a bucket lies among sorted keys."""
    first = np.searchsorted(keys, np.uint64(bucket.first))
    return slice(first, np.searchsorted(keys, np.uint64(bucket.last), side="right"))


def occurrences(keys: Keys, gone: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Numbers the rows of each sorted key from 0, those still there first."""
    occurrence = np.zeros(len(keys), np.int32)
    if (keys[1:] == keys[:-1]).any():
        occurrence[np.lexsort((gone, keys))] = np.arange(len(keys)) - np.searchsorted(keys, keys)
    return occurrence


def unique_keys(keys: Keys, occurrence: NDArray[np.int32]) -> Keys:
    """Keys that differ even between identical rows."""
    if not occurrence.any():
        return keys
    return np.where(occurrence > 0, mix(keys + occurrence.astype(np.uint64)), keys)


def _eligible(columns: pa.Table, terms: Terms) -> NDArray[np.bool_]:
    eligible = np.ones(len(columns), bool)
    if terms.eligible_column:
        eligible &= _says_yes(columns[terms.eligible_column])
    if terms.settings.eligible:
        eligible &= meets(terms.settings.eligible, columns)
    return eligible


def _says_yes(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    coded = pc.dictionary_encode(column).combine_chunks()
    texts = coded.dictionary.cast(pa.string()).fill_null("").to_pylist()
    yes = [meaning(text) == "yes" for text in texts]
    return np.asarray(pa.array(yes, pa.bool_()).take(coded.indices).fill_null(False))
