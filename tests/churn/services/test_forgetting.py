"""Who is erased, and who is not: accounts, ids that look alike, side files and raw tables."""

import shutil

import pandas as pd
import pytest
import xlsxwriter
from upath import UPath

from churn.errors import Refusal, UsageError
from churn.services.forgetting import Request, forget
from churn.services.local import run_locally
from churn.services.status import current
from churn.simulation.company import Company, write_months
from churn.simulation.tables import write_tables
from churn.store.workspace import Workspace
from tests.journeys.conftest import read, rewrite
from tests.traces import files_in, traces

ROWS = {0: ("7", "A1"), 1: ("007", "A2"), 2: ("S-41", "ACME"), 3: ("S-42", "ACME"), 4: ("A1", "A3")}
"""The subscription and account of the first customers who stay throughout."""


def erase(folder, *ids, **request):
    return forget(Workspace.open(folder), Request(ids, **request))


def run(folder, *settings, **arguments):
    return run_locally(Workspace.open(folder, settings), **arguments)


def scores(folder, month):
    return pd.read_parquet(folder / "scores" / f"month={month}").set_index("customer_id")


def states(folder):
    return [
        (each.month, each.state, each.sealed) for each in current(Workspace.open(folder)).months
    ]


@pytest.fixture(scope="module")
def _accounts(tmp_path_factory):
    """Subscriptions with accounts and cancellations. `S-moved` changes hands."""
    folder = tmp_path_factory.mktemp("accounts")
    files = write_months(Company(1_200, source="cancellations"), 3, folder / "incoming")
    left = {each for file in (folder / "cancellations").iterdir() for each in read(file).iloc[:, 0]}
    staying = [each for each in read(files[0])["customer_id"] if each not in left]
    for file, owner in zip(files, ["Seller", "Buyer", "Buyer"], strict=True):
        named = {staying[place]: row for place, row in (ROWS | {5: ("S-moved", owner)}).items()}
        rows = read(file)
        pairs = [named.get(each, (each, f"P{each[1:]}")) for each in rows["customer_id"]]
        rows[["customer_id", "account"]] = pairs
        rows.to_csv(file, index=False)
    run(folder, "columns.id=customer_id", "columns.account=account")
    return folder


@pytest.fixture
def folder(_accounts, tmp_path):
    return shutil.copytree(_accounts, tmp_path / "copy")


def test_a_person_goes_with_all_their_rows_and_with_later_ones(folder, tmp_path):
    later = rewrite(
        folder / "incoming" / "2025-03.csv",
        lambda rows: rows.replace({"customer_id": {"S-42": "S-43"}}),
        tmp_path / "2025-03.csv",
    )
    before, state = scores(folder, "2025-03"), states(folder)
    assert erase(folder, "S-41").with_them == ("S-42",)
    pd.testing.assert_frame_equal(scores(folder, "2025-03"), before.drop(["S-41", "S-42"]))
    assert states(folder) == state
    run(folder, file=UPath(later))
    assert traces(folder, "S-41", "S-42", "S-43", "ACME") == []


@pytest.mark.parametrize(
    ("given", "question"),
    [("A1", "--column"), ("Seller", "'S-moved' has belonged"), ("S-moved", "Name both")],
)
def test_an_id_that_could_take_somebody_elses_rows_is_asked_about(folder, given, question):
    before = files_in(folder / "incoming")
    with pytest.raises(UsageError, match=question):
        erase(folder, given)
    assert files_in(folder / "incoming") == before


def test_only_the_id_as_spelt_goes_and_its_opt_out_still_blocks_whom_it_could_mean(folder):
    (folder / "do_not_contact.csv").write_text("customer_id\n7\n")
    before = read(folder / "incoming" / "2025-03.csv")
    assert (before == "7").sum().sum() > 1
    done = erase(folder, "7")
    assert (done.complete, done.similar) == (True, ("007",))
    after = read(folder / "incoming" / "2025-03.csv")
    assert after.equals(before[before["customer_id"] != "7"].reset_index(drop=True))
    assert (folder / "do_not_contact.csv").read_text() == "customer_id\n"
    run(folder)
    assert scores(folder, "2025-03").loc["007", "suppressed_reason"] == "do_not_contact"


