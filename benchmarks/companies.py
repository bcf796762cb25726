"""The promise, the level of churn and the forecast on a family of companies, against the truth.

`python -m benchmarks.companies NAME... --seed 1 --customers 20000` prints single loops.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from os import cpu_count, environ
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import against, table
from benchmarks.loop import Loop
from churn.simulation.company import COMPANIES, Company
from churn.summary import Summary

_SEEDS = range(9001, 9006)
"""Set aside: nothing is developed or tuned on them."""
_HISTORY, _FOLLOW_UP, _EARLY_CAMPAIGNS = 26, 12, 3
_SETTINGS = {
    "columns.monthly_revenue": "monthly_revenue",
    "campaign.margin": 0.5,
    "campaign.incentive": 15,
    "campaign.contact_cost": 2,
    "campaign.learn_save_rate": False,
}
_TOLERANCES = {
    "Promise, December": 0.1,
    "Promise, January": 0.1,
    "Churn, peak month": 0.1,
    "Churn, month after": 0.1,
    "Leavers, 3 months": 0.05,
    "Leavers, 12 months": 0.05,
}


def measure(quick: bool = False) -> str:
    customers, seeds = (5_000, range(1, 2)) if quick else (100_000, _SEEDS)
    names = ["plain", "all together"] if quick else list(COMPANIES)
    jobs = [(name, seed, customers) for name in reversed(names) for seed in seeds]
    environ["OMP_NUM_THREADS"] = environ["OPENBLAS_NUM_THREADS"] = "1"  # One process a core.
    with ProcessPoolExecutor(cpu_count(), get_context("spawn")) as pool:
        lists = pd.concat(pool.map(_closed_loop, *zip(*jobs, strict=True)))
    rows = ([name, *_cells(lists[lists["company"] == name])] for name in names)
    held = lists["held"]
    return "\n\n".join(
        [
            "## A family of companies",
            f"Each [simulated company](simulation.md) has {customers:,} customers and {_HISTORY} "
            "months of history, up to a December. That month is run and its list is sent, and then "
            "January is run. Plans get the true save rate, and take value from revenue. Where "
            f"saves wear off, {_EARLY_CAMPAIGNS} lists with half held out were sent at least "
            f"{_FOLLOW_UP} months before, and each month since was scored. "
            "The forecast is December's. Each figure is the product's "
            f"÷ the true expectation, averaged over {len(seeds)} seeds that nothing was tuned on. "
            "The target is within 10%, and 5% for leavers. `training.effort` is `quick`.",
            table(["Company", *_TOLERANCES, "Range holds"], rows),
            f"The 95% range holds the realised profit in {held.sum()} of {len(held)} campaigns; "
            f"{against('at least 90%', held.mean() >= 0.9)}.",
        ]
    )


def _closed_loop(name: str, seed: int, customers: int) -> pd.DataFrame:
    """A row for December's list and one for January's."""
    started = time.process_time()
    company = replace(COMPANIES[name], seed=seed, customers=customers)
    with tempfile.TemporaryDirectory() as folder:
        loop = _with_history(company, Path(folder))
        december = _against_truth(loop, loop.run())
        loop.send()
        january = _against_truth(loop, loop.run())
    lists = pd.DataFrame([december, january])
    shown = lists.round(3).to_string(index=False)
    seconds = time.process_time() - started
    print(f"{name}, seed {seed}, {seconds:.0f} s of CPU\n{shown}", file=sys.stderr, flush=True)
    return lists.assign(company=name)


def _with_history(company: Company, folder: Path) -> Loop:
    settings = _SETTINGS | {"campaign.save_rate": company.save_rate}
    if company.accounts:
        settings["columns.account"] = "account_id"
    loop = Loop(company, folder, settings)
    if not company.wear_off:
        loop.wait(_HISTORY - 1)
        return loop
    # These few lists hold about as many controls as a year of lists with a tenth held out.
    loop.settings["campaign.control_share"] = 0.5
    loop.wait(_HISTORY - _FOLLOW_UP - _EARLY_CAMPAIGNS)
    promoted = False
    for _ in range(_EARLY_CAMPAIGNS):
        promoted |= loop.run(training=not promoted).promoted
        loop.send()
    loop.settings["campaign.control_share"] = 0.1
    for _ in range(_FOLLOW_UP - 1):
        promoted |= loop.run(training=not promoted).promoted
        loop.wait()
    return loop


def _against_truth(loop: Loop, summary: Summary) -> dict[str, object]:
    """Ratios are the product's figure ÷ the true one. `risk` and `value` are the targets'."""
    simulation, plan, targets = loop.simulation, summary.campaign, loop.targets()
    profit = simulation.profit(targets[["customer_id"]], plan.terms.settings)
    realised, span = profit["realised"].sum(), plan.profit_range
    scores = loop.scores().merge(
        simulation.truth(plan.terms.settings), on="customer_id", suffixes=("", "_true")
    )
    listed = scores.query("action == 'target'")
    predicted = summary.forecast.months if summary.forecast else ()
    leavers = np.cumsum([month.leavers.estimate for month in predicted])
    leavers = leavers / simulation.forecast(len(leavers))["leavers"].cumsum().to_numpy()
    return {
        "month": summary.month,
        "targets": plan.targets,
        "promised": round(plan.expected_profit),
        "true": round(profit["expected"].sum()),
        "realised": round(realised),
        "low": round(span.low),
        "high": round(span.high),
        "held": span.low <= realised <= span.high,
        "promise": plan.expected_profit / profit["expected"].sum(),
        "risk": listed["churn_probability"].sum() / listed["risk"].sum(),
        "value": (listed["risk"] @ listed["value"]) / (listed["risk"] @ listed["value_true"]),
        "churn": scores["churn_probability"].sum() / scores["risk"].sum(),
        "leavers_3": leavers[2],
        "leavers_12": leavers[11],
    }


def _cells(lists: pd.DataFrame) -> list[str]:
    means = lists.groupby("month")[["promise", "churn", "leavers_3", "leavers_12"]].mean()
    ratios = [*means["promise"], *means["churn"], *means[["leavers_3", "leavers_12"]].iloc[0]]
    cells = [
        f"{ratio:.3f}" if abs(ratio - 1) <= tolerance else f"{ratio:.3f}: **missed**"
        for ratio, tolerance in zip(ratios, _TOLERANCES.values(), strict=True)
    ]
    return [*cells, f"{lists['held'].sum()} of {len(lists)}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=COMPANIES)
    parser.add_argument("--seed", type=int, nargs="+", default=[1])
    parser.add_argument("--customers", type=int, default=20_000)
    arguments = parser.parse_args()
    for each in arguments.names:
        for number in arguments.seed:
            _closed_loop(each, number, arguments.customers)
