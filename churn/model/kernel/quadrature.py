"""Exact SHAP values as an integral, and the constants that compute it.

Take a feature on the path to a leaf. Let `z` be the share of training rows that its splits there
let through, and `o` be 1 if they let this row through, else 0. With `p(t) = z + t (o - z)`, the
leaf gives that feature

    value * integral from 0 to 1 of (o - z) / p(t) * (product of p(t) over the path's features).

The integrand is a polynomial of degree below the number of those features, so Gauss-Legendre
quadrature with half as many points is exact. At one point, the products of all leaves take one
walk down the tree, and the sums for all features one walk back up.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from churn.model.kernel.trees import Split, Tree

LEFT, RIGHT, ASTRAY = 0, 1, 2
"""A row's turn at a node. It is astray if an earlier split on the same feature shut it out."""


class Move(IntEnum):
    DOWN = 0
    UP = 1
    TWIG = 2
    """Down and up at once, at a node whose children are both leaves."""


class Walk(NamedTuple):
    """A depth-first walk of each tree, to be made once for each of the tree's points."""

    trees: NDArray[np.uint32]
    """First node, end node, first step, end step and number of points."""
    nodes: NDArray[np.uint32]
    """Split, column, the last node above on the same feature (or itself), and the turn there."""
    steps: NDArray[np.uint32]
    """Move, node, and two scratch lines: the node's own, and the first of its two children's."""
    factors: NDArray[np.float32]
    """By (tree, point, node), child and turn: from the node's product to the child's."""
    credits: NDArray[np.float32]
    """In the same order: the part of the sum below the child that goes to the node's feature."""


def plan(
    trees: Sequence[Tree], number_of: Mapping[Split, int], column_of: Mapping[int, int]
) -> Walk:
    """The walk, in memory proportional to the number of nodes times their depth."""
    spans = []
    nodes: list[tuple[int, ...]] = []
    steps: list[tuple[int, ...]] = []
    edges: list[tuple[float, ...]] = []
    for tree in trees:
        own_steps, earlier, features = _traverse(tree)
        ends = len(nodes) + len(earlier), len(steps) + len(own_steps)
        spans.append((len(nodes), ends[0], len(steps), ends[1], (features + 1) // 2))
        steps += own_steps
        nodes += [
            (number_of[split], column_of[split.feature], *above)
            for split, above in zip(tree.splits, earlier, strict=True)
        ]
        edges += _edges(tree, earlier)
    node = np.concatenate([np.tile(np.arange(a, b), points) for a, b, _, _, points in spans])
    rules = np.concatenate([_rule(points).repeat(b - a, axis=0) for a, b, _, _, points in spans])
    return Walk(
        np.array(spans, np.uint32),
        np.array(nodes, np.uint32),
        np.array(steps, np.uint32),
        *_constants(np.array(edges)[node], rules),
    )


def _traverse(tree: Tree) -> tuple[list[tuple[int, int, int, int]], list[tuple[int, int]], int]:
    """The steps, each node's last turn on its feature, and the most features on one path."""
    steps = []
    earlier = [(0, 0)] * len(tree.splits)
    features = 0
    # Line 0 holds the root's product, 1, and each level has two more lines.
    stack: list[tuple[Move, int, int, int, dict[int, tuple[int, int]]]] = [(Move.DOWN, 0, 0, 2, {})]
    while stack:
        move, node, line, below, turns = stack.pop()
        if move == Move.DOWN:
            feature = tree.splits[node].feature
            earlier[node] = turns.get(feature, (node, ASTRAY))
            features = max(features, len(turns) + (feature not in turns))
            if tree.left[node] < 0 and tree.right[node] < 0:
                move = Move.TWIG
            else:
                stack.append((Move.UP, node, line, below, turns))
            for turn, child in (LEFT, tree.left[node]), (RIGHT, tree.right[node]):
                if child >= 0:
                    taken = {**turns, feature: (node, turn)}
                    stack.append((Move.DOWN, child, below + turn, below + 2, taken))
        steps.append((int(move), node, line, below))
    return steps, earlier, features


def _edges(tree: Tree, earlier: Sequence[tuple[int, int]]) -> list[tuple[float, ...]]:
    """For each node: `z` above it, its children's shares of its rows, and their values or 1."""
    # A constant changes no contribution, and taking it out saves float32's digits.
    mean = tree.mean()
    edges: list[tuple[float, ...]] = []
    for node, (above, turn) in enumerate(earlier):
        left, right, rows = tree.left[node], tree.right[node], tree.rows(node) or 1
        edges.append(
            (
                1.0 if above == node else edges[above][0] * edges[above][1 + turn],
                tree.rows(left) / rows,
                tree.rows(right) / rows,
                1.0 if left >= 0 else tree.values[~left] - mean,
                1.0 if right >= 0 else tree.values[~right] - mean,
            )
        )
    return edges


@cache
def _rule(points: int) -> NDArray[np.float64]:
    """Gauss-Legendre points and weights for the interval from 0 to 1, as two columns."""
    places, weights = np.polynomial.legendre.leggauss(points)
    return np.column_stack([(places + 1) / 2, weights / 2])


def _constants(
    edges: NDArray[np.float64], rules: NDArray[np.float64]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Factors and credits. A split on a feature replaces what its earlier splits put in."""
    before, share, value = edges[:, :1], edges[:, 1:3], edges[:, 3:]
    t, weight = rules[:, :1], rules[:, 1:]
    after = before * share
    p_before, p_after = before + t * (1 - before), after + t * (1 - after)
    credited = (1 - before) / p_before

    def by_turn(*cases: ArrayLike) -> NDArray[np.float32]:
        table = np.stack(np.broadcast_arrays(*cases), axis=-1).astype(np.float32)
        # The cases come as: towards the child, away from it, astray.
        table[:, RIGHT, [LEFT, RIGHT]] = table[:, RIGHT, [RIGHT, LEFT]]
        return table

    return (
        by_turn(value * p_after / p_before, value * after * (1 - t) / p_before, value * share),
        by_turn(weight * ((1 - after) / p_after - credited), weight * (1 / (t - 1) - credited), 0),
    )
