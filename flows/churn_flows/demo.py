"""A simulated company through the whole loop: backfill, list, campaign, measurement."""

import logging
from pathlib import Path

from pydantic import SecretStr

from churn.months import Month, shift
from churn.services.demo import CAMPAIGNS, COMPANY, HISTORY, SETTINGS, write_next_month
from churn.services.sending import record_sent
from churn.services.status import Status, current
from churn.simulation.company import write_months
from churn.store.lock import locked
from churn.store.workspace import Workspace
from churn_flows.backfill import backfill
from churn_flows.monthly import monthly
from churn_tasks.pages import refresh

logger = logging.getLogger("churn")


def demo(workspace: str, overrides: list[SecretStr]) -> Status:
    incoming = Path(workspace, "incoming")
    logger.info("A simulated company of %s customers sends its history.", f"{COMPANY.customers:,}")
    write_months(COMPANY, HISTORY, incoming)
    settings = [*map(SecretStr, SETTINGS), *overrides]
    backfill(workspace=workspace, overrides=settings)
    for step in range(CAMPAIGNS):
        month = shift(COMPANY.start, HISTORY - 1 + step)
        _call_the_list(Workspace.open(workspace), month)
        write_next_month(COMPANY, Workspace.open(workspace), incoming)
        monthly(workspace=workspace)
    return current(Workspace.open(workspace))


def _call_the_list(workspace: Workspace, month: Month) -> None:
    targets = workspace.reports(month) / "targets.csv"
    with locked(workspace, "the demo"):
        sent = record_sent(workspace, month, targets)
        refresh(workspace, since=month)
    logger.info("The retention team contacts the %s targets of %s.", f"{sent.contacted:,}", month)
