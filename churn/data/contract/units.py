"""A number column whose unit changed, as against one whose values moved."""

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

FEWEST = 12
STEADY = 0.1
"""The interquartile range of log ratios within which a ratio counts as constant."""
_BEYOND_A_PRICE_RISE, _BEYOND_A_SEASON, _BEYOND_DOUBT = map(math.log, (1.45, 2.1, 4))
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
    shown = telling(new)
    paired = linked and (telling(old) & shown).sum() >= FEWEST
    if paired:
        shown &= telling(old)
        old, new = old[shown], new[shown]
    elif min(telling(old).sum(), shown.sum()) >= 4 * FEWEST:
        deciles = np.linspace(0.1, 0.9, 9)
        old, new = (np.quantile(np.abs(each[telling(each)]), deciles) for each in (old, new))
    else:
        return Changes()
    low, shift, high = np.quantile(np.log(np.abs(new / old)), [0.25, 0.5, 0.75])
    scatter, size = float(high - low), abs(float(shift))
    flipped = paired and scatter < STEADY and np.mean(new * old < 0) > 0.95
    by_calendar = _counts_time(old, new, months) or _starts_over(column, old, new, size)
    if not flipped and (size < 0.02 or by_calendar):
        return Changes()
    far = flipped or _far(size, scatter, len(old), paired)
    noteworthy = far or (low * high > 0 and (paired or scatter < size / 2)) or size > math.log(1.25)
    if not noteworthy or (paired and _running_total(column, new - old, now, shown, months)):
        return Changes()
    whose = " for the same customers" if paired else ""
    if not far:
        change = f"{'rose' if shift > 0 else 'fell'} by about {abs(math.expm1(shift)):.0%}"
        return Changes(notes=(f"'{column}' {change}{whose}.",))
    factor = _factor(shift, scatter if paired else STEADY) * (-1 if flipped else 1)
    ratio = f"{round(factor if abs(factor) >= 1 else 1 / factor, 2):,.12g}"
    times = f"{ratio} times" if abs(factor) >= 1 else f"1/{ratio} of"
    converts = _only_a_unit(factor, paired and scatter < STEADY)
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
        lines=example_lines(now, shown),
        acceptable=True,
    )
    conversions = (Conversion(column=column, factor=factor),) if converts else ()
    return Changes(findings=(finding,), conversions=conversions)


def telling(values: Floats) -> Mask:
    """Zero is the same in every unit."""
    return np.asarray(np.isfinite(values) & (values != 0))


def _far(size: float, scatter: float, count: int, paired: bool) -> bool:
    """The more that customers' ratios differ, the larger a change must be to be no season."""
    if not paired:
        return size > _BEYOND_DOUBT and scatter < size / 4
    if scatter < STEADY:
        return size > _BEYOND_A_PRICE_RISE
    beyond_chance = size > 6 * scatter / math.sqrt(count)
    return beyond_chance and size > min(
        max(1.5 * scatter, _BEYOND_A_SEASON), _BEYOND_A_LUMPY_SEASON
    )


def _only_a_unit(factor: float, steady: bool) -> bool:
    """Whether no season and no change of prices could explain it, so that history may follow."""
    size = abs(math.log(abs(factor)))
    if not steady:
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


def _factor(shift: float, scatter: float) -> float:
    """The ratio seen, or a well-known one that is as near as the scatter lets one tell."""
    unit = min(_UNITS, key=lambda each: abs(math.log(each) - abs(shift)))
    if abs(math.log(unit) - abs(shift)) <= min(max(scatter, 0.001), 0.12):
        return unit if shift > 0 else 1 / unit
    return float(f"{math.exp(shift):.5g}")
