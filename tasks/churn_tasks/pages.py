"""Bringing the overview, the reports and MLflow into line with `churn status`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from churn.errors import PartlyRefused, Refusal
from churn.months import Month
from churn.services.overview import write_overview
from churn.services.restating import restate, summaries_now
from churn.services.status import current
from churn.store.published import summaries
from churn.store.workspace import Workspace
from churn_tasks.failures import explained
from churn_tasks.tracking.location import database, team_uri
from churn_tasks.tracking.overview import log_overview
from churn_tasks.tracking.runs import update_months

logger = logging.getLogger("churn")


def refresh(workspace: Workspace, since: Month | None = None) -> None:
    """The last step of a command that changes anything, while it holds the lock.

    The reports are reworded `since` that month. What the command did stands if this fails.
    """
    try:
        _refresh(Workspace.open(workspace.folder, workspace.overrides), since)
    except Exception as error:
        if not (cause := explained(error)):
            raise
        logger.warning("The overview or MLflow is out of date until the next run. %s", cause)


@contextmanager
def refreshing(workspace: Workspace, since: Month | None = None) -> Iterator[None]:
    """Refreshes after the block, even if it ends in a refusal, which changes a month's state."""
    try:
        yield
    except (Refusal, PartlyRefused):
        refresh(workspace, since)
        raise
    refresh(workspace, since)


def _refresh(workspace: Workspace, since: Month | None) -> None:
    if not summaries(workspace):
        return
    status = current(workspace)
    if since:
        restate(workspace, since, status)
    published = summaries_now(workspace, status)
    write_overview(workspace, status, published)
    if not team_uri() and not database(workspace).exists():
        logger.warning("MLflow is not updated, as its runs are elsewhere. Set MLFLOW_TRACKING_URI.")
        return
    update_months(workspace, status, published)
    log_overview(workspace, status, published)
