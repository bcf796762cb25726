import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn.data.features.panel import Panel
from churn.scoring.names import readable_name
from churn.scoring.words import Others, reason_words


@pytest.mark.parametrize(
    ("column", "name"),
    [
        ("avg_mrg_3m", "Average margin 3 months"),
        ("MonthlyCharges", "Monthly charges"),
        ("StreamingTV", "Streaming TV"),
        ("NumOfProducts", "Number of products"),
        ("VMail Plan", "VMail plan"),
        ("DAYS_SINCE_LOGIN", "Days since login"),
        ("Call  Failure", "Call failure"),
        ("MRR", "MRR"),
        ("größe_kunde", "Größe kunde"),
        ("_", "_"),
        ("usual gaps since the last order", "Time since the last order, against their usual gap"),
        ("line_total of orders, fading over 3 months", "Line total of orders in recent months"),
    ],
)
def test_a_name_is_tidied(column, name):
    assert readable_name(column, {}) == name


def test_a_name_in_the_settings_is_kept_as_written_however_the_column_is_spelt():
    assert readable_name("AvgMrg", {"avg_mrg": "eBay margin"}) == "eBay margin"


def told(column, values, others):
    panel = Panel("2026-01", pa.table({column: pa.array(values, pa.float64())}))
    reasons = pa.chunked_array([[column] * len(values)])
    usual = Others({column: np.sort(np.array(others, float))})
    words = reason_words(panel, reasons, usual, {column: "X"}).to_pylist()
    return [each.removeprefix("X: ") for each in words]


def test_a_number_is_rounded_and_set_against_the_middle_third_of_other_customers():
    assert told("bill", [12345.678, 109.23, 50, 29.854, -0.012345, None], range(101)) == [
        "12,346 (high; typically 50)",
        "109 (high; typically 50)",
        "50 (typical)",
        "29.85 (low; typically 50)",
        "−0.0123 (low; typically 50)",
        "blank",
    ]


@pytest.mark.parametrize(
    ("column", "values", "others", "words"),
    [
        ("calls", [0, 2], [0] * 9 + [2], ["0 (typical)", "2 (high; typically 0)"]),
        ("autopay", [0, 1], [0, 1, 1], ["no", "yes"]),
        ("gender", [0, 1], [0, 1, 1], ["0", "1"]),
        ("joined", [2019], [2019, 2022, 2024], ["2019 (low; typically 2022)"]),
        ("share of months with orders", [0.25], [0.25, 0.5, 1], ["25% (low; typically 50%)"]),
        ("trend in orders", [-0.5, 0, 1], [-0.5, 0, 1], ["falling", "steady", "rising"]),
        ("surprise at the pause in orders", [4.21], [0.1, 0.7, 4.21], ["high"]),
    ],
)
def test_each_kind_of_number_is_said_its_own_way(column, values, others, words):
    assert told(column, values, others) == words


@given(st.lists(st.integers(2, 9), min_size=1, max_size=30), st.integers(2, 9))
def test_high_means_above_at_least_half_of_the_others_and_low_below(others, value):
    (words,) = told("x", [value], others)
    if "high" in words:
        assert sum(each < value for each in others) >= len(others) / 2
    if "low" in words:
        assert sum(each > value for each in others) >= len(others) / 2
