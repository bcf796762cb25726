import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn.economics import Economics
from churn.evaluation.fairness import (
    cost_of,
    disparity,
    group_audits,
    group_tests,
    protected_groups,
)
from churn.evaluation.heldout import LabelledScores


def column(sizes):
    return pd.Series(np.repeat(list(sizes), list(sizes.values()))).replace("", None)


def audit(values, targets=(), years=False, people=None):
    people = np.arange(len(values), dtype=np.uint64) if people is None else people
    grouping, targets = protected_groups(values, people, years), np.array(targets, int)
    return group_audits(grouping, values, people, targets, np.full(len(targets), "call"), {})


@given(st.lists(st.integers(1, 45), min_size=1, max_size=6), st.integers(0, 25), st.booleans())
def test_groups_hold_twenty_or_more_and_leave_nobody_to_be_found_by_subtraction(
    sizes, blanks, numeric
):
    values = column({f"{25 + 10 * n}": size for n, size in enumerate(sizes)} | {"": blanks})
    groups = audit(values.astype(float) if numeric else values, range(len(values)), numeric)
    assert all(each.customers >= 20 for each in groups.values())
    assert sum(each.targets for each in groups.values()) == len(values) * (len(values) >= 20)


def test_a_small_group_is_not_named_and_one_person_s_rows_count_once():
    values = column({"F": 60, "M": 50, "X": 30})
    people = np.arange(140, dtype=np.uint64).clip(max=112)
    sizes = {name: each.customers for name, each in audit(values, people=people).items()}
    assert sizes == {"F": 60, "M (with other or blank)": 80}


def test_a_group_with_few_held_out_takes_the_next_smallest_with_it():
    now, held = column({"a": 50, "b": 50, "c": 50}), column({"a": 40, "b": 30, "c": 5})
    keys = np.arange(150, dtype=np.uint64)
    rows = LabelledScores(np.full(75, 0.2), np.arange(75) % 4 == 0, np.ones(75), keys[:75])
    tests = group_tests(protected_groups(now, keys, False), held, rows)
    assert list(tests) == ["a"]
    assert (tests["a"].predicted, tests["a"].actual.estimate) == pytest.approx((0.2, 0.25))


@pytest.mark.parametrize(
    ("size", "targets", "ratio", "chance"),
    [(1000, (200, 100), 0.5, False), (20, (4, 2), 0.5, True), (1000, (200, 160), 0.8, True)],
)
def test_the_least_targeted_group_is_set_against_the_most(size, targets, ratio, chance):
    rows = [*range(targets[0]), *range(size, size + targets[1])]
    found = disparity(audit(column({"a": size, "b": size}), rows))
    assert (found.least, found.most, found.could_be_chance) == ("b", "a", chance)
    assert found.ratio == pytest.approx(ratio)


def test_the_cost_is_what_the_two_lists_earn_apart():
    economics = Economics(value=110, incentive=10, contact_cost=0, save_rate=0.5)
    left, keys = np.array([True, True, False, False]), np.arange(4, dtype=np.uint64)
    rows = LabelledScores(np.array([0.9, 0.9, 0, 0]), left, np.array([1, 2, 1, 1.0]), keys)
    # Without it, a leaver who counts twice is missed (2 × 50), and a stayer is paid (10).
    assert cost_of(rows, np.array([0.9, 0, 0.9, 0]), economics).estimate == pytest.approx(110)
