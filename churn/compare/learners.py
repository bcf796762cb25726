"""One way to fit any method: scikit-learn's pipelines, and the monthly model."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from threadpoolctl import threadpool_limits

from churn.arrays import Floats
from churn.compare.cases import Cases, Matrix
from churn.compare.stack import EqualWidthGroups
from churn.compare.terms import TermEncoder
from churn.model.calibration import probability
from churn.model.ensemble import Ensemble
from churn.model.fitting import fit
from churn.model.tuning import tune


class Fitted(Protocol):
    @property
    def threshold(self) -> float:
        """The risk from which it calls a customer a leaver."""

    def risk(self, matrix: Matrix) -> Floats: ...


Learner = Callable[[Cases], Fitted]


@dataclass(frozen=True)
class Piped:
    pipeline: Pipeline

    @property
    def threshold(self) -> float:
        return float(getattr(self.pipeline[-1], "threshold_", 0.5))

    def risk(self, matrix: Matrix) -> Floats:
        return np.asarray(self.pipeline.predict_proba(matrix)[:, 1], float)


def piped(
    *steps: Callable[[], BaseEstimator],
    encoder: Callable[[], BaseEstimator] | None = None,
    groups: bool = False,
) -> Callable[[Cases], Piped]:
    """Steps that are made anew for each fit, after one-hot terms unless there is an `encoder`."""

    def learn(cases: Cases) -> Piped:
        first = [TermEncoder(cases.categorical)]
        if groups:
            first = [make_union(*first, EqualWidthGroups(cases.categorical))]
        if encoder:
            categories = (encoder(), list(cases.categorical))
            first = [make_column_transformer(categories, remainder="passthrough"), TermEncoder()]
        pipeline = make_pipeline(*first, *(step() for step in steps))
        return Piped(pipeline.fit(cases.matrix(), cases.left))

    return learn


@dataclass(frozen=True)
class Monthly:
    ensemble: Ensemble
    names: tuple[str, ...]
    threshold: float = 0.5

    def risk(self, matrix: Matrix) -> Floats:
        inputs = dict(zip(self.names, np.ascontiguousarray(matrix.T, np.float32), strict=True))
        return probability(self.ensemble.log_odds(inputs, len(matrix), threads=1))


def monthly(cases: Cases) -> Monthly:
    """The monthly flow's whole search, and its fit."""
    recipe = tune(cases.examples, effort=cases.effort)
    return Monthly(fit(recipe, cases.examples), tuple(cases.examples.inputs))


@contextmanager
def quietly() -> Iterator[None]:
    """One thread, so that no result depends on the cores, and no warnings about iteration caps."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        yield
