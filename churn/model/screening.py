"""Narrowing a wide file to the inputs that matter."""

from collections.abc import Sequence
from functools import partial

from churn.buckets import ParallelMap
from churn.model.boosting import BinnedSample, Fold, Learner
from churn.model.constructed import Feature
from churn.model.examples import Examples
from churn.model.recipe import Parameters
from churn.model.sampling import sample_of

_WIDE = 128
_KEPT = 80
_ROWS = 30_000
_TREES = 40
_SCREENING: Parameters = {
    "learning_rate": 0.2,
    "max_depth": 4,
    "num_leaves": 10,
    "min_data_in_leaf": 10,
    "lambda_l2": 10.0,
    "feature_fraction": 0.3,
}


def shortlists(
    examples: Examples, folds: Sequence[Fold], pmap: ParallelMap
) -> dict[Fold, tuple[Feature, ...]]:
    """The inputs for each fold's model: all of them, unless there are very many.

    Each fold chooses from the rows that it learns from. One choice for all would pick the noise
    that happens to fit the held-out rows, and make every figure measured on them optimistic.
    """
    everything: dict[Fold, tuple[Feature, ...]] = dict.fromkeys(folds, tuple(examples.inputs))
    if len(examples.inputs) <= _WIDE:
        return everything
    table = BinnedSample(sample_of(examples, _ROWS), everything)
    return dict(zip(folds, pmap(partial(_strongest, table), folds), strict=True))


def _strongest(table: BinnedSample, fold: Fold) -> tuple[Feature, ...]:
    learner = Learner(table, _SCREENING, fold)
    learner.grow(_TREES)
    gains = learner.importances("gain")
    kept = set(sorted(gains, key=lambda name: -gains[name])[:_KEPT])
    return tuple(name for name in gains if name in kept)
