"""The ROC curve, and what can be read from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import betaincc

from churn.arrays import Floats, Mask


@dataclass(frozen=True)
class Roc:
    """The weight of leavers and of stayers at each distinct score, highest first."""

    leavers: Floats
    stayers: Floats
    step: NDArray[np.intp]
    """Each row's position in the other two."""

    @classmethod
    def of(cls, left: Mask, score: Floats, weight: Floats | None = None) -> "Roc":
        gone = np.asarray(left, float)
        weight = np.ones(len(gone)) if weight is None else weight
        _, step = np.unique(-np.asarray(score, float), return_inverse=True)
        leavers, stayers = (np.bincount(step, weight * each) for each in (gone, 1 - gone))
        return cls(leavers.astype(float), stayers.astype(float), step)

    @property
    def has_both(self) -> bool:
        return bool(self.leavers.any() and self.stayers.any())

    @property
    def auc(self) -> float:
        """One half where nobody left or nobody stayed, as there is nothing to tell apart."""
        if not self.has_both:
            return 0.5
        return float(np.average(_share_above(self.leavers), weights=self.stayers))

    def curve(self, points: int = 200) -> tuple[Floats, Floats]:
        """False and true positive rates, at even steps along the curve."""
        false, true = (
            np.r_[0, np.cumsum(each)] / (each.sum() or 1) for each in (self.stayers, self.leavers)
        )
        along = np.linspace(0, (false + true)[-1], points)
        return np.interp(along, false + true, false), np.interp(along, false + true, true)

    def influence(self, left: Mask) -> Floats:
        """How far a unit of each row's weight moves the AUC: DeLong's components."""
        auc = self.auc
        of_leaver = (1 - _share_above(self.stayers) - auc) / self.leavers.sum()
        of_stayer = (_share_above(self.leavers) - auc) / self.stayers.sum()
        return np.asarray(np.where(left, of_leaver[self.step], of_stayer[self.step]), float)

    def empc(
        self, value: float, incentive: float, contact_cost: float, alpha: float, beta: float
    ) -> float:
        # Isotonic blocks are the edges of the curve's convex hull. Each pays to contact
        # above a save rate of its own, so the integral over save rates is a sum over blocks.
        weight = self.leavers + self.stayers
        some = weight > 0
        hull = isotonic_regression(
            self.leavers[some] / weight[some], weights=weight[some], increasing=False
        )
        rate = hull.x[hull.blocks[:-1]]
        gain = rate * (value - incentive)
        cost = contact_cost + (1 - rate) * incentive
        pays = gain > cost
        least = cost[pays] / gain[pays]
        saved = alpha / (alpha + beta) * betaincc(alpha + 1, beta, least)
        profit = gain[pays] * saved - cost[pays] * betaincc(alpha, beta, least)
        return float(profit @ hull.weights[pays] / weight.sum())


def _share_above(weights: Floats) -> Floats:
    """The share of the weight that has a higher score, with half of what ties."""
    return (np.cumsum(weights) - weights / 2) / float(weights.sum())
