import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from churn.data.tables import stored
from churn.data.tables.derivation import bridged_file, derive, derived_kinds, event_columns
from churn.data.tables.settings import Definition, Table
from churn.simulation.company import Company
from churn.simulation.tables import write_tables
from tests.churn.data.tables.made_up import Raw, orders, written

LOG = """who,day,order,price,units,what
a,2024-02-10,1,10,1,tea
a,2025-01-01,2,10,2,tea
a,2025-01-01,2,5,1,cake
a,2025-01-21,3,15,1,cake
a,2025-01-25,4,15,-1,cake
a,2025-02-01,5,99,1,jam
b,2024-06-01,6,10,1,tea
b,2025-01-15,7,10,-1,tea
,2025-01-15,8,10,1,tea
7.0,2024-12-31,9,30,1,tea
"""
ORDERS = Table(
    **{"kind": "events", "id": "who", "time": "day", "key": "order", "noun": "orders"},
    **{"amount": "price", "quantity": "units", "columns": {"what": "category"}},
    categories={"what": ["Tea"]},
)
PLANS = """who,from,to,fee,plan
a,2024-01-31,2024-12-10,10,small
a,2024-12-12,2025-06-01,25,large
b,2024-03-01,2025-01-29,10,small
b,2025-02-03,,10,small
c,2024-03-01,2025-01-31,10,small
c,2025-02-20,,10,small
d,2023-01-01,2023-03-01,10,small
d,2024-07-31,,10,small
d,2024-08-31,,5,extra
"""


@pytest.fixture
def log(tmp_path):
    definition = Definition(source="inactivity", table="log", horizon=2)
    return Raw(written(tmp_path / "log", log=LOG), tmp_path / "work", {"log": ORDERS}, definition)


def test_a_logs_columns_are_what_arithmetic_gives(log):
    extract = log.extract("2025-01")
    assert list(extract.index) == ["7", "a"]  # A refund is no purchase, and a guest no customer.
    expected = {
        "monthly revenue": (10 + 25 + 15 - 15) / 12,
        "days since the last order": 10,
        "usual days between orders": (326 + 20) / 2,
        "irregularity of orders": 153 / 173,
        "most days between orders": 326,
        "days between the last two orders": 20,
        "orders in the last 3 months": 2,
        "orders so far": 3,
        "monthly pace of orders": 2.5 / 416 * 365.25 / 12,
        "surprise at the pause in orders": -np.log((406 / 416) ** 2.5),
        "days with orders, fading over a month": sum(0.5 ** (d / 30) for d in (10, 30, 356)),
        "orders in the coming season last year": 1,
        "spend on orders in the last 3 months": 40,
        "average spend on orders": 50 / 3,
        "share of spend on orders refunded": 15 / 50,
        "different what in orders so far": 2,
        "share of orders with what Tea": 2 / 4,
    }
    assert extract.loc["a", list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)
    assert extract.loc["a", "what of the last order"] == "cake"
    assert list(derived_kinds(log.loaded, log.definition)) == list(extract)


def test_events_are_joined_to_given_customers_in_their_order(log):
    columns = event_columns(log.loaded, "2025-01", pa.array(["b", "nobody", "7.0", "a"]))
    assert columns["orders so far"].to_pylist() == [1, 0, 1, 3]
    assert columns["days since the last order"].to_pylist() == [244, None, 31, 10]


def test_subscriptions_say_who_is_a_customer_and_who_is_only_between_two(tmp_path):
    table = Table(
        kind="subscriptions",
        id="who",
        start="from",
        end="to",
        amount="fee",
        columns={"plan": "category"},
    )
    definition = Definition(source="subscriptions", table="plans", grace_days=5)
    raw = Raw(written(tmp_path / "plans", plans=PLANS), tmp_path, {"plans": table}, definition)
    assert raw.extract("2025-01").round().to_dict("list") == {
        "monthly revenue": [25, 15],
        "months as a customer": [12, 25],
        "months without a break": [12, 6],
        "months on the newest subscription": [2, 5],
        "months to the anniversary": [10, 7],
        "running subscriptions": [1, 2],
        "earlier spells as a customer": [0, 1],
        "subscriptions started in the last 3 months": [1, 0],
        "subscriptions ended in the last 3 months": [1, 0],
        "change in monthly revenue over 3 months": [15, 0],
        "upgrades so far": [1, 0],
        "downgrades so far": [0, 1],
        "plan": ["large", "extra"],
    }
    raw.files("2025-02")
    bridged = pd.read_parquet(bridged_file(raw.work / "extracts", "2025-01").path)
    assert list(bridged["customer_id"]) == ["b"]


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    files = write_tables(Company(400), 8, folder / "in")
    frames = {name: pd.read_csv(file, dtype=str) for name, file in files.items()}
    shop = orders(3_000, first="2024-06-01", last="2025-09-08")
    shop["customer_id"] = (
        frames["customers"]["customer_id"].sample(3_000, replace=True, random_state=0).array
    )
    frames["orders"] = shop.assign(total=shop["total"] / 7 - 1).astype(str)
    folder = written(folder / "in", **frames)
    return frames, {
        source: Raw(folder, folder.parent / "work", source=source, horizon=2)
        for source in ("subscriptions", "inactivity")
    }


