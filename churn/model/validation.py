"""Trying settings on held-out folds, with early stopping."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Mask
from churn.hashing import FOLDS
from churn.model.boosting import BinnedSample, Fold, Learner
from churn.model.calibration import losses
from churn.model.examples import Examples
from churn.model.recipe import Parameters

_STEP = 8
_MIN_IMPROVEMENT = 6e-4
"""The share of the loss that the last few steps must remove for growing to go on."""


@dataclass(frozen=True)
class TrialResult:
    parameters: Parameters
    trees: int
    log_loss: float
    pruned: bool
    held_out: Floats
    """The log-odds of `Labels.held_out`."""
    learnt: Floats
    """The log-odds of the rows that the first fold's model learnt from."""
    work: float
    """The sum of `work_of` over the trees that were grown: a repeatable measure of CPU time."""

    @property
    def size(self) -> float:
        """Trees × leaves × depth, to which the time for a customer's reasons is proportional."""
        return self.trees * self.parameters["num_leaves"] * self.parameters["max_depth"]


def folds_for(examples: Examples, held_out: int) -> list[int]:
    """Just enough folds to hold out so many rows. Each leaves both outcomes to learn from."""
    folds, left = examples.folds, examples.left
    usable = [
        fold
        for fold in range(FOLDS)
        if (folds == fold).any() and len(np.unique(left[folds != fold])) == 2
    ]
    return usable[: math.ceil(held_out * FOLDS / max(len(left), 1))]


class Labels(NamedTuple):
    left: Mask
    weight: Floats
    """How many customers each row counts as."""

    @classmethod
    def of(cls, table: BinnedSample, rows: NDArray[np.intp]) -> "Labels":
        return cls(table.examples.left[rows], table.examples.ip_weight[rows])

    @classmethod
    def held_out(cls, table: BinnedSample) -> "Labels":
        """The labels of the table's folds, one fold after another."""
        return cls.of(table, np.concatenate([table.rows(fold, True) for fold in table.features]))

    def loss(self, log_odds: Floats) -> float:
        return float(np.sum(losses(log_odds, self.left) * self.weight) / self.weight.sum())

    def gain(self, before: Floats, after: Floats) -> float:
        """The standard errors by which the log-odds `after` lower the loss."""
        saved = self.weight * (losses(before, self.left) - losses(after, self.left))
        return float(saved.sum() / (np.sqrt(np.sum(saved**2)) or 1))


def work_of(table: BinnedSample, parameters: Parameters, fold: Fold) -> float:
    """What one tree costs: its rows × its features, and about twenty more for the gradients."""
    return len(table.rows(fold)) * (20 + sum(map(bool, table.columns(fold, parameters))))


def run_trial(
    table: BinnedSample, parameters: Parameters, most_trees: int, to_beat: float = math.inf
) -> TrialResult:
    """Grows every fold's model in step, so that no fold picks its own number of trees."""
    learners = [Learner(table, parameters, fold, watch=True) for fold in table.features]
    labels = Labels.held_out(table)
    curve: list[float] = []
    pruned = False
    for trees in range(_STEP, most_trees + 1, _STEP):
        for learner in learners:
            learner.grow(_STEP)
        scores = np.concatenate([learner.scores(held_out=True) for learner in learners])
        loss = labels.loss(scores)
        if loss < min(curve, default=math.inf):
            best = trees, loss, scores, learners[0].scores()
        curve.append(loss)
        patience = max(2, len(curve) // 4)  # A long, slow descent has longer plateaus.
        if len(curve) > patience:
            progress = min(curve[:-patience]) - min(curve)
            if progress < _MIN_IMPROVEMENT * loss:
                break
            # Progress only slows, so its present pace bounds what more trees could bring.
            if pruned := loss - progress * 2 * trees / (patience * _STEP) > to_beat:
                break
    work = trees * sum(work_of(table, parameters, fold) for fold in table.features)
    trees, loss, held_out, learnt = best
    return TrialResult(parameters, trees, loss, pruned, held_out, learnt, work)
