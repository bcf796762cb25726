import numpy as np
import pytest

from churn.survival.renewals import find_renewals


def found(peaks):
    """Among customers who leave at 2% a month, and at 20% in those months of their two years."""
    random = np.random.default_rng(0)
    month = random.integers(0, 24, 50_000).astype(np.float32)
    left = random.random(len(month)) < np.where(np.isin((month + 1) % 24, peaks), 0.2, 0.02)
    ones = np.ones(len(month))
    return find_renewals({"tenure": month}, {}, left, left.mean() * ones, ones)


@pytest.mark.parametrize("peaks", [[0, 12], [0], [1, 13]])
def test_anniversaries_are_found_with_their_odds_ratio(peaks):
    ratios = np.array(found(peaks).odds_ratios[0])
    assert np.flatnonzero(ratios > 1).tolist() == peaks
    assert ratios[peaks] == pytest.approx((0.2 / 0.8) / (0.02 / 0.98), rel=0.2)


def test_chance_is_no_renewal():
    assert found([]) is None


def test_the_middle_of_a_wave_that_lasts_for_months_is_no_renewal():
    renewals = found(range(3, 11))
    assert renewals is None or max(renewals.odds_ratios[0][4:10]) == 1
