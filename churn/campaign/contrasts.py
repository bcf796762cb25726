"""The evidence on relapse: a weighted mean among the targets, less that among the controls."""

from typing import NamedTuple

import numpy as np

from churn.arrays import Floats
from churn.campaign.follow_up import Contrast


class Evidence(NamedTuple):
    """By month and customer. The last three are as in `Contrast`, for one who was contacted."""

    weight: Floats
    residual: Floats
    planned: tuple[Floats, Floats]
    slope: tuple[Floats, Floats]
    saved: Floats

    def terms(self, contacted: Floats) -> Floats:
        """To be summed over each group, for `contrasts_of`."""
        weighted, reached = self.weight * self.residual, self.weight * contacted
        signal = self.weight, *self.planned, *self.slope, self.saved, self.saved**2
        squares = weighted**2, weighted.cumsum(axis=0) ** 2
        return np.array([self.weight, weighted, *squares, *(reached * each for each in signal)])


def contrasts_of(sums: Floats, correlated: bool = False) -> list[Contrast | None]:
    """For each month, from `Evidence.terms` by targets or controls and by month.

    Where a customer's residuals are `correlated` from month to month, they count for less.
    Otherwise they are of single leavers.
    """
    repeats = max(sums[3, :, -1].sum() / (sums[2].sum() or 1), 1) if correlated else 1
    return [_contrast(month, repeats, correlated) for month in np.moveaxis(sums, 2, 0)]


def _contrast(sums: Floats, repeats: float, correlated: bool) -> Contrast | None:
    weight, residual, squares, _, weight_squares, *signal, saved, saved_squares = sums
    if not weight.all() or not squares.any():
        return None
    # A small group with no leaver shows too little variance, so the pooled one is a floor.
    variance = max(squares.sum() / weight.sum() * np.sum(1 / weight), np.sum(squares / weight**2))
    observed, *gaps = (_short(np.subtract(*each / weight)) for each in (residual, *signal))
    return Contrast(
        observed=observed,
        variance=_short(repeats * variance),
        planned=gaps[:2],
        slope=gaps[2:],
        saved=_short(saved_squares[0] / (saved[0] or 1)),
        leaver=0 if correlated else _short(weight_squares[0] / weight[0] ** 2),
    )


def _short(number: float) -> float:
    return float(f"{number:.6g}")
