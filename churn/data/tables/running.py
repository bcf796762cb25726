"""Running totals by customer and day. A window's total is the difference of two of them.

They are worked out once for all months, and each depends only on that customer's earlier days.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn.data.tables.days import Days, end_of
from churn.hashing import Keys, locate
from churn.months import Month

Numbers = NDArray[np.float64]
_DAYS = 1 << 32


class Running:
    """Rows that are sorted by customer, then day."""

    def __init__(self, keys: Keys, days: Days) -> None:
        self.days = days
        self.is_first = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
        self.firsts = np.flatnonzero(self.is_first)
        self.customers = keys[self.firsts]
        self.owners = np.cumsum(self.is_first) - 1
        self.places = self.owners * _DAYS + days
        self.values: dict[str, Numbers] = {}
        self.totals: dict[str, Numbers] = {}

    def keep(self, values: Mapping[str, Numbers]) -> None:
        self.values |= {name: np.append(each, np.nan) for name, each in values.items()}

    def add_up(self, values: Mapping[str, Numbers]) -> None:
        frame = pd.DataFrame(
            {name: np.where(v == v, v, 0.0) for name, v in values.items()}, copy=False
        )
        by_customer = frame.groupby(self.owners, sort=False)
        self.totals |= {name: np.append(by_customer[name].cumsum(), 0.0) for name in values}

    def highest(self, values: Numbers) -> Numbers:
        return np.asarray(pd.Series(values).groupby(self.owners).cummax(), float)

    def before(self, values: Numbers) -> Numbers:
        """Each row's value in the same customer's row before."""
        return np.where(self.is_first, np.nan, np.roll(values, 1))


class AsOf:
    """What some customers had done by the end of a month."""

    def __init__(self, running: Running, keys: Keys, month: Month) -> None:
        self._running, self._month = running, month
        self._owners = locate(keys, running.customers)
        self._firsts = np.append(running.firsts, len(running.days))[self._owners]
        self._rows: dict[int, NDArray[np.intp]] = {}

    def row(self, months_ago: int) -> NDArray[np.intp]:
        """Each customer's last row up to the end of that month, or -1."""
        if months_ago not in self._rows:
            places = self._owners * _DAYS + end_of(self._month, -months_ago)
            rows = np.searchsorted(self._running.places, places, side="right") - 1
            self._rows[months_ago] = np.where(rows >= self._firsts, rows, -1)
        return self._rows[months_ago]

    def total(self, name: str, months: int | None = None, ago: int = 0) -> Numbers:
        """Over the `months` that ended `ago` months before, or over all time."""
        totals = self._running.totals[name]
        total = totals[self.row(ago)]
        return total if months is None else total - totals[self.row(ago + months)]

    def latest(self, name: str) -> Numbers:
        return self._running.values[name][self.row(0)]

    def earliest(self, name: str) -> Numbers:
        return self._running.values[name][np.where(self.row(0) < 0, -1, self._firsts)]
