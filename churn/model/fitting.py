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
from churn.model.constructed import Constructed
from churn.model.ensemble import Ensemble
from churn.model.examples import Examples
from churn.model.recipe import FeatureChoice, Parameters, Recipe, Trial
from churn.model.sampling import sample_of
from churn.model.screening import shortlists
from churn.model.selection import consensus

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
    made = _possible(recipe.constructed, examples)
    table = BinnedSample(sample_of(examples), shortlists(examples, folds, pmap)).plus(made)
    table = table.choosing({fold: _choice_for(recipe, fold, examples) for fold in folds})
    members = [recipe.trials[number] for number in recipe.chosen]
    jobs = [(fold, trial) for fold in folds for trial in members]
    grown = pmap(partial(_grow, table, recipe), jobs)
    size = len(members)
    return tuple(
        _calibrated(recipe, table, fold, grown[i * size : (i + 1) * size])
        for i, fold in enumerate(folds)
    )


def _choice_for(recipe: Recipe, fold: Fold, examples: Examples) -> FeatureChoice:
    """The fold's own choice if it has one, with only the pairs that some chosen trial sees."""
    own = recipe.choices[fold] if fold in recipe.choices else consensus(recipe.choices.values())
    seen = max((recipe.trials[i].parameters.get("pairs", 0) for i in recipe.chosen), default=0)
    pairs = _possible(own.pairs[: int(seen)], examples)
    return own.model_copy(update={"pairs": pairs})


def _possible(features: Sequence[Constructed], examples: Examples) -> tuple[Constructed, ...]:
    return tuple(each for each in features if set(each.sources) <= set(examples.inputs))


def _grow(table: BinnedSample, recipe: Recipe, job: tuple[Fold, Trial]) -> tuple[list[str], Floats]:
    fold, trial = job
    rate = trial.parameters["learning_rate"] / recipe.slowdown
    learner = Learner(table, trial.parameters | {"learning_rate": rate}, fold)
    learner.grow(recipe.trees_for(trial, len(table.rows(fold))))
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
