"""The labelled rows of a comparison, and the folds that every method shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Mask
from churn.buckets import EVERYONE, on_threads
from churn.data.features.pipeline import Pipeline
from churn.data.outcomes.timeline import Timeline
from churn.errors import UsageError
from churn.evaluation.heldout import LabelledScores
from churn.hashing import Keys, draw
from churn.model.examples import Examples
from churn.months import Month
from churn.settings import Effort, Settings
from churn.training.rows import gather

FOLDS = 10
MOST_ROWS = 100_000

Matrix = NDArray[np.float64]
"""A row for each case and a column for each input. A blank is NaN, and a category is its code."""
Valuer = Callable[[Mapping[Month, Keys]], Floats | None]
"""Each customer's own value, for each month's sorted keys in turn."""


@dataclass(frozen=True)
class Input:
    name: str
    """As the report shows it."""
    categories: tuple[str, ...] | None = None
    """The common categories, in the order of their codes; None for a number."""


@dataclass(frozen=True)
class Cases:
    """In the order of their people's keys, so that the first rows are a random sample."""

    examples: Examples
    inputs: tuple[Input, ...]
    folds: NDArray[np.intp]
    months: int
    snapshot: bool
    excluded: dict[str, str]
    sampled: bool
    """Whether these are only some of the customers."""
    effort: Effort
    """Of the monthly model's search."""
    value: Floats | None
    """Each row's own, which every method shares. None where all have the same."""

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def left(self) -> Mask:
        return self.examples.left

    @property
    def categorical(self) -> tuple[bool, ...]:
        return tuple(each.categories is not None for each in self.inputs)

    def matrix(self) -> Matrix:
        values = np.column_stack(list(self.examples.inputs.values())).astype(float)
        return np.where(np.isfinite(values), values, np.nan)

    def take(self, rows: Mask | NDArray[np.intp]) -> "Cases":
        value = None if self.value is None else self.value[rows]
        return replace(self, examples=self.examples.take(rows), folds=self.folds[rows], value=value)

    def sample(self, most: int | None) -> "Cases":
        return self.take(np.arange(len(self))[:most])

    def heldout(self, probability: Floats) -> LabelledScores:
        examples = self.examples
        return LabelledScores(
            probability, self.left, examples.ip_weight, examples.people, self.value
        )


def cases_of(
    timeline: Timeline, settings: Settings, folds: int = FOLDS, valuer: Valuer | None = None
) -> Cases:
    """The rows and inputs that the monthly model would learn from, after the same leak guard."""
    most = min(settings.training.max_rows, MOST_ROWS)
    training = settings.training.model_copy(update={"max_rows": most})
    rows = gather(timeline, settings.model_copy(update={"training": training}), on_threads)
    keys, people = rows.examples.keys, rows.examples.people
    order = np.lexsort((rows.examples.left, -rows.ages, keys, people))
    examples = rows.examples.take(order)
    by_month = {each.rows.month: each.keys for each in rows.all_months[len(rows.older) :]}
    value = valuer(by_month) if valuer else None
    return Cases(
        examples=examples,
        inputs=tuple(_input(rows.pipeline, name) for name in examples.inputs),
        folds=deal(examples.people, examples.left, folds),
        months=len(rows.months),
        snapshot=timeline.snapshot,
        excluded=rows.excluded,
        sampled=any(each.bucket != EVERYONE for each in rows.months),
        effort=settings.training.effort,
        value=None if value is None else value[order],
    )


def deal(keys: Keys, left: Mask, folds: int = FOLDS) -> NDArray[np.intp]:
    """Each row's fold. Folds are stratified by outcome, and a person's rows share one."""
    customers, owner = np.unique(keys, return_inverse=True)
    if len(customers) < folds:
        raise UsageError(
            f"The file has only {len(customers)} different customers, too few for {folds} folds. "
            "If it has an id column, name it with --id."
        )
    order = np.lexsort((draw(customers, "compare"), -np.bincount(owner, left)))
    return (np.argsort(order) % folds)[owner]


def _input(pipeline: Pipeline, name: str) -> Input:
    column, form = pipeline.features[name]
    if form != "level":
        return Input(f"{column} ({form})")
    if pipeline.types[column] == "category":
        return Input(column, tuple(pipeline.categories[column].values()))
    return Input(f"{column} (days ago)" if pipeline.types[column] == "date" else column)
