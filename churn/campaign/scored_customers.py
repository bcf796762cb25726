"""A month's scored customers, as a campaign sees them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.buckets import Bucket
from churn.months import Month
from churn.survival.curves import Survival


class ScoredCustomers(Protocol):
    """It pickles. Keys are unique, except that with no id identical rows share one."""

    @property
    def month(self) -> Month: ...

    @property
    def buckets(self) -> Sequence[Bucket]: ...

    @property
    def account(self) -> str | None:
        """The column that tells which rows are one person's."""

    @property
    def survival(self) -> Survival | None:
        """What draws each customer's curve from `risks`. A snapshot has none."""

    def risks(self, bucket: Bucket) -> pa.Table:
        """In key order: `KEY`, `churn_probability`, `gone` (has left) and `REASONS`."""

    def columns(self, bucket: Bucket, names: Sequence[str]) -> pa.Table:
        """The same rows' `KEY` and extract columns, among which `ID` may be."""

    def details(self, bucket: Bucket, rows: NDArray[np.intp]) -> pa.Table:
        """For the rows at these positions, text: `why_1` to `why_3`, and the carried columns."""
