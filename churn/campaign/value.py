"""Each customer's value: what is gained by keeping them."""

from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from churn.buckets import Bucket, ParallelMap
from churn.campaign.records import Terms
from churn.campaign.scored_customers import ScoredCustomers
from churn.errors import UsageError

SNAPSHOT_MONTHS = 12
"""The period that a snapshot's leavers are taken to have left in."""


def lifetime(terms: Terms, mean_risk: float, leavers_risk: float) -> float:
    """The discounted months of margin that saving a customer adds.

    For one period a saved customer has the mean risk of those about to leave, and after it the mean
    risk of everyone. Using their own risk for life would give the riskiest almost no value.
    """
    period = SNAPSHOT_MONTHS if terms.snapshot else terms.horizon
    months = np.arange(terms.settings.lifetime_cap_months)
    first = np.minimum(months, period)  # The months that fall within the first period.
    there = (1 - leavers_risk) ** (first / period) * (1 - mean_risk) ** ((months - first) / period)
    return float(there @ (1 + terms.settings.discount_rate) ** (-(months + 1) / 12))


def lifetime_in(scored: ScoredCustomers, terms: Terms, pmap: ParallelMap) -> float | None:
    """The lifetime at these customers' risks; None unless value comes from revenue."""
    if terms.value_column or not terms.revenue_column:
        return None
    count, risks, squares = np.sum(pmap(partial(_moments, scored, terms), scored.buckets), axis=0)
    months = lifetime(terms, risks / count, squares / risks) if risks else lifetime(terms, 0, 0)
    # Rounded, so that the order of summing changes nobody's value.
    return round(months, 2)


def _moments(scored: ScoredCustomers, terms: Terms, bucket: Bucket) -> tuple[int, float, float]:
    table = scored.risks(bucket)
    risk = table["churn_probability"].to_numpy()
    if not terms.snapshot:  # A snapshot's churn rate is that of the whole file.
        risk = risk[~table["gone"].to_numpy()]
    return len(risk), risk.sum(), np.square(risk).sum()


def values_in(
    columns: pa.Table, terms: Terms, months: float | None
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each row's value, and whether it is known. A blank or negative one counts as 0."""
    name = terms.own_values
    if not name:
        rows = columns.num_rows
        return np.full(rows, float(terms.settings.customer_value)), np.ones(rows, np.bool_)
    kind = columns[name].type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        setting = "value" if terms.value_column else "monthly_revenue"
        raise UsageError(
            f"columns.{setting} is '{name}', which does not hold numbers. "
            "Name another column, or set its kind to number in columns.kinds."
        )
    amounts = columns[name].cast(pa.float64()).to_numpy()
    known = np.isfinite(amounts) & (amounts >= 0)
    factor = 1.0 if months is None else terms.settings.margin * months
    return np.where(known, amounts, 0) * factor, known
