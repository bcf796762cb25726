"""Reading the extracts' columns for a model's held-out rows."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from churn.buckets import Bucket
from churn.data.features.panel import Panel, load_panel
from churn.data.outcomes.timeline import Timeline
from churn.hashing import Keys, locate
from churn.months import Month


def heldout_columns(
    timeline: Timeline,
    months: Sequence[Month],
    row_keys: Keys,
    columns: Sequence[str],
    readable: Callable[[Panel], pd.DataFrame],
    most: int | None = None,
) -> pd.DataFrame:
    """Indexed by position among the held-out rows. Those that no extract still has are left out.

    With `most`, a random sample of that many.
    """
    bucket = Bucket(last=int(np.sort(row_keys)[:most].max(initial=0)))
    frames = []
    for month, positions in by_month(months, row_keys).items():
        if month in timeline.extracts:
            panel = load_panel(timeline, month, bucket, columns)
            rows = rows_in(panel, row_keys[positions])
            frames.append(readable(panel.take(rows[rows >= 0])).set_axis(positions[rows >= 0]))
    return pd.concat(frames) if frames else pd.DataFrame(columns=[*columns], index=np.arange(0))


def by_month(months: Sequence[Month], row_keys: Keys) -> dict[Month, NDArray[np.intp]]:
    """Each month's positions among the held-out rows; nothing if they cannot be told apart."""
    parts = np.split(np.arange(len(row_keys)), np.flatnonzero(row_keys[1:] < row_keys[:-1]) + 1)
    return dict(zip(months, parts, strict=True)) if len(parts) == len(months) else {}


def rows_in(panel: Panel, keys: Keys) -> NDArray[np.intp]:
    """The row of each of these sorted keys, or -1."""
    first = locate(keys, panel.keys)
    # With no id, rows with the same features share a key, and follow one another.
    rows = first + np.arange(len(keys)) - np.searchsorted(keys, keys)
    return np.where(first < 0, -1, rows.clip(max=len(panel) - 1))
