"""Naive Bayes for a mix of numbers and categories."""

from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from churn.arrays import Mask
from churn.compare.cases import Matrix


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Bernoulli for indicators and Gaussian for the rest: a rare indicator's Gaussian dominates."""

    def fit(self, terms: Matrix, left: Mask) -> Self:
        indicators = np.isin(terms, (0, 1)).all(axis=0)
        self.prior_ = np.log([1 - left.mean(), left.mean()])
        self.parts_ = [
            (columns, kind().fit(terms[:, columns], left))
            for columns, kind in ((indicators, BernoulliNB), (~indicators, GaussianNB))
            if columns.any()
        ]
        return self

    def predict_proba(self, terms: Matrix) -> Matrix:
        log_likelihood = sum(
            part.predict_joint_log_proba(terms[:, columns]) - self.prior_
            for columns, part in self.parts_
        )
        return np.asarray(softmax(self.prior_ + log_likelihood, axis=1))
