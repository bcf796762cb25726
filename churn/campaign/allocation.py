"""Which offer each customer gets, within a budget and capacities: a multiple-choice knapsack.

Each limit gets a price, at which every customer takes the offer that pays best, or none. With a
budget alone, that ranks by profit for each unit spent. Column generation finds the prices, and an
integer program then settles the customers at the margin.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import LinearConstraint, linprog, milp

from churn.arrays import Floats, Mask

Choices = NDArray[np.int8]
"""Each customer's offer by its position, or `NONE`."""
NONE = -1
_MARGIN = 150
"""The customers on each side of the line whom the integer program settles."""
_GAP, _ROUNDS, _NODES = 1e-5, 200, 500
_SLACK = 1e-9
"""In binary, three times 0.1 is just over 0.3."""


@dataclass(frozen=True)
class Knapsack:
    profit: Floats
    """Offers × customers; −inf where an offer cannot be given."""
    cost: Floats
    """The same way: what counts against the budget."""
    limits: Floats
    """The budget, the most targets, and the most for each offer; inf for no limit."""

    def of(self, rows: Mask | NDArray[np.intp]) -> "Knapsack":
        return replace(self, profit=self.profit[:, rows], cost=self.cost[:, rows])

    def within(self, limits: Floats) -> "Knapsack":
        return replace(self, limits=limits.clip(min=0))

    def use(self, choices: Choices) -> Floats:
        """Of each limit."""
        counts = np.bincount(choices + 1, minlength=len(self.cost) + 1)[1:]
        return np.array([chosen(self.cost, choices).sum(), counts.sum(), *counts])

    def earns(self, choices: Choices) -> float:
        return float(chosen(self.profit, choices).sum())

    def at(self, prices: Floats) -> tuple[Choices, Floats]:
        """Each customer's best offer, even if it loses, and its profit less its limits' prices."""
        best, net = np.zeros(self.cost.shape[1], np.int8), np.full(self.cost.shape[1], -np.inf)
        for offer, (profit, cost) in enumerate(zip(self.profit, self.cost, strict=True)):
            own = profit - prices[0] * cost - (prices[1] + prices[2 + offer])
            best[own > net] = offer
            np.maximum(net, own, out=net)
        return best, net

    def bought(self, prices: Floats) -> Choices:
        best, net = self.at(prices)
        return np.where(net > 0, best, np.int8(NONE))

    def fitting(self, choices: Choices, order: NDArray[np.intp]) -> Choices:
        """Those choices, without the last in `order` that would pass a limit."""
        kept = choices[order]
        for offer, capacity in enumerate(self.limits[2:]):
            kept[(kept == offer) & (np.cumsum(kept == offer) > capacity)] = NONE
        spent = np.cumsum(chosen(self.cost[:, order], kept))
        kept[(spent > self.limits[0] + _SLACK) | (np.cumsum(kept >= 0) > self.limits[1])] = NONE
        fitted = np.full(len(choices), NONE, np.int8)
        fitted[order] = kept
        return fitted


@dataclass(frozen=True)
class Relaxed:
    """The linear program's solution: lists that are bought at some prices, each with a share."""

    profit: float
    prices: Floats
    """Of each limit: what one more unit of it would earn."""
    lists: list[Floats]
    shares: Floats


def chosen(amounts: Floats, choices: Choices) -> Floats:
    """Each customer's amount for their own offer, or 0."""
    return np.where(choices >= 0, amounts[choices, np.arange(len(choices))], 0)


