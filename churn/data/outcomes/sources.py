"""How leaving shows in a company's data: one class for each value of `outcome.source`."""

from abc import ABC, abstractmethod

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Mask
from churn.buckets import Bucket
from churn.data.outcomes.timeline import MONTH, Timeline
from churn.data.reading.schema import LEFT
from churn.hashing import KEY, Keys, bucket_of, locate
from churn.ids import id_keys
from churn.months import Month, ordinal, shift
from churn.parquet import load_table
from churn.settings import Outcome

Outcomes = NDArray[np.int8]
LEAVER, STAYER, UNKNOWN = 1, 0, -1
FUTURE_FLAG_HINT = (
    'If it says who will leave, set outcome.source to "future_flag", and outcome.horizon to the '
    "months that it looks ahead."
)


class OutcomeSource(ABC):
    needs: str
    """What it takes to know an outcome, given the `horizon` and the last month `then` due."""
    has_label = False
    flags_leavers = False
    """Whether the label says who has left by the month's own end."""
    labels_later = False
    """Whether the label is filled in later, and covers the horizon."""
    leavers_drop_out = False
    """Whether a customer who is missing from an extract has left."""
    reads_cancellations = False
    derived = False
    """Whether the extracts are derived from raw tables."""

    @abstractmethod
    def knows(self, timeline: Timeline, month: Month, ahead: list[Month]) -> bool:
        """Whether that month's outcomes are known, given that the months `ahead` have passed."""

    @abstractmethod
    def outcomes(self, timeline: Timeline, table: pa.Table, ahead: list[Month]) -> Outcomes:
        """Whether each row's customer left in the months `ahead`."""

    def has_left(self, timeline: Timeline, table: pa.Table, month: Month) -> Mask:
        return np.zeros(len(table), bool)


class Flag(OutcomeSource):
    needs = "an earlier extract, and a labelled one for each of the {horizon} month(s) after it"
    has_label = flags_leavers = True

    def knows(self, timeline: Timeline, month: Month, ahead: list[Month]) -> bool:
        # A leaver may show in one file only, so a gap would hide leavers and no stayers.
        linked = month in timeline.same_ids(ahead[-1])
        return linked and all(map(timeline.labelled, [month, *ahead]))

    def outcomes(self, timeline: Timeline, table: pa.Table, ahead: list[Month]) -> Outcomes:
        flags = [self._flags(timeline, table, month) for month in ahead]
        return np.where(np.max(flags, axis=0) == LEAVER, LEAVER, flags[-1])

    def has_left(self, timeline: Timeline, table: pa.Table, month: Month) -> Mask:
        flags = labels(table)
        for earlier in timeline.same_ids(month):
            if (flags != UNKNOWN).all():
                break
            flags = np.where(flags == UNKNOWN, self._flags(timeline, table, earlier), flags)
        return np.asarray(flags == LEAVER)

    def _flags(self, timeline: Timeline, table: pa.Table, month: Month) -> Outcomes:
        other = timeline.extracts[month].read([LEFT], bucket_of(table[KEY].to_numpy()))
        return np.append(labels(other), np.int8(UNKNOWN))[_positions(table, other)]


class FutureFlag(OutcomeSource):
    needs = "a labelled extract from {then} or earlier"
    has_label = labels_later = True

    def knows(self, timeline: Timeline, month: Month, ahead: list[Month]) -> bool:
        return timeline.labelled(month) and month not in timeline.suspect_months

    def outcomes(self, timeline: Timeline, table: pa.Table, ahead: list[Month]) -> Outcomes:
        return labels(table)


class Absence(OutcomeSource):
    needs = "two extracts that are {horizon} month(s) apart"
    leavers_drop_out = True

    def knows(self, timeline: Timeline, month: Month, ahead: list[Month]) -> bool:
        return month in timeline.same_ids(ahead[-1]) and ahead[-1] not in timeline.suspect_months

    def outcomes(self, timeline: Timeline, table: pa.Table, ahead: list[Month]) -> Outcomes:
        later = timeline.extracts[ahead[-1]].read([], bucket_of(table[KEY].to_numpy()))
        return (_positions(table, later) < 0).astype(np.int8)


