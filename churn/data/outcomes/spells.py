"""Following a month's customers on, a month at a time, until they leave or are contacted."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Mask, Values
from churn.buckets import Bucket
from churn.data.outcomes.contacts import ip_weights
from churn.data.outcomes.sources import LEAVER, STAYER, UNKNOWN, knows, outcomes, source_of
from churn.data.outcomes.timeline import Timeline
from churn.hashing import KEY, Keys, locate
from churn.months import Month, shift
from churn.parquet import load_table

HEAVIEST = 100
"""A control in two lists counts for about as many. A third would add more noise than truth."""


@dataclass(frozen=True)
class Spells:
    at_risk: Values
    """By month ahead and customer: how many they count as, or 0 once they are gone or unknown."""
    left_in: NDArray[np.int16]
    """The month ahead in which each was seen to leave, from 1; else 0."""

    def leaves(self, step: int) -> Mask:
        return np.asarray(self.left_in == step)

    @classmethod
    def unknown(cls, customers: int) -> "Spells":
        return cls(np.zeros((0, customers), np.float32), np.zeros(customers, np.int16))


def month_by_month(timeline: Timeline) -> Timeline:
    """The timeline with a horizon of one month.

    A label that covers several months cannot tell in which one a customer left, so absence does.
    """
    outcome = timeline.outcome
    by_absence = source_of(outcome).labels_later and outcome.horizon > 1
    update = {"horizon": 1, "source": "absence" if by_absence else outcome.source}
    return replace(timeline, outcome=outcome.model_copy(update=update))


class Follower:
    """Follows customers of one bucket. Each month's outcomes are read once."""

    def __init__(self, timeline: Timeline, bucket: Bucket) -> None:
        self._horizon, self._monthly = timeline.outcome.horizon, month_by_month(timeline)
        self._bucket, self._month = bucket, cache(self._read)

    def spells(self, month: Month, keys: Keys, weight: Floats) -> Spells:
        """`weight` already allows for the lists that went out within the horizon."""
        rows: list[Floats] = []
        weight, left_in = weight.astype(np.float32), np.zeros(len(keys), np.int16)
        while knows(self._monthly, now := shift(month, len(rows))) and weight.any():
            present, outcome, control_weight = self._month(now)
            positions = locate(keys, present)
            found = outcome[positions]
            if len(rows) >= self._horizon:
                weight = np.minimum(weight * control_weight[positions], HEAVIEST)
            rows.append(weight := weight * (found != UNKNOWN))
            left_in[(found == LEAVER) & (weight > 0)] = len(rows)
            weight = weight * (found == STAYER)
        return Spells(np.array(rows, np.float32).reshape(len(rows), len(keys)), left_in)

    def _read(self, month: Month) -> tuple[Keys, NDArray[np.int8], Values]:
        """The keys, and then their outcomes and weights, with one more for anyone who is absent."""
        keys, found = outcomes(self._monthly, month, self._bucket)
        weight, _ = ip_weights(self._monthly, month, keys)
        if record := self._monthly.sent.get(month):
            # Dropping those for whom no control stands in would drop all who turn risky. Keeping
            # them is off by no more than the few whom the offer saves.
            sent = load_table(record, [KEY, "action"])
            action = sent["action"].to_numpy()
            off_list = np.isin(keys, sent[KEY].to_numpy()[action == "extra"])
            weight[off_list | ("control" not in action)] = 1
        return keys, np.append(found, np.int8(UNKNOWN)), np.append(weight, 0).astype(np.float32)
