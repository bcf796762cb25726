"""Every customer's probability and reasons, a bucket at a time."""

import math
from functools import partial

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.arrays import Floats, Mask
from churn.buckets import Bucket, ParallelMap, split
from churn.data.features.panel import Panel
from churn.data.outcomes.sources import has_left
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.schema import LEFT
from churn.files import load_if_there, save
from churn.hashing import KEY
from churn.model.calibration import probability
from churn.parquet import save_table
from churn.scoring.model import Model
from churn.survival.curves import Survival

REASONS = ("reason_1", "reason_2", "reason_3")
_SURVIVAL = "survival.json"
MOST_ROWS, MOST_CELLS = 2**18, 2**23
"""In one bucket."""


def score_all(
    model: Model, timeline: Timeline, pooled: bool, folder: UPath, pmap: ParallelMap
) -> tuple[int, int]:
    """Stores the risks, and gives the number of buckets and of customers who are still there."""
    rows = timeline.extract.profile.rows
    needed = max(rows / MOST_ROWS, rows * (len(model.inputs) + len(model.columns)) / 2 / MOST_CELLS)
    parts = 2 ** math.ceil(math.log2(max(needed, 1)))
    threads = None if parts == 1 else 1
    active = pmap(partial(_store, model, timeline, pooled, folder, threads), split(parts))
    if model.survival:
        save(folder / _SURVIVAL, model.survival)
    return parts, sum(active)


def survival_in(folder: UPath) -> Survival | None:
    """What draws curves from the risks that are stored in that folder."""
    return load_if_there(folder / _SURVIVAL, Survival)


def _store(
    model: Model,
    timeline: Timeline,
    pooled: bool,
    folder: UPath,
    threads: int | None,
    bucket: Bucket,
) -> int:
    panel = model.panel(timeline, timeline.month, bucket)
    log_odds, contributions = model.explain(panel, unlabelled(panel, pooled), threads)
    gone = has_left(timeline, timeline.month, bucket)
    risks = {KEY: panel.keys, "churn_probability": probability(log_odds), "gone": gone}
    risks |= top_reasons(contributions, model.columns)
    save_table(
        risks_file(folder, bucket), pa.table(risks | model.curve_columns(panel, log_odds, threads))
    )
    return int((~gone).sum())


def risks_file(folder: UPath, bucket: Bucket) -> UPath:
    return folder / f"{bucket.first:016x}.parquet"


def unlabelled(panel: Panel, pooled: bool) -> Mask:
    return np.asarray(panel.now[LEFT].is_null().to_numpy() & pooled)


def top_reasons(contributions: Floats, columns: list[str]) -> dict[str, pa.Array]:
    """The columns that raise each row's risk most; null where fewer do. Edits its input."""
    contributions = contributions if columns else np.zeros((len(contributions), 1))
    rows, names = np.arange(len(contributions)), pa.array(columns, pa.string())
    reasons = {}
    for reason in REASONS:
        best = contributions.argmax(axis=1)
        codes = pa.array(best.astype(np.int32), mask=contributions[rows, best] < 1e-6)
        reasons[reason] = pa.DictionaryArray.from_arrays(codes, names)
        contributions[rows, best] = 0
    return reasons
