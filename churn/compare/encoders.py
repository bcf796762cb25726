"""Encoders that replace a category by a number learnt from the label."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from churn.arrays import Floats, Mask
from churn.compare.cases import Matrix

PRIOR_ROWS = 2
"""The m of (n · mean + m · global mean) ÷ (n + m)."""


class TargetMean(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Bayesian target encoding. A blank is a category, and an unseen one has no rows."""

    def fit(self, codes: Matrix, left: Mask) -> Self:
        self.leavers_, self.rows_ = int(left.sum()), len(left)
        self.counts_ = [
            pd.Series(left).groupby(column, dropna=False).agg(["sum", "size"]) for column in codes.T
        ]
        return self

    def transform(self, codes: Matrix) -> Matrix:
        seen = (
            counts.reindex(column, fill_value=0).to_numpy(float).T
            for counts, column in zip(self.counts_, codes.T, strict=True)
        )
        return np.column_stack([self._value(leavers, rows) for leavers, rows in seen])

    def _value(self, leavers: Floats, rows: Floats) -> Floats:
        return (leavers + PRIOR_ROWS * self.leavers_ / self.rows_) / (rows + PRIOR_ROWS)


class WeightOfEvidence(TargetMean):
    """The log of a category's share of leavers over its share of stayers."""

    def _value(self, leavers: Floats, rows: Floats) -> Floats:
        # Smoothed as the mean is, which keeps it finite and makes it 0 for an unseen category.
        rate = super()._value(leavers, rows)
        return np.log(rate / (1 - rate) * (self.rows_ - self.leavers_) / self.leavers_)


class LeaveOneOut(TargetMean):
    """Each row to learn from is encoded without itself, and without the rows after it.

    The mean of all other rows would be a little lower for each leaver than for each stayer in the
    same category, and a tree would read the label off it.
    """

    def fit_transform(self, codes: Matrix, left: Mask) -> Matrix:
        self.fit(codes, left)
        columns = []
        for column in codes.T:
            groups = pd.Series(left).groupby(column, dropna=False)
            leavers, rows = np.array([groups.cumsum() - left, groups.cumcount()], float)
            columns.append(self._value(leavers, rows))
        return np.column_stack(columns)
