from datetime import date

import pytest
from upath import UPath

from churn.data.reading.ingest import ingest
from churn.data.reading.schema import schema_of
from churn.errors import UsageError
from churn.settings import Reading
from tests.churn.data.reading.test_discovery import between, flags, ids, table


@pytest.fixture
def cases(public_data):
    return UPath(public_data.parent / "cases")


def months_found(desk, content, **reading):
    path = desk.file(content)
    schema = schema_of(desk.discover(path).columns, Reading(**reading))
    return schema, ingest(path, schema, desk.path())


@pytest.mark.parametrize(
    "label",
    [
        "Subscriber",
        "is_member",
        "repurchase",
        "継続",
        "target",
        "not_churned",
        "kein_churn",
        "未流失",
    ],
)
def test_a_yes_under_a_name_that_does_not_settle_it_is_asked_about(desk, label):
    content = table(customer_id=ids, **{label: flags})
    with pytest.raises(UsageError, match="--churned"):
        desk.discover(content, label=label)
    assert desk.discover(content, label=label, churned="0").leavers == 45


@pytest.mark.parametrize(
    "label", ["Churn?", "target_churn_90d", "is_lost", "gekündigt", "Отток", "是否流失"]
)
def test_a_yes_under_a_well_known_name_means_left(desk, label):
    assert desk.discover(table(customer_id=ids, **{label: flags}), label=label).leavers == 15


def test_values_in_words_settle_it_under_any_name_and_blanks_do_not(desk):
    content = table(customer_id=ids, x=lambda i: "Active" if i % 4 else "Cancelled", y=lambda i: "")
    assert desk.discover(content, label="x").leavers == 15
    with pytest.raises(UsageError, match="--churned"):
        desk.discover(content, label="y")


@pytest.mark.parametrize(
    ("file", "id_name", "month", "kinds"),
    [
        ("id_in_russian.csv", "Номер клиента", None, {"Тариф": "category"}),
        ("id_in_turkish.csv", "Müşteri No", None, {"Şikayet": "number"}),
        ("driver_panel.csv", "Driver_ID", "month", {"spend": "number"}),
        ("cp1251.csv", "customer_id", None, {"Тариф": "category", "Жалобы": "number"}),
        ("gbk.csv", "用户id", None, {"套餐": "category", "投诉次数": "number"}),
        ("year_month.csv", "account_id", "month", {"year": "none"}),
        ("serial_dates.csv", "customer_id", None, {"signup_date": "date"}),
    ],
)
def test_other_companies_files_need_no_settings(desk, cases, file, id_name, month, kinds):
    found = desk.discover(cases / file).columns
    assert (found.id, found.month) == (id_name, month)
    assert kinds.items() <= found.kinds.items()


@pytest.mark.parametrize(
    "columns",
    [
        {"رقم": lambda i: between(i, 10**5, 10**9)},
        {"رقم": lambda i: i + 1},
        {"رقم": lambda i: 5_000 + i % 30 * 9, "month": lambda i: f"2026-0{i // 30 + 1}"},
        {"رقم": lambda i: ids(i % 30), "month": lambda i: f"2026-0{i // 30 + 1}"},
    ],
)
def test_a_column_that_may_be_the_id_is_asked_about(desk, columns):
    content = table(churn=flags, **columns)
    with pytest.raises(UsageError, match=r"'رقم'.*--id"):
        desk.discover(content)
    assert desk.discover(content, id="").columns.id == ""


def test_amounts_that_all_differ_are_no_id(desk):
    content = table(balance=lambda i: between(i, 0, 10**6), x=lambda i: i / 7, churn=flags)
    assert desk.discover(content).columns.id == ""


@pytest.mark.parametrize("customers", [20, 45, 59])
@pytest.mark.parametrize(
    ("id_name", "account"),
    [("subscription_id", "customer_id"), ("PolicyNo", "Client"), ("line_id", "AccountNumber")],
)
def test_the_customer_behind_several_rows_is_the_account(desk, id_name, account, customers):
    columns = {id_name: ids, account: lambda i: 700 + i % customers, "store_id": lambda i: i % 9}
    content = table(churn=flags, **columns)
    found = desk.discover(content).columns
    schema = schema_of(found, Reading())
    assert (schema.id, schema.account, schema.features) == (id_name, account, ("store_id",))
    assert (
        schema_of(desk.discover(content, id=id_name, account="").columns, Reading()).account is None
    )


@pytest.mark.parametrize(("name", "account"), [("customer_id", "customer_id"), ("user_id", None)])
def test_only_a_customer_stands_behind_several_accounts(desk, name, account):
    found = desk.discover(table(account_id=ids, **{name: lambda i: i % 20})).columns
    assert (found.id, found.account) == ("account_id", account)


def test_the_account_is_found_in_a_file_of_several_months(desk):
    content = table(
        contract_id=lambda i: ids(i % 30),
        customer_id=lambda i: i % 30 // 2,
        month=lambda i: f"2026-0{i // 30 + 1}",
    )
    found = desk.discover(content).columns
    assert (found.id, found.account, found.month) == ("contract_id", "customer_id", "month")


@pytest.mark.usefixtures("small_blocks")
def test_the_account_is_found_in_a_file_far_beyond_the_sample(desk, monkeypatch):
    monkeypatch.setattr("churn.data.reading.discovery.SAMPLE", 30)
    found = desk.discover(table(2_000, contract_id=ids, customer_id=lambda i: i // 2)).columns
    assert (found.id, found.account) == ("contract_id", "customer_id")


@pytest.mark.parametrize(
    ("name", "values"),
    [("store_id", 20), ("agent_id", 20), ("region_code", 20), ("plan_id", 20), ("client", 3)],
)
def test_what_customers_only_share_is_no_account(desk, name, values):
    found = desk.discover(table(subscription_id=ids, churn=flags, **{name: lambda i: i % values}))
    assert (found.columns.id, found.columns.account) == ("subscription_id", None)


@pytest.mark.parametrize(
    "spelling", [["11", "12", "1"], ["11.0", "12.0", "01"], ["Nov", "Dez", "Jan"]]
)
def test_a_month_may_have_its_year_in_another_column(desk, spelling):
    content = table(
        Jahr=lambda i: 2025 + i // 40,
        Monat=lambda i: spelling[i // 20],
        Kundennummer=lambda i: ids(i % 20),
    )
    schema, extracts = months_found(desk, content)
    assert (list(extracts), schema.features) == (["2025-11", "2025-12", "2026-01"], ())


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("reading", [{}, {"dates": "day_first"}, {"dates": "month_first"}])
@pytest.mark.parametrize("spelling", ["%m-%d-%Y", "%d/%m/%Y"])
def test_months_written_as_their_first_day_read_in_one_way(desk, spelling, reading):
    content = table(
        300,
        month=lambda i: date(2025, i // 100 + 1, 1).strftime(spelling),
        customer_id=lambda i: ids(i % 100),
        joined=lambda i: "17-12-2018",
    )
    assert list(months_found(desk, content, **reading)[1]) == ["2025-01", "2025-02", "2025-03"]


@pytest.mark.parametrize(("file", "count"), [("year_month.csv", 3), ("first_of_month.csv", 24)])
def test_other_companies_months_are_all_read(desk, cases, file, count):
    assert len(months_found(desk, cases / file)[1]) == count
