"""Calibrating on all rows, where tuning saw a sample."""

import math
from collections.abc import Sequence

import numpy as np

from churn.arrays import Floats
from churn.buckets import ParallelMap
from churn.hashing import FOLDS
from churn.model.calibration import intercept_for, slope_for
from churn.model.ensemble import Ensemble
from churn.model.examples import Examples
from churn.model.fitting import cross_fit
from churn.model.recipe import Calibration, Recipe

_HELD_OUT_LEAVERS = 300
"""Enough to estimate optimism. Folds are left out in turn until they hold as many."""


def tuned_on_a_sample(recipe: Recipe, examples: Examples) -> bool:
    """Whether there are over twice the rows that a trial saw, enough to calibrate far better."""
    return bool(recipe.chosen) and len(examples) > 2 * recipe.rows


def fit_calibrated(recipe: Recipe, examples: Examples, pmap: ParallelMap) -> tuple[Ensemble, float]:
    """The recipe on all the rows, and the shift that customers whom it has not seen need."""
    rarer = min(examples.left.sum(), (~examples.left).sum())
    folds = min(FOLDS, math.ceil(FOLDS * _HELD_OUT_LEAVERS / max(rarer, 1)))
    left_out = range(folds if recipe.chosen else 0)
    ensembles = cross_fit(recipe, examples, pmap, folds=[None, *left_out])
    log_odds, *without = (each.log_odds(examples.inputs, len(examples)) for each in ensembles)
    calibration = optimism_correction(log_odds, without, examples) if without else Calibration()
    intercept = intercept_for(calibration.slope * log_odds, examples.left, examples.ip_weight)
    return ensembles[0].rescaled(calibration.slope, intercept), calibration.shift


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
