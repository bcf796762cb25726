"""Survival curves and forecasts of spend on real data, beside the usual methods."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from upath import UPath

from benchmarks.environments import python_with
from benchmarks.harness import PUBLIC_DATA, against, table, timed
from churn.data.features.panel import Panel
from churn.data.outcomes.known import LONGEST_HISTORY
from churn.data.tables.derivation import event_columns
from churn.data.tables.loading import Export, load
from churn.data.tables.records import CUSTOMER, REVENUE
from churn.hashing import KEY, locate
from churn.ids import id_keys
from churn.months import Month, last_day, ordinal, shift
from churn.parquet import load_table
from churn.scoring.model import Model
from churn.scoring.risks import risks_file
from churn.services.local import run_locally
from churn.store.models import StoredModel
from churn.store.scorings import Scoring, risks_folder
from churn.store.workspace import Workspace
from churn.summary import Summary
from churn.survival.curves import Curves
from churn.survival.spend import Spending
from churn.survival.tail import fit_tail

_HIGH_END, _YEAR_12 = (1, 0.869, 0.743, 0.653, 0.593, 0.551, 0.517, 0.491), 0.394
"""Fader and Hardie, "How to project customer retention", 2007."""
_OURS = "This product"
_REQUIREMENTS = (
    *("hazardous==0.2.0", "lifelines==0.30.3", "lifetimes==0.11.3"),
    *("scikit-learn==1.7.2", "pandas<3", "setuptools<80", "pyarrow"),
)
_PEERS = {
    "kaplan_meier": "Kaplan–Meier by tenure",
    "cox": "Cox",
    "survival_boost": "SurvivalBoost",
}
_WINDOWS, _PEERS_ROWS = (LONGEST_HISTORY, 12), 100_000


def measure(quick: bool = False) -> str:
    """A quick run uses earlier months, which leaves the later ones unseen."""
    effort = "quick" if quick else "standard"
    policies, purchases = ("2003-12", ("1997-06", 3)) if quick else ("2006-12", ("1997-09", 9))
    parts = _high_end(), _policies(policies, effort), _purchases(*purchases, effort)
    return "\n\n".join(["## Survival and spend on real data", *parts])


def _high_end() -> str:
    there = 1000 * np.array(_HIGH_END)
    tail = fit_tail(np.arange(1, len(there)), -np.diff(there), there[:-1])
    projected = np.prod(1 - tail.hazards(np.arange(1, 13)))
    return (
        "Fitted to the first seven years of Fader and Hardie's High End customers, taken to be "
        f"1,000, the curves' tail projects that {projected:.1%} are there after twelve. In fact "
        f"{_YEAR_12:.1%} were; {against('within 2 points', abs(projected - _YEAR_12) <= 0.02)}."
    )


def _scored(
    file: Path, month: Month, folder: Path, effort: str
) -> tuple[Workspace, Model, pa.Table]:
    """The workspace, the model and the stored risks, after running that month."""
    opened = Workspace.open(folder / "workspace", [f"training.effort={effort}"])
    summary = run_locally(opened, UPath(file), month)
    assert isinstance(summary, Summary)
    workspace = Workspace.open(folder / "workspace")
    risks, (bucket,) = (
        risks_folder(workspace, summary.scoring),
        Scoring.load(workspace, summary.scoring).buckets,
    )
    model = StoredModel(workspace, summary.model.build).model
    return workspace, model, load_table(risks_file(risks, bucket))


def _rows_of(ids: pd.Series | pd.Index, risks: pa.Table) -> np.ndarray:
    return locate(id_keys(pa.array(ids, pa.string())), risks[KEY].to_numpy())


def brier_scores(month: Month, effort: str) -> tuple[int, dict[str, list[float]]]:
    """The month's policies, and each method's integrated Brier score for each of `_WINDOWS`."""
    file = PUBLIC_DATA / "tables" / "savings_policies.parquet"
    ends = pd.read_parquet(file).set_index("policy.ID")["termination.date"].dt.strftime("%Y-%m")
    ends = ends.map(ordinal).rename(index=str)
    with tempfile.TemporaryDirectory() as name:
        workspace, model, risks = _scored(file, month, folder := Path(name), effort)
        assert model.survival
        rows = pd.concat(
            pd.read_parquet(each).assign(month=ordinal(each.stem))
            for each in sorted((workspace.root / "extracts").glob("????-??.parquet"))
        )
        inputs = pd.get_dummies(rows[list(model.pipeline.types)], drop_first=True, dtype=float)
        inputs = inputs.loc[:, inputs.nunique() > 1]
        lasts, since = rows[CUSTOMER].map(ends) - rows["month"], ordinal(month) - rows["month"]
        followed = since.clip(upper=12)
        past = inputs.assign(duration=lasts.clip(upper=followed), event=1 * (lasts <= followed))
        inputs[since == 0].to_parquet(folder / "today.parquet")
        there = lasts[since == 0].to_numpy()[:, None] > np.arange(1, 13)
        own = risks.take(_rows_of(rows[CUSTOMER][since == 0], risks))
        curves = {_OURS: [np.column_stack([*Curves(model.survival, month, own).alone(12)])]}
        for window in _WINDOWS:
            known = past[since.between(1, window)]
            known = known.sample(min(len(known), _PEERS_ROWS), random_state=0)
            known.reset_index(drop=True).to_parquet(folder / "past.parquet")
            timed(_python(), "-m", "benchmarks.peers.survival_curves", folder)
            for peer, title in _PEERS.items():
                curves.setdefault(title, []).append(np.load(folder / f"{peer}.npy"))
    return len(there), {
        who: [float(np.mean((each - there) ** 2)) for each in own] for who, own in curves.items()
    }


def _policies(month: Month, effort: str) -> str:
    count, scores = brier_scores(month, effort)
    (ours,) = scores.pop(_OURS)
    rows = [
        [who, *(f"{each:.5f}" for each in own), against("Beaten", ours < min(own))]
        for who, own in scores.items()
    ]
    return "\n\n".join(
        [
            f"`savings_policies.parquet` has {count:,} policies in force at the end of {month}. "
            "Each method gives their chances of being there after each of the next twelve months, "
            "from the same derived columns and what was known by then. The integrated Brier score "
            "is the mean squared error of those chances. Peers learn from the policies of each "
            f"earlier month, up to {_PEERS_ROWS:,} rows (SurvivalBoost from 25,000 of them), and "
            "the better of two windows counts. "
            "Tenure is in half years, Cox is lifelines', and SurvivalBoost has its defaults.",
            table(
                ["Integrated Brier score", "From all derived months", "From the last 12", "Target"],
                [[_OURS, f"{ours:.5f}", "", ""], *rows],
            ),
        ]
    )


def spend_forecasts(month: Month, months: int, effort: str) -> tuple[int, pd.DataFrame]:
    """The horizon, and a row for each customer: both forecasts, `actual`, and whether `recent`."""
    log = pd.read_csv(PUBLIC_DATA / "tables" / "cdnow_purchases.csv", dtype={CUSTOMER: str})
    today, end = str(last_day(month)), str(last_day(shift(month, months)))
    known, later = log[log["date"] <= today], log[(log["date"] > today) & (log["date"] <= end)]
    with tempfile.TemporaryDirectory() as name:
        known.to_csv(file := (folder := Path(name)) / "purchases.csv", index=False)
        workspace, model, risks = _scored(file, month, folder, effort)
        renamed = known.rename(columns={"date": "time", "dollar_value": "amount"})
        renamed.to_parquet(folder / "log.parquet")
        peer = "benchmarks.peers.lifetimes_spend", folder / "log.parquet", today, end
        timed(_python(), "-m", *peer, folder / "spend.parquet")
        found = pd.read_parquet(folder / "spend.parquet").set_axis(["peer"], axis=1)
        settings, exports = workspace.settings, {"purchases": [Export(UPath(file), file.name)]}
        loaded = load(exports, settings.tables, settings.reading, UPath(folder / "cache"))
        ids = pa.array(found.index, pa.string())
        before, now = (
            _for_anyone(model, each, event_columns(loaded, each, ids, settings.outcome.horizon))
            for each in (shift(month, -1), month)
        )
    horizon, rows = now.spend.horizon, _rows_of(found.index, risks)
    # The lapsed are scaled by how last month's lapsed did in this month, beside the others.
    bought = known["date"].str[:7]
    seen = known[bought == month].groupby(CUSTOMER)["dollar_value"].sum().reindex(found.index)
    last = bought[bought < month].groupby(known[CUSTOMER]).max().reindex(found.index)
    expected, quiet = pd.Series(next(before.alone(1)), found.index), last < shift(month, -horizon)
    ratios = seen.groupby(quiet).sum() / expected.groupby(quiet).sum()
    lapsed = ratios[True] / ratios[False] * sum(now.alone(months))
    published = sum(Spending(now.spend, month, risks).alone(months))
    return horizon, found.assign(
        ours=np.where(rows >= 0, np.take(published, rows), lapsed),
        actual=later.groupby(CUSTOMER)["dollar_value"].sum().reindex(found.index, fill_value=0),
        recent=rows >= 0,
    )


def _for_anyone(model: Model, month: Month, columns: pa.Table) -> Spending:
    spend = model.survival and model.survival.spend
    assert spend
    columns = columns.append_column(REVENUE, pa.nulls(len(columns), pa.float64()))
    log_odds = model.log_odds(Panel(month, columns))
    return Spending(spend, spend.month, pa.table(spend.columns(columns, log_odds)))


def _purchases(month: Month, months: int, effort: str) -> str:
    horizon, found = spend_forecasts(month, months, effort)
    groups = {
        "The month's": found[found["recent"]],
        "Lapsed": found[~found["recent"]],
        "All": found,
    }
    rows = []
    for name, group in groups.items():
        forecasts, actual = group[["ours", "peer"]], group["actual"]
        ours, peer = np.sqrt(np.square(forecasts.sub(actual, axis=0)).mean())
        total, peers_total = forecasts.sum(skipna=False) / actual.sum() - 1
        errors = f"{ours:.2f}", f"{peer:.2f}", against("Lower", ours < peer)
        totals = f"{total:+.1%}", f"{peers_total:+.1%}", against("Within 10%", abs(total) <= 0.1)
        rows.append([name, f"{len(group):,}", *errors, *totals])
    header = ["Customers", "Number", "RMSE", "Peer's", "Target", "Total", "Peer's", "Target"]
    return "\n\n".join(
        [
            f"`cdnow_purchases.csv` is cut at the end of {month}, and each customer's spend in the "
            f"next {months} months is forecast. The peer is Lifetimes' BG/NBD with a gamma-gamma "
            "model, fitted to all customers. The product publishes forecasts only for the month's "
            f"customers, who bought in its last {horizon} months. For the lapsed, its model is "
            "applied to their derived columns here, and scaled to what the lapsed spent in the "
            "last known month.",
            table(header, rows),
        ]
    )


def _python() -> Path:
    return python_with("survival", *_REQUIREMENTS)
