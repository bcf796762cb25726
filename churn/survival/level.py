"""The level of churn from month to month: a trend, a season and noise, in log-odds.

This is a structural time series, written as a Gaussian process. Two years of readings cannot settle
its variances, so the forecast averages over a grid of them, a yearly peak, and one other event.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from churn.arrays import Floats
from churn.months import Month, ordinal
from churn.record import Record

MONTHS_AHEAD = 24
UNKNOWN_CUSTOMERS = 0.06
"""The extra standard error of a month whose extract is gone, so that only its rate is known."""

# Each part's possible standard deviations, with their prior chances.
_WALK = {0.0: 0.33, 0.015: 0.28, 0.04: 0.22, 0.1: 0.1, 0.22: 0.05, 0.5: 0.02}
_SLOPE = {0.0: 0.45, 0.008: 0.33, 0.02: 0.22}
_OWN_SEASON = {0.0: 0.55, 0.04: 0.25, 0.15: 0.15, 0.45: 0.05}
_SMOOTH_SEASON = {0.0: 0.6, 0.1: 0.28, 0.3: 0.12}
_NOISE = {0.0: 0.35, 0.03: 0.3, 0.08: 0.25, 0.2: 0.1}
_DAMPING = 0.99
"""The share of a trend's slope that is left a month later."""
_EVENT_STD = 0.7
_NO_EVENT, _ODD_MONTH, _LASTING_STEP, _YEARLY_PEAK = 0.7, 0.22, 0.08, 0.15
_LIKELIEST = 150


class Reading(NamedTuple):
    value: float
    variance: float
    """From sampling error."""


class Level(Record):
    """The forecast for `MONTHS_AHEAD` months. Later ones repeat the last twelve."""

    first: Month
    means: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]

    def _positions(self, month: Month, count: int) -> np.ndarray:
        ahead = np.arange(count) + max(ordinal(month) - ordinal(self.first), 0)
        last_year = len(self.means) - 12
        return np.where(ahead < last_year, ahead, last_year + (ahead - last_year) % 12)

    def of(self, month: Month, count: int = 1) -> Floats:
        """The means of `count` months, from that one on."""
        return np.take(self.means, self._positions(month, count))

    def covariance_of(self, month: Month, count: int = 1) -> Floats:
        positions = self._positions(month, count)
        return np.array(self.covariance).take(positions, 0).take(positions, 1)


def forecast_level(readings: Mapping[Month, Reading], first: Month, span: int = 1) -> Level:
    """Each reading, and each forecast, is the mean of the `span` months after its own."""
    months = sorted(readings)
    values, variances = np.array([readings[month] for month in months]).T
    start, seen = ordinal(months[0]), len(months)
    times = [*map(ordinal, months), *range(ordinal(first), ordinal(first) + MONTHS_AHEAD)]
    since = np.arange(max(times) - start + span) - (np.array(times) - start)[:, None]
    averaging = ((since >= 0) & (since < span)) / span
    newest = ordinal(months[-1]) - start + span - 1
    centre = float(np.median(values))

    covariances, chances = _covariances(averaging, ordinal(months[-1]) - start >= 12)
    covariances[:, :seen, :seen] += np.diag(variances)
    # A yearly peak may come with any other event. Only its likeliest month is considered.
    peaks = _EVENT_STD * (np.arange(since.shape[1]) % 12 == np.arange(12)[:, None]) @ averaging.T
    fits = _log_likelihoods(covariances[:, :seen, :seen], peaks[:, :seen], values - centre)
    peak = peaks[(fits + np.log(chances)[:, None]).max(axis=0).argmax()]
    covariances = np.concatenate([covariances, covariances + np.outer(peak, peak)])
    chances = np.concatenate([chances, chances * _YEARLY_PEAK / 12])
    events, event_chances = map(np.array, zip(*_events(since.shape[1], newest), strict=True))
    events = _EVENT_STD * events @ averaging.T
    fits = _log_likelihoods(covariances[:, :seen, :seen], events[:, :seen], values - centre)
    fits += np.log(chances)[:, None] + np.log(event_chances)
    best = np.argsort(-fits, axis=None, kind="stable")[:_LIKELIEST]
    weights = np.exp(fits.flat[best] - fits.max())
    weights /= weights.sum()

    grid, event = np.unravel_index(best, fits.shape)
    joint = covariances[grid] + events[event, :, None] * events[event, None, :]
    gain = np.linalg.solve(joint[:, :seen, :seen], joint[:, :seen, seen:]).transpose(0, 2, 1)
    means = centre + gain @ (values - centre)
    within = joint[:, seen:, seen:] - gain @ joint[:, :seen, seen:]
    apart = means - (mean := weights @ means)
    covariance = np.tensordot(weights, within, 1) + (weights * apart.T) @ apart
    return Level(first=first, means=mean.round(6).tolist(), covariance=covariance.round(7).tolist())


def _covariances(averaging: Floats, over_a_year: bool) -> tuple[Floats, Floats]:
    """The covariance of the months under each point of the grid, and that point's prior chance."""
    time = np.arange(averaging.shape[1])
    lag, summing = time - time[:, None], np.tri(len(time))
    angle = 2 * np.pi * lag / 12
    parts = [
        (_WALK, summing @ summing.T),
        (_SLOPE, summing @ _DAMPING ** np.abs(lag) @ summing.T),
        (_OWN_SEASON, lag % 12 == 0),
        # Within a year any drift would pass for a smooth season, and be expected to turn back.
        (
            _SMOOTH_SEASON if over_a_year else {0.0: 1.0},
            0.8 * np.cos(angle) + 0.2 * np.cos(2 * angle),
        ),
        (_NOISE, lag == 0),
    ]
    shapes = np.array([averaging @ shape @ averaging.T for _, shape in parts])
    stds = np.array(list(product(*(prior for prior, _ in parts))))
    chances = np.prod(list(product(*(prior.values() for prior, _ in parts))), axis=1)
    return 1 + np.tensordot(stds**2, shapes, 1), chances


def _events(months: int, newest: int) -> Iterator[tuple[Floats, float]]:
    """The months that each possible event touches, with its prior chance."""
    time = np.arange(months)
    yield np.zeros(months), _NO_EVENT
    for month in range(newest + 1):
        yield (time == month).astype(float), _ODD_MONTH / (newest + 1)
    for month in range(1, newest):  # A step counts once it has lasted for two months.
        yield (time >= month).astype(float), _LASTING_STEP / newest


def _log_likelihoods(covariances: Floats, events: Floats, values: Floats) -> Floats:
    """By covariance and event, up to a constant. An event adds one rank (Sherman and Morrison)."""
    inverses = np.linalg.inv(covariances)
    whitened = inverses @ values
    plain = np.linalg.slogdet(covariances)[1] + whitened @ values
    scale = 1 + np.sum(events @ inverses * events, axis=2)
    return np.asarray(-(plain[:, None] + np.log(scale) - (whitened @ events.T) ** 2 / scale) / 2)
