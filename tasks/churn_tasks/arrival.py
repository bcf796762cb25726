"""Getting a month's extract into `incoming/`: waiting for it, and pulling it."""

import logging
import time
from collections.abc import Sequence

from churn.errors import ChurnError, UsageError
from churn.months import Month, MonthRange, last_month
from churn.record import digest_of
from churn.services.catalogs import has_arrived, tables_cover
from churn.services.pulling import months_to_pull, pulled_file, tables_to_pull
from churn.services.table_setup import derives_extracts
from churn.store.catalog import data_files
from churn.store.digests import stamp
from churn.store.tables import next_pull
from churn.store.workspace import Workspace
from churn_tasks.failures import transient
from churn_tasks.flow_runs import flow_run
from churn_tasks.step import step
from churn_tasks.warehouse import pull_months, pull_tables, rows_in_tables, rows_waiting

logger = logging.getLogger("churn")

_BETWEEN_LOOKS = 10
_BETWEEN_QUERIES = 900


class NotArrived(ChurnError):
    """An extract that did not come in time."""


def scheduled_month(workspace: Workspace) -> Month | None:
    """For a deployment's run, the month before the time that it was due, however late it is."""
    run = flow_run()
    if run and run.deployment_id:
        return last_month(workspace.settings.schedule.timezone, run.expected_start_time)
    return None


def fetch_extract(workspace: Workspace, month: Month | None, accept: bool) -> Month | None:
    """With a warehouse, pulls that month, by default last month, if it has no good extract."""
    tables = tables_to_pull(workspace, month)
    # What is accepted must be what was seen to be refused.
    pull_tables(workspace, [n for n in tables if not (accept and next_pull(workspace, n).exists())])
    if not workspace.settings.source.query:
        return month
    month = month or last_month(workspace.settings.schedule.timezone)
    if accept and pulled_file(workspace, month).exists():
        return month  # What is accepted must be what was seen to be refused.
    if _to_be_pulled(workspace, month) and pull_months(workspace, [month]):
        raise UsageError(
            f"source.query has no rows for {month}. Run it again once the month is loaded, and "
            f"check that the query takes :month as the text '{month}'."
        )
    return month


@step
def await_extract(workspace: Workspace, month: Month) -> None:
    """Returns once the extract is there and has stopped changing. It holds no lock."""
    schedule = workspace.settings.schedule
    querying = _to_be_pulled(workspace, month)
    tables = tables_to_pull(workspace, month)
    if not (querying or tables or workspace.config.exists() or workspace.root.exists()):
        raise UsageError(
            f"There is no workspace at {workspace.root} on this machine. Give the worker that "
            "folder, or deploy with --set storage.url=s3://BUCKET/PREFIX."
        )
    derived = derives_extracts(workspace, ())
    what, folder = ("end", workspace.tables) if derived else ("extract", workspace.incoming)
    place = "the warehouse" if querying or tables else str(folder)
    logger.info("Waiting up to %g hours for %s in %s.", schedule.wait_hours, month, place)
    seen, lacking = _sighting(workspace, month, querying), None
    started = changed = time.monotonic()
    deadline = started + schedule.wait_hours * 3600 + schedule.settle_seconds
    if tables:
        if not _pull_until_covered(workspace, month, tables, deadline):
            raise _too_late(workspace, month, f"The end of {month} has not arrived in {place}")
        if derived and {*tables} == workspace.settings.tables.keys():
            return
    while True:
        if querying:  # Warehouses charge by the query, so an empty one is asked ever less often.
            backed_off = 0 if seen else min((time.monotonic() - started) / 10, _BETWEEN_QUERIES)
            time.sleep(max(schedule.settle_seconds, backed_off))
        else:
            time.sleep(min(schedule.settle_seconds, _BETWEEN_LOOKS))
        querying = querying and _to_be_pulled(workspace, month)  # Someone may bring a file.
        asked, now = time.monotonic(), _sighting(workspace, month, querying)
        if now != seen:
            seen, changed = now, time.monotonic()
        elif now and now != lacking and asked - changed >= schedule.settle_seconds:
            if (tables_cover if querying else has_arrived)(workspace, month):
                return
            lacking = now
        if asked > deadline:
            state = "is still changing" if now and now != lacking else "has not arrived"
            raise _too_late(workspace, month, f"The {what} of {month} {state} in {place}")


def _too_late(workspace: Workspace, month: Month, what: str) -> NotArrived:
    return NotArrived(
        f"{what} after {workspace.settings.schedule.wait_hours:g} hours. "
        f"Once it is complete, retry this run, or use `churn run --month {month}`."
    )


def _pull_until_covered(
    workspace: Workspace, month: Month, tables: Sequence[str], deadline: float
) -> bool:
    """A live table never stops changing, so it is pulled whenever its count has changed."""
    started, pulled = time.monotonic(), None
    while True:
        try:
            if (counts := rows_in_tables(workspace, tables)) != pulled:
                pull_tables(workspace, tables)
                pulled = counts
                if all(counts) and tables_cover(workspace, month, tables):
                    return True
        except Exception as error:
            if not transient(error):
                raise
            logger.warning("Still waiting: %s", error)
        if time.monotonic() > deadline:
            return False
        backed_off = min((time.monotonic() - started) / 10, _BETWEEN_QUERIES)
        time.sleep(max(workspace.settings.schedule.settle_seconds, backed_off))


def _to_be_pulled(workspace: Workspace, month: Month) -> bool:
    return bool(months_to_pull(workspace, MonthRange(month, month)))


def _sighting(workspace: Workspace, month: Month, querying: bool) -> str | None:
    """Changes whenever the data does. A correction of an earlier month is waited for as well."""
    try:
        extracts = [*data_files(workspace.incoming), *data_files(workspace.tables)]
        count = rows_waiting(workspace, month) if querying else len(extracts)
        stamps = [stamp(path) for path in (*extracts, *data_files(workspace.cancellations))]
    except Exception as error:
        # A file that is being delivered may be renamed between two looks at it.
        if not (transient(error) or isinstance(error, FileNotFoundError)):
            raise
        logger.warning("Still waiting: %s", error)
        return None
    return digest_of(count, stamps) if count else None
