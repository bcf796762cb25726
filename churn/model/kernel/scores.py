"""Raw scores: every row of a block moves through a tree together, one node at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from churn.model.kernel.blocks import BLOCK, kernel, scratch
from churn.model.kernel.decisions import Splits, decide
from churn.model.kernel.trees import Split, Tree


class Routes(NamedTuple):
    """A row's place in a tree is named by the leftmost leaf below it.

    So only a right turn changes it: at a node, from `source` to `target`. Tree `i` has the nodes
    from `starts[i]` to `starts[i + 1]`, and one value more than it has nodes.
    """

    starts: NDArray[np.uint32]
    split: NDArray[np.uint32]
    source: NDArray[np.unsignedinteger[Any]]
    target: NDArray[np.unsignedinteger[Any]]
    values: NDArray[np.float64]


def route(trees: Sequence[Tree], number_of: Mapping[Split, int]) -> Routes:
    """The trees as arrays, with leaves numbered in a byte wherever they fit one."""
    sources: list[int] = []
    targets: list[int] = []
    for tree in trees:
        # LightGBM grows a tree by splitting a leaf: the left half keeps its number, and the right
        # half of node `i` takes the next free one, `i + 1`.
        leftmost = [0] * len(tree.splits)
        for node, (left, right) in enumerate(zip(tree.left, tree.right, strict=True)):
            if left >= 0:
                leftmost[left] = leftmost[node]
            if right >= 0:
                leftmost[right] = node + 1
        sources += leftmost
        targets += range(1, len(tree.values))
    leaf = np.min_scalar_type(max(targets))
    return Routes(
        np.cumsum([0, *(len(tree.splits) for tree in trees)], dtype=np.uint32),
        np.array([number_of[split] for tree in trees for split in tree.splits], np.uint32),
        np.array(sources, leaf),
        np.array(targets, leaf),
        np.array([value for tree in trees for value in tree.values], np.float64),
    )


def score(
    splits: Splits, routes: Routes, blocks: NDArray[np.float64], out: NDArray[np.float64]
) -> None:
    """Adds to `out[row]` the scores of `blocks[block, column, row]`."""
    goes_left = scratch(len(splits.rule), np.uint8)
    codes, leaves = scratch(1, np.uint32)[0], scratch(1, routes.source.dtype)[0]
    totals = scratch(1, np.float64)[0]
    _score(splits, routes, blocks, codes, goes_left, leaves, totals, out)


@kernel
def _score(
    splits: Splits,
    routes: Routes,
    blocks: NDArray[np.float64],
    codes: NDArray[np.uint32],
    goes_left: NDArray[np.uint8],
    leaves: NDArray[np.unsignedinteger[Any]],
    totals: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    starts, node_splits, sources, targets, values = routes
    for block in range(len(blocks)):
        decide(splits, blocks[block], codes, goes_left)
        for row in range(BLOCK):
            totals[row] = 0
        for tree in range(len(starts) - 1):
            for row in range(BLOCK):
                leaves[row] = 0
            for node in range(starts[tree], starts[tree + 1]):
                split, source, target = node_splits[node], sources[node], targets[node]
                for row in range(BLOCK):
                    leaf = leaves[row]
                    turns = (leaf == source) & (goes_left[split, row] == 0)
                    leaves[row] = leaf ^ (source ^ target) * turns
            first = np.uint64(starts[tree] + tree)
            for row in range(BLOCK):
                totals[row] += values[first + leaves[row]]
        for row in range(BLOCK):
            if block * BLOCK + row < len(out):
                out[block * BLOCK + row] += totals[row]
