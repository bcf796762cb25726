from datetime import date

import numpy as np
import pandas as pd
import pytest
from upath import UPath

from churn.data.tables.shapes import holds_tables
from churn.errors import UsageError
from churn.settings import Columns, Reading
from tests.churn.data.tables.made_up import Raw, orders, subscriptions, written


def is_raw(path):
    return holds_tables(UPath(path), Columns(), Reading())


def raw_of(tmp_path, rows, name="export", tables=None):
    file = written(tmp_path / "in", **{name: rows}) / f"{name}.csv"
    assert tables or is_raw(file)
    return Raw(file, tmp_path / "work", tables)


def test_only_the_public_raw_tables_are_taken_for_such(public_data):
    cases = public_data.parent / "cases"
    files = [*public_data.glob("*.csv"), *cases.glob("*.csv"), public_data / "cdnow"]
    assert [file.name for file in files if is_raw(file)] == ["cancel_date.csv"]
    assert all(map(is_raw, (public_data / "tables").iterdir()))


def test_extracts_with_dates_stay_extracts(tmp_path):
    rows = subscriptions()
    seen = pd.Timestamp("2025-06-30") - pd.to_timedelta(rows.index % 40, "D")
    panel = pd.concat(
        rows[["customer_id"]].assign(month=f"2025-0{m}", last_login=seen + pd.Timedelta(days=m))
        for m in (1, 2, 3)
    )
    extracts = {
        "labelled": rows.assign(churn=rows["end_date"].notna()),
        "unlabelled": rows.drop(columns="end_date").assign(last_login=seen),
        "2025-06": rows.assign(end_date=seen + pd.Timedelta(days=300)),
        "several": pd.concat([rows, subscriptions(500, seed=1)]).assign(churn=[0, 1] * 1250),
        "panel": panel,
    }
    assert not [file.name for file in written(tmp_path, **extracts).iterdir() if is_raw(file)]


def test_policies_in_force_have_not_left_and_no_index_at_the_exit_is_used(public_data, tmp_path):
    file = public_data / "tables" / "savings_policies.parquet"
    raw, policies = Raw(file, tmp_path), pd.read_parquet(file)
    assert set(raw.main.filled_later) == {"lapse.reason", *policies.filter(like="relvar")}
    assert raw.coverage.months[-1] == "2007-12" and not raw.coverage.faults
    extract = raw.extract("2007-12")
    assert set(extract.index) == set(policies["policy.ID"][policies["lapse.reason"] == "In force"])
    assert not [name for name in extract if "relvar" in name or "reason" in name]


@pytest.mark.parametrize(
    ("name", "amount", "last"),
    [
        ("cdnow_purchases.csv", "dollar_value", "1998-06"),
        ("giftware_invoices.parquet", "total_spend", "2011-11"),
        ("yearly_purchases.csv", "amount", "2015-12"),
        ("streaming_subscriptions.csv", "subscription_cost", "2023-08"),
        ("saas", "mrr_amount", "2024-12"),
        ("../../cases/cancel_date.csv", "fee", "2026-01"),
    ],
)
def test_public_tables_need_no_settings(public_data, tmp_path, name, amount, last):
    raw = Raw((public_data / "tables" / name).resolve(), tmp_path)
    assert (raw.main.amount, raw.coverage.months[-1], raw.coverage.faults) == (amount, last, {})
    assert raw.extract(last)["monthly revenue"].mean() > 0


def test_order_lines_with_guests_and_refunds_are_understood(tmp_path):
    random, rows = np.random.default_rng(0), orders()
    rows = rows.loc[rows.index.repeat(random.integers(1, 4, len(rows)))]
    lines = pd.DataFrame(
        {
            "Rechnungsnummer": rows["order_id"],
            "Artikel": [f"A{each}" for each in random.integers(300, size=len(rows))],
            "Menge": random.choice([1, 2, 3, -1], len(rows)),
            "Datum": rows["order_date"].dt.strftime("%d.%m.%Y 10:15"),
            "Einzelpreis": rows["total"].map("{:.2f} €".format).str.replace(".", ","),
            "Kundennummer": rows["customer_id"].mask(rows["order_id"] % 9 == 0, "Gast"),
        }
    )
    table = raw_of(tmp_path, lines.to_csv(index=False, sep=";")).main
    assert (table.id, table.time, table.key) == ("Kundennummer", "Datum", "Rechnungsnummer")
    assert (table.amount, table.quantity, table.guests) == ("Einzelpreis", "Menge", ("Gast",))


