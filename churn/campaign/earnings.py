"""What a list that was never sent would have earned, given who really left."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.buckets import Bucket, ParallelMap
from churn.campaign.customers import OCCURRENCE
from churn.campaign.list_columns import TERMS
from churn.campaign.listed import by_bucket
from churn.campaign.planning import Listing
from churn.campaign.scored_customers import ScoredCustomers
from churn.data.outcomes.contacts import ip_weights
from churn.data.outcomes.sources import LEAVER, UNKNOWN, outcomes
from churn.data.outcomes.timeline import Timeline
from churn.economics import contact_profit
from churn.hashing import KEY, locate
from churn.intervals import Z95

_HIDDEN = 0.1
"""The share of targets that a real campaign may have reached with no control to stand in."""


class Earned(NamedTuple):
    profit: float | None
    """None where too few of the targets were left alone to tell."""
    margin: float = 0
    """Half the 95% interval, where controls stand in for those who were really contacted."""


def earned_by(
    listing: Listing, scored: ScoredCustomers, hindsight: Timeline, pmap: ParallelMap
) -> Earned:
    """At the terms' save rate. `hindsight` knows the outcomes of the month that was `scored`.

    It is the profit at the model's risks, corrected by the outcomes of those left alone, each with
    their inverse propensity weight (the doubly robust estimator). With no real campaign, that is
    the plain sum over who left and who stayed.
    """
    targets = listing.table.filter(pc.equal(listing.table["action"], "target"))
    if not len(targets):
        return Earned(0)
    parts = zip(scored.buckets, by_bucket(scored, targets), strict=True)
    work = partial(_in_bucket, scored, hindsight)
    expected, surprise, weight, known = np.hstack(pmap(work, [p for p in parts if len(p[1])]))
    stands_in = weight * np.maximum(weight - 1, 0)
    unmatched = len(targets) - weight.sum() - 3 * math.sqrt(stands_in.sum())
    if unmatched > _HIDDEN * len(targets) or not weight @ known:
        return Earned(None)
    mean = np.average(surprise, weights=weight * known)
    error = math.sqrt(stands_in * known @ (surprise - mean) ** 2) * len(targets) / (weight @ known)
    return Earned(float(expected.sum() + len(targets) * mean), Z95 * error)


def _in_bucket(
    scored: ScoredCustomers, hindsight: Timeline, part: tuple[Bucket, pa.Table]
) -> np.ndarray:
    """Rows of each target's expected profit, what the outcome adds, weight, and whether known."""
    bucket, targets = part
    keys, outcome = outcomes(hindsight, scored.month, bucket)
    weight, _ = ip_weights(hindsight, scored.month, keys)
    risks, listed = scored.risks(bucket), targets[KEY].to_numpy()
    risk = risks["churn_probability"].to_numpy()[locate(listed, risks[KEY].to_numpy())]
    # With no id, rows with the same features share a key, and follow one another.
    rows = locate(listed, keys) + targets[OCCURRENCE].to_numpy()
    terms = [targets[name].to_numpy() for name in TERMS]
    expected = contact_profit(risk, *terms)
    actual = contact_profit((outcome[rows] == LEAVER).astype(float), *terms)
    return np.array([expected, actual - expected, weight[rows], outcome[rows] != UNKNOWN])
