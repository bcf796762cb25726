"""Step functions of one feature, written as LightGBM trees so that they are scored like any."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from churn.arrays import Floats, Values

_BLANKS_GO_RIGHT = 8
"""LightGBM's `decision_type` for a split on a number, with NaN as the missing value."""


class Steps(NamedTuple):
    position: int
    """The feature's."""
    edges: Floats
    """Each bin's highest value. One more bin lies above the last edge, and blanks have another."""
    heights: Floats
    counts: NDArray[np.intp]
    """The rows in each bin, by which SHAP values are centred."""

    @staticmethod
    def bins_of(edges: Floats, values: Values) -> NDArray[np.uint8]:
        bins = np.isnan(values) * np.uint8(len(edges) + 1)
        # With so few edges, this is several times faster than a binary search.
        for edge in edges.astype(np.float32):
            bins += values > edge
        return bins

    def at(self, values: Values) -> Floats:
        return self.heights[self.bins_of(self.edges, values)]


def model_text(intercept: float, curves: Sequence[Steps], features: int) -> str:
    """A model whose raw score is the intercept plus every curve."""
    header: dict[str, Sequence[object]] = {
        "version": ["v4"],
        "num_class": [1],
        "num_tree_per_iteration": [1],
        "label_index": [0],
        "max_feature_idx": [features - 1],
        "objective": ["binary sigmoid:1"],
        "feature_names": [f"Column_{position}" for position in range(features)],
        "feature_infos": ["none"] * features,
    }
    trees = [_tree(None, [intercept], [1])]
    trees += [_tree(each, each.heights.tolist(), (each.counts + 1).tolist()) for each in curves]
    numbered = (f"Tree={number}\n{tree}\n" for number, tree in enumerate(trees))
    return "\n".join([f"tree\n{_lines(header)}", *numbered, "end of trees\n"])


def _tree(steps: Steps | None, heights: list[float], counts: list[int]) -> str:
    """A balanced tree over the bins. A blank goes right at every node, and so to the last.

    Leaves are numbered as LightGBM does it, which the forest relies on: a split leaves its number
    to its left half, and the right half of node `i` gets `i + 1`.
    """
    thresholds = [*steps.edges.tolist(), np.inf] if steps else []
    nodes: list[list[float]] = []
    bins = [0] * len(heights)

    def child(first: int, end: int, leaf: int) -> int:
        if end - first == 1:
            bins[leaf] = first
            return ~leaf
        number, middle = len(nodes), (first + end) // 2
        nodes.append([thresholds[middle - 1], sum(counts[first:end])])
        nodes[number] += [child(first, middle, leaf), child(middle, end, number + 1)]
        return number

    child(0, len(heights), 0)
    names = ("threshold", "internal_count", "left_child", "right_child")
    return _lines(
        {
            "num_leaves": [len(heights)],
            "num_cat": [0],
            "split_feature": [steps.position] * len(nodes) if steps else [],
            "decision_type": [_BLANKS_GO_RIGHT] * len(nodes),
            **{name: [node[i] for node in nodes] for i, name in enumerate(names)},
            "leaf_value": [heights[each] for each in bins],
            "leaf_count": [counts[each] for each in bins],
            "is_linear": [0],
            "shrinkage": [1],
        }
    )


def _lines(fields: Mapping[str, Sequence[object]]) -> str:
    return "".join(f"{name}={' '.join(map(str, values))}\n" for name, values in fields.items())
