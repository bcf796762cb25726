"""The flow that builds every month that is missing or stale."""

from prefect import flow
from pydantic import SecretStr

from churn.errors import UsageError
from churn.months import Month, MonthRange, shift
from churn.settings import Campaign
from churn.summary import Skipped, Summary
from churn.warehouse.pulled import months_to_pull
from churn.workspace.backfill import carry_out, conclude
from churn.workspace.incoming import data_files
from churn.workspace.status import Status
from churn.workspace.workspace import Workspace
from flows.month import build_month
from tasks.intake import validate_history
from tasks.job import Job
from tasks.notifying import notify, notify_crash, notifying_failure, open_or_notify
from tasks.opening import MonthText, holding
from tasks.publishing import tidy
from tasks.warehouse import pull_months


@flow(name="churn-backfill", persist_result=False, on_crashed=[notify_crash])
def backfill(
    start: MonthText | None = None,
    end: MonthText | None = None,
    force: bool = False,
    workspace: str | None = None,
    overrides: list[SecretStr] | None = None,
) -> Status:
    """Builds the months that are missing or stale, oldest first.

    Args:
        start: The first month, as YYYY-MM. By default, the oldest.
        end: The last month, as YYYY-MM. By default, the newest.
        force: Also pulls, reads and builds the published months again, unless they are sealed.
    """
    opened = open_or_notify(workspace, overrides)
    with notifying_failure(opened):
        wanted = MonthRange.parse(start, end)
        absent = pull_months(opened, months_to_pull(opened, wanted, force))
        warnings = [f"source.query has no rows for {', '.join(absent)}."] if absent else []
        if absent and not data_files(opened.incoming):
            raise UsageError(f"{warnings[0]} Check that it takes :month as the text YYYY-MM.")
        status = _build_range(opened, wanted, force, warnings)
    notify(opened, status)
    return status


def _build_range(opened: Workspace, wanted: MonthRange, force: bool, warnings: list[str]) -> Status:
    with holding(opened, "a backfill") as (setup, catalog):

        def build(month: Month, campaign: Campaign, training: bool) -> Summary | Skipped:
            return build_month(Job(setup, catalog, month), campaign, training=training)

        months = wanted.among(catalog.files)
        done = carry_out(catalog, months, force, build)
        if months:  # A file sent again may make no month stale, and still have outcomes to check.
            validate_history(Job(setup, catalog, shift(months[-1], 1)))
        tidy(setup.workspace)
        done.warnings += warnings
        return conclude(catalog, months, done)
