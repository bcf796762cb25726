"""What a shop's customers will spend in each of the next twelve months."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from upath import UPath

from churn.arrays import Floats
from churn.buckets import Bucket, ParallelMap
from churn.campaign.forecast import MONTHS
from churn.data.outcomes.purchases import purchases_in
from churn.data.outcomes.timeline import Timeline
from churn.intervals import Z95
from churn.months import Month, shift
from churn.parquet import load_table
from churn.record import Interval
from churn.scoring.risks import risks_file
from churn.survival.records import Forecast
from churn.survival.spend import LATER, ORDER, SOON, Spend, Spending

_ORDERS_VARIANCE, _OWN_STD = 2, 0.6
"""A month's spend has a variance of about so many orders' size for each unit of it. A customer's
own pace is also uncertain, by this share."""


def with_spend(
    made: Forecast,
    earlier: Mapping[Month, Forecast],
    timeline: Timeline,
    spend: Spend,
    folder: UPath,
    buckets: Sequence[Bucket],
    pmap: ParallelMap,
) -> Forecast:
    """`folder` and `buckets` are those of the month's stored risks."""
    sums = np.sum(pmap(partial(_sums, spend, timeline.month, folder), buckets), axis=0)
    forecasts = {month: each.running_spend for month, each in earlier.items()}
    past = {each.month: each for each in made.past}
    passed = {month: each.months for month, each in past.items() if forecasts.get(month)}
    spent = np.sum(pmap(partial(_spent, timeline, spend.buyers.noun, passed), buckets), axis=0)
    for (month, count), total in zip(passed.items(), spent.round(2).tolist(), strict=True):
        update = {"spend_forecast": forecasts[month][count - 1], "spend": total}
        past[month] = past[month].model_copy(update=update)
    return made.model_copy(
        update={
            "spend": tuple(_interval(sums, spend, slice(k, k + 1)) for k in range(MONTHS)),
            "running_spend": tuple(_interval(sums, spend, slice(k + 1)) for k in range(MONTHS)),
            "past": tuple(past.values()),
        }
    )


def _interval(sums: Floats, spend: Spend, months: slice) -> Interval:
    expected, chance, own = sums[:, months]
    level = expected @ np.array(spend.covariance)[months, months] @ expected
    total, variance = expected.sum(), level + chance.sum() + np.sqrt(own).sum() ** 2
    spread = np.exp(Z95 * np.sqrt(variance) / (total or 1))
    low, high = round(total / spread, 2), round(total * spread, 2)
    return Interval(estimate=round(total, 2), low=low, high=high)


def _sums(spend: Spend, month: Month, folder: UPath, bucket: Bucket) -> Floats:
    table = load_table(risks_file(folder, bucket), [SOON, LATER, ORDER])
    size = table[ORDER].to_numpy()
    months = (each.astype(np.float64) for each in Spending(spend, month, table).alone(MONTHS))
    return np.array([(x.sum(), _ORDERS_VARIANCE * x @ size, _OWN_STD**2 * x @ x) for x in months]).T


def _spent(timeline: Timeline, noun: str, passed: dict[Month, int], bucket: Bucket) -> list[float]:
    months = [each for each in timeline.extracts if each >= min(passed, default=timeline.month)]
    bought = purchases_in(timeline, months, noun, bucket)
    return [
        sum(bought[shift(month, step + 1)].of(bought[month].keys)[0].sum() for step in range(count))
        for month, count in passed.items()
    ]
