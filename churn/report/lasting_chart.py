"""The gap between targets and controls in each month after their list, over all lists."""

from collections.abc import Sequence

import numpy as np

from churn.campaign.follow_up import FollowUp
from churn.campaign.records import LedgerEntry
from churn.intervals import difference_of
from churn.money import titled
from churn.report.charts import Axis, Chart, Line, curves
from churn.report.lasting import followed


def lasting_chart(ledger: Sequence[LedgerEntry]) -> Chart | None:
    lists = list(followed(ledger).values())
    months = list(range(1, max((len(each.months) for each in lists), default=0) + 1))
    if len(months) < 2:
        return None
    spend = lists[0].spend
    gap, low, high, planned = np.array([_pooled(lists, each) for each in months]).T * (
        1 if spend else 100
    )
    lines = [Line("Measured, with its range", months, gap, "dots", spread=(low, high))]
    if not np.isnan(planned).all():
        lines.append(Line("As planned", months, planned))
    lines.append(Line("", [0.5, months[-1] + 0.5], [0, 0], "reference"))
    sentence = (
        "How much more a target spent in that month than a control."
        if spend
        else "How many more of 100 targets are still there than of 100 controls."
    )
    return Chart(
        "What the lists have kept",
        f"{sentence} It allows for who was drawn. Later months hold only the older lists.",
        curves(
            lines,
            Axis("Months after the list", limits=(0.5, months[-1] + 0.5), ticks=months),
            Axis(titled("Extra spend") if spend else "Extra customers in 100"),
        ),
    )


def _pooled(lists: Sequence[FollowUp], ahead: int) -> tuple[float, float, float, float]:
    """The gap with its range, and the planned one, with Mantel and Haenszel's weights."""
    rows = []
    for each in lists:
        if ahead <= len(each.months):
            month = each.months[ahead - 1]
            gap = difference_of(month.targets, month.controls)
            planned, luck = np.nan, 0.0
            if month.expected_targets is not None and month.expected_controls is not None:
                planned = month.expected_gain
                luck = month.expected_targets - month.expected_controls - planned
            weight = 1 / (1 / each.targets + 1 / each.controls)
            rows.append((weight, gap.estimate - luck, gap.low - luck, gap.high - luck, planned))
    weights, gaps, lows, highs, plans = np.array(rows).T
    weights /= weights.sum()
    down, up = (np.linalg.norm(weights * (ends - gaps)) for ends in (lows, highs))
    return (mean := weights @ gaps), mean - down, mean + up, weights @ plans
