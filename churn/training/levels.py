"""The level of churn in each past month, given its customers, and its forecast."""

from collections.abc import Mapping

import numpy as np

from churn.arrays import Floats
from churn.model.calibration import intercept_for, probability
from churn.model.ensemble import Ensemble
from churn.months import Month
from churn.survival.level import UNKNOWN_CUSTOMERS, Level, Reading, forecast_level
from churn.survival.records import ChurnRate
from churn.training.rows import TrainingSet

_SHORT_HISTORY = 0.05
"""The extra standard error, in log-odds, of a month that has less history than the others."""


def level_ahead(
    ensemble: Ensemble,
    rows: TrainingSet,
    kept: Mapping[Month, ChurnRate],
    first: Month,
    horizon: int,
    optimism: float,
) -> Level:
    """The intercept that the ensemble needs in each month from `first` on.

    Rows that it has not seen need `optimism` more than those that it has.
    """
    months, seen = rows.all_months, {each.month for each in rows.months}
    longest = max(each.rows.history for each in months)
    # The model has not learnt what the first months' short histories mean, so it cannot score them.
    scored = [each for each in months if each.rows.history == longest or each.rows.month in seen]
    scores = [ensemble.log_odds(each.inputs, len(each.people)) for each in scored]
    readings = {}
    for each, log_odds in zip(scored, scores, strict=True):
        left, weight = each.rows.left, each.rows.ip_weight
        intercept = intercept_for(log_odds, left, weight)
        # Near the usual level, or a month with no leavers would seem to be known exactly.
        risk = probability(log_odds + np.clip(intercept, -0.5, 0.5))
        variance = weight * risk * (1 - risk)
        extra = (each.rows.history < longest) * _SHORT_HISTORY**2
        readings[each.rows.month] = Reading(
            intercept + optimism * (each.rows.month in seen),
            weight @ variance / variance.sum() ** 2 + extra,
        )
    for month, rate in {**kept, **{each.rows.month: each.rate for each in months}}.items():
        if month < scored[-1].rows.month and month not in readings:
            readings[month] = _from_rate(rate, scores[0], scored[0].rows.ip_weight)
    return forecast_level(readings, first, horizon)


def _from_rate(rate: ChurnRate, log_odds: Floats, weight: Floats) -> Reading:
    """As if the month's customers had been like these."""
    share = rate.within_horizon
    both = np.repeat([True, False], len(weight))
    weights = np.concatenate([weight * share, weight * (1 - share)])
    variance = 1 / (rate.customers * share * (1 - share) + 0.5) + UNKNOWN_CUSTOMERS**2
    return Reading(intercept_for(np.tile(log_odds, 2), both, weights), variance)
