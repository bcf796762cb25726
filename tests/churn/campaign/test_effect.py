import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.proportion import confint_proportions_2indep

from churn.campaign.effect import arms_of, blend, estimate
from churn.settings import Campaign


def summed(target, contacted, outcome, value=500.0, risk=0.5):
    action = pa.array(["control", "target"]).take(target.astype(np.int8))
    value = np.broadcast_to(value, len(target)).copy()
    sent = pa.table({"action": action, "contacted": contacted, "value": value})
    sent = sent.append_column("churn_probability", [np.broadcast_to(risk, len(target)).copy()])
    return arms_of(sent, outcome.astype(np.int8), Campaign())


def counted(targets, targets_left, controls, controls_left):
    target = np.arange(targets + controls) < targets
    left = [np.arange(targets) < targets_left, np.arange(controls) < controls_left]
    return summed(target, target, np.concatenate(left))


def campaign(random, size, risk=0.45, share=0.2, reach=1.0, crossover=0.0, top_only=False):
    """A month at a true save rate of 0.3, and the profit that contacting its targets added."""
    target, value = random.random(size) >= share, random.uniform(200, 800, size)
    contacted = random.random(size) < np.where(target, reach, crossover)
    risk = risk * random.uniform(0.6, 1.4, size)
    contacted &= (risk > np.median(risk)) | (not top_only)
    left = random.random(size) < risk * (1 - 0.3 * contacted)
    worth = risk * 0.3 * (value - 50) - (1 - risk) * 50 - 0.5
    return summed(target, contacted, left, value, risk), worth[target & contacted].sum()


def holds(interval, truth):
    return interval.low <= truth <= interval.high


@pytest.mark.parametrize(
    "months",
    [
        [{"size": 1500}],
        [{"size": 1500, "reach": 0.6}],
        [{"size": 1500, "reach": 0.8, "crossover": 0.2}],
        [{"size": 6000, "top_only": True}],
        [{"size": 80}],
        [{"size": 900, "risk": 0.2, "share": 0.5, "reach": 0.5}, {"size": 600, "risk": 0.6}],
    ],
    ids=[
        "all reached",
        "some reached",
        "controls contacted",
        "top reached",
        "small",
        "unlike months",
    ],
)
def test_over_500_draws_the_intervals_hold_the_truth_about_95_times_in_100(months):
    rates, profits = [], []
    for seed in range(500):
        random = np.random.default_rng(seed)
        campaigns, added = zip(*(campaign(random, **month) for month in months), strict=True)
        effect = estimate(campaigns)
        rates.append(holds(effect.save_rate, 0.3))
        profits.append(holds(effect.profit, sum(added)))
    assert 0.925 <= np.mean(rates) <= 0.975
    assert 0.925 <= np.mean(profits) <= 0.975


def test_the_mens_email_of_a_real_experiment_shows_its_published_effect(public_data):
    rows = pd.read_csv(public_data / "hillstrom.csv").query("treatment != 'Womens E-Mail'")
    mailed = (rows.treatment == "Mens E-Mail").to_numpy()
    lost = (rows.visit == 0).to_numpy()
    effect = estimate([summed(mailed, mailed, lost)])
    assert round(100 * effect.difference.estimate, 2) == 7.66
    mail, none = (lost[mailed].sum(), mailed.sum()), (lost[~mailed].sum(), (~mailed).sum())
    expected = confint_proportions_2indep(*none, *mail, method="newcomb")
    assert (effect.difference.low, effect.difference.high) == pytest.approx(expected)
    low, high = confint_proportions_2indep(*mail, *none, method="log", compare="ratio")
    rate = effect.save_rate
    assert (rate.low, rate.high) == pytest.approx((1 - high, 1 - low), abs=1e-4)


def test_months_are_compared_within_themselves():
    effect = estimate([counted(900, 405, 100, 60), counted(500, 40, 500, 50)])
    tables = [[[405, 495], [60, 40]], [[40, 460], [50, 450]]]
    assert effect.save_rate.estimate == pytest.approx(1 - StratifiedTable(tables).riskratio_pooled)


