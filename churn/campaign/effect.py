"""An offer's effect, measured by comparing targets with controls, and its use in later plans."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from churn.campaign.records import Arm, Arms, Effect
from churn.intervals import Z95, controls_to_detect, cut_variance, difference_of, ratio_of, share_of
from churn.record import Interval
from churn.settings import Campaign

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

_PRECISE = 0.05
"""A save rate known to within this is conclusive, even if it may be zero."""


def arms_of(sent: pa.Table, outcome: NDArray[np.int8], campaign: Campaign) -> Arms:
    """Sums a sent list by its groups as drawn. An outcome is 1 left, 0 stayed or −1 unknown."""
    from churn.campaign.list_columns import with_offers  # Late, for the sake of `churn status`.

    sent = with_offers(sent, campaign)
    action, contacted = sent["action"].to_numpy(), sent["contacted"].to_numpy()
    # An experiment in a month that was never scored has no risks and no amounts.
    value, incentive, cost = (
        sent[name].fill_null(0).to_numpy() for name in ("value", "incentive", "contact_cost")
    )
    left, risk = outcome == 1, sent["churn_probability"].fill_null(1).to_numpy()
    # Counting value lost, not value kept, cancels chance differences in the groups' own values.
    net = -value * left - contacted * (cost + incentive * ~left)

    def arm(name: str) -> Arm:
        rows = (action == name) & (outcome >= 0)
        reached = rows & contacted
        return Arm(
            drawn=int((action == name).sum()),
            known=int(rows.sum()),
            left=int(left[rows].sum()),
            contacted=int(contacted[rows].sum()),
            reach=risk[reached].sum() / (risk[rows].sum() or 1),
            net=net[rows].sum(),
            net_squares=(net[rows] ** 2).sum(),
            value_squares=(value[rows] ** 2).sum(),
            possible=(net[reached].sum(), (net + value)[reached].sum()),
            lost=(value * left)[rows].sum(),
        )

    return Arms(targets=arm("target"), controls=arm("control"), assumed=campaign.save_rate)


def estimate(campaigns: Sequence[Arms]) -> Effect | None:
    """One month's effect, or several months' with each group compared within its own month.

    None unless some month has both groups, and reached a larger share of its targets.
    """
    months = [each for each in campaigns if each.controls.known and _net_reach(each) > 0]
    if not months:
        return None
    targets, controls = [each.targets for each in months], [each.controls for each in months]
    # Mantel and Haenszel's weights.
    weights = [1 / (1 / each.targets.known + 1 / each.controls.known) for each in months]
    target_churn, control_churn = _churn(targets, weights), _churn(controls, weights)
    # Each month's reach is weighted by the leavers that the month could have saved.
    saveable = [weight * _risk(arm) for weight, arm in zip(weights, controls, strict=True)]
    reach = _mean((arm.reach for arm in targets), saveable)
    crossover = _mean((arm.reach for arm in controls), saveable)  # Controls who were contacted.
    save_rate = None
    if control_churn.estimate:
        ratio = ratio_of(target_churn, control_churn)
        ratios = ratio.estimate, ratio.high, ratio.low
        rate, low, high = (_rate(each, reach, crossover) for each in ratios)
        save_rate = Interval(estimate=rate, low=low, high=high)
    difference = difference_of(control_churn, target_churn)
    conclusive = save_rate is not None and (
        save_rate.low > 0
        or save_rate.high < 0
        or (save_rate.low > -1 and save_rate.high - save_rate.low <= 2 * _PRECISE)
    )
    return Effect(
        targets=sum(arm.known for arm in targets),
        controls=sum(arm.known for arm in controls),
        reached=sum(arm.contacted for arm in targets) / sum(arm.known for arm in targets),
        target_churn=target_churn.estimate,
        control_churn=control_churn.estimate,
        difference=difference,
        save_rate=save_rate,
        profit=_profit(months),
        conclusive=conclusive,
        controls_needed=None if conclusive else _controls_needed(months, reach - crossover),
        saved_value=sum(map(_saved_value, months)),
    )


def blend(campaign: Campaign, evidence: Effect | None) -> tuple[Interval, float]:
    """The save rate that plans use, and the evidence's share in it, by inverse variance."""
    rate, prior_std, weight = campaign.save_rate, campaign.save_rate_doubt, 0.0
    if campaign.learn_save_rate and evidence and (measured := evidence.save_rate):
        # An extreme result has too narrow an interval, so the assumed rate's variance is a floor.
        targets, controls, cut = evidence.targets, evidence.controls, rate * evidence.reached
        leavers = targets * evidence.target_churn + controls * evidence.control_churn
        risk = min(leavers / (targets * (1 - cut) + controls), evidence.control_churn)
        expected = cut_variance(cut, risk, targets / controls) / controls / evidence.reached**2
        variance = max(expected, ((measured.high - measured.low) / (2 * Z95)) ** 2)
        weight = prior_std**2 / (prior_std**2 + variance)
        rate += weight * (measured.estimate - rate)
    # Exploration gives even an offer that drives customers away, so its promise must count that.
    lowest = -1 if campaign.exploring and weight else 0
    rate, half = min(max(rate, lowest), 1), Z95 * prior_std * math.sqrt(1 - weight)
    return Interval(estimate=rate, low=max(rate - half, lowest), high=min(rate + half, 1)), weight


