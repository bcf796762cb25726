"""Ensemble selection: which trials to average, and how to calibrate their average."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from churn.arrays import Floats
from churn.model.calibration import intercept_for, losses, probability, slope_for
from churn.model.efforts import Budget
from churn.model.recipe import Calibration
from churn.model.validation import Labels, TrialResult

_MIN_LOG_LIKELIHOOD_RATIO = 5.0
"""By which scores must beat the base rate. It is high because the best of several trials is
optimistic, and because the folds share training rows, so their errors are correlated."""


def select_ensemble(
    results: Sequence[TrialResult], unseen: Labels, budget: Budget
) -> dict[int, float]:
    """Each chosen trial's weight, by greedy forward selection with replacement.

    Size is penalised, because every tree adds to the time that each customer's reasons take.
    """

    def cost(chosen: list[int]) -> float:
        size = sum(results[number].size for number in set(chosen))
        mean = sum(results[number].held_out for number in chosen) / len(chosen)
        return unseen.loss(np.asarray(mean)) * (1 + budget.size_penalty * size)

    chosen: list[int] = []
    for _ in range(budget.rounds):
        chosen = min(([*chosen, number] for number in range(len(results))), key=cost)
    return {number: count / budget.rounds for number, count in sorted(Counter(chosen).items())}


def blend_of(scores: Sequence[Floats], shares: Mapping[int, float]) -> Floats:
    return np.asarray(np.sum([share * scores[i] for i, share in shares.items()], axis=0))


def beats_base_rate(held_out: Floats, unseen: Labels) -> bool:
    """Whether the scores tell leavers from stayers at all. The test ignores row weights."""
    left, ones = unseen.left, np.ones(len(held_out))
    constant, fitted = (
        losses(scores + intercept_for(scores, left, ones), left).sum()
        for scores in (np.zeros(len(left)), held_out)
    )
    return bool(constant - fitted > _MIN_LOG_LIKELIHOOD_RATIO)


def calibration_of(held_out: Floats, unseen: Labels, learnt: Floats, seen: Labels) -> Calibration:
    slope = slope_for(held_out, *unseen)
    out_of_sample = intercept_for(slope * held_out, *unseen)
    in_sample = intercept_for(slope * learnt, *seen)
    held_out, learnt = slope * held_out + out_of_sample, slope * learnt + in_sample
    # The two intercepts differ by optimism (the model fits its own rows too well) and by sampling
    # error. So their difference is shrunk, the more so where the standard error dominates.
    optimism = max(0.0, 1 - seen.loss(learnt) / unseen.loss(held_out))
    risk = probability(held_out)
    standard_error = np.sqrt(np.sum((unseen.weight * (unseen.left - risk)) ** 2))
    standard_error /= np.sum(unseen.weight * risk * (1 - risk))
    kept = optimism**2 / (optimism**2 + standard_error**2)
    return Calibration(slope=slope, shift=(out_of_sample - in_sample) * float(kept))
