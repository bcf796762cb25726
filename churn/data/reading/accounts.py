"""Which rows belong to one person."""

import numpy as np
import pyarrow as pa

from churn.hashing import KEY, Keys, mix
from churn.ids import loose_keys

PERSON = "#person"
"""uint64: a table's `person_keys`."""


def person_keys(table: pa.Table, account: str | None) -> Keys:
    """The key of each row's account or, where it has none, the row's own."""
    keys: Keys = table[KEY].to_numpy()
    if account is None:
        return keys
    # Mixed again, so that account 123 is not subscription 123.
    return np.where(table[account].is_valid(), mix(loose_keys(table[account])), keys)