def test_many_go_in_one_pass_with_their_cancellations_and_what_quotes_them(folder, tmp_path):
    file = folder / "cancellations" / "2025-02.csv"
    leavers = list(read(file).iloc[:5, 0])
    rewrite(file, lambda rows: rows.replace(leavers[0], leavers[0].lower()))
    run(folder)
    month = folder / "incoming" / "2025-03.csv"
    lower = rewrite(month, lambda rows: rows.map(str.lower), tmp_path / "2025-04.csv")
    with pytest.raises(Refusal, match="is now") as refused:
        run(folder, file=UPath(lower))
    quoted = str(refused.value).split("' is now '")[0].rpartition("'")[2]
    assert "validation/2025-04.html" in traces(folder, quoted)
    ids = sorted({*leavers, quoted, *read(month)["customer_id"][100:400]})
    strangers = [f"X{number}" for number in range(10_000)]
    (tmp_path / "ids.csv").write_text("\n".join([*ids, *strangers]))
    state = states(folder)
    done = erase(folder, file=UPath(tmp_path / "ids.csv"))
    assert (done.complete, done.not_found) == (True, tuple(sorted(strangers)))
    assert traces(folder, *ids, leavers[0].lower(), quoted.lower()) == []
    assert states(folder) == state


def test_a_file_that_cannot_be_rewritten_is_named_and_left_alone(folder):
    file = folder / "incoming" / "2025-01.csv"
    read(file).to_json(stubborn := file.with_suffix(".json"), orient="columns")
    file.unlink()
    data, state = stubborn.read_bytes(), states(folder)
    done = erase(folder, "ACME")
    assert not done.complete
    assert [each.name for each in done.places if each.obstacle] == ["incoming/2025-01.json"]
    assert traces(folder, "S-41", "ACME") == ["incoming/2025-01.json"]
    assert (stubborn.read_bytes(), states(folder)) == (data, state)
    assert not erase(folder, "ACME").complete


def test_a_request_for_nearly_everyone_erases_nobody(folder):
    with pytest.raises(UsageError, match="Check the file of ids"):
        erase(folder, *read(folder / "incoming" / "2025-03.csv")["account"][20:], column="account")
    assert "S-41" in scores(folder, "2025-03").index


def test_another_sheets_own_ids_are_no_customers(tmp_path):
    rows = read(write_months(Company(300), 1, tmp_path)[0]).assign(customer_id=range(300))
    (tmp_path / "incoming").mkdir()
    with xlsxwriter.Workbook(file := tmp_path / "incoming" / "2025-01.xlsx") as book:
        customers = [["id", *rows.columns[1:]], *rows.to_numpy().tolist()]
        for table in customers, [["id", "product"], [3, "Fibre"], [4, "Copper"]]:
            sheet = book.add_worksheet()
            for place, row in enumerate(table):
                sheet.write_row(place, 0, row)
    forget(Workspace.open(tmp_path, ["columns.id=id"]), Request(["3"]))
    customers, products = pd.read_excel(file, sheet_name=None, engine="calamine").values()
    assert (list(customers["id"][2:4]), list(products["id"])) == ([2, 4], [3, 4])


def test_a_month_that_was_stale_stays_so(folder):
    rewrite(folder / "incoming" / "2025-01.csv", lambda rows: rows[:-1])
    assert (state := states(folder))[-1][1] == "stale"
    erase(folder, "ACME")
    assert states(folder) == state


def test_raw_tables_lose_the_customer_and_a_later_export_does_too(tmp_path):
    folder, exports = tmp_path / "workspace", tmp_path / "exports"
    written = write_tables(Company(1_200, source="absence"), 9, exports)
    month = run(folder, "training.window_months=3", file=UPath(exports)).month
    before, state = scores(folder, month), states(folder)
    customer = before["churn_probability"].idxmin()
    subscriptions = read(written["subscriptions"])
    theirs = {customer, *subscriptions["subscription_id"][subscriptions["customer_id"] == customer]}
    assert erase(folder, customer).complete
    assert traces(folder, *theirs) == []
    assert states(folder) == state
    for file in written.values():
        lines = file.read_text().splitlines(keepends=True)
        kept = "".join(line for line in lines if theirs.isdisjoint(line.strip().split(",")))
        assert (folder / "tables" / file.name).read_text() == kept
        rewrite(file, lambda rows: rows[::-1])
    run(folder, file=UPath(exports))
    assert len(files_in(folder / "tables")) == 2 * len(written)
    assert traces(folder, *theirs) == []
    assert {*scores(folder, month).index} == {*before.index} - {customer}
