from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn.economics import Economics
from churn.evaluation.deciles import above_break_even, best_depth, decile_table
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import evaluate
from churn.settings import Campaign

ECONOMICS = Economics.assumed(Campaign())


def heldout(probability, left, weight=1.0):
    size = len(left)
    return LabelledScores(
        probability, left, np.ones(size) * weight, np.arange(size, dtype=np.uint64)
    )


def test_the_tilburg_tutorials_profit_table_is_reproduced():
    # The tutorial's first six deciles; the other 54 of its 570 leavers are spread over the rest.
    churners = [164, 123, 84, 65, 51, 29, 24, 15, 10, 5]
    sizes = [209, 208, 208, 209, 208, 208, 209, 208, 208, 208]
    left = np.concatenate([np.arange(size) < n for size, n in zip(sizes, churners, strict=True)])
    rows = heldout(np.linspace(0.99, 0.01, 2083), left)
    table = decile_table(rows, ECONOMICS)
    assert table["customers"].tolist() == sizes
    assert table["churners"].tolist() == churners
    published = [5026, 6206, 3682, -697, -6356, -14105]
    assert table["cumulative_profit"][:6].tolist() == pytest.approx(published, abs=0.5)
    assert round(table["lift"][0], 3) == 2.868
    assert best_depth(table) == 2
    assert round(ECONOMICS.break_even, 4) == 0.5316
    assert evaluate(rows, "snapshot", [], ECONOMICS).profit == 95 * 287 - 50.5 * 417


def test_contacting_at_random_earns_its_share_of_contacting_everyone():
    table = decile_table(heldout(np.linspace(1, 0, 100), np.arange(100) < 30), ECONOMICS)
    everyone = 95 * 30 - 50.5 * 100
    assert table["random_profit"].tolist() == pytest.approx(everyone * np.arange(1, 11) / 10)


def test_a_few_customers_can_pay_where_no_decile_does():
    rows = heldout(np.r_[0.8, 0.6, np.full(98, 0.05)], np.arange(100) < 2)
    assert best_depth(decile_table(rows, ECONOMICS)) == 0
    assert above_break_even(rows, ECONOMICS) == pytest.approx((2, 95 * 1.4 - 101, 95 * 2 - 101))


def test_no_depth_is_best_where_every_decile_loses():
    rows = heldout(np.linspace(1, 0, 100), np.arange(100) % 10 == 0)
    assert best_depth(decile_table(rows, ECONOMICS)) == 0


@pytest.mark.parametrize("keys", [np.arange(5000), np.zeros(5000)])
def test_a_file_sorted_by_outcome_gives_tied_scores_no_lift(keys):
    rows = LabelledScores(
        np.full(5000, 0.3), np.arange(5000) < 1500, np.ones(5000), keys.astype("u8")
    )
    assert decile_table(rows, ECONOMICS)["lift"].between(0.8, 1.2).all()


@given(st.integers(1, 300), st.integers(0, 2**32))
def test_the_order_of_rows_changes_nothing(size, seed):
    random = np.random.default_rng(seed)
    columns = (
        random.integers(1, 5, size) / 5,
        random.random(size) < 0.4,
        random.choice([1.0, 2.0], size),
        random.integers(0, size, size).astype(np.uint64),
    )
    order = random.permutation(size)
    table = decile_table(LabelledScores(*columns), ECONOMICS)
    shuffled = decile_table(LabelledScores(*(column[order] for column in columns)), ECONOMICS)
    pd.testing.assert_frame_equal(table, shuffled)
    assert table["churners"].sum() == columns[1] @ columns[2]
    assert table["churners"].between(0, table["customers"]).all()


@given(st.integers(0, 2**32))
def test_a_control_counts_as_those_it_stands_in_for(seed):
    random = np.random.default_rng(seed)
    probability, left, weight = (
        random.random(90),
        random.random(90) < 0.4,
        random.choice([1, 10], 90),
    )
    pd.testing.assert_frame_equal(
        decile_table(heldout(probability, left, weight), ECONOMICS),
        decile_table(heldout(probability.repeat(weight), left.repeat(weight)), ECONOMICS),
    )


def test_each_leaver_counts_at_their_own_value():
    random = np.random.default_rng(0)
    risk, value = np.linspace(0.9, 0.1, 200), random.lognormal(6, 1, 200)
    left = random.random(200) < risk
    rows = replace(heldout(risk, left), value=value)
    earned = np.where(left, 0.1 * (value - 50), -50) - 0.5
    table = decile_table(rows, ECONOMICS)
    assert table["profit"].tolist() == pytest.approx(earned.reshape(10, -1).sum(axis=1))
    pays = risk * 0.1 * (value - 50) - (1 - risk) * 50 > 0.5
    assert above_break_even(rows, ECONOMICS).earned == pytest.approx(earned[pays].sum())


def test_own_values_that_are_all_the_same_change_nothing():
    random = np.random.default_rng(0)
    rows = heldout(random.random(77), random.random(77) < 0.4, random.uniform(1, 9, 77))
    valued = replace(rows, value=np.full(77, ECONOMICS.value))
    assert decile_table(valued, ECONOMICS).equals(decile_table(rows, ECONOMICS))