def bits(table):
    return {
        name: column.to_numpy().tobytes() if column.type == pa.float64() else column.to_pylist()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


@settings(max_examples=8)
@given(st.integers(2, 7), st.sampled_from(["subscriptions", "inactivity"]), st.integers(0, 99))
def test_nothing_dated_after_a_month_changes_a_bit_of_its_extract(company, number, source, seed):
    frames, raw, random = company[0], company[1][source], np.random.default_rng(seed)
    month, changed = f"2025-{number:02}", {}
    for name, rows in frames.items():
        table, rows = raw.tables[name], rows.sample(frac=1, random_state=seed, ignore_index=True)
        for column in filter(None, [table.end, table.dated_by]):
            later = (rows[column] > f"{month}-32").to_numpy()
            other = [
                f"2025-{number + 1:02}-01",
                "2026-03-04",
                *([None] if column == table.end else []),
            ]
            rows.loc[later, column] = random.choice(other, later.sum())
        if table.dated_by:
            for column in table.columns:
                rows.loc[later, column] = random.permutation(rows.loc[later, column])
            rows = rows[~later | (random.random(len(rows)) < seed % 2 / 2)]
        changed[name] = rows.assign(**dict.fromkeys(table.filled_later))
    with tempfile.TemporaryDirectory() as folder:
        other = Raw(written(Path(folder, "in"), **changed), folder, raw.tables, raw.definition)
        assert bits(other.arrow(month)) == bits(raw.arrow(month))
        assert other.coverage.digests.get(month) in (None, raw.coverage.digests[month])


def test_neither_buckets_nor_workers_nor_other_months_change_an_extract(
    company, monkeypatch, tmp_path
):
    def elsewhere(work, items):
        return [
            pickle.loads(pickle.dumps(work))(item)
            for item in pickle.loads(pickle.dumps(list(items)))
        ]

    raw = company[1]["subscriptions"]
    alone = raw.arrow("2025-05")
    monkeypatch.setattr(stored, "BUCKET_CELLS", 30_000)
    monkeypatch.setattr(stored, "_GROUP_ROWS", 300)
    again = Raw(raw.exports["orders"][0].path.parent, tmp_path, raw.tables, raw.definition)
    assert len(stored.buckets_for(*again.loaded.values())) > 1
    files = derive(again.loaded, raw.definition, ["2025-05", "2025-08"], again.work, elsewhere)
    assert bits(pq.read_table(files["2025-05"].path)) == bits(alone)
    assert again.coverage.digests == raw.coverage.digests


def test_a_failed_order_is_no_purchase_but_a_cancelled_one_may_not_have_been_known(tmp_path):
    rows = orders().assign(status="paid")
    for number, status in enumerate(["Declined", "cancelled", "paid"]):
        rows.loc[len(rows)] = [number, status, pd.Timestamp("2025-05-10"), 10.0, status]
    raw = Raw(written(tmp_path / "in", orders=rows) / "orders.csv", tmp_path / "work")
    assert {"Declined", "cancelled", "paid"} & {*raw.extract("2025-05").index} == {
        "cancelled",
        "paid",
    }
    assert "tables.orders.failed.status" in raw.found.notes[0]


def test_an_opt_out_in_a_log_is_carried_from_the_customers_last_row_that_has_one(tmp_path):
    rows = orders().assign(do_not_contact="no")
    for number, said in enumerate(["no", "yes", None]):
        rows.loc[len(rows)] = [number, "asked", pd.Timestamp(f"2025-0{4 + number}-10"), 10.0, said]
    raw = Raw(written(tmp_path / "in", orders=rows) / "orders.csv", tmp_path / "work")
    extract = raw.extract("2025-04").filter(like="do_not_contact")
    assert extract.loc["asked"].to_dict() == {"do_not_contact": "yes"}
