import json
import random
from pathlib import Path

import pytest
from upath import UPath

from churn.data.reading.discovery import discover
from churn.data.reading.ingest import ingest
from churn.data.reading.schema import LINE, schema_of
from churn.errors import Refusal, UsageError
from churn.settings import Columns, Reading, Settings

PUBLIC_KINDS = json.loads(Path(__file__).with_name("public_kinds.json").read_text())
"""Each file's columns that are not numbers, as the first release found them."""


def table(rows=60, **columns):
    """A file whose columns are functions of the row's number."""
    lines = ["\t".join(str(cell(i)) for cell in columns.values()) for i in range(rows)]
    return "\n".join(["\t".join(columns), *lines, ""])


def ids(i):
    return f"C{i * 7919}"


def flags(i):
    return int(i % 4 == 0)


def between(i, low, high):
    return random.Random(i).randrange(low, high)


def word(i):
    return "".join(random.Random(i).choices("abcdefghij", k=6)).title()


@pytest.mark.parametrize(
    ("file", "id_name", "label", "rows", "leavers"),
    [
        ("ibm_telco.csv", "customerID", "Churn", 7_043, 1_869),
        ("larose_3333.csv", "Phone", "Churn?", 3_333, 483),
        ("telecommunications_churn.csv", "", "churn", 3_333, 483),
        ("Churn_Modelling.csv", "CustomerId", "Exited", 10_000, 2_037),
        ("cell2cell_train.csv", "CustomerID", "Churn", 51_047, 14_711),
        ("dth_accounts.xlsx", "AccountID", "Churn", 11_260, 1_896),
        ("internet_service.csv", "id", "churn", 72_274, 40_050),
        ("iranian_churn.csv", "", "Churn", 3_150, 495),
        ("cdnow/1998-06.csv", "customer_id", "lapses", 3_317, 0),
    ],
)
def test_public_files_need_no_settings(desk, public_data, file, id_name, label, rows, leavers):
    found = desk.discover(path := UPath(public_data / file))
    assert (found.columns.id, found.columns.label) == (id_name, label)
    assert (found.columns.churned, found.columns.account) == (("yes",), None)
    assert (found.rows, found.leavers) == (rows, leavers)
    kinds = {name: kind for name, kind in found.columns.kinds.items() if kind != "number"}
    assert kinds == {name: kind for kind, names in PUBLIC_KINDS[file].items() for name in names}
    profile = ingest(path, schema_of(found.columns, Reading()), desk.path())[""].profile
    assert (profile.rows, profile.labels.get("yes", 0)) == (rows, leavers)


def test_a_workbook_and_its_brazilian_export_are_the_same_table(desk, public_data):
    results = []
    for file in ("ibm_telco_extended.xlsx", "ibm_telco_extended_semicolons.csv"):
        path = UPath(public_data / file)
        schema = schema_of(desk.discover(path, label="Churn Label").columns, Reading())
        results.append((schema, ingest(path, schema, desk.path())[""].read().drop_columns(LINE)))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("name", "cell", "kind"),
    [
        ("Surname", lambda i: word(i % 9), "none"),
        ("who", lambda i: f"{word(i % 25)} {word(i % 25 + 1)}", "none"),
        ("login", lambda i: f"{word(i % 9)}@example.com", "none"),
        ("Mobile No", lambda i: 4915112340000 + i % 9, "none"),
        ("reach", lambda i: f"(555) 010-{1000 + i}", "none"),
        ("said", lambda i: f"I told {word(i)} that it is too dear", "none"),
        ("Phone__c", lambda i: 4915112340000 + i % 9, "none"),
        ("First Name (Billing)", lambda i: word(i % 9), "none"),
        ("Account Owner", lambda i: f"{word(i % 4)} {word(i % 4 + 1)}", "none"),
        ("card_number", lambda i: 4111111111111111 + 9973 * i, "none"),
        ("last_ip", lambda i: f"192.168.100.{100 + i}", "none"),
        ("years_at_address", lambda i: i % 17 / 7, "number"),
        ("app_version", lambda i: f"2.{i % 12 + 1}.{i % 11 + 10}", "category"),
        ("current_period_end", lambda i: 1_700_000_000 + 9_973 * i, "date"),
        ("ERDAT", lambda i: f"202401{i % 28 + 1:02}" if i % 2 else "00000000", "date"),
        ("RowNumber", lambda i: i + 1, "none"),
        ("mobile_bytes", lambda i: 10_000_000 + 977 * i, "number"),
        ("PhoneService", lambda i: ["Yes", "No"][i % 2], "category"),
        ("plan_name", lambda i: word(i % 3), "category"),
        ("Zip Code", lambda i: 90_000 + i % 30, "category"),
        ("store_id", lambda i: i % 7, "category"),
        ("amount_paid", lambda i: i * 13, "number"),
        ("constant", lambda i: 1, "number"),
        ("last_order_date", lambda i: "", "date"),
        ("signup_date", lambda i: 45_000 + i * 7 % 50, "date"),
        ("Дата договора", lambda i: 45_000 + i * 7 % 50, "date"),
        ("salutation", lambda i: word(i % 25), "none"),
        ("salutation", lambda i: ["Mr", "Mrs", "Dr", "Ms"][i % 4], "category"),
        ("opening", lambda i: f"Dear {word(i % 8)}", "none"),
        ("x", lambda i: ["Anna", "Peter", "John", "Maria", "Omar", "Xaver"][i % 6], "none"),
        ("x", lambda i: ["Sofia", "Austin", "Victoria", "Paris", "Oslo", "Ali"][i % 6], "category"),
        ("x", lambda i: f"{between(i, 10**7, 10**9):09}", "none"),
        ("x", lambda i: f"{between(i % 25, 10**8, 10**9):,}".replace(",", " "), "none"),
        ("x", lambda i: int(random.Random(i).lognormvariate(19, 2)), "number"),
        ("x", lambda i: between(i, 10**5, 10**6) * 1000, "number"),
        ("x", lambda i: between(i, 16 * 10**8, 17 * 10**8), "number"),
        ("x", lambda i: between(i, 20_000, 90_000), "number"),
        ("revenue", lambda i: between(i, 10**8, 10**9), "number"),
        ("first_order", lambda i: 1_600_041_600_000 + 86_400_000 * i, "date"),
    ],
)
def test_each_column_gets_its_kind(desk, name, cell, kind):
    found = desk.discover(table(customer_id=ids, churn=flags, **{name: cell}))
    assert found.columns.kinds == {name: kind}
    assert (name in found.reasons) == (kind == "none")


