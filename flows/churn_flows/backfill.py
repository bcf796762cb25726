"""The flow that builds every month that is missing or stale."""

from functools import partial

from pydantic import SecretStr

from churn.errors import UsageError
from churn.months import MonthRange, shift
from churn.services.backfill import carry_out, conclude
from churn.services.pulling import months_to_pull, tables_to_pull
from churn.services.status import Status
from churn.store.catalog import data_files
from churn.store.workspace import Workspace
from churn_flows.flow import flow
from churn_flows.month import build_month
from churn_tasks.month import clean_up
from churn_tasks.notifying import notify, notify_crash, notifying_failure, open_or_notify
from churn_tasks.opening import MonthText, locked_workspace
from churn_tasks.retention import prune_rows
from churn_tasks.validating import validate_history
from churn_tasks.warehouse import pull_months, pull_tables


@flow("churn-backfill", on_crashed=[notify_crash])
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
        pull_tables(opened, tables_to_pull(opened, wanted.last, force))
        absent = pull_months(opened, months_to_pull(opened, wanted, force))
        warnings = [f"source.query has no rows for {', '.join(absent)}."] if absent else []
        if absent and not data_files(opened.incoming):
            raise UsageError(f"{warnings[0]} Check that it takes :month as the text YYYY-MM.")
        status = _build_range(opened, wanted, force, warnings)
    notify(opened, status)
    return status


def _build_range(opened: Workspace, wanted: MonthRange, force: bool, warnings: list[str]) -> Status:
    with locked_workspace(opened, "a backfill", wanted=wanted) as validator:
        catalog = validator.catalog
        months = wanted.among(catalog.files)
        done = carry_out(catalog, months, force, partial(build_month, validator))
        if months:  # A file sent again may make no month stale, and still have outcomes to check.
            validate_history(validator, shift(months[-1], 1))
        clean_up(validator.workspace)
        done.pruned = prune_rows(validator.workspace)
        done.warnings += warnings
        return conclude(catalog, months, done)
