"""Which way each row goes at each distinct split of a forest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from churn.model.kernel.blocks import BLOCK, kernel
from churn.model.kernel.trees import ZERO, Rule, Split

_NO_CODE = 2.0**31 - 1


class Splits(NamedTuple):
    """Distinct splits, sorted by column. Split `i` has `words[starts[i]:starts[i + 1]]`."""

    column: NDArray[np.uint32]
    rule: NDArray[np.uint8]
    threshold: NDArray[np.float64]
    starts: NDArray[np.uint32]
    words: NDArray[np.uint32]


def pack(splits: Sequence[Split], column_of: Mapping[int, int]) -> Splits:
    """Sorted splits as arrays."""
    return Splits(
        np.array([column_of[split.feature] for split in splits], np.uint32),
        np.array([split.rule for split in splits], np.uint8),
        np.array([split.threshold for split in splits], np.float64),
        # A last, empty word answers for all the codes beyond a split's own.
        np.cumsum([0, *(len(split.words) + 1 for split in splits)], dtype=np.uint32),
        np.array([word for split in splits for word in (*split.words, 0)], np.uint32),
    )


@kernel
def decide(
    splits: Splits,
    values: NDArray[np.float64],
    codes: NDArray[np.uint32],
    goes_left: NDArray[np.uint8],
) -> None:
    """Fills `goes_left[split, row]` from a block's `values[column, row]`. `codes` is scratch."""
    columns, rules, thresholds, starts, words = splits
    coded = -1
    for split in range(len(columns)):
        column, rule, threshold = columns[split], rules[split], thresholds[split]
        if rule == Rule.BLANK_RIGHT:
            for row in range(BLOCK):
                goes_left[split, row] = values[column, row] <= threshold
        elif rule == Rule.BLANK_LEFT:
            for row in range(BLOCK):
                goes_left[split, row] = not values[column, row] > threshold
        elif rule != Rule.CATEGORY:
            default = rule == Rule.BLANK_AND_ZERO_LEFT
            for row in range(BLOCK):
                value = values[column, row]
                goes_left[split, row] = value <= threshold if abs(value) > ZERO else default
        else:
            if coded != column:
                coded = column
                for row in range(BLOCK):
                    value = values[column, row]
                    # LightGBM truncates towards zero, so -0.5 is code 0.
                    codes[row] = np.int32(value if (value > -1) & (value < _NO_CODE) else _NO_CODE)
            first, last = starts[split], starts[split + 1] - 1
            if last - first == 1:
                word = words[first]
                for row in range(BLOCK):
                    code = codes[row]
                    goes_left[split, row] = (code < 32) & (word & np.uint32(1 << (code & 31)) != 0)
            else:
                for row in range(BLOCK):
                    place = first + (codes[row] >> 5)
                    word = words[np.uint32(place if place < last else last)]
                    goes_left[split, row] = (word >> (codes[row] & 31)) & 1
