"""A shop's forecasts of spend, from all the months that there are."""

from functools import partial

import numpy as np

from churn.buckets import Bucket, ParallelMap, sample
from churn.data.outcomes.contacts import ip_weights
from churn.data.outcomes.known import LONGEST_HISTORY
from churn.data.outcomes.purchases import Purchases, purchases_in, shows_purchases
from churn.data.outcomes.spells import HEAVIEST, month_by_month
from churn.data.outcomes.timeline import Timeline
from churn.data.tables.derivation import noun_of, revenue_table
from churn.data.tables.settings import Definition
from churn.hashing import locate
from churn.months import Month, shift
from churn.scoring.model import Model
from churn.settings import Settings
from churn.survival.spend import MONTHS_AHEAD, Buyers, Spend
from churn.survival.spend_fitting import Shoppers, fit_spend

_MOST_ROWS = 400_000
"""Over all months."""


def spend_of(
    model: Model, timeline: Timeline, settings: Settings, pmap: ParallelMap
) -> Spend | None:
    """None unless this is a shop whose orders have amounts, and no column of them is turned off."""
    outcome = timeline.outcome
    if outcome.source != "inactivity" or not outcome.table:
        return None
    if not (
        paid := revenue_table(
            settings.tables, Definition(source=outcome.source, table=outcome.table)
        )
    ):
        return None
    noun = noun_of(paid, settings.tables[paid])
    described = {*Buyers(noun=noun).sources} <= timeline.schema.types.keys()
    if not described or not shows_purchases(timeline, noun):
        return None
    first = shift(timeline.month, -LONGEST_HISTORY)
    months = [month for month in timeline.extracts if month >= first]
    bucket = sample(_MOST_ROWS, sum(timeline.extracts[month].profile.rows for month in months))
    bought = purchases_in(timeline, months, noun, bucket)
    monthly = month_by_month(timeline)
    weights = {m: ip_weights(monthly, m, bought[m].keys)[0] for m in months if m in timeline.sent}
    shoppers = pmap(partial(_shoppers, model, timeline, noun, bucket, bought, weights), months)
    return fit_spend(shoppers, noun, outcome.horizon)


def _shoppers(
    model: Model,
    timeline: Timeline,
    noun: str,
    bucket: Bucket,
    bought: dict[Month, Purchases],
    weights: dict[Month, np.ndarray],
    month: Month,
) -> Shoppers:
    sources = Buyers(noun=noun).sources
    panel = model.panel(timeline, month, bucket, sources)
    rows: list[tuple[np.ndarray, ...]] = []
    weight = ip_weights(timeline, month, panel.keys)[0]
    while len(rows) < MONTHS_AHEAD and shift(now := shift(month, len(rows)), 1) in bought:
        if len(rows) >= timeline.outcome.horizon and now in weights:
            later = np.append(weights[now], 1)[locate(panel.keys, bought[now].keys)]
            weight = np.minimum(weight * later, HEAVIEST)
        rows.append((*bought[shift(now, 1)].of(panel.keys), weight))
    followed = np.array(rows, np.float32).reshape(len(rows), 3, len(panel)).swapaxes(0, 1)
    return Shoppers(month, panel.now.select(sources), model.log_odds(panel), *followed)
