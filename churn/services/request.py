"""Which month a command means, and the campaign settings that it is built on."""

from upath import UPath

from churn.data.outcomes.known import too_few
from churn.data.outcomes.sources import source_of
from churn.errors import Refusal, UsageError
from churn.months import Month, last_month, month_in, parse_month
from churn.services.setup import Setup
from churn.settings import Campaign
from churn.store.catalog import Catalog
from churn.store.config import overridden
from churn.store.published import summaries
from churn.store.workspace import Workspace


def month_to_build(catalog: Catalog, month: str | None, file: UPath | None) -> Month:
    if month:
        return parse_month(month)
    if file and catalog.schema.month:
        return max(catalog.parse(file))
    if file:
        return month_of_file(file, catalog.workspace)
    if not catalog.files:
        raise UsageError(f"No file in {catalog.workspace.incoming} has a month in its name.")
    return max(catalog.files)


def month_of_file(file: UPath, workspace: Workspace) -> Month:
    """The one in its name, else last month on the workspace's clock."""
    return month_in(file.name) or last_month(workspace.settings.schedule.timezone)


def require_first_snapshot(setup: Setup, file: UPath) -> None:
    """A first file that could never be published on its own creates no workspace."""
    if not setup.fresh or setup.workspace.incoming.exists():
        return
    found, settings = setup.found, setup.workspace.settings
    alone = source_of(settings.outcome).flags_leavers and not settings.columns.month
    if alone and (findings := too_few(found.columns.label, found.leavers, found.labelled)):
        raise Refusal(file.name, findings)


def campaign_for(workspace: Workspace, month: Month, backfill: bool = False) -> Campaign:
    """A month that is built again keeps the settings that it was planned with, but for any --set.

    Only a run of the newest month takes today's.
    """
    today, published = workspace.settings.campaign, summaries(workspace)
    if month not in published or (month == max(published) and not backfill):
        return today
    given = overridden(workspace.overrides, "campaign") | {"check_opt_outs"}
    then = published[month].campaign.terms.settings
    of_offers = [each.strip().removeprefix("offers.") for each in workspace.overrides]
    offers = then.offers | {
        name: then.offers.get(name, offer).model_copy(update=offer.model_dump(include=keys))
        for name, offer in today.offers.items()
        if (keys := overridden(of_offers, name))
    }
    return then.model_copy(update=today.model_dump(include=given) | {"offers": offers})
