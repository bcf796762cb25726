"""The comparison's report. It holds aggregates only."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from churn.compare import words
from churn.compare.contest import Contest
from churn.compare.dependence import Curve
from churn.compare.records import MONTHLY, Comparison
from churn.evaluation.deciles import decile_table
from churn.evaluation.roc import Roc
from churn.formats import number, percent
from churn.report.charts import Axis, Chart, Line, curves, ranking, share
from churn.report.figures import WHOLE
from churn.report.html import render_page

_DRAWN = 6
_BARS = 12


def comparison_page(comparison: Comparison, contest: Contest) -> str:
    found = contest.dependence
    drawn = sorted(found.curves if found else [], key=lambda curve: bool(curve.input.categories))
    return render_page(
        "compare.html",
        comparison=comparison,
        words=words,
        monthly=MONTHLY,
        rankings=list(_rankings(comparison, contest)),
        strengths=list(_strengths(contest)),
        among=contest.correlations[1] if contest.correlations else None,
        explained=found.model if found else None,
        dependence=[_dependence(curve) for curve in drawn],
        formulas=contest.formulas,
    )


def _rankings(comparison: Comparison, contest: Contest) -> Iterator[Chart]:
    """A few methods, as more lines could not be told apart."""
    ranked = sorted(comparison.models, key=lambda each: (each.name != MONTHLY, -each.auc))
    names = [ranked[i].name for i in np.unique(np.linspace(0, len(ranked) - 1, _DRAWN, dtype=int))]
    rocs, lifts, depth = [], [], np.arange(1, 11) / 10
    for name in names:
        rows = contest.cases.heldout(contest.predictions[name].risk)
        rocs.append(Line(name, *Roc.of(rows.left, rows.probability, rows.ip_weight).curve()))
        reached = decile_table(rows, comparison.economics)["cumulative_share"]
        lifts.append(Line(name, depth, reached / depth, "marked"))
    which = "Methods from across the range of AUC. " if len(ranked) > _DRAWN else ""
    yield Chart(
        "ROC",
        f"{which}The dashed line is chance.",
        curves(
            [*rocs, Line("", [0, 1], [0, 1], "reference")],
            Axis("Stayers called leavers", share, WHOLE),
            Axis("Leavers caught", share, WHOLE),
        ),
    )
    yield Chart(
        "Lift",
        "Churn among the riskiest customers, against the average.",
        curves(
            [*lifts, Line("", [0, 1], [1, 1], "reference")],
            Axis("Customers contacted, riskiest first", share, WHOLE),
            Axis("Cumulative lift", lambda times: f"{times:.1f}×"),
        ),
    )


def _strengths(contest: Contest) -> Iterator[Chart]:
    def top(values: Mapping[str, float]) -> dict[str, float]:
        return dict(islice(values.items(), _BARS))

    if contest.correlations:
        yield Chart(
            "Correlation with leaving",
            "Pearson's, for each number or strongest category. A negative one goes with staying.",
            ranking(top(contest.correlations[0]), lambda value: number(value, 2)),
        )
    if found := contest.dependence:
        yield Chart(
            "Importance",
            f"How far the held-out log loss of {found.model} rises when a column is shuffled.",
            ranking(top(found.importance), lambda value: number(value, 3)),
        )


def _dependence(curve: Curve) -> Chart:
    if names := curve.input.categories:
        risks = {names[int(code)]: r for code, r in zip(curve.values, curve.risks, strict=True)}
        svg = ranking(risks, percent)
    else:
        risk = Axis("Mean risk", share, (0, 1.1 * curve.risks.max()))
        svg = curves([Line("", curve.values, curve.risks)], Axis(curve.input.name), risk)
    sentence = f"From {percent(curve.risks.min())} to {percent(curve.risks.max())}."
    return Chart(curve.input.name, sentence, svg)
