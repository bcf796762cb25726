"""How much true risk varies among customers who look alike.

Columns show a customer's state only roughly, and those who leave were more often in a bad one than
their columns said. A saved customer is one of them. Last month's columns measure the same state
again, so they serve as an instrument, as in any correction for errors in variables.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from churn.arrays import Floats, Mask, Values
from churn.hashing import Keys, draw, locate

_LAG = 6
"""What has not changed in so many months is a trait, which the columns show without error."""
_GROUPS = 20
_PRIOR_SHARE, _PRIOR_STD = 0.15, 0.25
"""Of the variance that the columns do show."""
_MOST = 0.5


class Measurements(NamedTuple):
    """Of one month's customers, sorted by key."""

    keys: Keys
    risk: Values
    """For the next month, from all that was known."""
    current: Floats
    """A score from that month's columns alone, whose errors are that month's own."""
    left: Mask
    weight: Floats


def excess(risk: Values, mean: float, scale: float) -> Values:
    """How much higher the true risk is of those who leave than of look-alikes who stay.

    A beta distribution gives the same excess at every risk. Here it falls to nothing with the risk.
    """
    return np.asarray(np.float32(scale) * risk / (risk + np.float32(mean)))


def unseen_scale(months: Sequence[Measurements], mean: float) -> float:
    """The `scale` of `excess`, from consecutive months. With little evidence it is the prior's."""
    risk = np.concatenate([each.risk for each in months])
    prior, prior_std = np.array([_PRIOR_SHARE, _PRIOR_STD]) * risk.var(dtype=float) + 1e-12
    variance, lag = prior, min(_LAG, len(months) // 2 + 1)
    if len(months) > 2:
        triples = zip(months[lag:], months[lag - 1 :], months, strict=False)
        sums = sum(_covariances(*each) for each in triples)
        total = np.sum(sums, axis=0)
        estimate, without_each = _variance(total), _variance((total - sums).T)
        noise = (_GROUPS - 1) * without_each.var()  # The jackknife.
        if np.isfinite(estimate + noise):
            variance += (estimate - prior) * prior_std**2 / (prior_std**2 + noise)
    per_unit = np.mean(risk * (1 - risk) * excess(risk, mean, 1), dtype=float)
    return round(float(np.clip(variance / per_unit, 0, _MOST)), 4)


def _covariances(now: Measurements, before: Measurements, long_ago: Measurements) -> Floats:
    """The weight and four sums of products, for each of `_GROUPS` groups of customers."""
    last, first = locate(now.keys, before.keys), locate(now.keys, long_ago.keys)
    rows = np.flatnonzero((last >= 0) & (first >= 0) & (now.weight > 0))
    if not len(rows):
        return np.zeros((_GROUPS, 5))
    weight, trait = now.weight[rows], long_ago.current[first[rows]]
    left, current, risk, instrument = (
        each - np.average(each, weights=weight)
        for each in (
            now.left[rows],
            now.current[rows],
            now.risk[rows] - long_ago.risk[first[rows]],
            before.current[last[rows]] - trait,
        )
    )
    products = 1, left * (current - trait), left * instrument, current * instrument, left * risk
    group = (draw(now.keys[rows], "jackknife") * _GROUPS).astype(np.intp)
    return np.array([np.bincount(group, weight * each, _GROUPS) for each in products], float).T


def _variance(sums: Floats) -> Floats:
    """The variance of the true risk's passing part, less what the risk model explains of it."""
    weight, with_current, with_instrument, between, explained = sums
    with np.errstate(all="ignore"):
        return np.asarray((with_current * with_instrument / between - explained) / weight)
