"""LightGBM on rows that are binned once. Every fit is single-threaded and repeatable."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import lightgbm as lgb
import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Values
from churn.hashing import FOLDS
from churn.model.constructed import Feature, values_of
from churn.model.curves import fit_curves
from churn.model.examples import Examples
from churn.model.recipe import FeatureChoice, Parameters
from churn.model.sampling import Sample
from churn.model.steps import model_text

Fold = int | None
"""The fold that a model leaves out, if any."""

Columns = tuple[Feature | None, ...]
"""A fold's features, with None for each that a trial does not see. LightGBM gets a constant
there, which it ignores, so that all of a fold's models agree on positions and can be added up."""

_CACHED_CELLS = 150_000_000
_OWN_PARAMETERS = ("curves", "pairs", "selected")
_FIXED = {
    "objective": "binary",
    "metric": "None",
    "verbosity": -1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "max_bin": 127,
    "bin_construct_sample_cnt": 20_000,
    "feature_pre_filter": False,
    "enable_bundle": False,
    "is_enable_sparse": False,
    "cat_smooth": 50,
    "cat_l2": 50,
    "min_data_per_group": 50,
    "max_cat_threshold": 16,
}


class InitialModel(NamedTuple):
    """The additive model that boosting starts from (LightGBM's `init_score`)."""

    text: str
    scores: Floats
    """For all the table's rows, held out or not."""


class BinnedSample:
    """A sample's features in bins, shared by all the fits of one process."""

    def __init__(
        self,
        sample: Sample,
        features: Mapping[Fold, tuple[Feature, ...]],
        choices: Mapping[Fold, FeatureChoice] = {},
    ) -> None:
        """`features` are those of each fold's model. Folds that agree on them share their bins."""
        self.sample, self.features, self.choices = sample, features, choices
        self.examples = sample.examples
        self.folds = self.examples.folds
        self.first_fold = next(iter(features))
        self._lock = threading.Lock()
        self._datasets: dict[Columns, lgb.Dataset] = {}
        self._starts: dict[tuple[Fold, Columns], InitialModel] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Bins cannot be pickled, so another process makes its own."""
        return BinnedSample, (self.sample, self.features, self.choices)

    def plus(self, more: Sequence[Feature]) -> "BinnedSample":
        return BinnedSample(
            self.sample, {fold: (*own, *more) for fold, own in self.features.items()}
        )

    def choosing(self, choices: Mapping[Any, FeatureChoice]) -> "BinnedSample":
        """The table with each fold's pairs, of which a trial sees as many as it asks for."""
        features = {fold: (*own, *choices[fold].pairs) for fold, own in self.features.items()}
        return BinnedSample(self.sample, features, choices)

    def columns(self, fold: Fold, parameters: Parameters) -> Columns:
        hidden = self.choices.get(fold, FeatureChoice()).hidden_from(parameters)
        return tuple(None if each in hidden else each for each in self.features[fold])

    def rows(self, fold: Fold, held_out: bool = False) -> NDArray[np.intp]:
        """The rows outside a fold, or those in it."""
        return np.flatnonzero((self.folds == (-1 if fold is None else fold)) == held_out)

    def dataset(self, fold: Fold, columns: Columns, held_out: bool = False) -> lgb.Dataset:
        """A fit's own copy of its rows' bins, so that threads share nothing that changes."""
        with self._lock:
            if columns not in self._datasets:
                if len(self._datasets) * len(self.examples) * len(columns) > _CACHED_CELLS:
                    del self._datasets[next(iter(self._datasets))]
                self._datasets[columns] = _binned(self.examples, columns)
            return self._datasets[columns].subset(self.rows(fold, held_out).tolist()).construct()

    def start(self, fold: Fold, features: Columns) -> InitialModel:
        """Fitted to the rows outside the fold. If two threads race, both get the same result."""
        if (fold, features) not in self._starts:
            examples, rows = self.examples, self.rows(fold)
            values = [_values(examples, feature) for feature in features]
            columns = (
                (own[rows], feature in examples.categories)
                for feature, own in zip(features, values, strict=True)
            )
            weight = examples.weight[rows] / examples.weight.mean()
            intercept, curves = fit_curves(columns, examples.left[rows], weight)
            scores = np.full(len(examples), intercept)
            for curve in curves:
                scores += curve.at(values[curve.position])
            text = model_text(intercept, curves, len(features))
            self._starts[fold, features] = InitialModel(text, scores)
        return self._starts[fold, features]


def _values(examples: Examples, feature: Feature | None) -> Values:
    if feature is None:
        return np.zeros(len(examples), np.float32)
    return values_of(feature, examples.inputs)


def _binned(examples: Examples, features: Columns) -> lgb.Dataset:
    matrix = np.empty((len(examples), len(features)), np.float32, order="F")
    for position, feature in enumerate(features):
        matrix[:, position] = _values(examples, feature)
    return lgb.Dataset(
        matrix,
        examples.left.astype(np.float32),
        weight=examples.weight / examples.weight.mean(),
        categorical_feature=[i for i, each in enumerate(features) if each in examples.categories],
        params=_FIXED,
    ).construct()


class Learner:
    """One model as it grows on the rows outside a fold."""

    def __init__(
        self, table: BinnedSample, parameters: Parameters, fold: Fold, watch: bool = False
    ) -> None:
        """With `watch`, it also keeps the scores of the fold's own rows."""
        self._offset = table.sample.offset
        self._features = table.features[fold]
        # Each fold draws its own columns and cuts, which makes the mean of the folds smoother.
        seed = {"seed": 1 + (FOLDS if fold is None else fold)}
        settings = _FIXED | seed | {k: v for k, v in parameters.items() if k not in _OWN_PARAMETERS}
        columns = table.columns(fold, parameters)
        self._start = table.start(fold, columns) if parameters.get("curves") else None

        def dataset(held_out: bool) -> lgb.Dataset:
            own = table.dataset(fold, columns, held_out)
            if self._start:
                own.set_init_score(self._start.scores[table.rows(fold, held_out)])
            return own

        self._booster = lgb.Booster(settings, dataset(held_out=False))
        if watch:
            self._booster.add_valid(dataset(held_out=True), "held out")

    def grow(self, trees: int) -> None:
        for _ in range(trees):
            self._booster.update()

    def scores(self, held_out: bool = False) -> Floats:
        """The log-odds of the rows that it learns from, or of those that it watches."""
        seen = []

        def keep(risk: Floats, _: lgb.Dataset) -> list[tuple[str, float, bool]]:
            seen.append(risk.clip(1e-12, 1 - 1e-12))
            return []

        # LightGBM caches these scores, but its public API shows them only to a custom metric.
        (self._booster.eval_valid if held_out else self._booster.eval_train)(keep)
        return np.asarray(np.log(seen[0] / (1 - seen[0])) + self._offset)

    def importances(self, kind: Literal["gain", "split"]) -> dict[Feature, float]:
        """How much each feature's splits have lowered the loss, or how many they are."""
        return dict(zip(self._features, self._booster.feature_importance(kind), strict=True))

    def texts(self) -> list[str]:
        """The models whose raw scores add up to this one's, without the sample's offset."""
        return [*([self._start.text] if self._start else []), self._booster.model_to_string()]
