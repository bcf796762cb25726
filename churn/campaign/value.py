"""Each customer's value: what is gained by keeping them."""

from functools import partial

import numpy as np
import pyarrow as pa

from churn.arrays import Floats, Mask
from churn.buckets import Bucket, ParallelMap
from churn.campaign.follow_up import relative_std
from churn.campaign.records import Terms
from churn.campaign.scored_customers import ScoredCustomers
from churn.data.tables.records import REVENUE
from churn.errors import UsageError
from churn.months import Month
from churn.survival.curves import Curves, Survival
from churn.survival.spend import Spend, Spending

SNAPSHOT_MONTHS = 12
"""The period that a snapshot's leavers are taken to have left in."""
_TYPICAL = 20_000
"""The customers over whom a lifetime is averaged, to be shown."""
_UNSEEN_STD, _UNFOLLOWED_STD = 0.07, 0.25
"""The relative standard error of saved customers' lifetimes: at best, and more with no history."""
_SPEND_STD = 0.25
"""In place of the first, for what a save adds to the spend of a shop's customer."""


def discounts(terms: Terms) -> Floats:
    """What 1 is worth today, at the end of each month up to the cap."""
    months = np.arange(1, terms.settings.lifetime_cap_months + 1)
    return np.asarray((1 + terms.settings.discount_rate) ** (-months / 12))


def spend_for(survival: Survival, terms: Terms) -> Spend | None:
    """A shop's forecasts of spend, unless the settings name other revenue than its orders'."""
    return survival.spend if terms.revenue_column == REVENUE else None


def own_lifetimes(curves: Curves | Spending, terms: Terms) -> Floats:
    """The discounted months of margin that saving each customer adds or, in a shop, the spend."""
    factors, total = discounts(terms).astype(np.float32), np.zeros(len(curves.table), np.float32)
    relapse = terms.relapse.hazard.estimate if terms.relapse else 0
    for factor, gained in zip(factors, curves.gained(len(factors), relapse), strict=True):
        total += factor * gained
    return total.astype(np.float64).round(3)


def expected_months(scored: ScoredCustomers, risks: pa.Table, terms: Terms) -> pa.Array:
    """How long each stays if left alone, up to the cap. Null with no curves, or once gone."""
    if not scored.survival:
        return pa.nulls(len(risks), pa.float64())
    curves = Curves(scored.survival, scored.month, risks)
    months = np.asarray(sum(curves.alone(terms.settings.lifetime_cap_months)), np.float64)
    return pa.array(months.round(2), mask=risks["gone"].to_numpy())


def lifetime(terms: Terms, mean_risk: float, leavers_risk: float) -> float:
    """One lifetime for all, where there are no curves, as in a snapshot.

    For one period a saved customer has the mean risk of those about to leave, and after it the mean
    risk of everyone. Using their own risk for life would give the riskiest almost no value.
    """
    period = SNAPSHOT_MONTHS if terms.snapshot else terms.horizon
    months = np.arange(terms.settings.lifetime_cap_months)
    first = np.minimum(months, period)  # The months that fall within the first period.
    there = (1 - leavers_risk) ** (first / period) * (1 - mean_risk) ** ((months - first) / period)
    return float(there @ discounts(terms))


def lifetime_in(scored: ScoredCustomers, terms: Terms, pmap: ParallelMap) -> float | None:
    """That of a typical saved customer; None unless value comes from revenue."""
    if terms.value_column or not terms.revenue_column:
        return None
    if scored.survival:
        some = scored.risks(scored.buckets[0])[:_TYPICAL]
        weight = some["churn_probability"].to_numpy() * ~some["gone"].to_numpy()
        if spend := spend_for(scored.survival, terms):
            revenue = scored.columns(scored.buckets[0], [REVENUE])[REVENUE][:_TYPICAL].to_numpy()
            added = own_lifetimes(Spending(spend, scored.month, some), terms)
            return round(float(added @ weight / (revenue @ weight or 1)), 2)
        own = own_lifetimes(Curves(scored.survival, scored.month, some), terms)
        return round(float(own @ weight / (weight.sum() or 1)), 2)
    count, risks, squares = np.sum(pmap(partial(_moments, scored, terms), scored.buckets), axis=0)
    months = lifetime(terms, risks / count, squares / risks) if risks else lifetime(terms, 0, 0)
    # Rounded, so that the order of summing changes nobody's value.
    return round(months * terms.worth, 2)


