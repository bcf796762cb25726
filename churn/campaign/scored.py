"""A month's stored risks beside its extract, as a campaign reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from upath import UPath

from churn.buckets import Bucket
from churn.data.features.panel import load_panel
from churn.data.outcomes.timeline import Timeline
from churn.months import Month
from churn.parquet import load_table
from churn.scoring.risks import REASONS, risks_file, survival_in
from churn.scoring.words import Others, reason_words
from churn.survival.curves import Survival


@dataclass(frozen=True)
class StoredScores:
    timeline: Timeline
    folder: UPath
    """Where `score_all` stored the risks."""
    buckets: Sequence[Bucket]
    history: tuple[str, ...]
    """The columns whose earlier values the model read."""
    history_months: int
    carry: tuple[str, ...]
    names: Mapping[str, str] = field(default_factory=dict)
    """The setting `columns.names`."""

    @property
    def month(self) -> Month:
        return self.timeline.month

    @property
    def account(self) -> str | None:
        return self.timeline.schema.account

    @cached_property
    def survival(self) -> Survival | None:
        return survival_in(self.folder)

    def risks(self, bucket: Bucket) -> pa.Table:
        return load_table(risks_file(self.folder, bucket))

    def columns(self, bucket: Bucket, names: Sequence[str]) -> pa.Table:
        return self.timeline.extract.read(list(dict.fromkeys(names)), bucket)

    def details(self, bucket: Bucket, rows: NDArray[np.intp]) -> pa.Table:
        reasons = self.risks(bucket).select(REASONS).take(rows)
        named = {name for column in reasons.columns for name in pc.unique(column).to_pylist()}
        shown = [name for name in self.timeline.schema.types if name in named]
        history = [name for name in shown if name in self.history]
        columns = list(dict.fromkeys([*shown, *self.carry]))
        months = self.history_months
        panel = load_panel(self.timeline, self.month, bucket, columns, history, months).take(rows)
        others = Others.of(self.timeline, shown, self.folder, self.buckets)
        why = {
            f"why_{number}": reason_words(panel, column, others, self.names)
            for number, column in enumerate(reasons.columns, 1)
        }
        return pa.table(why | {name: panel.now[name].cast(pa.string()) for name in self.carry})
