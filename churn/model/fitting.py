"""Fitting a recipe."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from churn.arrays import Floats
from churn.buckets import ParallelMap, on_threads
from churn.hashing import FOLDS
from churn.model.boosting import BinnedSample, Fold, Learner
from churn.model.calibration import intercept_for
from churn.model.ensemble import Ensemble
from churn.model.examples import Examples
from churn.model.recipe import Parameters, Recipe, Trial
from churn.model.sampling import sample_of
from churn.model.screening import shortlists

_UNTUNED: Parameters = {
    "learning_rate": 0.15,
    "max_depth": 4,
    "num_leaves": 12,
    "min_data_in_leaf": 20,
    "lambda_l2": 10.0,
    "feature_fraction": 0.5,
}


def fit(recipe: Recipe, examples: Examples, pmap: ParallelMap = on_threads) -> Ensemble:
    """The recipe on all the rows, which need not be those that it was tuned on."""
    return cross_fit(recipe, examples, pmap, folds=[None])[0]


def untuned_fit(examples: Examples, without: Fold = None) -> Ensemble:
    """LightGBM with fixed settings: the baseline that tuning has to match."""
    trial = Trial(number=0, parameters=_UNTUNED, trees=50, log_loss=0)
    recipe = Recipe(trials=(trial,), chosen=(0,), shares=(1.0,), rows=5_000)
    return cross_fit(recipe, examples, folds=[without])[0]


def cross_fit(
    recipe: Recipe,
    examples: Examples,
    pmap: ParallelMap = on_threads,
    folds: Sequence[Fold] = range(FOLDS),
) -> tuple[Ensemble, ...]:
    """An ensemble for each fold, fitted and calibrated on the other folds."""
    made = [each for each in recipe.constructed if set(each.sources) <= set(examples.inputs)]
    table = BinnedSample(sample_of(examples), shortlists(examples, folds, pmap)).plus(made)
    members = [recipe.trials[number] for number in recipe.chosen]
    jobs = [(fold, trial) for fold in folds for trial in members]
    grown = pmap(partial(_grow, table, recipe.rows), jobs)
    size = len(members)
    return tuple(
        _calibrated(recipe, table, fold, grown[i * size : (i + 1) * size])
        for i, fold in enumerate(folds)
    )


def _grow(table: BinnedSample, tuned_on: int, job: tuple[Fold, Trial]) -> tuple[list[str], Floats]:
    fold, trial = job
    learner = Learner(table, trial.parameters, fold)
    # Grow more trees than the trial did: more rows, and averaging, both reduce overfitting.
    learner.grow(round(1.15 * trial.trees * (len(table.rows(fold)) / tuned_on) ** 0.3))
    return learner.texts(), learner.scores() - table.sample.offset


def _calibrated(
    recipe: Recipe, table: BinnedSample, fold: Fold, grown: Sequence[tuple[list[str], Floats]]
) -> Ensemble:
    rows = table.rows(fold)
    weights: dict[str, float] = defaultdict(float)
    scores = np.zeros(len(rows))
    for share, (texts, own) in zip(recipe.shares, grown, strict=True):
        scores += recipe.calibration.slope * share * own
        # Trials that start from the same curves need only one copy of them.
        for text in texts:
            weights[text] += recipe.calibration.slope * share
    intercept = intercept_for(scores, table.examples.left[rows], table.examples.ip_weight[rows])
    return Ensemble(
        intercept=intercept + recipe.calibration.shift,
        features=table.features[fold],
        models=tuple(weights),
        weights=tuple(weights.values()),
    )
