"""Which rows to learn from, and in what order. Hashes decide both, never the file's order."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from churn.hashing import draw, mix
from churn.model.examples import Examples

_DOWNSAMPLE_ABOVE = 40_000
_COMMON_PER_RARE = 4
_ENOUGH_COMMON = 120_000


@dataclass(frozen=True)
class Sample:
    examples: Examples
    """In a fixed order. Where one row in four is kept, its `ip_weight` is multiplied by four."""
    offset: float
    """Added to log-odds learnt from these rows, it undoes the downsampling."""


def sample_of(examples: Examples, most: int | None = None) -> Sample:
    """Downsamples the commoner outcome of a large file, then keeps about `most` rows.

    Beyond a few stayers for each leaver, more of them cost time and teach little.
    """
    leavers = int(examples.left.sum())
    rare, common = sorted((leavers, len(examples) - leavers))
    wanted = max(min(_COMMON_PER_RARE * rare, _ENOUGH_COMMON), rare, _DOWNSAMPLE_ABOVE - rare)
    kept = min(common, wanted)
    kept_share = kept / common if common else 1.0
    share = min(1.0, most / max(rare + kept, 1)) if most else 1.0
    stayers_are_common = leavers == rare
    chance = np.where(examples.left == stayers_are_common, 1.0, kept_share)
    rows = np.flatnonzero(draw(examples.keys, "learn") < chance * share)
    weighted = replace(examples, ip_weight=examples.ip_weight / chance)
    offset = float(np.log(kept_share)) * (1 if stayers_are_common else -1)
    return Sample(weighted.take(_in_order(examples, rows)), offset)


def _in_order(examples: Examples, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Sorts by key, and rows that share a key by a hash of their contents."""
    content = examples.keys[rows]
    if len(np.unique(content)) < len(rows):
        for values in (*examples.inputs.values(), examples.left, examples.weight):
            content = mix(content ^ values[rows].astype(np.float32).view(np.uint32))
        content = mix(content ^ examples.ip_weight[rows].astype(np.float64).view(np.uint64))
    return rows[np.lexsort((content, examples.keys[rows]))]
