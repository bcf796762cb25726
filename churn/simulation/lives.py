"""How customers join, change their mood, take offers and leave.

A customer is content, wavering or unhappy, and moves between these moods by a Markov chain.
The chance of leaving follows from the mood and from lasting traits, so the true risk over any
horizon is a short recursion.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from churn.arrays import Floats
from churn.hashing import Keys, draw, mix
from churn.months import ordinal
from churn.simulation.parameters import Company

People = NDArray[np.void]
_PERSON = np.dtype(
    [
        ("number", np.int64),
        ("account", np.int64),  # The number of the account's first subscription.
        ("nature", np.uint64),  # The source of all that is lasting about a customer.
        ("state", np.uint64),  # The source of all that happens in their latest month.
        ("joined", np.int64),
        ("safe_until", np.int64),
        ("restlessness", np.float64),  # The traits' part of the log-odds of leaving.
        ("usage", np.float64, 3),  # Newest first.
        ("mood", np.int8),
        ("term", np.int8),  # The months between renewals; 0 where there are none.
        ("rescued", np.bool_),  # Would have left by now, but for an offer.
        ("driven_away", np.bool_),  # By an offer, and so leaves in the next month.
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
_NEXT_LASTING_MOOD = np.array([[0.96, 0.028, 0.012], [0.14, 0.72, 0.14], [0.04, 0.06, 0.9]])
_LASTING_MOOD_LOG_ODDS = np.array([-4.9, -3.0, -1.1])
_TERMS = np.array([0, 12, 24])
_AT_RENEWAL, _BETWEEN_RENEWALS = 3.2, -2.2
_PRICES = np.array([39.0, 69.0, 119.0])
_USAGE_AGAINST_HABIT = np.array([1.0, 0.8, 0.55])
_WARM_UP = 3
_TOGETHER = 0.8
"""The chance that a subscription follows its account's luck in a month."""
PLACE_IN_ACCOUNT = np.array([0, 0, 0, 0, 1, 0, 1, 0, 1, 2])
"""Of each ten seats, three stand alone, four are in pairs and three share one account."""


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


def nature_of(company: Company, numbers: NDArray[np.int64]) -> Keys:
    return mix(mix(numbers.astype(np.uint64)) ^ np.uint64(company.seed % 2**64))


def lines_of(nature: Keys) -> NDArray[np.intp]:
    return 1 + pick(nature, "lines", (0.6, 0.25, 0.1, 0.05))


def revenue_of(company: Company, people: People) -> Floats:
    """What each pays in a month."""
    nature = people["nature"].copy()
    discount = 0.05 * pick(nature, "discount", (0.6, 0.2, 0.1, 0.1))
    revenue = _PRICES[trait(nature, "plan")] * (1 + 0.5 * (lines_of(nature) - 1)) * (1 - discount)
    if company.skew:
        revenue *= np.exp(company.skew * bell(nature, "size") - company.skew**2 / 2)
    return np.asarray(revenue.round(2))


