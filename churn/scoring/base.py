"""A month's stored risks beside its extract, as a campaign reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from upath import UPath

from churn.buckets import Bucket
from churn.campaign.base import REASONS
from churn.features.panel import load_panel
from churn.months import Month
from churn.outcomes.timeline import Timeline
from churn.scoring.stored import Scoring, risks_file
from churn.scoring.words import reason_words
from churn.workspace.tables import load_table


@dataclass(frozen=True)
class ScoredBase:
    timeline: Timeline
    scoring: Scoring
    build: UPath
    carry: tuple[str, ...]

    @property
    def month(self) -> Month:
        return self.scoring.month

    @property
    def buckets(self) -> Sequence[Bucket]:
        return self.scoring.buckets

    @property
    def account(self) -> str | None:
        return self.timeline.schema.account

    def risks(self, bucket: Bucket) -> pa.Table:
        return load_table(risks_file(self.build, bucket))

    def columns(self, bucket: Bucket, names: Sequence[str]) -> pa.Table:
        return self.timeline.extract.read(list(dict.fromkeys(names)), bucket)

    def details(self, bucket: Bucket, rows: NDArray[np.intp]) -> pa.Table:
        reasons = self.risks(bucket).select(REASONS).take(rows)
        named = {name for column in reasons.columns for name in pc.unique(column).to_pylist()}
        shown = [name for name in self.timeline.schema.types if name in named]
        history = [name for name in shown if name in self.scoring.history]
        columns = list(dict.fromkeys([*shown, *self.carry]))
        months = self.scoring.history_months
        panel = load_panel(self.timeline, self.month, bucket, columns, history, months).take(rows)
        why = {f"why_{i + 1}": reason_words(panel, reasons[name]) for i, name in enumerate(REASONS)}
        return pa.table(why | {name: panel.now[name].cast(pa.string()) for name in self.carry})