def relax(problem: Knapsack) -> Relaxed:
    limited = np.isfinite(problem.limits)
    units = np.maximum(problem.limits[limited], 1)
    lists: list[Floats] = []
    profits, uses = [], []
    best = Relaxed(0, np.zeros(len(limited)), [], np.zeros(0))
    for _ in range(_ROUNDS):
        choices = problem.bought(best.prices)
        profit, use = problem.earns(choices), problem.use(choices)[limited]
        if not lists and (use <= problem.limits[limited]).all():
            return Relaxed(profit, best.prices, [best.prices], np.ones(1))
        bound = profit + best.prices[limited] @ (problem.limits[limited] - use)
        if lists and bound - best.profit <= _GAP * bound + _SLACK:
            break
        lists.append(best.prices)
        profits.append(profit)
        uses.append([*use / units, 1])
        room = [*problem.limits[limited] / units, 1]
        solved = linprog(np.negative(profits), np.transpose(uses), room)
        prices = np.zeros(len(limited))
        prices[limited] = (-solved.ineqlin.marginals[:-1] / units).clip(min=0)
        best = Relaxed(-solved.fun, prices, list(lists), solved.x.clip(min=0))
    return best


def allocate(problem: Knapsack, counted: Mask, draws: Floats) -> tuple[Choices, Floats]:
    """Everyone's offer, and the limits' prices. Only the `counted` use the limits up.

    The others, such as controls, get what one of the counted would get in their place. `draws` are
    uniform, and share out customers who are alike.
    """
    own = problem.of(counted)
    relaxed = relax(own)
    choices = np.full(len(counted), NONE, np.int8)
    drawn = np.searchsorted(relaxed.shares.cumsum(), draws, side="right")
    for number in np.flatnonzero(relaxed.shares):
        choices[drawn == number] = problem.of(drawn == number).bought(relaxed.lists[number])
    if relaxed.prices.any():
        choices[counted] = _settled(own, choices[counted], relaxed.prices)
    else:
        choices[counted] = own.fitting(choices[counted], np.arange(counted.sum()))
    return choices, relaxed.prices


def _settled(problem: Knapsack, choices: Choices, prices: Floats) -> Choices:
    """Within the limits, and the best that changing the customers at the margin can make it."""
    best, net = problem.at(prices)
    other = replace(problem, profit=problem.profit.copy())
    other.profit[best, np.arange(len(best))] = -np.inf
    lead = net - other.at(prices)[1].clip(min=0)  # Over their next best choice.
    order = np.argsort(-lead, kind="stable")
    choices = problem.fitting(choices, order)
    listed, unlisted = order[choices[order] >= 0], order[choices[order] < 0]
    payers = unlisted[problem.profit[:, unlisted].max(axis=0, initial=0) > 0]
    # The cheapest can use up what is left of a budget.
    cheapest = payers[np.argsort(problem.cost[:, payers].min(axis=0), kind="stable")]
    rows = np.unique(np.r_[listed[-_MARGIN:], payers[:_MARGIN], cheapest[: _MARGIN // 5]])
    fixed = choices.copy()
    fixed[rows] = NONE
    margin = problem.of(rows).within(problem.limits - problem.use(fixed))
    exact = margin.fitting(_solved(margin), np.arange(len(rows)))
    if margin.earns(exact) > margin.earns(choices[rows]):
        choices[rows] = exact
    return choices


def _solved(problem: Knapsack) -> Choices:
    offers, rows = np.nonzero(problem.profit > 0)
    choices = np.full(problem.cost.shape[1], NONE, np.int8)
    if len(rows):
        ones = np.ones(len(rows))
        uses = [problem.cost[offers, rows], ones, *np.eye(len(problem.cost))[:, offers]]
        one_each = sparse.csr_array((ones, (rows, np.arange(len(rows)))))
        solved = milp(
            -problem.profit[offers, rows],
            integrality=ones,
            bounds=(0, 1),
            constraints=[
                LinearConstraint(uses, ub=problem.limits),
                LinearConstraint(one_each, ub=1),
            ],
            # A limit on nodes, as one on time would make the list depend on the machine.
            options={"mip_rel_gap": 1e-3, "node_limit": _NODES},
        )
        if solved.x is not None:
            choices[rows[solved.x > 0.5]] = offers[solved.x > 0.5]
    return choices
