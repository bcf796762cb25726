"""A protected column's groups, among a month's customers and a model's held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from churn.buckets import EVERYONE
from churn.data.features.panel import Panel, load_panel
from churn.data.features.pipeline import learn_pipeline
from churn.data.outcomes.sources import has_left
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.accounts import person_keys
from churn.data.reading.dates import as_dates
from churn.data.reading.numbers import as_numbers
from churn.data.reading.schema import Type
from churn.evaluation.fairness import group_tests, protected_groups
from churn.evaluation.groups import Grouping
from churn.evaluation.records import GroupTest
from churn.hashing import KEY, Keys
from churn.settings import Columns
from churn.training.heldout_columns import heldout_columns
from churn.training.holdout import Holdout
from churn.training.protected import audited
from churn.training.records import TrainingCard

_DAYS_A_YEAR = 365.25


@dataclass(frozen=True)
class ProtectedGroups:
    column: str
    attribute: str | None
    grouping: Grouping
    tests: dict[str, GroupTest]
    keys: Keys
    """Of the month's customers who are still there, as are `people` and `values`."""
    people: Keys
    values: pd.Series


def groups_in(
    timeline: Timeline, columns: Columns, card: TrainingCard, holdout: Holdout
) -> Iterator[ProtectedGroups]:
    """A column at a time, to bound memory."""
    if not (protected := audited(timeline, columns)):
        return
    month, account = timeline.month, timeline.schema.account
    there = np.flatnonzero(~has_left(timeline, month, EVERYONE))
    table = timeline.extract.read([account] if account else []).take(there)
    keys, people = table[KEY].to_numpy(), person_keys(table, account)
    for name, attribute in protected.items():
        kind = timeline.schema.types[name]
        if kind == "text" and (stated := columns.kinds.get(name, "none")) != "none":
            kind = stated
        read = partial(_values, name, "category" if kind == "text" else kind)
        values = read(load_panel(timeline, month, EVERYONE, [name]).take(there))[name]
        held = heldout_columns(timeline, card.heldout_months, holdout.row_keys, [name], read)[name]
        numeric = pd.api.types.is_float_dtype(values)
        # Other columns of age hold a flag, a band's number or a year of birth.
        if years := bool(attribute == "age" and numeric and 12 < values[values > 0].median() < 110):
            values, held = (each.where(each > 0) for each in (values, held))  # 0 is for "unknown".
        grouping = protected_groups(values, people, years)
        tests = group_tests(grouping, held, holdout.heldout.take(held.index.to_numpy()))
        yield ProtectedGroups(name, attribute, grouping, tests, keys, people, values)


def _values(name: str, kind: Type, panel: Panel) -> pd.DataFrame:
    """Categories by their commonest spelling, numbers, and dates as whole years ago."""
    cells = panel.now[name].combine_chunks()
    if pa.types.is_string(cells.type):
        parse = {"number": as_numbers, "date": as_dates}.get(kind)
        lines = pa.array(np.arange(len(cells)))
        cells = parse(cells, 0, lines)[0] if parse else cells.dictionary_encode()
    panel = replace(panel, now=pa.table({name: cells}))
    frame = learn_pipeline([panel.now], {name: kind}, 0).readable(panel, [name])
    return frame // _DAYS_A_YEAR if kind == "date" else frame
