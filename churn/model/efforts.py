"""What each value of `training.effort` lets the search spend. Nothing here is a time."""

import math
from typing import NamedTuple

from churn.settings import Effort

_HIGHEST_PENALTY = 1.5e-7


class Budget(NamedTuple):
    wide: bool
    """Whether the search may leave the best start's neighbourhood, and choose among features."""
    trials: int
    """The most trials."""
    patience: int
    """The search ends after this many of TPE's trials without a gain."""
    work: float
    """In `work_of`'s units, of which a core does about 5e8 a second. Beyond this much, TPE stops,
    and the final fit is not slowed down."""
    rows: int
    """The most rows to tune on."""
    held_out: int
    """The rows that a trial should be tested on, which decides how many folds it uses."""
    trees: int
    """The most trees of a trial."""
    rounds: int
    """Of blending."""
    size_penalty: float
    """The share of the loss that a model must remove for each of its trees × leaves × depth."""
    slowdown: float
    """The most by which the final fit divides the learning rate, and multiplies the trees."""

    def for_rows(self, rows: int) -> "Budget":
        """The more customers there are, the more a tree costs to fit and to explain."""
        penalty = min(self.size_penalty * max(rows / 40_000, 1), _HIGHEST_PENALTY)
        return self._replace(size_penalty=penalty)


BUDGETS: dict[Effort, Budget] = {
    "quick": Budget(
        wide=False,
        trials=8,
        patience=3,
        work=math.inf,
        rows=40_000,
        held_out=3_000,
        trees=400,
        rounds=4,
        size_penalty=_HIGHEST_PENALTY,
        slowdown=1,
    ),
    "standard": Budget(
        wide=True,
        trials=60,
        patience=8,
        work=1.5e10,
        rows=160_000,
        held_out=10_000,
        trees=800,
        rounds=8,
        size_penalty=1.5e-8,
        slowdown=2,
    ),
    "thorough": Budget(
        wide=True,
        trials=200,
        patience=50,
        work=6e10,
        rows=400_000,
        held_out=40_000,
        trees=2_000,
        rounds=12,
        size_penalty=1.5e-9,
        slowdown=4,
    ),
}
