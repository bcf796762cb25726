"""Columns that were filled in after the fact: a status, a total paid, an index at the exit.

They leak equally into every month, so no test on later months shows them. Each is tested against
how the row's life turned out. An honest column may well predict that, so the tests look for what
only hindsight gives, and allow for the start date, which is known.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn.data.reading.names import suggests
from churn.data.tables import words
from churn.data.tables.days import ordinals
from churn.data.tables.running import Numbers

Mask = NDArray[np.bool_]
_FEWEST = 20
_MOST_PAIRED = 25


@dataclass(frozen=True)
class Lives:
    """For each row: its first day, its last so far, and whether that was the end."""

    start: Numbers
    stop: Numbers
    ended: Mask

    @cached_property
    def cohort(self) -> NDArray[np.intp]:
        """Rows that started at about the same time."""
        count = int(np.clip(len(self.start) // 100, 1, 40))
        return np.searchsorted(np.quantile(self.start, np.arange(1, count) / count), self.start)

    @cached_property
    def chance(self) -> Numbers:
        """Of having ended, by the start alone."""
        return _means(self.ended.astype(float), self.cohort)

    @cached_property
    def length(self) -> Numbers:
        return _ranks(self.stop - self.start)


def filled_later(columns: pd.DataFrame, lives: Lives, amounts: list[str]) -> dict[str, str]:
    """Each such column, with the evidence. Of a pair, one of `amounts` is the last to be blamed."""
    found = {}
    testable = min(lives.ended.sum(), (~lives.ended).sum()) >= _FEWEST
    for name in columns:
        if reason := (testable and _alone(columns[name], lives)) or by_name(str(name)):
            found[str(name)] = reason
    if not testable:
        return found
    left = columns.drop(columns=list(found))
    numbers = {str(n): left[n].to_numpy() for n in left if _is_measure(left[n])}
    strength = {name: abs(_tracking(values, lives)[0]) for name, values in numbers.items()}
    suspects = sorted(numbers, key=lambda name: (name in amounts, -strength[name]))
    partners = {str(n): left[n].to_numpy() for n in left if left[n].dtype == float}
    tested = [*suspects[:_MOST_PAIRED], *(n for n in partners if n not in numbers)][
        : 2 * _MOST_PAIRED
    ]
    for one, other in combinations(tested, 2):
        if one in numbers and not {one, other} & found.keys():
            a, b = partners[one], partners[other]
            with np.errstate(all="ignore"):
                if any(_gives_away(each, lives) for each in (a / b, a - b, a * b)):
                    found[one] = f"Together with '{other}', it tells how long the customer stayed."
    groups = [str(name) for name in left if 1 < left[name].nunique() <= 30]
    for one in suspects[:_MOST_PAIRED]:
        for other in groups:
            if one != other and not {one, other} & found.keys():
                within = pd.Series(numbers[one]).groupby(left[other].to_numpy()).rank(pct=True)
                if _gives_away(np.asarray(within, float), lives):
                    found[one] = f"Together with '{other}', it tells how long the customer stayed."
    return found


def by_name(name: str) -> str:
    about_the_end = suggests(name, f"{words.STATE}|{words.AFTERWARDS}")
    return "Its name says that it changes afterwards." if about_the_end else ""


def _is_measure(column: pd.Series) -> bool:
    return bool(column.dtype == float and column.nunique() > 5)


def _alone(column: pd.Series, lives: Lives) -> str:
    groups = _groups(column)
    if _marks_leavers(groups, lives) or _separation(groups, lives) >= 0.9:
        return "It tells who has left."
    if _is_cleared(column.notna().to_numpy(), lives):
        return "It is blank for those who have left."
    if not _is_measure(column):
        return ""
    values = column.to_numpy()
    ended, running, age = _tracking(values, lives)
    running, age, ended = np.sign(ended) * running, np.sign(ended) * age, abs(ended)
    # Where old leavers were purged, the ended of one cohort differ little in their lifetimes.
    grows = min(ended, running, 2 * age) >= 0.3 or (ended >= 0.1 and min(running, age) >= 0.5)
    if grows or ended >= 0.9:
        return "It follows how long the customer stayed."
    if _follows_exit(values, lives):
        return "It follows the day on which the customer left."
    return ""


def _gives_away(values: Numbers, lives: Lives) -> bool:
    ended, running, _ = _tracking(values, lives)
    return abs(ended) >= 0.9 or (abs(ended) >= 0.7 and np.sign(ended) * running >= 0.7)


def _groups(column: pd.Series) -> NDArray[np.intp]:
    """Its values or, for a measure, twentieths. A blank or a common value is a group to itself."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    if not _is_measure(column):
        return codes
    common = np.bincount(codes)[codes] >= max(0.02 * len(codes), _FEWEST)
    twentieths = np.nan_to_num(_ranks(column.to_numpy()) * 20, nan=21).astype(int)
    return pd.factorize(np.where(common, 22 + codes, twentieths))[0]