@pytest.mark.parametrize(
    ("names", "spelling"),
    [
        (["pedido", "id_cliente", "fecha", "importe"], "%d/%m/%Y"),
        (["Order #", "Email", "Created at", "Total"], "%b %d, %Y"),
        (["a", "b", "c", "amount"], "%Y%m%d"),
        (["заказ", "покупатель", "дата", "сумма"], "%Y-%m-%dT08:00:00Z"),
    ],
)
def test_a_log_is_found_whatever_its_names(tmp_path, names, spelling):
    rows = orders()
    rows["order_date"] = rows["order_date"].dt.strftime(spelling)
    rows["customer_id"] += "@example.com" if "Email" in names else ""
    raw = raw_of(tmp_path, rows.set_axis(names, axis=1))
    assert [raw.main.id, raw.main.time, raw.main.amount] == names[1:]
    assert raw.coverage.months[-1] == "2025-06"


def test_two_possible_ids_are_a_question_that_a_setting_answers(tmp_path):
    rows = orders().rename(columns={"customer_id": "x"}).assign(y=orders(seed=1)["customer_id"])
    with pytest.raises(UsageError, match=r"'x', 'y'. Choose with --set tables\.export\.id="):
        raw_of(tmp_path, rows)
    assert raw_of(tmp_path, rows, tables={"export": {"id": "Y"}}).main.id == "y"


def test_a_date_that_may_be_an_end_is_a_question(tmp_path):
    rows = subscriptions().rename(columns={"end_date": "loppu"})
    with pytest.raises(UsageError, match=r"tables\.export\.end=loppu"):
        raw_of(tmp_path, rows)
    assert raw_of(tmp_path, rows, tables={"export": {"end": "loppu"}}).main.start == "start_date"


@pytest.mark.parametrize("mark", ["", "No", "9999-12-31", "1900-01-01", "2025-06-30"])
def test_each_way_to_write_still_running_gives_the_same_customers(tmp_path, mark):
    rows = subscriptions()
    raw = raw_of(tmp_path, rows.assign(end_date=rows["end_date"].dt.strftime("%F").fillna(mark)))
    assert raw.main.export_day == (date(2025, 6, 30) if mark == "2025-06-30" else None)
    assert raw.coverage.months[-1] == "2025-06"
    assert set(raw.extract("2025-06").index) == set(rows["customer_id"][rows["end_date"].isna()])


def test_months_whose_leavers_were_purged_are_not_built(tmp_path):
    rows = subscriptions()
    assert raw_of(tmp_path / "whole", rows).coverage.months[0] == "2023-01"
    purged = raw_of(tmp_path, rows[~(rows["end_date"] < "2024-03-01")])
    assert purged.coverage.months[0] == "2024-03"


def test_a_yearly_price_is_spread_over_its_months(tmp_path):
    rows = subscriptions().assign(billing_cycle=["Monthly", "Annual"] * 1000, price=120)
    extract = raw_of(tmp_path, rows).extract("2025-01")
    revenue = extract.groupby("billing_cycle")["monthly revenue"].mean()
    assert revenue.to_dict() == {"Annual": 10, "Monthly": 120}


