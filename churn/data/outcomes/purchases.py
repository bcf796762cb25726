"""What a shop's customers spent in each month, from its derived extracts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from churn.arrays import Floats
from churn.buckets import Bucket
from churn.data.outcomes.timeline import Timeline
from churn.hashing import KEY, Keys, locate
from churn.months import Month

_COLUMNS = "spend on {} in the last month", "latest spend on {}", "share of spend on {} refunded"


class Purchases(NamedTuple):
    keys: Keys
    spend: Floats
    """Less the share that the customer gets refunded."""
    visits: Floats
    """0, 1, or 2 for more days with an order."""

    def of(self, keys: Keys) -> tuple[Floats, Floats]:
        """Whoever is not in the month's extract bought nothing in it."""
        positions = locate(keys, self.keys)
        return np.append(self.spend, 0)[positions], np.append(self.visits, 0)[positions]


def shows_purchases(timeline: Timeline, noun: str) -> bool:
    return all(name.format(noun) in timeline.schema.types for name in _COLUMNS)


def purchases_in(
    timeline: Timeline, months: Sequence[Month], noun: str, bucket: Bucket
) -> dict[Month, Purchases]:
    """`noun` is what the orders are called in the names of columns."""
    names, found = [name.format(noun) for name in _COLUMNS], {}
    later_keys, later_refunded = np.zeros(0, np.uint64), np.zeros(0)
    for month in reversed(months):  # A refund shows only in the months after its order.
        table = timeline.extracts[month].read(names, bucket)
        keys, (spend, latest, refunded) = (
            table[KEY].to_numpy(),
            (table[name].fill_null(0).to_numpy() for name in names),
        )
        later = locate(keys, later_keys)
        refunded = np.where(later < 0, refunded, np.append(later_refunded, 0)[later]).clip(0, 1)
        visits = (spend > 0) * (1.0 + (spend > latest))
        found[month] = Purchases(keys, spend.clip(min=0) * (1 - refunded), visits)
        later_keys, later_refunded = keys, refunded
    return found
