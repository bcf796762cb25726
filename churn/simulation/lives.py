"""How customers join, change their mood, take offers and leave.

A customer is content, wavering or unhappy, and moves between these moods by a Markov chain.
The chance of leaving follows from the mood and from lasting traits, so the true risk over any
horizon is a short recursion.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from churn.hashing import Keys, draw, keys_of, mix
from churn.months import Month, ordinal
from churn.simulation.parameters import Company

People = NDArray[np.void]
_PERSON = np.dtype(
    [
        ("number", np.int64),
        ("nature", np.uint64),  # The source of all that is lasting about a customer.
        ("state", np.uint64),  # The source of all that happens in their latest month.
        ("joined", np.int64),
        ("safe_until", np.int64),
        ("restlessness", np.float64),  # The traits' part of the log-odds of leaving.
        ("usage", np.float64, 3),  # Newest first.
        ("mood", np.int8),
        ("left", np.bool_),
    ],
    align=True,
)

TRAITS = {
    # Each category's share of new customers, and what it adds to the log-odds of leaving.
    "plan": {"Basic": (0.4, 0.15), "Standard": (0.4, 0.0), "Premium": (0.2, -0.2)},
    "contract": {"Monthly": (0.55, 0.45), "One year": (0.3, -0.45), "Two years": (0.15, -1.1)},
    "payment_method": {"Card": (0.5, 0.0), "Direct debit": (0.3, -0.25), "Invoice": (0.2, 0.35)},
    "region": {"North": (0.3, 0.0), "South": (0.3, 0.15), "East": (0.2, 0.0), "West": (0.2, -0.1)},
}
TELLING_EXTRAS = 3

_MOOD_SHARES = (0.85, 0.1, 0.05)
_NEXT_MOOD = np.array([[0.935, 0.047, 0.018], [0.27, 0.55, 0.18], [0.1, 0.15, 0.75]])
_MOOD_LOG_ODDS = np.array([-4.7, -2.6, -0.15])
_USAGE_AGAINST_HABIT = np.array([1.0, 0.8, 0.55])
_WARM_UP = 3


def pick(keys: Keys, purpose: str, shares: Sequence[float]) -> NDArray[np.intp]:
    return np.searchsorted(np.cumsum(shares)[:-1], draw(keys, purpose), side="right")


def bell(keys: Keys, purpose: str) -> NDArray[np.float64]:
    """A standard normal number for each key."""
    return np.asarray(ndtri(draw(keys, purpose).clip(min=1e-12)))


def trait(nature: Keys, name: str) -> NDArray[np.intp]:
    return pick(nature, name, [share for share, _ in TRAITS[name].values()])


def numbered(prefix: str, numbers: NDArray[Any], digits: int) -> pa.Array:
    padded = pc.ascii_lpad(pa.array(numbers).cast(pa.string()), digits, "0")
    return pc.binary_join_element_wise(prefix, padded, "")


def ids_of(people: People) -> pa.Array:
    return numbered("C", people["number"], 9)


class World:
    """A company and the offers that it made. Months are ordinals."""

    def __init__(self, company: Company, offers: Mapping[Month, Keys]) -> None:
        self.company = company
        self._offers = {ordinal(month): keys for month, keys in offers.items()}
        self._opening = ordinal(company.start) - _WARM_UP

    def lives(self, seats: NDArray[np.int64]) -> Iterator[People]:
        """Who holds each of these seats in the base, month after month from the start.

        Those who left during a month still hold their seat, as they were a month before.
        """
        people = self._newcomers(seats, self._opening)
        months_in = -30 * np.log1p(-draw(people["nature"], "tenure"))
        people["joined"] -= months_in.clip(max=180).astype(np.int64)
        people["mood"] = pick(people["nature"], "first mood", _MOOD_SHARES)
        for month in count(self._opening + 1):
            vacant = people["left"]
            people = self._month_later(people, month)
            people[vacant] = self._newcomers(seats[vacant], month)
            if month >= self._opening + _WARM_UP:
                yield people

    def risk(self, people: People, month: int) -> NDArray[np.float64]:
        """The chance of leaving within the horizon, with no further offer."""
        there = np.eye(len(_MOOD_SHARES))[people["mood"]]
        for later in range(month + 1, month + 1 + self.company.horizon):
            hazards = [self._hazard(people, later, mood) for mood in range(len(_MOOD_SHARES))]
            there = (there * (1 - np.column_stack(hazards))) @ _NEXT_MOOD
        return np.asarray(1 - there.sum(axis=1)).clip(min=0)

    def _hazard(self, people: People, month: int, mood: int | NDArray[Any]) -> NDArray[np.float64]:
        """The chance of leaving during `month`, for someone who enters it in this mood."""
        log_odds = people["restlessness"] + _MOOD_LOG_ODDS[mood]
        if not self.company.behaviour_only:
            log_odds += 0.6 * np.exp((people["joined"] - month) / 9)
        return np.where(people["safe_until"] >= month, 0.0, expit(log_odds))

    def _newcomers(self, seats: NDArray[np.int64], month: int) -> People:
        company = self.company
        people = np.zeros(len(seats), _PERSON)
        people["number"] = 1 + seats + (month - self._opening) * company.customers
        nature = mix(mix(people["number"].astype(np.uint64)) ^ np.uint64(company.seed % 2**64))
        people["nature"], people["state"], people["joined"] = nature, mix(nature), month
        typical, pmap = (25, 1.7) if company.behaviour_only else (60, 0.4)
        people["usage"] = typical * np.exp(pmap * bell(nature, "usage"))[:, None]
        if not company.behaviour_only:
            for name, categories in TRAITS.items():
                effects = np.array([effect for _, effect in categories.values()])
                people["restlessness"] += effects[trait(nature, name)]
            for extra in range(min(company.extra_columns, TELLING_EXTRAS)):
                people["restlessness"] += 0.25 * bell(nature, f"extra {extra}")
        return people

    def _month_later(self, before: People, month: int) -> People:
        company, people = self.company, before.copy()
        if month - 1 in self._offers:
            offered = np.isin(keys_of(ids_of(people)), self._offers[month - 1])
            saved = offered & (draw(people["state"], "saved") < company.save_rate)
            people["safe_until"][saved] = month - 1 + company.horizon
        left = draw(people["state"], "leaves") < self._hazard(people, month, people["mood"])
        people["state"] = state = mix(people["state"])
        steps, chance = _NEXT_MOOD.cumsum(axis=1), draw(state, "mood")
        people["mood"] = sum(chance >= step[before["mood"]] for step in steps.T[:-1])
        change = _USAGE_AGAINST_HABIT[people["mood"]] * (0.94 + 0.12 * draw(state, "usage"))
        if company.behaviour_only:
            # Half the unsettled use more and not less, or low usage would itself be a sign.
            change = np.where(draw(people["nature"], "surges") < 0.5, 1 / change, change)
        else:
            change *= 1.03  # Makes up for the slumps, so that the base's usage holds steady.
        people["usage"][:, 0] = before["usage"].mean(axis=1) * change
        people["usage"][:, 1:] = before["usage"][:, :-1]
        people[left] = before[left]
        people["left"] = left
        return people
