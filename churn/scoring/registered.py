"""The model as MLflow loads it: raw rows in, probabilities out."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Floats
from churn.data.features.panel import Panel, recent, restate
from churn.data.outcomes.timeline import same_ids
from churn.data.reading.frames import type_frame
from churn.data.reading.labels import canonical
from churn.data.reading.schema import ID, LEFT
from churn.errors import UsageError
from churn.hashing import KEY
from churn.model.calibration import probability
from churn.months import Month, month_in
from churn.scoring.model import Model
from churn.spelling import NULLS_OR_CATEGORIES, category_key, name_key

_BOOLEANS = ("0", "1", "0.0", "1.0", "false", "true")


@dataclass(frozen=True)
class RegisteredModel:
    model: Model

    def predict(self, model_input: pd.DataFrame) -> Floats:
        """Each row's probability, in the rows' order.

        With a `month` column, each row is scored as of its month, with the same customer's earlier
        rows as history. Without one, all rows are of the model's own month.
        """
        model, schema = self.model, self.model.extract_schema
        model_input = model_input.rename(columns=str)
        given = schema.find(model_input.columns)
        if absent := [column for column in model.columns if name_key(column) not in given]:
            raise UsageError(f"The model needs the columns {absent}, which the rows lack.")
        months = self._months(model_input, given.get(name_key(schema.month or "month")))
        typed = type_frame(self._as_learnt(model_input, given), schema)
        rows = {month: np.flatnonzero(months == month) for month in pd.unique(months)}
        tables = {m: restate(_take(typed, at), m, model.conversions) for m, at in rows.items()}
        if model.history and len(tables) == 1:
            warnings.warn(
                "This model reads each customer's history, and these rows are scored as new "
                "customers. Add the earlier months' rows, with a column 'month'.",
                stacklevel=2,
            )
        has_label = schema.label is not None and name_key(schema.label) in given
        has_id = schema.id is not None and name_key(schema.id) in given
        result = np.empty(len(typed))
        for month, table in tables.items():
            earlier = self._history(month, tables) if has_id else []
            unlabelled = table[LEFT].is_null().to_numpy() & has_label
            result[rows[month]] = model.log_odds(Panel(month, table, earlier), unlabelled)
        return probability(result)

    def _history(self, month: Month, tables: dict[Month, pa.Table]) -> list[pa.Table]:
        """The rows with an id in the months before, newest first, back to a change of ids."""
        model = self.model
        months = {month, *recent(month, model.pipeline.history_months)}
        linked = same_ids(month, months, months - set(model.unlinked))
        earlier = [tables[each] for each in linked if each in tables]
        named = [each.filter(pc.is_valid(each[ID])) for each in earlier]
        return [each.select([KEY, *model.history]).sort_by(KEY) for each in named]

    def _as_learnt(self, frame: pd.DataFrame, given: dict[str, str]) -> pd.DataFrame:
        """Undoes what a database or pandas does to a column of yes and no."""
        for column, known in self.model.pipeline.categories.items():
            if (name := given.get(name_key(column))) is None:
                continue
            lost = sorted(known[key] for key in known.keys() & NULLS_OR_CATEGORIES)
            if lost and frame[name].isna().any():
                warnings.warn(
                    f"'{column}' has missing values, which are scored as blanks. If they were "
                    f"'{lost[0]}' in a file, read it with pandas' keep_default_na=False.",
                    stacklevel=3,
                )
            frame = frame.assign(**{name: respelt(frame[name], known)})
        return frame

    def _months(self, frame: pd.DataFrame, column: str | None) -> "pd.Categorical[Any]":
        known = {name_key(name) for name in self.model.extract_schema.types}
        if column is None or name_key(column) in known:
            return pd.Categorical([self.model.month]).repeat(len(frame))
        return pd.Categorical(frame[column].map({v: _month(v) for v in frame[column].unique()}))


def respelt(cells: "pd.Series[Any]", known: dict[str, str]) -> "pd.Series[Any]":
    """1 and 0, or true and false, as the categories for yes and no that the model knows."""
    spellings = {canonical(text): text for text in known.values()}
    if not {"yes", "no"} <= spellings.keys():
        return cells
    changes = {
        value: spellings[canonical(key)]
        for value in cells.dropna().unique()
        if (key := category_key(str(value))) in _BOOLEANS and key not in known
    }
    if not changes:
        return cells
    return cells.astype(object).map(changes).where(cells.isin(changes.keys()), cells.astype(object))


def _month(value: object) -> Month:
    if month := month_in(str(value)):
        return month
    raise UsageError(f"'{value}' is not a month. Write the rows' months as YYYY-MM.")


def _take(table: pa.Table, rows: np.ndarray) -> pa.Table:
    return table if len(rows) == len(table) else table.take(rows)


def _load_pyfunc(path: str) -> RegisteredModel:
    """MLflow's entry point. Stored models name this module, so it must keep its place."""
    return RegisteredModel(Model.model_validate_json(Path(path).read_bytes()))
