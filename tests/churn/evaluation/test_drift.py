import numpy as np
import pandas as pd
import pytest

from churn.evaluation.drift import column_drift, score_drift


def drift(now, before, name="Spend", reliance=0.3, is_date=False):
    return column_drift(pd.Series(now, name=name), pd.Series(before, name=name), reliance, is_date)


def normal(mean, size=5000, seed=0):
    return np.random.default_rng(seed).normal(mean, 10, size)


def categories(**counts):
    return pd.Categorical(np.repeat(list(counts), list(counts.values())))


def test_the_distance_is_the_population_stability_index():
    found = drift(categories(a=8000, b=2000), categories(a=5000, b=5000), "Plan")
    assert found.distance == pytest.approx(0.3 * np.log(1.6) - 0.3 * np.log(0.4), abs=1e-3)
    assert found.flagged
    assert "to matter: “a” went from 50.0% to 80.0% of customers." in found.sentence


@pytest.mark.parametrize("size", [40, 150, 1000])
def test_sampling_noise_is_not_flagged(size):
    assert not any(drift(normal(50, size, n), normal(50, size, n + 99)).flagged for n in range(40))


def test_a_certain_but_small_shift_is_not_flagged():
    assert not drift(normal(52, 20_000), normal(50, 20_000, 1)).flagged


def test_a_large_shift_is_flagged_only_where_the_model_relies_on_it():
    assert drift(normal(58), normal(50, seed=1)).flagged
    assert not drift(normal(58), normal(50, seed=1), reliance=0.005).flagged


def test_a_column_that_goes_half_blank_is_flagged():
    found = drift(np.r_[normal(50, 2500), np.full(2500, np.nan)], normal(50))
    assert found.flagged
    assert "“Blank” went from 0.0% to 50.0%" in found.sentence


@pytest.mark.parametrize(
    ("name", "span", "step", "is_date"),
    [("Tenure", 3, 1, False), ("days_since_order", 90, 30, False), ("Joined", 60, 31, True)],
)
def test_a_base_that_merely_ages_a_month_is_not_flagged(name, span, step, is_date):
    before = np.random.default_rng(0).integers(0, span, 5000).astype(float)
    assert not drift(before + step, before, name, is_date=is_date).flagged
    assert drift(before + 3 * step, before, name, is_date=is_date).flagged


@pytest.mark.parametrize(
    ("name", "months", "step"), [("Tenure", 3, 3), ("days", 3, 89), ("days", 6, 184)]
)
def test_extracts_further_apart_may_age_by_just_that_much(name, months, step):
    before = pd.Series(np.random.default_rng(0).integers(0, 3, 5000), name=name, dtype=float)
    aged = column_drift(before + step, before, 0.3, False, months)
    assert not aged.flagged
    assert f"{months} months older" in aged.sentence
    assert column_drift(before + 2 * step, before, 0.3, False, months).flagged


def test_one_more_complaint_each_is_not_ageing():
    before = np.random.default_rng(0).poisson(1, 5000).astype(float)
    assert drift(before + 1, before, "Complaints").flagged


def test_respelt_categories_have_not_moved():
    assert drift(categories(GOLD=900, BASIC=100), categories(gold=900, basic=100)).distance == 0


def test_scores_are_flagged_when_risk_doubles_but_not_when_flat_scores_shift_a_little():
    risk = np.random.default_rng(0).beta(2, 30, 5000)
    assert score_drift(2 * risk, risk).flagged
    assert not score_drift(0.051 + risk / 1000, 0.05 + risk / 1000).flagged
