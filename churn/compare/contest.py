"""A comparison under way: it gathers each method's predictions, and then judges them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from churn.compare.cases import Cases
from churn.compare.dependence import Dependence, correlations, dependence
from churn.compare.formulas import FORMULAS, formula
from churn.compare.learners import quietly
from churn.compare.methods import Method
from churn.compare.records import MONTHLY, Comparison, Regression
from churn.compare.regression import regress
from churn.compare.results import loss_gap, rank
from churn.compare.validation import Predictions, cross_validate
from churn.economics import Economics
from churn.errors import ChurnError, UsageError, needs_extra


class Contest:
    """Not a dataclass, so that Prefect does not walk through its arrays."""

    def __init__(self, file: str, cases: Cases, warnings: Sequence[str] = ()) -> None:
        self.file, self.cases, self.warnings = file, cases, tuple(warnings)
        self.predictions: dict[str, Predictions] = {}
        self.failed: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        self.logit: Regression | None = None
        self.correlations: tuple[dict[str, float], pd.DataFrame] | None = None
        self.dependence: Dependence | None = None
        self.formulas: dict[str, str] = {}

    def enter(self, method: Method, fold_done: Callable[[int], None] = lambda _: None) -> None:
        with self._recording_failure(method.name):
            self.predictions[method.name] = cross_validate(method, self.cases, fold_done)

    def explain(self) -> None:
        """What the report shows beside the table."""
        cases, ran = self.cases, {name: each.method for name, each in self.predictions.items()}
        if not ran:
            return
        with self._recording_failure("correlations"), quietly():
            self.correlations = correlations(cases)
        with self._recording_failure("partial dependence"), quietly():
            self.dependence = dependence(ran.get(MONTHLY) or next(iter(ran.values())), cases)
        if "logit" in ran:
            with self._recording_failure("the logit's statistics"), quietly():
                self.logit = regress(cases)
        for name in [name for name in FORMULAS if name in ran]:
            with self._recording_failure(f"the formula of {name}"), quietly():
                rows = cases.sample(ran[name].most)
                self.formulas[f"{name}.py"] = formula(name, ran[name].learn(rows), rows)

    def judge(self, economics: Economics) -> Comparison:
        cases, predictions = self.cases, self.predictions
        if not predictions and not self.failed:
            raise UsageError(next(iter(self.skipped.values())))
        if not predictions:
            causes = "".join(f"\n- {name}: {why}" for name, why in self.failed.items())
            raise ChurnError(f"No model could be fitted on {self.file}.{causes}")
        if cases.value is not None:
            mean = float(np.average(cases.value, weights=cases.examples.ip_weight))
            economics = economics.model_copy(update={"value": round(mean, 2)})
        rivals = [name for name in predictions if name != MONTHLY and MONTHLY in predictions]
        return Comparison(
            file=self.file,
            months=cases.months,
            snapshot=cases.snapshot,
            rows=len(cases),
            sampled=cases.sampled,
            churn_rate=cases.heldout(cases.left.astype(float)).churn_rate,
            folds=cases.folds.max() + 1,
            economics=economics,
            own_values=cases.value is not None,
            excluded=cases.excluded,
            models=tuple(rank(cases, list(predictions.values()), economics)),
            against_monthly={
                name: loss_gap(cases, predictions[name], predictions[MONTHLY]) for name in rivals
            },
            failed=self.failed,
            skipped=self.skipped,
            logit=self.logit,
            warnings=self.warnings,
        )

    @contextmanager
    def _recording_failure(self, name: str) -> Iterator[None]:
        try:
            with needs_extra("compare", "A full comparison"):
                yield
        except UsageError as lacking:
            self.skipped[name] = str(lacking)
        except Exception as error:
            # The first line alone, as a library may print rows after it.
            first, *_ = str(error).strip().splitlines() or [""]
            self.failed[name] = f"{type(error).__name__}: {first[:200]}"
