"""Days as whole numbers, counted from 1970-01-01."""

from datetime import date, timedelta
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from churn.months import Month, last_day, month_of, ordinal, shift

Days = NDArray[np.int64]
DAYS_A_MONTH = 365.25 / 12
_EPOCH = date(1970, 1, 1)


def number_of(day: date) -> int:
    return (day - _EPOCH).days


def date_of(day: int) -> date:
    return _EPOCH + timedelta(int(day))


def month_at(day: int) -> Month:
    return month_of(date_of(day))


@cache
def end_of(month: Month, months_later: int = 0) -> int:
    return number_of(last_day(shift(month, months_later)))


def ordinals(days: ArrayLike) -> Days:
    """The `ordinal` of each day's month."""
    months = np.asarray(days, np.int64).astype("datetime64[D]").astype("datetime64[M]")
    return months.astype(np.int64) + ordinal("1970-01")


def month_from(number: int) -> Month:
    """The month with that `ordinal`."""
    return shift("0000-01", int(number))


def months_between(first: Month, last: Month) -> list[Month]:
    """Both ends are included."""
    return [month_from(each) for each in range(ordinal(first), ordinal(last) + 1)]
