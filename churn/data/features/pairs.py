"""Columns that give the outcome away only beside another.

For customers who stay, a tenure follows from the start date, and so does a total divided by a
monthly fee. If it stopped when a customer left, leavers fall short of that rule, and the shortfall
is the outcome. Everything is compared by rank, so units, rounding and caps make no difference.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from churn.arrays import Floats, Mask
from churn.data.contract.columns import categories_of, numbers_of
from churn.hashing import Keys, draw
from churn.spelling import name_key

_SAMPLE = 2_000
"""The most leavers, and the most stayers, to look at."""
_SEARCH_ROWS = 300
"""The stayers on whom every column is tried as the third of a pair."""
_COHORT = 200
"""The stayers who show how closely a rule holds at one length of stay."""
_MOST_PAIRS = 60
_FEWEST = 20
_MOST_BANDS = 20
_RELATED, _FOLLOWS, _EXACT = 0.1, 0.9, 0.99
"""Rank correlations among stayers: worth a look, a rule, and a rule with no noise."""
_SNAPSHOT = {0.01: 0.3, 0.1: 0.8}
"""A lag is a leak if 30% of leavers lag more than 99% of stayers, or 80% more than 90%."""
_RECORDED_BEFORE = {0.01: 0.6}
_UNIT_DAYS = (1, 7, 365.25 / 12, 365.25)

_SPAN = "(days|weeks|months|years)"
_TENURE = re.compile(
    f"tenure|seniority|ancien+et|antig.?[ei]dad|lifetime{_SPAN}?$|^{_SPAN}$"
    "|(account|customer|subscription|member|membership|policy)(age|length|duration)"
    f"|{_SPAN}(as|with|inservice|onbook|subscribed|since(sign|join|start|regist|first))"
)


@dataclass(frozen=True)
class _Columns:
    """A sample of rows, with the stayers first."""

    numbers: pd.DataFrame
    """Dates are in days."""
    dates: list[str]
    bands: dict[str, NDArray[np.intp]]
    """The codes of the categories that have few values."""
    left: Mask

    @classmethod
    def of(cls, table: pa.Table, left: Mask) -> "_Columns":
        numbers, dates, bands = {}, [], {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_date(column.type):
                numbers[name] = numbers_of(column)
                dates.append(name)
            elif pa.types.is_floating(column.type):
                numbers[name] = values = numbers_of(column)
                if np.isin(values[~np.isnan(values)], np.arange(1900, 2100)).all():
                    numbers[name] = (values - 1970) * 365.25
                    dates.append(name)
            elif (codes := categories_of(column).codes).max() < _MOST_BANDS:
                bands[name] = codes
        return cls(pd.DataFrame(numbers, index=range(len(left))), dates, bands, left)

    def elapsed(self, clock: str) -> Floats:
        """What rises with the time since a date, or with a tenure."""
        values: Floats = self.numbers[clock].to_numpy(float)
        return -values if clock in self.dates else values


@dataclass(frozen=True)
class _Rule:
    """Among stayers, `column` (perhaps adjusted by `third`) follows from `clock`.

    A clock is a date or a tenure. For example, total charges ÷ monthly fee follows from the start
    date.
    """

    clock: str
    column: str
    third: str | None
    values: Floats
    correlation: float
    """Of the values with the time elapsed."""


def pair_sample(keys: Keys, left: Mask) -> NDArray[np.intp]:
    """The rows for `find_pair_leaks`: a few of a wide file's rows fit in memory whole."""
    order = np.argsort(draw(keys, "leaks"), kind="stable")
    return np.concatenate([order[left[order] == side][:_SAMPLE] for side in (False, True)])


@np.errstate(over="ignore", invalid="ignore")  # A ratio may be infinite, which still has a rank.
def find_pair_leaks(table: pa.Table, left: Mask, snapshot: bool) -> dict[str, str]:
    """The columns to leave out, each with the reason. The rows are one month's `pair_sample`."""
    if min(left.sum(), (~left).sum()) < _FEWEST:
        return {}
    columns = _Columns.of(table, left)
    limits = _SNAPSHOT if snapshot else _RECORDED_BEFORE
    leaks: dict[str, str] = {}
    followers: dict[str, str] = {}
    unsettled = (pair for pair in _candidates(columns) if leaks.keys().isdisjoint(pair))
    for clock, column in islice(unsettled, _MOST_PAIRS):
        if rule := _closest_rule(columns, clock, column):
            found = _leaks_by_rule(columns, rule, limits)
            leaks |= found
            if list(found) == [column] and column not in columns.dates:
                followers = _followers(columns, rule) | followers
    return followers | leaks


