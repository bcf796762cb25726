"""The arms in `columns.treatment`: one file from a campaign, whose label is the outcome."""

import numpy as np
import pyarrow as pa

from churn.arrays import Floats
from churn.data.outcomes.sources import source_of
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.answers import meaning
from churn.errors import UsageError
from churn.hashing import KEY, Keys, bucket_of, locate
from churn.months import Month
from churn.settings import CONTROL


def holds_arms(timeline: Timeline, month: Month) -> bool:
    """Whether that month's extract names arms, and has their outcome in its label."""
    column, extract = timeline.schema.treatment, timeline.extracts.get(month)
    if not (column and extract and extract.profile.columns[column].filled):
        return False
    return timeline.snapshot or source_of(timeline.outcome).labels_later


def arms_in_column(timeline: Timeline, cells: pa.ChunkedArray) -> pa.Array:
    """Each row's arm in one spelling, or `CONTROL`. A blank took no part, and stays null."""
    schema, coded = timeline.schema, cells.cast(pa.string()).combine_chunks().dictionary_encode()
    texts = coded.dictionary.to_pylist()
    names = {meaning(text): text.strip() for text in sorted(texts, reverse=True)}
    if texts and meaning(schema.control or "") not in names:
        raise UsageError(
            f"columns.control is '{schema.control}', which nobody has in '{schema.treatment}'. "
            "Give that column's value for those who were held out."
        )
    names[meaning(schema.control or "")] = CONTROL
    return pa.array([names[meaning(text)] for text in texts], pa.string()).take(coded.indices)


def treatment_weights(timeline: Timeline, month: Month, keys: Keys) -> Floats:
    """How many customers left alone each row counts as: the controls count for the treated."""
    if not (column := timeline.schema.treatment) or not holds_arms(timeline, month):
        return np.ones(len(keys))
    table = timeline.extracts[month].read([column], bucket_of(keys))
    if len(table) != len(keys):  # Rows with no id can share a key, but are never asked for singly.
        table = table.take(locate(keys, table[KEY].to_numpy()))
    arms = arms_in_column(timeline, table[column]).to_numpy(zero_copy_only=False)
    took_part, control = np.asarray(table[column].is_valid()), arms == CONTROL
    return np.asarray(~took_part + control * took_part.sum() / max(control.sum(), 1))