class Inactivity(Absence):
    """A derived extract holds those with an event in the last `horizon` months."""

    needs = "tables that show who was a customer in {then} or earlier"
    derived = True


class Subscriptions(Absence):
    """A derived extract holds those with a subscription running, which omits those in a gap."""

    needs = Inactivity.needs
    derived = True

    def knows(self, timeline: Timeline, month: Month, ahead: list[Month]) -> bool:
        gaps_known = not timeline.outcome.grace_days or ahead[-1] in timeline.bridged
        return gaps_known and super().knows(timeline, month, ahead)

    def outcomes(self, timeline: Timeline, table: pa.Table, ahead: list[Month]) -> Outcomes:
        left = super().outcomes(timeline, table, ahead)
        if bridged := timeline.bridged.get(ahead[-1]):
            left[np.isin(table[KEY], id_keys(load_table(bridged.file).column(0)))] = STAYER
        return left


class Cancelled(OutcomeSource):
    needs = "an extract from {then} or earlier, and cancellations for the months after it"
    reads_cancellations = True

    def knows(self, timeline: Timeline, month: Month, ahead: list[Month]) -> bool:
        complete = timeline.cancellations.months if timeline.cancellations else {}
        # Cancellations under new ids would match nobody, who would all seem to stay.
        unusable = timeline.suspect_months | (timeline.extracts.keys() - timeline.linked)
        return all(each in complete and each not in unusable for each in ahead)

    def outcomes(self, timeline: Timeline, table: pa.Table, ahead: list[Month]) -> Outcomes:
        return self.has_left(timeline, table, ahead[-1]).astype(np.int8)

    def has_left(self, timeline: Timeline, table: pa.Table, month: Month) -> Mask:
        if timeline.cancellations is None:
            return np.zeros(len(table), bool)
        cancelled = load_table(
            timeline.cancellations.table, bucket=bucket_of(table[KEY].to_numpy())
        )
        when = np.append(cancelled[MONTH].to_numpy(), np.inf)[_positions(table, cancelled)]
        return np.asarray(when <= ordinal(month))


_SOURCES = {
    "flag": Flag(),
    "future_flag": FutureFlag(),
    "absence": Absence(),
    "cancellations": Cancelled(),
    "inactivity": Inactivity(),
    "subscriptions": Subscriptions(),
}


def source_of(outcome: Outcome) -> OutcomeSource:
    return _SOURCES[outcome.source]


def knows(timeline: Timeline, month: Month) -> bool:
    """Whether the outcomes of that month's customers were known by the timeline's end."""
    ahead = _ahead(timeline, month)
    due = month in timeline.extracts and ahead[-1] <= timeline.month
    return due and source_of(timeline.outcome).knows(timeline, month, ahead)


def has_left(timeline: Timeline, month: Month, bucket: Bucket) -> Mask:
    """Which rows of that month's extract are of customers who had left by its end."""
    table = timeline.extracts[month].read([LEFT], bucket)
    return source_of(timeline.outcome).has_left(timeline, table, month)


def outcomes(timeline: Timeline, month: Month, bucket: Bucket) -> tuple[Keys, Outcomes]:
    """Whether each row of that month's extract left within the horizon, as far as is known.

    Those who had left already have no outcome.
    """
    source, table = source_of(timeline.outcome), timeline.extracts[month].read([LEFT], bucket)
    found = np.full(len(table), UNKNOWN, np.int8)
    if knows(timeline, month):
        there = ~source.has_left(timeline, table, month)
        found[there] = source.outcomes(timeline, table, _ahead(timeline, month))[there]
    return table[KEY].to_numpy(), found


def labels(table: pa.Table) -> Outcomes:
    """What a table's own label says."""
    values: Outcomes = table[LEFT].cast(pa.int8()).fill_null(UNKNOWN).to_numpy()
    return values


def _ahead(timeline: Timeline, month: Month) -> list[Month]:
    return [shift(month, step + 1) for step in range(timeline.outcome.horizon)]


def _positions(table: pa.Table, other: pa.Table) -> NDArray[np.intp]:
    return locate(table[KEY].to_numpy(), other[KEY].to_numpy())
