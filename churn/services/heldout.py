"""A stored model's held-out rows, valued on a plan's terms."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from churn.arrays import Floats
from churn.campaign.records import Plan
from churn.campaign.value import own_lifetimes, values_in
from churn.data.features.panel import load_panel
from churn.data.outcomes.timeline import Timeline
from churn.hashing import Keys, bucket_of, locate
from churn.model.calibration import probability
from churn.months import Month
from churn.scoring.model import Model
from churn.store.models import StoredModel
from churn.survival.curves import Curves
from churn.training.holdout import Holdout


def valued_holdout(stored: StoredModel, timeline: Timeline, plan: Plan) -> Holdout:
    """With each customer's own value as of the held-out month, if the extracts still show it.

    Values are read now, and not stored with the model, as a later plan may name another column.
    """
    holdout, column = stored.holdout, plan.terms.own_values
    if not column:
        return holdout
    keys, months = holdout.row_keys, stored.training.heldout_months
    by_month = np.split(keys, np.flatnonzero(keys[1:] < keys[:-1]) + 1)
    if len(by_month) != len(months) or not all(_filled(timeline, m, column) for m in months):
        return holdout
    value = np.concatenate(
        [
            _values(stored.model, timeline, *each, column, plan)
            for each in zip(months, by_month, strict=True)
        ]
    )
    dropped = np.isnan(value)  # By a correction since the model was trained.
    if dropped.all():
        return holdout
    value[dropped] = value[~dropped].mean()
    return replace(holdout, heldout=replace(holdout.heldout, value=value))


def _filled(timeline: Timeline, month: Month, column: str) -> bool:
    columns = timeline.extracts[month].profile.columns if month in timeline.extracts else {}
    return column in columns and bool(columns[column].filled)


def _values(
    model: Model, timeline: Timeline, month: Month, keys: Keys, column: str, plan: Plan
) -> Floats:
    bucket, months = bucket_of(keys), plan.lifetime_months
    if model.survival and months is not None:
        panel = model.panel(timeline, month, bucket, [column])
        log_odds = model.log_odds(panel)
        risks = {"churn_probability": probability(log_odds)} | model.curve_columns(panel, log_odds)
        own = own_lifetimes(Curves(model.survival, month, pa.table(risks)), plan.terms)
        values, _ = values_in(panel.now, plan.terms, own)
    else:
        panel = load_panel(timeline, month, bucket, [column])
        values, _ = values_in(panel.now, plan.terms, months)
    first = locate(keys, panel.keys)
    # With no id, rows with the same features share a key, and follow one another.
    rows = first + np.arange(len(keys)) - np.searchsorted(keys, keys)
    return np.append(values, np.nan)[np.where(first < 0, -1, rows.clip(max=len(values)))]
