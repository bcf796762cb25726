"""What became of the customers on a sent list."""

from functools import partial

import numpy as np

from churn.buckets import Bucket, ParallelMap, split
from churn.campaign.effect import arms_of
from churn.campaign.records import Arms
from churn.data.outcomes.sources import UNKNOWN, Outcomes, outcomes
from churn.data.outcomes.timeline import Timeline
from churn.hashing import KEY, locate
from churn.months import Month
from churn.parquet import load_table
from churn.settings import Campaign


def arms_in(timeline: Timeline, month: Month, campaign: Campaign, pmap: ParallelMap) -> Arms:
    table = load_table(timeline.sent[month])
    buckets = split(timeline.extracts[month].profile.buckets)
    outcome = np.full(len(table), UNKNOWN, np.int8)
    for rows, found in pmap(partial(_in_bucket, timeline, month), buckets):
        outcome[rows] = found
    return arms_of(table, outcome, campaign)


def _in_bucket(timeline: Timeline, month: Month, bucket: Bucket) -> tuple[np.ndarray, Outcomes]:
    keys, outcome = outcomes(timeline, month, bucket)
    positions = locate(load_table(timeline.sent[month], [KEY])[KEY].to_numpy(), keys)
    return np.flatnonzero(positions >= 0), outcome[positions[positions >= 0]]
