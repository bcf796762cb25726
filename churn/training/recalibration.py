"""Calibrating on all rows, where tuning saw a sample, and following a base rate that moves."""

import math
from collections.abc import Sequence

import numpy as np

from churn.arrays import Floats
from churn.buckets import ParallelMap
from churn.hashing import FOLDS
from churn.model.calibration import intercept_for, probability, slope_for
from churn.model.ensemble import Ensemble
from churn.model.examples import Examples
from churn.model.fitting import cross_fit
from churn.model.recipe import Calibration, Recipe
from churn.training.rows import TrainingSet

_HELD_OUT_LEAVERS = 300
"""Enough to estimate optimism. Folds are left out in turn until they hold as many."""
_SHORT_HISTORY = 0.05
"""The extra standard error, in log-odds, of a month that has less history than the others."""


def tuned_on_a_sample(recipe: Recipe, examples: Examples) -> bool:
    """Whether there are over twice the rows that a trial saw, enough to calibrate far better."""
    return bool(recipe.chosen) and len(examples) > 2 * recipe.rows


def fit_forecast(recipe: Recipe, rows: TrainingSet, pmap: ParallelMap) -> Ensemble:
    """The recipe on all the rows, calibrated for customers and a month that it has not seen."""
    examples = rows.examples
    rarer = min(examples.left.sum(), (~examples.left).sum())
    folds = min(FOLDS, math.ceil(FOLDS * _HELD_OUT_LEAVERS / max(rarer, 1)))
    left_out = range(folds if recipe.chosen else 0)
    ensembles = cross_fit(recipe, examples, pmap, folds=[None, *left_out])
    log_odds, *without = (each.log_odds(examples.inputs, len(examples)) for each in ensembles)
    calibration = optimism_correction(log_odds, without, examples) if without else Calibration()
    level = _level(calibration.slope * log_odds, rows)
    return ensembles[0].rescaled(calibration.slope, level + calibration.shift)


def optimism_correction(
    log_odds: Floats, without: Sequence[Floats], examples: Examples
) -> Calibration:
    """The calibration that new rows need, for a model that was fitted to all of `examples`.

    `without[k]` is from a model that left out fold k. Those folds' rows are scored both in sample
    and out of sample. The rows are the same, so sampling error cancels and optimism remains.
    """
    left, weight, fold = examples.left, examples.ip_weight, examples.folds
    held = fold < len(without)
    unseen, seen = np.choose(fold, without, mode="clip")[held], log_odds[held]
    known = left[held], weight[held]
    slope = slope_for(log_odds, left, weight) + slope_for(unseen, *known) - slope_for(seen, *known)
    shift = intercept_for(slope * unseen, *known) - intercept_for(slope * seen, *known)
    return Calibration(slope=slope, shift=shift)


def cross_calibrate(
    ensembles: Sequence[Ensemble], log_odds: Floats, examples: Examples
) -> tuple[tuple[Ensemble, ...], Floats]:
    """Each fold's ensemble and held-out log-odds, calibrated on the other folds' rows."""
    folds, calibrated, fitted = examples.folds, log_odds.copy(), []
    for fold, ensemble in enumerate(ensembles):
        others = folds != fold
        scores, known = log_odds[others], (examples.left[others], examples.ip_weight[others])
        slope = slope_for(scores, *known)
        offset = intercept_for(slope * scores, *known)
        calibrated[folds == fold] = slope * log_odds[folds == fold] + offset
        fitted.append(ensemble.rescaled(slope, offset))
    return tuple(fitted), calibrated


def _level(log_odds: Floats, rows: TrainingSet) -> float:
    """The intercept that matches predicted churn to the current rate, as the months estimate it."""
    left, weight = rows.examples.left, rows.examples.ip_weight
    log_odds = log_odds + (overall := intercept_for(log_odds, left, weight))
    longest, readings, variances = max(each.history for each in rows.months), [], []
    for month, age in zip(rows.months, np.unique(rows.ages)[::-1], strict=True):
        own = rows.ages == age
        readings.append(intercept_for(log_odds[own], left[own], weight[own]))
        risk = probability(log_odds[own])
        variance = weight[own] * risk * (1 - risk)
        sampling_variance = weight[own] @ variance / variance.sum() ** 2
        variances.append(sampling_variance + (month.history < longest) * _SHORT_HISTORY**2)
    return overall + current_level(np.array(readings), np.array(variances))


def current_level(readings: Floats, variances: Floats) -> float:
    """The current level of a random walk, from monthly readings and their variances (Kalman).

    The walk's own variance is the part of the readings' monthly changes that sampling error cannot
    explain. So a steady rate is averaged over all months, and a moving one follows the newest.
    """
    margin = 1 + 2 * np.sqrt(2 / max(len(readings) - 1, 1))  # Two standard errors of a variance.
    excess = np.diff(readings) ** 2 - (variances[1:] + variances[:-1]) * margin
    walk_variance = max(float(excess.mean()), 0) if len(excess) else 0
    level, level_variance = readings[0], variances[0]
    for reading, variance in zip(readings[1:], variances[1:], strict=True):
        gain = (level_variance + walk_variance) / (level_variance + walk_variance + variance)
        level, level_variance = level + gain * (reading - level), gain * variance
    return float(level)
