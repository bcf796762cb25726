"""A month's model: everything between typed rows and calibrated log-odds."""

from collections.abc import Callable, Container, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Inputs, Mask
from churn.buckets import Bucket
from churn.data.conversions import Conversion
from churn.data.features.panel import Panel, load_panel
from churn.data.features.pipeline import Pipeline
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.accounts import person_keys
from churn.data.reading.schema import LEFT, Schema
from churn.hashing import fold_of
from churn.model.ensemble import Ensemble
from churn.months import Month
from churn.record import Record
from churn.survival.curves import Survival


class Model(Record):
    """One ensemble or, for a snapshot, one for each fold.

    In a snapshot a customer is scored by the fold that left their account out. Only rows marked
    `unlabelled`, whose outcome no fold saw, get the mean of all folds.
    """

    month: Month
    learnt_from: tuple[Month, ...]
    """The months whose outcomes it has seen."""
    extract_schema: Schema
    pipeline: Pipeline
    conversions: dict[Month, tuple[Conversion, ...]]
    unlinked: tuple[Month, ...]
    """The months whose ids do not carry over from the extract before."""
    ensembles: tuple[Ensemble, ...]
    survival: Survival | None = None

    @cached_property
    def inputs(self) -> list[str]:
        return sorted({name for ensemble in self.ensembles for name in ensemble.inputs})

    @cached_property
    def columns(self) -> list[str]:
        """The extract's columns that the trees read."""
        return self.pipeline.sources(self.inputs)[0]

    @cached_property
    def history(self) -> list[str]:
        """The columns that they also read from earlier months."""
        return self.pipeline.sources(self.inputs)[1]

    def panel(
        self, timeline: Timeline, month: Month, bucket: Bucket, also: Sequence[str] = ()
    ) -> Panel:
        account = filter(None, [self._account(timeline.schema.types)])
        spend = self.survival.spend.buyers.sources if self.survival and self.survival.spend else []
        columns = list(dict.fromkeys([LEFT, *self.columns, *account, *spend, *also]))
        months = self.pipeline.history_months
        return load_panel(timeline, month, bucket, columns, self.history, months)

    def log_odds(
        self, panel: Panel, unlabelled: Mask | bool = False, threads: int | None = None
    ) -> Floats:
        inputs = self.pipeline.inputs(panel, self.inputs)
        score = partial(Ensemble.log_odds, threads=threads)
        return self._by_fold(score, inputs, panel, unlabelled) + self._shift(panel.month)

    def explain(
        self, panel: Panel, unlabelled: Mask | bool = False, threads: int | None = None
    ) -> tuple[Floats, Floats]:
        """The log-odds, and the SHAP contribution of each of `columns` to them."""
        inputs = self.pipeline.inputs(panel, self.inputs)
        count = len(self.columns)
        groups = {name: self.columns.index(self.pipeline.features[name][0]) for name in inputs}
        score = partial(Ensemble.log_odds, threads=threads)
        shap = partial(Ensemble.contributions, groups=groups, count=count, threads=threads)
        by_fold = partial(self._by_fold, inputs=inputs, panel=panel, unlabelled=unlabelled)
        return by_fold(score) + self._shift(panel.month), by_fold(shap)

    def curve_columns(
        self, panel: Panel, log_odds: Floats, threads: int | None = None
    ) -> dict[str, NDArray[Any]]:
        """What these customers' survival curves are drawn from, given their `log_odds`."""
        if not self.survival:
            return {}
        inputs = self.pipeline.inputs(panel, self.survival.inputs)
        log_odds, spend = log_odds - self._shift(panel.month), self.survival.spend
        columns = self.survival.columns(inputs, log_odds, threads)
        return {**columns, **(spend.columns(panel.now, log_odds) if spend else {})}

    def _shift(self, month: Month) -> float:
        """How much higher churn should be in a later month than in the model's own."""
        level = self.survival and self.survival.risk_level
        return float(level.of(month)[0] - level.means[0]) if level else 0.0

    def _account(self, columns: Container[str]) -> str | None:
        """The account column, if the model has folds and that column is among `columns`."""
        account = self.extract_schema.account
        return account if account and len(self.ensembles) > 1 and account in columns else None

    def _by_fold(
        self,
        ask: Callable[[Ensemble, Inputs, int], NDArray[Any]],
        inputs: Inputs,
        panel: Panel,
        unlabelled: Mask | bool,
    ) -> Floats:
        if len(self.ensembles) == 1 or not len(panel):
            return ask(self.ensembles[0], inputs, len(panel))
        people = person_keys(panel.now, self._account(panel.now.column_names))
        folds = fold_of(people)
        share = np.where(unlabelled, 1 / len(self.ensembles), np.ones(len(panel)))
        total = None
        for fold, ensemble in enumerate(self.ensembles):
            rows = np.flatnonzero(unlabelled | (folds == fold))
            if len(rows):
                own = {name: inputs[name][rows] for name in ensemble.inputs}
                part = ask(ensemble, own, len(rows))
                total = np.zeros((len(panel), *part.shape[1:])) if total is None else total
                total[rows] += (part.T * share[rows]).T
        assert total is not None
        return total
