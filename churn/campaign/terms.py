"""What a month's list is planned on: the economics as measured, and who may not be contacted."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.buckets import ParallelMap
from churn.campaign.effect import blend
from churn.campaign.eligibility import columns_in
from churn.campaign.follow_up import Relapse
from churn.campaign.list_columns import EXPERIMENT
from churn.campaign.offer_records import OwnRates
from churn.campaign.optouts import linked_months, opted_out
from churn.campaign.records import Effect, OfferTerms, OptOutCount, Terms
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.accounts import PERSON
from churn.data.reading.matching import CustomerIndex
from churn.data.reading.schema import Schema
from churn.errors import Finding, Refusal, UsageError
from churn.hashing import Keys
from churn.months import ordinal
from churn.parquet import load_table
from churn.settings import Campaign, Offer, Settings


def terms_of(
    timeline: Timeline,
    settings: Settings,
    campaign: Campaign,
    evidence: Mapping[str, Effect] | None,
    snapshot: bool,
    own_rates: Mapping[str, OwnRates] = {},
    relapse: Relapse | None = None,
) -> Terms:
    """`evidence` and `own_rates` are by the offer's name."""

    def column(name: str | None) -> str | None:
        if not name:
            return None
        found = timeline.schema.column(name)
        if not timeline.extract.profile.columns[found].filled:
            finding = Finding(
                check="column_empty",
                column=found,
                expected="values, since the campaign's settings name it",
                found="none",
                remedy="Export it again, or take it out of churn.toml.",
            )
            raise Refusal(timeline.extract.profile.file, [finding])
        return found

    offers = []
    for name in campaign.offers or [campaign.offer]:
        offer = offer_terms(campaign, name, (evidence or {}).get(name), own_rates.get(name))
        if share := offer.share:
            offer = _with_stored_column(offer, column(share.column) or "", timeline.schema)
        offers.append(offer)
    first = offers[0]
    return Terms(
        settings=campaign,
        save_rate=first.save_rate,
        evidence=first.evidence,
        evidence_weight=first.evidence_weight,
        offers=offers
        if campaign.offers or campaign.exploring or first.share or first.own_rates
        else (),
        condition_columns=columns_in(campaign.eligible, timeline) if campaign.eligible else (),
        value_column=column(settings.columns.value),
        revenue_column=column(settings.columns.monthly_revenue),
        eligible_column=column(settings.columns.eligible),
        segment_column=column(settings.columns.segment),
        horizon=timeline.outcome.horizon,
        snapshot=snapshot,
        relapse=relapse,
    )


def offer_terms(
    campaign: Campaign, name: str, evidence: Effect | None = None, own_rates: OwnRates | None = None
) -> OfferTerms:
    own = campaign.of_offer(name)
    save_rate, weight = blend(own, evidence)
    return OfferTerms(
        name=name,
        incentive=own.incentive,
        contact_cost=own.contact_cost,
        max_contacts=campaign.offers.get(name, Offer()).max_contacts,
        assumed=own.save_rate,
        save_rate=save_rate,
        evidence=evidence,
        evidence_weight=weight,
        own_rates=own_rates,
    )


def _with_stored_column(offer: OfferTerms, column: str, schema: Schema) -> OfferTerms:
    if schema.types[column] != "number":
        raise UsageError(
            f"The incentive '{offer.incentive}' needs numbers, which '{column}' does not hold. "
            "Name another column, or set its kind to number in columns.kinds."
        )
    percentage = str(offer.incentive).partition("%")[0].strip()
    return offer.model_copy(update={"incentive": f"{percentage}% of {column}"})


def suppressed_people(
    timeline: Timeline, campaign: Campaign, opt_outs: Sequence[UPath], pmap: ParallelMap
) -> tuple[dict[str, Keys], tuple[OptOutCount, ...]]:
    """The sorted keys of the people who may not be listed, by reason; and what opt-outs matched."""
    months = linked_months(timeline, pmap)
    asked, counts = opted_out(opt_outs, months, timeline.schema, campaign.check_opt_outs)
    cooldown = _in_cooldown(timeline, campaign, months[0])
    return {"do_not_contact": asked, "cooldown": cooldown}, counts


def _in_cooldown(timeline: Timeline, campaign: Campaign, customers: CustomerIndex) -> Keys:
    """The people on a recent list, under whatever spelling or subscription they now have."""
    rest = max(campaign.cooldown_months, timeline.outcome.horizon - 1)
    recent = {
        month: load_table(record)
        for month, record in timeline.sent.items()
        if ordinal(timeline.month) - ordinal(month) <= rest
    }
    for month, table in recent.items():
        # An experiment may hold out most of the base. They need rest only until it is measured.
        measured = ordinal(timeline.month) - ordinal(month) >= timeline.outcome.horizon
        if measured and EXPERIMENT in table.column_names:
            recent[month] = table.filter(table["contacted"])
    chunks = [chunk for each in recent.values() for chunk in each["customer_id"].chunks]
    ids = pa.chunked_array(chunks, pa.string())
    found = [customers.match(ids).preferring_exact()]
    if not recent.keys() <= set(timeline.same_ids(timeline.month)):
        found += [customers.by_digits(ids), customers.by_first_digits(ids)]
        matched = np.count_nonzero(sum(each.counts for each in found))
        if campaign.cooldown_months and matched < len(ids) / 5:
            raise UsageError(
                f"Ids have changed, and only {matched:,} of the {len(ids):,} customers on recent "
                "lists can be found, so the others could be contacted again. Export the ids as "
                "before or, to list them all the same, set campaign.cooldown_months = 0."
            )
    people = [each.pairs[PERSON] for each in found]
    people += [each[PERSON] for each in recent.values() if PERSON in each.column_names]
    return np.unique(np.concatenate(people))