class World:
    """The laws of a company. Months are ordinals."""

    def __init__(self, company: Company) -> None:
        self.company = company
        self.next_mood = _NEXT_LASTING_MOOD if company.lasting_moods else _NEXT_MOOD
        self._mood_log_odds = _LASTING_MOOD_LOG_ODDS if company.lasting_moods else _MOOD_LOG_ODDS
        self._opening = ordinal(company.start) - _WARM_UP

    def at_start(self, seats: NDArray[np.int64]) -> People:
        """Who holds each of these seats in the base, at the end of the first month."""
        people = self._newcomers(seats, self._opening)
        months_in = -30 * np.log1p(-draw(people["nature"], "tenure"))
        people["joined"] -= months_in.clip(max=180).astype(np.int64)
        people["mood"] = pick(people["nature"], "first mood", _MOOD_SHARES)
        self._open_accounts(people, seats)
        for month in range(self._opening + 1, self._opening + _WARM_UP + 1):
            people = self.refilled(people, seats, month)
        return people

    def refilled(self, before: People, seats: NDArray[np.int64], month: int) -> People:
        """The base a month later, with newcomers in the seats of the month before's leavers."""
        people, vacant = self.month_later(before, month), before["left"]
        people[vacant] = self._newcomers(seats[vacant], month)
        self._open_accounts(people, seats)
        return people

    def hazards(self, people: People, month: int) -> Floats:
        """The chance of leaving during `month` if left alone, by mood on entering it and person."""
        return self._hazard(people, month, np.arange(len(_MOOD_SHARES))[:, None])

    def month_later(self, before: People, month: int) -> People:
        """Those who leave during the month are kept as they were before it, but for `left`."""
        company, people = self.company, before.copy()
        luck = self._luck(people, month - 1)
        leaving = draw(luck, "leaves") < self._hazard(people, month, people["mood"])
        safe = people["safe_until"] >= month
        people["rescued"] |= leaving & safe
        left = (leaving & ~safe) | people["driven_away"]
        people["state"] = state = mix(people["state"])
        steps, chance = self.next_mood.cumsum(axis=1), draw(self._luck(people, month), "mood")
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

    def _hazard(self, people: People, month: int, mood: NDArray[Any]) -> Floats:
        company = self.company
        log_odds = people["restlessness"] + self._mood_log_odds[mood] + self._level(month)
        if not company.behaviour_only:
            log_odds += 0.6 * np.exp((people["joined"] - month) / 9)
        if company.renewals:
            due = (month - people["joined"]) % people["term"].clip(min=1) == 0
            log_odds += np.where(due, _AT_RENEWAL, _BETWEEN_RENEWALS) * (people["term"] > 0)
        hazard = expit(log_odds)
        return np.asarray(hazard + (1 - hazard) * (company.wear_off * people["rescued"]))

    def _level(self, month: int) -> float:
        """What the month adds to everyone's log-odds."""
        company = self.company
        return float(
            company.january * (month % 12 == 0)
            + company.season * np.cos(2 * np.pi * month / 12)
            + company.trend * (month - ordinal(company.start)) / 12
            + company.noise * bell(nature_of(company, np.array([month])), "level")[0]
            + np.log(2) * (company.odd_month is not None and month == ordinal(company.odd_month))
        )

    def _luck(self, people: People, month: int) -> Keys:
        """The source of moods and leaving. Sharing it leaves each subscription's chances alone."""
        if not self.company.accounts:
            return people["state"]
        shared = mix(nature_of(self.company, people["account"]) + np.uint64(month))
        return np.where(draw(people["state"], "together") < _TOGETHER, shared, people["state"])

    def _open_accounts(self, people: People, seats: NDArray[np.int64]) -> None:
        """Newcomers join the account of their neighbours, or open one if all of those are gone."""
        if not self.company.accounts:
            people["account"] = people["number"]
            return
        place = PLACE_IN_ACCOUNT[seats % len(PLACE_IN_ACCOUNT)]
        first = place == 0
        held = np.maximum.reduceat(people["account"], np.flatnonzero(first))[first.cumsum() - 1]
        people["account"] = np.where(held > 0, held, people["number"] - place)

    def _newcomers(self, seats: NDArray[np.int64], month: int) -> People:
        company = self.company
        people = np.zeros(len(seats), _PERSON)
        people["number"] = 1 + seats + (month - self._opening) * company.customers
        nature = nature_of(company, people["number"])
        people["nature"], people["state"], people["joined"] = nature, mix(nature), month
        typical, spread = (25, 1.7) if company.behaviour_only else (60, 0.4)
        people["usage"] = typical * np.exp(spread * bell(nature, "usage"))[:, None]
        if not company.behaviour_only:
            for name, categories in TRAITS.items():
                effects = np.array([effect for _, effect in categories.values()])
                people["restlessness"] += effects[trait(nature, name)]
            for extra in range(min(company.extra_columns, TELLING_EXTRAS)):
                people["restlessness"] += 0.25 * bell(nature, f"extra {extra}")
        if company.frailty:
            people["restlessness"] += company.frailty * bell(nature, "frailty")
        if company.skew:
            people["restlessness"] -= 0.3 * company.skew * bell(nature, "size")
        if company.renewals:
            people["term"] = _TERMS[trait(nature, "contract")]
        return people
