"""The best rule on a single column: what a company could do with no model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn.arrays import Floats, Mask
from churn.economics import Economics
from churn.evaluation.groups import Grouping
from churn.evaluation.metrics import log_loss

_GROUPS = 20
_PRIOR = 20
"""A group's churn rate is shrunk as if it also held this many average customers."""


@dataclass(frozen=True)
class Rule:
    """A customer's risk is the past churn rate of their group."""

    column: str
    grouping: Grouping
    rates: Floats
    profit: float
    """Of contacting those for whom it pays. Like `loss`, it is by leaving each row out in turn."""
    loss: float

    def risks(self, values: pd.DataFrame) -> Floats:
        return self.rates[self.grouping.codes(values[self.column])]

    @property
    def riskiest(self) -> str:
        return self.grouping.names[self.rates.argmax()]


def best_rule(values: pd.DataFrame, left: Mask, weight: Floats, economics: Economics) -> Rule:
    """The most profitable or, among equals, the one with the lowest log loss.

    `values.attrs["dates"]` names the columns that are ages in days.
    """
    dates = values.attrs.get("dates", ())
    rules = (
        _rule(values[name], name in dates, left, weight, economics)
        for name in sorted(values.columns)
    )
    return min(rules, key=lambda rule: (-max(rule.profit, 0), rule.loss))


def _rule(
    values: pd.Series, is_date: bool, left: Mask, weight: Floats, economics: Economics
) -> Rule:
    grouping = Grouping.of(values, _GROUPS, " days ago" if is_date else "")
    codes, size = grouping.codes(values), len(grouping.names)
    leavers = np.bincount(codes, weight * left, size) + _PRIOR * np.average(left, weights=weight)
    customers = np.bincount(codes, weight, size) + _PRIOR
    without = (leavers[codes] - weight * left) / (customers[codes] - weight)
    contacted = weight * (economics.expected_profit(without) > 0)
    profit = float(contacted @ economics.expected_profit(left.astype(float)))
    loss = log_loss(left, without, weight)
    return Rule(str(values.name), grouping, leavers / customers, profit, loss)
