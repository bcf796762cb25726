"""The estimate of relapse, from follow-ups whose evidence is worked out by hand."""

import numpy as np
import pytest

from churn.campaign.effect import estimate
from churn.campaign.follow_up import Contrast, FollowedMonth, FollowUp
from churn.campaign.records import Arm, Arms
from churn.campaign.relapse import relapse_in, revalued, worth_of
from churn.record import Interval
from churn.report.lasting import verdict

HALF = Interval(estimate=0.5, low=0.4, high=0.6)


def follow_up(relapse, error, rng=None, saves=1.0, excess=0.0):
    """Of 100 targets, 10 are planned to be saved and 70 stay anyway, and only the saved leave."""
    contrasts, saved = [(0.1 * saves, 0.1, 0, 0)], 10 * saves
    for _ in range(11):
        contrasts.append((relapse * saved / (saved + 70), 0, 1 / 8, 1 / 8))
        saved *= 1 - relapse
    months = [
        FollowedMonth(
            targets=HALF,
            controls=HALF,
            excess_hazard=excess if step else 0,
            unforeseen=Contrast(
                observed=observed + (rng.normal(0, error) if rng else 0),
                variance=error**2,
                planned=(planned, planned),
                slope=(slope, slope),
                saved=share,
            ),
        )
        for step, (observed, planned, slope, share) in enumerate(contrasts)
    ]
    return FollowUp(
        targets=1000,
        controls=1000,
        horizon=1,
        spend=False,
        months=months,
        saves=months[0].unforeseen,
        gained=[1 / 3] * 3,
    )


def profit(value, own, planned=None):
    """Of 1,000 targets at 0.5 each, of whom 200 left, beside 1,000 controls, of whom 300 did."""
    targets, controls = (
        Arm(
            drawn=1000,
            known=1000,
            left=left,
            contacted=1000 * reach,
            reach=reach,
            net=-left * value - 500 * reach,
            lost=left * value,
            net_squares=left * (value + reach / 2) ** 2 + (1000 - left) * reach / 4,
            value_squares=1000 * value**2,
            possible=(-left * value - 500, (1000 - left) * value - 500) if reach else (0, 0),
        )
        for left, reach in ((200, 1), (300, 0))
    )
    arms = Arms(targets=targets, controls=controls, assumed=0.3)
    return estimate([revalued(arms, worth_of(own, planned, relapse_in([own])))]).profit


@pytest.mark.parametrize("saves", [0.4, 1, 1.5])
def test_precise_evidence_gives_the_true_relapse_whatever_save_rate_was_planned(saves):
    found = relapse_in([follow_up(0.2, 1e-4, saves=saves)])
    assert found.hazard.estimate == pytest.approx(0.2, abs=0.005)
    assert found.worth.estimate == pytest.approx((1 + 0.8 + 0.64) / 3, abs=0.005)
    assert verdict(found).startswith("Saves wear off")


def test_weak_evidence_leaves_saves_their_value_with_a_wide_range():
    found = relapse_in([follow_up(0.2, 0.1)])
    assert (found.hazard.estimate, found.worth.estimate) == (0, 1)
    assert found.hazard.high > 0.2
    assert verdict(found).startswith("Nothing shows yet")


@pytest.mark.parametrize("error", [0.02, 0.008, 0.002])
def test_noise_seldom_lowers_the_value_of_saves_that_last(error):
    rng = np.random.default_rng(0)
    hazards = [relapse_in([follow_up(0, error, rng)]).hazard.estimate for _ in range(60)]
    assert np.mean(np.array(hazards) > 0) <= 0.15


def test_a_list_that_has_only_reached_its_horizon_says_nothing():
    early = follow_up(0.2, 1e-4)
    assert relapse_in([early.model_copy(update={"months": early.months[:1]})]) is None


def test_realised_profit_counts_a_save_at_what_follow_up_shows():
    own = follow_up(0.5, 1e-5)
    assert profit(12, own).estimate == pytest.approx(100 * 12 * (1 + 0.5 + 0.25) / 3 - 500)


def test_relapse_that_a_plan_allowed_for_is_not_taken_off_twice():
    own = follow_up(0.5, 1e-5)
    assert profit(6, own, planned=relapse_in([own])).estimate == pytest.approx(100 * 6 - 500)


def test_realised_profit_falls_when_both_groups_leave_faster_than_their_curves():
    own = follow_up(0, 1e-5, excess=0.1)
    assert profit(30, own).estimate == pytest.approx(100 * (10 + 9 + 8.1) - 500)


def test_a_month_with_more_leavers_than_predicted_does_not_pass_for_more_relapse():
    own = follow_up(0.2, 1e-4, saves=2)
    # Half left, where the plan expected a quarter to, so there were twice as many to save.
    first = own.months[0].model_copy(update={"expected_targets": 0.75, "expected_controls": 0.75})
    vague = own.saves.model_copy(update={"variance": 100})
    found = relapse_in(
        [own.model_copy(update={"months": (first, *own.months[1:]), "saves": vague})]
    )
    assert found.hazard.estimate == pytest.approx(0.2, abs=0.02)
