import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar

from churn.compare.methods import Method
from churn.compare.results import gap, intervals, rank
from churn.compare.validation import Predictions
from churn.economics import Economics
from churn.settings import Campaign

ECONOMICS = Economics.assumed(Campaign())


def guesses(cases, name, skill):
    noise = np.random.default_rng(len(name)).normal(size=len(cases))
    risk = 1 / (1 + np.exp(-skill * (2 * cases.left - 1) - noise))
    return Predictions(Method(name, "", None), risk, np.full(len(cases), 0.5), 0, None)


def test_metrics_are_scikit_learns_and_profit_is_arithmetic(cases):
    own, left = guesses(cases, "fair", 0.8), cases.left
    (found,), called = rank(cases, [own], ECONOMICS), own.risk >= 0.5
    expected = {
        "auc": metrics.roc_auc_score(left, own.risk),
        "log_loss": metrics.log_loss(left, own.risk),
        "balanced_accuracy": metrics.balanced_accuracy_score(left, called),
        "negative_predictive_value": metrics.precision_score(left, called, pos_label=False),
        "kappa": metrics.cohen_kappa_score(left, called),
        "profit": np.where(left, 44.5, -50.5)[own.risk > 50.5 / 95].sum(),
    }
    assert found.model_dump(include=set(expected)) == pytest.approx(expected)
    binomial = 1.96 * np.sqrt(found.accuracy * (1 - found.accuracy) / len(left))
    assert found.intervals["accuracy"].high - found.accuracy == pytest.approx(binomial, rel=0.2)


def test_a_real_gap_is_told_from_noise(cases):
    entries = [guesses(cases, *each) for each in [("bad", 0), ("good", 1), ("equal", 1)]]
    best, second, last = rank(cases, entries, ECONOMICS)
    assert last.name == "bad" and last.profit_gap.more_than_noise
    assert last.profit_gap.worse_by.estimate == pytest.approx(best.profit - last.profit)
    assert last.log_loss_gap.more_than_noise and not second.profit_gap.more_than_noise
    right = {each.method.name: each.called == cases.left for each in entries}
    table = metrics.confusion_matrix(right[best.name], right[second.name])
    assert second.mcnemar_p == pytest.approx(mcnemar(table).pvalue)


def test_where_no_contact_pays_log_loss_ranks(cases):
    hopeless = ECONOMICS.model_copy(update={"save_rate": 0})
    ranked = rank(cases, [guesses(cases, "bad", 0), guesses(cases, "good", 1)], hopeless)
    assert [(each.name, each.profit) for each in ranked] == [("good", 0), ("bad", 0)]


def test_a_gaps_interval_is_the_paired_tests(cases):
    one, other = np.random.default_rng(0).random((2, len(cases)))
    found = gap(cases, one - other, "other").worse_by
    expected = ttest_rel(one, other).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=2e-4)


def test_repeating_each_customers_row_narrows_no_interval(cases):
    own, rows = guesses(cases, "fair", 0.8), np.repeat(np.arange(len(cases)), 4)
    repeated = cases.take(rows)
    once = intervals(cases.heldout(own.risk), own.called, ECONOMICS)
    often = intervals(repeated.heldout(own.risk[rows]), own.called[rows], ECONOMICS)
    assert often["auc"].low == pytest.approx(once["auc"].low)
    low = gap(cases, own.risk, "").worse_by.low
    assert gap(repeated, own.risk[rows], "").worse_by.low == pytest.approx(low)
