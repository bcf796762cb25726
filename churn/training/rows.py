"""The rows to learn from: customers who were still there, and whether they then left."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Inputs, Values
from churn.buckets import Bucket, ParallelMap, sample
from churn.data.features.clocks import Clock, find_clocks, steadiest
from churn.data.features.leaks import all_leaks
from churn.data.features.panel import Panel, in_groups, load_panel
from churn.data.features.pipeline import Pipeline, learn_pipeline
from churn.data.outcomes.contacts import ip_weights
from churn.data.outcomes.known import FEWEST, older_months, training_months
from churn.data.outcomes.sources import LEAVER, UNKNOWN, labels, outcomes, source_of
from churn.data.outcomes.timeline import Timeline
from churn.data.outcomes.treatment import treatment_weights
from churn.data.reading.accounts import person_keys
from churn.data.reading.schema import LEFT, Type
from churn.errors import NothingToLearn
from churn.hashing import KEY, Keys
from churn.model.examples import Examples
from churn.months import Month, ordinal, shift
from churn.settings import Settings
from churn.spelling import name_key
from churn.survival.records import ChurnRate
from churn.training.protected import barred

HALF_LIFE_MONTHS = 6
MOST_CELLS = 100_000_000
"""Rows × inputs, which bounds memory on wide files."""
_OLDER_ROWS = 30_000
"""The most rows from each month before the window."""


@dataclass(frozen=True)
class MonthRows:
    """The rows of one month that have a known outcome and were left alone."""

    month: Month
    bucket: Bucket
    history: int
    """How many months back its customers' history reaches."""
    rows: NDArray[np.intp]
    left: NDArray[np.bool_]
    ip_weight: NDArray[np.float64]
    fit_weight: NDArray[np.float64]
    """The weight in fitting. This month's offers depend only on the features, so they need none.
    A later offer goes only to those who stayed, so its controls are weighted up for its targets."""


@dataclass(frozen=True)
class MonthExamples:
    rows: MonthRows
    inputs: Inputs
    keys: Keys
    people: Keys

    @property
    def rate(self) -> ChurnRate:
        share = np.average(self.rows.left, weights=self.rows.ip_weight)
        return ChurnRate(customers=len(self.keys), within_horizon=round(share, 6))


@dataclass(frozen=True)
class TrainingSet:
    months: list[MonthRows]
    examples: Examples
    ages: NDArray[np.intp]
    """For each example, the months between it and the newest. The oldest come first."""
    pipeline: Pipeline
    excluded: dict[str, str]
    older: list[MonthExamples]
    """Samples of the months before the window. They show seasons, and how long customers stay."""

    @property
    def all_months(self) -> list[MonthExamples]:
        """Oldest first."""
        months, first = list(self.older), 0
        for rows in self.months:
            own = self.examples.take(slice(first, first := first + len(rows.rows)))
            months.append(MonthExamples(rows, own.inputs, own.keys, own.people))
        return months

    @property
    def newest(self) -> Examples:
        return self.examples.take(slice(-len(self.months[-1].rows), None))

    def aged(self, least: int) -> "TrainingSet":
        """The months that are at least `least` months older than the newest."""
        rows = slice(np.count_nonzero(self.ages >= least))  # A slice copies nothing.
        months = self.months[: len(np.unique(self.ages[rows]))]
        return replace(self, months=months, examples=self.examples.take(rows), ages=self.ages[rows])


def enough_to_learn(left: NDArray[np.bool_]) -> bool:
    return bool(min(left.sum(), (~left).sum()) >= FEWEST)


