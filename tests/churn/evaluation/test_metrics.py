import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn import metrics as reference

from churn.economics import Economics
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import empc, evaluate, found_signal, rate_interval
from churn.settings import Campaign

ECONOMICS = Economics.assumed(Campaign())
ROWS = st.lists(
    st.tuples(st.integers(1, 9).map(lambda n: n / 10), st.booleans(), st.integers(1, 4)),
    min_size=1,
    max_size=60,
).map(
    lambda rows: [
        np.array(column) for column in zip(*rows, (0.3, True, 1), (0.6, False, 1), strict=True)
    ]
)


def heldout(probability, left, weight=None, keys=None):
    weight = np.ones(len(left)) if weight is None else weight.astype(float)
    keys = np.arange(len(left)) if keys is None else keys
    return LabelledScores(probability, left, weight, keys.astype(np.uint64))


def evaluated(*columns):
    return evaluate(heldout(*columns), "snapshot", ["2026-01"], ECONOMICS)


def binormal(random, size, area):
    left = random.random(size) < 0.2
    return expit(random.normal(size=size) + left * np.sqrt(2) * stats.norm.ppf(area)), left


@pytest.mark.parametrize(
    ("left", "scores", "expected"),
    [
        ([0, 1, 0, 1, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.8, 0.9], 23.87559342),
        ([0, 1], [0, 1], 28.0),
        ([0, 1], [1, 0], 22.50079122),
        ([1] + [0] * 9, [0.5] * 10, 0.01437102),
        ([1, 0, 1, 0, 0, 0, 1, 0, 0, 0], [0.9] * 2 + [0.5] * 4 + [0.1] * 4, 9.24326955),
    ],
)
def test_empc_gives_the_reference_values(left, scores, expected):
    assert empc(np.array(left), np.array(scores)) == pytest.approx(expected, abs=5e-9)


@given(ROWS)
def test_empc_is_the_best_threshold_averaged_over_save_rates(rows):
    probability, left, weight = rows
    rates = stats.beta(6, 14).ppf((np.arange(2000) + 0.5) / 2000)[:, None]
    called = probability >= np.r_[np.unique(probability), 2][:, None]
    profit = (rates * 190 - 1) * (called @ (weight * left)) - 11 * (called @ (weight * ~left))
    expected = profit.max(axis=1).mean() / weight.sum()
    assert empc(left, probability, weight) == pytest.approx(expected, abs=0.005)


@given(ROWS)
def test_weighted_metrics_agree_with_scikit_learn(rows):
    probability, left, weight = rows
    found, called = evaluated(*rows), probability >= 0.5
    for value, metric, prediction in [
        (found.auc, reference.roc_auc_score, probability),
        (found.log_loss, reference.log_loss, probability),
        (found.brier, reference.brier_score_loss, probability),
        (found.accuracy, reference.accuracy_score, called),
        (found.f1, reference.f1_score, called),
        (found.kappa, reference.cohen_kappa_score, called),
        (found.mcc, reference.matthews_corrcoef, called),
    ]:
        assert value == pytest.approx(metric(left, prediction, sample_weight=weight), abs=1e-9)


@pytest.mark.parametrize("left", [[False] * 3, [True] * 3, [True, False, False]])
@pytest.mark.parametrize("risk", [0.0, 0.2, 1.0])
def test_degenerate_rows_give_finite_figures(left, risk):
    found = evaluated(np.full(3, risk), np.array(left))
    assert "null" not in found.model_dump_json()
    assert (found.auc, found.found_signal) == (0.5, False)


def test_a_blank_probability_is_an_error():
    with pytest.raises(ValueError, match="finite"):
        evaluated(np.array([0.1, np.nan]), np.array([True, False]))


def test_the_auc_range_covers_the_truth_about_95_times_in_100():
    random = np.random.default_rng(0)
    ranges = [evaluated(*binormal(random, 800, 0.75)).auc_range for _ in range(300)]
    assert 0.92 <= np.mean([each.low <= 0.75 <= each.high for each in ranges]) <= 0.98


def test_repeating_a_customers_rows_does_not_narrow_the_auc_range():
    probability, left = binormal(np.random.default_rng(0), 500, 0.7)
    thrice = evaluated(np.tile(probability, 3), np.tile(left, 3), None, np.tile(np.arange(500), 3))
    assert thrice.auc_range.low == pytest.approx(evaluated(probability, left).auc_range.low)


def test_the_luckiest_of_many_useless_models_has_found_nothing():
    random = np.random.default_rng(0)
    assert not any(found_signal(heldout(*binormal(random, 2000, 0.5))) for _ in range(200))


def test_weak_real_signal_is_found():
    random = np.random.default_rng(0)
    assert all(found_signal(heldout(*binormal(random, 10_000, 0.6))) for _ in range(10))


def test_a_later_month_needs_no_allowance_for_selection():
    # 100 leavers and 100 stayers in two score levels: AUC 0.65, 3.7 errors of √(2 / 1200).
    left = np.r_[np.arange(100) < 65, np.arange(100) < 35]
    rows = heldout(np.repeat([0.6, 0.4], 100), left)
    assert found_signal(rows, "out_of_time")
    assert not found_signal(rows, "snapshot")


def test_a_handful_of_rows_in_order_is_no_signal():
    assert not found_signal(heldout(np.linspace(0.9, 0.1, 8), np.arange(8) < 2))


@pytest.mark.parametrize(("left", "size"), [(380, 613), (0, 25), (25, 25)])
def test_a_rate_has_wilsons_interval(left, size):
    found = rate_interval(np.arange(size) < left, np.ones(size))
    expected = stats.binomtest(left, size).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-6)


def test_a_rates_interval_holds_when_few_controls_stand_in_for_the_riskiest():
    random, risk = np.random.default_rng(0), np.repeat([0.4, 0.02], [60, 5400])
    weight = np.where(risk > 0.1, 10.0, 1.0)
    ranges = [rate_interval(random.random(len(risk)) < risk, weight) for _ in range(400)]
    assert np.mean([each.low <= 0.058 <= each.high for each in ranges]) >= 0.93
