"""Fitting forecasts of spend to a shop's customers, followed on from each past month."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from churn.arrays import Floats, Mask, Values
from churn.months import Month, ordinal
from churn.survival.spend import MONTHS_AHEAD, PRIOR, SOON_MONTHS, Buyers, Score, Spend
from churn.survival.spend_level import forecast_factors

_PRIOR = np.array(list(PRIOR.values()), np.float64)
_PRIOR_STD, _HALF_LIFE_MONTHS, _NEWTON_STEPS = 0.14, 12, 6
_LARGEST, _GIANTS = 0.99, 0.998
"""Quantiles. Buyers above the first weigh no more in a fit, and above the second no more saved."""
_ONCE, _LAPSED, _PRIOR_BUYERS = 1.0, 0.4, 20
"""Spend after the horizon beside that of look-alikes, until more buyers than so many are seen."""


@dataclass(frozen=True)
class Shoppers:
    """One month's customers as they looked then, and what they did in each month ahead."""

    month: Month
    table: pa.Table
    log_odds: Floats
    spend: Values
    visits: Values
    """0, 1, or 2 for more days with an order."""
    weight: Values
    """How many customers who were left alone each counts as."""


@dataclass(frozen=True)
class _Cohort:
    age: int
    features: Floats
    weight: Values
    spend: Values
    """Already weighted."""
    visits: Values | None
    """Within the horizon. None until it has passed."""

    def levels(self, score: Floats) -> Floats:
        """Each month's spend for a unit of score."""
        return np.asarray(self.spend.sum(axis=1) / (self.weight @ score).clip(min=1e-300))


_Rows = tuple[Floats, Floats, Floats]
"""Features, spend and exposure."""


def fit_spend(months: Sequence[Shoppers], noun: str, horizon: int) -> Spend | None:
    """The last of `months` is today. None if nobody has been seen to buy again."""
    today = months[-1]
    sizes = Buyers(noun=noun).read(today.table, "size")
    if not (sizes > 0).any():
        return None
    buyers = Buyers(noun=noun, typical_order=np.median(sizes[sizes > 0]))
    scores = buyers.features(today.table, today.log_odds) @ _PRIOR
    buyers = buyers.model_copy(update={"largest": _quantile(scores, _LARGEST)})
    now = buyers.features(today.table, today.log_odds)
    cohorts = [_cohort(each, today.month, buyers, horizon) for each in months if each.spend.any()]
    if not any(each.spend.any() for each in cohorts):
        return None

    soon = _band(cohorts, slice(SOON_MONTHS), _PRIOR, now)
    later = _band(cohorts, slice(SOON_MONTHS, MONTHS_AHEAD), np.array(soon.coefficients), now)
    factors, covariance = forecast_factors(_readings(cohorts, soon, later))
    once = _after_horizon(cohorts, later, horizon, lambda visits: visits == 1, _ONCE)
    lapsed = _after_horizon(cohorts, later, horizon, lambda visits: visits == 0, _LAPSED)
    order = _order(cohorts, buyers, horizon)
    return Spend(
        month=today.month,
        horizon=horizon,
        buyers=buyers,
        soon=soon,
        later=later,
        order=order,
        once=once,
        lapsed=lapsed,
        most=(
            _quantile(order.of(now), _GIANTS),
            max(_quantile(once.of(now) - lapsed.of(now), _GIANTS), 0),
        ),
        factors=factors.round(6).tolist(),
        covariance=covariance.round(6).tolist(),
        months_followed=max(len(each.spend) for each in cohorts),
    )


def _quantile(values: Floats, share: float) -> float:
    """Never the highest value, if there are two."""
    return round(float(np.quantile(values, share, method="lower")), 6)


def _cohort(past: Shoppers, today: Month, buyers: Buyers, horizon: int) -> _Cohort:
    features = buyers.features(past.table, past.log_odds)
    beyond = features[:, list(PRIOR).index("beyond the largest")]
    weight = past.weight * np.exp(-beyond).astype(np.float32)
    spend = past.spend * np.exp(-beyond).astype(np.float32)
    # One freak order must not set a month's level: none counts for over thrice the third largest.
    third = np.sort(spend)[:, -3:][:, :1]
    spend = np.minimum(spend, np.where(third > 0, 3 * third, np.inf)) * past.weight
    visits = past.visits[:horizon].sum(axis=0) if len(spend) >= horizon else None
    return _Cohort(ordinal(today) - ordinal(past.month), features, weight, spend, visits)


