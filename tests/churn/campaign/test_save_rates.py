import numpy as np
import pyarrow as pa
import pytest

from churn.campaign.bins import binning_of, codes_of
from churn.campaign.offers import prospects
from churn.campaign.randomisation import why_not_random
from churn.campaign.save_rates import Trial, learn_rates
from churn.campaign.terms import offer_terms
from churn.report.offer_words import effect
from churn.settings import Campaign


class Campaigns:
    """Customers with a bill, a region and a column of noise, of whom a fifth are held out."""

    def __init__(self, seed=0, size=20_000):
        self.random = random = np.random.default_rng(seed)
        self.bill, self.north = random.uniform(20, 140, size), random.random(size) < 0.4
        self.risk, self.offered = random.uniform(0.2, 0.6, size), random.random(size) < 0.8
        region = np.where(self.north, "North", random.choice(["South", "West"], size))
        self.table = pa.table({"bill": self.bill, "region": region, "noise": random.random(size)})
        self.binnings = [binning_of(self.table, name, name) for name in self.table.column_names]
        self.codes = [codes_of(each, self.table[each.column]) for each in self.binnings]
        self.folds = random.integers(0, 5, size)

    def offer(self, rates, predicted=None, reached=True):
        size, contacted = len(self.risk), self.offered & reached
        trial = Trial(
            offered=self.offered,
            chance=np.full(size, 0.8),
            contacted=contacted,
            reach=np.full(size, contacted.sum() / self.offered.sum()),
            left=self.random.random(size) < self.risk * (1 - rates * contacted),
            risk=self.risk if predicted is None else predicted,
            folds=self.folds,
            codes=self.codes,
        )
        learnt = learn_rates({"discount": trial}, self.binnings).get("discount")
        return offer_terms(Campaign(), "discount", None, learnt and learnt.own_rates)

    def rates(self, offer):
        return prospects([offer], self.table, self.risk, "2026-01").save_rate[0]


def test_a_step_is_found_and_put_into_words():
    past = Campaigns()
    true = 0.45 * (past.bill > 80)
    offer = past.offer(true)
    assert np.abs(past.rates(offer) - true).mean() < 0.05
    assert offer.own_rates.split.binning.edges[0] == pytest.approx(80, abs=4)
    assert "would-be leavers" in effect(offer).partition("“bill” is over")[0]
    assert "or less, it keeps almost nobody" in effect(offer)


def test_a_slope_and_a_group_that_is_driven_away_are_both_found():
    past = Campaigns(1)
    true = (past.bill - 20) / 400 + np.where(past.north, -0.45, 0.1)
    offer = past.offer(true)
    assert np.abs(past.rates(offer) - true).mean() < 0.05
    assert "“North”, it drives people away" in effect(offer)


def test_one_rate_for_all_is_seldom_taken_for_differences():
    assert sum(bool(Campaigns(seed, 4000).offer(0.3).own_rates) for seed in range(20)) <= 1


def test_errors_of_the_risk_model_do_not_pass_for_effects():
    past = Campaigns(2, 60_000)
    assert past.offer(0.4, predicted=past.risk * np.where(past.north, 0.5, 1.5)).own_rates is None


def test_callers_who_reach_only_some_kinds_of_customer_do_not_pass_for_effects():
    past = Campaigns(3, 60_000)
    assert past.offer(0.4, reached=past.bill > 80).own_rates is None


def test_a_small_campaign_leaves_the_one_rate():
    past = Campaigns(size=150)
    assert past.offer(0.9 * past.north).own_rates is None


def test_arms_that_follow_a_column_are_not_random_and_the_column_is_named():
    past = Campaigns(size=5000)
    codes = dict(zip(past.table.column_names, past.codes, strict=True))
    favoured = past.random.random(5000) < np.where(past.bill > 80, 0.65, 0.45)
    assert "'bill'" in why_not_random(np.where(favoured, "call", "control"), codes, past.folds)
    assert why_not_random(np.where(past.offered, "call", "control"), codes, past.folds) is None
