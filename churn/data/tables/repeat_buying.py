"""The chance that a customer buys again, by two models with fixed priors. Times are in days.

Nothing is fitted, so a customer's values depend on their own events alone. The monthly model
learns how far to trust each.
"""

import numpy as np
from scipy.special import expit, logit

from churn.data.tables.running import Numbers

PRIOR_RETURNS = 0.5
"""Every pace starts from so many returns, which steadies a short history."""
_PRIOR_DAYS, _PRIOR_STAYS = 60, 2.5
_PRIOR_GAP_IN_HORIZONS, _PRIOR_GAP_WEIGHT = 4 / 3, 0.7
_PRIOR_VARIANCE, _PRIOR_VARIANCE_WEIGHT = 0.8, 2
_LOGISTIC_SCALE = 1.7
"""expit(1.7 z) is within 0.01 of the normal distribution function."""


def bg_nbd(
    returns: Numbers, age: Numbers, recency: Numbers, horizon: float
) -> tuple[Numbers, Numbers, Numbers]:
    """Fader, Hardie and Lee's BG/NBD, in which purchases come at random.

    It gives the purchases a day, minus the log of the chance of the present pause at that pace,
    and the chance of a purchase within the horizon.
    """
    shape, exposure = returns + PRIOR_RETURNS, age + _PRIOR_DAYS
    surprise = shape * np.log(exposure / (exposure - recency))
    odds_gone = np.where(returns > 0, np.exp(surprise.clip(max=50)) / (returns + _PRIOR_STAYS), 0)
    quiet = (exposure / (exposure + horizon)) ** shape
    return shape / exposure, surprise, (1 - quiet) / (1 + odds_gone)


def log_gap(days: Numbers | float) -> Numbers:
    """A week is added, so that purchases on days in a row do not outweigh the other gaps."""
    return np.asarray(np.log(days + 7))


def renewal_chance(
    moments: list[Numbers], returns: Numbers, recency: Numbers, horizon: float
) -> Numbers:
    """The chance of a purchase within the horizon, if gaps are about log-normal.

    Unlike BG/NBD, it knows that a regular customer is due, or not yet. `moments` are the weighted
    sums of each `log_gap` to the powers 0, 1 and 2.
    """
    weight, total, squares = moments
    prior = _PRIOR_GAP_WEIGHT * np.log(_PRIOR_GAP_IN_HORIZONS * horizon)
    mean = (total + prior) / (weight + _PRIOR_GAP_WEIGHT)
    deviations = squares - 2 * mean * total + mean**2 * weight
    variance = (deviations + _PRIOR_VARIANCE_WEIGHT * _PRIOR_VARIANCE) / (
        weight + _PRIOR_VARIANCE_WEIGHT
    )
    spread = np.sqrt(variance * (1 + 1 / (weight + _PRIOR_GAP_WEIGHT)))
    now, later = (
        expit(_LOGISTIC_SCALE * (mean - log_gap(days)) / spread)
        for days in (recency, recency + horizon)
    )
    odds_gone = 0.6 / (returns + 1.5)
    return np.asarray((now - later) / (now + odds_gone))


def loyalty_score(
    by_pace: Numbers, by_gaps: Numbers, months: Numbers, season: Numbers, spend: Numbers
) -> Numbers:
    """A recency, frequency and spend (RFM) score, on about the scale of log-odds.

    Small trees need many splits to add up smooth effects, so this column does it for them. The
    weights are round compromises between logistic regressions on real and simulated logs.
    """
    pace, gaps = (logit(chance.clip(0.005, 0.995)) for chance in (by_pace, by_gaps))
    size = np.log1p(spend.clip(min=0))
    return np.asarray(
        0.3 * pace + 0.45 * gaps + 0.35 * np.log(months) + 0.5 * np.log(season) + 0.2 * size
    )
