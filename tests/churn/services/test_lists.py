"""What changes between a list and the next must not put the wrong people on either."""

import shutil

import pandas as pd
import pytest
from upath import UPath

from churn.errors import ChurnError
from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.services.status import current
from churn.simulation.company import Company, write_months
from churn.store.workspace import Workspace
from tests.journeys.conftest import read, rewrite


@pytest.fixture(scope="module")
def february(tmp_path_factory):
    folder = tmp_path_factory.mktemp("february")
    write_months(Company(1_500), 3, folder / "incoming")
    terms = ["campaign.min_contacts=80", "campaign.max_contacts=80"]
    run_locally(Workspace.open(folder, terms), month="2025-02")
    return folder


@pytest.fixture
def folder(february, tmp_path):
    return shutil.copytree(february, tmp_path / "copy")


@pytest.mark.parametrize("kept", [["customer_id", "list_id"], ["customer_id"]])
def test_the_earlier_list_is_recorded_after_a_longer_one_has_replaced_it(folder, kept):
    file = folder / "calls.csv"
    rewrite(folder / "reports/2025-02/targets.csv", lambda rows: rows[kept][1:], file)
    longer = ["campaign.min_contacts=200", "campaign.max_contacts=200"]
    assert run_locally(Workspace.open(folder, longer), month="2025-02").campaign.targets == 200
    sent = record_sent(Workspace.open(folder), "2025-02", UPath(file))
    assert (sent.contacted, sent.plan.targets) == (79, 80)


def test_answers_typed_into_the_published_list_are_what_is_recorded(folder):
    answers = {"Contacted?": ["yes"] * 30 + ["no"] * 50}
    rewrite(folder / "reports/2025-02/targets.csv", lambda rows: rows.assign(**answers))
    assert record_sent(Workspace.open(folder), "2025-02", None).contacted == 30


def test_status_names_a_target_who_has_opted_out_since(folder):
    late = read(folder / "reports/2025-02/targets.csv")["customer_id"][0]
    (folder / "incoming/do-not-contact_2025-03.csv").write_text(late.lower())
    warnings = " ".join(current(Workspace.open(folder)).warnings)
    assert f"opted out since the list of 2025-02 was made ({late})" in warnings


def test_accepted_new_ids_keep_their_cooldowns_or_stop_the_run(folder):
    record_sent(Workspace.open(folder), "2025-02", None)
    contacted = read(folder / "reports/2025-02/targets.csv")["customer_id"]
    march = read(file := folder / "incoming/2025-03.csv")

    march.assign(customer_id=march["customer_id"].str.lstrip("C0")).to_csv(file, index=False)
    run_locally(Workspace.open(folder), accept=True)
    listed = read(folder / "reports/2025-03/targets.csv")["customer_id"]
    assert len(listed) == 80 and not set(listed) & set(contacted.str.lstrip("C0"))

    march.assign(customer_id="EU-" + march["customer_id"] + "-01").to_csv(file, index=False)
    with pytest.raises(ChurnError, match="could be contacted again"):
        run_locally(Workspace.open(folder), accept=True)


@pytest.mark.parametrize("new", ["is_churned", "closed_on"])
def test_a_label_that_has_moved_to_another_column_is_refused(folder, new):
    def moved(rows):
        days = pd.Series([f"2025-03-{n % 28 + 1:02}" for n in range(len(rows))])
        values = rows["churned"] if new == "is_churned" else days.where(rows["churned"] == "yes")
        return rows.assign(**{new: values, "churned": ""})

    rewrite(folder / "incoming/2025-03.csv", moved)
    with pytest.raises(ChurnError, match=f"new column '{new}' that may say who has left"):
        run_locally(Workspace.open(folder), accept=True)
