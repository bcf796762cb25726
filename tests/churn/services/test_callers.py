"""What callers and account managers are given, and what they hand back."""

import shutil

import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook
from upath import UPath

from churn.scoring import risks
from churn.services.explain import explain
from churn.services.local import run_locally
from churn.services.reasons import scores_with_reasons
from churn.services.sending import record_sent
from churn.simulation.company import Company, write_months
from churn.simulation.tables import write_tables
from churn.store.published import summary_of
from churn.store.workspace import Workspace
from churn_flows.cli.explanation import explanation_text
from tests.journeys.conftest import read, rewrite

TERMS = ["campaign.min_contacts=60", "campaign.max_contacts=60", "campaign.control_share=0.3"]
FEBRUARY, MARCH = "2025-02", "2025-03"


@pytest.fixture(scope="module")
def february(tmp_path_factory):
    folder = tmp_path_factory.mktemp("february")
    write_months(Company(1_500), 3, folder / "incoming")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(risks, "MOST_ROWS", 200)  # Several buckets.
        run_locally(Workspace.open(folder, TERMS), month=FEBRUARY)
    return folder


@pytest.fixture
def folder(february, tmp_path):
    return shutil.copytree(february, tmp_path / "copy")


def handed_back(folder, answers):
    """The workbook, with those answers in its column `contacted`, and the ids in it."""
    book = CalamineWorkbook.from_path(folder / "reports" / FEBRUARY / "targets.xlsx")
    header, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    for row, answer in zip(rows, answers, strict=False):
        row[header.index("contacted")] = answer
    with xlsxwriter.Workbook(folder / "calls.xlsx") as filled:
        sheet = filled.add_worksheet()
        for number, row in enumerate([header, *rows]):
            sheet.write_row(number, 0, row)
    return UPath(folder / "calls.xlsx"), [row[0] for row in rows]


@pytest.mark.parametrize(
    ("answers", "contacted"), [([], 60), (["yes", "no answer", True, "", "5 Feb"], 3)]
)
def test_the_sheets_own_column_says_who_was_contacted(folder, answers, contacted):
    file, _ = handed_back(folder, answers)
    assert record_sent(Workspace.open(folder), FEBRUARY, file).contacted == contacted


def test_the_table_and_explain_word_the_reasons_as_the_list_does(february):
    workspace, why = Workspace.open(february), ["why_1", "why_2", "why_3"]
    build, file = summary_of(workspace, FEBRUARY).scoring, workspace.scores(FEBRUARY)
    table = pa.concat_tables(scores_with_reasons(workspace, build, file)).to_pandas()
    assert table.drop(columns=why).equals(pd.read_parquet(file, partitioning=None))
    assert table["why_1"].isna().equals(table["reason_1"].isna())
    listed = read(february / "reports" / FEBRUARY / "targets.csv").set_index("customer_id")[why]
    words = table.set_index("customer_id").loc[listed.index, why].fillna("")
    assert words.to_numpy().tolist() == listed.to_numpy().tolist()
    found = explain(workspace, listed.index[0], None, [])
    assert list(found.reasons) == [each for each in listed.iloc[0] if each]


def test_typical_is_the_median_of_the_customers_who_are_still_there(february):
    extract = pd.read_csv(february / "incoming" / f"{FEBRUARY}.csv")
    there = extract[extract["churned"] == "no"]
    rarest = there.loc[there["days_since_login"].idxmax()]
    found = explain(Workspace.open(february), rarest["customer_id"], None, [])
    median = there["days_since_login"].quantile(interpolation="higher")
    assert found.values["days_since_login"].endswith(f"(high; typically {median:.0f})")


def test_explain_gives_each_months_risk_list_status_and_contact(folder):
    file, ids = handed_back(folder, ["yes", "no"] * 30)
    record_sent(Workspace.open(folder), FEBRUARY, file)
    run_locally(workspace := Workspace.open(folder, TERMS), month=MARCH)
    then, now = (
        pd.read_parquet(workspace.scores(each)).set_index("customer_id")
        for each in (FEBRUARY, MARCH)
    )
    there = now.index[now["action"] != "left"]
    control = then.index[then["action"] == "control"].intersection(there)[0]
    reached, missed = (next(each for each in ids[start::2] if each in there) for start in (0, 1))
    others = then.index[then["action"] == "none"].intersection(there)[::200]
    for customer in (reached, missed, control, *others):
        months = explain(workspace, customer, None, []).months
        assert [(m.month, m.churn_probability, m.action, m.contacted) for m in months] == [
            (FEBRUARY, *then.loc[customer, ["churn_probability", "action"]], customer == reached),
            (MARCH, *now.loc[customer, ["churn_probability", "action"]], None),
        ]
    text = explanation_text(explain(workspace, reached, None, []))
    assert "on a recent list" in text and "Contacted for: February 2025." in text
    assert len(explain(workspace, reached, FEBRUARY, []).months) == 1


def test_a_carried_column_is_said_to_be_out_of_the_model_unless_it_is_kept(tmp_path):
    (file,) = write_months(Company(1_500), 1, tmp_path)
    rewrite(file, lambda rows: rows.assign(tier=rows.index % 3))
    carry = [*TERMS, "columns.carry=name,tier,plan", "columns.keep=plan"]
    summary = run_locally(Workspace.open(tmp_path / "w", carry), UPath(file))
    assert "plan" in summary.model.columns and "tier" not in summary.model.columns
    (warning,) = [each for each in summary.warnings if "columns.carry" in each]
    assert "tier" in warning
    listed = read(tmp_path / "w" / "reports" / summary.month / "targets.csv")
    extract = read(file).set_index("customer_id").loc[listed["customer_id"]]
    assert list(listed["plan"]) == list(extract["plan"])


def test_the_same_holds_of_a_raw_tables_columns(tmp_path):
    write_tables(Company(1_000, source="absence"), 6, tmp_path / "in")
    carry = [*TERMS, "columns.carry=region,payment_method", "columns.keep=region"]
    summary = run_locally(Workspace.open(tmp_path / "w", carry), UPath(tmp_path / "in"))
    assert "region" in summary.model.columns and "payment_method" not in summary.model.columns
    (warning,) = [each for each in summary.warnings if "columns.carry" in each]
    assert "payment_method" in warning
    assert all(read(tmp_path / "w" / "reports" / summary.month / "targets.csv")["region"])
