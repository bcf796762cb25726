"""What each of a shop's customers will spend in each month ahead, and what a save adds to it.

A forecast is the customer's own score times a factor for the month. Scores are log-linear in how
much, how often and how recently they have bought, so they hold for buyers larger than any before.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import logit

from churn.arrays import Floats, Values
from churn.months import Month, ordinal
from churn.record import Record

SOON, LATER = "#spend_soon", "#spend_later"
ORDER, AFTERWARDS = "#saved_order", "#saved_afterwards"
SOON_MONTHS, MONTHS_AHEAD = 3, 24
PRIOR = {
    "size": 1,
    "size of few orders": -0.4,
    "recent size": 0.5,
    "few orders": -0.3,
    "recent pace": 1,
    "still buying": 1,
    "pace": 0,
    "due": 0,
    "loyalty": 0,
    "months": 0,
    "fading days": 0,
    "risk": 0,
    "beyond the largest": -0.3,
}
"""The coefficients with no history: the order's size, times the pace, times BG/NBD's chance of
still being a customer. The very largest buyers are often in a burst, and fall back."""
_READ = {
    "orders": "{} so far",
    "size": "average spend on {}",
    "fading spend": "spend on {}, fading over 3 months",
    "fading days": "days with {}, fading over 3 months",
    "refunded": "share of spend on {} refunded",
    "recent pace": "recent monthly pace of {}",
    "pace": "monthly pace of {}",
    "surprise": "surprise at the pause in {}",
    "due": "chance of more {} at the usual gaps",
    "loyalty": "loyalty score from {}",
    "months": "months with {} in the last 12",
}
_CAUSED = 0.5
"""Customers who placed one order in the horizon go on to spend more than look-alikes who placed
none. This share of the gap is put down to the order, and the rest to their being keener anyway."""
_LASTING = 0.97
"""The share of that gap which is left a month later, as some of the lapsed come back."""


class Buyers(Record):
    """Reads customers from the columns that are derived from a table of orders."""

    noun: str
    typical_order: float = 1
    largest: float = 100
    """The prior's score of the largest buyers, in logarithms."""

    @property
    def sources(self) -> list[str]:
        return [name.format(self.noun) for name in _READ.values()]

    def read(self, table: pa.Table, name: str) -> Floats:
        return np.asarray(table[_READ[name].format(self.noun)].fill_null(0).to_numpy(), np.float64)

    def features(self, table: pa.Table, log_odds: Floats) -> Floats:
        """A row for each customer, and a column for each of `PRIOR`."""
        own = {name: self.read(table, name) for name in _READ}
        orders, kept = own["orders"].clip(min=1), 1 - own["refunded"].clip(0, 1)
        size = (own["size"] * kept).clip(min=self.typical_order / 20)
        recent = (own["fading spend"].clip(min=0) * kept + size / 2) / (own["fading days"] + 0.5)
        gone = np.logaddexp(0, own["surprise"] - np.log(orders + 1.5)) * (orders > 1)
        columns = {
            "size": (log_size := np.log(size / self.typical_order)),
            "size of few orders": log_size / orders,
            "recent size": np.log(recent / size),
            "few orders": 1 / orders,
            "recent pace": np.log(own["recent pace"].clip(min=0.001)),
            "still buying": -gone,
            "pace": np.log(own["pace"].clip(min=0.001)),
            "due": logit(own["due"].clip(0.005, 0.995)),
            "loyalty": own["loyalty"],
            "months": np.log1p(own["months"]),
            "fading days": np.log(own["fading days"] + 0.1),
            "risk": log_odds,
        }
        score = sum(PRIOR[name] * values for name, values in columns.items())
        columns["beyond the largest"] = np.maximum(score - self.largest, 0)
        return np.column_stack([columns[name] for name in PRIOR])


class Score(Record):
    coefficients: tuple[float, ...]
    intercept: float

    def of(self, features: Floats) -> Floats:
        # Not a matrix product, whose last bits depend on the number of rows.
        terms = (b * column for b, column in zip(self.coefficients, features.T, strict=True))
        return np.asarray(np.exp(self.intercept + sum(terms)))


class Spend(Record):
    """Amounts are net of refunds."""

    month: Month
    horizon: int
    buyers: Buyers
    soon: Score
    later: Score
    """After `SOON_MONTHS`."""
    order: Score
    """The size of the order, where a customer places just one within the horizon."""
    once: Score
    lapsed: Score
    """In place of `later` after the horizon, for those with one order in it, and with none."""
    most: tuple[float, float]
    """The highest `ORDER` and `AFTERWARDS`, so that no giant buyer decides a promise."""
    factors: tuple[tuple[float, ...], ...]
    """For the customers of `month` and of each of the next eleven, by month ahead."""
    covariance: tuple[tuple[float, ...], ...]
    """Of the errors in the logarithms of the first twelve factors."""
    months_followed: int

    def columns(self, table: pa.Table, log_odds: Floats) -> dict[str, Values]:
        """All that the forecasts need of each customer. `log_odds` are the risk model's."""
        features = self.buyers.features(table, log_odds)
        gap = self.once.of(features) - self.lapsed.of(features)
        columns = {
            SOON: self.soon.of(features),
            LATER: self.later.of(features),
            ORDER: self.order.of(features).clip(max=self.most[0]),
            AFTERWARDS: gap.clip(0, self.most[1]),
        }
        return {name: values.astype(np.float32) for name, values in columns.items()}

    def factors_after(self, month: Month, months: int) -> Floats:
        """Each year after the second repeats the one before, and falls as the second did."""
        known = np.array(self.factors[(ordinal(month) - ordinal(self.month)) % 12])
        fall, ahead = min(known[12:].sum() / known[:12].sum(), 1), np.arange(months)
        years = (ahead // 12 - 1).clip(min=0)
        return np.asarray(known[ahead - 12 * years] * fall**years)


@dataclass(frozen=True)
class Spending:
    """The forecasts of some customers, a month at a time so that no matrix is held."""

    spend: Spend
    month: Month
    table: pa.Table
    """`Spend.columns`."""

    def alone(self, months: int) -> Iterator[Values]:
        """The spend in each month ahead, if left alone."""
        soon, later = self.table[SOON].to_numpy(), self.table[LATER].to_numpy()
        for step, factor in enumerate(self.spend.factors_after(self.month, months), 1):
            yield np.float32(factor) * (soon if step <= SOON_MONTHS else later)

    def gained(self, months: int, relapse: float = 0) -> Iterator[Values]:
        """What a save adds to it: one order within the horizon, and more spend afterwards.

        `relapse` is the extra monthly hazard of saved customers, after the horizon.
        """
        horizon = self.spend.horizon
        order, afterwards = self.table[ORDER].to_numpy(), self.table[AFTERWARDS].to_numpy()
        for step, factor in enumerate(self.spend.factors_after(self.month, months), 1):
            if step <= horizon:
                yield order / np.float32(horizon)
            else:
                lasting = (_LASTING * (1 - relapse)) ** (step - horizon)
                yield np.float32(_CAUSED * lasting * factor) * afterwards
