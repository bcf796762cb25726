"""Whether a table's amounts have changed their unit, as from euros to cents."""

from collections.abc import Mapping
from statistics import median

from churn.data.tables.days import month_from, ordinals
from churn.data.tables.stored import Rows, sample_of
from churn.errors import Finding
from churn.months import Month

_SAMPLE = 200_000
_FEWEST = 5
_JUMP = 20
"""No season moves the median so far, and a change to or from cents moves it five times as far."""


def monthly_medians(rows: Rows) -> dict[Month, float]:
    """Of the positive amounts, in each month that has a few."""
    frame = rows.plain(sample_of(rows, _SAMPLE)).select(["day", "amount"]).to_pandas()
    paid = frame[frame["amount"] > 0]
    found = paid["amount"].groupby(ordinals(paid["day"])).agg(["median", "size"])
    found = found[found["size"] >= _FEWEST]
    return dict(zip(map(month_from, found.index), found["median"].tolist(), strict=True))


def unit_changed(
    column: str | None, before: Mapping[Month, float], now: Mapping[Month, float]
) -> Finding | None:
    """Each month is held against what it was before, and a new one against the last year."""
    if not before:
        return None
    recent = median(before[month] for month in sorted(before)[-12:])
    for month, amount in sorted(now.items()):
        usual = before.get(month, recent)
        if max(amount / usual, usual / amount) >= _JUMP:
            return Finding(
                check="unit_changed",
                column=column,
                expected=f"amounts of about {usual:,.2f}, as before",
                found=f"about {amount:,.2f} in {month}",
                remedy="Export them in the same unit as before.",
                acceptable=True,
            )
    return None
