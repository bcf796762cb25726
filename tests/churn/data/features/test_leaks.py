import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn.data.features.leaks import find_leaks
from churn.data.reading.schema import LEFT, LINE
from churn.hashing import KEY, mix
from tests.churn.data.contract.company import Intake

COUNT = 4000


def table_of(columns):
    arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
    for name, array in arrays.items():
        if pa.types.is_string(array.type):
            arrays[name] = array.dictionary_encode()
        elif not pa.types.is_date(array.type):
            arrays[name] = array.cast(pa.float64())
    rows = np.arange(len(array), dtype=np.uint64)
    return pa.table({KEY: mix(rows), LINE: rows.astype(np.int64) + 2, **arrays})


def leaks(columns, left, snapshot=True):
    return find_leaks(table_of(columns), left, list(columns), "Churn", snapshot)


def company(seed=0, rate=0.2, count=COUNT):
    """Who left, columns that give it away, and strong honest columns."""
    random = np.random.default_rng(seed)

    def chance(share):
        return random.random(count) < share

    left = chance(rate)
    why = random.choice(["Price", "Moved", "Service"], count)
    days = np.datetime64("2026-01-01") + random.integers(0, 300, count)
    leaking = {
        "copy": left * 1,
        "inverse": np.where(left, "A", "B"),
        "noisy": (left ^ chance(0.01)) * 1,
        "jittered": left + random.normal(0, 0.1, count),
        "status": np.where(left, why, random.choice(["Active", "Paused"], count)),
        "code": np.where(left, random.choice([2, 4], count), random.choice([1, 3, 5], count)),
        "index": np.where(left, random.integers(65, 101, count), random.integers(5, 81, count)),
        "Churn_Risk": left + random.normal(0, 1, count),
        "reason": np.where(left, why, None),
        "some_reasons": np.where(left & chance(0.4), why, "n/a"),
        "fee": np.where(left & chance(0.5), random.uniform(5, 90, count), 0),
        "ended": np.where(left, days, np.datetime64("NaT")),
        "next_bill": np.where(left, np.datetime64("NaT"), days),
        "churn_risk_level": np.where(left ^ (days.astype(int) % 4 == 0), "High", "Low"),
        "predicted_churn": (left ^ (days.astype(int) % 4 == 0)) * 1,
    }
    honest = {
        "contract": np.where(chance(np.where(left, 0.95, 0.35)), "Monthly", "Yearly"),
        "prepaid": chance(np.where(left, 0.98, 0.17)) * 1,
        "locked_in": (~left & chance(0.3)) * 1,
        "days_since_order": np.where(
            left, random.uniform(30, 100, count), random.uniform(0, 60, count)
        ),
        "x1": random.gamma(np.where(left, 8, 2.5), 10),
        "x2": (random.normal(np.where(left, 65, 35), 14)).clip(0, 100),
        "plan": np.where(left & (left.cumsum() <= 12), "Legacy", "Standard"),
        "complained": chance(np.where(left, 0.6, 0.04)) * 1,
        "town": random.integers(0, count // 2 + 1, count).astype(str),
        "survey": np.where(chance(0.1), random.integers(0, 11, count), np.nan),
        "churn_score_of_nobody": random.random(count),
        "constant": np.ones(count),
        "blank": np.full(count, np.nan),
    }
    return left, leaking, honest


@pytest.mark.parametrize("snapshot", [True, False])
@pytest.mark.parametrize("rate", [0.05, 0.2, 0.6])
def test_leaks_go_and_strong_honest_columns_stay(rate, snapshot):
    left, leaking, honest = company(rate=rate)
    assert set(leaks(leaking | honest, left, snapshot)) == set(leaking)


def test_a_large_table_is_sampled_to_the_same_verdict():
    left, leaking, honest = company(rate=0.03, count=60_000)
    assert set(leaks(leaking | honest, left)) == set(leaking)


def test_each_reason_says_what_kind_of_leak_it_is():
    left, leaking, _ = company()
    found = leaks(leaking, left)
    assert "repeats the label 'Churn'" in found["inverse"]
    assert "another model's churn score" in found["index"]
    assert "only for customers who left" in found["reason"]
    assert "only for customers who stayed" in found["next_bill"]


def test_features_recorded_before_the_outcome_need_stronger_evidence_to_be_dropped():
    left, _, _ = company()
    random = np.random.default_rng(1).random(COUNT)
    columns = {
        "gave_notice": np.where(left & (random < 0.15), 1, np.nan),
        "rough_copy": (left ^ (random < 0.07)) * 1,
    }
    assert set(leaks(columns, left, snapshot=True)) == set(columns)
    assert leaks(columns, left, snapshot=False) == {}


def test_a_true_probability_is_a_score_under_any_name():
    random = np.random.default_rng(0)
    risk = random.beta(0.6, 1.8, COUNT)
    assert set(leaks({"x": risk}, random.random(COUNT) < risk)) == {"x"}


def test_a_row_number_goes_only_in_a_file_sorted_by_outcome():
    left, _, _ = company()
    number = {"row": np.arange(COUNT)}
    within_regions = np.concatenate([np.sort(part) for part in np.split(left, 8)])
    assert leaks(number, left) == {}
    assert "row's number" in leaks(number, np.sort(left))["row"]
    assert "row's number" in leaks(number, within_regions)["row"]


@pytest.mark.parametrize("by", ["days_since_order", "x1", "contract", "complained"])
def test_sorting_by_an_honest_column_drops_nothing(by):
    left, _, honest = company()
    order = np.lexsort((honest[by], left if by == "x1" else honest[by]))
    assert leaks({name: values[order] for name, values in honest.items()}, left[order]) == {}


@given(st.integers(0, 10_000), st.integers(1, 600), st.floats(0, 1))
def test_unrelated_columns_stay_and_order_changes_nothing(seed, count, rate):
    _, leaking, honest = company(seed, count=count)
    random = np.random.default_rng(seed + 1)
    left, order = random.random(count) < rate, random.permutation(count)
    columns = {name: (leaking | honest)[name] for name in ("copy", "index", "town", "x1", "fee")}
    table = table_of(columns)
    assert find_leaks(table, left, list(columns), None, True) == {}
    copied = columns["copy"] == 1
    found = find_leaks(table, copied, list(columns), None, True)
    assert find_leaks(table.take(order), copied[order], list(columns), None, True) == found


@pytest.mark.parametrize(
    ("file", "label", "expected"),
    [
        ("ibm_telco.csv", "Churn", set()),
        ("larose_3333.csv", "Churn?", set()),
        ("telecommunications_churn.csv", "churn", set()),
        ("Churn_Modelling.csv", "Exited", set()),
        ("cell2cell_train.csv", "Churn", set()),
        ("dth_accounts.xlsx", "Churn", set()),
        ("cdnow/1997-09.csv", "lapses", set()),
        (
            "ibm_telco_extended_semicolons.csv",
            "Churn Label",
            {"Churn Value", "Churn Score", "Churn Reason"},
        ),
    ],
)
def test_public_files_lose_their_leaks_and_nothing_else(
    public_data, tmp_path, file, label, expected
):
    intake = Intake(tmp_path, label=label)
    table = intake(public_data / file).read()
    features = intake.schema.features
    found = find_leaks(table, table[LEFT].to_numpy(), features, label, snapshot=True)
    assert set(found) == expected
    for name in expected:
        bland = table.select([KEY, LINE, name]).rename_columns([KEY, LINE, "x"])
        assert find_leaks(bland, table[LEFT].to_numpy(), ["x"], label, snapshot=False)