def _marks_leavers(groups: NDArray[np.intp], lives: Lives) -> bool:
    """Whether some values belong to leavers alone, or to stayers alone, far beyond chance."""
    sizes = np.bincount(groups)
    for side, chance, least in (
        (lives.ended, lives.chance, 0.1),
        (~lives.ended, 1 - lives.chance, 0.6),
    ):
        among, others = np.bincount(groups, side), np.bincount(groups, 1 - chance)
        pure = (sizes - among <= 0.02 * others) & (others >= 10)
        if among[pure].sum() >= least * side.sum():
            return True
    return False


def _is_cleared(filled: Mask, lives: Lives) -> bool:
    """Whether only stayers have a value, as with a card or a locker that is given back."""
    expected = lives.chance[filled].sum()
    return bool(expected >= _FEWEST and (filled & lives.ended).sum() <= 0.02 * expected)


def _separation(groups: NDArray[np.intp], lives: Lives) -> float:
    """The AUC for having ended, with each half of the rows scored by the other's groups."""
    half, surprise = np.arange(len(groups)) % 2 == 0, lives.ended - lives.chance
    score = np.zeros(len(groups))
    for rows in (half, ~half):
        sums, sizes = (
            np.bincount(groups[~rows], w, groups.max() + 1) for w in (surprise[~rows], None)
        )
        score[rows] = (sums / (sizes + 1))[groups[rows]]
    ranks = _ranks(score)
    return float(0.5 + ranks[lives.ended].mean() - ranks[~lives.ended].mean())


def _tracking(values: Numbers, lives: Lives) -> tuple[float, float, float]:
    """Rank correlations with the lifetime: among the ended of one cohort, and among the running.

    The third is with the time since the start, among all. What piles up shows in each.
    """
    known = np.isfinite(values)
    ranks = _ranks(np.where(known, values, np.nan))
    ended, running = known & lives.ended, known & ~lives.ended
    cohort = lives.cohort[ended]
    within = [each[ended] - _means(each[ended], cohort) for each in (ranks, lives.length)]
    # Within a cohort the start still varies a little, and what merely follows it is honest.
    start = lives.start[ended] - _means(lives.start[ended], cohort)
    within = [each - start * (each @ start) / max(float(start @ start), 1.0) for each in within]
    return (
        _correlation(*within),
        _correlation(ranks[running], lives.length[running]),
        _correlation(ranks[known], -lives.start[known]),
    )


def _follows_exit(values: Numbers, lives: Lives) -> bool:
    rows = lives.ended & np.isfinite(values)
    ranks = _ranks(values[rows])

    def unexplained(days: Numbers) -> float:
        months = pd.factorize(ordinals(days[rows]))[0]
        free = len(ranks) - len(np.unique(months))
        return (
            float(((ranks - _means(ranks, months)) ** 2).sum() / free)
            if free >= _FEWEST
            else np.nan
        )

    return unexplained(lives.stop) < 0.3 * unexplained(lives.start)


def final_totals(columns: pd.DataFrame, totals: pd.DataFrame) -> dict[str, str]:
    """The columns that repeat one of `totals`, such as the orders that a customer ever made."""
    found = {}
    for name, total in product(columns.columns, totals.columns):
        if _is_measure(columns[name]):
            pair = pd.concat([columns[name], totals[total]], axis=1).dropna().to_numpy(float)
            if _correlation(_ranks(pair[:, 0]), _ranks(pair[:, 1])) > 0.98:
                found[name] = f"It is the final total of {total}."
    return found


def of_events(columns: pd.DataFrame, opened: Numbers, closed: Numbers) -> list[str]:
    """The columns that are written when an event is closed, as a ticket's time to resolve is."""
    waiting, lag = np.isnan(closed), closed - opened
    found = []
    for name in columns:
        column = columns[name]
        known = column.notna().to_numpy() & ~waiting
        timed = _is_measure(column) and (
            _correlation(_ranks(column.to_numpy()[known]), _ranks(lag[known])) >= 0.5
        )
        commonest = column[waiting].value_counts(dropna=False, normalize=True)
        marked = False
        if waiting.sum() >= 10 and commonest.iloc[0] >= 0.98:
            marked = column[~waiting].isin(commonest.index[:1]).mean() < 0.65
        if timed or marked:
            found.append(str(name))
    return found


def _ranks(values: Numbers) -> Numbers:
    return np.asarray(pd.Series(values).rank(pct=True), float)


def _means(values: Numbers, groups: NDArray[np.intp]) -> Numbers:
    """Each row's group's."""
    return np.asarray(np.bincount(groups, values)[groups] / np.bincount(groups)[groups])


def _correlation(a: Numbers, b: Numbers) -> float:
    """Zero where there are too few rows to tell."""
    if len(a) < _FEWEST or min(a.std(), b.std()) < 1e-9:
        return 0.0
    found = float(np.corrcoef(a, b)[0, 1])
    return found if abs(found) * np.sqrt(len(a)) > 3 else 0.0
