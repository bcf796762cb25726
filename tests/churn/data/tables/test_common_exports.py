"""The shapes in which shops and billing systems export their tables."""

import numpy as np
import pandas as pd
import pytest

from churn.errors import Refusal, UsageError
from tests.churn.data.tables.made_up import Raw, orders, subscriptions, written

MONTH = "2025-05"


def raw_of(tmp_path, given=None, **tables):
    folder = written(tmp_path / "in", **tables)
    return Raw(folder if len(tables) > 1 else next(folder.iterdir()), tmp_path / "work", given)


def spend(raw):
    return raw.extract(MONTH).filter(regex="^spend on .* in the last month$").sum().item()


def in_month(rows):
    return rows[rows["order_date"].dt.strftime("%Y-%m") == MONTH]


def test_an_orders_own_cells_may_be_on_its_first_line_alone(tmp_path):
    rows = orders()
    first = rows.assign(
        fulfilled_at=rows["order_date"] + pd.Timedelta(days=2),
        status=np.where(rows.index % 10, "paid", "failed"),
        refunded_amount=rows["total"].where(rows.index % 7 == 0, 0),
    )
    further = rows[["order_id", "customer_id", "order_date"]]
    raw = raw_of(tmp_path, orders=pd.concat([first, further]).sort_values("order_id"))
    paid = in_month(first[first["status"] == "paid"])
    assert spend(raw) == pytest.approx(paid["total"].sum())
    assert raw.extract(MONTH)["orders in the last month"].sum() == len(paid)
    assert set(raw.main.filled_later) == {"fulfilled_at", "status", "refunded_amount"}


@pytest.mark.parametrize(
    ("name", "per_unit"), [("Lineitem price", True), ("price", True), ("price", False)]
)
def test_a_lines_price_is_multiplied_only_if_it_is_a_units(tmp_path, name, per_unit):
    rows = orders().drop(columns="total")
    rows["quantity"], price = 1 + rows.index % 3, np.array([9.9, 14.5, 35, 59])[rows.index % 4]
    rows[name] = price if per_unit else (price * rows["quantity"]).round(2)
    expected = in_month(rows.assign(paid=price * rows["quantity"]))["paid"].sum()
    assert spend(raw_of(tmp_path, orders=rows)) == pytest.approx(expected)


@pytest.mark.parametrize("per_unit", [True, False])
def test_a_subscriptions_amount_is_multiplied_only_if_it_is_a_units(tmp_path, per_unit):
    rows = subscriptions()
    rows["quantity"] = 1 + rows.index % 3
    billed = rows["price"] * rows["quantity"]
    rows = rows.assign(amount=rows["price"] if per_unit else billed).drop(columns="price")
    running = (rows["start_date"] <= "2025-05-31") & ~(rows["end_date"] <= "2025-05-31")
    extract = raw_of(tmp_path, subscriptions=rows).extract(MONTH)
    assert extract["monthly revenue"].sum() == billed[running].sum()


def test_a_price_for_several_intervals_is_not_taken_for_a_months(tmp_path):
    rows = subscriptions().assign(interval="month", interval_count=[1, 3] * 1_000)
    raw = raw_of(tmp_path, subscriptions=rows)
    assert "monthly revenue" not in raw.extract(MONTH)
    assert "several intervals" in raw.found.notes[0]


def test_net_amounts_are_preferred_to_gross_ones(tmp_path):
    rows = orders().rename(columns={"total": "Netto"})
    raw = raw_of(tmp_path, bestellungen=rows.assign(Brutto=rows["Netto"] * 1.19))
    assert spend(raw) == pytest.approx(in_month(rows)["Netto"].sum())


def test_a_log_with_no_amount_says_how_to_name_one(tmp_path):
    raw = raw_of(tmp_path, orders=orders().rename(columns={"total": "x"}))
    assert "--set tables.orders.amount=NAME" in raw.found.notes[0]


def test_two_starts_with_the_same_days_are_no_question(tmp_path):
    rows = subscriptions()
    rows = rows.assign(created=rows["start_date"], start=rows["start_date"])
    assert raw_of(tmp_path, subscriptions=rows).main.start == "start_date"


def gym(end):
    members = subscriptions().rename(columns={"start_date": "join_date", "end_date": end})
    last = members[end].fillna(pd.Timestamp("2025-06-30"))
    visits = pd.concat(
        members[["customer_id"]].assign(date=(last - (last - members["join_date"]) * share).dt.date)
        for share in np.linspace(0, 1, 12)
    )
    return {"members": members, "visits": visits}


def test_members_leave_on_their_leave_date_and_not_by_staying_away(tmp_path):
    definition = raw_of(tmp_path, **gym("leave_date")).definition
    assert (definition.source, definition.table) == ("subscriptions", "members")


def test_a_members_date_that_may_be_the_day_of_leaving_is_a_question(tmp_path):
    with pytest.raises(UsageError, match=r"tables\.members\.end=out"):
        raw_of(tmp_path, **gym("out"))
    for answer, table in ({"end": "out"}, "members"), ({"kind": "customers"}, "visits"):
        assert raw_of(tmp_path, {"members": answer}, **gym("out")).definition.table == table


def test_a_column_that_is_cleared_on_leaving_is_left_out(tmp_path):
    rows = subscriptions()
    honest = pd.Series(rows.index % 50, dtype=float).where(rows.index % 3 == 0)
    rows = rows.assign(floor=honest, locker=honest.where(rows["end_date"].isna()))
    assert set(raw_of(tmp_path, subscriptions=rows).main.filled_later) == {"locker"}


def test_subscriptions_in_which_nobody_has_left_are_pointed_out(tmp_path):
    rows = subscriptions()
    assert not raw_of(tmp_path / "some", subscriptions=rows).found.notes
    rows = pd.concat([rows, rows.assign(end_date=pd.NaT)])
    assert "none has left" in raw_of(tmp_path, subscriptions=rows).found.notes[0]


def test_an_interval_that_first_comes_in_a_later_export_is_spread_over_its_months(tmp_path):
    rows = subscriptions().assign(interval="month")
    first = raw_of(tmp_path / "first", subscriptions=rows)
    yearly = rows.assign(interval="Year", price=rows["price"] * 12)
    file = written(tmp_path, subscriptions=yearly) / "subscriptions.csv"
    later = Raw(file, tmp_path / "work", first.tables, first.definition)
    assert later.extract(MONTH)["monthly revenue"].equals(first.extract(MONTH)["monthly revenue"])


def test_a_later_export_of_running_subscriptions_alone_is_refused(tmp_path):
    rows = subscriptions(monthly=0.02)
    earlier = rows[rows["start_date"] < "2025-06"]
    earlier = earlier.assign(end_date=earlier["end_date"].where(earlier["end_date"] < "2025-06"))
    first = raw_of(tmp_path, subscriptions=earlier)

    def followed_by(name, later):
        files = {"subscriptions 2025-05": earlier, "subscriptions 2025-06": later}
        folder = written(tmp_path / name, **files)
        return Raw(folder, tmp_path / f"{name} work", first.tables, first.definition).extract(MONTH)

    assert followed_by("all", rows).equals(first.extract(MONTH))
    with pytest.raises(Refusal, match="keeps customers who have left"):
        followed_by("running", rows[rows["end_date"].isna()])
