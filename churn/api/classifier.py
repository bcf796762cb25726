"""The monthly model as a scikit-learn estimator."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from churn.api.columns import infer_schema, plain_schema, typed
from churn.arrays import Floats, Mask
from churn.data.features.leaks import all_leaks
from churn.data.features.panel import Panel
from churn.data.features.pipeline import Pipeline, learn_pipeline
from churn.data.outcomes.known import FEWEST
from churn.data.reading.labels import canonical
from churn.data.reading.schema import LINE, Schema
from churn.hashing import KEY, Keys, keys_of, mix
from churn.model.calibration import probability
from churn.model.efforts import BUDGETS
from churn.model.ensemble import Ensemble
from churn.model.examples import Examples
from churn.model.fitting import fit
from churn.model.recipe import Recipe
from churn.model.tuning import tune
from churn.scoring.model import Model
from churn.scoring.registered import respelt
from churn.settings import Effort, Kind
from churn.spelling import name_key

Rows = pd.DataFrame | ArrayLike

_MONTH = "2000-01"
"""Dates become ages at this month's end. Any would do, if it never follows the clock or a batch."""


class ChurnClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Tuned and calibrated LightGBM for two classes, with exact contributions.

    A DataFrame is read as the command reads a file: ids, personal data and columns that give the
    outcome away are left out. An array of numbers is taken as ready features, and all are used.

    Parameters
    ----------
    kinds : dict, optional
        "number", "category", "date" or "none" by column, where the kind found is wrong.
    keep : list of str, optional
        Columns to use although they would be left out.
    effort : {"quick", "standard", "thorough"}, default "standard"
        How hard the search for a model tries.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, sorted. Log-odds and contributions are those of `classes_[1]`.
    base_value_ : float
        The log-odds from which the contributions of `explain` start.
    excluded_ : dict
        Each column that is no feature, with the reason.
    """

    def __init__(
        self,
        *,
        kinds: Mapping[str, Kind] | None = None,
        keep: Sequence[str] | None = None,
        effort: Effort = "standard",
    ) -> None:
        self.kinds = kinds
        self.keep = keep
        self.effort = effort

    def fit(self, X: Rows, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` tells which rows are one person's. By default, an id column of X does."""
        if self.effort not in list(BUDGETS):
            raise ValueError(f"effort must be one of {list(BUDGETS)}, not {self.effort!r}.")
        frame = self._frame(X, reset=True)
        labels = _labels(y)
        check_consistent_length(frame, labels, groups)
        self.classes_ = np.unique(labels)
        positive = labels == self.classes_[1]
        kinds = dict(self.kinds or {})
        keep = [] if self.keep is None else np.ravel(self.keep).tolist()
        if not isinstance(X, pd.DataFrame) and frame.dtypes.iloc[0].kind in "biuf":
            keep += [name for name in frame.columns if kinds.setdefault(name, "number") != "none"]

        schema = infer_schema(frame, kinds, keep)
        table, people = _keyed(typed(frame, schema), schema, positive, groups)
        left = ~positive if canonical(str(self.classes_[0])) == "yes" else positive
        self.excluded_ = schema.unused | _leaks(table, left, set(schema.features) - set(keep))
        types = {name: kind for name, kind in schema.types.items() if name not in self.excluded_}
        pipeline = learn_pipeline([table], types, history_months=0)
        ensemble = _train(pipeline, table, positive, people, self.effort)
        self.base_value_ = ensemble.base
        self.model_ = Model(
            month=_MONTH,
            learnt_from=(),
            extract_schema=schema,
            pipeline=pipeline,
            conversions={},
            unlinked=(),
            ensembles=(ensemble,),
        )
        return self

    def decision_function(self, X: Rows) -> Floats:
        """Each row's log-odds of `classes_[1]`."""
        panel = self._panel(self._frame(X))
        return self.model_.log_odds(panel, np.zeros(len(panel), bool))

    def predict_proba(self, X: Rows) -> Floats:
        """A column for each of `classes_`."""
        positive = probability(self.decision_function(X))
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Rows) -> NDArray[Any]:
        """The likelier class. To choose whom to contact, rank by `predict_proba` instead."""
        positive = self.decision_function(X) > 0
        return np.asarray(self.classes_[positive.astype(int)])

    def explain(self, X: Rows) -> pd.DataFrame:
        """Each column's exact SHAP value. With `base_value_`, a row adds up to its log-odds."""
        frame = self._frame(X)
        panel = self._panel(frame)
        _, shares = self.model_.explain(panel, np.zeros(len(panel), bool))
        used = pd.DataFrame(shares, frame.index, self.model_.columns, dtype=float)
        return used.reindex(columns=frame.columns, fill_value=0.0).set_axis(self._columns, axis=1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _frame(self, X: Rows, reset: bool = False) -> pd.DataFrame:
        """X with the columns that were fitted, in their order, and named by text."""
        if not reset:
            check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        elif X.empty:
            raise ValueError(f"X needs at least one row and one column, but has shape {X.shape}.")
        elif len({name_key(str(name)) for name in X.columns}) < X.shape[1]:
            raise ValueError(
                "The columns of X need names that differ by more than case and spacing."
            )
        elif not reset and set(X.columns) == set(self._columns):
            X = X[self._columns]
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X)).add_prefix("x")
        if reset:
            self._columns: list[Any] = list(frame.columns)
        return frame.set_axis([str(name) for name in self._columns], axis=1)

    def _panel(self, frame: pd.DataFrame) -> Panel:
        """Only the columns that the trees read are typed, so that no other can be refused."""
        model = self.model_
        known = model.pipeline.categories
        cells = {name: respelt(frame[name], known.get(name, {})) for name in model.columns}
        if not cells:
            return Panel(_MONTH, pa.table({LINE: np.arange(len(frame))}))
        types = {name: model.pipeline.types[name] for name in cells}
        schema = plain_schema(types, model.extract_schema.conventions)
        return Panel(_MONTH, typed(pd.DataFrame(cells), schema))


