"""What became of the customers in a campaign, as a whole and by offer."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.buckets import Bucket, ParallelMap, split
from churn.campaign.customers import span
from churn.campaign.effect import arms_of
from churn.campaign.list_columns import chance_of, offers_in
from churn.campaign.records import Arms
from churn.data.outcomes.sources import UNKNOWN, Outcomes, outcomes
from churn.data.outcomes.timeline import Timeline
from churn.hashing import Keys, locate
from churn.months import Month
from churn.settings import CONTROL, Campaign


def outcomes_of(timeline: Timeline, month: Month, keys: Keys, pmap: ParallelMap) -> Outcomes:
    order, buckets = np.argsort(keys), split(timeline.extracts[month].profile.buckets)
    ordered, outcome = keys[order], np.full(len(keys), UNKNOWN, np.int8)
    parts = [(bucket, ordered[span(ordered, bucket)]) for bucket in buckets]
    found = pmap(partial(_in_bucket, timeline, month), [part for part in parts if len(part[1])])
    outcome[order] = np.concatenate([outcome[:0], *found])
    return outcome


def _in_bucket(timeline: Timeline, month: Month, part: tuple[Bucket, Keys]) -> Outcomes:
    keys, outcome = outcomes(timeline, month, part[0])
    return np.append(outcome, np.int8(UNKNOWN))[locate(part[1], keys)]


def arms_by_offer(
    drawn: pa.Table, outcome: Outcomes, campaign: Campaign
) -> dict[str, tuple[Arms, ...]]:
    """Each offer's targets beside those left alone, in strata with the same odds of getting it."""
    target = pc.equal(drawn["action"], "target").to_numpy()
    actions = pa.array(["control", "target"]).take(target.astype(np.int8))
    drawn = drawn.drop_columns("action").append_column("action", actions)
    alone, found = drawn[chance_of(CONTROL)].to_numpy(), {}
    for offer in offers_in(drawn):
        chance = drawn[chance_of(offer)].to_numpy()
        given = target & pc.equal(drawn["offer"], offer).fill_null(False).to_numpy()
        share = (chance / np.maximum(chance + alone, 1e-12)).round(6)
        strata = [(given | ~target) & (share == each) for each in np.unique(share[given])]
        own = campaign.of_offer(offer)
        found[offer] = tuple(arms_of(drawn.filter(rows), outcome[rows], own) for rows in strata)
    return found
