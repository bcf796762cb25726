"""A sent list's follow-up, in a company whose saved customers leave again."""

import shutil
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest

from churn.hashing import keys_of
from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.services.status import current
from churn.simulation.company import Company, Simulation
from churn.store.workspace import Workspace

COMPANY = Company(customers=12_000, save_rate=1, wear_off=0.5)
SENT, MONTHS = "2025-04", ["2025-05", "2025-06", "2025-07", "2025-08"]
SETTINGS = """
[columns]
monthly_revenue = "monthly_revenue"
[campaign]
save_rate = 1
incentive = 0
control_share = 0.5
min_contacts = 1000
max_contacts = 1000
"""


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    folder, simulation = tmp_path_factory.mktemp("followed"), Simulation(COMPANY)
    (folder / "churn.toml").write_text(SETTINGS)
    contacts = None
    while simulation.write(folder / "incoming", "parquet") and simulation.month < MONTHS[-1]:
        if simulation.month == SENT:
            run_locally(Workspace.open(folder))
            record_sent(Workspace.open(folder), SENT, None)
            listed = pd.read_parquet(folder / "scores" / f"month={SENT}")
            contacts = keys_of(pa.array(listed.query("action == 'target'")["customer_id"]))
        elif simulation.month > SENT:
            run_locally(Workspace.open(folder), training=False)
        simulation.step(contacts if simulation.month == SENT else None)
    return folder, listed, run_locally(Workspace.open(folder))


def entry_in(folder):
    return next(each for each in current(Workspace.open(folder)).months if each.month == SENT)


def test_each_months_share_is_that_of_the_extracts(followed):
    folder, listed, summary = followed
    months = summary.ledger[0].follow_up.months
    for month, found in zip(MONTHS, months, strict=True):
        extract = pd.read_parquet(next((folder / "incoming").glob(f"*{month}*")))
        stayers = extract.query("churned == 'no'")["customer_id"]
        shares = listed["customer_id"].isin(stayers).groupby(listed["action"], observed=True).mean()
        assert found.targets.estimate == pytest.approx(shares["target"], abs=1e-5)
        assert found.controls.estimate == pytest.approx(shares["control"], abs=1e-5)


def test_saves_that_wear_off_lower_later_values_and_the_realised_profit(followed):
    folder, listed, summary = followed
    hazard, entry = summary.campaign.terms.relapse.hazard, summary.ledger[0]
    assert 0.1 < hazard.low < COMPANY.wear_off < hazard.high
    assert summary.campaign.mean_value < listed["value"].mean() / 2
    assert entry.effect.profit.high < entry.promised_profit / 2
    assert "Saves wear off" in (folder / "reports" / MONTHS[-1] / "report.html").read_text()


def test_a_follow_up_stands_when_its_extracts_are_deleted(followed, tmp_path):
    folder, _, summary = followed
    copy = shutil.copytree(folder, tmp_path / "copy")
    for path in sorted((copy / "incoming").iterdir())[:5]:
        path.unlink()
    assert entry_in(copy).follow_up == summary.ledger[0].follow_up


def test_status_measures_nothing_again(followed):
    code = (
        "import sys; from churn.services.status import current; "
        "from churn.store.workspace import Workspace; "
        "assert current(Workspace.open(sys.argv[1])).relapse; "
        "sys.exit('churn.campaign.following' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, followed[0]], check=True)