def _labels(y: ArrayLike) -> NDArray[Any]:
    labels: NDArray[Any] = column_or_1d(y, warn=True)
    if blanks := pd.isna(labels).sum():
        raise ValueError(f"y is blank (NaN) in {blanks:,} rows. Leave those rows out of X and y.")
    labels = np.asarray(labels.tolist()) if labels.dtype == object else labels
    check_classification_targets(labels)
    if (count := len(np.unique(labels))) != 2:
        found = "one class" if count == 1 else f"{count:,} classes"
        raise ValueError(f"Only binary classification is supported, but y holds {found}.")
    return labels


def _keyed(
    table: pa.Table, schema: Schema, positive: Mask, groups: ArrayLike | None
) -> tuple[pa.Table, Keys]:
    """The table with a key of its own for each row, and each row's person. Order has no say."""
    people = keys = table[KEY].to_numpy()
    if not schema.id:
        alike = np.where(positive, mix(keys), keys)
        copy_number = pd.Series(alike).groupby(alike).cumcount().to_numpy()
        keys = mix(np.add(alike, copy_number.astype(np.uint64)))
        # Some equal rows are copies, as oversampling makes. Very many come of having few values.
        people = people if len(np.unique(people)) > len(people) / 4 else keys
    if groups is not None:
        named = pd.Series(column_or_1d(groups))
        people = np.where(named.isna(), people, keys_of(pa.array(named.astype(str))))
    table = table.set_column(table.column_names.index(KEY), KEY, pa.array(keys))
    return table.append_column(LINE, pa.array(np.arange(len(table)))), people


def _leaks(table: pa.Table, left: Mask, columns: Collection[str]) -> dict[str, str]:
    def read(names: list[str]) -> pa.Table:
        return table.select([KEY, *names])

    leaks = all_leaks(read, left, sorted(columns, key=name_key), label=None, snapshot=True)
    for name, reason in leaks.items():
        warnings.warn(
            f"Column '{name}' of X is left out. {reason} To use it, list it in `keep`.",
            stacklevel=3,
        )
    return leaks


def _train(
    pipeline: Pipeline, table: pa.Table, positive: Mask, people: Keys, effort: Effort
) -> Ensemble:
    examples = Examples(
        inputs=pipeline.inputs(Panel(_MONTH, table), pipeline.features),
        categories=pipeline.named("category"),
        plain=pipeline.named("number"),
        left=positive,
        keys=table[KEY].to_numpy(),
        weight=np.ones(len(table)),
        ip_weight=np.ones(len(table)),
        accounts=people,
    )
    enough = min(positive.sum(), (~positive).sum()) >= FEWEST
    recipe = tune(examples, effort=effort) if enough else Recipe(trials=(), chosen=())
    if not recipe.chosen:
        cause = "Nothing in X predicts y" if enough else f"A class of y has under {FEWEST} rows"
        warnings.warn(f"{cause}, so every row gets the base rate.", stacklevel=3)
    return fit(recipe, examples)
