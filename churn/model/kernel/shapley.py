"""SHAP values of blocks of rows, by the walk that `quadrature` plans."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from churn.model.kernel.blocks import BLOCK, inlined, kernel, scratch
from churn.model.kernel.decisions import Splits, decide
from churn.model.kernel.quadrature import ASTRAY, LEFT, RIGHT, Move, Walk

_TERMS = 32
"""The terms that a float32 sum takes before it is moved to float64, which bounds its error."""

_ByTurn = tuple[np.float32, np.float32, np.float32]
"""Held in registers, so that a row's choice is a blend of vectors rather than a look-up."""


class Shares(NamedTuple):
    """The entries of a sparse matrix from columns to groups."""

    column: NDArray[np.uint32]
    group: NDArray[np.uint32]
    share: NDArray[np.float64]


class _Scratch(NamedTuple):
    goes_left: NDArray[np.uint8]
    turns: NDArray[np.uint8]
    """By node of the current tree."""
    lines: NDArray[np.float32]
    """A node's product on the way down, and the sum of its leaves' products on the way up."""
    recent: NDArray[np.float32]
    """By column, the contributions that are not yet in `totals`."""
    terms: NDArray[np.int64]
    totals: NDArray[np.float64]


def explain(
    splits: Splits,
    walk: Walk,
    shares: Shares,
    blocks: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """Adds to `out[row, group]` the contributions of `blocks[block, column, row]`."""
    columns = blocks.shape[1]
    space = _Scratch(
        scratch(len(splits.rule), np.uint8),
        scratch(int((walk.trees[:, 1] - walk.trees[:, 0]).max()), np.uint8),
        scratch(int(walk.steps[:, 3].max()) + 2, np.float32),
        scratch(columns, np.float32),
        np.empty(columns, np.int64),
        scratch(columns, np.float64),
    )
    codes = scratch(1, np.uint32)[0]
    for start, block in zip(range(0, len(out), BLOCK), blocks, strict=True):
        decide(splits, block, codes, space.goes_left)
        space.recent[:] = space.terms[:] = space.totals[:] = 0
        _walk(walk, space)
        _share(shares, space.recent, space.totals, out[start : start + BLOCK])


@kernel
def _walk(walk: Walk, space: _Scratch) -> None:
    trees, nodes, steps, factors, credits = walk
    goes_left, turns, lines, recent, terms, totals = space
    done = 0
    for tree in range(len(trees)):
        first, end = trees[tree, 0], trees[tree, 1]
        _find_turns(nodes[first:end], goes_left, turns)
        for _ in range(trees[tree, 4]):
            for row in range(BLOCK):
                lines[0, row] = 1
            for step in range(trees[tree, 2], trees[tree, 3]):
                move, node, own = steps[step, 0], steps[step, 1], steps[step, 2]
                left, right = steps[step, 3], np.uint32(steps[step, 3] + 1)
                column, at = nodes[first + node, 1], np.uint64(done + node)
                to_left, to_right = _read(factors, at, LEFT), _read(factors, at, RIGHT)
                if move == Move.DOWN:
                    for row in range(BLOCK):
                        product, turn = lines[own, row], turns[node, row]
                        lines[left, row] = product * _pick(to_left, turn)
                        lines[right, row] = product * _pick(to_right, turn)
                    continue
                of_left, of_right = _read(credits, at, LEFT), _read(credits, at, RIGHT)
                if move == Move.UP:
                    for row in range(BLOCK):
                        a, b, turn = lines[left, row], lines[right, row], turns[node, row]
                        lines[own, row] = a + b
                        recent[column, row] += a * _pick(of_left, turn) + b * _pick(of_right, turn)
                else:
                    both = _plus(to_left, to_right)
                    credit = _plus(_times(to_left, of_left), _times(to_right, of_right))
                    for row in range(BLOCK):
                        product, turn = lines[own, row], turns[node, row]
                        lines[own, row] = product * _pick(both, turn)
                        recent[column, row] += product * _pick(credit, turn)
                terms[column] += 1
                if terms[column] % _TERMS == 0:
                    for row in range(BLOCK):
                        totals[column, row] += recent[column, row]
                        recent[column, row] = 0
            done += end - first


@inlined
def _find_turns(
    nodes: NDArray[np.uint32], goes_left: NDArray[np.uint8], turns: NDArray[np.uint8]
) -> None:
    for node in range(len(nodes)):
        split, above, towards = nodes[node, 0], nodes[node, 2], np.uint8(nodes[node, 3])
        if above == node:
            for row in range(BLOCK):
                turns[node, row] = LEFT if goes_left[split, row] else RIGHT
        else:
            for row in range(BLOCK):
                turn = LEFT if goes_left[split, row] else RIGHT
                turns[node, row] = turn if turns[above, row] == towards else ASTRAY


@inlined
def _read(table: NDArray[np.float32], at: np.uint64, child: int) -> _ByTurn:
    return table[at, child, LEFT], table[at, child, RIGHT], table[at, child, ASTRAY]


@inlined
def _pick(choices: _ByTurn, turn: np.uint8) -> np.float32:
    left, right, astray = choices
    return left if turn == LEFT else right if turn == RIGHT else astray


@inlined
def _plus(a: _ByTurn, b: _ByTurn) -> _ByTurn:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def _times(a: _ByTurn, b: _ByTurn) -> _ByTurn:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@kernel
def _share(
    shares: Shares,
    recent: NDArray[np.float32],
    totals: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    columns, groups, parts = shares
    for column in range(len(totals)):
        for row in range(BLOCK):
            totals[column, row] += recent[column, row]
    for row in range(len(out)):
        for entry in range(len(parts)):
            out[row, groups[entry]] += parts[entry] * totals[columns[entry], row]
