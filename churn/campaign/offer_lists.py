"""The list where costs or save rates differ between customers or offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from churn.arrays import Floats
from churn.campaign.allocation import Knapsack, chosen, relax
from churn.campaign.assignment import Assignment, assign
from churn.campaign.candidates import Candidates
from churn.campaign.customers import OCCURRENCE
from churn.campaign.list_columns import chance_of
from churn.campaign.offer_records import BudgetPoint
from churn.campaign.offers import Prospects
from churn.campaign.records import Terms
from churn.data.reading.accounts import PERSON
from churn.evaluation.records import SMALLEST
from churn.hashing import KEY
from churn.months import Month
from churn.settings import CONTROL

_SAMPLE, _MANY = 20_000, 500_000
_CURVE_STEPS = 10


@dataclass(frozen=True)
class Selection:
    rows: pa.Table
    """Targets and controls, best first."""
    limited_by: str | None
    unlisted: pa.Table | None = None
    figures: Mapping[str, object] = field(default_factory=dict)
    """Further fields of the `Plan`."""


def select(candidates: Candidates, terms: Terms, month: Month, trusted: bool) -> Selection:
    campaign, offers = terms.settings, terms.offers
    rows = _shortlist(candidates, terms)
    risk, value, control, people = (
        rows[name].to_numpy() for name in ("churn_probability", "value", "control", PERSON)
    )
    (own, problem), rows = _problem(rows, terms), rows.select([KEY, OCCURRENCE, PERSON])
    drawn = assign(
        problem, own.hoped(offers, risk, value), control, people, month, campaign, trusted
    )
    given = np.where(control, problem.profit.argmax(axis=0).astype(np.int8), drawn.offers)
    profit, listed = chosen(problem.profit, given), np.flatnonzero(drawn.offers >= 0)
    listed = listed[np.argsort(-profit[listed], kind="stable")]

    def table(at: np.ndarray, **more: object) -> pa.Table:
        known = {name: rows[name].take(at) for name in rows.column_names}
        known |= {"churn_probability": risk[at], "value": value[at]}
        return pa.table(known | more | _chances(drawn.chances[:, at], terms))

    offer = given[listed]
    chosen_rows = table(
        listed,
        control=control[listed],
        expected_profit=profit[listed],
        offer=pa.array([each.name for each in offers]).take(offer),
        save_rate=own.save_rate[offer, listed],
        incentive=own.incentive[offer, listed],
        contact_cost=own.contact_cost[offer, 0],
    )
    rest = np.flatnonzero((drawn.offers < 0) & drawn.chances.any(axis=0))
    explored = int((drawn.explored & ~control).sum())
    given_up = drawn.profit_unexplored - profit[listed[~control[listed]]].sum()
    figures = {
        "explored": explored,
        "exploration_cost": max(float(given_up), 0) if explored and not drawn.stretched else 0,
        "budget_curve": _budget_curve(candidates, terms) if trusted else (),
    }
    unlisted = None
    if len(listed) and len(rest) and _unlisted_are_controls(terms):
        unlisted = table(rest, action=pa.repeat("none", len(rest)))
    return Selection(chosen_rows, _limited_by(drawn, terms), unlisted, figures)


def _problem(rows: pa.Table, terms: Terms) -> tuple[Prospects, Knapsack]:
    campaign, offers = terms.settings, terms.offers
    rates, incentives = (
        [rows[f"{name} {number}"].to_numpy() for number in range(len(offers))]
        for name in ("rate", "incentive")
    )
    own = Prospects.of(offers, rates, incentives)
    limits = [campaign.budget, campaign.max_contacts, *(each.max_contacts for each in offers)]
    return own, Knapsack(
        own.profit(rows["churn_probability"].to_numpy(), rows["value"].to_numpy()),
        np.nan_to_num(own.incentive + own.contact_cost, copy=False),
        np.array([np.inf if each is None else each for each in limits], np.float64),
    )


def _shortlist(candidates: Candidates, terms: Terms) -> pa.Table:
    """In a random order."""
    prices = _low_prices(candidates, terms) if candidates.paying > _MANY else None
    reader = candidates.shortlist(terms.settings.min_contacts, terms.settings.exploring > 0)
    tables = [reader.schema.empty_table()]
    for part in map(pa.table, reader):
        near = prices is None or _problem(part, terms)[1].bought(prices) >= 0
        tables.append(part.filter(np.broadcast_to(near, len(part))))
    return pa.concat_tables(tables).sort_by("tie")


def _low_prices(candidates: Candidates, terms: Terms) -> Floats | None:
    """Where millions pay and few fit, anyone not worth even these prices can be left out."""
    rows, share = candidates.sample(_SAMPLE)
    some = _problem(rows, terms)[1]
    # Thrice the limits, and room for 200 more of the sample, outweigh its noise.
    room = 200 * np.r_[some.cost.mean(), np.ones(len(some.limits) - 1)]
    prices = relax(some.within(3 * share * some.limits + room)).prices * (1 - 1e-6)
    return prices if np.mean(some.bought(prices) >= 0) < 0.5 else None


def _unlisted_are_controls(terms: Terms) -> bool:
    """Over a longer horizon, the next list could reach them before their outcome is known."""
    return terms.horizon == 1


def _chances(chances: Floats, terms: Terms) -> dict[str, Floats]:
    offered, held_out = chances.sum(axis=0), terms.settings.control_share
    alone = 1 - offered if _unlisted_are_controls(terms) else offered * held_out / (1 - held_out)
    arms = [*(each.name for each in terms.offers), CONTROL]
    return dict(zip(map(chance_of, arms), np.vstack([chances, alone]).round(12), strict=True))


def _limited_by(drawn: Assignment, terms: Terms) -> str | None:
    limits = ["budget", "max_contacts", *(f"offers.{o.name}.max_contacts" for o in terms.offers)]
    binding = (name for name, price in zip(limits, drawn.prices, strict=True) if price > 0)
    return "min_contacts" if drawn.stretched else next(binding, None)


def _budget_curve(candidates: Candidates, terms: Terms) -> tuple[BudgetPoint, ...]:
    """Up to the budget beyond which nothing more pays."""
    rows, share = candidates.sample(_SAMPLE)
    if len(rows) < SMALLEST:
        return ()
    some, scale = _problem(rows, terms)[1], 1 / share
    limits = np.r_[np.inf, some.limits[1:] * share]
    some = some.within(limits)
    free = relax(some)
    most, count = free.shares @ [some.use(some.bought(prices))[:2] for prices in free.lists]
    # Each step buys enough customers to show nobody's own figures.
    steps = min(_CURVE_STEPS, int(count * scale // SMALLEST)) if most else 0
    budgets = [most * step / steps for step in range(1, steps + 1)]
    profits = [relax(some.within(np.r_[budget, limits[1:]])).profit for budget in budgets]
    return tuple(
        BudgetPoint(budget=round(budget * scale, 2), profit=round(profit * scale, 2))
        for budget, profit in zip(budgets, profits, strict=True)
    )
