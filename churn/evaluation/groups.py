"""Cutting a column into a few groups, none so small that it could identify a customer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn.arrays import Floats
from churn.evaluation.records import SMALLEST
from churn.hashing import Keys
from churn.spelling import category_key


@dataclass(frozen=True)
class Grouping:
    """Ranges between `edges`, or else `categories`. The last group holds all that is left over."""

    names: tuple[str, ...]
    edges: tuple[float, ...] | None = None
    categories: tuple[str, ...] = ()
    joined: tuple[tuple[int, int], ...] = ()
    """Each group that was too small, with the one that it is part of."""

    @classmethod
    def of(
        cls, values: pd.Series, most: int, unit: str = "", edges: Sequence[float] = ()
    ) -> "Grouping":
        """Numbers are cut at any `edges`, and else near their quantiles."""
        if not pd.api.types.is_float_dtype(values):
            counts = values.value_counts()
            common = sorted((-n, str(name)) for name, n in counts.items() if n >= SMALLEST)
            names = tuple(name for _, name in common[:most])
            return cls((*names, "Other or blank"), categories=tuple(map(category_key, names)))
        known = np.sort(values.to_numpy(float, na_value=np.nan))
        known = known[np.isfinite(known)]
        edges = _apart(known, list(edges) or _edges(known, most))
        return cls((*_range_names(known, edges, unit), "Blank"), edges=tuple(edges))

    def without_small_groups(self, values: pd.Series, people: Keys) -> "Grouping":
        """Small groups join the rest and, if that is still small, it joins the smallest other.

        To leave them out would not do: their figures are the totals less those of the others.
        """
        codes, rest, names = self.codes(values), len(self.names) - 1, list(self.names)
        sizes = group_sizes(codes, people, len(names))
        small = [code for code in range(rest) if 0 < sizes[code] < SMALLEST]
        large = [code for code in range(rest) if sizes[code] >= SMALLEST]
        host = rest
        names[rest] = "Other or blank" if small else names[rest]
        if large and 0 < len(pd.unique(people[np.isin(codes, [*small, rest])])) < SMALLEST:
            host = min(large, key=lambda code: sizes[code])
            names[host] += f" (with {names[rest].lower()})"
        joined = tuple((code, host) for code in (*small, rest))
        return replace(self, names=tuple(names), joined=joined)

    def codes(self, values: pd.Series) -> NDArray[np.intp]:
        """Each value's position in `names`."""
        hosts = dict(self.joined)
        return np.array([hosts.get(n, n) for n in range(len(self.names))])[self._codes(values)]

    def _codes(self, values: pd.Series) -> NDArray[np.intp]:
        rest = len(self.names) - 1
        if self.edges is None:
            codes, spellings = pd.factorize(values)
            position = {key: code for code, key in enumerate(self.categories)}
            found = [position.get(category_key(str(each)), rest) for each in spellings]
            return np.array([*found, rest], np.intp)[codes]
        numbers = values.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(numbers), _range_of(numbers, list(self.edges)), rest)


def group_sizes(codes: NDArray[np.intp], people: Keys, groups: int) -> list[int]:
    """In people, as one can have several subscriptions, or a row in each of many months.

    Only a group's first rows are counted, which is enough to tell the small ones.
    """
    return [len(pd.unique(people[codes == code][:100_000])) for code in range(groups)]


def _range_of(numbers: Floats, edges: list[float]) -> NDArray[np.intp]:
    # Models hold numbers in single precision, where 0.7 falls just short of an edge at 0.7.
    return np.searchsorted(np.array(edges, np.float32), numbers.astype(np.float32), "right")


def _edges(known: Floats, most: int) -> list[float]:
    """Round numbers near the quantiles of sorted values."""
    if len(known) < 2 * SMALLEST:
        return []
    marks = np.unique(known)
    if len(marks) > most:
        # The top few get a range of their own, as risk often hides in a long tail.
        levels = np.r_[np.arange(1, most) / most, 0.97]
        quantiles = known[(levels * len(known)).astype(int)]
        # A value that many share, such as 0, ends a range as well as starting one.
        shared = quantiles[np.diff(quantiles, prepend=known[0]) == 0]
        after = marks[np.searchsorted(marks, shared, "right").clip(max=len(marks) - 1)]
        marks = np.unique(np.r_[known[0], quantiles, after])
    gaps = np.diff(marks)
    room = np.minimum(gaps, np.r_[gaps[1:], np.inf])
    return sorted({_round(mark, gap) for mark, gap in zip(marks[1:], room, strict=True)})


def _apart(known: Floats, rounded: list[float]) -> list[float]:
    """Those of the edges that have enough customers between them."""
    below = np.bincount(_range_of(known, rounded), minlength=len(rounded) + 1).cumsum()
    edges, taken = [], 0
    for edge, count in zip(rounded, below, strict=False):
        if count - taken >= SMALLEST and len(known) - count >= SMALLEST:
            edges.append(edge)
            taken = count
    return edges


def _round(mark: float, room: float) -> float:
    """To the largest power of ten that keeps it apart from its neighbours."""
    return round(float(mark), -math.floor(math.log10(room) + 1e-6))


def _range_names(known: Floats, edges: list[float], unit: str) -> list[str]:
    if not edges:
        return ["Any value"]
    whole = bool((known == known.round()).all())
    parts = np.split(known, np.bincount(_range_of(known, edges)).cumsum()[:-1])
    names = []
    for (low, high), part in zip(pairwise([-math.inf, *edges, math.inf]), parts, strict=True):
        if part[0] == part[-1]:
            names.append(f"{_written(part[0])}{unit}")
        elif low == -math.inf:
            names.append(f"Under {_written(high)}{unit}")
        elif high == math.inf:
            names.append(f"{_written(low)}{unit} or more")
        else:
            end = _written(high - 1) if whole else f"under {_written(high)}"
            names.append(f"{_written(low)} to {end}{unit}")
    return names


def _written(value: float) -> str:
    """In full, but for the noise of single precision."""
    text = f"{value + 0:,.0f}" if value == round(value) else f"{value:,.6g}"
    return text.replace("-", "−")
