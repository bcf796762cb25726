"""A month's forecast, beside what became of the earlier ones."""

from churn.campaign.forecast import MONTHS, forecast, what_happened
from churn.campaign.records import Terms
from churn.campaign.spend_forecast import with_spend
from churn.data.outcomes.timeline import Timeline
from churn.months import shift
from churn.store.catalog import Catalog
from churn.store.models import StoredModel
from churn.store.published import summaries
from churn.store.scorings import Scoring, risks_folder
from churn.survival.records import Forecast


def forecast_month(
    catalog: Catalog, timeline: Timeline, scoring: Scoring, terms: Terms
) -> Forecast | None:
    """None where the model that scored has no curves, as in a snapshot."""
    workspace, stored = catalog.workspace, StoredModel(catalog.workspace, scoring.model.build)
    if not (survival := stored.model.survival):
        return None
    folder = risks_folder(workspace, scoring.build)
    made = forecast(timeline, survival, folder, scoring.buckets, terms, catalog.pmap)
    first = shift(timeline.month, -MONTHS)
    earlier = [
        (month, each.forecast, each.campaign.terms.revenue_column)
        for month, each in summaries(workspace).items()
        if first <= month < timeline.month and each.forecast and each.outcome == timeline.outcome
    ]
    # What an extract showed stands after it has gone.
    past = {each.month: each for each in earlier[-1][1].past} if earlier else {}
    past = {m: each for m, each in past.items() if first <= m and m not in timeline.extracts}
    if survival.months_followed:
        past |= what_happened(timeline, [each for each in earlier if each[0] in timeline.extracts])
    renewals = survival.renewals and stored.model.pipeline.features[survival.renewals.cycle][0]
    made = made.model_copy(
        update={
            "rates": stored.training.rates,
            "renewals": renewals,
            "past": tuple(past[month] for month in sorted(past)),
        }
    )
    if spend := survival.spend:
        before = {month: each for month, each, _ in earlier if month in timeline.extracts}
        return with_spend(made, before, timeline, spend, folder, scoring.buckets, catalog.pmap)
    return made
