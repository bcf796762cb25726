"""Two offers learnt over six campaigns, against what the simulator knows to be true."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import Parallel, delayed

from benchmarks.harness import against, table
from benchmarks.loop import Loop
from churn.campaign.records import Plan
from churn.hashing import draw, keys_of
from churn.services.champions import champions_in
from churn.simulation.company import Company, Effect, Offer

FINAL_SEEDS = range(7001, 7021)
"""Kept for the published figures. Develop on others."""
_CAMPAIGNS, _VALUE, _DISCOUNT = 6, 500, 0.4
_CONTACT_COSTS = {"discount": 1, "call": 15}
_OFFERS = {
    "stepped": (
        Offer("discount", 0.0, (Effect("monthly_revenue", 80, 0.45),)),
        Offer("call", -0.15, (Effect("payment_method", "Card", 0.5),)),
    ),
    "smooth": (
        Offer("discount", -0.1, (Effect("monthly_revenue", 80, 0.6, width=20),)),
        Offer("call", 0.45, (Effect("usage_hours", 30, -0.7, width=8),)),
    ),
    "the same": (Offer("discount", 0.3), Offer("call", 0.2)),
}
_GUESS = {"campaign.save_rate": 0.2, "campaign.save_rate_doubt": 0.1}
_TWO_OFFERS = _GUESS | {
    "offers.discount.incentive": f"{_DISCOUNT:.0%} of monthly_revenue",
    "offers.call.incentive": 0,
    **{f"offers.{name}.contact_cost": cost for name, cost in _CONTACT_COSTS.items()},
}
_ONE_OFFER = _GUESS | {
    "campaign.offer": "call",
    "campaign.incentive": 0,
    "campaign.contact_cost": _CONTACT_COSTS["call"],
}


class Judged(NamedTuple):
    """One list, and its rivals among the same customers. Profits are true expected ones."""

    profit: float
    planner: float
    single_offer: float
    one_rate: float
    driven_away: float
    """The share of targets whose offer raises their risk."""
    promised: float
    in_range: bool
    claims_differences: bool


def measure(quick: bool = False) -> str:
    seeds = range(1, 21) if quick else FINAL_SEEDS
    customers, count, small_count = (20_000, 2, 2) if quick else (100_000, 10, 20)
    half = count // 2
    kinds = {"stepped": seeds[:half], "smooth": seeds[half:count], "the same": seeds[-count:]}
    jobs = [(kind, seed, customers, False) for kind, some in kinds.items() for seed in some]
    jobs += [([*_OFFERS][seed % 3], seed, 5_000, True) for seed in seeds[:small_count]]
    lists = Parallel(n_jobs=1 if quick else -1)(delayed(campaigns)(*job) for job in jobs)
    results = pd.concat(
        pd.DataFrame(judged).assign(kind="small" if small else kind, number=range(len(judged)))
        for (kind, _, _, small), judged in zip(jobs, lists, strict=True)
    )
    last = results[results["number"] == _CAMPAIGNS]
    return "\n\n".join(
        [
            "## Offers",
            f"Companies of {customers:,} customers have a discount of {_DISCOUNT:.0%} of a month's "
            f"bill, and a call. Both are first assumed to save 20%. The figures are true expected "
            f"profits of the list that follows {_CAMPAIGNS} campaigns, with exploration's cost. "
            "Each rival chooses among the same customers, holds out the same controls, and "
            "explores nothing. The planner knows the true risks and effects. The single offer goes "
            "down the model's ranking by risk, to the depth that is truly best. The model is "
            "trained until there is a champion, and again for the last list.",
            table(["Effects", "Measure", "Result"], _rows(last, results)),
        ]
    )


def campaigns(kind: str, seed: int, customers: int, one_offer: bool = False) -> list[Judged]:
    offers = _OFFERS[kind][1:] if one_offer else _OFFERS[kind]
    with tempfile.TemporaryDirectory() as folder:
        company = Company(customers, seed=seed, offers=offers)
        loop = Loop(company, Path(folder), _ONE_OFFER if one_offer else _TWO_OFFERS)
        loop.wait(3)
        lists = []
        for number in range(_CAMPAIGNS + 1):
            summary = loop.run(training=number == _CAMPAIGNS or not champions_in(loop.workspace))
            lists.append(_judge(loop, summary.campaign))
            if number < _CAMPAIGNS:
                loop.send()
    return lists


def _judge(loop: Loop, plan: Plan) -> Judged:
    settings, offers = plan.terms.settings, plan.terms.all_offers
    # Values are not read from the truth, so a cap of one month spares working them out.
    truth = loop.simulation.truth(settings.model_copy(update={"lifetime_cap_months": 1}))
    rows = loop.scores().merge(truth, on="customer_id")
    held_out = draw(keys_of(pa.array(rows["customer_id"])), f"control {loop.month}")
    rows = rows[(rows["action"] != "suppressed") & (held_out >= settings.control_share)]
    rows = rows.sort_values("churn_probability", ascending=False)
    rates = {each.name: rows[f"save_rate_{each.name}"] for each in offers}
    true = _profits(rows, rows["risk"], rates)
    measured = {each.name: each.save_rate.estimate for each in offers}
    believed = _profits(rows, rows["churn_probability"], measured)
    given = np.array([(rows["action"] == "target") & (rows["offer"] == name) for name in rates])
    profit = true[given].sum()
    return Judged(
        profit=profit,
        planner=true.max(axis=0).clip(min=0).sum(),
        single_offer=max(true.cumsum(axis=1).max(), 0),
        one_rate=true[(believed == believed.max(axis=0)) & (believed > 0)].sum(),
        driven_away=(np.array([*rates.values()])[given] < 0).sum() / max(given.sum(), 1),
        promised=plan.expected_profit,
        in_range=plan.profit_range.low <= profit <= plan.profit_range.high,
        claims_differences=any(each.own_rates for each in offers),
    )


def _profits(
    rows: pd.DataFrame, risk: pd.Series, rates: Mapping[str, pd.Series | float]
) -> np.ndarray:
    """Offers × customers."""
    profits = []
    for name, rate in rates.items():
        incentive = _DISCOUNT * rows["monthly_revenue"] * (name == "discount")
        stays = 1 - risk * (1 - rate)
        profits.append(risk * rate * _VALUE - stays * incentive - _CONTACT_COSTS[name])
    return np.array(profits)


def _rows(last: pd.DataFrame, results: pd.DataFrame) -> list[Sequence[str]]:
    def ratio(some: pd.DataFrame, top: str, bottom: str, low: float, high: float = np.inf) -> str:
        share, each = some[top].sum() / some[bottom].sum(), some[top] / some[bottom]
        target = f"at least {low:.0%}" if np.isinf(high) else f"{low:.0%} to {high:.0%}"
        spread = f"{each.min():.0%} to {each.max():.0%}"
        return f"{share:.1%} (each: {spread}); {against(target, low <= share <= high)}"

    def count(flags: pd.Series, least: float) -> str:
        target = against(f"at least {least:.0%}", flags.mean() >= least)
        return f"{flags.sum()} of {len(flags)}; {target}"

    rows: list[Sequence[str]] = []
    for kind in ("stepped", "smooth"):
        some, every = (each[each["kind"] == kind] for each in (last, results))
        on_the_way = every["profit"].sum() / every["planner"].sum()
        at_best = some["planner"].sum() / some["single_offer"].sum()
        rows += [
            (kind, "Profit ÷ the planner's", ratio(some, "profit", "planner", 0.85)),
            (kind, "Profit ÷ the best single offer's", ratio(some, "profit", "single_offer", 2)),
            (kind, "The planner's ÷ the best single offer's", f"{at_best:.1%}"),
            (kind, "Targets whom their offer drives away", f"{some['driven_away'].mean():.1%}"),
            (kind, "Profit ÷ the planner's, over all seven lists", f"{on_the_way:.1%}"),
        ]
    same, differing = last[last["kind"] == "the same"], last.query("kind in ('stepped', 'smooth')")
    rows += [
        ("the same", "Profit ÷ that of one measured rate", ratio(same, "profit", "one_rate", 0.95)),
        (
            "the same",
            "Companies with no claim of differences",
            count(~same["claims_differences"], 0.9),
        ),
    ]
    for kind, some in (("stepped or smooth", differing), ("the same", same)):
        rows += [
            (kind, "Promised ÷ true profit", ratio(some, "promised", "profit", 0.9, 1.1)),
            (kind, "Companies whose range holds the truth", count(some["in_range"], 0.8)),
        ]
    small = results[results["kind"] == "small"]
    small = small.groupby((small["number"] == 0).cumsum().to_numpy())[["profit", "one_rate"]].sum()
    measure = f"One offer, 5,000 customers, {len(small)} seeds: seven lists' profit ÷ one rate's"
    return [*rows, ("any", measure, ratio(small, "profit", "one_rate", 0.95))]
