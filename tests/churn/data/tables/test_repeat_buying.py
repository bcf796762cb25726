import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import fisk

from churn.data.tables.derivation import event_columns
from churn.data.tables.settings import Definition, Table
from tests.churn.data.tables.made_up import Raw, written

ORDERS = Table(kind="events", id="who", time="day", amount="total", noun="orders")
HORIZON = 365.25 / 4


def shop(folder, **days):
    rows = [(who, day, 20) for who, each in days.items() for day in each]
    log = written(folder / "log", log=pd.DataFrame(rows, columns=["who", "day", "total"]))
    definition = Definition(source="inactivity", table="log", horizon=3)
    return Raw(log, folder / "work", {"log": ORDERS}, definition)


def test_the_chance_at_the_usual_gaps_follows_the_log_logistic_law(tmp_path):
    raw = shop(tmp_path, a=["2025-01-01", "2025-01-21", "2025-03-02"])
    gaps, weights = np.log([20 + 7, 40 + 7]), 0.5 ** (np.array([69, 29]) / 365)
    mean = np.average([*gaps, np.log(HORIZON * 4 / 3)], weights=[*weights, 0.7])
    variance = np.average([*(gaps - mean) ** 2, 0.8], weights=[*weights, 2])
    variance += variance / (weights.sum() + 0.7)
    waiting = fisk(1.7 / variance**0.5, loc=-7, scale=np.exp(mean)).sf
    chance = (waiting(29) - waiting(29 + HORIZON)) / (waiting(29) + 0.6 / 3.5)
    found = raw.extract("2025-03").loc["a", "chance of more orders at the usual gaps"]
    assert found == pytest.approx(chance, abs=1e-4)


def test_the_recent_pace_forgets_an_earlier_one(tmp_path):
    slow = pd.date_range("2019-01-01", "2021-12-31", freq="60D")
    fast = pd.date_range("2022-01-01", "2025-03-31", freq="3D")
    row = shop(tmp_path, a=[*slow, *fast]).extract("2025-03").loc["a"]
    days = 182 / np.log(2)
    expected = (days / 3 + 0.5) / (days + 90) * 365.25 / 12
    assert row["recent monthly pace of orders"] == pytest.approx(expected, rel=0.02)


def test_a_yearly_buyer_is_likelier_to_buy_when_due_than_just_after_an_order(tmp_path):
    raw = shop(tmp_path, a=[f"{year}-06-15" for year in range(2018, 2025)])
    after, due = (
        event_columns(raw.loaded, month, pa.array(["a"]), 3).to_pylist()[0]
        for month in ("2024-06", "2025-04")
    )
    for name in ("chance of more orders at the usual gaps", "loyalty score from orders"):
        assert due[name] > after[name]


def test_someone_with_no_orders_has_no_score(tmp_path):
    raw = shop(tmp_path, a=["2025-01-01"], later=["2025-02-01"])
    columns = event_columns(raw.loaded, "2025-01", pa.array(["a", "later", "nobody"]))
    assert columns["loyalty score from orders"].is_null().to_pylist() == [False, True, True]
