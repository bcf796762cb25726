"""Each method's metrics with their intervals, and its distance from the best."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from scipy.stats import binomtest

from churn.arrays import Floats, Mask
from churn.compare.cases import Cases
from churn.compare.records import Gap, Result
from churn.compare.validation import Predictions
from churn.economics import Economics
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import Confusion, log_loss, losses, measures
from churn.intervals import Z95
from churn.record import Interval

_RESAMPLES = 100
_LIMITS = {
    "profit": (-math.inf, math.inf),
    **dict.fromkeys(("decile_profit", "log_loss", "top_decile_lift", "empc"), (0, math.inf)),
    **dict.fromkeys(("kappa", "mcc"), (-1, 1)),
}
"""Of the metrics that are not between 0 and 1."""


def intervals(rows: LabelledScores, called: Mask, economics: Economics) -> dict[str, Interval]:
    """From the standard error of a bootstrap, which draws people with all their rows."""
    customers, owner = np.unique(rows.keys, return_inverse=True)
    random, resampled = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        times = np.bincount(random.choice(len(customers), len(customers)), minlength=len(customers))
        drawn = replace(rows, ip_weight=rows.ip_weight * times[owner])
        resampled.append(measures(drawn, called, economics))
    found = {}
    for name, value in measures(rows, called, economics).items():
        margin = Z95 * np.std([each[name] for each in resampled], ddof=1)
        low, high = np.clip([value - margin, value + margin], *_LIMITS.get(name, (0, 1)))
        found[name] = Interval(estimate=value, low=low, high=high)
    return found


def gap(cases: Cases, worse_by: Floats, against: str, total: bool = False) -> Gap:
    """The mean or the `total` of each row's shortfall. A person's rows count as one draw."""
    weight = cases.examples.ip_weight
    mean = float(np.average(worse_by, weights=weight))
    owner = np.unique(cases.examples.people, return_inverse=True)[1]
    margin = Z95 * np.linalg.norm(np.bincount(owner, weight * (worse_by - mean))) / weight.sum()
    low, middle, high = (mean + margin * np.array([-1, 0, 1])) * (weight.sum() if total else 1)
    return Gap(
        against=against,
        worse_by=Interval(estimate=middle, low=low, high=high),
        more_than_noise=bool(low > 0 or high < 0),
    )


def loss_gap(cases: Cases, own: Predictions, other: Predictions) -> Gap:
    worse_by = losses(cases.left, own.risk) - losses(cases.left, other.risk)
    return gap(cases, worse_by, other.method.name)


def mcnemar(left: Mask, called: Mask, other: Mask) -> float:
    """The exact p-value that two sets of predicted classes are equally often right."""
    differ = called != other
    if not differ.any():
        return 1.0
    return float(binomtest(int((called == left)[differ].sum()), int(differ.sum())).pvalue)


def rank(cases: Cases, predictions: Sequence[Predictions], economics: Economics) -> list[Result]:
    """By profit, and where that is equal, by log loss."""
    left, weight = cases.left, cases.examples.ip_weight

    def earned(each: Predictions) -> Floats:
        pays = economics.expected_profit(each.risk, cases.value) > 0
        return economics.expected_profit(left.astype(float), cases.value) * pays

    by_loss = sorted(predictions, key=lambda each: log_loss(left, each.risk, weight))
    by_profit = sorted(by_loss, key=lambda each: -round(float(weight @ earned(each)), 6))
    best, results = by_profit[0], []
    for each in by_profit:
        found = intervals(cases.heldout(each.risk), each.called, economics)
        result = Result(
            name=each.method.name,
            about=each.method.about,
            **{name: interval.estimate for name, interval in found.items()},
            intervals=found,
            confusion=asdict(Confusion.of(left, each.called, weight)),
            threshold=round(each.threshold.mean(), 2),
            mcnemar_p=mcnemar(left, each.called, best.called),
            profit_gap=gap(cases, earned(best) - earned(each), best.method.name, total=True),
            log_loss_gap=loss_gap(cases, each, by_loss[0]),
            seconds=round(each.seconds, 2),
            sample=each.sample,
        )
        results.append(result)
    return results
