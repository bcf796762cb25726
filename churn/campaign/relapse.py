"""Whether saves last: one estimate from the newest lists that were followed. Light to import.

The prior says that saves probably last, and the estimate is the posterior's median. So it is
exactly zero until the evidence says otherwise, and noise does not eat into the value of saves.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from churn.campaign.follow_up import FollowUp, Relapse, relative_std
from churn.campaign.records import Arm, Arms
from churn.record import Interval

_HAZARDS = [step / 200 for step in range(121)]
_SAVES_LAST, _MEAN_IF_NOT = 0.65, 0.2
"""The prior: the chance of no relapse at all, and otherwise an exponential law."""
_NEWEST = 24
_SHOWN = 0, 0.5, 1
"""The shares of a relapse that may show in the customers' columns before they leave."""
_SAVES_STD = 0.33
"""How far the number of saves may be from the plans', as a share."""


def relapse_in(follow_ups: Sequence[FollowUp]) -> Relapse | None:
    """None until a list that was planned on forecasts has been followed beyond its horizon."""
    followed = [each for each in follow_ups if each.gained and len(each.months) > each.horizon]
    followed = followed[-_NEWEST:]
    if not followed:
        return None
    saves = _saves(followed)
    fits = [
        [sum(_log_likelihood(each, saves, hazard, shown) for each in followed) for shown in _SHOWN]
        for hazard in _HAZARDS
    ]
    best = max(map(max, fits))
    chances = [sum(math.exp(fit - best) for fit in each) for each in fits]
    tail = [math.exp(-hazard / _MEAN_IF_NOT) for hazard in _HAZARDS[1:]]
    prior = [sum(tail) * _SAVES_LAST / (1 - _SAVES_LAST), *tail]
    below = list(accumulate(p * chance for p, chance in zip(prior, chances, strict=True)))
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
        if found := each.saves:
            total += found.planned * found.observed / found.variance
            precision += found.planned**2 / found.variance
    return max(total / precision, 0)


def _log_likelihood(follow_up: FollowUp, saves: float, hazard: float, shown: float) -> float:
    """`shown` is the share of the relapse that shows in the customers' later risks."""
    total = 0.0
    for month in follow_up.months[follow_up.horizon :]:
        foreseen = hazard * shown if month.foreseen else 0
        for found, part in ((month.unforeseen, hazard - foreseen), (month.foreseen, foreseen)):
            if found:
                total -= (found.observed - found.expected(saves, part)) ** 2 / found.variance / 2
        saves *= 1 - hazard
    return total


def worth_of(own: FollowUp | None, planned: Relapse | None, found: Relapse) -> Interval:
    """What follow-up has `found` a list's saves to be worth, as a share of their planned value."""
    hazard, worth = found.hazard, found.worth
    if own and own.gained:
        assumed = own.worth(planned.hazard.estimate if planned else 0)
        ends = [own.worth(x, as_seen=True) for x in (hazard.estimate, hazard.high, hazard.low)]
    else:
        assumed = planned.worth.estimate if planned else 1
        ends = [worth.estimate, worth.low, worth.high]
    return Interval(estimate=ends[0] / assumed, low=ends[1] / assumed, high=ends[2] / assumed)


def revalued(arms: Arms, worth: Interval) -> Arms:
    """With every customer's value at that share. The costs stay."""
    if not arms.targets.lost and not arms.controls.lost:
        return arms  # No value was lost, or the first release did not keep it apart from the costs.
    targets, controls = (_revalued(arm, worth.estimate) for arm in (arms.targets, arms.controls))
    update = {"targets": targets, "controls": controls, "value_std": relative_std(worth)}
    return arms.model_copy(update=update)


def _revalued(arm: Arm, share: float) -> Arm:
    costs, known = -arm.net - arm.lost, max(arm.known, 1)
    net = -costs - share * arm.lost
    update = {
        "net": net,
        "lost": share * arm.lost,
        "net_squares": share**2 * (arm.net_squares - arm.net**2 / known) + net**2 / known,
        "value_squares": share**2 * arm.value_squares,
        "possible": arm.possible and tuple(share * (end + costs) - costs for end in arm.possible),
    }
    return arm.model_copy(update=update)
