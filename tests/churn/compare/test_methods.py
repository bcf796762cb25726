import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

from churn.compare import words
from churn.compare.contest import Contest
from churn.compare.encoders import LeaveOneOut, TargetMean, WeightOfEvidence
from churn.compare.learners import piped, quietly
from churn.compare.methods import METHODS, Method, pick
from churn.compare.network import GrowingNetwork
from churn.compare.search import Search
from churn.compare.stack import EqualWidthGroups
from churn.compare.validation import cross_validate
from churn.economics import Economics
from churn.errors import ChurnError, UsageError
from churn.settings import Campaign
from tests.churn.compare.customers import customers

ECONOMICS = Economics.assumed(Campaign())


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.mark.parametrize("name", METHODS)
def test_every_method_finds_the_signal_and_is_blind_to_held_out_labels(cases, name):
    found, held = cross_validate(METHODS[name], cases), cases.folds == 0
    assert roc_auc_score(cases.left, found.risk) > 0.62
    flipped = replace(cases, examples=replace(cases.examples, left=cases.left ^ held))
    again = cross_validate(METHODS[name], flipped)
    assert (again.risk[held] == found.risk[held]).all()
    assert (again.threshold[held] == found.threshold[held]).all()
    assert (again.risk[~held] != found.risk[~held]).any()


def test_target_encoding_is_scikit_learns_with_a_prior_of_two_rows():
    random = np.random.default_rng(0)
    codes, left = random.choice([0, 1, 2, np.nan], (80, 2)), random.random(80) < 0.3
    new = np.array([[0, np.nan], [9, 2]])
    expected = TargetEncoder(smooth=2).fit(codes, left).transform(new)
    assert TargetMean().fit(codes, left).transform(new) == pytest.approx(expected)


def test_weight_of_evidence_is_the_log_ratio_of_shares():
    codes = np.repeat([0.0, 0, 1, 1], [3000, 1000, 1000, 5000])[:, None]
    left = np.repeat([True, False, True, False], [3000, 1000, 1000, 5000])
    found = WeightOfEvidence().fit(codes, left).transform(np.array([[0.0], [1], [7]]))
    expected = [np.log((3 / 4) / (1 / 6)), np.log((1 / 4) / (5 / 6)), 0]
    assert found.ravel() == pytest.approx(expected, abs=2e-3)


def test_a_tree_cannot_read_the_label_off_leave_one_out_as_it_can_off_the_usual_form():
    random = np.random.default_rng(0)
    codes, left = random.integers(0, 3, 2000), random.random(2000) < 0.5
    usual = (np.bincount(codes, left)[codes] - left) / (np.bincount(codes)[codes] - 1)

    def accuracy(encoded):
        return DecisionTreeClassifier(max_depth=5).fit(encoded, left).score(encoded, left)

    assert accuracy(usual[:, None]) == 1
    assert accuracy(LeaveOneOut().fit_transform(codes[:, None].astype(float), left)) < 0.6


def test_day_calls_fall_into_the_papers_groups():
    groups = EqualWidthGroups([False]).fit(np.array([[0.0], [165]]))
    found = groups.transform(np.array([[110.0], [123], [114], [71], [165], [np.nan]]))
    assert found.ravel().tolist() == [6, 7, 6, 4, 8, 0]


def test_the_network_grows_to_fit_a_band_and_gives_true_risks():
    random = np.random.default_rng(0)
    terms = random.normal(size=(1500, 1))
    left = random.random(1500) < np.where(abs(terms[:, 0]) > 1.2, 0.7, 0.03)
    with quietly():
        network = GrowingNetwork().fit(terms, left)
    assert network.network_.hidden_layer_sizes[0] > 1
    assert network.predict_proba(terms)[:, 1].mean() == pytest.approx(left.mean(), abs=0.02)


def test_both_searches_cost_the_same_and_keep_the_threshold_in_range(cases):
    with quietly():
        tpe, genetic = (Search(kind).fit(cases.matrix(), cases.left) for kind in ("tpe", "genetic"))
    assert len(tpe.study_.trials) == len(genetic.study_.trials) == 32
    assert tpe.study_.trials[-1].params != genetic.study_.trials[-1].params
    assert all(0.35 <= each.threshold_ <= 0.65 for each in (tpe, genetic))


def test_a_slow_method_learns_from_its_stated_sample_and_scores_everyone(cases):
    sizes = []

    def learn(rows):
        sizes.append(len(rows))
        return METHODS["logit"].learn(rows)

    found = cross_validate(Method("slow", "", learn, most=120), cases)
    assert (sizes, found.sample, len(found.risk)) == ([120, 120], 120, 600)


def test_a_method_that_fails_is_reported_and_the_rest_go_on(cases):
    contest = Contest("customers.csv", cases)
    contest.enter(Method("broken", "", piped(lambda: DecisionTreeClassifier(max_depth=-1))))
    with pytest.raises(ChurnError, match="broken: InvalidParameterError"):
        contest.judge(ECONOMICS)
    contest.enter(METHODS["lda"])
    comparison = contest.judge(ECONOMICS)
    assert [each.name for each in comparison.models] == ["lda"]
    assert "max_depth" in words.cautions(comparison)[0]


def test_without_the_extra_the_rest_run_and_it_says_how_to_get_it(cases, monkeypatch):
    for module in ("xgboost", "statsmodels.discrete.discrete_model", "openTSNE"):
        monkeypatch.setitem(sys.modules, module, None)
    contest = Contest("customers.csv", cases)
    for method in pick(["logit", "stack", "reduce_tsne"]):
        contest.enter(method)
    contest.explain()
    comparison = contest.judge(ECONOMICS)
    assert [each.name for each in comparison.models] == ["logit"]
    (caution,) = words.cautions(comparison)
    assert "stack, reduce_tsne and the logit's" in caution and 'pip install ".[compare]"' in caution
    contest = Contest("customers.csv", cases)
    contest.enter(METHODS["xgboost"])
    with pytest.raises(UsageError, match=r"library xgboost.*pip install"):
        contest.judge(ECONOMICS)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'random_forest'"):
        pick(["logit", "randomforest"])


def test_a_method_that_kills_its_process_ends_only_itself(cases, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    contest = Contest("customers.csv", cases)
    contest.enter(Method("crashing", "", lambda rows: os._exit(1)))
    contest.enter(METHODS["lda"])
    assert (list(contest.failed), list(contest.predictions)) == (["crashing"], ["lda"])


def test_tsne_places_rows_that_are_copies_of_each_other(read):
    cases = read(customers(200)[["customer_id", "plan", "churn"]], folds=2)
    assert np.isfinite(cross_validate(METHODS["reduce_tsne"], cases).risk).all()
