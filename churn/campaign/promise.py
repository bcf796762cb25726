"""What a list should cost and earn."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.campaign.candidates import BucketStats, Candidates
from churn.campaign.records import CurvePoint, Plan, SegmentPlan, Terms
from churn.campaign.segments import segment_plans, sums_by_spelling
from churn.evaluation.records import SMALLEST
from churn.intervals import Z95
from churn.record import Interval


def promise(
    terms: Terms,
    table: pa.Table,
    candidates: Candidates,
    stats: Sequence[BucketStats],
    limited_by: str | None,
    lifetime: float | None,
) -> Plan:
    targets = table.filter(pc.equal(table["action"], "target"))
    risk, profit = targets["churn_probability"].to_numpy(), _profit(targets, terms)
    economics = terms.economics(_mean_value(stats, terms))
    leave_anyway = risk.sum() * (1 - economics.save_rate)
    highest_cost = len(targets) * economics.cost_per_target
    return Plan(
        terms=terms,
        targets=len(targets),
        controls=len(table) - len(targets),
        expected_profit=profit.estimate,
        profit_range=profit,
        expected_cost=highest_cost - leave_anyway * economics.incentive,
        highest_cost=highest_cost,
        expected_saves=risk.sum() * economics.save_rate,
        profit_by_risk=candidates.profit_by_risk(len(targets))
        if terms.own_values
        else profit.estimate,
        mean_value=economics.value,
        break_even=economics.break_even,
        limited_by=limited_by,
        suppressed=dict(sorted(sum((each.suppressed for each in stats), Counter()).items())),
        curve=_curve(candidates, targets),
        segments=_segments(stats, targets) if terms.segment_column else (),
        lifetime_months=lifetime,
        unvalued=sum(each.unvalued for each in stats),
    )


def _mean_value(stats: Sequence[BucketStats], terms: Terms) -> float:
    """Among those still there whose value is known."""
    if not terms.own_values:
        return terms.settings.customer_value
    valued = sum(each.valued for each in stats)
    return round(sum(each.total_value for each in stats) / max(valued, 1), 6)


def _segments(stats: Sequence[BucketStats], targets: pa.Table) -> tuple[SegmentPlan, ...]:
    profits = sums_by_spelling(targets["segment"], targets["expected_profit"])
    return segment_plans([each.segments for each in stats], profits)


def _profit(targets: pa.Table, terms: Terms) -> Interval:
    """The expected profit. Its interval combines the save rate's with chance in who leaves."""
    risk, value = targets["churn_probability"].to_numpy(), targets["value"].to_numpy()
    economics, rate = terms.economics(0), terms.save_rate
    chance = Z95 * math.sqrt(max(economics.profit_variance(risk, value).sum(), 0))
    per_unit_rate = np.sum(risk * (value - economics.incentive))
    down, up = sorted((end - rate.estimate) * per_unit_rate for end in (rate.low, rate.high))
    profit = float(targets["expected_profit"].to_numpy().sum())
    # A few large customers make profit far from normal, so the ends are kept to what can happen.
    least = -len(targets) * economics.cost_per_target
    most = np.maximum(value - economics.incentive, 0).sum() - len(targets) * economics.contact_cost
    return Interval(
        estimate=profit,
        low=max(profit - math.hypot(down, chance), least),
        high=min(profit + math.hypot(up, chance), most),
    )


def _curve(candidates: Candidates, targets: pa.Table) -> tuple[CurvePoint, ...]:
    """From no contact to every candidate, with a point at the list's end."""
    points = {int(contacts): tuple(sums) for contacts, *sums in candidates.running_sums()}
    risk = targets["churn_probability"].to_numpy()
    points |= {0: (0, 0), len(risk): (risk.sum(), risk @ targets["value"].to_numpy())}
    kept = [0]
    for size in sorted(points)[1:]:
        if size == len(risk) or min(size - kept[-1], abs(size - len(risk))) >= SMALLEST:
            kept.append(size)
    return tuple(
        CurvePoint(contacts=n, leavers=round(points[n][0], 5), value_at_risk=round(points[n][1], 2))
        for n in kept
    )
