import numpy as np
import pytest

from churn.months import shift
from churn.survival.level import Reading, forecast_level

START = "2024-01"


def forecast(values, noise=0.02, span=1, seed=0):
    seen = np.add(values, np.random.default_rng(seed).normal(0, noise, len(values)))
    readings = {shift(START, i): Reading(value, noise**2) for i, value in enumerate(seen)}
    return forecast_level(readings, shift(START, len(values) + span - 1), span)


def test_a_steady_level_is_averaged_and_not_chased():
    errors = [forecast(np.zeros(24), noise=0.1, seed=seed).means[0] for seed in range(10)]
    assert np.sqrt(np.mean(np.square(errors))) < 0.06


def test_a_peak_that_was_seen_twice_comes_again_and_then_goes():
    level = forecast(1.0 * (np.arange(24) % 12 == 0))
    assert level.means[:2] == pytest.approx([1, 0], abs=0.06)
    assert level.of("2031-01", 2) == pytest.approx([1, 0], abs=0.1)


def test_an_odd_month_is_not_carried_into_the_next():
    assert forecast([*np.zeros(20), 0.8]).means[0] == pytest.approx(0, abs=0.06)


def test_a_step_that_has_lasted_is_followed():
    assert forecast([*np.zeros(18), 0.5, 0.5, 0.5]).means[0] == pytest.approx(0.5, abs=0.08)


def test_a_trend_goes_on():
    level = forecast(0.02 * np.arange(24))
    assert (level.means[0], level.means[5]) == pytest.approx((0.48, 0.58), abs=0.05)


def test_a_peak_that_was_seen_once_widens_the_range_of_its_month():
    stds = np.sqrt(np.diag(forecast([1, *np.zeros(10)]).covariance))
    assert stds[1] > 3 * stds[0]


def test_with_a_longer_horizon_a_peak_shows_in_each_month_that_covers_it():
    peaks = np.convolve(np.arange(40) % 12 == 3, np.ones(3) / 3)[2:]
    level = forecast(peaks[:22], span=3)
    assert level.means[:6] == pytest.approx(peaks[24:30], abs=0.06)


def test_the_ranges_hold_the_next_month_nineteen_times_in_twenty():
    random, held = np.random.default_rng(1), 0
    for seed in range(40):
        path = np.cumsum(random.normal(0, 0.03, 19)) + random.normal(0, 0.05, 19)
        level = forecast(path[:-1], seed=seed)
        held += abs(path[-1] - level.means[0]) <= 1.96 * level.covariance[0][0] ** 0.5
    assert held >= 35


def test_an_odd_december_is_not_added_to_a_january_peak():
    values = 1.4 * (np.arange(25) % 12 == 1) + 0.7 * (np.arange(25) == 24)
    assert forecast(values, noise=0.04).means[:2] == pytest.approx([1.4, 0], abs=0.1)
