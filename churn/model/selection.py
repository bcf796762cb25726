"""What each fold's trials may add to their features, and what they may leave out.

A fold chooses from its own training rows alone, so its held-out rows can judge the choice.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from churn.arrays import Floats, Inputs, Values
from churn.buckets import ParallelMap
from churn.model.boosting import BinnedSample, Fold, Learner
from churn.model.calibration import losses
from churn.model.constructed import Constructed, values_of
from churn.model.discovery import is_quantity
from churn.model.recipe import FeatureChoice, Parameters
from churn.model.validation import folds_for

MOST_PAIRS = 30
_STRONGEST = 8
_ROWS = 20_000
_ROWS_FOR_RANKS = 2_000
_NEAR_COPY = 0.95
"""The rank correlation above which a pair is only one of its sources under another name."""
_MIN_Z = 1.0
"""The standard errors by which a useful feature lowers the held-out loss."""
_YOUNG: Parameters = {
    "learning_rate": 0.3,
    "max_depth": 4,
    "num_leaves": 12,
    "min_data_in_leaf": 10,
    "lambda_l2": 5.0,
    "feature_fraction": 0.8,
}
_RANKING = _YOUNG | {"learning_rate": 0.2, "max_depth": 8, "feature_fraction": 0.3}


def choose_features(table: BinnedSample, trees: int, pmap: ParallelMap) -> dict[int, FeatureChoice]:
    """`trees` is how many the default settings needed, which tells how much there is to learn."""
    folds = [fold for fold in table.features if fold is not None]
    return dict(zip(folds, pmap(partial(_choose, table, trees), folds), strict=True))


def consensus(choices: Collection[FeatureChoice]) -> FeatureChoice:
    """For a model of another fold, or of all rows: the best-placed pairs, and a majority's vote."""
    points: Counter[Constructed] = Counter()
    for choice in choices:
        points.update({pair: MOST_PAIRS - place for place, pair in enumerate(choice.pairs)})
    votes = Counter(feature for choice in choices for feature in choice.useless)
    return FeatureChoice(
        pairs=tuple(pair for pair, _ in points.most_common(MOST_PAIRS)),
        useless=tuple(feature for feature, count in votes.items() if count > len(choices) / 2),
    )


def _choose(table: BinnedSample, trees: int, fold: Fold) -> FeatureChoice:
    # Rows are in the order of their keys, so the first of them are a random sample.
    own = replace(table.sample, examples=table.examples.take(table.rows(fold)[:_ROWS]))
    features, inner = table.features[fold], folds_for(own.examples, _ROWS // 2)
    if not inner:
        return FeatureChoice()
    savings = _savings(BinnedSample(own, dict.fromkeys(inner, features)), min(trees // 2, 50))
    totals, errors = savings.sum(axis=0), np.sqrt(np.sum(savings**2, axis=0))
    weak = [each for i, each in enumerate(features) if totals[i] <= _MIN_Z * errors[i]]
    # A feature with one value has had no test. It may be filled in the month that a refit adds.
    useless = [each for each in weak if len(np.unique(values_of(each, own.examples.inputs))) > 1]
    numbers = {
        name: own.examples.inputs[name][:_ROWS_FOR_RANKS]
        for name in (features[i] for i in np.argsort(-totals, kind="stable"))
        if isinstance(name, str) and name in own.examples.plain
    }
    pool = [pair for pair in _pairs(numbers) if pair not in features]
    learner = Learner(BinnedSample(own, {None: (*features, *pool)}), _RANKING, None)
    learner.grow(min(trees, 120) if pool else 0)
    splits = learner.importances("split")
    pairs = sorted(filter(splits.get, pool), key=lambda pair: -splits[pair])
    return FeatureChoice(pairs=tuple(pairs[:MOST_PAIRS]), useless=tuple(useless))


def _savings(table: BinnedSample, trees: int) -> Floats:
    """By held-out row and feature, how far the loss would rise without the feature's SHAP value."""
    from churn.model.kernel.forest import Forest

    savings = []
    for fold, features in table.features.items():
        learner = Learner(table, _YOUNG, fold, watch=True)
        learner.grow(trees)
        held = table.examples.take(table.rows(fold, held_out=True))
        columns = [values_of(feature, held.inputs) for feature in features]
        shap = Forest(learner.texts(), [1.0]).contributions(columns, threads=1)
        scores = learner.scores(held_out=True)[:, None] - table.sample.offset
        left = held.left[:, None]
        savings.append(held.weight[:, None] * (losses(scores - shap, left) - losses(scores, left)))
    return np.concatenate(savings)


def _pairs(numbers: Inputs) -> Iterator[Constructed]:
    """Differences, ratios and products of the first few quantities among `numbers`.

    Near copies of a source are left out, as the other source would get half of their reasons.
    """
    strongest = [name for name, values in numbers.items() if is_quantity(values)][:_STRONGEST]
    for sources in combinations(strongest, 2):
        for operation in ("difference", "ratio", "product"):
            pair = Constructed(operation=operation, sources=sources)
            values = values_of(pair, numbers)
            known = np.isfinite(values)
            if is_quantity(values) and not any(
                _rank_correlation(values[known], numbers[name][known]) > _NEAR_COPY
                for name in sources
            ):
                yield pair


def _rank_correlation(first: Values, second: Values) -> float:
    """Spearman's, without its sign. A constant gets 1, as it too adds nothing to a pair."""
    if np.ptp(second) == 0:
        return 1.0
    ranks = [np.searchsorted(np.sort(values), values) for values in (first, second)]
    return abs(float(np.asarray(np.corrcoef(ranks))[0, 1]))
