"""The months in which contracts end, found as yearly or two-yearly peaks in leaving."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Inputs, Mask, Values
from churn.record import Record

CYCLE = 24
_MOST_GROUPS = 12
_FEWEST_SIGMAS, _LEAST_RATIO = 4.5, 1.5
"""How far above the usual a peak must be. Hundreds of cells are tried, so chance must not do."""


class Renewals(Record):
    cycle: str
    """The input that holds a customer's month of the `CYCLE`, such as their tenure modulo 24."""
    contract: str | None
    """The input whose values renew differently."""
    contracts: tuple[float, ...]
    odds_ratios: tuple[tuple[float, ...], ...]
    """By contract and month of the cycle. The last row is for any other contract."""

    @property
    def inputs(self) -> list[str]:
        return [self.cycle, *filter(None, [self.contract])]

    def cells(self, inputs: Inputs) -> NDArray[np.int16]:
        """Each customer's place in `table`, from which each month ahead is one further."""
        group = _groups(inputs[self.contract], self.contracts) if self.contract else 0
        month = inputs[self.cycle] % CYCLE
        unknown = len(self.odds_ratios) * 2 * CYCLE
        return np.where(np.isnan(month), unknown, group * 2 * CYCLE + month).astype(np.int16)

    @property
    def table(self) -> Values:
        """Each row twice over, so that the months ahead need no wrapping, and then a row of 1."""
        rows = np.array([*self.odds_ratios, np.ones(CYCLE)], np.float32)
        return np.tile(rows, 2).ravel()


def find_renewals(
    cycles: Mapping[str, Values],
    contracts: Mapping[str, Values],
    left: Mask,
    expected: Floats,
    weight: Floats,
) -> Renewals | None:
    """The cycle and the contracts that best explain who `left` in the month after each row.

    `expected` is each row's chance of that, from the calendar month alone.
    """
    best, most = None, 0.0
    codes: dict[str | None, tuple[tuple[float, ...], NDArray[np.intp]]] = {
        None: ((), np.zeros(len(left), np.intp))
    }
    for name, values in contracts.items():
        distinct = np.unique(values[:: max(len(values) // 5000, 1)], equal_nan=True)
        if 1 < len(found := distinct[~np.isnan(distinct)].tolist()) <= _MOST_GROUPS:
            codes[name] = tuple(found), _groups(values, found)
    amounts = weight * left, weight * expected, weight, weight**2
    for cycle, month in cycles.items():
        # New customers, whose months are negative, leave for reasons that do not come again.
        following = np.where(month >= 0, (month + 1) % CYCLE, CYCLE).astype(np.intp)
        for contract, (values_found, group) in codes.items():
            shape = len(values_found) + 1, CYCLE + 1
            cell = group * shape[1] + following
            sums = np.array([np.bincount(cell, each, np.prod(shape)) for each in amounts])
            by_group = sums.reshape(-1, *shape)[:, :, :CYCLE].swapaxes(0, 1)
            gains, ratios = zip(*map(_peaks, by_group), strict=True)
            if sum(gains) > most:
                most = sum(gains)
                best = Renewals(
                    cycle=cycle, contract=contract, contracts=values_found, odds_ratios=ratios
                )
    return best


def _groups(values: Values, contracts: Sequence[float]) -> NDArray[np.intp]:
    known = np.array([*contracts, np.nan], np.float32)
    position = np.searchsorted(known, values)
    return np.where(known[position] == values, position, len(contracts))


def _peaks(sums: Floats) -> tuple[float, list[float]]:
    """One contract's odds ratios, and the deviance that they save, less a penalty for each."""
    options = []
    for period in (12, CYCLE):
        left, expected, rows, squares = sums.reshape(len(sums), -1, period).sum(axis=1)
        if not (seen := expected > 0).any():
            return 0.0, [1.0] * CYCLE
        ratio = (left + 0.5) / (expected + 0.5 * expected.sum() / max(left.sum(), 1) + 1e-9)
        ordinary = seen & (ratio <= 2 * np.median(ratio[seen]))
        usual = expected * (left[ordinary].sum() + 0.5) / expected[ordinary].sum() + 1e-9
        deviance = 2 * (left * np.log((left + 1e-9) / usual) - left + usual)
        gain = deviance * rows / (squares + 1e-9) - _FEWEST_SIGMAS**2
        # A wave that lasts for months is no anniversary.
        around = np.median([np.roll(ratio, by) for by in (-3, -2, -1, 1, 2, 3)], axis=0)
        peak = (gain > 0) & (left > _LEAST_RATIO * np.maximum(usual, around * expected))
        with np.errstate(all="ignore"):
            odds = left / (rows - left + 0.5) * (rows - usual + 0.5) / usual
        ratios = np.where(peak, odds.clip(min=1), 1).round(3)
        options.append((float(gain[peak].sum()), np.resize(ratios, CYCLE).tolist()))
    return max(options, key=lambda option: option[0])
