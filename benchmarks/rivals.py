"""The monthly model against every rival, on each labelled public set."""

from collections.abc import Sequence

from benchmarks.harness import PUBLIC_DATA, table
from benchmarks.snapshots import snapshot_of
from churn.compare.cases import FOLDS, cases_of
from churn.compare.contest import Contest
from churn.compare.methods import MODELS, Method
from churn.compare.records import MONTHLY
from churn.compare.results import loss_gap
from churn.evaluation.metrics import log_loss
from churn.formats import joined
from churn.record import Interval
from churn.settings import Settings

TELCO, LAROSE, NEURAL = "ibm_telco.csv", "larose_3333.csv", "telecommunications_churn.csv"
OTHERS = {
    "Churn_Modelling.csv": {},
    "cell2cell_train.csv": {},
    "ibm_telco_extended.xlsx": {"label": "Churn Label"},
    "ibm_telco_extended_semicolons.csv": {"label": "Churn Label"},
    "dth_accounts.xlsx": {},
    "cdnow/1997-09.csv": {"label": "lapses", "churned": "yes"},
    "hillstrom.csv": {"label": "visit", "churned": "1", "ignore": "conversion,spend"},
}
"""With the settings of their columns."""
_MOST_ROWS = 12_000


def contest_on(name: str, methods: Sequence[Method], folds: int = FOLDS, **columns: str) -> Contest:
    settings = Settings.model_validate({"columns": columns, "training": {"max_rows": _MOST_ROWS}})
    with snapshot_of(PUBLIC_DATA / name, settings) as timeline:
        contest = Contest(name, cases_of(timeline, settings, folds))
    for method in methods:
        contest.enter(method)
    if contest.failed or contest.skipped:
        raise RuntimeError(f"Not every method ran on {name}: {contest.failed or contest.skipped}")
    return contest


def verdict_on(contests: Sequence[Contest]) -> str:
    rows, beaten = [], []
    for contest in contests:
        own, cases = contest.predictions, contest.cases
        gaps = {name: loss_gap(cases, own[name], own[MONTHLY]) for name in own if name != MONTHLY}
        best = min(gaps, key=lambda name: gaps[name].worse_by.estimate)
        ahead = [f"`{name}`" for name, each in gaps.items() if each.worse_by.high < 0]
        beaten += [f"`{contest.file}`"] if ahead else []
        behind = gaps[best].worse_by
        rows.append(
            (
                f"`{contest.file}`",
                f"{len(cases):,}{' (a sample)' if cases.sampled else ''}",
                f"{cases.folds.max() + 1}",
                f"{loss(contest, MONTHLY):.4f}",
                f"`{best}`",
                f"{behind.estimate:+.4f} ± {reach(behind):.4f}",
                ", ".join(ahead) or "none",
            )
        )
    header = "Set", "Rows", "Folds", "Monthly model", "Best rival", "Rival less monthly"
    verdict = f"A rival does on {joined(beaten)}." if beaten else "None does, on any of these sets."
    return f"""## Does any rival beat the monthly model's log loss by more than noise?

**{verdict}** Each set meets all {len(MODELS) - 1} rival models, and `{TELCO}` the options too. \
`hillstrom.csv` predicts a visit, without the purchase columns.

{table((*header, "Ahead by more than noise"), rows)}"""


def loss(contest: Contest, name: str) -> float:
    return log_loss(contest.cases.left, contest.predictions[name].risk)


def reach(interval: Interval) -> float:
    return interval.estimate - interval.low
