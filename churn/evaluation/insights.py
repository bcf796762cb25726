"""Why customers leave, and what has moved, in groups too large to identify anyone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn.arrays import Floats
from churn.evaluation.drift import column_drift, score_drift
from churn.evaluation.groups import Grouping
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import rate_interval
from churn.evaluation.records import SMALLEST, ChurnByGroup, Drift, Group, Insights

BREAKDOWNS = 6


@dataclass(frozen=True)
class MonthSample:
    """Some of a month's active customers."""

    values: pd.DataFrame
    """Floats and categoricals. `attrs["dates"]` names the columns that are ages in days."""
    probability: Floats
    months_ago: int = 1
    """For an earlier sample, how far it is before the month at hand."""


def find_insights(
    now: MonthSample,
    before: MonthSample | None,
    contributions: pd.DataFrame,
    outcomes: pd.DataFrame,
    heldout: LabelledScores,
    segment: str | None,
) -> Insights:
    """`contributions` are the log-odds of `now`; `outcomes` are the columns of `heldout`'s rows."""
    dates = frozenset(now.values.attrs.get("dates", ()))
    importance = _importance(contributions)
    top = [name for name, share in importance.items() if share > 0 and name in outcomes]
    breakdowns = []
    for name in top[:BREAKDOWNS]:
        grouping = _grouping(outcomes[name], heldout, 6, " days ago" if name in dates else "")
        odds = _odds(grouping, now.values[name], contributions[name])
        breakdowns.append(_breakdown(grouping, outcomes[name], heldout, odds))
    segments = None
    if segment is not None and segment in outcomes:
        grouping = _grouping(outcomes[segment], heldout, 12)
        segments = _breakdown(grouping, outcomes[segment], heldout, {})
    return Insights(
        importance=importance,
        drift=() if before is None else _drift(now, before, importance, dates),
        breakdowns=tuple(each for each in breakdowns if len(each.groups) > 1),
        segments=segments if segments and segments.groups else None,
    )


def _grouping(values: pd.Series, heldout: LabelledScores, most: int, unit: str = "") -> Grouping:
    return Grouping.of(values, most, unit).without_small_groups(values, heldout.keys)


def _importance(contributions: pd.DataFrame) -> dict[str, float]:
    sizes = contributions.abs().mean().fillna(0).astype(float)
    shares = (sizes / (sizes.sum() or 1)).sort_index().sort_values(ascending=False, kind="stable")
    return {str(name): float(share) for name, share in shares.items()}


def _odds(grouping: Grouping, values: pd.Series, contribution: pd.Series) -> dict[int, float]:
    """Each group's odds ratio against the average customer, from this column's contributions."""
    centred = contribution.to_numpy(float) - (contribution.mean() if len(contribution) else 0)
    codes = grouping.codes(values)
    counts, sums = np.bincount(codes), np.bincount(codes, centred)
    return {int(c): float(np.exp(sums[c] / counts[c])) for c in np.flatnonzero(counts >= SMALLEST)}


def _breakdown(
    grouping: Grouping, values: pd.Series, heldout: LabelledScores, odds: dict[int, float]
) -> ChurnByGroup:
    codes = grouping.codes(values)
    groups = []
    for code, name in enumerate(grouping.names):
        rows = np.flatnonzero(codes == code)
        # One customer can have a row in each of many months.
        if len(pd.unique(heldout.keys[rows])) < SMALLEST:
            continue
        weight = heldout.ip_weight[rows]
        groups.append(
            Group(
                name=name,
                customers=round(weight.sum()),
                churn=rate_interval(heldout.left[rows], weight),
                predicted=float(np.average(heldout.probability[rows], weights=weight)),
                odds=odds.get(code),
            )
        )
    if grouping.edges is None:
        groups.sort(key=lambda group: -group.churn.estimate)
    return ChurnByGroup(column=str(values.name), groups=tuple(groups))


def _drift(
    now: MonthSample, before: MonthSample, importance: dict[str, float], dates: frozenset[str]
) -> tuple[Drift, ...]:
    if min(len(now.values), len(before.values)) < SMALLEST:
        return ()
    columns = (
        column_drift(now.values[name], before.values[name], share, name in dates, before.months_ago)
        for name, share in importance.items()
        if name in before.values
    )
    return (score_drift(now.probability, before.probability), *columns)
