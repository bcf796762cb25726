"""A month's decision in plain words, for the page, the terminal and MLflow. Light to import."""

import html
import re
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from churn.campaign.records import Plan
from churn.formats import CODE, joined, month_name, number, percent, plural
from churn.money import in_currency, money
from churn.report.notices import Notice, alarms, cautions, warnings
from churn.report.promises import assumptions, last_promise, save_rate_evidence, span
from churn.summary import Summary

DESCRIPTION_LIMIT = 7_900


Written = TypeVar("Written")
Others = ParamSpec("Others")


def in_its_currency(
    write: Callable[Concatenate[Summary, Others], Written],
) -> Callable[Concatenate[Summary, Others], Written]:
    """For a function that writes about a summary."""

    @wraps(write)
    def wrapped(summary: Summary, /, *others: Others.args, **named: Others.kwargs) -> Written:
        with in_currency(summary.currency):
            return write(summary, *others, **named)

    return wrapped


@in_its_currency
def headline(summary: Summary) -> str:
    plan = summary.campaign
    if not plan.targets:
        return "Contact nobody this month"
    who = plural(plan.targets, "customer")
    result = "profit" if plan.expected_profit >= 0 else "loss"
    kind = "illustrative" if summary.evaluation.kind == "snapshot" else "expected"
    action = f"The list of {who} was sent" if summary.sent else f"Contact {who}"
    return f"{action}, for an {kind} {result} of {money(abs(plan.expected_profit))}"


def outlook(summary: Summary) -> str:
    """What the list should do, or why there is none."""
    plan, active = summary.campaign, plural(summary.active, "active customer")
    if not plan.targets:
        return f"Of {active}, none is listed."
    saves = number(plan.expected_saves, 0 if plan.expected_saves >= 10 else 1)
    kept = money(round(plan.expected_profit) + round(plan.expected_cost))
    sentences = [
        f"They are chosen from {active}. The offer should keep about {saves} who would have left, "
        f"and who are worth {kept}."
    ]
    if plan.controls:
        sentences.append(f"Another {number(plan.controls)} are left alone to measure that.")
    if summary.sent:
        sentences.append("The list and its promise are frozen: do not send it again.")
    return " ".join([*sentences, *_limit(plan)])


def _limit(plan: Plan) -> list[str]:
    settings = plan.terms.settings
    reasons = {
        "budget": f"The budget of {money(settings.budget or 0)} cuts the list short.",
        "max_contacts": f"The cap of {number(settings.max_contacts or 0)} cuts the list short.",
    }
    for offer in plan.terms.offers:
        full = f"The offer “{offer.name}” is at its cap of {number(offer.max_contacts or 0)}."
        reasons[f"offers.{offer.name}.max_contacts"] = full
    return [reasons[plan.limited_by]] if plan.limited_by in reasons else []


def evidence(summary: Summary) -> str:
    """Which customers the model was tested on."""
    evaluation, model = summary.evaluation, summary.model
    count, months = number(evaluation.customers), [*map(month_name, evaluation.months)]
    when = joined(months) if len(months) <= 2 else f"{months[0]} to {months[-1]}"
    horizon = summary.outcome.horizon
    within = "within a month" if horizon == 1 else f"within {horizon} months"
    rate = percent(evaluation.churn_rate)
    tests = {
        "out_of_time": f"A trial model that knew only earlier months scored {count} customers of "
        f"{when}, of whom {rate} then left {within}.",
        "cross_validated": f"With too few months to test on a later one, each of {count} "
        f"{'customers' if len(months) == 1 else 'customer-months'} of {when} was scored by a model "
        f"that never saw that customer; {rate} left {within}.",
        "snapshot": f"Each of {count} customers in the snapshot of {when} was scored by a model "
        f"that never saw that customer; {rate} had left.",
    }
    if summary.challenger and model.month == summary.month:
        return tests[evaluation.kind]
    return (
        f"The evidence is that of the champion, which scored this month: version {model.version}, "
        f"from {month_name(model.month)}. {tests[evaluation.kind]}"
    )


def skill(summary: Summary) -> str:
    evaluation = summary.evaluation
    return (
        f"In the test, the riskiest tenth left {evaluation.top_decile_lift:.1f} times as often as "
        f"the average, and a leaver ranked above a stayer {percent(evaluation.auc, 0)} of the time "
        f"(AUC {evaluation.auc:.3f})."
    )


def _opening(summary: Summary) -> list[str]:
    """The page's first screen, with its tiles as a sentence."""
    plan = summary.campaign
    costs = (
        f"The profit's range is {span(plan.profit_range)}, after an expected cost of "
        f"{money(plan.expected_cost)} (at most {money(plan.highest_cost)})."
    )
    definition = filter(None, [summary.data.definition])
    return [outlook(summary), *definition, *([costs] if plan.targets else []), *plan.advice]


@in_its_currency
def decision(summary: Summary) -> list[str]:
    """The few lines that end the terminal's output, as plain text."""
    warned = warnings(summary)
    if len(warned) > 4:
        warned[3:] = [f"The report has {len(warned) - 3} more warnings."]
    return [
        f"{month_name(summary.month)}: {headline(summary)}.",
        *_opening(summary),
        *([skill(summary)] if summary.evaluation.found_signal else []),
        *(last_promise(summary.ledger)[:1] if any(e.sent for e in summary.ledger[-1:]) else []),
        *(
            f"{each.title} {each.gist or each.text}"
            for each in (*alarms(summary), *cautions(summary))
        ),
        *warned,
    ]


@in_its_currency
def description(summary: Summary, link: str = "", state: Notice | None = None) -> str:
    """Markdown, most important first, cut to fit a tag in MLflow. `link` leads to the report."""
    plan, verdict = summary.campaign, summary.challenger and summary.challenger.verdict
    loud = [*([state] if state else []), *alarms(summary)]
    trust = [evidence(summary), *([skill(summary)] if summary.evaluation.found_signal else [])]
    sections = {
        "What this rests on": assumptions(plan),
        "How the last promise turned out": [
            *last_promise(summary.ledger),
            *(save_rate_evidence(plan.terms) if plan.terms.evidence else []),
        ],
        "Whether to trust it": [*trust, *([verdict.sentence] if verdict else [])],
        "Warnings": warnings(summary),
    }
    lines = [f"### {month_name(summary.month)}: {escaped(headline(summary))}"]
    opening = escaped(" ".join(_opening(summary)))
    for paragraph in filter(
        None, (link, *map(_bold, loud), opening, *map(_bold, cautions(summary)))
    ):
        lines += ["", paragraph]
    for title, sentences in sections.items():
        if sentences:
            lines += ["", f"#### {title}", "", *(f"- {escaped(each)}" for each in sentences)]
    text = "\n".join(lines)
    if len(text) > DESCRIPTION_LIMIT:
        text = text[: DESCRIPTION_LIMIT - 2].rpartition(" ")[0] + " …"
    return text


def _bold(notice: Notice) -> str:
    return f"**{escaped(notice.title)}** {escaped(notice.text)}"


def escaped(sentence: str) -> str:
    """On one line, with nothing but our own commands read as Markdown or HTML."""
    parts = CODE.split(" ".join(sentence.split()))
    return "".join(
        f"`{part}`"
        if index % 2
        else re.sub(r"[\\`*_\[\]|~#]", r"\\\g<0>", html.escape(part, False))
        for index, part in enumerate(parts)
    )
