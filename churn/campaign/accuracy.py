"""A month's published probabilities against what happened to the customers who were left alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from upath import UPath

from churn.buckets import Bucket, sample
from churn.campaign.records import Accuracy, SegmentResult
from churn.campaign.segments import group_names, in_order, spellings
from churn.data.outcomes.contacts import ip_weights
from churn.data.outcomes.sources import LEAVER, UNKNOWN, outcomes
from churn.data.outcomes.timeline import Timeline
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import auc, log_loss
from churn.hashing import KEY, locate
from churn.months import Month
from churn.parquet import load_table
from churn.scoring.risks import risks_file

MOST_CUSTOMERS = 500_000
"""A month with more customers is sampled."""


def measure(
    timeline: Timeline, month: Month, folder: UPath, buckets: Sequence[Bucket], segment: str | None
) -> Accuracy | None:
    """`folder` and `buckets` are those of the month's stored risks."""
    segment = segment and timeline.schema.column(segment)
    bucket = sample(MOST_CUSTOMERS, timeline.extracts[month].profile.rows)
    parts = [each for each in buckets if each.first <= bucket.last]
    columns = [KEY, "churn_probability"]
    risks = pa.concat_tables(
        load_table(risks_file(folder, each), columns, bucket) for each in parts
    )
    keys, outcome = outcomes(timeline, month, bucket)
    positions = locate(keys, risks[KEY].to_numpy())
    weight, _ = ip_weights(timeline, month, keys)
    rows = np.flatnonzero((outcome != UNKNOWN) & (positions >= 0) & (weight > 0))
    if not len(rows):
        return None
    risk = risks["churn_probability"].to_numpy()[positions[rows]]
    known = LabelledScores(risk, outcome[rows] == LEAVER, weight[rows], keys[rows])
    ranked = known.ranked
    top = np.cumsum(ranked.ip_weight) - ranked.ip_weight < ranked.ip_weight.sum() / 10
    top_predicted, top_actual = _rates(ranked, top)
    predicted, actual = _rates(known, np.ones(len(known), bool))
    segments: tuple[SegmentResult, ...] = ()
    if segment:
        column = timeline.extracts[month].read([segment], bucket)[segment]
        segments = by_segment(column.take(rows), known)
    return Accuracy(
        customers=round(known.ip_weight.sum()),
        predicted_churn=predicted,
        actual_churn=actual,
        top_decile_predicted=top_predicted,
        top_decile_actual=top_actual,
        auc=auc(known.left, risk, known.ip_weight) if 0 < actual < 1 else None,
        log_loss=log_loss(known.left, risk, known.ip_weight),
        segments=segments,
    )


def _rates(known: LabelledScores, rows: np.ndarray) -> tuple[float, float]:
    """Predicted and actual churn."""
    both = np.stack([known.probability[rows], known.left[rows]])
    predicted, actual = np.average(both, axis=1, weights=known.ip_weight[rows]).round(6)
    return predicted, actual


def by_segment(segments: pa.ChunkedArray, known: LabelledScores) -> tuple[SegmentResult, ...]:
    coded = spellings(segments).combine_chunks().dictionary_encode()
    texts, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    counts = Counter(dict(zip(texts, np.bincount(codes).tolist(), strict=True)))
    names = group_names(counts)
    sizes = Counter[str]()
    for text, count in counts.items():
        sizes[names[text]] += count
    results = []
    for name in in_order(sizes):
        members = np.array([names[text] == name for text in texts])[codes]
        predicted, actual = _rates(known, members)
        customers = round(known.ip_weight[members].sum())
        results.append(
            SegmentResult(
                name=name, customers=customers, predicted_churn=predicted, actual_churn=actual
            )
        )
    return tuple(results)