def test_a_row_counter_is_never_taken_for_the_id(desk):
    assert desk.discover(table(id=lambda i: i + 1, ref=ids, churn=flags)).columns.id == "ref"
    assert desk.discover(table(RowNumber=lambda i: i + 1, churn=flags)).columns.id == ""


def test_an_id_that_repeats_is_still_the_id(desk):
    found = desk.discover(table(customer_id=lambda i: ids(i % 45), churn=flags))
    assert (found.columns.id, found.columns.month) == ("customer_id", None)


def test_a_file_of_several_months_is_split(desk):
    content = table(
        customer_id=lambda i: ids(i % 20),
        joined=lambda i: f"2020-01-{i % 20 + 1}",
        taken=lambda i: f"2026-0{i // 20 + 1}-28",
    )
    assert desk.discover(content).columns.month == "taken"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"customer_id": ids, "account_no": ids}, "'account_no', 'customer_id'.*--id"),
        ({"Churn Label": flags, "Churn Value": flags}, "'Churn Label', 'Churn Value'.*--label"),
        ({"churn": lambda i: "AB"[i % 2]}, "'A', 'B'.*--churned"),
    ],
)
def test_an_unclear_role_names_the_candidates_and_the_flag(desk, columns, message):
    with pytest.raises(UsageError, match=message):
        desk.discover(table(**columns))


def test_a_yes_under_active_is_not_taken_for_leaving(desk):
    content = table(is_active=flags, age=flags)
    assert desk.discover(content).label_candidates == ("age", "is_active")
    with pytest.raises(UsageError, match="--churned"):
        desk.discover(content, label="is_active")
    found = desk.discover(content, label="IS ACTIVE", churned="0")
    assert (found.columns.label, found.leavers, found.sensitive) == ("is_active", 45, ("age",))


def test_a_status_in_words_is_a_label(desk):
    found = desk.discover(table(status=lambda i: ["Churned", "Stayed", "Joined", ""][i % 4], x=ids))
    assert (found.columns.label, found.labelled, found.leavers) == ("status", 45, 15)


@pytest.mark.parametrize("name", ["email_unsubscribed", "left_review", "cancel_at_period_end"])
def test_a_flag_that_only_mentions_leaving_is_not_the_label(desk, name):
    assert desk.discover(table(customer_id=ids, **{name: flags})).columns.label is None
    content = table(Status__c=lambda i: "active" if i % 5 else "canceled", **{name: flags})
    assert desk.discover(content).columns.label == "Status__c"


def test_ids_that_a_spreadsheet_rounded_are_refused(desk):
    with pytest.raises(Refusal, match=r"'customer_id'.*rounded by a spreadsheet"):
        desk.discover(table(customer_id=lambda i: f"{8.9e18 + i * 1e13:.5E}", churn=flags))


def test_no_label_is_sought_where_leaving_shows_otherwise(desk):
    path = desk.file(table(customer_id=ids, churn=flags))
    assert discover(path, Settings(), has_label=False).columns.label is None


@pytest.mark.parametrize("setting", ["id", "label", "ignore", "carry", "value"])
def test_a_misspelt_column_gets_the_nearest_name(desk, setting):
    with pytest.raises(UsageError, match=rf"'tenur'.*columns\.{setting}.*'tenure'"):
        desk.discover(table(tenure=flags, plan=word), **{setting: "tenur"})


@pytest.mark.usefixtures("small_blocks")
def test_a_file_beyond_the_sample_is_counted_exactly_in_any_order(desk, monkeypatch):
    monkeypatch.setattr("churn.data.reading.discovery.SAMPLE", 50)
    content = table(
        600, customer_id=ids, churn=lambda i: int(i < 70), x=lambda i: i * 3 if i > 60 else ""
    )
    header, *rows = content.splitlines(keepends=True)
    found = desk.discover(content)
    assert (found.rows, found.leavers, found.columns.kinds) == (600, 70, {"x": "number"})
    assert desk.discover(header + "".join(rows[::-1])) == found


def test_settings_decide_what_is_stored_and_what_is_a_feature():
    kinds = {"Name": "none", "Fee": "number", "Age": "number", "Code": "none", "Team": "none"}
    columns = Columns(
        id="id",
        kinds=kinds,
        carry="name,ID",
        ignore="age",
        value="AGE",
        keep="code",
        segment="team",
    )
    schema = schema_of(columns, Reading(), {"Team": "It is empty."})
    assert schema.features == ("Code", "Fee")
    assert schema.types == {
        **{"Age": "number", "Code": "category", "Fee": "number"},
        **{"id": "text", "Name": "text", "Team": "category"},
    }
    assert schema.unused["Team"] == "It is empty."
    assert schema.column(" fee") == "Fee"
