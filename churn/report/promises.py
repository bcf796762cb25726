"""What a plan assumes and how earlier ones turned out, in sentences. Light to import."""

from collections.abc import Callable, Sequence

from churn.campaign.records import Effect, LedgerEntry, OfferTerms, Plan, Terms
from churn.formats import figure, month_name, number, percent, plural
from churn.money import money, price
from churn.months import Month
from churn.record import Interval
from churn.report.offer_words import costs, planned_rate, title
from churn.settings import Campaign, Offer


def span(interval: Interval, write: Callable[[float], str] = money) -> str:
    return f"{write(interval.low)} to {write(interval.high)}"


def assumptions(plan: Plan) -> list[str]:
    terms, settings = plan.terms, plan.terms.settings
    value = price(plan.mean_value)
    if terms.value_column:
        value += f" on average, from the column “{terms.value_column}”"
    elif terms.revenue_column:
        months = figure(round(plan.lifetime_months or 0, 1))
        lifetime = f", for {months} discounted months in a typical save"
        value += (
            f" on average: a margin of {figure(100 * settings.margin)}% on "
            f"“{terms.revenue_column}”{lifetime if plan.lifetime_months else ''}"
        )
    if terms.worth < 1:
        value += ", allowing for saves that wear off"
    if not terms.uniform:
        offers = (f"{costs(each)} {planned_rate(plan, each)}" for each in terms.offers)
        return [f"Keeping a customer is worth {value}.", *offers]
    basis = "partly measured" if terms.evidence_weight else "an assumption"
    return [
        f"Keeping a customer is worth {value}.",
        f"A contact costs {price(settings.contact_cost)}, and the offer "
        f"{price(plan.economics.incentive)} for each contacted customer who stays.",
        f"The offer keeps {percent(terms.save_rate.estimate)} of those who would have left "
        f"({basis}; plausibly {span(terms.save_rate, percent)}).",
        "On these terms no contact with a customer of average value pays, at any risk."
        if plan.break_even is None
        else f"So a contact pays above a risk of {percent(plan.break_even)}"
        f"{', at the average value' if terms.own_values else ''}.",
    ]


def ranking_gain(plan: Plan) -> str:
    if not plan.terms.uniform:
        return (
            "Each customer gets the offer that pays best for them, given their own risk, value, "
            "cost and save rate. Where a budget binds, those who earn most for their cost go first."
        )
    if not plan.terms.own_values:
        return (
            "Every customer has the same value here, so the two rankings agree. Set "
            "`columns.value` or `columns.monthly_revenue` to put valuable customers first."
        )
    if not plan.targets:
        return "Customers are ranked by risk and value together, but nobody is listed."
    return (
        f"The list weighs each customer's risk and value, and comes to "
        f"{money(plan.expected_profit)}. The {number(plan.targets)} at highest risk would come to "
        f"{money(plan.profit_by_risk)}, so ranking by profit adds "
        f"{money(round(plan.expected_profit) - round(plan.profit_by_risk))}."
    )


def defaults_in_force(terms: Terms) -> list[str]:
    """The economic settings that the plan uses and that still have their default values."""
    offers = terms.settings.offers or {terms.settings.offer: Offer()}
    used = {
        "customer_value": not terms.own_values,
        "margin": terms.revenue_column and not terms.value_column,
        "incentive": any(each.incentive is None for each in offers.values()),
        "contact_cost": any(each.contact_cost is None for each in offers.values()),
        "save_rate": any(
            offers[each.name].save_rate is None and not each.evidence_weight
            for each in terms.all_offers
        ),
    }
    return [
        f"campaign.{name}"
        for name, is_used in used.items()
        if is_used and getattr(terms.settings, name) == Campaign.model_fields[name].default
    ]


def last_promise(ledger: Sequence[LedgerEntry]) -> list[str]:
    """The month before and, while its result is unknown, the newest month with a result."""
    if not ledger:
        return ["There is no earlier month, so no promise to check yet."]
    measured = [entry for entry in ledger if entry.effect]
    sentences = [_result(ledger[-1])]
    if measured and measured[-1] is not ledger[-1]:
        sentences.append(_result(measured[-1]))
    if record := track_record(ledger):
        sentences.append(record)
    for entry in reversed(ledger):
        if entry.accuracy:
            sentences.append(
                f"Churn for {month_name(entry.month)} was predicted at "
                f"{percent(entry.accuracy.predicted_churn)} and turned out at "
                f"{percent(entry.accuracy.actual_churn)}."
            )
            break
    return sentences


def promised_and_earned(ledger: Sequence[LedgerEntry]) -> dict[Month, tuple[float, Interval]]:
    return {
        entry.month: (entry.promised_profit, entry.effect.profit)
        for entry in ledger
        if entry.effect and entry.promised_profit is not None
    }


