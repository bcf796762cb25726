"""Recording a randomised campaign that was run without the product."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.campaign.customers import BucketInput, bucket_inputs
from churn.campaign.experiments import as_drawn, check_randomised, identified
from churn.campaign.list_columns import offers_in
from churn.campaign.listed import by_bucket
from churn.campaign.records import Terms
from churn.campaign.sheets import as_typed
from churn.campaign.terms import terms_of
from churn.campaign.value import lifetime_in
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.limits import refusal
from churn.data.reading.lists import read_contacts
from churn.data.reading.matching import CustomerIndex
from churn.data.reading.schema import ID
from churn.errors import UsageError
from churn.formats import joined
from churn.hashing import KEY, locate
from churn.months import Month, MonthRange
from churn.services.catalogs import reading
from churn.services.history import accepted_extracts, reviews, timeline_of
from churn.services.planning import scored_base
from churn.services.staleness import same_customers
from churn.settings import Campaign, Offer
from churn.store import log
from churn.store.catalog import Catalog
from churn.store.erasures import erased_in
from churn.store.lists import save_contacts
from churn.store.models import StoredModel
from churn.store.published import summaries
from churn.store.scorings import Scoring
from churn.store.workspace import Workspace


def record_experiment(
    workspace: Workspace, month: Month, file: UPath | None, accept: bool = False
) -> log.Experiment:
    """The offers went out after that month's extract. The caller holds the lock."""
    if not file:
        raise UsageError("--experiment needs a FILE, with the columns customer_id and offer.")
    if month in log.sent_lists(workspace):
        raise UsageError(f"The list of {month} was recorded as sent, and a month has one campaign.")
    with reading(workspace, MonthRange.of(month)) as catalog:
        timeline = timeline_of(catalog, month, accepted_extracts(reviews(catalog, month)))
        if month not in timeline.extracts:
            raise UsageError(
                f"There is no good extract of {month}. Name the month whose customers the campaign "
                "was drawn from, and put its extract in incoming/."
            )
        if not timeline.schema.id:
            raise UsageError("An experiment needs customers to have an id. Set columns.id.")
        settings, scoring = catalog.workspace.settings, _scoring(catalog, timeline)
        given = read_contacts(file, timeline.schema, accept)
        given = given.filter(~erased_in(workspace).has_ids(as_typed(given[ID])))
        customers = CustomerIndex(timeline.extract, timeline.schema.account)
        drawn = as_drawn(identified(given, customers, file.name), settings.campaign)
        campaign = _with_its_offers(settings.campaign, offers_in(drawn), file, accept)
        features = list(timeline.schema.features)
        if scoring:  # Without the columns that give the outcome away, which differ by arm.
            used = StoredModel(workspace, scoring.model.build).training.columns
            features = [name for name in features if name in used]
        if why := check_randomised(timeline, month, drawn, features, catalog.pmap):
            raise refusal(
                "not_randomised",
                "a randomised campaign",
                f"that {why}",
                "Its arms would have differed even with no offer, so it is no evidence. If only "
                "some of its customers were drawn at random, give those alone.",
                file=file.name,
            )
        terms = terms_of(timeline, settings, campaign, None, timeline.snapshot)
        if scoring:
            drawn = _priced(catalog, timeline, scoring, terms, drawn)
    targets = pc.equal(drawn["action"], "target").to_numpy().sum()
    entry = log.Experiment(
        month=month,
        record=save_contacts(workspace, month, drawn),
        terms=terms,
        targets=targets,
        controls=len(drawn) - targets,
        contacted=drawn["contacted"].to_numpy().sum(),
    )
    log.append(workspace, entry)
    return entry


def _scoring(catalog: Catalog, timeline: Timeline) -> Scoring | None:
    """The month's stored risks, if it has any that belong to its extract."""
    if not (summary := summaries(catalog.workspace).get(timeline.month)):
        return None
    scoring = Scoring.load(catalog.workspace, summary.scoring)
    return scoring if same_customers(scoring.timeline(catalog.workspace), timeline) else None


def _with_its_offers(campaign: Campaign, names: list[str], file: UPath, accept: bool) -> Campaign:
    unknown = [name for name in names if name not in (campaign.offers or [campaign.offer])]
    if unknown and not accept:
        raise refusal(
            "unknown_offers",
            "offers that the settings name",
            joined(f"'{name}'" for name in unknown[:5]),
            "Give each an [offers.NAME] in churn.toml, or correct the file. If such an offer is "
            "no longer made, add --accept.",
            column="offer",
            file=file.name,
        )
    offers = {name: campaign.offers.get(name, Offer()) for name in names}
    return campaign.model_copy(update={"offers": offers, "eligible": None})


def _priced(
    catalog: Catalog, timeline: Timeline, scoring: Scoring, terms: Terms, drawn: pa.Table
) -> pa.Table:
    """With each customer's risk, value and costs, as a list of that month would have them."""
    scored = scored_base(catalog, timeline, scoring)
    inputs = bucket_inputs(scored, terms, lifetime_in(scored, terms, catalog.pmap), {})
    parts = zip(inputs, by_bucket(scored, drawn), strict=True)
    return pa.concat_tables(catalog.pmap(partial(_in_bucket, terms), parts))


def _in_bucket(terms: Terms, part: tuple[BucketInput, pa.Table]) -> pa.Table:
    customers, drawn = part[0].customers(), part[1]
    rows, own = locate(drawn[KEY].to_numpy(), customers.keys), customers.prospects
    names = pa.array([each.name for each in terms.offers])
    offers = pc.index_in(drawn["offer"], names).fill_null(0).to_numpy()
    known = {
        "value": customers.value[rows],
        "incentive": np.nan_to_num(own.incentive[offers, rows]),
        "contact_cost": own.contact_cost[offers, 0],
    } | ({} if terms.snapshot else {"churn_probability": customers.risk[rows]})
    return pa.table({name: known.get(name, drawn[name]) for name in drawn.column_names})
