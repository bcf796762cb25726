"""Two number columns that changed places under their headings."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from churn.data.contract.columns import standard_ranks
from churn.errors import Finding

_FEWEST, _SAMPLE = 50, 2_000
_MIN_CORRELATION, _MARGIN = 0.7, 0.3
"""The rank correlation needed with the other column's last month, and its lead over its own."""


def swapped(columns: Sequence[str], before: pa.Table, now: pa.Table) -> Iterator[Finding]:
    """The tables hold the same customers row for row.

    Each column has to follow the other, as one alone may just hold the other's previous value.
    """
    if len(now) < _FEWEST or len(columns) < 2:
        return
    old, new = (
        np.array([standard_ranks(table[name][:_SAMPLE]) for name in columns])
        for table in (before, now)
    )
    rho = new @ old.T / old.shape[1]
    follows = (rho > _MIN_CORRELATION) & (rho > rho.diagonal()[:, None] + _MARGIN)
    for one, other in np.argwhere(np.triu(follows & follows.T)):
        yield Finding(
            check="columns_swapped",
            column=columns[one],
            expected="the same measure as in the extract before",
            found=f"what '{columns[other]}' held then, and the other way round",
            remedy="Correct the headings in the export. If it is accepted, nothing is converted.",
            acceptable=True,
        )
