"""Who has left, and who left within the horizon, under each source of outcomes."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.buckets import Bucket
from churn.chance import Keys, locate
from churn.months import Month, ordinal, shift
from churn.outcomes.contacts import inverse_propensity_weights
from churn.outcomes.timeline import MONTH, Timeline
from churn.reading.accounts import PERSON, person_keys
from churn.reading.schema import KEY, LEFT
from churn.workspace.tables import load_table

Outcomes = NDArray[np.int8]
LEAVER, STAYER, UNKNOWN = 1, 0, -1


def labels(table: pa.Table) -> Outcomes:
    """What a table's own label says."""
    values: Outcomes = table[LEFT].cast(pa.int8()).fill_null(UNKNOWN).to_numpy()
    return values


def has_left(timeline: Timeline, month: Month, bucket: Bucket) -> NDArray[np.bool_]:
    """Which rows of that month's extract are of customers who had left by its end."""
    table = timeline.extracts[month].read([LEFT], bucket)
    keys = table[KEY].to_numpy()
    if timeline.outcome.source == "cancellations":
        return _cancelled(timeline, keys, bucket) <= ordinal(month)
    if timeline.outcome.source != "flag":
        return np.zeros(len(keys), bool)
    flags = labels(table)
    for earlier in timeline.same_ids(month):
        if (flags != UNKNOWN).all():
            break
        flags = np.where(flags == UNKNOWN, _flags(timeline, earlier, keys, bucket), flags)
    return np.asarray(flags == LEAVER)


def outcomes(timeline: Timeline, month: Month, bucket: Bucket) -> tuple[Keys, Outcomes]:
    """Whether each row of that month's extract left within the horizon, as far as is known.

    Those who had left already have no outcome.
    """
    table = timeline.extracts[month].read([LEFT], bucket)
    keys, horizon = table[KEY].to_numpy(), timeline.outcome.horizon
    end = shift(month, horizon)
    if not timeline.knows(month):
        return keys, np.full(len(keys), UNKNOWN, np.int8)
    match timeline.outcome.source:
        case "flag":
            ahead = [_flags(timeline, shift(month, i + 1), keys, bucket) for i in range(horizon)]
            found = np.where(np.max(ahead, axis=0) == LEAVER, LEAVER, ahead[-1])
        case "future_flag":
            found = labels(table)
        case "absence":
            found = locate(keys, timeline.extracts[end].read([], bucket)[KEY].to_numpy()) < 0
        case "cancellations":
            found = _cancelled(timeline, keys, bucket) <= ordinal(end)
    return keys, np.where(has_left(timeline, month, bucket), UNKNOWN, found).astype(np.int8)


def stands_for(
    timeline: Timeline, month: Month, keys: Keys
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How many customers who were left alone each row of that month counts as.

    An offer touches every row whose horizon overlaps its own. Contacted rows count as none, and
    their controls count for them. The second array allows only for offers of later months.
    """
    weights, later = np.ones(len(keys)), np.ones(len(keys))
    for sent, record in timeline.sent.items():
        ahead = ordinal(sent) - ordinal(month)
        if abs(ahead) < timeline.outcome.horizon:
            table = load_table(record)
            if timeline.schema.account and PERSON in table.column_names:
                found = inverse_propensity_weights(_people(timeline, month, keys), table, PERSON)
            else:
                found = inverse_propensity_weights(keys, table)
            weights *= found
            later *= found if ahead > 0 else 1
    return weights, later


def _people(timeline: Timeline, month: Month, keys: Keys) -> Keys:
    account = timeline.schema.account or KEY
    bucket = Bucket(int(keys.min()), int(keys.max())) if len(keys) else Bucket(0, 0)
    table = timeline.extracts[month].read([account], bucket)
    return person_keys(table, account)[locate(keys, table[KEY].to_numpy())]


def _flags(timeline: Timeline, month: Month, keys: Keys, bucket: Bucket) -> Outcomes:
    table = timeline.extracts[month].read([LEFT], bucket)
    return np.append(labels(table), np.int8(UNKNOWN))[locate(keys, table[KEY].to_numpy())]


def _cancelled(timeline: Timeline, keys: Keys, bucket: Bucket) -> NDArray[np.float64]:
    """The ordinal of the month in which each customer cancelled, or infinity."""
    if timeline.cancellations is None:
        return np.full(len(keys), np.inf)
    table = load_table(timeline.cancellations.table, bucket=bucket)
    return np.append(table[MONTH].to_numpy(), np.inf)[locate(keys, table[KEY].to_numpy())]
