"""Which rows to learn from, and in what order: by hashes, so that the file's order is nothing."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from churn.hashing import draw, mix
from churn.model.examples import Examples

_THIN_ABOVE = 40_000
_COMMON_PER_RARE = 4
_PLENTY = 120_000


@dataclass(frozen=True)
class Sample:
    examples: Examples
    """In a fixed order. A kept row's `ip_weight` covers the rows thinned out beside it."""
    offset: float
    """Added to log-odds learnt from these rows, it undoes the thinning."""


def sample_of(examples: Examples, most: int | None = None) -> Sample:
    """Thins the commoner outcome of a large file, then keeps about `most` rows.

    Beyond a few stayers for each leaver, more of them cost time and teach little.
    """
    leavers = int(examples.left.sum())
    rare, common = sorted((leavers, len(examples) - leavers))
    wanted = max(min(_COMMON_PER_RARE * rare, _PLENTY), rare, _THIN_ABOVE - rare)
    kept = min(common, wanted)
    thinning = kept / common if common else 1.0
    share = min(1.0, most / max(rare + kept, 1)) if most else 1.0
    stayers_are_common = leavers == rare
    chance = np.where(examples.left == stayers_are_common, 1.0, thinning)
    rows = np.flatnonzero(draw(examples.keys, "learn") < chance * share)
    weighted = replace(examples, ip_weight=examples.ip_weight / chance)
    offset = float(np.log(thinning)) * (1 if stayers_are_common else -1)
    return Sample(weighted.take(_in_order(examples, rows)), offset)


def _in_order(examples: Examples, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Rows that share a key are told apart by all that they hold."""
    content = examples.keys[rows]
    if len(np.unique(content)) < len(rows):
        for values in (*examples.inputs.values(), examples.left, examples.weight):
            content = mix(content ^ values[rows].astype(np.float32).view(np.uint32))
        content = mix(content ^ examples.ip_weight[rows].astype(np.float64).view(np.uint64))
    return rows[np.lexsort((content, examples.keys[rows]))]
