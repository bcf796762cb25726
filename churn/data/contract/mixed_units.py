"""A number column whose unit changed for some customers, and not for the others."""

import math

import numpy as np

from churn.arrays import Floats, Mask
from churn.data.contract.columns import numbers_of
from churn.data.contract.pairs import Pairs, example_lines
from churn.data.contract.units import CONSTANT_IQR, MIN_VALUES, nonzero
from churn.data.reading.names import SO_FAR, suggests
from churn.errors import Finding

_LARGE = math.log(4.5)
_AS_BEFORE = math.log(1.45)
_SIZEABLE = 0.01
_TAIL = 0.005
"""The share of the earlier values that lies beyond their range, at either end."""


def mixed_units(column: str, pairs: Pairs, linked: bool) -> Finding | None:
    """Compares logarithms, so that a new unit is a shift, and a fall mirrors a rise."""
    old, new = (_log_sizes(numbers_of(each[column])) for each in (pairs.before, pairs.now))
    if np.isfinite(old).sum() < MIN_VALUES or suggests(column, SO_FAR):
        return None
    was = np.full(len(new), np.nan)
    was[pairs.places[pairs.places >= 0]] = old[pairs.places >= 0]
    for sign in (1, -1):
        edge = float(np.nanquantile(sign * old, 1 - _TAIL))
        moved = _shifted(sign * was, sign * new, edge) if linked else _outlying(sign * new, edge)
        if moved.any():
            shift = np.median(new[moved] - (was[moved] if linked else np.nanmedian(old)))
            factor, share = float(f"{math.exp(shift):.3g}"), moved.mean()
            return Finding(
                check="units_mixed",
                column=column,
                expected="one unit for all customers",
                found=f"values about {factor:g} times what they were for {share:.0%} of them",
                remedy="Export it in the earlier unit. If it is accepted, nothing is converted.",
                lines=example_lines(pairs.now, moved),
                acceptable=True,
            )
    return None


def _log_sizes(values: Floats) -> Floats:
    return np.log(np.abs(np.where(nonzero(values), values, np.nan)))


def _shifted(old: Floats, new: Floats, edge: float) -> Mask:
    """The customers whose values all rose by a large factor, while the others' did not move."""
    steps = new - old
    far, rest = steps > _LARGE, steps <= _LARGE
    count = far.sum() + rest.sum()
    # Rises must far outnumber falls: with yearly billing, as many values jump up as down.
    if min(far.sum(), rest.sum()) < max(MIN_VALUES, _SIZEABLE * count, 4 * (steps < -_LARGE).sum()):
        return np.zeros(len(steps), bool)
    centre, iqr = np.median(steps[rest]), _iqr(steps[rest])
    apart = abs(centre) < _AS_BEFORE and np.median(steps[far]) - centre > 3 * iqr
    # The end of a discount is one ratio too, but it starts from few prices and stays in range.
    one_ratio = max(iqr, _iqr(steps[far])) < CONSTANT_IQR and len(np.unique(old[far])) >= 5
    out_of_range = (far & (new > edge)).sum() >= max(MIN_VALUES, (_TAIL + _SIZEABLE) * count)
    return np.asarray(far & bool(apart and (one_ratio or out_of_range)))


def _outlying(new: Floats, edge: float) -> Mask:
    """Without linked ids: a sizeable part far beyond the earlier range, and another within it."""
    far = new > edge + _LARGE
    enough = max(MIN_VALUES, 2 * _SIZEABLE * np.isfinite(new).sum())
    between = ((new > edge) & ~far).sum()
    return np.asarray(far & bool(min(far.sum(), (new <= edge).sum()) >= max(enough, between)))


def _iqr(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75])))
