"""Six months of campaigns in a simulated company, against what the simulator knows to be true."""

import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa

from benchmarks.harness import against, churn, table
from churn.hashing import Keys, keys_of
from churn.months import Month, shift
from churn.simulation.company import Company, truth, write_month, write_months

_VALUE, _INCENTIVE, _COST, _COOLDOWN, _CAMPAIGNS = 500, 30, 2, 3, 6


def measure(quick: bool = False) -> str:
    customers = 5_000 if quick else 100_000
    columns = [_loop(Company(customers, seed=11, horizon=horizon)) for horizon in (1, 3)]
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    return "\n\n".join(
        [
            "## The campaign loop",
            f"{customers:,} simulated customers get {_CAMPAIGNS} monthly campaigns through `run` "
            "and `sent`, with a tenth held out. Plans are given the true save rate, so that a "
            "gap in the promise is the model's. True risks are those of a customer who is left "
            "alone.",
            table(["", "Horizon 1", "Horizon 3"], rows),
        ]
    )


def _loop(company: Company) -> dict[str, str]:
    settings = {
        "outcome.horizon": company.horizon,
        "campaign.incentive": _INCENTIVE,
        "campaign.contact_cost": _COST,
        "campaign.save_rate": company.save_rate,
        "campaign.learn_save_rate": False,
    }
    words = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    offers: dict[Month, Keys] = {}
    lists, months = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        month = write_months(company, 2 * company.horizon + 2, folder / "incoming")[-1].stem
        for step in range(_CAMPAIGNS + company.horizon):
            if step < _CAMPAIGNS:
                churn(folder, "run", *words)
                churn(folder, "sent", month)
                scores = pd.read_parquet(folder / "scores" / f"month={month}")
                months.append(_against_truth(scores.merge(truth(company, month, offers)), company))
                offers[month] = keys_of(pa.array(scores.query("action == 'target'")["customer_id"]))
                lists.append(set(scores.query("action in ('target', 'control')")["customer_id"]))
            month = shift(month, 1)
            write_month(company, month, folder / "incoming", offers)
        churn(folder, "run")
        rate = churn(folder, "status").json["pooled"]["save_rate"]
    early = sum(len(now & set().union(*lists[:i][-_COOLDOWN:])) for i, now in enumerate(lists))
    risk, promise = (pd.Series(ratios) for ratios in zip(*months, strict=True))
    return {
        f"Pooled save rate (true: {company.save_rate:.0%})": (
            f"{rate['estimate']:.1%} ({rate['low']:.1%} to {rate['high']:.1%}); "
            + against("holds it", rate["low"] <= company.save_rate <= rate["high"])
        ),
        "Listed within the cooldown": f"{early}; {against('none', not early)}",
        "Top decile's predicted ÷ true risk, by month": _within(risk, 0.05),
        "Promised ÷ true expected profit, by month": _within(promise, 0.1),
    }


def _against_truth(scores: pd.DataFrame, company: Company) -> tuple[float, float]:
    top, targets = scores.query("decile == 1"), scores.query("action == 'target'")
    risk = targets["risk"]
    worth = risk * company.save_rate * (_VALUE - _INCENTIVE) - (1 - risk) * _INCENTIVE - _COST
    return (
        top["churn_probability"].sum() / top["risk"].sum(),
        targets["expected_profit"].sum() / worth.sum(),
    )


def _within(ratios: pd.Series, tolerance: float) -> str:
    met = (ratios - 1).abs().max() <= tolerance
    return (
        f"{', '.join(f'{each:.3f}' for each in ratios)}; {against(f'within {tolerance:.0%}', met)}"
    )