def track_record(ledger: Sequence[LedgerEntry]) -> str | None:
    """The sum over the measured campaigns, once there are several: one alone is mostly noise."""
    known = promised_and_earned(ledger).values()
    if len(known) < 2:
        return None
    return (
        f"Together, {len(known)} campaigns promised {money(sum(each for each, _ in known))} "
        f"and earned about {money(sum(each.estimate for _, each in known))}."
    )


def verdict(promised: float | None, earned: Interval) -> str:
    """What the result's range shows about the profit and the promise."""
    paid = "It paid" if earned.low > 0 else "It lost money" if earned.high < 0 else None
    if promised is not None and promised > earned.high:
        return (
            f"{paid}, and fell short of its promise." if paid else "It fell short of its promise."
        )
    if promised is not None and promised < earned.low:
        return f"{paid}, and beat its promise." if paid else "It beat its promise."
    if not paid:
        fits = "" if promised is None else "That fits the promise, but also no profit at all. "
        return f"{fits}It is too uncertain to say whether it paid."
    return f"{paid}." if promised is None else f"{paid}, in line with its promise."


def _result(entry: LedgerEntry) -> str:
    month = month_name(entry.month)
    promised = entry.promised_profit
    promise = "made no promise" if promised is None else f"promised {money(promised)}"
    if entry.experiment:
        known = "is measured" if entry.effect else "will count once its outcomes are known"
        return f"The experiment of {month} made no promise. It {known}."
    if effect := entry.effect:
        caveat = "" if effect.conclusive else f" Alone, its {_too_few(effect)}"
        return (
            f"The campaign of {month} {promise} and earned about "
            f"{money(effect.profit.estimate)} (95% range {span(effect.profit)}). "
            f"{verdict(promised, effect.profit)}{caveat}"
        )
    if promised is None:
        return f"{month} was a snapshot, whose figures were an illustration and no promise."
    if not entry.targets:
        return f"The list of {month} was empty, so it promised nothing."
    if not entry.sent:
        return f"The list of {month} {promise}, but was never recorded as sent."
    if entry.accuracy:
        return (
            f"The campaign of {month} {promise}, but had no controls or reached nobody, or was "
            "planned over another horizon."
        )
    return f"The campaign of {month} {promise}. Its outcomes are not known yet."


def save_rate_evidence(terms: Terms) -> list[str]:
    """What each offer was measured to do, and what the plan makes of that."""
    if not any(each.evidence for each in terms.all_offers):
        one = f"The save rate of {percent(terms.all_offers[0].assumed)} is a setting"
        return [
            f"{one if len(terms.all_offers) == 1 else 'Each save rate is a setting'}, not a "
            "measurement. It is measured once a list with controls has been recorded with "
            "`churn sent` and its outcomes are known."
        ]
    return [sentence for each in terms.all_offers for sentence in _evidence(terms, each)]


def _evidence(terms: Terms, offer: OfferTerms) -> list[str]:
    effect, setting = offer.evidence, percent(offer.assumed)
    if effect is None:
        return [f"{title(offer)} has not been measured yet."]
    which = f" of “{offer.name}”" if terms.settings.offers else ""
    # With exploration, those who could have been drawn and were not count as well.
    others = "comparable customer" if terms.settings.exploring else "control"
    sentences = [
        f"So far {percent(effect.target_churn)} of {plural(effect.targets, 'target')}{which} have "
        f"left, against {percent(effect.control_churn)} of {plural(effect.controls, others)} "
        f"who were left alone. {_measured(effect)}"
    ]
    if not effect.conclusive:
        unclear = "That is too little to tell what it does."
        sentences.append(unclear if terms.settings.exploring else f"The {_too_few(effect)}")
    if offer.own_rates:
        sentences.append("This plan gives each customer a save rate of their own.")
    elif offer.evidence_weight:
        sentences.append(
            f"This plan blends the evidence (weight {percent(offer.evidence_weight, 0)}) with the "
            f"setting of {setting}, and so uses {percent(offer.save_rate.estimate)}."
        )
    elif not terms.settings.learn_save_rate:
        sentences.append(f"The plan keeps to {setting}, as `campaign.learn_save_rate` is off.")
    return sentences


def _too_few(effect: Effect) -> str:
    needed = effect.controls_needed
    enough = f": about {plural(needed, 'control')} would do" if needed else ""
    return f"control group is too small to tell what the offer does{enough}."


def _measured(effect: Effect) -> str:
    if effect.save_rate is None:
        return "No control has left, so no save rate can be worked out."
    reached = f" among the {percent(effect.reached, 0)} reached" if effect.reached < 0.995 else ""
    profit = (
        f", and an added profit of about {money(effect.profit.estimate)} ({span(effect.profit)})"
    )
    return (
        f"That is a save rate of {percent(effect.save_rate.estimate)}{reached} (95% range "
        f"{span(effect.save_rate, percent)}){profit if effect.priced else ''}."
    )
