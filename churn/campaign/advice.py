"""Why a list is as it is, and what would change it."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from churn.campaign.records import Plan
from churn.campaign.value import SNAPSHOT_MONTHS
from churn.intervals import controls_to_detect
from churn.money import money, price


def advise(
    plan: Plan, best: Mapping[str, Any] | None, trusted: bool, pays_as_assumed: bool
) -> tuple[str, ...]:
    """`best` is the row of the best customer who could be a target, if there is one."""
    return (*_on_size(plan, best, trusted, pays_as_assumed), *_on_value(plan), *_on_offers(plan))


def _on_size(
    plan: Plan, best: Mapping[str, Any] | None, trusted: bool, pays_as_assumed: bool
) -> Iterator[str]:
    if not trusted:
        opening = "Only the minimum fills the list" if plan.targets else "Nobody is listed"
        yield (
            f"{opening}, because the model predicts no better than the overall churn rate. "
            "It needs more months of outcomes, or columns that say more about who leaves."
        )
    elif plan.targets:
        if plan.limited_by == "min_contacts":
            yield "`campaign.min_contacts` adds customers whose contact is expected to lose money."
    elif best is None:
        yield (
            "Nobody is listed, because every customer has left, is suppressed or is held out. "
            "Check `columns.eligible`, `campaign.eligible`, do_not_contact.csv and "
            "`campaign.cooldown_months`."
        )
    elif not plan.terms.uniform:
        yield _why_no_offer(plan, best["expected_profit"])
    elif plan.limited_by:
        cost = plan.economics.cost_per_target
        least = (
            f"{price(round(cost, 2))}, the cost of one target"
            if plan.limited_by == "budget"
            else "1"
        )
        yield f"Nobody is listed until `campaign.{plan.limited_by}` is at least {least}."
    else:
        yield _what_would_pay(plan, best["churn_probability"], best["value"])
        if pays_as_assumed and plan.curve[1:]:
            yield _test_campaign(plan)
    if plan.targets and not plan.controls:
        yield (
            "Nobody is held out, so this campaign's effect cannot be measured. "
            "Raise `campaign.control_share` to measure it."
        )


def _why_no_offer(plan: Plan, best_profit: float) -> str:
    if limit := plan.limited_by:
        setting = limit if "." in limit else f"campaign.{limit}"
        return f"Nobody is listed, because `{setting}` leaves no room for a contact that pays."
    return (
        "No offer pays for any customer: the best contact would lose "
        f"{price(round(-best_profit, 2))}. "
        "Without campaigns nothing more is learnt. To run a test, set `campaign.min_contacts` and "
        "`campaign.control_share=0.5`."
    )


def _on_offers(plan: Plan) -> Iterator[str]:
    for terms, offer in zip(plan.terms.offers, plan.offers, strict=True):
        if offer.unpriced and terms.share:
            yield (
                f"'{terms.share.column}' is blank or negative for {offer.unpriced:,} of the "
                f"customers. The cost of “{offer.name}” is unknown for them, so they do not get it."
            )


def _what_would_pay(plan: Plan, risk: float, value: float) -> str:
    economics = plan.terms.economics(value)
    rate, incentive, least = (
        economics.break_even_of(term, risk) for term in ("save_rate", "incentive", "value")
    )
    changes = []
    if rate is not None and value > economics.incentive and rate < 1:
        changes.append(f"a save rate above {rate:.1%}")
    if incentive is not None and incentive > 0:
        changes.append(f"an incentive below {price(round(incentive, 2))}")
    if least is not None and not plan.terms.own_values:
        changes.append(f"a customer value above {money(least)}")
    elif least is not None and value:  # Values scale with their mean, as in the report.
        changes.append(f"an average customer value above {money(least / value * plan.mean_value)}")
    needed = ", or ".join(changes) or "some risk of leaving, some value and a save rate above zero"
    return (
        f"No contact pays at a save rate of {economics.save_rate:.1%}. "
        f"The best one would need {needed}."
    )


def _test_campaign(plan: Plan) -> str:
    """The shortest list, half of it held out, that would show the assumed save rate."""
    campaign = plan.terms.settings
    for point in plan.curve[1:]:
        # The curve leaves out today's controls, whom a test would split like everyone else.
        available = math.ceil(point.contacts / (1 - campaign.control_share) / 2)
        needed = controls_to_detect(campaign.save_rate, point.leavers / point.contacts, 1)
        if needed <= available:
            break
    size = min(needed, available)
    enough = "would show" if needed <= available else "would add evidence, but is too small to show"
    return (
        f"The measured save rate emptied the list, and without campaigns nothing more is learnt. "
        f"A test with {size:,} targets and as many controls {enough} whether the offer saves the "
        f"assumed {campaign.save_rate:.0%}, and costs at most "
        f"{money(size * plan.economics.cost_per_target)}: "
        f"set `campaign.min_contacts={size}` and `campaign.control_share=0.5`. "
        "For a changed offer, give `campaign.offer` a new name instead."
    )


def _on_value(plan: Plan) -> Iterator[str]:
    terms = plan.terms
    if plan.unvalued:
        yield (
            f"'{terms.own_values}' is blank or negative for "
            f"{plan.unvalued:,} of the customers. Keeping them counts as worth nothing."
        )
    if plan.lifetime_months is not None and terms.snapshot:
        yield (
            f"Customers' values suppose that this file's leavers left within {SNAPSHOT_MONTHS} "
            "months. If they left faster, lower `campaign.lifetime_cap_months`."
        )
