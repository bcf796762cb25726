"""Proposing sums, differences and ratios that explain what a young model gets wrong."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from churn.arrays import Floats, Inputs, Mask, Values
from churn.model.boosting import Learner, Table
from churn.model.calibration import probability
from churn.model.constructed import Constructed, Feature, values_of
from churn.model.recipe import Parameters

_TREES = 16
"""Few, because a grown model has learnt its own rows' errors by heart."""
_ROWS = 16_000
_STRONGEST = 8
_LONGEST_SUM = 12
_SHORTEST_WORD = 3
_ALIKE = 6
"""How many times wider one term's spread may be than another's. Beyond it, one drowns the other."""
_FINALISTS = 12
_MOST = 5
_STRIKING = 10.0
"""The χ² by which a candidate's best cut must exceed that of each of its sources."""
_DAMPING = 5.0


class _Cut(NamedTuple):
    chi2: float
    at: float


class _Errors:
    """A model's errors on rows that it learnt from, which leaves the held-out rows to judge."""

    def __init__(self, numbers: Inputs, left: Mask, scores: Floats) -> None:
        self._numbers, self._left, self._scores = numbers, left, scores
        risk = probability(scores)
        self._variance = risk * (1 - risk)
        self._error = left - risk - self._variance * np.sum(left - risk) / self._variance.sum()
        self._cuts: dict[Feature, _Cut] = {}

    def strength(self, candidate: Constructed) -> float:
        return self._cut(candidate).chi2 - max(self._cut(name).chi2 for name in candidate.sources)

    def after(self, candidate: Constructed) -> "_Errors":
        """What is left once its best cut is in the model: nothing, for a near copy to explain."""
        below = values_of(candidate, self._numbers) <= self._cut(candidate).at
        steps = [
            self._error[side].sum() / (self._variance[side].sum() + _DAMPING)
            for side in (below, ~below)
        ]
        return _Errors(self._numbers, self._left, self._scores + np.where(below, *steps))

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


def propose(table: Table, parameters: Parameters) -> tuple[Constructed, ...]:
    """A few candidates, each of which explains errors that those before it do not."""
    fold, examples = table.first_fold, table.examples
    learner = Learner(table, parameters, fold)
    learner.grow(_TREES)
    # Rows are in the order of their keys, so the first of them are a random sample.
    rows, gains = table.rows(fold)[:_ROWS], learner.gains()
    plain = sorted((name for name in examples.plain if name in gains), key=lambda n: (-gains[n], n))
    numbers = {name: examples.inputs[name][rows] for name in plain}
    spreads = {name: pmap for name in plain if (pmap := _spread_of(numbers[name]))}
    errors = _Errors(numbers, examples.left[rows], learner.scores()[:_ROWS] - table.sample.offset)
    candidates = list(dict.fromkeys(_candidates(numbers, spreads)))
    if sums := [each for each in candidates if each.operation == "sum"]:
        candidates.append(_lengthened(max(sums, key=errors.strength), spreads, errors))
    finalists = sorted(candidates, key=errors.strength, reverse=True)[:_FINALISTS]
    proposed: list[Constructed] = []
    while finalists and len(proposed) < _MOST:
        best = max(finalists, key=errors.strength)
        if errors.strength(best) < _STRIKING:
            break
        proposed.append(best)
        finalists, errors = [each for each in finalists if each != best], errors.after(best)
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


def _spread_of(values: Values) -> float:
    """The standard deviation of a quantity, and 0 for a flag or a code with few values."""
    known = values[np.isfinite(values)]
    return float(known.std(dtype=np.float64)) if len(np.unique(known)) > 4 else 0.0


def _alike(names: Sequence[str], spreads: Mapping[str, float]) -> bool:
    return max(spreads[name] for name in names) <= _ALIKE * min(spreads[name] for name in names)


def _candidates(numbers: Inputs, spreads: Mapping[str, float]) -> Iterator[Constructed]:
    """`spreads` has the strongest numbers first."""
    strongest = list(spreads)[:_STRONGEST]
    yield from (_sum_of(names) for names in families(spreads) if set(names) & set(strongest))
    for pair in combinations(strongest, 2):
        if _alike(pair, spreads):
            yield _sum_of(pair)
            yield Constructed(operation="difference", sources=pair)
        above, below = sorted(pair, key=lambda name: -np.count_nonzero(numbers[name] <= 0))
        if not np.any(numbers[below] < 0):
            yield Constructed(operation="ratio", sources=(above, below))


def _lengthened(total: Constructed, spreads: Mapping[str, float], errors: _Errors) -> Constructed:
    """Adds terms while that helps, which finds the totals whose names have nothing in common."""
    while len(total.sources) < _LONGEST_SUM:
        others = [name for name in list(spreads)[: 3 * _STRONGEST] if name not in total.sources]
        longer = [(*total.sources, name) for name in others]
        options = [_sum_of(names) for names in longer if _alike(names, spreads)]
        best = max(options, key=errors.strength, default=total)
        if errors.strength(best) < errors.strength(total) + _STRIKING / 2:
            break
        total = best
    return total


def _sum_of(names: Iterable[str]) -> Constructed:
    return Constructed(operation="sum", sources=tuple(sorted(names)))
