"""Platt scaling: the slope and intercept that turn a model's scores into calibrated log-odds."""

import numpy as np

from churn.arrays import Floats, Mask

_SLOPE_STD = 0.15
"""The prior standard deviation of the slope around 1, so that few rows cannot move it far."""


def losses(log_odds: Floats, left: Mask) -> Floats:
    """Each row's log loss."""
    wrong = np.where(left, -log_odds, log_odds)
    return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))


def probability(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def intercept_for(scores: Floats, left: Mask, weight: Floats) -> float:
    """What to add to the scores so that as many are expected to leave as did.

    Half a customer of each outcome is added, which keeps the answer finite.
    """
    weight = weight / weight.mean()
    leavers, intercept = float(weight[left].sum()) + 0.5, 0.0
    scores, weight = np.append(scores, scores.mean()), np.append(weight, 1.0)
    for _ in range(100):
        risk = probability(scores + intercept)
        step = (leavers - np.sum(weight * risk)) / (np.sum(weight * risk * (1 - risk)) + 1e-12)
        intercept += float(np.clip(step, -1, 1))
        if abs(step) < 1e-9:
            break
    return intercept


def slope_for(scores: Floats, left: Mask, weight: Floats) -> float:
    """Platt's slope for held-out scores, shrunk towards 1."""
    weight = weight * weight.sum() / np.sum(weight**2)
    slope = 1.0
    for _ in range(20):
        risk = probability(slope * scores + intercept_for(slope * scores, left, weight))
        curvature = weight * risk * (1 - risk)
        centred = scores - np.average(scores, weights=curvature)
        gradient = np.sum(weight * (left - risk) * centred) - (slope - 1) / _SLOPE_STD**2
        step = gradient / (np.sum(curvature * centred**2) + 1 / _SLOPE_STD**2)
        slope += float(np.clip(step, -0.25, 0.25))
        if abs(step) < 1e-4:
            break
    return slope
