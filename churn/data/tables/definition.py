"""A definition of churn, proposed from how the customers behave."""

import numpy as np
import pandas as pd

from churn.data.tables.days import DAYS_A_MONTH, month_from, ordinals
from churn.data.tables.settings import Definition, Table
from churn.months import Month, ordinal

_RETURNED = 0.9
_LONGEST_HORIZON = 12
_ENOUGH_LEAVERS = 30
_GRACES = (1, 3, 7, 14, 28)


def _longest(months: int) -> int:
    """A forecast is tested after three horizons: to be a customer, to learn, and to be judged."""
    return int(np.clip((months - 1) // 3, 1, _LONGEST_HORIZON))


def returned_within(events: pd.DataFrame) -> list[float]:
    """For 0, 1, 2... months, the share of returns that came so soon. Customers count equally."""
    days = (
        events.loc[~events["refund"], ["who", "day"]].drop_duplicates().sort_values(["who", "day"])
    )
    days = days.assign(gap=days.groupby("who")["day"].diff()).dropna()
    weights = 1 / days.groupby("who")["gap"].transform("size")
    months = np.ceil(days["gap"] / DAYS_A_MONTH - 0.05).clip(1, 61).astype(int)
    shares: list[float] = (
        np.bincount(months, weights, 62).cumsum() / max(weights.sum(), 1)
    ).tolist()
    return shares


def quiet_months(returned: list[float], months: int) -> int:
    enough = (h for h in range(1, _longest(months)) if returned[h] >= _RETURNED)
    return next(enough, _longest(months))


def gaps_between(rows: pd.DataFrame) -> pd.Series:
    """For each subscription that ended, the days until that customer had one running again."""
    rows = rows.sort_values(["who", "day"])
    reach = rows["ended"].fillna(np.inf).groupby(rows["who"]).cummax()
    gaps = (rows.groupby("who")["day"].shift(-1) - reach).mask(rows["ended"] < reach, 0)
    return gaps[rows["ended"].notna()]


def ends_are_included(gaps: pd.Series) -> bool:
    """Whether most periods are followed by one that starts on the next day."""
    return bool((gaps == 1).mean() > 0.5)


def grace_days(gaps: pd.Series) -> int:
    """As far as short gaps are much commoner than the returns of those who really left."""
    usual, found = gaps.between(29, 88).sum() / 60, 0
    for shorter, days in zip((0, *_GRACES), _GRACES, strict=False):
        count, expected = gaps.between(shorter + 1, days).sum(), usual * (days - shorter)
        if count >= max(3 * expected, expected + 4 * np.sqrt(expected), 5, 0.01 * len(gaps)):
            found = days
    return found


def forecast_months(ends: dict[Month, int], last: Month, months: int) -> int:
    """The shortest horizon in which the newest months have enough leavers to judge a model by."""

    def leavers(horizon: int) -> int:
        return sum(n for month, n in ends.items() if 0 <= ordinal(last) - ordinal(month) < horizon)

    fitting = [each for each in (1, 3, 6, 12) if each <= _longest(months)]
    return next((each for each in fitting if leavers(each) >= _ENOUGH_LEAVERS), fitting[-1])


def first_with_leavers(rows: pd.DataFrame, first: Month, last: Month) -> Month:
    """The month from which leavers show at a tenth or more of their later rate.

    Before it they were purged, and the customers of those months would all seem to have stayed.
    """
    count = ordinal(last) - ordinal(first) + 1

    def monthly(days: pd.Series) -> np.ndarray:
        places = (ordinals(days.dropna()) - ordinal(first)).clip(0, max(count, 0))
        return np.bincount(places, minlength=count + 1)[:count]

    left = monthly(rows["ended"])
    present = (monthly(rows["day"]) - left).cumsum() + left
    best, found = 10.0, 0
    for split in range(1, count - 1):
        before, after = slice(max(split - 24, 0), split), slice(split, split + 12)
        expected = present[before].sum() * left[after].sum() / max(present[after].sum(), 1)
        seen = left[before].sum()
        if seen <= expected / 10 and left[split]:
            # The log-likelihood ratio of two rates against the later one.
            surprise = expected - seen + seen * np.log(max(seen, 1) / max(expected, 1))
            if surprise > best:
                best, found = surprise, split
    return month_from(ordinal(first) + found)


def sentence(definition: Definition, table: Table, returned: list[float] | None = None) -> str:
    """What it means to have left. `returned` is from `returned_within`."""
    span = "a month" if definition.horizon == 1 else f"{definition.horizon} months"
    if definition.source == "subscriptions":
        days = "a day" if definition.grace_days == 1 else f"{definition.grace_days} days"
        grace = f"; a gap of up to {days} is no leaving" if definition.grace_days else ""
        return f"A customer has left if no subscription is running {span} later{grace}."
    tenths = round(10 * returned[definition.horizon]) if returned else 0
    share = "nearly all" if tenths == 10 else f"{tenths} in 10"
    sooner = f"; {share} returning customers come back sooner" if tenths else ""
    return f"A customer has left after no {table.noun or definition.table} for {span}{sooner}."
