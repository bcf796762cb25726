import re

import numpy as np
import pytest
from statsmodels.stats.proportion import power_proportions_2indep

from churn.campaign.effect import estimate
from tests.churn.campaign.in_memory import keys_for, listing_of, scored_of
from tests.churn.campaign.test_effect import counted


def test_each_change_proposed_for_an_empty_list_is_just_enough():
    scored = scored_of([0.4, 0.1])
    (advice,) = listing_of(scored, control_share=0).plan.advice
    assert (
        "save rate above 16.9%, or an incentive below 30.47, or a customer value above 813"
        in advice
    )
    assert "40" not in advice, "That is one customer's risk."
    edges = {"save_rate": (0.169, 0.17), "incentive": (30.5, 30.4), "customer_value": (812, 813)}
    for name, values in edges.items():
        sizes = [listing_of(scored, control_share=0, **{name: v}).plan.targets for v in values]
        assert sizes == [0, 1]


def test_where_customers_have_their_own_values_the_value_proposed_is_the_average():
    def plan(average):
        scored = scored_of([0.4, 0.1], worth=[1.5 * average, 0.5 * average])
        return listing_of(scored, value_column="worth", control_share=0).plan

    assert "an average customer value above 542." in plan(200).advice[0]
    assert [plan(average).targets for average in (541, 542)] == [0, 1]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"budget": 20}, "campaign.budget` is at least 50.5,"),
        ({"max_contacts": 0}, "campaign.max_contacts` is at least 1"),
        ({"suppressed": {"cooldown": keys_for(["c0"])}}, "is suppressed"),
        ({"save_rate": 0}, "a save rate above"),
    ],
)
def test_an_empty_list_names_its_cause(given, words):
    plan = listing_of(scored_of([0.9]), control_share=0, **given).plan
    assert plan.targets == 0
    assert words in plan.advice[0]


def test_where_evidence_empties_the_list_the_proposed_test_runs_and_has_the_power():
    scored = scored_of(np.full(20_000, 0.6))
    evidence = estimate([counted(20_000, 12_000, 20_000, 12_000)])
    plan = listing_of(scored, evidence=evidence).plan
    assert plan.targets == 0
    size, share = re.search(r"min_contacts=(\d+).*control_share=(0\.\d)", plan.advice[1]).groups()
    test = listing_of(scored, evidence=evidence, min_contacts=size, control_share=share).plan
    assert test.targets == int(size)
    power = power_proportions_2indep(-0.06, 0.6, test.targets, test.controls / test.targets).power
    assert 0.75 < power < 0.9
