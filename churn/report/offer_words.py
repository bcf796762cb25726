"""What each offer costs, what it does and for whom, in sentences. Light to import."""

from churn.campaign.offer_records import RISK, Group, Split
from churn.campaign.records import OfferTerms, Plan
from churn.formats import figure, joined, number, percent, plural
from churn.money import money, price
from churn.record import Interval

_ALMOST_NOBODY = 0.1


def title(offer: OfferTerms) -> str:
    return "The offer" if offer.name == "default" else f"The offer “{offer.name}”"


def costs(offer: OfferTerms) -> str:
    share, contact = offer.share, f"{title(offer)} costs {price(offer.contact_cost)} a contact"
    if share:
        amount = f"{figure(round(100 * share.share, 6))}% of “{share.column}”"
    else:
        amount = price(float(offer.incentive)) if offer.incentive else ""
    return f"{contact}, and {amount} for each who stays." if amount else f"{contact}."


def planned_rate(plan: Plan, offer: OfferTerms) -> str:
    if offer.own_rates:
        rate = next(each.save_rate for each in plan.offers if each.name == offer.name)
        average = "" if rate is None else f": {percent(rate, 0)} on average for its targets"
        return f"Its save rate is learnt for each customer{average}."
    basis = "partly measured" if offer.evidence_weight else "an assumption"
    rate_for_all = percent(offer.save_rate.estimate, 0)
    return f"Its save rate is {rate_for_all} ({basis}; plausibly {_span(offer.save_rate)})."


def effect(offer: OfferTerms) -> str:
    """Of those who would have left, and only as far as the evidence goes."""
    if split := offer.own_rates and offer.own_rates.split:
        sides = zip((split.inside, split.outside), _whom(split), strict=True)
        (first, whom), (second, others) = sorted(sides, key=lambda s: -s[0].save_rate.estimate)
        return (
            f"{title(offer)} {_does(first.save_rate)} among customers {whom}. Among those "
            f"{others}, it {_does(second.save_rate)}. {_in_points(first, second)}"
        )
    if not offer.evidence or not offer.evidence.save_rate:
        return (
            f"{title(offer)} has not been measured yet. It is assumed to keep "
            f"{percent(offer.assumed, 0)} of those who would leave."
        )
    whom = (
        "The plan follows early signs of whom it suits, which are not yet clear enough to state."
        if offer.own_rates
        else "The evidence so far supports one rate for everyone."
    )
    return f"{title(offer)} {_does(offer.evidence.save_rate)}. {whom}"


def other_columns(offer: OfferTerms) -> str:
    if not (own := offer.own_rates) or not own.split:
        return ""
    telling = [each for each in own.shapes if max(each.changes) - min(each.changes) >= 0.1]
    names = [f"“{e.binning.name}”" for e in telling if e.binning.column != own.split.binning.column]
    return f"Its save rates also follow {joined(names)}." if names else ""


def _span(rate: Interval) -> str:
    return f"{percent(rate.low, 0)} to {percent(rate.high, 0)}"


def _does(rate: Interval) -> str:
    if rate.low > 0:
        return f"keeps {percent(rate.estimate, 0)} of would-be leavers (range {_span(rate)})"
    if rate.high < 0:
        more = Interval(estimate=-rate.estimate, low=-rate.high, high=-rate.low)
        return f"drives people away: {percent(more.estimate, 0)} more leave (range {_span(more)})"
    if rate.high <= _ALMOST_NOBODY:
        return f"keeps almost nobody (a save rate of {_span(rate)})"
    return f"has shown no clear effect (a save rate of {_span(rate)})"


def _in_points(first: Group, second: Group) -> str:
    one, other = (
        f"{'falls' if each.difference >= 0 else 'rises'} by {abs(100 * each.difference):.1f} points"
        for each in (first, second)
    )
    return f"With it, churn {one} in the first group, and {other} in the second."


def _whom(split: Split) -> tuple[str, str]:
    binning = split.binning
    whose = f"whose “{binning.name}” is"
    if binning.categories:
        return f"{whose} “{binning.categories[0]}”", f"{whose} anything else"
    if not binning.edges:
        return f"{whose} blank", f"{whose} filled in"
    edge = (percent if binning.column == RISK else figure)(binning.edges[0])
    if binning.kind == "date":
        return f"{whose} over {edge} days ago", f"{whose} more recent"
    return f"{whose} over {edge}", f"{whose} {edge} or less"


def gain(plan: Plan) -> str:
    if not plan.gain:
        return ""
    added = plan.gain.per_thousand
    verdict = "" if added.low > 0 else " That does not yet show a gain."
    return (
        f"On {plural(plan.gain.customers, 'customer')} of past campaigns, each held out from the "
        "learning, choosing by these save rates would have added "
        f"{money(added.estimate)} for each thousand (range {money(added.low)} to "
        f"{money(added.high)}), over ranking by risk with the offer “{plan.gain.rival}” at one "
        f"rate.{verdict}"
    )


def exploration(plan: Plan) -> str:
    if not plan.explored:
        return ""
    return (
        f"Of the targets, {number(plan.explored)} were drawn at random for an offer that does not "
        "look best for them, so that a wrong belief can be corrected. That gives up about "
        f"{money(plan.exploration_cost)}, which the expected profit already allows for."
    )