def _net_reach(month: Arms) -> float:
    return month.targets.reach - month.controls.reach


def _risk(arm: Arm) -> float:
    """The share who left, kept off 0 and 1."""
    return (arm.left + 0.5) / (arm.known + 1)


def _mean(values: Iterable[float], weights: Sequence[float]) -> float:
    return sum(value * weight for value, weight in zip(values, weights, strict=True)) / sum(weights)


def _churn(arms: Sequence[Arm], weights: Sequence[float]) -> Interval:
    """The weighted share who left, with Wilson's interval at the effective sample size."""
    risks = [_risk(arm) for arm in arms]
    terms = (w * r * (1 - r) / arm.known for arm, r, w in zip(arms, risks, weights, strict=True))
    risk = _mean(risks, weights)
    size = risk * (1 - risk) * sum(weights) / _mean(terms, weights)
    return share_of(_mean((arm.left / arm.known for arm in arms), weights), size)


def _rate(ratio: float, reach: float, crossover: float) -> float:
    """Solves ratio = (1 − rate × reach) / (1 − rate × crossover), within −1 to 1."""
    scale = reach - ratio * crossover
    return min(max((1 - ratio) / scale, -1), 1) if scale > 0 else -1


def _profit(months: Sequence[Arms]) -> Interval:
    """What contacting the targets added, counting those of unknown outcome like the rest.

    One large customer can take the estimate, or its interval, beyond what can have happened.
    """
    profit = variance = least = most = 0.0
    for month in months:
        targets, controls = month.targets, month.controls
        size = targets.drawn * targets.reach / _net_reach(month)
        added = size * (targets.net / targets.known - controls.net / controls.known)
        possible = targets.possible or (targets.net, math.inf)
        low, high = (end * targets.drawn / targets.known for end in possible)
        profit, least, most = profit + min(max(added, low), high), least + low, most + high
        # Two pseudo-leavers keep the variance above zero in a small group with one outcome.
        pseudo = 2 * (targets.value_squares + controls.value_squares)
        pseudo /= targets.known + controls.known
        for arm in (targets, controls):
            squares = max(arm.net_squares - arm.net**2 / arm.known, 0) + pseudo
            variance += size**2 * squares / (arm.known + 2) ** 2
    variance += sum(month.value_std * _saved_value(month) for month in months) ** 2
    half = Z95 * math.sqrt(variance)
    return Interval(estimate=profit, low=max(profit - half, least), high=min(profit + half, most))


def _saved_value(month: Arms) -> float:
    targets, controls = month.targets, month.controls
    size = targets.drawn * targets.reach / _net_reach(month)
    return size * (controls.lost / controls.known - targets.lost / targets.known)


def _controls_needed(months: Sequence[Arms], reach: float) -> int:
    """The fewest controls that would detect the assumed rate, or estimate it within `_PRECISE`."""
    targets = sum(each.targets.known for each in months)
    controls = sum(each.controls.known for each in months)
    leavers = sum(each.targets.left + each.controls.left for each in months)
    risk, ratio = (leavers + 0.5) / (targets + controls + 1), targets / controls
    # Both keep today's number of targets for each control.
    to_pin = math.ceil(cut_variance(0, risk, ratio) * (Z95 / (_PRECISE * reach)) ** 2)
    to_show = controls_to_detect(months[-1].assumed * reach, risk, ratio)
    return min((size for size in (to_pin, to_show) if size > controls), default=2 * controls)
