"""Probabilities for rows whose outcomes the model never saw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Mask
from churn.hashing import Keys, draw


@dataclass(frozen=True)
class LabelledScores:
    probability: Floats
    left: Mask
    ip_weight: Floats
    """The inverse propensity weight: how many customers a row counts as. Over 1 for a control."""
    keys: Keys
    """A person's rows share a key, so that intervals and bootstraps count them as one draw."""
    value: Floats | None = None
    """Each customer's own value. None where all have the same."""

    def __len__(self) -> int:
        return len(self.left)

    @property
    def churn_rate(self) -> float:
        return float(np.average(self.left, weights=self.ip_weight))

    def take(self, rows: NDArray[np.intp]) -> "LabelledScores":
        value = None if self.value is None else self.value[rows]
        return LabelledScores(
            self.probability[rows], self.left[rows], self.ip_weight[rows], self.keys[rows], value
        )

    @cached_property
    def ranked(self) -> "LabelledScores":
        """The same rows, riskiest first, with ties in the order of a hash."""
        order = np.lexsort((draw(self.keys, "tie"), -self.probability))
        return LabelledScores(
            self.probability[order].astype(float),
            self.left[order].astype(bool),
            self.ip_weight[order].astype(float),
            self.keys[order],
            None if self.value is None else self.value[order],
        )
