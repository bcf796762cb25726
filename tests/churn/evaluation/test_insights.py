import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from churn.evaluation.groups import Grouping
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.insights import MonthSample, find_insights
from churn.evaluation.records import Insights

PLAN = pd.Categorical(["Basic"] * 600 + ["Gold"] * 395 + ["Mr Smith's own"] * 5)
VALUES = pd.DataFrame({"Plan": PLAN, "Joined": np.arange(1000.0) * 7 % 1000, "Unused": 1.0})
VALUES.attrs["dates"] = ["Joined"]
PARTS = pd.DataFrame(
    {"Plan": np.where(PLAN == "Basic", 0.6, -0.6), "Joined": [0.2, -0.2] * 500, "Unused": 0.0}
)
LEFT = (np.arange(1000) < 240) | (np.arange(1000) >= 960)
NOW = MonthSample(VALUES, np.linspace(0.5, 0.1, 1000))


def insights(before=None, weight=1.0, keys=range(1000), now=NOW, parts=PARTS):
    rows = LabelledScores(NOW.probability, LEFT, np.ones(1000) * weight, np.array(keys, np.uint64))
    return find_insights(now, before, parts, VALUES, rows, "Plan")


def test_importance_is_each_columns_share_of_the_contributions():
    assert insights().importance == pytest.approx({"Plan": 0.75, "Joined": 0.25, "Unused": 0})


def test_a_segment_has_its_churn_with_an_interval():
    basic = insights().segments.groups[0]
    expected = stats.binomtest(240, 600).proportion_ci(method="wilson")
    assert (basic.name, basic.customers, basic.churn.estimate) == ("Basic", 600, 0.4)
    assert (basic.churn.low, basic.churn.high) == pytest.approx(tuple(expected))


def test_controls_raise_a_groups_size_but_not_its_certainty():
    plain, weighted = (insights(weight=each).segments.groups[0] for each in (1.0, 10.0))
    assert weighted.customers == 6000
    assert weighted.churn.low == pytest.approx(plain.churn.low)
    assert insights(weight=1.0 + LEFT).segments.groups[0].churn.estimate == pytest.approx(480 / 840)


def test_a_groups_effect_is_against_the_average_customer():
    basic, gold = insights().breakdowns[0].groups
    assert (basic.odds, gold.odds) == pytest.approx(np.exp([0.6 - 0.12, -0.6 - 0.12]))


def test_a_small_group_is_never_named():
    assert "Smith" not in insights(NOW).model_dump_json()


def test_a_few_customers_over_many_months_are_a_small_group():
    found = insights(keys=[*range(600), *[1000, 1001, 1002, 1003] * 100])
    assert [group.name for group in found.segments.groups] == ["Basic (with other or blank)"]


def test_dates_are_worded_as_ages():
    assert insights().breakdowns[1].groups[0].name == "Under 200 days ago"


def test_drift_starts_with_the_scores_and_follows_reliance():
    assert insights().drift == ()
    columns = [each.column for each in insights(NOW).drift]
    assert columns == ["Predicted risk", "Plan", "Joined", "Unused"]


@pytest.mark.parametrize("active", [0, 1000])
def test_insights_survive_storage_even_with_nobody_active(active):
    found = insights(
        NOW, now=MonthSample(VALUES[:active], NOW.probability[:active]), parts=PARTS[:active]
    )
    assert Insights.model_validate_json(found.model_dump_json()) == found


@given(
    st.lists(st.floats(-1e9, 1e9, width=32) | st.just(np.nan), min_size=1, max_size=40),
    st.integers(1, 30),
)
def test_every_range_of_a_number_holds_twenty_customers(numbers, repeats):
    values = pd.Series(numbers * repeats, dtype=float)
    grouping = Grouping.of(values, 6)
    sizes = np.bincount(grouping.codes(values), minlength=len(grouping.names))
    assert sizes[-1] == values.isna().sum()
    assert not grouping.edges or sizes[:-1].min() >= 20


@pytest.mark.parametrize(
    ("numbers", "names"),
    [
        ([0, 1] * 50, ("0", "1")),
        (np.float32([0.1, 0.7] * 50), ("0.1", "0.7")),
        ([*[0] * 900, *range(1, 101)], ("0", "1 to 69", "70 or more")),
        (range(60), ("Under 20", "20 to 39", "40 or more")),
    ],
)
def test_ranges_are_named_for_what_they_hold(numbers, names):
    assert Grouping.of(pd.Series(numbers, dtype=float), 6).names == (*names, "Blank")
