"""The company and the campaigns that `churn demo` plays."""

from itertools import count
from pathlib import Path

from churn.errors import UsageError
from churn.hashing import KEY
from churn.months import shift
from churn.parquet import load_table
from churn.simulation.company import Company, Format, write_month
from churn.store.log import sent_lists
from churn.store.workspace import Workspace

COMPANY = Company(customers=50_000, start="2026-01", save_rate=0.3)
HISTORY = 4
"""The months that arrive at once, and are backfilled."""
CAMPAIGNS = 5

SETTINGS = (
    "tracking.name=churn-demo",  # On a team's MLflow, it must not touch the real champion.
    "training.effort=quick",
    "columns.monthly_revenue=monthly_revenue",
    "columns.eligible=may_contact",
    "columns.carry=name,phone",
    "columns.segment=plan",
    "campaign.margin=0.5",
    "campaign.incentive=30",
    "campaign.contact_cost=2",
    "campaign.save_rate=0.2",  # A guess, which the campaigns then correct.
    "campaign.save_rate_doubt=0.1",
    "campaign.control_share=0.25",
)


def demo_folder(workspace: Workspace) -> Path:
    """The workspace's folder if it is empty, else a new one inside. No real data is touched."""
    if any(each.startswith(("storage.", "source.", "publish.")) for each in workspace.overrides):
        raise UsageError("The demo keeps to a local folder. Leave out storage, source and publish.")
    names = (f"churn-demo-{number}" if number > 1 else "churn-demo" for number in count(1))
    if not workspace.folder.exists() or not any(workspace.folder.iterdir()):
        return workspace.folder
    return next(workspace.folder / name for name in names if not (workspace.folder / name).exists())


def write_next_month(
    company: Company, workspace: Workspace, folder: Path, format: Format = "csv"
) -> Path:
    """The first extract that `folder` lacks. Those who were contacted respond to the offer."""
    months = (shift(company.start, step) for step in count())
    month = next(each for each in months if not (folder / f"{each}.{format}").exists())
    offers = {}
    for each, sent in sent_lists(workspace).items():
        table = load_table(workspace.sent(each) / sent.record)
        offers[each] = table.filter(table["contacted"])[KEY].to_numpy()
    return write_month(company, month, folder, offers, format)
