import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn.compare.cases import deal
from churn.errors import UsageError
from churn.hashing import mix
from tests.churn.compare.customers import customers


@given(st.integers(10, 400), st.floats(0, 1), st.integers(0, 99))
def test_folds_differ_by_at_most_one_customer_and_one_leaver(rows, rate, seed):
    left = np.random.default_rng(seed).random(rows) < rate
    folds = deal(mix(np.arange(rows, dtype=np.uint64)), left)
    assert np.ptp(np.bincount(folds, minlength=10)) <= 1
    assert np.ptp(np.bincount(folds, left, minlength=10)) <= 1


@given(st.integers(0, 99))
def test_a_customers_rows_share_a_fold_whatever_their_order(seed):
    random = np.random.default_rng(seed)
    keys, left = random.integers(0, 50, 300).astype(np.uint64), random.random(300) < 0.2
    folds, order = deal(keys, left), random.permutation(300)
    assert len(set(zip(keys, folds, strict=True))) == len(set(keys))
    assert (deal(keys[order], left[order]) == folds[order]).all()


def test_fewer_customers_than_folds_are_refused():
    with pytest.raises(UsageError, match="only 3 different customers"):
        deal(np.arange(90, dtype=np.uint64) % 3, np.arange(90) < 30)


@pytest.mark.parametrize("dropped", [[], ["customer_id", "spend"]])
def test_the_order_of_a_files_rows_changes_nothing(read, dropped):
    frame = customers().drop(columns=dropped)
    one, other = read(frame), read(frame.sample(frac=1, random_state=1))
    np.testing.assert_array_equal(one.matrix(), other.matrix())
    assert (one.left == other.left).all() and (one.folds == other.folds).all()


def test_a_column_that_gives_the_answer_away_reaches_no_method(read):
    frame = customers()
    cases = read(frame.assign(closed=(frame["churn"] == "yes") * 7))
    assert "closed" in cases.excluded
    assert [each.name for each in cases.inputs] == ["calls", "plan", "region", "spend"]
