"""A simulated company through the whole loop: backfill, list, campaign, measurement."""

import logging
from pathlib import Path

import pyarrow.csv
from pydantic import SecretStr

from churn.hashing import Keys
from churn.ids import id_keys
from churn.months import Month, shift
from churn.services.demo import CAMPAIGNS, COMPANY, HISTORY, SETTINGS
from churn.services.sending import record_sent
from churn.services.status import Status, current
from churn.simulation.company import write_month, write_months
from churn.store.lock import locked
from churn.store.workspace import Workspace
from churn_flows.backfill import backfill
from churn_flows.monthly import monthly

logger = logging.getLogger("churn")


def demo(workspace: str, overrides: list[SecretStr]) -> Status:
    incoming = Path(workspace, "incoming")
    logger.info("A simulated company of %s customers sends its history.", f"{COMPANY.customers:,}")
    write_months(COMPANY, HISTORY, incoming)
    settings = [*map(SecretStr, SETTINGS), *overrides]
    backfill(workspace=workspace, overrides=settings)
    offers: dict[Month, Keys] = {}
    for step in range(CAMPAIGNS):
        month = shift(COMPANY.start, HISTORY - 1 + step)
        offers[month] = _call_the_list(Workspace.open(workspace), month)
        write_month(COMPANY, shift(month, 1), incoming, offers)
        monthly(workspace=workspace)
    return current(Workspace.open(workspace))


def _call_the_list(workspace: Workspace, month: Month) -> Keys:
    targets = workspace.reports(month) / "targets.csv"
    with locked(workspace, "the demo"):
        sent = record_sent(workspace, month, targets)
    logger.info("The retention team contacts the %s targets of %s.", f"{sent.contacted:,}", month)
    return id_keys(pyarrow.csv.read_csv(targets.path)["customer_id"])
