import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss

from churn.economics import Economics
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.promotion import judge
from churn.settings import Campaign

ECONOMICS = Economics.assumed(Campaign())
SIZE = 4000
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.beta(1, 3, SIZE)
LEFT = RANDOM.random(SIZE) < TRUTH


def blurred(noise, seed=1):
    return expit(logit(TRUTH) + np.random.default_rng(seed).normal(0, noise, SIZE))


def verdict(new, untuned, champion=None, weight=1.0, base_rate=0.25):
    rows = LabelledScores(new, LEFT, np.ones(SIZE) * weight, np.arange(SIZE, dtype=np.uint64))
    return judge(rows, base_rate, untuned, champion, ECONOMICS)


def test_a_better_model_is_promoted():
    found = verdict(TRUTH, blurred(1))
    assert found.promoted
    assert "better than giving everyone the same risk" in found.sentence


def test_a_model_worse_than_plain_lightgbm_is_not_promoted():
    found = verdict(blurred(0.8), TRUTH)
    assert (found.promoted, found.worse_than_base_rate) == (False, False)
    assert "not promoted" in found.sentence
    assert "untuned" in found.sentence


def test_a_model_worse_than_the_base_rate_is_not_promoted():
    found = verdict(TRUTH[::-1], 1 - TRUTH)
    assert (found.promoted, found.worse_than_base_rate) == (False, True)


def test_a_model_that_is_the_base_rate_is_not_shown_worse_by_rounding():
    flat = np.full(SIZE, 0.1)
    assert verdict(flat.astype(np.float32) - 1e-8, flat, base_rate=0.1).promoted


def test_an_equally_good_model_is_rarely_held_back():
    promoted = [verdict(blurred(0.3, n), blurred(0.3, n + 100)).promoted for n in range(80)]
    assert np.mean(promoted) >= 0.93


def test_an_odd_month_does_not_hold_back_the_model_that_ranks_better():
    assert verdict(expit(logit(TRUTH) - 0.8), blurred(0.2)).promoted


def test_losing_to_the_untuned_model_brings_back_no_champion_that_is_worse_still():
    found = verdict(blurred(0.6), TRUTH, champion=blurred(1.5))
    assert found.promoted
    assert "clearly better than the champion's" in found.sentence
    assert not verdict(blurred(0.6), TRUTH, champion=blurred(0.3)).promoted


def test_a_better_champion_is_shown_and_holds_back_no_model():
    weight = np.where(TRUTH > 0.6, 10.0, 1.0)
    found = verdict(blurred(0.5), blurred(1), TRUTH, weight)
    champion = found.standings[-1]
    assert found.promoted
    assert champion.log_loss == pytest.approx(log_loss(LEFT, TRUTH, sample_weight=weight))
    assert champion.profit == pytest.approx((weight * (95 * LEFT - 50.5))[TRUTH > 50.5 / 95].sum())


def test_controls_count_for_those_they_stand_in_for():
    risky = TRUTH > 0.6
    new, untuned = np.where(risky, 0.35, TRUTH), np.where(risky, TRUTH, blurred(0.8))
    assert verdict(new, untuned).promoted
    assert not verdict(new, untuned, weight=np.where(risky, 10.0, 1.0)).promoted


@pytest.mark.parametrize("broken", ["new", "untuned", "champion"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -0.1])
def test_an_error_in_judging_promotes_nothing(broken, value):
    models = {"new": TRUTH, "untuned": TRUTH, "champion": TRUTH} | {broken: np.r_[value, TRUTH[1:]]}
    with pytest.raises(ValueError, match="probability from 0 to 1"):
        verdict(**models)