def test_the_rate_is_scaled_by_reach_and_unknown_outcomes_count_for_neither_group():
    target = np.repeat([True, True, False, False], [200, 50, 100, 30])
    contacted = target & (np.arange(380) % 2 == 0)
    outcome = np.repeat([1, 0, -1, 1, 0, -1], [80, 120, 50, 50, 50, 30])
    effect = estimate([summed(target, contacted, outcome)])
    assert (effect.targets, effect.controls, effect.reached) == (200, 100, 0.5)
    assert effect.save_rate.estimate == pytest.approx((1 - 0.4 / 0.5) / 0.5)
    assert effect.profit.estimate == pytest.approx(250 * (0.1 * 500 - 0.3 * 50 - 0.5 * 0.5))


def test_there_is_no_effect_without_targets_controls_or_contacts():
    nobody = summed(np.array([True, False]), np.zeros(2, bool), np.ones(2))
    for campaigns in ([], [counted(0, 0, 9, 3)], [counted(9, 3, 0, 0)], [nobody]):
        assert estimate(campaigns) is None


def test_a_control_group_that_is_too_small_is_told_the_size_that_would_do():
    effect = estimate([counted(900, 486, 100, 60)])
    assert not effect.conclusive
    size, random = effect.controls_needed, np.random.default_rng(0)
    repeats = [
        counted(9 * size, random.binomial(9 * size, 0.54), size, random.binomial(size, 0.6))
        for _ in range(200)
    ]
    assert 0.75 < np.mean([estimate([each]).conclusive for each in repeats]) < 0.95


@given(
    st.integers(1, 30), st.integers(0, 30), st.integers(1, 30), st.integers(0, 30), st.floats(0, 1)
)
def test_any_small_counts_give_finite_ordered_figures(targets, left, controls, left_alone, assumed):
    effect = estimate([counted(targets, left, controls, left_alone)])
    rate, weight = blend(Campaign(save_rate=assumed), effect)
    for interval in filter(None, (effect.difference, effect.save_rate, effect.profit, rate)):
        assert math.isfinite(interval.low + interval.high)
        assert interval.low <= interval.estimate <= interval.high
    assert rate.low >= 0 and rate.high <= 1 and 0 <= weight < 1
    assert effect.conclusive or effect.controls_needed > controls


@pytest.mark.parametrize("counts", [(20, 0, 3, 2), (20, 0, 3, 0), (90, 50, 10, 1), (5, 5, 5, 5)])
def test_one_noisy_month_hardly_moves_the_rate(counts):
    rate, _ = blend(Campaign(), estimate([counted(*counts)]))
    assert 0.07 < rate.estimate < 0.13


def test_ample_evidence_overrules_the_setting_unless_it_is_pinned():
    evidence = estimate([counted(90_000, 31_500, 10_000, 5_000)])
    rate, weight = blend(Campaign(), evidence)
    assert weight > 0.9
    assert rate.estimate == pytest.approx(0.1 + weight * 0.2)
    assert holds(rate, 0.3)
    assert blend(Campaign(learn_save_rate=False), evidence) == blend(Campaign(), None)
    assert blend(Campaign(), None)[0].high == pytest.approx(0.1 + 1.96 * 0.05, abs=1e-4)


def test_reading_effects_loads_no_heavy_library():
    heavy = "{'numpy', 'pyarrow', 'pandas', 'scipy'}"
    code = f"import sys, churn.campaign.effect; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("giant", [0, 99, 100, 119])
def test_one_giant_customer_cannot_take_the_profit_beyond_what_can_have_happened(giant):
    rows = np.arange(120)
    target, left = rows < 100, (rows < 30) | (rows >= 110)
    value = np.where(rows == giant, 1e7, 500)
    profit = estimate([summed(target, target, left, value)]).profit
    spent = 100 * 0.5 + 70 * 50
    least, most = -spent - value[:30].sum(), value[30:100].sum() - spent
    assert least <= profit.low <= profit.estimate <= profit.high <= most
    assert profit.low < profit.high
