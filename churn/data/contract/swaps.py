"""Two number columns that changed places under their headings."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from churn.data.contract.columns import standard_ranks
from churn.errors import Finding

_FEWEST, _ENOUGH = 50, 2_000
_ALIKE, _CLEARLY = 0.7, 0.3
"""Rank correlations: with the other column a month ago, and how far above that with itself."""


def swapped(columns: Sequence[str], before: pa.Table, now: pa.Table) -> Iterator[Finding]:
    """The tables hold the same customers row for row.

    Each column has to follow the other, as one alone may just hold the other's previous value.
    """
    if len(now) < _FEWEST or len(columns) < 2:
        return
    old, new = (
        np.array([standard_ranks(table[name][:_ENOUGH]) for name in columns])
        for table in (before, now)
    )
    alike = new @ old.T / old.shape[1]
    follows = (alike > _ALIKE) & (alike > alike.diagonal()[:, None] + _CLEARLY)
    for one, other in np.argwhere(np.triu(follows & follows.T)):
        yield Finding(
            check="columns_swapped",
            column=columns[one],
            expected="the same measure as in the extract before",
            found=f"what '{columns[other]}' held then, and the other way round",
            remedy="Mend the headings in the export. If it is accepted, nothing is converted.",
            acceptable=True,
        )
