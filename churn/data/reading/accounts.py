"""Which rows belong to one person."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.hashing import KEY, Keys, keys_of, mix
from churn.ids import MIXED_CASE, loose
from churn.spelling import NO_ANSWER

PERSON = "#person"
"""uint64: a table's `person_keys`."""


def person_keys(table: pa.Table, account: str | None) -> Keys:
    """The key of each row's account or, where it has none, the row's own."""
    keys: Keys = table[KEY].to_numpy()
    if account is None:
        return keys
    names = table[account].cast(pa.string()).fill_null("")
    no_answer = pc.is_in(pc.utf8_lower(names), pa.array(NO_ANSWER))
    # In a code of mixed case, as Salesforce's are, the case tells accounts apart.
    coded = pc.and_(*(pc.match_substring_regex(names, each) for each in (r"\d", MIXED_CASE)))
    names = pc.if_else(coded, names, loose(names))
    # Mixed again, so that account 123 is not subscription 123.
    return np.where(pc.or_(no_answer, pc.equal(names, "")), keys, mix(keys_of(names)))
