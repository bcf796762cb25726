"""Which rows belong to one person."""

import numpy as np
import pyarrow as pa

from churn.chance import Keys
from churn.ids import loose_keys
from churn.reading.schema import KEY


def person_keys(table: pa.Table, account: str | None) -> Keys:
    """The key of each row's account or, where it has none, the row's own."""
    keys: Keys = table[KEY].to_numpy()
    if account is None:
        return keys
    return np.where(table[account].is_valid(), loose_keys(table[account]), keys)
