"""A backtest's sentences, chart and page."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from churn.campaign.backtest_records import Backtest
from churn.formats import joined, month_name, plural
from churn.money import in_currency, money, price, titled
from churn.months import ordinal
from churn.report.charts import Axis, Chart, Line, curves, month_axis, share
from churn.report.html import render_page
from churn.report.svg import GREY, as_file
from churn.settings import Campaign


@dataclass(frozen=True)
class BacktestPage:
    html: str
    charts: dict[str, bytes]


def page(backtest: Backtest) -> BacktestPage:
    with in_currency(backtest.currency):
        charts = {"earned": _earned(backtest), "promised": _promised(backtest)}
        html = render_page(
            "backtest.html",
            backtest=backtest,
            total=backtest.total,
            headline=headline(backtest),
            findings=findings(backtest),
            cautions=cautions(backtest),
            untested=untested(backtest),
            charts=charts,
        )
    return BacktestPage(html, {f"{name}.svg": as_file(c.svg) for name, c in charts.items() if c})


def headline(backtest: Backtest) -> str:
    total, months = backtest.total, [each.month for each in backtest.months if each.measured]
    if not months:
        return "Real campaigns hide what the lists would have earned"
    first, last = month_name(months[0]), month_name(months[-1])
    when = f"In {first}" if first == last else f"From {first} to {last}"
    if not total.targets:
        return f"{when}, nobody would have been contacted"
    verb = "earned" if total.earned >= 0 else "lost"
    return f"{when}, the lists would have {verb} {money(abs(total.earned))}"


def findings(backtest: Backtest) -> list[str]:
    total = backtest.total
    if not total.months:
        return []
    rules = Counter(each.rule.column for each in backtest.months)
    column = rules.most_common(1)[0][0]
    first = [each.rule.riskiest for each in backtest.months if each.rule.column == column][-1]
    mostly = "mostly " if len(rules) > 1 else ""
    rule = f"The best rule on a single column ({mostly}'{column}', '{first}' first) would have "
    rule += (
        f"{_made(total.rule)} from {plural(total.rule_targets, 'contact')}."
        if total.rule_targets
        else "found nobody worth contacting."
    )
    if not total.targets:
        return [
            "On these terms no contact was expected to pay, or the model had found nothing. "
            "The report of `churn run` says what would have to change.",
            rule,
        ]
    return [
        f"They promised {money(total.promised)} from {plural(total.targets, 'contact')}. "
        f"As many contacts at random would have {_made(total.random)}.",
        rule,
    ]


def cautions(backtest: Backtest) -> list[str]:
    """What the figures rest on."""
    campaign, months = backtest.campaign, backtest.months
    value = (
        f"each customer's own value, from '{backtest.own_values}'"
        if backtest.own_values
        else f"a value of {price(campaign.customer_value)} for every customer"
    )
    offers = [campaign.of_offer(name) for name in campaign.offers] or [campaign]
    said = [
        "Who left is real, but the saves are assumed: only a campaign with controls can measure "
        f"them. {' '.join(_terms(each, named=bool(campaign.offers)) for each in offers)} The lists "
        f"use {value}, and a cooldown of {plural(campaign.cooldown_months, 'month')}."
    ]
    if weighted := [month_name(each.month) for each in months if each.measured and each.margin]:
        said.append(
            f"For {joined(weighted)}, the controls of real campaigns stand in for those who were "
            "contacted, so the amounts are estimates."
        )
    if hidden := [month_name(each.month) for each in months if not each.measured]:
        said.append(
            f"The totals leave out {joined(hidden)}: real campaigns reached the same customers, "
            "with too few controls to tell who would have left."
        )
    return said


def untested(backtest: Backtest) -> list[str]:
    months: dict[str, list[str]] = {}
    for month, why in backtest.skipped.items():
        months.setdefault(why, []).append(month)
    return [f"Not tested: {joined(each)}. {why}" for why, each in months.items()]


def _terms(offer: Campaign, named: bool) -> str:
    incentive = offer.incentive if isinstance(offer.incentive, str) else price(offer.incentive)
    name = f" '{offer.offer}'" * named
    return (
        f"The offer{name} is taken to keep {share(offer.save_rate)} of leavers, and costs "
        f"{price(offer.contact_cost)} a contact, plus {incentive} for each who stays."
    )


def _made(amount: float) -> str:
    return f"{'earned' if amount >= 0 else 'lost'} {money(abs(amount))}"


def _earned(backtest: Backtest) -> Chart | None:
    if not (months := [each for each in backtest.months if each.measured]):
        return None
    x = [ordinal(each.month) for each in months]
    amounts = np.array([[each.earned, each.rule.earned, each.random] for each in months])
    model, rule, random = amounts.cumsum(axis=0).T
    lines = [
        Line("The model", x, model, "marked"),
        Line("One column", x, rule, "marked"),
        Line("At random", x, random, "marked", GREY),
    ]
    svg = curves(lines, month_axis(x), Axis(titled("Profit so far")))
    return Chart("Profit, added up", "What each way of choosing would have earned so far.", svg)


def _promised(backtest: Backtest) -> Chart | None:
    if not (months := [each for each in backtest.months if each.measured]):
        return None
    x = [ordinal(each.month) for each in months]
    promised, earned, margin = np.array([[e.promised, e.earned, e.margin] for e in months]).T
    lines = [
        Line("Earned", x, earned, "marked", spread=(earned - margin, earned + margin)),
        Line("Promised", x, promised, "reference" if len(x) > 1 else "dots"),
    ]
    ends = np.r_[0, promised, earned - margin, earned + margin]
    room = 0.05 * np.ptp(ends) or 1
    y = Axis(titled("Profit"), limits=(ends.min() - room, ends.max() + room))
    svg = curves(lines, month_axis(x), y)
    return Chart("Promised and earned", "Each list's promise, and what it would have earned.", svg)
