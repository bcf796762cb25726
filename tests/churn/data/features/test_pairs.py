import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.snapshots import snapshot_of
from churn.data.features.leaks import all_leaks, leaks_in
from churn.data.features.pairs import find_pair_leaks
from churn.evaluation.metrics import auc
from churn.hashing import KEY
from churn.settings import Settings
from churn.training.training import train
from tests.churn.data.features.test_leaks import table_of

TODAY = np.datetime64("2026-01-01")


def leaks(columns, left, snapshot=True):
    table = table_of(columns)
    return all_leaks(lambda some: table.select([KEY, *some]), left, list(columns), None, snapshot)


class CustomerBase:
    """Customers who leave at random. `age` is in days since joining; `stay` ends on leaving."""

    def __init__(self, seed=0, count=2000, rate=0.25):
        self.random = random = np.random.default_rng(seed)
        self.left = random.random(count) < rate
        self.age = random.integers(30, 2200, count)
        self.stay = np.where(self.left, self.age * random.random(count), self.age).astype(int)
        self.start = TODAY - self.age
        self.fee = random.lognormal(3.5, 0.6, count).round(2)
        self.total = (self.fee * np.ceil(self.stay / 30.44)).round(2)

    def noise(self, pmap):
        return self.random.normal(1, pmap, len(self.left))

    def chance(self, of_leavers, of_stayers):
        return self.random.random(len(self.left)) < np.where(self.left, of_leavers, of_stayers)


@given(
    st.integers(0, 10_000),
    st.sampled_from([1, 7, 30.44, 365.25]),
    st.sampled_from([np.floor, np.ceil, np.round]),
    st.floats(0.1, 0.6),
)
def test_a_tenure_that_stops_goes_in_any_unit_and_its_start_date_stays(seed, unit, rounded, rate):
    base = CustomerBase(seed, rate=rate)
    found = leaks({"a": base.start, "b": rounded(base.stay / unit), "c": base.fee}, base.left)
    assert set(found) == {"b"}
    assert "follows from 'a'" in found["b"]


