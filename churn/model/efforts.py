"""What each value of `training.effort` lets the search spend."""

from typing import NamedTuple

from churn.settings import Effort


class Budget(NamedTuple):
    rows: int
    """The most rows to tune on."""


BUDGETS: dict[Effort, Budget] = {
    "quick": Budget(rows=40_000),
    "standard": Budget(rows=40_000),
    "thorough": Budget(rows=160_000),
}