def test_periods_that_end_on_a_months_last_day_run_through_it(tmp_path):
    months = pd.period_range("2024-01", "2025-06", freq="M")
    rows = pd.DataFrame(
        (f"C{who}", month.start_time, month.end_time.normalize())
        for who in range(300)
        for month in months[: 3 + who % 20]
    ).set_axis(["customer_id", "period_start", "period_end"], axis=1)
    raw = raw_of(tmp_path, rows, tables={"export": {"kind": "subscriptions"}})
    assert len(raw.extract("2024-03")) == 300 and len(raw.extract("2024-04")) == 285


def test_the_horizon_is_how_long_nine_in_ten_take_to_return(tmp_path):
    visits = [
        (f"C{who}", pd.Timestamp("2022-01-01") + pd.Timedelta(days=who % 50 + gap * step))
        for who, gap in enumerate([50] * 150 + [110] * 120 + [200] * 25)
        for step in range(1_000 // gap)
    ]
    raw = raw_of(tmp_path, pd.DataFrame(visits, columns=["user_id", "day"]), "orders")
    assert raw.found.sentence == (
        "A customer has left after no orders for 4 months; "
        "9 in 10 returning customers come back sooner."
    )


def test_a_shops_tables_are_joined_by_their_keys(tmp_path):
    rows, random = orders(), np.random.default_rng(0)
    lines = pd.DataFrame({"order_id": rows["order_id"].repeat(2), "quantity": 2, "unit_price": 3})
    people = pd.DataFrame({"id": [f"C{i}" for i in range(400)], "town": ["a", "b"] * 200})
    last = rows.groupby("customer_id")["order_date"].max()
    tables = {
        "orders": rows.drop(columns="total").rename(columns={"order_id": "id"}),
        "order_lines": lines.assign(sku=random.integers(90, size=len(lines))),
        "customers": people.assign(last_order=people["id"].map(last)),
        "products": pd.DataFrame({"sku": range(90), "colour": "red"}),
    }
    raw = Raw(written(tmp_path / "in", **tables), tmp_path / "work", horizon=1)
    assert raw.definition.table == "orders" and raw.tables["products"].kind == "none"
    assert list(raw.tables["customers"].filled_later) == ["last_order"]
    extract = raw.extract("2024-01")
    assert (extract["monthly revenue"] == 12 * extract["orders so far"]).all()
    assert set(extract["town"]) == {"a", "b"}


def test_an_orders_total_counts_once_although_each_line_repeats_it(tmp_path):
    rows = orders()
    extract = raw_of(tmp_path, rows.loc[rows.index.repeat(2)], "orders").extract("2025-06")
    spent = rows.groupby("customer_id")["total"].sum()[extract.index]
    assert extract["spend on orders so far"].tolist() == pytest.approx(spent.tolist())


def test_amounts_in_several_currencies_are_not_added_up(tmp_path):
    raw = raw_of(tmp_path, orders().assign(currency=["EUR", "JPY"] * 3_000))
    assert "monthly revenue" not in raw.extract("2025-06")
    assert "several currencies" in raw.found.notes[0]


def test_a_customers_final_totals_on_each_order_are_left_out(tmp_path):
    rows = orders()
    totals = rows.groupby("customer_id")["total"]
    age = rows["customer_id"].str[1:].astype(int) % 60
    rows = rows.assign(n=totals.transform("size"), worth=totals.transform("sum"), age=age)
    assert set(raw_of(tmp_path, rows).main.filled_later) == {"n", "worth"}


def test_purchases_with_a_warranty_are_no_subscriptions(tmp_path):
    rows = orders()
    raw = raw_of(tmp_path, rows.assign(warranty_end=rows["order_date"] + pd.Timedelta(days=365)))
    assert (raw.definition.source, raw.main.time) == ("inactivity", "order_date")


def test_two_dates_that_could_each_be_the_time_are_asked_about(tmp_path):
    rows = orders().rename(columns={"order_date": "date_a"})
    rows["date_b"] = rows["date_a"].sample(frac=1, random_state=0).to_numpy()
    with pytest.raises(UsageError, match=r"--set tables\.orders\.time=NAME"):
        Raw(written(tmp_path / "in", orders=rows) / "orders.csv", tmp_path / "work")
