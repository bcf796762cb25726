"""Raw scores and exact SHAP values of a weighted sum of LightGBM models."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churn.buckets import cores
from churn.model.kernel import decisions, quadrature, scores, shapley
from churn.model.kernel.blocks import BLOCK
from churn.model.kernel.trees import parse

Columns = Sequence[NDArray[Any] | None]
"""One array for each feature, or None for one that is not used. NaN is blank."""

_CHUNK = 16 * BLOCK
"""The rows that a thread takes at a time."""


class Forest:
    """The weighted sum of LightGBM models, given as their texts, over the same features.

    A row's result depends neither on the other rows nor on `threads`, which defaults to all
    cores. `rows` is needed only when every column is None.
    """

    features: int
    used: tuple[int, ...]
    """The features that some split reads."""
    base: float
    """The expected raw score. With a row's contributions, it adds up to the row's score."""

    def __init__(self, models: Sequence[str], weights: Sequence[float]) -> None:
        parsed = [parse(*each) for each in zip(models, map(float, weights), strict=True)]
        widths = {features for features, _ in parsed}
        if len(widths) > 1:
            raise ValueError(f"The models differ in their numbers of features: {sorted(widths)}.")
        trees = [tree for _, own in parsed for tree in own]
        splits = sorted({split for tree in trees for split in tree.splits})
        self.features = max(widths, default=0)
        self.used = tuple(sorted({split.feature for split in splits}))
        self.base = math.fsum(tree.mean() for tree in trees)
        self._constant = math.fsum(tree.mean() for tree in trees if not tree.splits)
        self._trees = [tree for tree in trees if tree.splits]
        self._number_of = {split: number for number, split in enumerate(splits)}
        self._column_of = {feature: column for column, feature in enumerate(self.used)}
        self._splits = decisions.pack(splits, self._column_of)

    def predict(
        self, columns: Columns, *, rows: int | None = None, threads: int | None = None
    ) -> NDArray[np.float64]:
        """Raw scores: log-odds, for the binary objective."""
        out = np.full(self._rows(columns, rows), self._constant)
        if self.used:
            self._fill(out, partial(scores.score, self._splits, self._routes), columns, threads)
        return out

    def contributions(
        self,
        columns: Columns,
        shares: NDArray[np.float64] | None = None,
        *,
        rows: int | None = None,
        threads: int | None = None,
    ) -> NDArray[np.float64]:
        """SHAP values by row and feature, or their product with `shares[feature, group]`."""
        if shares is None:
            shares = np.eye(len(columns))
        if len(shares) != len(columns):
            raise ValueError(f"There are {len(columns)} columns, but shares for {len(shares)}.")
        out = np.zeros((self._rows(columns, rows), shares.shape[1]))
        if self.used:
            used = np.asarray(shares, np.float64)[list(self.used)]
            column, group = np.array(np.nonzero(used), np.uint32)
            entries = shapley.Shares(column, group, used[column, group])
            work = partial(shapley.explain, self._splits, self._walk, entries)
            self._fill(out, work, columns, threads)
        return out

    @cached_property
    def _routes(self) -> scores.Routes:
        return scores.route(self._trees, self._number_of)

    @cached_property
    def _walk(self) -> quadrature.Walk:
        return quadrature.plan(self._trees, self._number_of, self._column_of)

    def _rows(self, columns: Columns, rows: int | None) -> int:
        if self.features and len(columns) != self.features:
            raise ValueError(f"The forest has {self.features} features, not {len(columns)}.")
        if absent := [feature for feature in self.used if columns[feature] is None]:
            raise ValueError(f"The forest reads features {absent}, whose columns are None.")
        lengths = {len(column) for column in columns if column is not None}
        if rows is not None:
            lengths.add(rows)
        if len(lengths) != 1:
            raise ValueError(f"The columns and `rows` must give one length, not {sorted(lengths)}.")
        return lengths.pop()

    def _fill(
        self,
        out: NDArray[np.float64],
        work: Callable[[NDArray[np.float64], NDArray[np.float64]], None],
        columns: Columns,
        threads: int | None,
    ) -> None:
        used = [np.asarray(columns[feature]) for feature in self.used]

        def chunk(start: int) -> None:
            rows = slice(start, start + _CHUNK)
            work(_blocks([column[rows] for column in used]), out[rows])

        starts = range(0, len(out), _CHUNK)
        threads = min(threads or cores(), len(starts))
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(chunk, starts))
        else:
            for start in starts:
                chunk(start)


def _blocks(columns: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """The values by block, column and row, with zeros after the last row."""
    whole, rest = divmod(len(columns[0]), BLOCK)
    blocks = np.empty((whole + bool(rest), len(columns), BLOCK))
    blocks[whole:] = 0
    for number, column in enumerate(columns):
        blocks[:whole, number] = column[: whole * BLOCK].reshape(whole, BLOCK)
        if rest:
            blocks[whole, number, :rest] = column[-rest:]
    return blocks
