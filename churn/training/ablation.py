"""The held-out risks of a model that is fitted again without a protected attribute."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from churn.arrays import Floats
from churn.buckets import ParallelMap
from churn.model.calibration import intercept_for, probability, slope_for
from churn.model.examples import Examples
from churn.model.fitting import cross_fit
from churn.model.recipe import Recipe
from churn.scoring.model import Model


def risks_without(
    protected: Mapping[str, str | None],
    model: Model,
    recipe: Recipe,
    learnt: Examples | None,
    held: Examples,
    log_odds: Floats,
    pmap: ParallelMap,
) -> dict[str, Floats]:
    """By each protected column that the model reads. With nothing `learnt`, it is by folds.

    Columns of one attribute, such as `age` and `senior`, go together: one would stand in for the
    other. `log_odds` are the whole model's for the `held` rows.
    """
    attributes = {name: attribute or name for name, attribute in protected.items()}
    read = [name for name in model.columns if name in attributes]
    risks = {}
    for attribute in {attributes[name] for name in read}:
        features = model.pipeline.features
        kept = {n for n, (column, _) in features.items() if attributes.get(column) != attribute}
        scores = np.zeros(len(held))
        if kept and learnt:
            (ensemble,) = cross_fit(recipe, _only(learnt, kept), pmap, folds=[None])
            scores = ensemble.log_odds(held.inputs, len(held))
        elif kept:
            for fold, ensemble in enumerate(cross_fit(recipe, _only(held, kept), pmap)):
                rows = held.take(held.folds == fold)
                scores[held.folds == fold] = ensemble.log_odds(rows.inputs, len(rows))
        risks[attribute] = _calibrated_alike(scores, probability(log_odds), held.ip_weight)
    return {name: risks[attributes[name]] for name in read}


def _only(examples: Examples, kept: set[str]) -> Examples:
    inputs = {name: values for name, values in examples.inputs.items() if name in kept}
    categories, plain = examples.categories & kept, examples.plain & kept
    return replace(examples, inputs=inputs, categories=categories, plain=plain)


def _calibrated_alike(scores: Floats, risks: Floats, weight: Floats) -> Floats:
    """Platt scaling against the whole model's risks, so that no held-out outcome is used."""
    twice, left = np.tile(scores, 2), np.repeat([True, False], len(scores))
    weight = np.concatenate([weight * risks, weight * (1 - risks)])
    slope = slope_for(twice, left, weight)
    return probability(slope * scores + intercept_for(slope * twice, left, weight))
