"""Customers who are unhappy for months on end, and leave at 30% a month while they are."""

import numpy as np
import pytest

from churn.survival.unseen import Measurements, excess, unseen_scale

SIZE, UNHAPPY, HAZARD, LASTS = 60_000, 0.1, 0.3, 0.8


def months(error):
    """The one column shows the wrong mood with the chance `error`. Leaving changes no mood."""
    random = np.random.default_rng(0)
    keys, unhappy = np.arange(SIZE, dtype=np.uint64), random.random(SIZE) < UNHAPPY
    for _ in range(14):
        unhappy = np.where(random.random(SIZE) < LASTS, unhappy, random.random(SIZE) < UNHAPPY)
        looks = unhappy ^ (random.random(SIZE) < error)
        risk = np.float32(HAZARD * np.where(looks, unhappy[looks].mean(), unhappy[~looks].mean()))
        left = unhappy & (random.random(SIZE) < HAZARD)
        yield Measurements(keys, risk, looks * 1.0, left, np.ones(SIZE)), HAZARD * unhappy


@pytest.mark.parametrize("error", [0, 0.05, 0.15])
def test_the_variance_that_the_columns_miss_is_found_from_their_history(error):
    seen, true = zip(*months(error), strict=True)
    risk, mean = seen[-1].risk, UNHAPPY * HAZARD
    found = np.mean(risk * (1 - risk) * excess(risk, mean, unseen_scale(seen, mean)))
    # What lasts beyond six months passes for a trait.
    missed = np.var(true[-1] - risk) * (1 - LASTS**6)
    assert found == pytest.approx(missed, rel=0.3, abs=2e-4)
