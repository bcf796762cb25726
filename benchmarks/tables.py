"""Features from a log of purchases, beside BG/NBD, Featuretools and getML."""

import tempfile
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from upath import UPath

from benchmarks.environments import python_with
from benchmarks.harness import PUBLIC_DATA, against, table, timed
from benchmarks.peers.timing import least_cpu_seconds
from churn.data.tables.coverage import coverage_of
from churn.data.tables.derivation import CUSTOMER, derive
from churn.data.tables.discovery import discover
from churn.data.tables.loading import Export, Loaded, load
from churn.data.tables.settings import Definition
from churn.months import Month, last_day, shift
from churn.settings import Reading

LOGS = ("cdnow_purchases.csv", "giftware_invoices.parquet", "yearly_purchases.csv")
_HORIZON, _TESTED, _WINDOW = 3, 3, 12
_OURS = "This product"
_FEATURETOOLS = (
    "featuretools==1.31.0",
    "lifetimes==0.11.3",
    "pandas<3",
    "setuptools<80",
    "pyarrow",
)
_PEERS = {
    "BG/NBD": ("bgnbd", "featuretools", _FEATURETOOLS),
    "Featuretools": ("featuretools", "featuretools", _FEATURETOOLS),
    "getML": ("getml", "getml", ("getml==1.5.1", "psutil")),
}
"""The function in `peers/log_features.py`, its environment and that one's requirements."""
_LIGHTGBM = {"objective": "binary", "num_leaves": 8, "learning_rate": 0.025}
_LIGHTGBM |= {"min_data_in_leaf": 100, "verbose": -1, "num_threads": 1, "deterministic": True}


class Task(NamedTuple):
    loaded: Loaded
    definition: Definition
    months: list[Month]
    log: pd.DataFrame
    cases: pd.DataFrame
    """Each month's customers and whether they lapsed, worked out from the file by pandas."""


class Result(NamedTuple):
    auc: float
    loss: float
    seconds: float


def measure(quick: bool = False) -> str:
    results = {}
    for name in LOGS[1:2] if quick else LOGS:
        with tempfile.TemporaryDirectory() as folder:
            task = task_on(PUBLIC_DATA / "tables" / name, Path(folder))
            built = {_OURS: our_features(task, Path(folder))}
            for peer in _PEERS.keys() - ({"Featuretools"} if quick else set()):
                built[peer] = peer_features(peer, task, Path(folder))
        results[name] = {
            who: Result(*judged(task, features, fitted=who != "BG/NBD"), seconds)
            for who, (features, seconds) in built.items()
        }
    return _section(results)


def task_on(file: Path, folder: Path) -> Task:
    exports, cache = {"log": [Export(UPath(file), file.name)]}, UPath(folder / "cache")
    found = discover(exports, {}, {"horizon": _HORIZON}, Reading(), cache, date.today())
    assert found.definition
    loaded, settings = load(exports, found.tables, Reading(), cache), found.tables["log"]
    covered = coverage_of(loaded, found.definition, date.today()).months
    months = covered[:-_HORIZON][-(_WINDOW + _HORIZON + _TESTED - 1) :]
    raw = pd.read_csv(file) if file.suffix == ".csv" else pd.read_parquet(file)
    log = raw[list(filter(None, [settings.amount, *settings.used("number")]))].astype(float)
    log[CUSTOMER] = raw[settings.id].astype(str)
    log["time"] = pd.to_datetime(raw[settings.time], utc=True).dt.tz_localize(None).dt.as_unit("ns")
    bought = log["time"].dt.strftime("%Y-%m")

    def buyers(month: Month) -> pd.Series:
        recent = bought.between(shift(month, 1 - _HORIZON), month)
        return log.loc[recent, CUSTOMER].drop_duplicates().sort_values()

    cases = pd.concat(
        pd.DataFrame({CUSTOMER: (ids := buyers(month)), "month": month}).assign(
            cutoff=pd.Timestamp(f"{last_day(month)} 23:59:59").as_unit("ns"),
            lapses=(~ids.isin(buyers(shift(month, _HORIZON)))).astype(int),
        )
        for month in months
    )
    return Task(loaded, found.definition, months, log, cases.reset_index(drop=True))