def _moments(scored: ScoredCustomers, terms: Terms, bucket: Bucket) -> tuple[int, float, float]:
    table = scored.risks(bucket)
    risk = table["churn_probability"].to_numpy()
    if not terms.snapshot:  # A snapshot's churn rate is that of the whole file.
        risk = risk[~table["gone"].to_numpy()]
    return len(risk), risk.sum(), np.square(risk).sum()


def values_of(
    scored: ScoredCustomers, risks: pa.Table, columns: pa.Table, terms: Terms, typical: float | None
) -> tuple[Floats, Mask]:
    """`values_in` for a bucket's rows, each by their own curve. `typical` is `lifetime_in`."""
    if typical is None or not scored.survival:
        return values_in(columns, terms, typical)
    return forecast_values(scored.survival, scored.month, risks, columns, terms)


def forecast_values(
    survival: Survival, month: Month, risks: pa.Table, columns: pa.Table, terms: Terms
) -> tuple[Floats, Mask]:
    """`values_in` where value comes from revenue, by each customer's own curve or spend."""
    if spend := spend_for(survival, terms):
        added = own_lifetimes(Spending(spend, month, risks), terms)
        return terms.settings.margin * added, np.ones(len(added), np.bool_)
    return values_in(columns, terms, own_lifetimes(Curves(survival, month, risks), terms))


def values_in(
    columns: pa.Table, terms: Terms, months: Floats | float | None
) -> tuple[Floats, Mask]:
    """Each row's value, and whether it is known. `months` of margin turn revenue into value."""
    if not (name := terms.own_values):
        rows = columns.num_rows
        return np.full(rows, terms.settings.customer_value * terms.worth), np.ones(rows, np.bool_)
    amounts, known = amounts_in(columns, name, "value" if terms.value_column else "monthly_revenue")
    return amounts * (terms.worth if months is None else terms.settings.margin * months), known


def amounts_in(columns: pa.Table, name: str, setting: str) -> tuple[Floats, Mask]:
    """A column of money, and where it is known. A blank or negative amount counts as 0."""
    kind = columns[name].type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        raise UsageError(
            f"columns.{setting} is '{name}', which does not hold numbers. "
            "Name another column, or set its kind to number in columns.kinds."
        )
    amounts = columns[name].cast(pa.float64()).to_numpy()
    known = np.isfinite(amounts) & (amounts >= 0)
    return np.where(known, amounts, 0), known


def forecast_std(
    scored: ScoredCustomers, terms: Terms, risk: Floats, gain: Floats, saved: Floats, value: Floats
) -> float:
    """The standard deviation of a list's profit that comes from forecasting churn and lifetimes.

    For each target, `gain` is the slope of profit in their risk, and `saved` the chance of a save.
    """
    if not (survival := scored.survival):
        return 0.0
    variance = (
        survival.risk_level.covariance_of(scored.month)[0, 0] * (risk * (1 - risk) @ gain) ** 2
    )
    if terms.relapse:
        variance += (relative_std(terms.relapse.worth) * (saved @ value)) ** 2
    if terms.revenue_column and not terms.value_column:
        unfollowed = _UNFOLLOWED_STD / (1 + survival.months_followed / 3)
        unseen = _SPEND_STD if spend_for(survival, terms) else _UNSEEN_STD
        variance += (unseen**2 + unfollowed**2) * (saved @ value) ** 2
        # One customer's lifetime is about as uncertain as it is long.
        variance += np.abs(saved) @ value**2
    return float(np.sqrt(variance))
