"""The company and the campaigns that `churn demo` plays."""

from itertools import count
from pathlib import Path

from churn.errors import UsageError
from churn.hashing import KEY, Keys
from churn.months import shift
from churn.parquet import load_table
from churn.simulation.company import Company, Effect, Format, Offer, write_month
from churn.simulation.offers import Contacts
from churn.store.log import Sent, sent_lists
from churn.store.workspace import Workspace

COMPANY = Company(
    customers=50_000,
    start="2026-01",
    offers=(
        Offer("discount", 0.05, (Effect("monthly_revenue", 80, 0.4),)),
        Offer("call", 0.05, (Effect("payment_method", "Card", 0.4),)),
    ),
)
TRUTH = (
    "In the simulation, the discount keeps 45% of would-be leavers with bills over 80, and the "
    "call 45% of those who pay by card. Each keeps 5% of the others."
)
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
    "report.currency=$",
    "campaign.margin=0.5",
    "offers.discount.incentive=20% of monthly_revenue",
    "offers.discount.contact_cost=1",
    "offers.call.incentive=0",
    "offers.call.contact_cost=12",
    "campaign.explore_share=0.15",  # So that five small campaigns are enough to learn from.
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
    """The first extract that `folder` lacks. Those who were contacted respond to their offer."""
    months = (shift(company.start, step) for step in count())
    month = next(each for each in months if not (folder / f"{each}.{format}").exists())
    offers = {
        each: _contacts(company, workspace, sent) for each, sent in sent_lists(workspace).items()
    }
    return write_month(company, month, folder, offers, format)


def _contacts(company: Company, workspace: Workspace, sent: Sent) -> Contacts:
    table = load_table(workspace.sent(sent.month) / sent.record)
    table = table.filter(table["contacted"])
    keys: Keys = table[KEY].to_numpy()
    if not company.offers:
        return keys
    return {each.name: keys[table["offer"].to_numpy() == each.name] for each in company.offers}
