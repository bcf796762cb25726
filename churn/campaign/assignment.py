"""Who gets which offer on a list. A share is drawn at random, to put beliefs to the test."""

from dataclasses import dataclass

import numpy as np

from churn.arrays import Floats, Mask
from churn.campaign.allocation import NONE, Choices, Knapsack, allocate, chosen
from churn.hashing import Keys, draw
from churn.months import Month
from churn.settings import Campaign

_POOL = 0.5
"""The most customers among whom each offer is explored, for each one on the list. Those with
the most to gain are also those whose outcomes teach most."""
_FEWEST_PER_DRAW = 4
_OF_A_CAPACITY = 0.5
"""The most that exploration is expected to take."""


@dataclass(frozen=True)
class Assignment:
    offers: Choices
    """For a control, the one that they would have got."""
    explored: Mask
    chances: Floats
    """Offers × customers: the chance of being a target with that offer."""
    prices: Floats
    stretched: bool
    """Whether `min_contacts` added anyone."""
    profit_unexplored: float


def assign(
    problem: Knapsack,
    hoped: Floats,
    control: Mask,
    people: Keys,
    month: Month,
    campaign: Campaign,
    trusted: bool,
) -> Assignment:
    """`hoped` is each profit at the highest plausible save rate; −inf if that saves nobody."""
    ties = draw(people, f"alike {month}")

    def best(room: Knapsack, counted: Mask) -> tuple[Choices, Floats]:
        nobody = np.full(len(counted), NONE, np.int8), np.zeros(len(room.limits))
        return allocate(room, counted, ties) if trusted else nobody

    offers, prices = best(problem, ~control)
    unexplored = problem.of(~control).earns(offers[~control])
    exploring = _exploring(problem, hoped, offers, control, campaign)
    drawn = (draw(people, f"explore {month}") >= exploring.cumsum(axis=0)).sum(axis=0)
    tried = np.where(drawn < len(exploring), drawn, NONE).astype(np.int8)
    targets = np.flatnonzero((tried >= 0) & ~control)
    # Any that pass a limit are dropped at random.
    tried[~control] = problem.fitting(tried, targets[np.argsort(ties[targets])])[~control]
    explored = tried >= 0
    room = problem.within(problem.limits - problem.use(np.where(control, np.int8(NONE), tried)))
    counted = ~control & ~explored
    if explored.any():
        offers, prices = best(room, counted)
    least = campaign.min_contacts - int((explored & ~control).sum())
    filled = _filled(room, offers, counted, least)
    usual = filled == np.arange(len(exploring))[:, None]
    chances = (1 - campaign.control_share) * (exploring + usual * (1 - exploring.sum(axis=0)))
    stretched = bool((filled != offers).any())
    offers = np.where(explored, tried, filled)
    if not (offers[~control] >= 0).any():
        offers[:] = NONE
    return Assignment(offers, explored & (offers >= 0), chances, prices, stretched, unexplored)


def _exploring(
    problem: Knapsack, hoped: Floats, offers: Choices, control: Mask, campaign: Campaign
) -> Floats:
    """Offers × customers: the chance of being drawn to try an offer other than their own."""
    chances, listed = np.zeros(hoped.shape), int((offers >= 0).sum())
    share, targets = campaign.exploring, 1 - campaign.control_share
    open_to = [np.isfinite(row) & (offers != offer) for offer, row in enumerate(hoped)]
    usable = [
        offer for offer, rows in enumerate(open_to) if rows.any() and problem.limits[2 + offer]
    ]
    for offer in usable if share and listed else []:
        wanted = share * listed / len(usable)
        rows = np.flatnonzero(open_to[offer])
        size = max(min((hoped[offer, rows] > 0).sum(), _POOL * listed), _FEWEST_PER_DRAW * wanted)
        rows = rows[np.argsort(-hoped[offer, rows], kind="stable")[: int(np.ceil(size))]]
        most = [_OF_A_CAPACITY * problem.limits[2 + offer] / targets]
        if cost := problem.cost[offer, rows].mean():  # A dear offer takes twice its share at most.
            most.append(2 * share * problem.limits[0] / len(usable) / cost / targets)
        chances[offer, rows] = min(min(wanted, *most) / len(rows), 0.5 / len(usable))
    return chances


def _filled(problem: Knapsack, offers: Choices, counted: Mask, least: int) -> Choices:
    """With those who lose least added, until `least` are counted or no more fit the limits."""
    offers, profit = offers.copy(), problem.profit.copy()
    for _ in profit:  # An offer that fills up sends its customers to their next best.
        own = np.where(counted, offers, np.int8(NONE))
        if (missing := least - int((own >= 0).sum())) <= 0:
            break
        room = problem.within(problem.limits - problem.use(own))
        profit[room.limits[2:] < 1] = -np.inf
        best = profit.argmax(axis=0).astype(np.int8)
        worth = chosen(profit, best)
        order = np.argsort(-worth, kind="stable")
        order = order[(offers[order] < 0) & np.isfinite(worth[order])]
        added = room.fitting(best, order[counted[order]][:missing])
        if (added >= 0).any():
            beside = order[: np.flatnonzero(added[order] >= 0)[-1]]
            beside = beside[~counted[beside]]
            added[beside] = best[beside]
        offers = np.maximum(offers, added)
    return offers
