"""Whom to contact, and what that should earn."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.buckets import Bucket, ParallelMap, in_waves
from churn.campaign.advice import advise
from churn.campaign.candidates import BucketStats, Candidates, candidates_in
from churn.campaign.customers import OCCURRENCE, bucket_inputs
from churn.campaign.list_columns import offer_columns, with_offers
from churn.campaign.listed import in_list_order
from churn.campaign.offer_lists import Selection, select
from churn.campaign.promise import promise
from churn.campaign.ranking import loaded
from churn.campaign.records import Plan, Terms
from churn.campaign.scored_customers import ScoredCustomers
from churn.campaign.segments import spellings
from churn.campaign.value import lifetime_in
from churn.data.reading.accounts import PERSON
from churn.data.reading.schema import ID
from churn.economics import Economics
from churn.hashing import KEY, Keys
from churn.record import digest_of
from churn.settings import Campaign


@dataclass(frozen=True)
class Listing:
    plan: Plan
    table: pa.Table
    """Targets and controls, best first: `KEY`, `customer_id`, `churn_probability`,
    `expected_profit`, `value`, `action`, `control_share`, `OCCURRENCE`, the columns of
    `with_offers`, and perhaps `PERSON` and `segment`."""
    unlisted: pa.Table | None = None
    """Those who could have been drawn for exploration, and were not."""

    @property
    def digest(self) -> str:
        """The same for the same customers, risks and terms."""
        keys, risks = (self.table[name].to_numpy() for name in (KEY, "churn_probability"))
        return digest_of(self.plan.terms, int((keys ^ risks.view(np.uint64)).sum()))[:8]


def choose(
    scored: ScoredCustomers,
    terms: Terms,
    suppressed: Mapping[str, Keys],
    trusted: bool,
    pmap: ParallelMap,
) -> Listing:
    """Lists the candidates who together earn most within the caps, each with an offer.

    `suppressed` holds sorted keys by reason. Unless the model is `trusted`, only `min_contacts`
    are listed.
    """
    parts = bucket_inputs(scored, terms, lifetime := lifetime_in(scored, terms, pmap), suppressed)
    stats: list[BucketStats] = []

    def tables() -> Iterator[pa.Table]:
        for table, sums in in_waves(pmap, candidates_in, parts):
            stats.append(sums)
            yield table

    with loaded(tables()) as database:
        candidates = Candidates(database, by_person=scored.account is not None)
        if terms.uniform:
            selection = _down_the_ranking(candidates, terms.settings, trusted)
        else:
            selection = select(candidates, terms, scored.month, trusted)
        table = _as_list(selection.rows, scored, terms, pmap)
        plan = promise(scored, terms, table, candidates, stats, selection.limited_by, lifetime)
        plan = plan.model_copy(update=selection.figures)
        # The best candidate tells what would have to change for an empty list.
        best = None if plan.targets else next(reversed(candidates.best(1).to_pylist()), None)
    best = None if best and best["control"] else best
    as_assumed = Economics.assumed(terms.settings)
    pays_as_assumed = bool(
        best and as_assumed.expected_profit(best["churn_probability"], best["value"]) > 0
    )
    advice = advise(plan, best, trusted, pays_as_assumed)
    unlisted = selection.unlisted
    if unlisted is not None and not scored.account:
        unlisted = unlisted.drop_columns(PERSON)
    return Listing(plan.model_copy(update={"advice": advice}), table, unlisted)


def _down_the_ranking(candidates: Candidates, campaign: Campaign, trusted: bool) -> Selection:
    wanted, limited_by = _size(campaign, candidates.paying if trusted else 0, candidates.count)
    rows = candidates.profitable() if wanted and not limited_by else candidates.best(wanted)
    return Selection(rows, limited_by)


def _size(campaign: Campaign, paying: int, candidates: int) -> tuple[int, str | None]:
    """The number of targets, and the setting that made it differ from the number who pay."""
    sizes = [(paying, None), (min(campaign.min_contacts, candidates), "min_contacts")]
    limits: list[tuple[int, str | None]] = [max(sizes, key=lambda size: size[0])]
    if campaign.max_contacts is not None:
        limits.append((campaign.max_contacts, "max_contacts"))
    if campaign.budget is not None and (cost := Economics.assumed(campaign).cost_per_target):
        # In binary, 0.3 / 0.1 falls just short of 3.
        limits.append((math.floor(round(min(campaign.budget / cost, candidates), 9)), "budget"))
    return min(limits, key=lambda limit: limit[0])


def _as_list(rows: pa.Table, scored: ScoredCustomers, terms: Terms, pmap: ParallelMap) -> pa.Table:
    names = [ID, *filter(None, [terms.segment_column])]
    found = in_list_order(partial(_columns, scored, names), scored, rows, pmap)
    columns = {
        KEY: rows[KEY],
        "customer_id": found[ID].cast(pa.string()),
        **{name: rows[name] for name in ("churn_probability", "expected_profit", "value")},
        "action": pa.array(["target", "control"]).take(rows["control"].cast(pa.int8())),
        "control_share": np.full(len(rows), float(terms.settings.control_share)),
        OCCURRENCE: rows[OCCURRENCE],
    }
    if scored.account:
        columns[PERSON] = rows[PERSON]
    if terms.segment_column:
        columns["segment"] = spellings(found[terms.segment_column])
    if terms.uniform:
        return with_offers(pa.table(columns), terms.settings, terms.save_rate.estimate)
    return pa.table(columns | {name: rows[name] for name in offer_columns(terms)})


def _columns(
    scored: ScoredCustomers, names: Sequence[str], bucket: Bucket, rows: NDArray[np.intp]
) -> pa.Table:
    return scored.columns(bucket, names).take(rows)
