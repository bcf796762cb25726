"""From the trials' held-out scores to one calibrated average, or to none."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from churn.arrays import Floats
from churn.model.calibration import intercept_for, losses, probability, slope_for
from churn.model.recipe import Calibration
from churn.model.validation import Attempt, Outcomes

_VOTES = 4
_PRICE = 1.5e-7
"""The share of the loss that a model must remove for each of its trees × leaves × depth."""
_CONVINCING = 5.0
"""The log of the likelihood ratio by which scores must beat one rate for all. It is high because
the best of several trials is lucky, and folds that learn from each other are lucky together."""


def select_ensemble(attempts: Sequence[Attempt], unseen: Outcomes) -> dict[int, float]:
    """Each elected trial's share. Every vote goes to the one that most improves the average.

    Each customer's reasons cost time in every tree, so a model has to earn its size.
    """

    def cost(votes: list[int]) -> float:
        size = sum(
            each.trees * each.parameters["num_leaves"] * each.parameters["max_depth"]
            for each in (attempts[number] for number in set(votes))
        )
        mean = np.mean([attempts[number].held_out for number in votes], axis=0)
        return unseen.loss(mean) * (1 + _PRICE * size)

    votes: list[int] = []
    for _ in range(_VOTES):
        votes = min(([*votes, number] for number in range(len(attempts))), key=cost)
    return {number: count / _VOTES for number, count in sorted(Counter(votes).items())}


def beats_base_rate(held_out: Floats, unseen: Outcomes) -> bool:
    """Whether the scores tell leavers from stayers at all. Each row is one piece of evidence."""
    left, once = unseen.left, np.ones(len(held_out))
    flat, fitted = (
        losses(scores + intercept_for(scores, left, once), left).sum()
        for scores in (np.zeros(len(left)), held_out)
    )
    return bool(flat - fitted > _CONVINCING)


def calibration_of(
    held_out: Floats, unseen: Outcomes, learnt: Floats, seen: Outcomes
) -> Calibration:
    slope = slope_for(held_out, *unseen)
    outside = intercept_for(slope * held_out, *unseen)
    inside = intercept_for(slope * learnt, *seen)
    held_out, learnt = slope * held_out + outside, slope * learnt + inside
    # The two intercepts differ because the model flatters its own rows, and by the luck of which
    # leavers were held out. The more flattery and the less luck, the more of the gap is believed.
    flattery = max(0.0, 1 - seen.loss(learnt) / unseen.loss(held_out))
    risk = probability(held_out)
    luck = np.sqrt(np.sum((unseen.weight * (unseen.left - risk)) ** 2))
    luck /= np.sum(unseen.weight * risk * (1 - risk))
    believed = flattery**2 / (flattery**2 + luck**2)
    return Calibration(slope=slope, shift=(outside - inside) * float(believed))