def _candidates(columns: _Columns) -> list[tuple[str, str]]:
    """Clocks, each with a column that moves with it. First come those where leavers differ most."""
    numbers, left, dates = columns.numbers, columns.left, columns.dates
    clocks = [name for name in numbers.columns if name in dates or _TENURE.search(name_key(name))]
    if not clocks:
        return []
    ranks, middle = numbers.rank(), numbers[dates].median()
    standard = ((ranks - ranks[~left].mean()) / ranks[~left].std()).replace([np.inf, -np.inf], 0)
    related = _correlations(numbers.loc[~left, clocks], numbers[~left])
    shift = standard[left].mean()
    unexplained = (shift - related.mul(shift[clocks], axis=0)).abs() / (1.01 - related**2) ** 0.5
    scores = pd.Series(unexplained.where(related.abs() >= _RELATED).stack()).dropna()
    return [
        (clock, column)
        for clock, column in scores.sort_values(ascending=False, kind="stable").index
        if clock != column
        and (column not in dates or (clock in dates and middle[column] > middle[clock]))
    ]


def _closest_rule(columns: _Columns, clock: str, column: str) -> _Rule | None:
    """A total is judged with its fee where there is one, or cheap plans would look like leaving."""
    elapsed = pd.DataFrame({clock: columns.elapsed(clock)})
    stayers = columns.numbers[~columns.left]
    few = stayers[stayers[[clock, column]].notna().all(axis=1)][:_SEARCH_ROWS]
    thirds = [name for name in few if name not in (clock, column, *columns.dates)]
    thirds = list(few[thirds].dropna(axis=1, thresh=len(few) * 3 // 4))
    # A total rises with the time elapsed, and an end date falls. The reverse would blame the fee.
    is_date = column in columns.dates
    sign = -1 if is_date else 1
    options: list[tuple[str | None, Floats]] = [(None, columns.numbers[column].to_numpy(float))]
    for way, adjusted in enumerate(_adjusted(few[column], few[thirds], is_date)):
        fits = sign * _correlations(elapsed.loc[few.index], adjusted).iloc[0]
        if fits.max() >= _FOLLOWS:
            third = str(fits.idxmax())
            ways = _adjusted(columns.numbers[column], columns.numbers[[third]], is_date)
            options.append((third, list(ways)[way][third].to_numpy(float)))
    values = pd.DataFrame(dict(enumerate(each for _, each in options)))
    found = _correlations(elapsed[~columns.left], values[~columns.left]).to_numpy()[0]
    # A third column has to halve what the two leave unexplained.
    misfit = (1.001 - np.abs(found)) * [2 if third else 1 for third, _ in options]
    best = int(misfit.argmin())
    return (
        _Rule(clock, column, *options[best], found[best]) if abs(found[best]) >= _FOLLOWS else None
    )


def _adjusted(
    column: "pd.Series[float]", thirds: pd.DataFrame, is_date: bool
) -> Iterator[pd.DataFrame]:
    """An end date less a term in any unit; a total over a fee; an age less the age at joining."""
    if is_date:
        yield from ((thirds * days).rsub(column, axis=0) for days in _UNIT_DAYS)
    else:
        yield thirds.where(thirds > 0).rdiv(column, axis=0).round(6)
        yield thirds.rsub(column, axis=0).round(6)


def _leaks_by_rule(columns: _Columns, rule: _Rule, limits: dict[float, float]) -> dict[str, str]:
    clock, column, rises = rule.clock, rule.column, rule.correlation > 0
    elapsed, values = columns.elapsed(clock), rule.values * np.sign(rule.correlation)
    beside = f"'{clock}' and '{rule.third}'" if rule.third else f"'{clock}'"
    if column in columns.dates:
        early = not rises and _lags(rule.values, -elapsed, columns.left, limits)
        return {column: _why(beside, "it comes early, so it was moved")} if early else {}
    if _lags(values, elapsed, columns.left, limits):
        return {column: _why(beside, "it lags behind, so it stopped")}
    exact = abs(rule.correlation) >= _EXACT and not rule.third
    if not (exact and _lags(elapsed, values, columns.left, limits)):
        return {}
    if rises and clock not in columns.dates:
        return {clock: _why(f"'{column}'", "it lags behind, so it stopped")}
    either = "it does not, so one of the two was changed"
    return {column: _why(beside, either), clock: _why(f"'{column}'", either)}


def _why(beside: str, how: str) -> str:
    return (
        f"For customers who stayed, it follows from {beside}. For those who left {how} when they "
        "left. Together, these columns give the outcome away."
    )


def _lags(values: Floats, clock: Floats, left: Mask, limits: dict[float, float]) -> bool:
    """Whether leavers rank lower by `values` than by `clock`, as next to no stayer does."""
    known = ~np.isnan(values + clock)
    values, clock, left = values[known], clock[known], left[known]
    if min(left.sum(), (~left).sum()) < _FEWEST:
        return False
    # Ranks among the stayers. A tie counts as no lag, which allows for rounding.
    due = np.searchsorted(np.sort(clock[~left]), clock, "left")
    reached = np.searchsorted(np.sort(values[~left]), values, "right")
    shortfall = pd.Series(due - reached).clip(lower=0)
    # A total strays further from its rule as it grows, so compare within cohorts of one age.
    cohort = pd.Series(due.clip(max=(~left).sum() - 1) * max((~left).sum() // _COHORT, 1))
    cohort //= (~left).sum()
    usual = shortfall[~left].groupby(cohort[~left])
    return any(
        (shortfall > cohort.map(usual.quantile(1 - stayers)))[left].sum()
        >= max(leavers * left.sum(), _FEWEST)
        for stayers, leavers in limits.items()
    )


def _followers(columns: _Columns, rule: _Rule) -> dict[str, str]:
    """The columns that move with a stopped one, such as its bands: they leak as well."""
    left, stopped = columns.left, pd.Series(rule.values)
    bands = {
        name: pd.Series(codes).map(stopped[~left].groupby(codes[~left]).median())
        for name, codes in columns.bands.items()
    }
    others = pd.concat([columns.numbers, pd.DataFrame(bands, index=stopped.index)], axis=1)
    others = others.drop(columns=[rule.clock, rule.column, rule.third], errors="ignore")
    both = pd.DataFrame({"stopped": stopped, "clock": columns.elapsed(rule.clock)})
    stayers, leavers = (_correlations(both[rows], others[rows]) for rows in (~left, left))
    between = _correlations(both[left], both[left]).to_numpy()[0, 1]
    # Among leavers, the partial correlation with the stopped column, for a given clock.
    partial = leavers.loc["stopped"] - between * leavers.loc["clock"]
    partial /= np.sqrt((1.01 - between**2) * (1.01 - leavers.loc["clock"] ** 2))
    follows = (stayers.loc["stopped"].abs() >= 0.7) & (partial * np.sign(stayers.iloc[0]) >= 0.5)
    reason = (
        f"It moves with '{rule.column}', which stopped when customers left. "
        f"Beside '{rule.clock}', it gives the outcome away."
    )
    return dict.fromkeys(others.columns[follows], reason)


def _correlations(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Spearman's, for each column of one with each of the other, over the rows that have both."""
    a, b = ((each.rank(pct=True) - 0.5).to_numpy(float) for each in (first, second))
    has_a, has_b = (~np.isnan(a)).astype(float), (~np.isnan(b)).astype(float)
    a, b = np.nan_to_num(a), np.nan_to_num(b)
    count, sum_a, sum_b = has_a.T @ has_b, a.T @ has_b, has_a.T @ b
    variances = (count * ((a**2).T @ has_b) - sum_a**2) * (count * (has_a.T @ b**2) - sum_b**2)
    found = (count * (a.T @ b) - sum_a * sum_b) / np.sqrt(variances.clip(min=1e-6))
    return pd.DataFrame(found * (count >= _FEWEST), first.columns, second.columns).round(9)
