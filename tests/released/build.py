"""Builds the workspaces of format 1. It runs on the release, so its imports are never renamed."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
from churn.chance import keys_of

import churn as package
from churn.simulation.company import Company, write_month, write_months
from tests.commands import Churn

COMPANY = Company(1_500)
TERMS = "campaign.incentive=10", "campaign.save_rate=0.3", "campaign.control_share=0.3"
SETTINGS = [word for each in TERMS for word in ("--set", each)]


def with_a_history(folder):
    """March is sent and measured. April's model is rolled back, and its list is not sent."""
    churn = Churn(folder / "workspace")
    write_months(COMPANY, 3, churn.folder / "incoming")
    churn("backfill", *SETTINGS)
    targets = churn.report("2025-03", "targets.csv")
    churn("sent", "2025-03", targets)
    offers = {"2025-03": keys_of(pa.array(pd.read_csv(targets)["customer_id"], pa.string()))}
    write_month(COMPANY, "2025-04", churn.folder / "incoming", offers)
    churn("run")
    churn("rollback")
    churn("backfill")
    write_month(COMPANY, "2025-05", folder, offers)
    (folder / "status.json").write_text(json.dumps(churn("status")))


def with_ids_as_floats(folder):
    """Ids such as 100925.0, which the release hashed as typed. February's list is sent."""
    churn = Churn(folder / "workspace")
    files = write_months(COMPANY, 3, churn.folder / "incoming")
    for file in files:
        rows = pd.read_csv(file, dtype=str, keep_default_na=False)
        rows["customer_id"] = "1" + rows["customer_id"].str.replace(r"\D", "", regex=True) + ".0"
        rows.to_csv(file, index=False)
    shutil.move(files[-1], folder)
    churn("run", *SETTINGS)
    churn("sent", "2025-02")
    (folder / "status.json").write_text(json.dumps(churn("status")))


if __name__ == "__main__":
    assert Path(package.__file__).is_relative_to(Path.cwd()), "This is not the release's code."
    with_a_history(Path(sys.argv[1], "history"))
    with_ids_as_floats(Path(sys.argv[1], "floats"))
