"""What a list should cost and earn."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn.arrays import Floats
from churn.campaign.candidates import BucketStats, Candidates
from churn.campaign.list_columns import TERMS
from churn.campaign.offer_records import OfferPlan
from churn.campaign.records import CurvePoint, OfferTerms, Plan, SegmentPlan, Terms
from churn.campaign.scored_customers import ScoredCustomers
from churn.campaign.segments import segment_plans, sums_by_spelling
from churn.campaign.value import forecast_std
from churn.economics import profit_variance
from churn.evaluation.records import SMALLEST
from churn.intervals import Z95
from churn.record import Interval

_START = CurvePoint(contacts=0, leavers=0, value_at_risk=0)


def promise(
    scored: ScoredCustomers,
    terms: Terms,
    table: pa.Table,
    candidates: Candidates,
    stats: Sequence[BucketStats],
    limited_by: str | None,
    lifetime: float | None,
) -> Plan:
    targets = table.filter(pc.equal(table["action"], "target"))
    risk, rate, _, incentive, cost = _terms_of(targets)
    profit, highest_cost = _profit(scored, targets, terms), math.fsum(incentive + cost)
    plan = Plan(
        terms=terms,
        targets=len(targets),
        controls=len(table) - len(targets),
        expected_profit=profit.estimate,
        profit_range=profit,
        expected_cost=highest_cost - risk * (1 - rate) @ incentive,
        highest_cost=highest_cost,
        expected_saves=risk @ rate,
        profit_by_risk=profit.estimate
        if terms.uniform and not terms.own_values
        else candidates.profit_by_risk(len(targets)),
        mean_value=_mean_value(stats, terms),
        break_even=None,
        limited_by=limited_by,
        suppressed=dict(sorted(sum((each.suppressed for each in stats), Counter()).items())),
        curve=_curve(candidates, targets) if terms.uniform else (_START,),
        segments=_segments(stats, targets) if terms.segment_column else (),
        lifetime_months=lifetime,
        unvalued=sum(each.unvalued for each in stats),
        offers=tuple(_offer_plan(n, each, targets, stats) for n, each in enumerate(terms.offers)),
    )
    return plan.model_copy(update={"break_even": plan.economics.break_even})


def _terms_of(targets: pa.Table) -> list[Floats]:
    return [targets[name].to_numpy() for name in ("churn_probability", *TERMS)]


def _given(offer: OfferTerms, targets: pa.Table) -> pa.Table:
    return targets.filter(pc.equal(targets["offer"], offer.name))


def _offer_plan(
    number: int, offer: OfferTerms, targets: pa.Table, stats: Sequence[BucketStats]
) -> OfferPlan:
    given = _given(offer, targets)
    risk, rate, _, incentive, cost = _terms_of(given)
    priced = sum(each.priced[number] for each in stats)
    return OfferPlan(
        name=offer.name,
        targets=len(given),
        expected_profit=given["expected_profit"].to_numpy().sum(),
        highest_cost=math.fsum(incentive + cost),
        save_rate=risk @ rate / risk.sum() if risk.any() else None,
        mean_incentive=round(sum(each.incentives[number] for each in stats) / max(priced, 1), 6),
        unpriced=sum(each.valued + each.unvalued for each in stats) - priced,
    )


def _mean_value(stats: Sequence[BucketStats], terms: Terms) -> float:
    """Among those still there whose value is known."""
    if not terms.own_values:
        return terms.settings.customer_value * terms.worth
    valued = sum(each.valued for each in stats)
    return round(sum(each.total_value for each in stats) / max(valued, 1), 6)


def _segments(stats: Sequence[BucketStats], targets: pa.Table) -> tuple[SegmentPlan, ...]:
    profits = sums_by_spelling(targets["segment"], targets["expected_profit"])
    return segment_plans([each.segments for each in stats], profits)


def _profit(scored: ScoredCustomers, targets: pa.Table, terms: Terms) -> Interval:
    """The expected profit. Its interval covers save rates, forecasts and chance in who leaves."""
    risk, rate, value, incentive, cost = _terms_of(targets)
    chance = math.sqrt(max(profit_variance(risk, rate, value, incentive).sum(), 0))
    slope = rate * (value - incentive) + incentive
    others = Z95 * math.hypot(chance, forecast_std(scored, terms, risk, slope, risk * rate, value))
    downs, ups = zip(*(_rate_errors(o, _given(o, targets)) for o in terms.all_offers), strict=True)
    profit = float(targets["expected_profit"].to_numpy().sum())
    # A few large customers make profit far from normal, so the ends are kept to what can happen.
    least = -(np.where(rate < 0, np.maximum(value, incentive), incentive) + cost).sum()
    most = (np.maximum(value - incentive, 0) - cost).sum()
    return Interval(
        estimate=profit,
        low=max(profit - math.hypot(*downs, others), least),
        high=min(profit + math.hypot(*ups, others), most),
    )


def _rate_errors(offer: OfferTerms, targets: pa.Table) -> list[float]:
    """How far down and up the profit goes, over the range of that offer's save rates."""
    risk, rate, value, incentive, _ = _terms_of(targets)
    slopes, one = risk * (value - incentive), offer.save_rate
    if not (own := offer.own_rates):
        return sorted((end - one.estimate) * slopes.sum() for end in (one.low, one.high))
    of_shapes = own.shapes_std * slopes @ (rate - own.average)
    half = Z95 * math.hypot(own.average_std * slopes.sum(), of_shapes)
    return [-half, half]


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