def _rows(
    cohort: _Cohort, steps: slice, prior: Floats, chosen: Mask | slice = slice(None)
) -> _Rows:
    exposure = cohort.levels(np.exp(cohort.features @ prior))[steps] @ cohort.weight[steps]
    recent = 0.5 ** (cohort.age / _HALF_LIFE_MONTHS)
    spend = cohort.spend[steps].sum(axis=0, dtype=np.float64)
    return cohort.features[chosen], recent * spend[chosen], recent * exposure[chosen]


def _regression(groups: Sequence[_Rows], prior: Floats, repeats: int) -> Floats:
    """Quasi-Poisson, with an intercept for each group and a ridge towards `prior`.

    The same purchase is seen from up to `repeats` earlier months, and must count once.
    """
    groups, found = [each for each in groups if each[1].any()], prior
    for _ in range(_NEWTON_STEPS if groups else 0):
        slope, curvature = np.zeros(len(prior)), np.zeros((len(prior), len(prior)))
        squares = total = 0.0
        for features, spend, exposure in groups:
            mean = exposure * np.exp(features @ found)
            mean *= spend.sum() / mean.sum()
            centred = features - mean @ features / mean.sum()
            slope += (spend - mean) @ centred
            curvature += (centred.T * mean) @ centred
            # The largest amount is added, so that a few rows that fit exactly show no certainty.
            squares += np.square(spend - mean).sum() + spend.max() ** 2 / len(groups)
            total += spend.sum()
        ridge = squares / total * min(len(groups), repeats) / _PRIOR_STD**2
        step = np.linalg.solve(
            curvature + ridge * np.eye(len(prior)), slope - ridge * (found - prior)
        )
        found = found + step.clip(-0.5, 0.5)
    return found.round(6)


def _band(cohorts: Sequence[_Cohort], steps: slice, prior: Floats, now: Floats) -> Score:
    """Scaled so that today's customers score 1 on average, the largest aside."""
    found = _regression([_rows(c, steps, prior) for c in cohorts], prior, min(steps.stop, 12))
    scores = np.exp(now @ found - now[:, list(PRIOR).index("beyond the largest")])
    return Score(coefficients=found.tolist(), intercept=round(-np.log(scores.mean()), 6))


def _readings(cohorts: Sequence[_Cohort], soon: Score, later: Score) -> Floats:
    readings = []
    for cohort in cohorts:
        levels = [cohort.levels(score.of(cohort.features)) for score in (soon, later)]
        for step, spend in enumerate(cohort.spend.astype(np.float64), 1):
            if total := spend.sum():
                level = levels[step > SOON_MONTHS][step - 1]
                readings.append((-cohort.age, step, np.log(level), spend @ spend / total**2))
    return np.array(readings)


def _scaled(groups: Sequence[_Rows], found: Floats, usual: float, typical: float) -> Score:
    """With the intercept that matches the total. `usual` is its exponential with no evidence."""
    spend = sum(each[1].sum() for each in groups)
    expected = sum(exposure @ np.exp(features @ found) for features, _, exposure in groups)
    buyers = sum(np.count_nonzero(each[1]) for each in groups) / max(len(groups), 1)
    share = buyers / (buyers + _PRIOR_BUYERS)
    ratio = (1 - share) * usual + (share * spend / expected if buyers else 0)
    return Score(coefficients=found.tolist(), intercept=round(float(np.log(ratio)) + typical, 6))


def _after_horizon(
    cohorts: Sequence[_Cohort],
    later: Score,
    horizon: int,
    chosen: Callable[[Values], Mask],
    usual: float,
) -> Score:
    prior, steps = np.array(later.coefficients), slice(horizon, horizon + 12)
    groups = [_rows(c, steps, prior, chosen(c.visits)) for c in cohorts if c.visits is not None]
    return _scaled(groups, _regression(groups, prior, 12), usual, later.intercept)


def _order(cohorts: Sequence[_Cohort], buyers: Buyers, horizon: int) -> Score:
    prior, groups = np.where(["size" in name for name in PRIOR], _PRIOR, 0), []
    for cohort in cohorts:
        if cohort.visits is not None:
            once, recent = cohort.visits == 1, 0.5 ** (cohort.age / _HALF_LIFE_MONTHS)
            spend, weight = cohort.spend[:horizon].sum(axis=0), cohort.weight[0]
            groups.append((cohort.features[once], recent * spend[once], recent * weight[once]))
    return _scaled(groups, _regression(groups, prior, horizon), buyers.typical_order, 0)
