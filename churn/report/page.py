"""A month's report: one HTML file that needs no network and holds aggregates only."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn.campaign.records import CurvePoint, Plan
from churn.evaluation.deciles import above_break_even, best_depth, decile_table
from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import Confusion
from churn.evaluation.records import SMALLEST, Insights
from churn.model.recipe import Recipe
from churn.money import prefix
from churn.report import fairness, figures, forecast, lasting, notices, offer_words, promises, words
from churn.report.html import render_page, sections
from churn.report.lasting_chart import lasting_chart
from churn.report.offers import budget_chart
from churn.report.svg import as_file
from churn.report.tuning import tuning
from churn.summary import Summary

_PART = re.compile(r'<(header|section) id="([\w-]+)".*?</\1>', re.S)


@dataclass(frozen=True)
class Report:
    html: str
    charts: dict[str, bytes]
    """SVG images by file name."""


@words.in_its_currency
def render(
    summary: Summary,
    heldout: LabelledScores,
    insights: Insights,
    recipe: Recipe,
    names: Mapping[str, str] = {},
) -> Report:
    """`names` has the readable names of columns."""
    plan = summary.campaign
    table = decile_table(heldout, plan.economics)
    depth = best_depth(table) if summary.evaluation.found_signal else None
    charts = {
        "lift": figures.lift(table, depth),
        "gains": figures.gains(table, depth),
        "profit": figures.profit(table, depth),
        "calibration": figures.calibration(table, heldout),
        "roc": figures.roc(heldout, summary.evaluation),
        "importance": figures.importance(insights, names),
        "tuning": tuning(recipe, summary),
        "forecast": forecast.leavers_chart(summary),
        "forecast_revenue": forecast.revenue_chart(summary),
        "budget": budget_chart(plan),
        "lasting": lasting_chart(summary.ledger),
        **figures.of_ledger(summary.ledger),
    }
    html = render_page(
        "report.html",
        **_context(summary),
        forecast=forecast,
        fairness=fairness,
        lasting=lasting,
        offer_words=offer_words,
        insights=insights,
        recipe=recipe,
        names=names,
        charts=charts,
        deciles=table.to_dict("records"),
        depth=depth,
        above_break_even=above_break_even(heldout, plan.economics),
        confusion=_confusion(heldout, table),
        weighted=bool((heldout.ip_weight != 1).any()),
        own_values=heldout.value is not None,
        sums=_sums(plan, table) | {"found_signal": summary.evaluation.found_signal},
        smallest=SMALLEST,
        currency=prefix(),
    )
    return Report(html, {f"{name}.svg": as_file(c.svg) for name, c in charts.items() if c})


@words.in_its_currency
def restated(summary: Summary, html: str) -> str:
    """A published report, with the parts that rest on the summary alone written again."""
    context = _context(summary) | {"sections": sections(html)}
    context["charts"] = figures.of_ledger(summary.ledger)
    written = (render_page(f"report/{name}.html", **context) for name in ("decision", "campaigns"))
    fresh = {part[2]: part[0] for part in _PART.finditer("".join(written))}
    html = _PART.sub(lambda part: fresh.get(part[2], part[0]), html)
    return notices.after_rollback(html) if "model" in summary.outdated else html


def _context(summary: Summary) -> dict[str, object]:
    return {
        "summary": summary,
        "plan": summary.campaign,
        "evaluation": summary.evaluation,
        "words": words,
        "notices": notices,
        "promises": promises,
    }


def _confusion(heldout: LabelledScores, table: pd.DataFrame) -> dict[str, Confusion]:
    """At the usual threshold, and for the top decile, as few monthly risks reach one half."""
    caught, alarms = table["churners"].iloc[0], (table["customers"] - table["churners"]).iloc[0]
    leavers, stayers = table["churners"].sum(), (table["customers"] - table["churners"]).sum()
    return {
        "Risk of 50% or more": Confusion.of(
            heldout.left, heldout.probability >= 0.5, heldout.ip_weight
        ),
        "Riskiest tenth": Confusion(caught, leavers - caught, alarms, stayers - alarms),
    }


def _sums(plan: Plan, table: pd.DataFrame) -> dict[str, object]:
    """What the page's script needs to work out profit on other terms."""

    def point(each: CurvePoint) -> list[str]:
        return [_spaced(n) for n in (each.contacts, each.leavers, each.value_at_risk)]

    deciles = table[["customers", "churners", "churner_value"]].to_numpy()
    return {
        "terms": {name: _spaced(value) for name, value in plan.economics.model_dump().items()},
        "deciles": [[*map(_spaced, row)] for row in deciles],
        "curve": [point(each) for each in plan.curve[1:]],
        "targets": _spaced(plan.targets),
    }


def _spaced(value: float) -> str:
    """Exact enough to agree with the published figures, with no run of digits like an id's."""
    text = np.format_float_positional(float(value), 12, fractional=False, trim="-")
    return re.sub(r"(\d{3})(?=\d)", r"\1 ", text)
