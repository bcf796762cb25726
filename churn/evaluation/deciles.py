"""The decile table: held-out customers in ten groups by risk, and what contacting each earns."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from churn.arrays import Floats
from churn.economics import Economics
from churn.evaluation.heldout import LabelledScores


def decile_table(heldout: LabelledScores, economics: Economics) -> pd.DataFrame:
    """One row a decile, riskiest first. Profit follows from who really left, and their value.

    Counts are rounded to whole customers first, so that every other column can be recomputed.
    """
    rows = heldout.ranked
    # Rows with the same risk and key are interpolated as one block, so their order plays no part.
    differs = (np.diff(rows.probability) != 0) | (rows.keys[1:] != rows.keys[:-1])
    ends = np.r_[True, differs, True]

    def running(values: Floats) -> Floats:
        return np.r_[0, np.cumsum(values)][ends]  # type: ignore[no-any-return]

    size = running(rows.ip_weight)
    cuts = np.ceil(np.arange(11) * round(size[-1]) / 10)
    leavers = running(rows.ip_weight * rows.left)
    left = np.interp(cuts, size, leavers)
    risk = np.interp(cuts, size, running(rows.ip_weight * rows.probability))
    customers = np.diff(cuts)
    whole = np.floor(left + 0.5)
    churners = np.diff(whole)
    rate = churners / customers.clip(min=1)
    all_churners = max(churners.sum(), 1)
    base_rate = churners.sum() / cuts[-1]
    # How far the value of the leavers so far exceeds that of as many average customers.
    above = 0 if rows.value is None else rows.value - economics.value
    excess = np.interp(whole, leavers, running(rows.ip_weight * rows.left * above))
    value = economics.value + np.diff(excess) / churners.clip(min=1)
    overall_value = economics.value + excess[-1] / all_churners
    profit = customers * economics.expected_profit(rate, value)
    table = {
        "decile": np.arange(1, 11),
        "customers": customers.astype(int),
        "churners": churners.astype(int),
        "churn_rate": rate,
        "predicted_rate": np.diff(risk) / customers.clip(min=1),
        "lift": rate * cuts[-1] / all_churners,
        "cumulative_customers": cuts[1:].astype(int),
        "cumulative_share": churners.cumsum() / all_churners,
        "profit": profit,
        "cumulative_profit": profit.cumsum(),
        "random_profit": cuts[1:] * economics.expected_profit(base_rate, overall_value),
        "churner_value": value,
    }
    return pd.DataFrame(table).round(6)


class AboveBreakEven(NamedTuple):
    customers: float
    expected: float
    earned: float


def above_break_even(heldout: LabelledScores, economics: Economics) -> AboveBreakEven:
    """The expected and realised profit of contacting everyone whose contact should pay."""
    expected = economics.expected_profit(heldout.probability.astype(float), heldout.value)
    weight = heldout.ip_weight * (expected > 0)
    earned = economics.expected_profit(heldout.left.astype(float), heldout.value)
    return AboveBreakEven(float(weight.sum()), float(weight @ expected), float(weight @ earned))


def best_depth(table: pd.DataFrame) -> int:
    """The number of deciles that earns most: 0 where every depth loses."""
    return int(np.argmax(np.r_[0, table["cumulative_profit"]]))


def best_profit(table: pd.DataFrame) -> float:
    """At the best number of deciles, which may be none."""
    return max(float(table["cumulative_profit"].max()), 0)
