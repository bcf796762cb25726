"""The flows for one month: train and score, score alone, or plan again."""

from pydantic import SecretStr
from upath import UPath

from churn.months import MonthRange
from churn.services.champions import required_champion
from churn.services.request import campaign_for, month_to_build
from churn.services.states import require_unsealed
from churn.store.published import summary_of
from churn.store.workspace import Workspace
from churn.summary import Skipped, Summary
from churn_flows import planning
from churn_flows.flow import flow
from churn_flows.month import build_month
from churn_tasks.arrival import await_extract, fetch_extract, scheduled_month
from churn_tasks.notifying import notify, notify_crash, notifying_failure, open_or_notify
from churn_tasks.opening import MonthText, locked_workspace
from churn_tasks.retention import prune_rows


@flow("churn-monthly", on_crashed=[notify_crash])
def monthly(
    month: MonthText | None = None,
    file: str | None = None,
    accept: bool = False,
    workspace: str | None = None,
    overrides: list[SecretStr] | None = None,
) -> Summary | Skipped:
    """Validates a month's extract, trains, scores every customer, and publishes the list.

    Args:
        month: YYYY-MM. If left out, the run waits for the month before its scheduled time.
        file: An extract to take in, in place of the one in `incoming/`; or raw tables.
        accept: Takes in a change that was refused.
    """
    return _one_month(open_or_notify(workspace, overrides), month, file, accept, training=True)


@flow("churn-score", on_crashed=[notify_crash])
def score(
    month: MonthText | None = None,
    file: str | None = None,
    accept: bool = False,
    workspace: str | None = None,
    overrides: list[SecretStr] | None = None,
) -> Summary | Skipped:
    """Scores a month with the champion, without training. It takes what the monthly flow does."""
    return _one_month(open_or_notify(workspace, overrides), month, file, accept, training=False)


def _one_month(
    opened: Workspace, month: str | None, file: str | None, accept: bool, training: bool
) -> Summary | Skipped:
    source = UPath(file) if file else None
    due = None if month or file else scheduled_month(opened)
    with notifying_failure(opened, month or due):
        if not training:
            summary_of(opened, None)
        if due:
            await_extract(opened, due)
            opened = Workspace.open(opened.folder, opened.overrides)  # Days may have passed.
        if not source:
            month = fetch_extract(opened, month or due, accept)
        purpose = "a run" if training else "a scoring run"
        with locked_workspace(opened, purpose, source, MonthRange.of(month), accept) as validator:
            source = validator.catalog.given  # Raw tables have been taken in by now.
            workspace, month = validator.workspace, month_to_build(validator.catalog, month, source)
            require_unsealed(validator.catalog, month)
            if not training:
                required_champion(workspace, month)
            campaign = campaign_for(workspace, month)
            result = build_month(validator, month, campaign, training, source, accept)
            prune_rows(workspace)
    notify(opened, result)
    return result


plan = flow("churn-plan")(planning.plan)
