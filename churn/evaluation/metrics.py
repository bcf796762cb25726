"""How good probabilities are. A `weight` counts a row as that many customers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn.arrays import Floats, Mask
from churn.economics import Economics
from churn.evaluation.deciles import above_break_even, best_profit, decile_table
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.records import Evaluation, EvaluationKind, RuleResult
from churn.evaluation.roc import Roc
from churn.intervals import Z95, share_of
from churn.months import Month
from churn.record import Interval

# The standard errors by which an AUC must beat chance. Tuning never sees a later month, but it
# selects on the folds, so there even shuffled labels can reach 4.
SIGNAL_ERRORS = {"out_of_time": 3.0, "cross_validated": 4.5, "snapshot": 4.5}


def auc(left: Mask, probability: Floats, weight: Floats | None = None) -> float:
    return Roc.of(left, probability, weight).auc


def losses(left: Mask, probability: Floats) -> Floats:
    """Each row's log loss."""
    chance = np.asarray(probability, float).clip(1e-15, 1 - 1e-15)
    return -np.log(np.where(left, chance, 1 - chance))


def log_loss(left: Mask, probability: Floats, weight: Floats | None = None) -> float:
    return float(np.average(losses(left, probability), weights=weight))


def brier(left: Mask, probability: Floats, weight: Floats | None = None) -> float:
    return float(np.average((np.asarray(probability, float) - left) ** 2, weights=weight))


def empc(
    left: Mask,
    probability: Floats,
    weight: Floats | None = None,
    *,
    value: float = 200,
    incentive: float = 10,
    contact_cost: float = 1,
    alpha: float = 6,
    beta: float = 14,
) -> float:
    """The best profit per customer, averaged over a Beta(alpha, beta) save rate.

    The defaults are Verbraken, Verbeke and Baesens's, so that figures compare with published ones.
    """
    return Roc.of(left, probability, weight).empc(value, incentive, contact_cost, alpha, beta)


@dataclass(frozen=True)
class Confusion:
    """True positives, false negatives, false positives and true negatives. 0 ÷ 0 counts as 0."""

    caught: float
    missed: float
    false_alarms: float
    cleared: float

    @classmethod
    def of(cls, left: Mask, called: Mask, weight: Floats | None = None) -> "Confusion":
        cells = np.bincount(2 * np.logical_not(left) + np.logical_not(called), weight, 4)
        return cls(*map(float, cells))

    @property
    def accuracy(self) -> float:
        right = self.caught + self.cleared
        return _ratio(right, right + self.missed + self.false_alarms)

    @property
    def sensitivity(self) -> float:
        return _ratio(self.caught, self.caught + self.missed)

    @property
    def specificity(self) -> float:
        return _ratio(self.cleared, self.cleared + self.false_alarms)

    @property
    def precision(self) -> float:
        return _ratio(self.caught, self.caught + self.false_alarms)

    @property
    def f1(self) -> float:
        return _ratio(2 * self.caught, 2 * self.caught + self.missed + self.false_alarms)

    @property
    def kappa(self) -> float:
        return _ratio(2 * self._agreement, sum(self._margins))

    @property
    def mcc(self) -> float:
        return _ratio(self._agreement, math.sqrt(math.prod(self._margins)))

    @property
    def _agreement(self) -> float:
        return self.caught * self.cleared - self.missed * self.false_alarms

    @property
    def _margins(self) -> tuple[float, float]:
        return (
            (self.caught + self.false_alarms) * (self.false_alarms + self.cleared),
            (self.caught + self.missed) * (self.missed + self.cleared),
        )


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def effective_size(weight: Floats) -> float:
    """How many equal rows would be as informative as these (Kish)."""
    return _ratio(float(weight.sum()) ** 2, float(np.square(weight).sum()))


def rate_interval(left: Mask, weight: Floats) -> Interval:
    """The share who left, with Wilson's interval at the effective sample size."""
    rate, size = float(np.average(left, weights=weight)), effective_size(weight)
    # Controls weigh most and also leave most, which Kish's size alone does not allow for.
    if 0 < rate < 1:
        variance = float(np.square(weight * (left - rate)).sum() / weight.sum() ** 2)
        size = min(size, rate * (1 - rate) / variance)
    return share_of(rate, size)


def found_signal(heldout: LabelledScores, kind: EvaluationKind = "cross_validated") -> bool:
    """Whether leavers are ranked above stayers by more than noise and selection could do."""
    rows = heldout.ranked
    roc = Roc.of(rows.left, rows.probability, rows.ip_weight)
    if roc.auc <= 0.5:
        return False
    # DeLong's error is 0 if a few rows happen to rank perfectly, so the null's error is a floor.
    sizes = (effective_size(rows.ip_weight[each]) for each in (rows.left, ~rows.left))
    shuffled = math.sqrt(sum(1 / size for size in sizes) / 12)
    return roc.auc - 0.5 > SIGNAL_ERRORS[kind] * max(_auc_error(rows, roc), shuffled)


def _auc_error(rows: LabelledScores, roc: Roc) -> float:
    """DeLong's standard error, in which a customer's rows from several months count as one."""
    if not roc.has_both:
        return 0.5
    customers, _ = pd.factorize(rows.keys)
    influence = np.bincount(customers, rows.ip_weight * roc.influence(rows.left))
    return math.sqrt(np.square(influence).sum())


def measures(rows: LabelledScores, called: Mask, economics: Economics) -> dict[str, float]:
    """Every metric, by name. `called` marks the rows that are classed as leavers."""
    left, risk, weight = rows.left, rows.probability, rows.ip_weight
    confusion, deciles = Confusion.of(left, called, weight), decile_table(rows, economics)
    return {
        "profit": above_break_even(rows, economics).earned,
        "decile_profit": best_profit(deciles),
        "log_loss": log_loss(left, risk, weight),
        "brier": brier(left, risk, weight),
        "auc": auc(left, risk, weight),
        "top_decile_lift": deciles["lift"].iloc[0],
        "empc": empc(left, risk, weight),
        "accuracy": confusion.accuracy,
        "balanced_accuracy": (confusion.sensitivity + confusion.specificity) / 2,
        "sensitivity": confusion.sensitivity,
        "specificity": confusion.specificity,
        "positive_predictive_value": confusion.precision,
        "negative_predictive_value": Confusion.of(~left, ~called, weight).precision,
        "f1": confusion.f1,
        "kappa": confusion.kappa,
        "mcc": confusion.mcc,
    }


def evaluate(
    heldout: LabelledScores,
    kind: EvaluationKind,
    months: Iterable[Month],
    economics: Economics,
    rule: RuleResult | None = None,
) -> Evaluation:
    if not len(heldout) or not np.isfinite(heldout.probability).all():
        raise ValueError("An evaluation needs held-out rows, each with a finite probability.")
    rows = heldout.ranked
    found = measures(rows, rows.probability >= 0.5, economics)
    found["profit"] = found["decile_profit"]
    area = found["auc"]
    margin = Z95 * _auc_error(rows, Roc.of(rows.left, rows.probability, rows.ip_weight))
    return Evaluation(
        kind=kind,
        months=tuple(months),
        customers=int(decile_table(heldout, economics)["customers"].sum()),
        churn_rate=rows.churn_rate,
        found_signal=found_signal(heldout, kind),
        rule=rule,
        auc_range=Interval(estimate=area, low=max(area - margin, 0), high=min(area + margin, 1)),
        **{name: value for name, value in found.items() if name in Evaluation.model_fields},
    )
