"""Reading the extracts' columns for a model's held-out rows."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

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
    by_month = np.split(np.arange(len(row_keys)), np.flatnonzero(row_keys[1:] < row_keys[:-1]) + 1)
    frames = []
    for month, positions in zip(months, by_month, strict=False):
        if month in timeline.extracts and len(by_month) == len(months):
            panel, keys = load_panel(timeline, month, bucket, columns), row_keys[positions]
            first = locate(keys, panel.keys)
            # With no id, rows with the same features share a key, and follow one another.
            rows = (first + np.arange(len(keys)) - np.searchsorted(keys, keys))[first >= 0]
            frame = readable(panel.take(rows.clip(max=len(panel) - 1)))
            frames.append(frame.set_axis(positions[first >= 0]))
    return pd.concat(frames) if frames else pd.DataFrame(columns=[*columns], index=np.arange(0))
