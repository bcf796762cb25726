"""How short `retention.months` may be, and from which month on it keeps rows."""

from churn.data.outcomes.sources import Inactivity, source_of
from churn.errors import UsageError
from churn.months import Month, last_month, shift
from churn.record import digest_of
from churn.store import log
from churn.store.catalog import data_files
from churn.store.digests import stamp
from churn.store.erasures import pruned_for
from churn.store.intake import intake_months, intake_of
from churn.store.workspace import Workspace

_LOOKBACK = 13
"""Columns from events count the last twelve months, and compare with the month before those."""


def require_long_enough(workspace: Workspace) -> None:
    if not (months := workspace.settings.retention.months):
        return
    purpose, least = max(_needs(workspace).items(), key=lambda need: need[1])
    if months < least:
        raise UsageError(
            f"retention.months = {months} is too short {purpose}. The least that would do is "
            f"{least}. Nothing was pruned."
        )


def _needs(workspace: Workspace) -> dict[str, int]:
    settings = workspace.settings
    outcome, training = settings.outcome, settings.training
    # A list from up to a horizon before the window still decides which rows are learnt from.
    before = max(training.history_months, outcome.horizon - 1)
    before += outcome.horizon * isinstance(source_of(outcome), Inactivity)
    sent = [each.terms.horizon for each in log.campaigns(workspace).values()]
    grace = outcome.known_after - outcome.horizon
    events = any(table.kind == "events" for table in settings.tables.values())
    return {
        "for training, as training.window_months, training.history_months and outcome.horizon "
        "are set": outcome.known_after + training.window_months + before,
        "to measure a campaign over its horizon": max([outcome.horizon, *sent]) + grace + 1,
        "for campaign.cooldown_months": settings.campaign.cooldown_months + 1,
        "for the columns that count the last twelve months of events": _LOOKBACK * events,
    }


def first_to_keep(workspace: Workspace) -> Month | None:
    """The limit counts back from the newest accepted month. None if nothing is older."""
    limit = workspace.settings.retention.months
    tried = intake_months(workspace) if limit else []
    accepted = [month for month in tried if intake_of(workspace, month).passed]
    if not (limit and accepted):
        return None
    # So that one file with a mistyped year cannot take all the others with it.
    following = [shift(month, 1) for month in accepted[-2:-1]]
    newest = min([accepted[-1], *following, last_month(workspace.settings.schedule.timezone)])
    first = shift(newest, 1 - limit)
    return first if tried[0] < first or data_files(workspace.tables) else None


def pruning_cause(workspace: Workspace, first: Month) -> str:
    """It changes with the month, and when a file comes that may bring old rows."""
    folders = workspace.incoming, workspace.tables, workspace.cancellations
    return digest_of(first, [stamp(path) for each in folders for path in data_files(each)])


def pruning_due(workspace: Workspace) -> bool:
    if workspace.unfinished_pruning.exists():
        return True
    first = first_to_keep(workspace)
    return first is not None and pruned_for(workspace) != pruning_cause(workspace, first)
