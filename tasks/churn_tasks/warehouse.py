"""Pulling extracts from a database, and publishing scores to one."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from sqlalchemy import Connection
from upath import UPath

from churn.files import about_to_change
from churn.months import Month
from churn.services.pulling import awaiting_labels, keep, keep_table
from churn.services.reasons import scores_with_reasons
from churn.services.reporting import MonthReport
from churn.store.lock import locked
from churn.store.published import SCORES
from churn.store.workspace import Workspace
from churn.warehouse.connection import connected
from churn.warehouse.query import count_rows, write_rows
from churn.warehouse.table import replace_month
from churn_tasks.secrets import revealed
from churn_tasks.step import step

logger = logging.getLogger("churn")


def pull_months(workspace: Workspace, months: Sequence[Month]) -> list[Month]:
    """Gives those of them for which the query has no rows."""
    if not months:
        return []
    with locked(workspace, "a pull from the warehouse"):
        every = sorted({*months, *awaiting_labels(workspace, months)})
        rows = {month: pull_extract(workspace, month) for month in every}
    return [month for month in months if not rows[month]]


@step
def pull_extract(workspace: Workspace, month: Month) -> int:
    """Gives the number of rows. With none, `incoming/` stays as it was."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "extract.parquet")
        with _database(workspace, "source") as connection:
            rows = write_rows(connection, workspace.settings.source.query or "", month, file)
        if rows:
            keep(workspace, month, UPath(file))
            logger.info("Pulled %s rows for %s", f"{rows:,}", month)
    return rows


def pull_tables(workspace: Workspace, names: Sequence[str]) -> None:
    if names:
        with locked(workspace, "a pull from the warehouse"):
            for name in names:
                pull_table(workspace, name)


@step
def pull_table(workspace: Workspace, name: str) -> None:
    """With no rows, `tables/` stays as it was."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.parquet")
        with _database(workspace, "source") as connection:
            rows = write_rows(connection, workspace.settings.table_queries[name], None, file)
        if rows:
            keep_table(workspace, name, UPath(file))
        logger.info("Pulled %s rows of %s", f"{rows:,}", name)


def rows_in_tables(workspace: Workspace, names: Sequence[str]) -> list[int]:
    with _database(workspace, "source") as connection:
        return [count_rows(connection, workspace.settings.table_queries[n], None) for n in names]


def rows_waiting(workspace: Workspace, month: Month) -> int:
    with _database(workspace, "source") as connection:
        return count_rows(connection, workspace.settings.source.query or "", month)


@step
def publish_table(workspace: Workspace, table: str, report: MonthReport) -> None:
    """Before the month's files are in place, so that no month is published without its rows."""
    month = report.summary.month
    scores = scores_with_reasons(workspace, report.summary.scoring, report.files[SCORES])
    with _database(workspace, "publish") as connection, connection.begin():
        replace_month(connection, table, month, scores)
        about_to_change(workspace.scores(month))  # Before the commit.


def _database(workspace: Workspace, section: str) -> AbstractContextManager[Connection]:
    address = revealed(f"{section}.url", getattr(workspace.settings, section).url)
    return connected(section, address, workspace.folder)
