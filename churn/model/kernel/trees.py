"""LightGBM's model text, read without LightGBM."""

import math
from enum import IntEnum
from typing import NamedTuple

ZERO = 1.0000000180025095e-35
"""LightGBM reads any value this close to 0 as 0."""

# The bits of LightGBM's `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


class Rule(IntEnum):
    """What a split reads, and where it sends missing values."""

    BLANK_RIGHT = 0
    BLANK_LEFT = 1
    BLANK_AND_ZERO_RIGHT = 2
    BLANK_AND_ZERO_LEFT = 3
    CATEGORY = 4


class Split(NamedTuple):
    """Sends left a number up to `threshold`, or a code whose bit is set in the 32-bit `words`."""

    feature: int
    rule: Rule
    threshold: float = 0.0
    words: tuple[int, ...] = ()


class Tree(NamedTuple):
    """Nodes follow their parents. A child is the number of a node, or `~` that of a leaf."""

    splits: list[Split]
    left: list[int]
    right: list[int]
    node_counts: list[int]
    leaf_counts: list[int]
    values: list[float]

    def rows(self, child: int) -> int:
        """The training rows that reached a node or leaf."""
        return self.node_counts[child] if child >= 0 else self.leaf_counts[~child]

    def mean(self) -> float:
        """The tree's mean value over its training rows."""
        if not self.splits:
            return self.values[0]
        leaves = zip(self.leaf_counts, self.values, strict=True)
        return sum(count * value for count, value in leaves) / self.node_counts[0]


def parse(model: str, weight: float) -> tuple[int, list[Tree]]:
    """The model's number of features, and its trees with their values multiplied by `weight`."""
    header, *trees = map(_fields, model.partition("\nend of trees")[0].split("\nTree="))
    if (
        header["num_tree_per_iteration"] != "1"
        or "average_output" in header
        or any(tree["is_linear"] != "0" for tree in trees)
    ):
        raise ValueError("A forest takes boosted trees with one output and constant leaves.")
    return int(header["max_feature_idx"]) + 1, [_tree(tree, weight) for tree in trees]


def _fields(section: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in section.splitlines())


def _tree(fields: dict[str, str], weight: float) -> Tree:
    def integers(name: str) -> list[int]:
        return list(map(int, fields.get(name, "").split()))

    bounds, words = integers("cat_boundaries"), integers("cat_threshold")

    def split(feature: int, decision: int, threshold: str) -> Split:
        if decision & _CATEGORICAL:
            first, end = bounds[int(threshold) : int(threshold) + 2]
            return Split(feature, Rule.CATEGORY, words=tuple(words[first:end]))
        return _numeric(feature, decision, float(threshold))

    thresholds = fields["threshold"].split()
    return Tree(
        splits=list(map(split, integers("split_feature"), integers("decision_type"), thresholds)),
        left=integers("left_child"),
        right=integers("right_child"),
        node_counts=integers("internal_count"),
        leaf_counts=integers("leaf_count"),
        values=[weight * float(value) for value in fields["leaf_value"].split()],
    )


def _numeric(feature: int, decision: int, threshold: float) -> Split:
    if abs(threshold) <= ZERO:
        # Keeps all the values that count as 0 on the side of 0, with no test for each value.
        threshold = ZERO if threshold >= 0 else math.nextafter(-ZERO, -math.inf)
    left = decision & _DEFAULT_LEFT
    if decision & _ZERO_IS_MISSING:
        rule = Rule.BLANK_AND_ZERO_LEFT if left else Rule.BLANK_AND_ZERO_RIGHT
    elif decision & _NAN_IS_MISSING:
        rule = Rule.BLANK_LEFT if left else Rule.BLANK_RIGHT
    else:
        # A feature that had no blanks in training reads them as 0.
        rule = Rule.BLANK_LEFT if threshold >= 0 else Rule.BLANK_RIGHT
    return Split(feature, rule, threshold)
