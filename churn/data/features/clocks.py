"""Columns that count time, such as a tenure. Contracts end on their anniversaries."""

from collections.abc import Mapping

import numpy as np

from churn.arrays import Floats
from churn.data.contract.columns import numbers_of
from churn.data.features.panel import Panel
from churn.data.reading.schema import Type
from churn.months import Month
from churn.record import Record

_DAYS = 365.25 / 12
_MOST = 3
_FIRST_MONTHS = 6


class Clock(Record):
    pace: float | None
    """What the column gains in a month: 1 for a tenure, −1 for a countdown. None for a date."""
    from_start: bool = False
    """Whether it counts from the start of a customer's life."""

    def months(self, values: Floats, month: Month) -> Floats:
        """Whole months that grow by one with each extract."""
        if self.pace:
            return np.floor(values / self.pace)
        then = np.nan_to_num(values).astype("datetime64[D]").astype("datetime64[M]")
        return np.where(np.isnan(values), np.nan, (np.datetime64(month) - then).astype(float))

    def in_cycle(self, values: Floats, month: Month, cycle: int) -> Floats:
        """The month of the cycle. A new customer's is a cycle lower, as it is no anniversary."""
        months = self.months(values, month)
        with np.errstate(invalid="ignore"):
            return np.asarray(months % cycle - cycle * (self.from_start & (months < _FIRST_MONTHS)))


def find_clocks(panel: Panel, types: Mapping[str, Type]) -> dict[str, tuple[float, Clock]]:
    """The columns that keep time from the month before, each with the share of rows that do."""
    found = {}
    for column, kind in types.items():
        now = numbers_of(panel.now[column])
        before = np.append(numbers_of(panel.earlier[0][column]), np.nan)[panel.positions[0]]
        with np.errstate(invalid="ignore"):
            change = (change := now - before)[~np.isnan(change)]
        if not len(change):
            continue
        paces: dict[float | None, float] = {None: np.mean(change == 0)}
        if kind == "number":
            paces = {
                pace: np.mean(abs(change / pace - 1) < 0.09) for pace in (1, -1, _DAYS, -_DAYS)
            }
        pace = max(paces, key=lambda each: paces[each])
        # A count that happens to rise by one falls by one about as often.
        if paces[pace] > 0.25 and (pace is None or paces[-pace] < paces[pace] / 10):
            from_start = (pace or 1) > 0 and np.nanmin(
                Clock(pace=pace).months(now, panel.month)
            ) >= 0
            found[column] = float(paces[pace]), Clock(pace=pace, from_start=bool(from_start))
    return found


def steadiest(found: Mapping[str, tuple[float, Clock]]) -> dict[str, Clock]:
    ranked = sorted(found, key=lambda column: (-found[column][0], column))
    return {column: found[column][1] for column in ranked[:_MOST]}
