"""A sum of a few steps and slopes in single columns, fitted to very noisy values.

This is the "sum of single effects" regression of Wang, Sarkar, Carbonetto and Stephens (2020).
Each effect is one step, slope or category, or nothing at all. The fit is the posterior mean over
all those choices, so it is shrunk, and is flat where the values show nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from churn.arrays import Floats
from churn.campaign.bins import Codes
from churn.campaign.offer_records import Binning

_EFFECTS, _ROUNDS = 8, 12
_MOST_COLUMNS = 12
_STEP_STD = 0.45
"""The prior standard deviation of a step in a save rate."""
_SLOPE_SPAN = 1.5
"""A slope from end to end, in steps."""


class Candidates(NamedTuple):
    """One column's possible effects, each with mean zero."""

    values: Floats
    """Bins × effects."""
    prior: Floats
    """Sums to 1."""


def splits(binning: Binning) -> Floats:
    """Bins × ways to divide them in two: each category, or above each edge; and last, blank."""
    if binning.kind == "category":
        return np.eye(binning.size)
    above = np.tri(binning.size, k=-1)[:, : len(binning.edges)]
    above[-1] = 0
    return np.column_stack([above, np.eye(binning.size)[-1]])


def fit_shapes(
    binnings: Sequence[Binning], codes: Sequence[Codes], values: Floats, weights: Floats
) -> dict[int, Floats]:
    """What each bin adds to the weighted mean of `values`, by the position of its column.

    `weights` are inverse variances.
    """
    scores = weights * (values - np.average(values, weights=weights))
    candidates, sums, support = [], [], []
    for binning, own in zip(binnings, codes, strict=True):
        mass, total = (np.bincount(own, each, binning.size) for each in (weights, scores))
        each = _candidates(binning, mass.astype(np.float64))
        evidence, _ = _posterior(total @ each.values, mass @ each.values**2)
        candidates.append(each)
        sums.append(total)
        support.append(np.logaddexp.reduce(evidence + np.log(each.prior)))
    kept = np.sort(np.argsort(np.negative(support), kind="stable")[:_MOST_COLUMNS])
    starts = np.cumsum([0, *(binnings[column].size for column in kept)])
    basis = block_diag(*(candidates[column].values for column in kept))
    gram = basis.T @ _weights_in_common([codes[column] for column in kept], starts, weights) @ basis
    prior = np.concatenate([candidates[column].prior for column in kept]) / len(binnings)
    sizes = _single_effects(gram, np.concatenate([sums[column] for column in kept]) @ basis, prior)
    return dict(zip(kept.tolist(), np.split(basis @ sizes, starts[1:-1]), strict=True))


def _candidates(binning: Binning, mass: Floats) -> Candidates:
    values = splits(binning)
    prior = np.ones(values.shape[1])
    if binning.kind != "category" and len(binning.edges) > 1:
        edges, filled = np.array(binning.edges), mass[:-1] / (mass[:-1].sum() or 1)
        by_rank = filled.cumsum() - filled / 2
        by_value = np.r_[edges[0], (edges[:-1] + edges[1:]) / 2, edges[-1]] / np.ptp(edges)
        slopes = [_SLOPE_SPAN * np.r_[each, filled @ each] for each in (by_rank, by_value)]
        values = np.column_stack([values, *slopes])
        prior = np.r_[prior, len(prior) / 2, len(prior) / 2]
    return Candidates(values - mass @ values / mass.sum(), prior / prior.sum())


def _posterior(sums: Floats, information: Floats) -> tuple[Floats, Floats]:
    """Each candidate's log Bayes factor, and its size if it is the one."""
    size = sums / (information + _STEP_STD**-2)
    return (size * sums - np.log1p(information * _STEP_STD**2)) / 2, size


def _weights_in_common(codes: Sequence[Codes], starts: np.ndarray, weights: Floats) -> Floats:
    """Bins × bins: the weight of the rows that are in both."""
    bins = (np.column_stack(codes) + starts[:-1]).ravel()
    ends = np.arange(0, len(bins) + 1, len(codes))
    roots = np.repeat(np.sqrt(weights), len(codes))
    rows = sparse.csr_array((roots, bins, ends), (len(weights), starts[-1]))
    return np.asarray((rows.T @ rows).toarray())


def _single_effects(gram: Floats, sums: Floats, prior: Floats) -> Floats:
    """Fits each effect in turn to what the others leave. Each is as likely absent as present."""
    effects, information = np.zeros((_EFFECTS, len(sums))), gram.diagonal().clip(min=0)
    for _ in range(_ROUNDS):
        for effect in effects:
            evidence, size = _posterior(sums - gram @ (effects.sum(axis=0) - effect), information)
            top = max(evidence.max(), 0)  # Taken off, so that nothing overflows.
            odds = prior * np.exp(evidence - top)
            effect[:] = size * odds / (odds.sum() + np.exp(-top))
    return np.asarray(effects.sum(axis=0))
