"""A smooth curve for each feature, from which trees can start.

Where risk rises steadily with a number, trees spend their few rows on rebuilding a straight line
from steps, and lose to a logit. These curves are an additive model whose prior favours straight
lines, so a curve bends only where the data support it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Mask, Values
from churn.model.calibration import intercept_for, probability
from churn.model.steps import Steps

_BINS = 24
_ENDS = (1 - np.cos(np.pi * np.arange(1, _BINS + 1) / _BINS)) / 2
"""The quantiles at which bins end: closest in the tails, where a rare outcome's leavers are."""
_ROWS_FOR_EDGES = 8_000
_SWEEPS = 5
_LONGEST_STEP = 3.0
"""In log-odds. From a low base rate, Newton's step overshoots a strong effect many times over."""
_SHAPES = np.array([(0, 0), (0.15, 0), (0.7, 0), (0.4, 0.12), (0.4, 0.5)])
"""The prior standard deviations, in log-odds, of a curve's slope and of its bends."""
_SHAPE_ODDS = np.log([1, 0.5, 0.5, 0.15, 0.1])
_NEGLIGIBLE = 0.01
"""The standard deviation, in log-odds, below which a curve is dropped."""


@dataclass
class _Term:
    """A curve as it is fitted: one height for each bin, the last for blanks."""

    position: int
    edges: Floats
    bins: NDArray[np.uint8]
    counts: NDArray[np.intp]
    priors: Floats
    """The covariance of the heights, under each shape."""
    heights: Floats

    def refit(self, error: Floats, variance: Floats) -> Floats:
        """Moves to the posterior mean over the shapes, and returns each row's change."""
        size = len(self.heights)
        curvature = np.bincount(self.bins, variance, size)
        gradient = np.bincount(self.bins, error, size) + curvature * self.heights
        system = np.eye(size) + curvature[:, None] * self.priors
        means = np.einsum("sij,sj->si", self.priors, np.linalg.solve(system, gradient))
        log_posterior = _SHAPE_ODDS + (means @ gradient - np.linalg.slogdet(system)[1]) / 2
        posterior = np.exp(log_posterior - log_posterior.max())
        step = posterior @ means / posterior.sum() - self.heights
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        self.heights = self.heights + step
        return np.take(step, self.bins)

    def steps(self) -> Steps:
        return Steps(self.position, self.edges, self.heights, self.counts)


def fit_curves(
    columns: Iterable[tuple[Values, bool]], left: Mask, weight: Floats
) -> tuple[float, list[Steps]]:
    """An intercept and curves, by backfitting. Each column says whether it holds categories."""
    terms = [term for i, column in enumerate(columns) if (term := _term(i, *column))]
    intercept = intercept_for(np.zeros(len(left)), left, weight)
    scores = np.full(len(left), intercept)
    for _ in range(_SWEEPS):
        risk = probability(scores)
        # The floor keeps Newton's steps short where the curves are already nearly certain.
        error, variance = weight * (left - risk), weight * np.maximum(risk * (1 - risk), 0.001)
        for term in terms:
            change = term.refit(error, variance)
            scores += change
            error -= variance * change
    kept = []
    for term in terms:
        if np.cov(term.heights, fweights=term.counts) > _NEGLIGIBLE**2:
            kept.append(term.steps())
        else:
            scores -= term.heights[term.bins]
    return intercept + intercept_for(scores, left, weight), kept


def _term(position: int, values: Values, category: bool) -> _Term | None:
    """None for a constant, and for a category of so many values that trees must group them."""
    some = values[:_ROWS_FOR_EDGES]
    known = np.sort(some[np.isfinite(some)]).astype(np.float64)
    distinct = np.unique(known)
    if len(distinct) < 2 or (category and len(distinct) > _BINS):
        return None
    if len(distinct) > _BINS:
        distinct = np.unique(np.quantile(known, _ENDS, method="nearest"))
    edges = distinct[:-1]
    if not len(edges):
        return None
    bins = Steps.bins_of(edges, values)
    size = len(edges) + 2
    if category:
        line, bends = np.eye(size) / 2, np.eye(size)
    else:
        line, bends = np.zeros((2, size, size))
        own = np.searchsorted(edges, known)
        counts = np.bincount(own)
        centres = _standard(np.bincount(own, known) / counts, counts)
        ranks = _standard(np.cumsum(counts) - counts / 2, counts)
        line[:-1, :-1] = np.outer(centres, centres)
        bends[:-1, :-1] = np.exp(-(np.subtract.outer(ranks, ranks) ** 2) / 2)
        line[-1, -1] = bends[-1, -1] = 1
    # The constant lets a curve move as a whole, so that it need not wait for the intercept.
    priors = np.array([slope**2 * line + bend**2 * bends + 1 for slope, bend in _SHAPES])
    return _Term(position, edges, bins, np.bincount(bins, minlength=size), priors, np.zeros(size))


def _standard(values: Floats, counts: NDArray[np.intp]) -> Floats:
    centred = values - np.average(values, weights=counts)
    return np.asarray(centred / np.sqrt(np.average(centred**2, weights=counts)))
