"""Hillstrom's e-mail experiment: the product's save rates beside EconML's."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from upath import UPath

from benchmarks.environments import python_with
from benchmarks.harness import CHECKOUT, PUBLIC_DATA, against, table
from churn.campaign.records import Plan
from churn.intervals import Z95
from churn.report.offer_words import effect
from churn.services import planning
from churn.services.local import run_locally
from churn.store.workspace import Workspace
from churn.summary import Summary

_ARMS = ["No E-Mail", "Mens E-Mail", "Womens E-Mail"]
_COST = 0.05
"""Of an e-mail, in visits. It is between the two e-mails' average effects."""
_SETTINGS = [
    *("columns.label=visit", "columns.churned=0", "columns.ignore=conversion,spend"),
    *("columns.treatment=treatment", f"columns.control={_ARMS[0]}", "outcome.source=future_flag"),
    *("campaign.customer_value=1", "campaign.incentive=0", f"campaign.contact_cost={_COST}"),
    "training.effort=quick",
]


def measure(quick: bool = False) -> str:
    rows = pd.read_csv(PUBLIC_DATA / "hillstrom.csv")
    rows.insert(0, "customer_id", [f"C{number}" for number in range(len(rows))])
    random = np.random.default_rng(0 if quick else 7001)
    halves = random.permutation(len(rows)) % 2
    values: dict[str, list[np.ndarray]] = {}
    seconds: dict[str, float] = {}
    for half in range(1 if quick else 2):
        train, test = rows[halves != half], rows[halves == half]
        for name, (arms, took) in (_ours(train, test) | _peers(train, test)).items():
            values.setdefault(name, []).append(_policy_values(test, arms))
            seconds[name] = seconds.get(name, 0) + took
    ours = np.concatenate(values["The product"])
    lines = []
    for name, parts in values.items():
        theirs, verdicts = np.concatenate(parts), ["", ""]
        if name != "The product":
            gap, noise = np.mean(ours - theirs), Z95 * np.std(ours - theirs) / np.sqrt(len(ours))
            share = seconds["The product"] / seconds[name]
            verdicts = [
                f"{1000 * gap:+.1f} ± {1000 * noise:.1f}; {against('not below', gap >= -noise)}",
                f"{share:.0%}; {against('at most half', share <= 0.5)}",
            ]
        lines.append([name, f"{1000 * theirs.mean():.1f}", f"{seconds[name]:.1f}", *verdicts])
    found = _run(rows)[0].terms.offers
    shuffled = _run(rows.assign(treatment=random.permutation(rows["treatment"])))[0]
    nothing = not any(each.own_rates or each.save_rate.low > 0.01 for each in shuffled.terms.offers)
    header = ["Method", "Net visits per 1,000", "CPU seconds", "The product's lead", "Its time"]
    return "\n\n".join(
        [
            "## Hillstrom's experiment",
            "Each method learns from one half of the customers, and chooses an e-mail or none for "
            f"each of the other half. An e-mail costs {_COST} of a visit. The product's time is "
            "that of learning the save rates: reading the columns, the check of randomisation, a "
            "baseline risk and the held-out test. The peers are told that the arms are random.",
            table(header, lines),
            f"On all the customers, the report says: {' '.join(map(effect, found))}",
            f"With the arms shuffled: {against('no effect and no difference is found', nothing)}.",
        ]
    )


def _run(rows: pd.DataFrame) -> tuple[Plan, pd.DataFrame, float]:
    """The plan, the scores, and the CPU seconds spent on learning save rates."""
    learn, spent = planning.learn, []

    def timed(*arguments):
        started = time.process_time()
        learning = learn(*arguments)
        spent.append(time.process_time() - started)
        return learning

    with tempfile.TemporaryDirectory() as folder, patch.object(planning, "learn", timed):
        rows.to_csv(file := UPath(folder, "2026-01.csv"), index=False)
        summary = run_locally(Workspace.open(Path(folder, "workspace"), _SETTINGS), file)
        assert isinstance(summary, Summary)
        return summary.campaign, pd.read_parquet(Path(folder, "workspace", "scores")), sum(spent)


def _ours(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, tuple[np.ndarray, float]]:
    hidden = test.drop(columns=["treatment", "visit", "conversion", "spend"])
    _, scores, seconds = _run(pd.concat([train, hidden]))
    scores = scores.set_index("customer_id").loc[test["customer_id"]]
    arms = scores["offer"].map(_ARMS.index).to_numpy(int) * (scores["expected_profit"] > 0)
    return {"The product": (np.asarray(arms), seconds)}


def _peers(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, tuple[np.ndarray, float]]:
    unused = ["customer_id", "treatment", "visit", "conversion", "spend"]
    inputs = pd.get_dummies(pd.concat([train, test]).drop(columns=unused)).to_numpy(float)
    python = python_with("econml", "econml==0.17.1")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            Path(folder, "data.npz"),
            train=inputs[: len(train)],
            test=inputs[len(train) :],
            arm=train["treatment"].map(_ARMS.index).to_numpy(int),
            stayed=train["visit"].to_numpy(float),
        )
        script = CHECKOUT / "benchmarks" / "peers" / "uplift.py"
        done = subprocess.run([python, "-P", script, folder], check=True, stdout=subprocess.PIPE)
        found = {}
        for name, seconds in json.loads(done.stdout).items():
            net = np.load(Path(folder, f"{name}.npy")).reshape(len(test), -1) - _COST
            found[f"EconML's {name}"] = (net.argmax(axis=1) + 1) * (net.max(axis=1) > 0), seconds
    return found


def _policy_values(test: pd.DataFrame, arms: np.ndarray) -> np.ndarray:
    """Each customer's doubly robust term of the visits that the policy adds, less its cost."""
    given, visit = test["treatment"].map(_ARMS.index).to_numpy(int), test["visit"].to_numpy()
    shares = np.bincount(given) / len(given)
    means = np.bincount(given, visit) / np.bincount(given)
    outcome = means[arms] + (given == arms) * (visit - means[arms]) / shares[arms]
    return outcome - means[0] - _COST * (arms > 0)
