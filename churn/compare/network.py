"""A network with one hidden layer, which grows until the validation error stops falling."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.utils.class_weight import compute_sample_weight

from churn.arrays import Mask
from churn.compare.cases import Matrix
from churn.evaluation.metrics import log_loss

_MOST_UNITS = 8
_STARTS = 3


def inner_split(left: Mask) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Three quarters to learn from, and one to choose by. Unshuffled, so customers stay whole."""
    learnt, held = next(StratifiedKFold(4).split(left, left))
    return learnt, held


class GrowingNetwork(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic units, a class-weighted error and a quasi-Newton optimiser."""

    def fit(self, terms: Matrix, left: Mask) -> Self:
        learnt, held = inner_split(left)
        weight = compute_sample_weight("balanced", left[held])
        units, least = 1, math.inf
        for size in range(1, _MOST_UNITS + 1):
            risk = _network(size, terms[learnt], left[learnt]).predict_proba(terms[held])[:, 1]
            if (error := log_loss(left[held], risk, weight)) >= least:
                break
            units, least = size, error
        self.network_ = _network(units, terms, left)
        # Balanced class weights fit a churn rate of one half. Shifting the intercept restores the
        # true risks, and moves the network's threshold from one half to the churn rate.
        self.threshold_ = float(left.mean())
        self.network_.intercepts_[-1] += math.log(self.threshold_ / (1 - self.threshold_))
        return self

    def predict_proba(self, terms: Matrix) -> Matrix:
        return np.asarray(self.network_.predict_proba(terms))


def _network(units: int, terms: Matrix, left: Mask) -> MLPClassifier:
    """The best of a few starts, as so small a network often settles in a poor minimum."""
    weight = compute_sample_weight("balanced", left)
    settings = {"activation": "logistic", "solver": "lbfgs", "alpha": 0.3, "max_iter": 150}
    starts = (MLPClassifier((units,), random_state=seed, **settings) for seed in range(_STARTS))
    fitted = (network.fit(terms, left, sample_weight=weight) for network in starts)
    return min(fitted, key=lambda network: network.loss_)
