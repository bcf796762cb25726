import numpy as np
import pandas as pd
import pytest

from tests.churn.data.contract.company import checks, customers, month_after

FIRST = customers(3000)
SECOND = month_after(FIRST)
THIRD = month_after(SECOND, 2)


@pytest.mark.parametrize("source", ["flag", "absence", "future_flag"])
def test_a_file_that_lost_its_last_lines_is_refused(compare, source):
    assert checks(compare(FIRST, SECOND[:-75], source=source)) == [("file_cut", None)]


def test_a_cut_shows_in_the_order_of_ids_when_the_file_before_had_another(compare):
    cut = SECOND.sort_values("customer_id")[:-30]
    assert checks(compare(FIRST, cut, source="absence")) == [("file_cut", None)]


def test_a_lost_part_is_refused_and_one_companys_subscriptions_are_not(compare):
    assert checks(compare(FIRST, SECOND.drop(range(900, 1050)))) == [("file_cut", None)]
    assert not compare(FIRST, SECOND.drop(range(900, 930))).findings


def test_the_newest_customers_may_leave_far_more_than_the_rest(compare):
    trials = FIRST.customer_id[-100:].sample(frac=0.7, random_state=0)
    assert not compare(FIRST, SECOND[~SECOND.customer_id.isin(trials)], source="absence").findings


def test_too_many_customers_missing_with_no_flag_are_refused(compare):
    expected = [("customers_missing", None)]
    assert checks(compare(FIRST, SECOND.sample(frac=0.4, random_state=0))) == expected
    assert checks(compare(FIRST, SECOND, THIRD.sample(frac=0.9, random_state=0))) == expected
    assert not compare(FIRST, SECOND, THIRD.sample(frac=0.98, random_state=0)).findings


def test_the_leavers_of_missing_months_may_vanish_with_no_flag(compare):
    later = THIRD
    for seed in (3, 4, 5):
        later = month_after(later, seed)
    assert not compare(FIRST, SECOND, later, months=[0, 1, 5]).findings


def test_leavers_who_are_back_show_that_the_month_before_was_incomplete(compare):
    assert compare(FIRST, SECOND, THIRD, source="absence").incomplete is None
    holed = SECOND.sample(frac=0.965, random_state=0)
    results = compare(FIRST, holed, THIRD, source="absence", every=True)
    assert [each.incomplete for each in results] == [None, None, "2026-02"]


def test_real_customers_who_come_and_go_are_no_cut(compare, public_data):
    files = sorted((public_data / "cdnow").glob("*.csv"))[3:9]
    frames = [pd.read_csv(file, dtype=str).drop(columns="lapses") for file in files]
    results = compare(*frames, source="absence", every=True)
    assert not any(each.findings or each.incomplete for each in results)
    assert np.median([each.return_rate for each in results[2:]]) > 0.05
