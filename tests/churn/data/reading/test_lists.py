from datetime import date

import pytest
import xlsxwriter

from churn.data.reading.lists import (
    ACCOUNT,
    is_data_file,
    read_cancellations,
    read_contacts,
    read_opt_outs,
)
from churn.data.reading.schema import ID, LINE
from churn.errors import Refusal
from churn.hashing import KEY


@pytest.mark.parametrize(
    ("content", "ids", "lines"),
    [
        ("customer_id\n007\n7\n", ["007", "7"], [2, 3]),
        ("why,Phone\nasked,007\n", ["007"], [2]),
        ("blocked\n007\n", ["007"], [2]),
        ("007\n\n7", ["007", "7"], [1, 3]),
        ("007", ["007"], [1]),
        ("ann\nbob\n", ["ann", "bob"], [1, 2]),
        ("customer_id,why,when\nAB 1,,\n", ["AB 1"], [2]),
        ("customer_id,why,when\nAB 1,a,b\nAcme Ltd,,\n", ["AB 1", "Acme Ltd"], [2, 3]),
        ("customer_id,phone\nA,007\n", ["007"], [2]),
        ("customer_id\n", [], []),
        ("", [], []),
    ],
)
def test_a_list_of_ids_loses_none(desk, content, ids, lines):
    table = read_opt_outs(desk.file(content), desk.schema({}, id="phone"))
    assert table.select([ID, LINE]).to_pydict() == {ID: ids, LINE: lines}


def test_opt_outs_on_every_sheet_count(desk):
    path = desk.path("do_not_contact.xlsx")
    with xlsxwriter.Workbook(path.path) as book:
        book.add_worksheet().write_column(0, 0, ["customer_id", *"abcdefgh"])
        book.add_worksheet().write_column(0, 0, [17, 18])
    assert read_opt_outs(path, desk.schema({}))[ID].to_pylist() == [*"abcdefgh", "17", "18"]


def test_a_customer_id_beside_the_subscription_is_the_account(desk):
    file = desk.file("customer_id,subscription_id\nA,s1\nB,\n")
    schema = desk.schema({"customer_id": "none"}, id="subscription_id", account="customer_id")
    found = read_opt_outs(file, schema).to_pydict()
    assert (found[ID], found[ACCOUNT]) == (["s1", None], ["A", "B"])
    with pytest.raises(Refusal, match=r"line 3.*columns\.account"):
        read_opt_outs(file, desk.schema({}, id="subscription_id"))


@pytest.mark.parametrize("header", ["customer_id,why\na,b", "customer_id,why,when\na,b,c"])
def test_ids_added_under_a_remark_are_not_taken_for_a_footer(desk, header):
    file = desk.file(header + "\n\n# added later\nC1\nC2\n")
    with pytest.raises(Refusal, match="lines 5, 6"):
        read_opt_outs(file, desk.schema({}))


@pytest.mark.parametrize("name", ["Contacted", "Contacted?", "contacted (y/n)", "Was contacted"])
def test_contacted_is_yes_no_or_blank(desk, name):
    content, schema = f"customer_id,{name}\na,TRUE\nb,0\nc,\n", desk.schema({})
    assert read_contacts(desk.file(content), schema)["contacted"].to_pylist() == [True, False, None]
    with pytest.raises(Refusal, match=r"yes or no.*line 5"):
        read_contacts(desk.file(content + "d,call back\n"), schema)


def answers(desk, *cells):
    rows = "".join(f'c{number},"{cell}"\n' for number, cell in enumerate(cells))
    table = read_contacts(desk.file("customer_id,contacted\n" + rows), desk.schema({}))
    return table["contacted"].to_pylist() if "contacted" in table.column_names else "no column"


def test_contacted_is_read_as_callers_write_it(desk):
    yes = ["Y", " Yes.", "ja", "✔️", "Done", "called", "e-mailed", "Yes - will stay", "yes 5/1"]
    yes += ["2026-01-05", "2026-01-05T09:30:00", "05.01.2026", "5 Jan", "Called on Jan 5th, 2026"]
    no = ["N", "-", "✗", "No answer", "left voicemail", "Called, no answer", "no (wrong number)"]
    no += ["5/1: busy", "not yet"]
    assert answers(desk, *yes, *no) == [True] * len(yes) + [False] * len(no)


