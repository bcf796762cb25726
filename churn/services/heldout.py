"""A stored model's held-out rows, valued on a plan's terms."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from churn.arrays import Floats
from churn.campaign.records import Plan, Terms
from churn.campaign.value import forecast_values, values_in
from churn.data.features.panel import load_panel
from churn.data.outcomes.timeline import Timeline
from churn.hashing import Keys, bucket_of
from churn.model.calibration import probability
from churn.months import Month
from churn.scoring.model import Model
from churn.store.models import StoredModel
from churn.training.heldout_columns import by_month, rows_in
from churn.training.holdout import Holdout


def valued_holdout(stored: StoredModel, timeline: Timeline, plan: Plan) -> Holdout:
    """With each customer's own value as of the held-out month, if the extracts still show it.

    Values are read now, and not stored with the model, as a later plan may name another column.
    """
    holdout = stored.holdout
    keys, months = holdout.row_keys, stored.training.heldout_months
    rows = {month: keys[positions] for month, positions in by_month(months, keys).items()}
    if not (plan.terms.own_values and rows):
        return holdout
    value = own_values(stored.model, timeline, rows, plan.terms, plan.lifetime_months)
    return replace(holdout, heldout=replace(holdout.heldout, value=value))


def own_values(
    model: Model | None,
    timeline: Timeline,
    rows: Mapping[Month, Keys],
    terms: Terms,
    lifetime: float | None,
) -> Floats | None:
    """For each month's sorted keys in turn; None if the extracts show no value for any of them.

    Value from revenue follows the model's curves, or with none, the one `lifetime`.
    """
    value = np.concatenate(
        [_values(model, timeline, month, keys, terms, lifetime) for month, keys in rows.items()]
    )
    unknown = np.isnan(value)  # The month lacks the column, or a correction has dropped the row.
    return None if unknown.all() else np.where(unknown, value[~unknown].mean(), value)


def _filled(timeline: Timeline, month: Month, column: str) -> bool:
    columns = timeline.extracts[month].profile.columns if month in timeline.extracts else {}
    return column in columns and bool(columns[column].filled)


def _values(
    model: Model | None,
    timeline: Timeline,
    month: Month,
    keys: Keys,
    terms: Terms,
    months: float | None,
) -> Floats:
    bucket, column = bucket_of(keys), terms.own_values
    if not (column and _filled(timeline, month, column)):
        return np.full(len(keys), np.nan)
    if model and model.survival and months is not None:
        panel = model.panel(timeline, month, bucket, [column])
        log_odds = model.log_odds(panel)
        risks = {"churn_probability": probability(log_odds)} | model.curve_columns(panel, log_odds)
        values, _ = forecast_values(model.survival, month, pa.table(risks), panel.now, terms)
    else:
        panel = load_panel(timeline, month, bucket, [column])
        values, _ = values_in(panel.now, terms, months)
    return np.append(values, np.nan)[rows_in(panel, keys)]
