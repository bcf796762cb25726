"""What a campaign means for later training: controls stand in for those who were contacted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn.arrays import Mask
from churn.data.outcomes.sources import has_left
from churn.data.outcomes.timeline import Timeline
from churn.data.outcomes.treatment import treatment_weights
from churn.data.reading.accounts import PERSON, person_keys
from churn.hashing import KEY, Keys, bucket_of, locate
from churn.months import Month, ordinal
from churn.parquet import load_table


def inverse_propensity_weights(keys: Keys, sent: pa.Table, by: str = KEY) -> NDArray[np.float64]:
    """How many customers left alone each one counts as. `by` is the column that holds such keys."""
    drawn, contacted = sent[by].to_numpy(), sent["contacted"].to_numpy()
    untouched = pc.equal(sent["action"], "control").to_numpy() & ~np.isin(drawn, drawn[contacted])
    weights = np.zeros(sent.num_rows)
    weights[untouched] = 1 / sent["control_share"].to_numpy()[untouched]
    order = np.argsort(drawn)
    return np.append(weights[order], 1.0)[locate(keys, drawn[order])]


def ip_weights(
    timeline: Timeline, month: Month, keys: Keys
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How many customers who were left alone each row of that month counts as.

    An offer touches every row whose horizon overlaps its own. Contacted rows count as none, and
    their controls count for them. For those contacted off a later list, the others off that list
    count, so `keys` must be the month's customers or a random sample of them.
    The second array allows only for offers of later months.
    """
    weights, later = treatment_weights(timeline, month, keys), np.ones(len(keys))
    for sent, record in sorted(timeline.sent.items()):
        ahead = ordinal(sent) - ordinal(month)
        if abs(ahead) < timeline.outcome.horizon:
            table = load_table(record)
            by = PERSON if timeline.schema.account and PERSON in table.column_names else KEY
            people = _people(timeline, month, keys) if by == PERSON else keys
            found = inverse_propensity_weights(people, table, by)
            listed = table.filter(pc.not_equal(table["action"], "extra"))
            if ahead > 0 and len(listed) < len(table) and sent in timeline.extracts:
                off_list = ~np.isin(people, listed[by].to_numpy())
                there = _still_there(timeline, sent, keys)
                for group in (off_list & there, off_list & ~there):
                    # Contacts go to those who have stayed so far, so the like of them stand in.
                    if left_alone := weights[group] @ found[group]:
                        found[group] *= weights[group].sum() / left_alone
            weights *= found
            later *= found if ahead > 0 else 1
    return weights, later


def _people(timeline: Timeline, month: Month, keys: Keys) -> Keys:
    account = timeline.schema.account or KEY
    table = timeline.extracts[month].read([account], bucket_of(keys))
    return person_keys(table, account)[locate(keys, table[KEY].to_numpy())]


def _still_there(timeline: Timeline, month: Month, keys: Keys) -> Mask:
    bucket = bucket_of(keys)
    present = timeline.extracts[month].read([], bucket)[KEY].to_numpy()
    return locate(keys, present[~has_left(timeline, month, bucket)]) >= 0
