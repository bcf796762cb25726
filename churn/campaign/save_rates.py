"""Learning whom an offer saves, by a doubly robust learner that is judged on held-out customers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Mask
from churn.campaign.bins import Codes
from churn.campaign.offer_records import Binning, Group, OwnRates, Shape, Split
from churn.campaign.shapes import fit_shapes, splits
from churn.data.outcomes.known import FEWEST
from churn.evaluation.records import SMALLEST
from churn.hashing import FOLDS
from churn.intervals import Z95
from churn.record import Interval

_SHOWN = 2.3
"""The standard errors by which held-out rates must follow the outcomes, to show a difference."""
_LIKELY = 0.5
"""Enough to use an offer's own rates, once another offer has shown that customers differ."""
_SHAPES_DOUBT = 0.2
"""The prior standard deviation of the factor by which the fitted changes are too large."""
_NEGLIGIBLE = 0.003


@dataclass(frozen=True)
class Trial:
    """Past campaigns' customers who were drawn for one offer or to be left alone."""

    offered: Mask
    chance: Floats
    """Of being drawn for the offer, given one of the two."""
    contacted: Mask
    reach: Floats
    """In their campaign, the share of targets who were contacted, less that of controls."""
    left: Mask
    risk: Floats
    """If left alone, as predicted without their own outcome."""
    folds: NDArray[np.intp]
    codes: Sequence[Codes]
    """Their bin in each column."""

    @property
    def large_enough(self) -> bool:
        arms = self.left[self.offered], self.left[~self.offered]
        return all(min(left.sum(), (~left).sum()) >= FEWEST for left in arms)

    def rates(self, average: float) -> tuple[Floats, Floats]:
        """Each customer's doubly robust estimate of their own save rate, and its inverse variance.

        Outcomes are first scaled to what they would have been with no offer, if it saved the
        `average` share of all. Where it does, they are alike in both arms whatever the errors in
        `risk`, so those errors cannot pass for differences between customers.
        """
        risk, chance, kept = self.risk.clip(0.005, 0.98), self.chance, 1 - average
        surprise = self.left / np.where(self.contacted, kept, 1) - risk
        scale = kept / (risk * self.reach)
        gap = surprise * np.where(self.offered, -1 / chance, 1 / (1 - chance))
        offered_variance = np.maximum(risk / kept - risk**2, 0.02 * risk)
        variance = risk * (1 - risk) / (1 - chance) + offered_variance / chance
        return average + scale * gap, 1 / (scale**2 * variance)

    def average(self) -> float:
        rate = 0.0
        for _ in range(6):
            rates, weights = self.rates(rate)
            rate = min(max(float(np.average(rates, weights=weights)), -1), 0.9)
        return rate


class Learnt(NamedTuple):
    own_rates: OwnRates | None
    """None unless they held for customers that they were not fitted on."""
    by_fold: list[tuple[float, dict[int, Floats]]]
    """The average and the shapes, as fitted without each fold."""


def learn_rates(trials: Mapping[str, Trial], binnings: Sequence[Binning]) -> dict[str, Learnt]:
    """For each offer with enough leavers and stayers in both arms."""
    fits = {name: _Fit(trial, binnings) for name, trial in trials.items() if trial.large_enough}
    least = _LIKELY if any(fit.held >= _SHOWN for fit in fits.values()) else _SHOWN
    return {
        name: Learnt(fit.own_rates() if fit.held >= least else None, fit.by_fold)
        for name, fit in fits.items()
    }


class _Fit:
    """One offer's save rates, fitted without each fold in turn and tried on that fold."""

    def __init__(self, trial: Trial, binnings: Sequence[Binning]) -> None:
        self._trial, self._binnings, self._average = trial, binnings, trial.average()
        rates, weights = trial.rates(self._average)
        weights /= max(float(np.mean(weights * (rates - self._average) ** 2)), 1)
        self._rates, self._weights = rates, weights
        self.by_fold, held_out = [], np.zeros(len(rates))
        for fold in range(FOLDS):
            rest = trial.folds != fold
            codes = [each[rest] for each in trial.codes]
            shapes = fit_shapes(binnings, codes, rates[rest], weights[rest])
            held_out[~rest] = changes(shapes, trial.codes)[~rest]
            self.by_fold.append((float(np.average(rates[rest], weights=weights[rest])), shapes))
        agreement = weights * held_out * (rates - self._average)
        self._agreement, self._information = agreement.sum(), weights @ held_out**2
        noise = math.sqrt(max(agreement @ agreement, self._information))
        self.held = self._agreement / noise if noise else 0
        """The standard errors by which the held-out rates follow the outcomes."""

    def own_rates(self) -> OwnRates:
        codes, rates, weights = self._trial.codes, self._rates, self._weights
        # The held-out slope of outcomes on predictions says how far the changes hold.
        precision = self._information + _SHAPES_DOUBT**-2
        factor = min((self._agreement + _SHAPES_DOUBT**-2) / precision, 1)
        fitted = {
            column: factor * shape
            for column, shape in fit_shapes(self._binnings, codes, rates, weights).items()
            if np.average(shape[codes[column]] ** 2, weights=weights) > _NEGLIGIBLE**2
        }
        found = [
            _best_split(self._binnings[column], codes[column], rates, weights, self._trial.risk)
            for column in (fitted if self.held >= _SHOWN else [])
        ]
        return OwnRates(
            average=round(self._average, 5),
            shapes=tuple(
                Shape(binning=self._binnings[column], changes=tuple(shape.round(4)))
                for column, shape in fitted.items()
            ),
            average_std=round(float(weights.sum()) ** -0.5, 5),
            shapes_std=round(float(precision) ** -0.5, 5),
            split=max(filter(None, found), key=_clarity, default=None),
        )


def changes(shapes: dict[int, Floats], codes: Sequence[Codes]) -> Floats:
    return np.asarray(sum(shape[codes[column]] for column, shape in shapes.items()))


def _best_split(
    binning: Binning, codes: Codes, rates: Floats, weights: Floats, risk: Floats
) -> Split | None:
    amounts = (None, weights, weights * rates, weights * risk)
    sums = np.array([np.bincount(codes, each, binning.size) for each in amounts])
    found = []
    for way, inside in enumerate(splits(binning).T):
        sides = sums @ inside, sums @ (1 - inside)
        is_rest = binning.kind == "category" and way == len(binning.categories)
        if min(sides[0][0], sides[1][0]) >= SMALLEST and not is_rest:
            cut = {name: getattr(binning, name)[way : way + 1] for name in ("edges", "categories")}
            first, second = (_group(*side) for side in sides)
            found.append(
                Split(binning=binning.model_copy(update=cut), inside=first, outside=second)
            )
    return max(found, key=_clarity, default=None)


def _group(customers: float, weight: float, rates: float, risks: float) -> Group:
    rate, half = rates / weight, Z95 / math.sqrt(weight)
    rate, low, high = (round(min(each, 1), 4) for each in (rate, rate - half, rate + half))
    return Group(
        customers=round(customers),
        save_rate=Interval(estimate=rate, low=low, high=high),
        difference=round(rate * risks / weight, 4),
    )


def _clarity(split: Split) -> float:
    """In proportion to the standard errors between the two groups' rates."""
    first, second = split.inside.save_rate, split.outside.save_rate
    halves = (max(each.estimate - each.low, 1e-4) for each in (first, second))
    return abs(first.estimate - second.estimate) / math.hypot(*halves)
