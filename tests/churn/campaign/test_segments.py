import numpy as np

from tests.churn.campaign.in_memory import listing_of, scored_of


def test_no_figure_of_a_segment_or_step_of_the_curve_is_that_of_a_few_customers():
    names = ["North"] * 60 + ["South"] * 40 + ["Jo Bloggs"] * 2
    risk = np.r_[np.full(61, 0.9), np.linspace(0.1, 0.2, 41)]
    plan = listing_of(scored_of(risk, region=names), segment_column="region", control_share=0).plan
    assert [(each.name, each.targets, each.expected_profit) for each in plan.segments] == [
        ("North", 60, 60 * 35),
        ("South", 1, None),
    ]
    contacts = [point.contacts for point in plan.curve]
    assert 61 in contacts
    assert np.diff(contacts).min() >= 20
