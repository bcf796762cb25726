"""How much a month's customers spend beside their scores, by month ahead and by calendar month.

This is a Gaussian process over both. A season shows twice: in the month of the spend, and in the
scores, which are high just after a peak. So a busy December is not carried into the spring.
"""

from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from churn.arrays import Floats
from churn.survival.spend import MONTHS_AHEAD, SOON_MONTHS

_DECLINE = 0.15
"""With no evidence, spend falls as the months ahead, plus two, to the minus this power."""
# The possible standard deviations of the season and of the noise, with their prior chances.
_SEASON = {0.03: 0.3, 0.12: 0.4, 0.35: 0.3}
_NOISE = {0.04: 0.4, 0.12: 0.4, 0.3: 0.2}


def forecast_factors(readings: Floats) -> tuple[Floats, Floats]:
    """`Spend.factors` and `Spend.covariance`.

    A reading holds the customers' month (today is 0), the month ahead, the logarithm of their spend
    over their scores, and its variance.
    """
    seen, wanted = len(readings), np.array(list(product(range(12), range(1, MONTHS_AHEAD + 1))))
    month, ahead = np.concatenate([readings[:, :2], wanted]).T
    trend = -_DECLINE * np.log(ahead + 2)
    trend += np.mean(readings[:, 2] - trend[:seen])
    values, year = readings[:, 2] - trend[:seen], slice(seen, seen + 12)
    lasting, season, noise = _kernels(month, ahead)
    fits, means, covariances = [], [], []
    for (season_std, chance), (noise_std, other) in product(_SEASON.items(), _NOISE.items()):
        kernel = lasting + season_std**2 * season + noise_std**2 * noise
        factor = cho_factor(kernel[:seen, :seen] + np.diag(readings[:, 3]))
        whitened, shared = cho_solve(factor, values), kernel[:seen, year]
        fits.append(
            np.log(chance * other) - values @ whitened / 2 - np.log(np.diag(factor[0])).sum()
        )
        means.append(kernel[seen:, :seen] @ whitened)
        covariances.append(kernel[year, year] - shared.T @ cho_solve(factor, shared))
    weights = np.exp(fits - np.max(fits))
    mean, covariance = (np.average(each, 0, weights) for each in (means, covariances))
    return np.exp(trend[seen:] + mean).reshape(12, MONTHS_AHEAD), covariance


def _kernels(month: Floats, ahead: Floats) -> tuple[Floats, Floats, Floats]:
    """What lasts, at its own size; and the season and the noise, each at a size of 1."""
    curve, soon = np.log((ahead + 2) / 3), ahead <= SOON_MONTHS
    scored, spent, steps = (np.abs(x[:, None] - x) for x in (month, month + ahead, curve))
    own = np.eye(len(month))
    by_step = 0.1**2 * np.outer(curve, curve) + 0.07**2 * np.exp(-steps)
    by_step += 0.02**2 * np.equal.outer(soon, soon)
    lasting = 100 + by_step + 0.1**2 * 0.9**spent + 0.15**2 * 0.7**scored + 0.03**2 * own
    season = _yearly(spent) + (spent % 12 == 0) + 0.3 * _yearly(scored)
    return lasting, season, (spent == 0) + 0.3 * ((steps == 0) + own)


def _yearly(months_apart: Floats) -> Floats:
    return np.asarray(np.exp(-2 * (np.sin(np.pi * months_apart / 12) / 0.6) ** 2))