def gather(whole: Timeline, settings: Settings, pmap: ParallelMap) -> TrainingSet:
    timeline = whole.within(settings.training)
    history = settings.training.history_months if timeline.linked else 0
    months = [
        _month_rows(timeline, month, bucket, history)
        for month, bucket in _samples(timeline, settings, history).items()
    ]
    months = [each for each in months if len(each.rows)]
    left = np.concatenate([np.zeros(0, bool), *(each.left for each in months)])
    if not enough_to_learn(left):
        raise NothingToLearn(
            f"Only {left.sum():,} leavers and {(~left).sum():,} stayers were known by the end of "
            f"{timeline.month}, and a model needs {FEWEST} of each. If there should be more, check "
            f"that the data keeps those who have left, and outcome.source, which is "
            f"'{timeline.outcome.source}'."
        )
    # Scoring must not average over more months of history than any training row had.
    history = max(each.history for each in months)
    pipeline, excluded, keys = _choose_columns(timeline, months, left, settings, history)
    jobs = [(each, some) for some in in_groups(list(pipeline.types)) for each in months]
    parts: dict[str, list[Values]] = {name: [] for name in pipeline.features}
    for made in pmap(partial(_inputs, timeline, pipeline), jobs):
        while made:
            name, values = made.popitem()
            parts[name].append(values)
    inputs = {}
    for name, (_, form) in pipeline.features.items():
        values = np.concatenate(parts.pop(name))
        # A constant history feature would tell only who has a history, so it is dropped.
        if form == "level" or np.fmin.reduce(values) < np.fmax.reduce(values):
            inputs[name] = values
    newest = ordinal(months[-1].month)
    ages = np.concatenate([np.full(len(m.rows), newest - ordinal(m.month)) for m in months])
    examples = Examples(
        inputs=inputs,
        categories=pipeline.named("category"),
        plain=pipeline.named("number"),
        left=left,
        keys=keys,
        weight=0.5 ** (ages / HALF_LIFE_MONTHS)
        * np.concatenate([each.fit_weight for each in months]),
        ip_weight=np.concatenate([each.ip_weight for each in months]),
        accounts=_accounts(timeline, months),
    )
    older = older_months(whole, settings.training)
    each = min(_budget(timeline, settings, history) // max(2 * len(older), 1), _OLDER_ROWS)
    samples = pmap(partial(_older, whole, pipeline, list(inputs), each), older)
    older_samples = [each for each in samples if len(each.keys)]
    return TrainingSet(months, examples, ages, pipeline, excluded, older_samples)


def _older(
    timeline: Timeline, pipeline: Pipeline, names: list[str], wanted: int, month: Month
) -> MonthExamples:
    bucket = sample(wanted, timeline.extracts[month].profile.rows)
    rows = _month_rows(timeline, month, bucket, pipeline.history_months)
    account = timeline.schema.account
    panel = month_panel(timeline, rows, list(pipeline.types), pipeline.history_months)
    people = person_keys(month_panel(timeline, rows, [account] if account else []).now, account)
    return MonthExamples(rows, pipeline.inputs(panel, names), panel.keys, people)


def _accounts(timeline: Timeline, months: list[MonthRows]) -> Keys | None:
    if not (account := timeline.schema.account):
        return None
    tables = (month_panel(timeline, each, [account]).now for each in months)
    return np.concatenate([person_keys(table, account) for table in tables])


def _budget(timeline: Timeline, settings: Settings, history: int) -> int:
    inputs = max(len(timeline.schema.features), 1) * (4 if history else 1)
    return min(settings.training.max_rows, MOST_CELLS // inputs)


def _samples(timeline: Timeline, settings: Settings, history: int) -> dict[Month, Bucket]:
    """Each month's share of the rows. The newest, which tests the model, gets the most."""
    months = training_months(timeline, settings.training)
    budget = _budget(timeline, settings, history)
    buckets = {}
    for position, month in enumerate(reversed(months)):
        profile = timeline.extracts[month].profile
        by_label = timeline.snapshot or source_of(timeline.outcome).labels_later
        available = sum(profile.labels.values()) if by_label else profile.rows
        share = budget // min(len(months) - position, 4 if position == 0 else len(months))
        buckets[month] = sample(share, available)
        budget -= min(share, available)
    return dict(sorted(buckets.items()))


def _month_rows(timeline: Timeline, month: Month, bucket: Bucket, history: int) -> MonthRows:
    if timeline.snapshot:
        table = timeline.extract.read([LEFT], bucket)
        found, fit_weight = labels(table), np.ones(len(table))
        weights = treatment_weights(timeline, month, table[KEY].to_numpy())
    else:
        keys, found = outcomes(timeline, month, bucket)
        weights, fit_weight = ip_weights(timeline, month, keys)
    rows = np.flatnonzero((found != UNKNOWN) & (weights > 0))
    reaches = [ordinal(month) - ordinal(each) for each in timeline.same_ids(month)]
    history = max((reach for reach in reaches if reach <= history), default=0)
    return MonthRows(
        month, bucket, history, rows, found[rows] == LEAVER, weights[rows], fit_weight[rows]
    )


def month_panel(timeline: Timeline, rows: MonthRows, columns: list[str], history: int = 0) -> Panel:
    earlier = columns if history else []
    return load_panel(timeline, rows.month, rows.bucket, columns, earlier, history).take(rows.rows)


def _choose_columns(
    timeline: Timeline,
    months: list[MonthRows],
    left: NDArray[np.bool_],
    settings: Settings,
    history: int,
) -> tuple[Pipeline, dict[str, str], NDArray[np.uint64]]:
    """The pipeline over the columns that may be used, why the others may not, and the keys."""
    schema, profile = timeline.schema, timeline.extract.profile
    empty = [column for column in schema.features if not profile.columns[column].filled]
    protected = barred(timeline, settings.columns)
    columns = [column for column in schema.features if column not in (*empty, *protected)]
    kept = {name_key(column) for column in settings.columns.keep}

    def tables(names: list[str]) -> list[pa.Table]:
        return [month_panel(timeline, each, names).now for each in months]

    def read(names: list[str]) -> pa.Table:
        return pa.concat_tables(tables(names))

    newest = len(left) - len(months[-1].rows)
    found = all_leaks(read, left, columns, schema.label, timeline.snapshot, newest)
    leaks = {column: why for column, why in found.items() if name_key(column) not in kept}
    types = {column: schema.types[column] for column in columns if column not in leaks}
    if not types:
        raise NothingToLearn("No column is left to learn from. See [columns.kinds] in churn.toml.")
    categories: dict[str, dict[str, str]] = {}
    for some in in_groups([column for column, kind in types.items() if kind == "category"]):
        categories |= learn_pipeline(tables(some), {c: types[c] for c in some}, history).categories
    excluded = schema.unused | dict.fromkeys(empty, "It is empty this month.") | leaks | protected
    clocks = _clocks(timeline, types)
    pipeline = Pipeline(types=types, categories=categories, history_months=history, clocks=clocks)
    return pipeline, excluded, read([])[KEY].to_numpy()


def _clocks(timeline: Timeline, types: dict[str, Type]) -> dict[str, Clock]:
    """A shop has no contracts, and so needs none."""
    month = timeline.month
    found: dict[str, tuple[float, Clock]] = {}
    if timeline.outcome.source != "inactivity" and shift(month, -1) in timeline.same_ids(month):
        bucket = sample(5_000, timeline.extract.profile.rows)
        for some in in_groups([column for column, kind in types.items() if kind != "category"]):
            panel = load_panel(timeline, month, bucket, some, some, 1)
            found |= find_clocks(panel, {column: types[column] for column in some})
    return steadiest(found)


def _inputs(
    timeline: Timeline, pipeline: Pipeline, job: tuple[MonthRows, list[str]]
) -> dict[str, Values]:
    rows, columns = job
    names = [name for name, (column, _) in pipeline.features.items() if column in columns]
    return pipeline.inputs(month_panel(timeline, rows, columns, pipeline.history_months), names)