def our_features(task: Task, folder: Path) -> tuple[pd.DataFrame, float]:
    seconds, files = least_cpu_seconds(
        lambda: derive(task.loaded, task.definition, task.months, UPath(folder / "extracts"))
    )
    rows = pd.concat(pd.read_parquet(file.path).assign(month=m) for m, file in files.items())
    features = task.cases[[CUSTOMER, "month"]].merge(rows, validate="one_to_one")
    assert len(features) == len(rows) == len(task.cases)
    return features.select_dtypes(float), seconds


def peer_features(peer: str, task: Task, folder: Path) -> tuple[pd.DataFrame, float]:
    function, environment, requirements = _PEERS[peer]
    task.log.to_parquet(folder / "log.parquet")
    task.cases.drop(columns="month").to_parquet(folder / "cases.parquet")
    python = python_with(environment, *requirements)
    run = timed(python, "-m", "benchmarks.peers.log_features", function, folder)
    return pd.read_parquet(folder / f"{function}.parquet"), float(run.printed.split()[-1])


def judged(task: Task, features: pd.DataFrame, fitted: bool = True) -> tuple[float, float]:
    """The mean AUC and log loss of the last months, each scored from what was known at its end."""
    inputs, lapses, scores = features.to_numpy(float), task.cases["lapses"].to_numpy(), []
    for month in task.months[-_TESTED:]:
        newest = shift(month, -_HORIZON)
        known = task.cases["month"].between(shift(newest, 1 - _WINDOW), newest).to_numpy()
        now = (task.cases["month"] == month).to_numpy()
        chance = inputs[now, 0]
        if fitted:
            model = lightgbm.train(_LIGHTGBM, lightgbm.Dataset(inputs[known], lapses[known]), 250)
            chance = np.asarray(model.predict(inputs[now]))
        scores.append((roc_auc_score(lapses[now], chance), log_loss(lapses[now], chance)))
    auc, loss = np.mean(scores, axis=0)
    return auc, loss


def _section(results: Mapping[str, Mapping[str, Result]]) -> str:
    logs = list(results.values())
    peers = [peer for peer in _PEERS if peer in logs[0]]
    rows = [
        [
            who,
            *(f"{r.auc:.3f} / {r.loss:.3f}, {r.seconds:.2f} s" for r in (log[who] for log in logs)),
        ]
        for who in (*peers, _OURS)
    ]
    leads = [log[_OURS].auc - max(log[peer].auc for peer in peers) for log in logs]
    loss = mean(log[_OURS].loss - min(log[peer].loss for peer in peers) for log in logs)
    targets = [
        [
            "AUC less the best peer's, on average",
            f"{mean(leads):+.4f}",
            against("≥ 0.007", mean(leads) >= 0.007),
        ],
        [
            "The same, on the worst log",
            f"{min(leads):+.4f}",
            against("≥ −0.003", min(leads) >= -0.003),
        ],
        ["Log loss less the best peer's, on average", f"{loss:+.4f}", against("< 0", loss < 0)],
    ]
    for peer, least in (("getML", 2), ("Featuretools", 50)):
        if peer in peers:
            ratio = min(log[peer].seconds / log[_OURS].seconds for log in logs)
            what = f"Times as fast as {peer}, on the worst log"
            targets.append([what, f"{ratio:.1f}", against(f"≥ {least}", ratio >= least)])
    return "\n\n".join(
        [
            "## Features from a log of purchases",
            "A month's customers bought in its last three months, and lapse if they buy nothing in "
            "the next three. Each cell is AUC / log loss, the mean of the last three months whose "
            "outcomes the log shows, and the CPU seconds to build all months' features from rows "
            "that are already typed. Ours include writing the extracts. Each month is scored from "
            "the twelve months of outcomes known at its end, by one LightGBM for all (250 trees of "
            "8 leaves). BG/NBD gives its own chance of no purchase. Featuretools has ten "
            "aggregations and getML has FastProp, each over all time and over 91 days.",
            table(["", *(f"`{name}`" for name in results)], rows),
            table(["", "Measured", "Target"], targets),
        ]
    )
