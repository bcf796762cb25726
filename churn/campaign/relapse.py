"""Whether saves last: one estimate from the newest lists that were followed.

The prior says that saves probably last. The estimate is the posterior's median, but zero until
relapse is nine times as likely as none, so that noise does not eat into the value of saves.
"""

from collections.abc import Sequence

import numpy as np

from churn.arrays import Floats
from churn.campaign.follow_up import Contrast, FollowUp, Relapse, relative_std
from churn.campaign.records import Arm, Arms
from churn.record import Interval

_NEWEST, _DOUBT = 24, 0.1
_SAVES_LAST, _MEAN_IF_NOT = 0.65, 0.2
"""The prior: the chance of no relapse at all, and otherwise an exponential law."""
_SAVES_STD, _LATER_STD = 0.33, 0.2
"""How far the saves may be from the plans', and their later numbers from the curves', as shares."""
_HAZARD, _SHOWN, _HIDDEN, _ERROR = np.ix_(
    np.arange(121) / 200, np.linspace(0, 1, 3), np.linspace(0, 1, 3), np.linspace(-2.5, 2.5, 11)
)
"""The posterior's grid: the relapse; the share of it that shows in customers' columns before they
leave; the share of the curves' own extra risk that does not; and the error in later numbers."""


def relapse_in(follow_ups: Sequence[FollowUp]) -> Relapse | None:
    """None until a list that was planned on forecasts has been followed beyond its horizon."""
    followed = [each for each in follow_ups if each.gained and len(each.months) > each.horizon]
    if not (followed := followed[-_NEWEST:]):
        return None
    saves, hazards = _saves(followed) * np.exp(_LATER_STD * _ERROR), _HAZARD.ravel()
    fits = sum(_log_likelihood(each, saves) for each in followed) - _ERROR**2 / 2
    prior = np.exp(-hazards / _MEAN_IF_NOT)
    prior[0] = prior[1:].sum() * _SAVES_LAST / (1 - _SAVES_LAST)
    below = np.cumsum(prior * np.exp(fits - fits.max()).sum(axis=(1, 2, 3)))
    median, low, high = hazards[np.searchsorted(below / below[-1], [0.5, 0.025, 0.975])].tolist()
    median *= bool(below[0] < _DOUBT * below[-1])
    worth, least, most = (round(followed[-1].worth(each), 4) for each in (median, high, low))
    return Relapse(
        hazard=Interval(estimate=median, low=low, high=high),
        worth=Interval(estimate=worth, low=least, high=most),
        campaigns=len(followed),
        months=max(len(each.months) for each in followed),
    )


def _saves(followed: Sequence[FollowUp]) -> float:
    """The saves that the horizon showed, for each one that the plans' save rates would give."""
    total = precision = 1 / _SAVES_STD**2
    for each in followed:
        if found := each.saves:
            planned = found.planned[0] * _beside_plan(each)[0]
            total += planned * found.observed / found.variance
            precision += planned**2 / found.variance
    return max(total / precision, 0)


def _beside_plan(follow_up: FollowUp) -> tuple[float, float]:
    """Both groups' leavers, and stayers, at the horizon, for each one that the plan expected.

    Where more left than was predicted, there were more to save, and they are among fewer stayers.
    """
    month, sizes = follow_up.months[follow_up.horizon - 1], (follow_up.targets, follow_up.controls)
    if follow_up.spend or month.expected_targets is None or month.expected_controls is None:
        return 1, 1
    there = np.dot(sizes, (month.targets.estimate, month.controls.estimate))
    expected = np.dot(sizes, (month.expected_targets, month.expected_controls))
    return (sum(sizes) - there + 1) / (sum(sizes) - expected + 1), (there + 1) / (expected + 1)


def _log_likelihood(follow_up: FollowUp, saves: Floats) -> Floats:
    total = np.zeros(np.broadcast(_HAZARD, _SHOWN, _HIDDEN, _ERROR).shape)
    saves = saves * np.divide(*_beside_plan(follow_up))
    for month in follow_up.months[follow_up.horizon :]:
        foreseen = _HAZARD * _SHOWN * bool(month.foreseen)
        for found, part in ((month.unforeseen, _HAZARD - foreseen), (month.foreseen, foreseen)):
            if found:
                missing = _expected(found, saves, part) - found.observed
                # Leavers who were due, and were not seen, are missing from the variance too.
                total -= missing**2 / (found.variance + found.leaver * missing.clip(min=0)) / 2
        saves = saves * (1 - _HAZARD)
    return total


def _expected(found: Contrast, saves: Floats, relapse: Floats) -> Floats:
    """`saves` are those still there at the month's start, as a share of the planned ones."""
    planned, slope = (np.interp(_HIDDEN, (0, 1), each) for each in (found.planned, found.slope))
    return np.asarray(saves * (planned + slope * relapse) / (1 + found.saved * (saves - 1)))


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
