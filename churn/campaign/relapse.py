"""Whether saves last: one estimate from all the lists that were followed. Light to import.

The prior says that saves probably last, and the estimate is the posterior's median. So it is
exactly zero until the evidence says otherwise, and noise does not eat into the value of saves.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean

from churn.campaign.follow_up import FollowUp, Relapse
from churn.campaign.records import Effect, LedgerEntry
from churn.record import Interval

_HAZARDS = [step / 400 for step in range(241)]
_SAVES_LAST, _MEAN_IF_NOT = 0.65, 0.2
"""The prior: the chance of no relapse at all, and otherwise an exponential law."""
_SAVES_STD = 0.33
"""How far the number of saves may be from the plans', as a share."""


def relapse_in(follow_ups: Sequence[FollowUp]) -> Relapse | None:
    """None until a list that was planned on forecasts has been followed beyond its horizon."""
    followed = [each for each in follow_ups if each.gained and len(each.months) > each.horizon]
    if not followed:
        return None
    saves = _saves(followed)
    fits = [sum(_log_likelihood(each, saves, hazard) for each in followed) for hazard in _HAZARDS]
    tail = [math.exp(-hazard / _MEAN_IF_NOT) for hazard in _HAZARDS[1:]]
    prior, best = [sum(tail) * _SAVES_LAST / (1 - _SAVES_LAST), *tail], max(fits)
    below = list(accumulate(p * math.exp(fit - best) for p, fit in zip(prior, fits, strict=True)))
    median, low, high = (_HAZARDS[bisect_left(below, q * below[-1])] for q in (0.5, 0.025, 0.975))
    worth, least, most = (round(followed[-1].worth(each), 4) for each in (median, high, low))
    return Relapse(
        hazard=Interval(estimate=median, low=low, high=high),
        worth=Interval(estimate=worth, low=least, high=most),
        campaigns=len(followed),
        months=max(len(each.months) for each in followed),
    )


def _saves(followed: Sequence[FollowUp]) -> float:
    """The saves that the horizon showed, for each one that was planned."""
    total = precision = 1 / _SAVES_STD**2
    for each in followed:
        if found := each.months[each.horizon - 1].contrast:
            total += found.planned * found.observed / found.variance
            precision += found.planned**2 / found.variance
    return max(total / precision, 0)


def _log_likelihood(follow_up: FollowUp, saves: float, hazard: float) -> float:
    return -sum(
        (found.observed - found.expected(saves * (1 - hazard) ** since, hazard)) ** 2
        / (2 * found.variance)
        for since, month in enumerate(follow_up.months[follow_up.horizon :])
        if (found := month.contrast)
    )


def as_followed(
    entry: LedgerEntry, own: FollowUp | None, planned: Relapse | None, found: Relapse | None
) -> LedgerEntry:
    """With its saves counted at what follow-up has `found`, and not at the value in its plan."""
    entry = entry.model_copy(update={"follow_up": own})
    if not found or not entry.effect:
        return entry
    hazard, worth = found.hazard, found.worth
    if own and own.gained:
        assumed = own.worth(planned.hazard.estimate if planned else 0)
        ends = [own.worth(x, as_seen=True) for x in (hazard.estimate, hazard.high, hazard.low)]
    else:
        assumed = planned.worth.estimate if planned else 1
        ends = [worth.estimate, worth.low, worth.high]
    share = Interval(estimate=ends[0] / assumed, low=ends[1] / assumed, high=ends[2] / assumed)
    offers = {name: _revalued(each, share) for name, each in entry.offers.items()}
    effect = _revalued(entry.effect, share)
    return entry.model_copy(update={"effect": effect, "offers": offers, "worth": share})


def pooled_as_followed(pooled: Effect, parts: Sequence[tuple[Effect, Interval | None]]) -> Effect:
    """`parts` are its campaigns, each as revalued and with its `worth`. They add up to it."""
    if not any(worth for _, worth in parts):
        return pooled
    whole, sizes = Interval(estimate=1, low=1, high=1), [each.targets for each, _ in parts]
    means = {
        end: fmean([getattr(worth or whole, end) for _, worth in parts], sizes)
        for end in Interval.model_fields
    }
    return _revalued(pooled, Interval(**means), sum(each.saved_value for each, _ in parts))


def _revalued(effect: Effect, share: Interval, saved_value: float | None = None) -> Effect:
    profit, kept = effect.profit, share.estimate
    saved_value = kept * effect.saved_value if saved_value is None else saved_value
    costs = effect.saved_value - profit.estimate
    estimate = saved_value - costs
    less, more = sorted(effect.saved_value * (end - kept) for end in (share.low, share.high))
    low = estimate - math.hypot(kept * (profit.estimate - profit.low), less)
    high = estimate + math.hypot(kept * (profit.high - profit.estimate), more)
    # However soon saves wear off, that loses no more than was spent on them.
    profit = Interval(estimate=estimate, low=max(low, min(profit.low, -costs, estimate)), high=high)
    return effect.model_copy(update={"profit": profit, "saved_value": saved_value})
