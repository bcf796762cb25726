"""The settings that a trial can have, and the fixed ones from which the search starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from churn.model.boosting import BinnedSample
from churn.model.recipe import Parameters
from churn.model.selection import MOST_PAIRS

Point = dict[str, Any]
"""A value for each of the search's dimensions."""
Space = dict[str, BaseDistribution]

_EITHER = CategoricalDistribution([False, True])
_ONE_HOT_UP_TO = 32
_FEW_PAIRS = 12


def _start(depth: int, leaf: int, l2: float, fraction: float, **flags: bool) -> Point:
    shape = {"max_depth": depth, "min_data_in_leaf": leaf}
    plain = dict.fromkeys(("extra_trees", "curves", "by_node", "one_hot", "selected"), False)
    return shape | {"lambda_l2": l2, "feature_fraction": fraction, "pairs": 0} | plain | flags


DEFAULT = _start(4, 10, 5.0, 0.6)
STARTS = (
    _start(14, 5, 0.1, 0.5),
    _start(4, 5, 5.0, 0.8, extra_trees=True),
    _start(3, 10, 30.0, 0.6, curves=True),
    _start(1, 10, 3.0, 0.5),
)
FURTHER_STARTS = (
    _start(8, 3, 2.0, 0.8, curves=True, extra_trees=True),
    _start(8, 10, 5.0, 0.4, curves=True),
    _start(12, 5, 0.1, 0.9, extra_trees=True),
    _start(8, 10, 1.0, 0.35, by_node=True),
)


def parameters_of(point: Point, pace: float = 1.0) -> Parameters:
    """Leaves and learning rate follow from the rest, which spares the search two dimensions."""
    own, depth = dict(point), point["max_depth"]
    if own.pop("by_node"):
        own["feature_fraction_bynode"] = own.pop("feature_fraction")
    if own.pop("one_hot"):
        own["max_cat_to_onehot"] = _ONE_HOT_UP_TO
    rate = max(0.15 * pace, 0.4 / depth * pace**0.5) * (1.4 if own["extra_trees"] else 1)
    leaves = min(2**depth, max(2, 5 * depth - 4))
    return own | {"num_leaves": leaves, "learning_rate": round(rate, 3)}


def feature_options(table: BinnedSample) -> dict[str, list[Any]]:
    """The ways of presenting the features that would make a difference to this table."""
    inputs, choices = table.examples.inputs, table.choices.values()
    codes = (np.unique(inputs[name][inputs[name] >= 0]) for name in table.examples.categories)
    pairs = max(len(choice.pairs) for choice in choices)
    options: dict[str, list[Any]] = {
        "pairs": [0, *[_FEW_PAIRS] * (pairs > 0), *[MOST_PAIRS] * (pairs > _FEW_PAIRS)],
        "selected": [False, *[True] * any(choice.useless for choice in choices)],
        "one_hot": [False, *[True] * any(3 < len(each) < _ONE_HOT_UP_TO for each in codes)],
    }
    return {name: values for name, values in options.items() if len(values) > 1}


def whole_space(options: Mapping[str, list[Any]]) -> Space:
    return {
        "max_depth": IntDistribution(1, 24, log=True),
        "min_data_in_leaf": IntDistribution(2, 200, log=True),
        "lambda_l2": FloatDistribution(0.01, 100, log=True),
        "feature_fraction": FloatDistribution(0.15, 1),
        **dict.fromkeys(("extra_trees", "curves", "by_node"), _EITHER),
        **{name: CategoricalDistribution(values) for name, values in options.items()},
    }


def space_around(start: Point) -> Space:
    """A few trials cannot cover every setting, but they can cover a neighbourhood."""
    depth, leaf = start["max_depth"], start["min_data_in_leaf"]
    return {
        "max_depth": IntDistribution(max(1, round(depth * 0.7)), round(depth * 1.5)),
        "min_data_in_leaf": IntDistribution(max(2, leaf // 3), leaf * 5, log=True),
        "lambda_l2": FloatDistribution(start["lambda_l2"] / 20, start["lambda_l2"] * 10, log=True),
        "feature_fraction": FloatDistribution(0.3, 1),
    }
