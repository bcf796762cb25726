"""From a file to its outcomes and values, as a run in that workspace would know them."""

from dataclasses import replace
from functools import partial

import numpy as np
from upath import UPath

from churn.campaign.terms import terms_of
from churn.campaign.value import amounts_in, lifetime
from churn.compare.cases import Valuer
from churn.data.outcomes.known import too_few
from churn.data.outcomes.sources import knows, source_of
from churn.data.outcomes.timeline import Timeline
from churn.economics import Economics
from churn.errors import Refusal, UsageError
from churn.months import Month, shift
from churn.services.heldout import own_values
from churn.services.history import timeline_of
from churn.services.vetting import vetted_extracts
from churn.settings import Settings
from churn.store.catalog import Catalog
from churn.training.training import train


def outcomes_in(catalog: Catalog, file: UPath, month: Month) -> tuple[Timeline, list[str]]:
    """With warnings. `month` is for a file that holds only one, and is none of the workspace's."""
    if source_of(catalog.workspace.settings.outcome).derived:
        return _with_history(catalog, max(catalog.files))
    digest = catalog.digest(file)
    if own := [m for m, paths in catalog.files.items() if digest in map(catalog.digest, paths)]:
        timeline, warnings = _with_history(catalog, max(own))
        if catalog.schema.month or any(knows(timeline, each) for each in timeline.extracts):
            return timeline, warnings
    return _alone(catalog, file, month), []


def economics_of(timeline: Timeline, settings: Settings) -> Economics:
    """The first offer's, as assumed. An incentive that is a share of a column is its mean."""
    offer = terms_of(timeline, settings, settings.campaign, None, timeline.snapshot).all_offers[0]
    incentive = offer.incentive
    if share := offer.share:
        amounts, _ = amounts_in(timeline.extract.read([share.column]), share.column, "incentive")
        incentive = round(share.share * amounts.mean(), 2)
    return Economics(
        value=settings.campaign.customer_value,
        incentive=float(incentive),
        contact_cost=offer.contact_cost,
        save_rate=offer.assumed,
    )


def valuer_of(timeline: Timeline, settings: Settings) -> Valuer | None:
    """Values as the month's decile table has them. Lifetimes come from one quick monthly model."""
    if not (settings.columns.value or settings.columns.monthly_revenue):
        return None
    terms = terms_of(timeline, settings, settings.campaign, None, timeline.snapshot)
    if terms.value_column:
        return partial(own_values, None, timeline, terms=terms, lifetime=None)
    quick = settings.training.model_copy(update={"effort": "quick"})
    model, _, holdout = train(timeline, settings.model_copy(update={"training": quick}))
    risk = holdout.heldout.probability
    months = lifetime(terms, float(risk.mean()), float(np.average(risk, weights=risk)))
    return partial(own_values, model, timeline, terms=terms, lifetime=months)


def _alone(catalog: Catalog, file: UPath, month: Month) -> Timeline:
    schema, outcome = catalog.schema, catalog.workspace.settings.outcome
    if not schema.label:
        raise UsageError(
            f"With outcome.source = '{outcome.source}', one month's extract does not say who left, "
            f"so {file.name} has nothing to compare models on. Give the newest of several "
            "extracts in incoming/, one file of many months with --set columns.month=COLUMN, or a "
            "labelled file with --set outcome.source=flag --label COLUMN."
        )
    extract = catalog.extract(month, file)
    labels = extract.profile.labels
    leavers = sum(labels.get(label, 0) for label in schema.churned)
    if findings := too_few(schema.label, leavers, sum(labels.values())):
        remedy = "Give an extract whose label is filled in, or check --label and --churned."
        raise Refusal(file.name, [each.model_copy(update={"remedy": remedy}) for each in findings])
    timeline = Timeline(month, schema, outcome, {month: extract})
    if source_of(outcome).labels_later:
        # Seen from when its label was known. It stands in for that month, whose outcomes are not.
        later = shift(month, outcome.horizon)
        timeline = replace(timeline, month=later, extracts={month: extract, later: extract})
    return timeline


def _with_history(catalog: Catalog, through: Month) -> tuple[Timeline, list[str]]:
    good, refused = vetted_extracts(catalog, through)
    timeline = timeline_of(catalog, good[-1].month if good else through, good)
    warnings = [f"The extract for {m} is left out, as a run would refuse it." for m in refused]
    return timeline, warnings
