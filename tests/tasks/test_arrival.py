"""Waiting, on a clock that moves only when the wait sleeps."""

import sqlite3
from contextlib import closing
from datetime import datetime

import pandas as pd
import pytest

from churn.errors import ChurnError, UsageError
from churn.months import last_month
from churn.simulation.company import Company, write_month
from churn.store.workspace import Workspace
from tests.churn.data.tables.made_up import orders, written

pytestmark = pytest.mark.filterwarnings("ignore:Logger .* without a flow run id")


class Clock:
    def __init__(self):
        self.now, self.naps, self.events = 0.0, 0, {}

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now, self.naps = self.now + seconds, self.naps + 1
        for moment in sorted(each for each in self.events if each <= self.now):
            self.events.pop(moment)()


@pytest.fixture
def clock(monkeypatch):
    from churn_tasks import arrival

    monkeypatch.setattr(arrival, "time", Clock())
    return arrival.time


@pytest.fixture
def january(tmp_path):
    return write_month(Company(1_000), "2025-01", tmp_path / "incoming")


def wait(folder, *overrides):
    from churn_tasks.arrival import await_extract

    await_extract(Workspace.open(folder, overrides), "2025-02")


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_an_extract_counts_a_minute_after_its_last_line(tmp_path, january, clock):
    target, lines = january.with_name("2025-02.csv"), january.read_text().splitlines(True)
    clock.events = {
        1000 + 50 * i: lambda i=i: append(target, "".join(lines[i::3])) for i in range(3)
    }
    wait(tmp_path)
    assert clock.now == 1100 + 60


def test_last_months_file_does_not_end_the_wait(tmp_path, january, clock):
    with pytest.raises(ChurnError, match="2025-02 has not arrived"):
        wait(tmp_path, "schedule.wait_hours=1")
    assert 3600 < clock.now < 3700


def test_a_file_that_never_stops_growing_fails_as_such(tmp_path, january, clock):
    target = january.with_name("2025-02.csv")
    clock.events = dict.fromkeys(range(0, 1000, 30), lambda: append(target, "row\n"))
    with pytest.raises(ChurnError, match="still changing"):
        wait(tmp_path, "schedule.wait_hours=0.1")


def test_a_file_of_many_months_is_waited_on_until_it_holds_the_month(tmp_path, january, clock):
    rows, target = pd.read_csv(january), january.with_name("customers.csv")
    january.unlink()
    rows.assign(period="2025-01").to_csv(target, index=False)
    clock.events[500] = lambda: append(
        target, rows.assign(period="2025-02").to_csv(header=False, index=False)
    )
    wait(tmp_path, "columns.month=period")
    assert clock.now == 560


def test_a_warehouse_is_asked_ever_less_often_and_must_stop_loading(tmp_path, clock):
    with closing(sqlite3.connect(tmp_path / "company.db", isolation_level=None)) as database:
        database.execute("create table customers (month)")

        def load():
            database.execute("insert into customers values ('2025-02')")
            if (rows := database.execute("select count(*) from customers").fetchone()[0]) < 5:
                clock.events[clock.now + rows] = load

        clock.events[86_400] = load
        query = "source.query=select * from customers where month = :month"
        wait(tmp_path, "source.url=sqlite:///company.db", query)
        assert database.execute("select count(*) from customers").fetchone() == (5,)
    assert clock.naps < 86_400 / 600


def test_a_worker_without_the_workspace_says_so_at_once(tmp_path, clock):
    with pytest.raises(UsageError, match="no workspace"):
        wait(tmp_path / "elsewhere")


@pytest.mark.parametrize(
    ("moment", "zone", "month"),
    [
        ("2026-01-02T06:00Z", "UTC", "2025-12"),
        ("2026-02-28T23:30Z", "Europe/Paris", "2026-02"),
        ("2026-03-01T02:00Z", "America/New_York", "2026-01"),
    ],
)
def test_the_month_is_the_one_before_on_the_schedules_clock(moment, zone, month):
    assert last_month(zone, datetime.fromisoformat(moment)) == month


def test_the_wait_lasts_until_the_tables_cover_the_month(clock, tmp_path):
    rows = orders()
    written(tmp_path / "tables", orders=rows[rows["order_date"] < "2025-02-20"])
    with pytest.raises(ChurnError, match=r"end of 2025-02 has not arrived in .*tables"):
        wait(tmp_path, "schedule.wait_hours=1")
    clock.events[due := clock.now + 5_000] = lambda: written(tmp_path / "tables", orders_v2=rows)
    wait(tmp_path)
    assert due < clock.now < due + 120


def test_a_live_table_is_pulled_until_it_covers_the_month(clock, tmp_path):
    rows, file = orders(), tmp_path / "shop.db"

    def load(until):
        with closing(sqlite3.connect(file)) as connection:
            part = rows[rows["order_date"] < until]
            part.to_sql("orders", connection, index=False, if_exists="replace")

    load("2025-02-20")
    clock.events = {1_000: lambda: load("2025-02-25"), 5_000: lambda: load("2025-03-02")}
    wait(tmp_path, f"source.url=sqlite:///{file}", "tables.orders.query=select * from orders")
    (pulled,) = (tmp_path / "tables").iterdir()
    assert len(pd.read_parquet(pulled)) == (rows["order_date"] < "2025-03-02").sum()
    assert 5_000 < clock.now < 6_000
