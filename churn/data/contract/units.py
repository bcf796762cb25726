"""Tells a change of unit (euros to cents) from a real change in a column's values."""

import math

import numpy as np
import pyarrow as pa

from churn.arrays import Floats, Mask
from churn.data.contract.columns import numbers_of
from churn.data.contract.pairs import example_lines
from churn.data.contract.records import Changes
from churn.data.conversions import Conversion
from churn.data.reading.names import SO_FAR, suggests
from churn.errors import Finding

MIN_VALUES = 12
CONSTANT_IQR = 0.1
"""The interquartile range of log ratios within which a ratio counts as constant."""
_BEYOND_A_PRICE_RISE, _BEYOND_A_SEASON, _BEYOND_UNPAIRED_DRIFT = map(math.log, (1.45, 2.1, 4))
_BEYOND_A_LUMPY_SEASON, _BEYOND_A_YEAR = math.log(8), math.log(40)
_UNITS = (
    *(10.0**power for power in range(1, 10)),
    *(1024.0**power for power in range(1, 4)),
    *(1.609344, 2.20462, 2.54, 7, 8, 12, 24, 30.4375, 60, 365.25, 1440, 3600, 86400),
)


def compare_numbers(
    column: str, before: pa.Table, now: pa.Table, months: int, linked: bool
) -> Changes:
    """With `linked`, the tables hold the same customers row for row."""
    old, new = numbers_of(before[column]), numbers_of(now[column])
    usable = nonzero(new)
    paired = linked and (nonzero(old) & usable).sum() >= MIN_VALUES
    if paired:
        usable &= nonzero(old)
        old, new = old[usable], new[usable]
    elif min(nonzero(old).sum(), usable.sum()) >= 4 * MIN_VALUES:
        deciles = np.linspace(0.1, 0.9, 9)
        old, new = (np.quantile(np.abs(each[nonzero(each)]), deciles) for each in (old, new))
    else:
        return Changes()
    low, shift, high = np.quantile(np.log(np.abs(new / old)), [0.25, 0.5, 0.75])
    iqr, size = float(high - low), abs(float(shift))
    flipped = paired and iqr < CONSTANT_IQR and np.mean(new * old < 0) > 0.95
    by_calendar = _counts_time(old, new, months) or _starts_over(column, old, new, size)
    if not flipped and (size < 0.02 or by_calendar):
        return Changes()
    large = flipped or _is_large(size, iqr, len(old), paired)
    noteworthy = large or (low * high > 0 and (paired or iqr < size / 2)) or size > math.log(1.25)
    if not noteworthy or (paired and _running_total(column, new - old, now, usable, months)):
        return Changes()
    whose = " for the same customers" if paired else ""
    if not large:
        change = f"{'rose' if shift > 0 else 'fell'} by about {abs(math.expm1(shift)):.0%}"
        return Changes(notes=(f"'{column}' {change}{whose}.",))
    factor = _factor(shift, iqr if paired else CONSTANT_IQR) * (-1 if flipped else 1)
    ratio = f"{round(factor if abs(factor) >= 1 else 1 / factor, 2):,.12g}"
    times = f"{ratio} times" if abs(factor) >= 1 else f"1/{ratio} of"
    converts = _must_be_a_unit(factor, paired and iqr < CONSTANT_IQR)
    accepted = (
        "Once accepted, earlier months are converted."
        if converts
        else "It could also be a season or new prices, so accepting it converts nothing."
    )
    finding = Finding(
        check="unit_changed",
        column=column,
        expected="the same unit as in the extract before",
        found=f"values about {times} what they were{whose}",
        remedy=f"Export it in the earlier unit. {accepted}",
        lines=example_lines(now, usable),
        acceptable=True,
    )
    conversions = (Conversion(column=column, factor=factor),) if converts else ()
    return Changes(findings=(finding,), conversions=conversions)


def nonzero(values: Floats) -> Mask:
    """The values that can show a unit: finite, and not zero, which is the same in every unit."""
    return np.asarray(np.isfinite(values) & (values != 0))


def _is_large(size: float, iqr: float, count: int, paired: bool) -> bool:
    """Whether a log ratio of `size` is too large for a season. More noise needs a larger one."""
    if not paired:
        return size > _BEYOND_UNPAIRED_DRIFT and iqr < size / 4
    if iqr < CONSTANT_IQR:
        return size > _BEYOND_A_PRICE_RISE
    beyond_chance = size > 6 * iqr / math.sqrt(count)
    return beyond_chance and size > min(max(1.5 * iqr, _BEYOND_A_SEASON), _BEYOND_A_LUMPY_SEASON)


def _must_be_a_unit(factor: float, constant: bool) -> bool:
    """Whether no season or price change could explain it, so earlier months may be converted."""
    size = abs(math.log(abs(factor)))
    if not constant:
        return size > _BEYOND_A_YEAR
    return factor < 0 or size > _BEYOND_A_SEASON or any(np.isclose(size, np.log(_UNITS)))


def _counts_time(old: Floats, new: Floats, months: int) -> bool:
    """Whether most values moved by the months, weeks or days that passed, as a tenure does."""
    steps = np.abs(new - old)
    step = float(np.median(steps))
    per_month = (1, 4.35, 30.4) if np.all(new % 1 == 0) else (1, 30.4)
    passed = any(abs(step / (months * unit) - 1) <= 0.16 for unit in per_month)
    return passed and bool(np.mean(np.abs(steps - step) <= step / 50) >= 0.4)


def _starts_over(column: str, old: Floats, new: Floats, size: float) -> bool:
    """A sum for the year so far, or the number of a month or week, falls back in January."""
    if suggests(column, SO_FAR):
        return size < _BEYOND_A_YEAR
    return all(np.ptp(each) == 0 and each[0] in range(1, 54) for each in (old, new))


def _running_total(column: str, steps: Floats, now: pa.Table, rows: Mask, months: int) -> bool:
    """Whether it grew by another column, as a young customer's total doubles with a second bill."""
    some = now.take(np.flatnonzero(rows)[:100])
    others = (
        numbers_of(some[name])
        for name in some.column_names
        if name != column and pa.types.is_floating(now[name].type)
    )
    return any(np.mean(np.isclose(steps[:100], months * each, rtol=0.02)) > 0.5 for each in others)


def _factor(shift: float, iqr: float) -> float:
    """The ratio seen, or a well-known one, such as 100 or 1024, that is within the noise of it."""
    unit = min(_UNITS, key=lambda each: abs(math.log(each) - abs(shift)))
    if abs(math.log(unit) - abs(shift)) <= min(max(iqr, 0.001), 0.12):
        return unit if shift > 0 else 1 / unit
    return float(f"{math.exp(shift):.5g}")