def test_an_x_is_a_tick_unless_something_else_says_yes(desk):
    assert answers(desk, "X", "", "no") == [True, None, False]
    with pytest.raises(Refusal, match="line 2"):
        answers(desk, "x", "✓")


@pytest.mark.parametrize(
    "cell",
    ["call back", "yes, voicemail", "no, not interested", "no thanks", "renewed", "left", "?", "2"],
)
def test_an_answer_that_could_mean_either_is_asked_about(desk, cell):
    with pytest.raises(Refusal, match=r"yes or no.*line 3"):
        answers(desk, "yes", cell)


def test_a_wholly_blank_column_says_nothing_but_remarks_beside_it_may(desk):
    assert answers(desk, "", " ") == "no column"
    header, schema = "customer_id,contacted,why_1,incentive,notes\n", desk.schema({})
    assert len(read_contacts(desk.file(header + "a,,Voice mail plan: no,0,\n"), schema)) == 1
    with pytest.raises(Refusal, match="notes"):
        read_contacts(desk.file(header + "a,,,,no answer\n"), schema)


@pytest.mark.parametrize(
    "column",
    [
        ("Erreicht", "ja", "nein"),
        ("Done", "x", ""),
        ("Remarks", "spoke", "no answer"),
        ("call_date", "2026-01-02", ""),
        ("Call status", "spoke", "no answer"),
    ],
)
def test_another_column_that_may_say_who_was_reached_is_asked_about(desk, column):
    file = desk.file("customer_id,{},notes\na,{},Rude\nb,{},\n".format(*column))
    with pytest.raises(Refusal, match=column[0]):
        read_contacts(file, desk.schema({}))
    assert len(read_contacts(file, desk.schema({}), accept=True)) == 2
    assert len(read_contacts(file, desk.schema({column[0]: "category"}))) == 2


@pytest.mark.parametrize("content", ["a,b\n1,2\n", "customer_id\n8.9E+18\n"])
def test_a_list_without_whole_ids_is_refused(desk, content):
    with pytest.raises(Refusal, match="ids"):
        read_opt_outs(desk.file(content), desk.schema({}))


def test_cancellations_have_a_date_each(desk):
    def read(rows):
        content = "reason,customer_id,signup_date,cancelled_on\n" + rows
        return read_cancellations(desk.file(content), desk.schema({}))

    assert read("").column_names == [KEY, ID, "date", LINE]
    found = read("dear,a,2020-01-01,31/01/2026\nTotal,1,,\n")
    assert found["date"].to_pylist() == [date(2026, 1, 31)]
    with pytest.raises(Refusal, match=r"'cancelled_on'.*line 2"):
        read("dear,a,2020-01-01,soon\n")
    with pytest.raises(Refusal, match=r"reading\.dates"):
        read("dear,a,2020-01-01,01/02/2026\n")


def test_only_finished_data_files_count(desk):
    data = ["a.csv", "a.CSV.gz", "a.xlsx", "a.parquet"]
    others = [".a.csv", "~$a.xlsx", "a.csv.tmp", "a.csv.part", "_SUCCESS", "a.docx"]
    others += ["do_not_contact_2025-04.csv"]
    assert [name for name in data + others if is_data_file(desk.file("", name))] == data
    assert is_data_file(desk.path().parent)


def test_each_callers_sheet_counts_if_it_says_who_was_reached(desk):
    def workbook(*header):
        path = desk.path("calls.xlsx")
        with xlsxwriter.Workbook(path.path) as book:
            for row in (["a", "yes"], ["b", "no"]):
                sheet = book.add_worksheet()
                sheet.write_row(0, 0, header)
                sheet.write_row(1, 0, row[: len(header)])
        return path

    found = read_contacts(workbook("customer_id", "contacted"), desk.schema({})).to_pydict()
    assert (found[ID], found["contacted"]) == (["a", "b"], [True, False])
    with pytest.raises(Refusal, match="several"):
        read_contacts(workbook("customer_id"), desk.schema({}))


def test_cancellations_of_accounts_are_not_taken_for_subscriptions(desk):
    schema = desk.schema({"customer_id": "none"}, id="subscription_id", account="customer_id")
    with pytest.raises(Refusal, match="subscription_id"):
        read_cancellations(desk.file("customer_id,date\n1,2026-01-31\n"), schema)
