"""Proposing sums, differences and ratios that explain the residuals of a model with few trees."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from churn.arrays import Floats, Inputs, Mask, Values
from churn.model.boosting import BinnedSample, Learner
from churn.model.calibration import probability
from churn.model.constructed import Constructed, Feature, values_of
from churn.model.recipe import Parameters

_TREES = 16
"""Few, because a fully grown model overfits, and leaves no residuals to explain."""
_ROWS = 16_000
_STRONGEST = 8
_LONGEST_SUM = 12
_SHORTEST_WORD = 3
_MAX_STD_RATIO = 6
"""The largest ratio of standard deviations within a sum. Beyond it, one term swamps the others."""
_FINALISTS = 12
_MOST = 5
_MIN_CHI2 = 10.0
"""The χ² by which a candidate's best cut must exceed that of each of its sources."""
_DAMPING = 5.0


class _Cut(NamedTuple):
    chi2: float
    at: float


class _Residuals:
    """A model's residuals on its training rows. The held-out rows are kept to test proposals."""

    def __init__(self, numbers: Inputs, left: Mask, scores: Floats) -> None:
        self._numbers, self._left, self._scores = numbers, left, scores
        risk = probability(scores)
        self._variance = risk * (1 - risk)
        self._error = left - risk - self._variance * np.sum(left - risk) / self._variance.sum()
        self._cuts: dict[Feature, _Cut] = {}

    def strength(self, candidate: Constructed) -> float:
        return self._cut(candidate).chi2 - max(self._cut(name).chi2 for name in candidate.sources)

    def after(self, candidate: Constructed) -> "_Residuals":
        """The residuals once the candidate's best cut is fitted, so near copies of it score low."""
        below = values_of(candidate, self._numbers) <= self._cut(candidate).at
        steps = [
            self._error[side].sum() / (self._variance[side].sum() + _DAMPING)
            for side in (below, ~below)
        ]
        return _Residuals(self._numbers, self._left, self._scores + np.where(below, *steps))

    def _cut(self, feature: Feature) -> _Cut:
        """The threshold that best separates the errors. Blanks count as above it."""
        if feature not in self._cuts:
            values = values_of(feature, self._numbers)
            order = np.argsort(values)
            values = values[order]
            error, variance = np.cumsum(self._error[order]), np.cumsum(self._variance[order])
            chi2 = error**2 * (1 / (variance + _DAMPING) + 1 / (variance[-1] - variance + _DAMPING))
            chi2 = chi2[:-1] * (values[:-1] < values[1:])
            best = np.argmax(chi2)
            # Rounded, since the order in which equal values were summed differs between processors.
            self._cuts[feature] = _Cut(round(float(chi2[best]), 6), float(values[best]))
        return self._cuts[feature]


def propose(table: BinnedSample, parameters: Parameters) -> tuple[Constructed, ...]:
    """A few candidates, each of which explains errors that those before it do not."""
    fold, examples = table.first_fold, table.examples
    learner = Learner(table, parameters, fold)
    learner.grow(_TREES)
    # Rows are in the order of their keys, so the first of them are a random sample.
    rows, gains = table.rows(fold)[:_ROWS], learner.importances("gain")
    names = sorted(examples.plain & gains.keys(), key=lambda name: (-gains[name], name))
    numbers = {name: examples.inputs[name][rows] for name in names}
    stds = {name: _std_of(numbers[name]) for name in names if is_quantity(numbers[name])}
    scores = learner.scores()[:_ROWS] - table.sample.offset
    residuals = _Residuals(numbers, examples.left[rows], scores)
    candidates = list(dict.fromkeys(_candidates(numbers, stds)))
    if sums := [each for each in candidates if each.operation == "sum"]:
        candidates.append(_lengthened(max(sums, key=residuals.strength), stds, residuals))
    finalists = sorted(candidates, key=residuals.strength, reverse=True)[:_FINALISTS]
    proposed: list[Constructed] = []
    while finalists and len(proposed) < _MOST:
        best = max(finalists, key=residuals.strength)
        if residuals.strength(best) < _MIN_CHI2:
            break
        proposed.append(best)
        finalists, residuals = [each for each in finalists if each != best], residuals.after(best)
    return tuple(proposed)


def families(names: Iterable[str]) -> list[tuple[str, ...]]:
    """The groups of names that begin or end alike, such as daycharge and nightcharge."""
    groups = defaultdict(list)
    for name in names:
        for length in range(_SHORTEST_WORD, len(name) + 1):
            groups[name[:length], ""].append(name)
            groups["", name[-length:]].append(name)
    sized = (tuple(group) for group in groups.values() if 2 <= len(group) <= _LONGEST_SUM)
    return list(dict.fromkeys(sized))


def is_quantity(values: Values) -> bool:
    """False for a flag, or a code with few values."""
    return len(np.unique(values[np.isfinite(values)])) > 4


def _std_of(values: Values) -> float:
    return float(values[np.isfinite(values)].std(dtype=np.float64))


def _similar_scale(names: Sequence[str], stds: Mapping[str, float]) -> bool:
    return max(stds[name] for name in names) <= _MAX_STD_RATIO * min(stds[name] for name in names)


def _candidates(numbers: Inputs, stds: Mapping[str, float]) -> Iterator[Constructed]:
    """`stds` lists the inputs by their gain, the highest first."""
    strongest = list(stds)[:_STRONGEST]
    yield from (_sum_of(names) for names in families(stds) if set(names) & set(strongest))
    for pair in combinations(strongest, 2):
        if _similar_scale(pair, stds):
            yield _sum_of(pair)
            yield Constructed(operation="difference", sources=pair)
        above, below = sorted(pair, key=lambda name: -np.count_nonzero(numbers[name] <= 0))
        if not np.any(numbers[below] < 0):
            yield Constructed(operation="ratio", sources=(above, below))


def _lengthened(
    total: Constructed, stds: Mapping[str, float], residuals: _Residuals
) -> Constructed:
    """Adds terms while that helps, which finds the totals whose names have nothing in common."""
    while len(total.sources) < _LONGEST_SUM:
        others = [name for name in list(stds)[: 3 * _STRONGEST] if name not in total.sources]
        longer = [(*total.sources, name) for name in others]
        options = [_sum_of(names) for names in longer if _similar_scale(names, stds)]
        best = max(options, key=residuals.strength, default=total)
        if residuals.strength(best) < residuals.strength(total) + _MIN_CHI2 / 2:
            break
        total = best
    return total


def _sum_of(names: Iterable[str]) -> Constructed:
    return Constructed(operation="sum", sources=tuple(sorted(names)))