@given(st.integers(0, 10_000), st.sampled_from([1, 30.44, 365.25]), st.integers(60, 2000))
def test_columns_that_run_on_for_leavers_stay(seed, unit, count):
    base = CustomerBase(seed, count)
    left = base.random.random(count) < 0.6 * np.exp(-base.age / 700) + 0.3 * (base.fee < 20)
    total = base.fee * (base.age // 30) * base.noise(0.03)
    columns = {"start": base.start, "tenure": base.age // unit, "fee": base.fee, "total": total}
    assert leaks(columns, left) == {}


def kin():
    b = CustomerBase()
    months, gone = b.stay // 30, b.age - b.stay
    start, fee = {"start": b.start}, {"fee": b.fee}
    term = b.random.choice([12, 24, 36], len(months))
    joined_at = b.random.integers(18, 50, len(months))
    ahead = b.random.integers(1, 700, len(months))
    term_end = b.start + (term * 30.44 * np.where(b.left, b.random.random(len(term)), 1)).astype(
        int
    )
    paused = np.where(b.chance(0, 0.06), months * b.random.random(len(months)), months).round()
    return b.left, {
        "total and fee": (start | fee, {"x": b.total}),
        "noisy total": (start | fee, {"x": b.total * b.noise(0.05)}),
        "older fees are higher": (
            start | {"fee": b.fee * (1 + b.age / 900)},
            {"x": b.total * (1 + b.age / 900)},
        ),
        "total beside a tenure that runs on": ({"tenure": b.age // 30} | fee, {"x": b.total}),
        "tenure and total": (start | fee, {"tenure": months, "x": b.total}),
        "two durations": ({"x": b.age}, {"tenure": months}),
        "year of joining": ({"year": b.start.astype("M8[Y]").astype(int) + 1970}, {"x": months}),
        "capped": (start, {"x": months.clip(max=48)}),
        "some stayers paused": (start, {"x": paused}),
        "blanks": (start, {"x": np.where(b.chance(0.3, 0.3), np.nan, months)}),
        "countdown to an end": ({"end": TODAY + ahead}, {"x": (ahead + gone) // 30}),
        "end of a term": (start | {"term": term}, {"x": term_end}),
        "age at leaving": (start | {"entry": joined_at}, {"x": joined_at + b.stay // 365}),
        "bands and usage": (
            start,
            {
                "x": months,
                "band": np.char.add("year ", (months // 12).astype(str)),
                "calls": b.stay * b.fee**0.8,
            },
        ),
        "either may be wrong": ({}, {"start": b.start + gone, "x": b.age}),
    }


@pytest.mark.parametrize("case", kin()[1])
def test_what_was_written_at_leaving_goes_and_the_rest_stays(case):
    left, cases = kin()
    honest, leaking = cases[case]
    assert set(leaks(honest | leaking, left)) == set(leaking)


def test_honest_warnings_that_take_two_columns_stay():
    b = CustomerBase()
    months, usual = b.age // 30, b.random.gamma(4, 10, len(b.left))
    missed = b.chance(0.6, 0.05) * b.random.integers(1, 4, len(months))
    columns = {
        "start": b.start,
        "tenure": months,
        "fee": b.fee * np.where(b.chance(0.5, 0.15), 1.2, 1),
        "paid": b.fee * (months - missed),
        "visits_in_90_days": usual,
        "visits_in_30_days": usual / 3 * np.where(b.left, 0.6, 1) * b.noise(0.05),
    }
    assert leaks(columns, b.left) == {}


def test_a_leak_is_found_far_apart_in_a_wide_file_of_related_columns():
    b = CustomerBase()
    wide = {f"n{i}": b.age * b.noise(0.1 + i / 300) for i in range(200)}
    columns = {"start": b.start, "total": b.total} | wide | {"fee": b.fee}
    assert set(leaks(columns, b.left)) == {"total"}
    assert set(leaks(columns | {"tenure": b.stay // 30}, b.left)) == {"total", "tenure"}


def test_over_months_it_takes_more_to_drop_a_column():
    b = CustomerBase()
    some = {"start": b.start, "x": np.where(b.chance(0.4, 0), b.stay, b.age)}
    assert (set(leaks(some, b.left)), leaks(some, b.left, snapshot=False)) == ({"x"}, {})
    assert set(leaks({"start": b.start, "x": b.stay}, b.left, snapshot=False)) == {"x"}


def test_random_leaving_is_not_predicted_from_a_tenure_that_stops(public_data):
    with snapshot_of(public_data.parent / "cases" / "start_and_tenure.csv") as line:
        at_first_look = leaks_in(line.extract, line.schema, 100_000, snapshot=True)
        _, training, evidence = train(line, Settings())
    assert set(at_first_look) == set(training.excluded) == {"tenure_months"}
    assert auc(evidence.heldout.left, evidence.heldout.probability) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("most", "expected"), [(0, set()), (4, {"tenure", "TotalCharges"})])
def test_real_totals_go_only_if_they_stopped_even_a_few_months_ago(public_data, most, expected):
    telco = pd.read_csv(public_data / "ibm_telco.csv", na_values=" ")
    left = (telco["Churn"] == "Yes").to_numpy()
    gone = left * np.random.default_rng(0).integers(min(most, 1), most + 1, len(left))
    start = (np.datetime64("2020-02") - (telco["tenure"].to_numpy() + gone)).astype("M8[D]")
    columns = {name: telco[name].to_numpy() for name in ("MonthlyCharges", "TotalCharges")}
    columns["start"] = start
    assert set(leaks(columns, left)) == expected - {"tenure"}
    assert set(leaks(columns | {"tenure": telco["tenure"].to_numpy()}, left)) == expected


def test_real_policies_lose_the_duration_that_ends_with_them(public_data):
    policies = pd.read_parquet(public_data / "tables" / "savings_policies.parquet")
    start, end = (policies[f"{each}.date"].to_numpy("M8[D]") for each in ("issue", "termination"))
    honest = {name: policies[name].to_numpy() for name in ("underwriting.age", "face.amount")}
    columns = honest | {"start": start, "end": end, "years": (end - start).astype(int) // 365}
    left = (policies["lapse.reason"] != "In force").to_numpy()
    assert set(leaks(columns, left)) == {"end", "years"}


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 10_000), st.integers(1, 300), st.floats(0, 1))
def test_blank_constant_and_extreme_columns_stay(seed, count, blank):
    b = CustomerBase(seed, count, rate=0.5)
    odd = {
        "start": np.where(b.chance(blank, blank), np.datetime64("NaT"), b.start),
        "exported": np.full(count, TODAY),
        "tenure": np.where(b.chance(blank, blank), np.nan, b.age),
        "empty": np.full(count, np.nan),
        "zero": np.zeros(count),
        "huge": b.age * 1e300,
        "tiny": b.fee * 1e-300,
        "plan": np.full(count, "Basic"),
    }
    table = table_of(odd).select(list(odd))
    assert find_pair_leaks(table, b.left, snapshot=True) == {}
    assert find_pair_leaks(table.select([]), b.left, snapshot=True) == {}
