"""How far a column, or the scores, have moved since the extract before."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtri, logit

from churn.arrays import Floats
from churn.evaluation.groups import Grouping
from churn.evaluation.records import SMALLEST, Drift
from churn.formats import figure, percent, plural
from churn.spelling import name_key

SCORES = "Predicted risk"

LARGE = 0.2
"""The stability index of a shift by nearly half a standard deviation."""
RELIED_ON = 0.02
FALSE_ALARM = 1e-4
LOG_ODDS_MOVED = 0.2
DAYS_IN_MONTH = 365.25 / 12


def column_drift(
    now: pd.Series, before: pd.Series, reliance: float, is_date: bool, months: int = 1
) -> Drift:
    """`months` is how far apart the two extracts are."""
    distance, significant = _distance(now, before)
    aged = False
    if distance >= LARGE:
        for step in _ageing(before, is_date, months):
            remaining, still = _distance(now, before + step)
            if remaining < LARGE:
                distance, significant, aged = remaining, still, True
                break
    change = _change(now, before, " days ago" if is_date else "")
    change += f", as customers are {plural(months, 'month')} older" if aged else ""
    flagged = significant and distance >= LARGE and reliance >= RELIED_ON
    return _drift(str(now.name), distance, reliance, flagged, change)


def score_drift(now: Floats, before: Floats) -> Drift:
    distance, significant = _distance(pd.Series(now), pd.Series(before))
    # Nearly equal scores can give a large index from a tiny shift, so the shift must be large too.
    levels = np.linspace(0.05, 0.95, 19)
    new, old = (logit(np.quantile(each, levels).clip(1e-6, 1 - 1e-6)) for each in (now, before))
    moved = bool(np.abs(new - old).mean() >= LOG_ODDS_MOVED)
    change = f"the average went from {percent(before.mean())} to {percent(now.mean())}"
    return _drift(SCORES, distance, 1, significant and distance >= LARGE and moved, change)


def _drift(column: str, distance: float, reliance: float, flagged: bool, change: str) -> Drift:
    sentence = f"{column}{' has moved enough to matter' if flagged else ''}: {change}."
    return Drift(
        column=column, distance=distance, reliance=reliance, flagged=flagged, sentence=sentence
    )


def _ageing(values: pd.Series, is_date: bool, months: int) -> Sequence[int]:
    """The amounts by which a column that counts time, such as tenure, would grow in `months`."""
    if not pd.api.types.is_float_dtype(values):
        return ()
    name = name_key(str(values.name))
    if is_date or re.search("day|recency", name):
        days = round(months * DAYS_IN_MONTH)
        return range(days + 2, days - 4, -1)
    return (months,) if values.nunique() > 12 or re.search("month|tenure|age$", name) else ()


def _counts(now: pd.Series, before: pd.Series, unit: str = "") -> pd.DataFrame:
    """Both months' customers, in groups cut on the two together."""
    if pd.api.types.is_float_dtype(now):
        grouping = Grouping.of(pd.concat([now, before]), 10, unit)
    else:
        grouping = Grouping.of(pd.concat([now.astype(object), before.astype(object)]), 30)
    size = len(grouping.names)
    counts = [np.bincount(grouping.codes(each), minlength=size) for each in (now, before)]
    return pd.DataFrame({"now": counts[0], "before": counts[1]}, grouping.names)


def _distance(now: pd.Series, before: pd.Series) -> tuple[float, bool]:
    """The population stability index less its bias, and whether it is statistically significant."""
    counts = _counts(now, before).to_numpy()
    counts = counts[counts.any(axis=1)] + 0.5
    new, old = (counts / counts.sum(axis=0)).T
    index = float((new - old) @ np.log(new / old))
    # Between samples of one population, index ÷ noise is chi-squared.
    noise, freedom = 1 / len(now) + 1 / len(before), max(len(counts) - 1, 1)
    return max(index - freedom * noise, 0), bool(index > noise * chdtri(freedom, FALSE_ALARM))


def _change(now: pd.Series, before: pd.Series, unit: str) -> str:
    """The average for a number whose blanks are steady, else the group that changed most."""
    if pd.api.types.is_float_dtype(now) and min(now.count(), before.count()) >= SMALLEST:
        new, old = now.mean(), before.mean()
        if np.isfinite([new, old]).all() and abs(now.isna().mean() - before.isna().mean()) < 0.05:
            return f"the average went from {figure(old)} to {figure(new)}{unit}"
    counts = _counts(now, before, unit)
    shares = (counts / counts.sum())[counts.sum(axis=1) >= SMALLEST]
    if shares.empty:
        return "too few customers to compare"
    most = int((shares["now"] - shares["before"]).abs().round(9).argmax())
    new, old = shares.iloc[most]
    return f"“{shares.index[most]}” went from {percent(old)} to {percent(new)} of customers"
