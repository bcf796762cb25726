import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from churn.evaluation.heldout import LabelledScores
from churn.evaluation.metrics import evaluate
from churn.evaluation.records import Insights
from churn.model.recipe import Recipe
from churn.report.page import render
from churn.report.words import decision, description
from tests.churn.report.company import month


@pytest.fixture(scope="module")
def report():
    return render(*month())


def text_of(html):
    return " ".join(re.sub(r"<(script|style).*?</\1>|<[^>]*>", "", html, flags=re.S).split())


def test_the_charts_are_svg_documents_with_real_text(report):
    wanted = {"lift.svg", "gains.svg", "profit.svg", "calibration.svg", "importance.svg"}
    assert wanted <= set(report.charts)
    texts = {
        name: list(ElementTree.fromstring(svg).itertext()) for name, svg in report.charts.items()
    }
    assert "<b>Price</b> $x^$ 价格" in texts["importance.svg"]


def test_the_page_names_no_address_and_no_number_that_could_be_an_id(report):
    assert "://" not in report.html
    without_colours = re.sub(r"#[0-9a-f]{6,8}\b", "", report.html)
    assert not re.findall(r"\d{5,}", without_colours)


def test_the_same_month_gives_the_same_bytes(report):
    assert render(*month()) == report


def test_the_page_holds_the_ledger_the_drift_and_the_exclusions(report):
    text = text_of(report.html)
    assert "November 2025 900sent 21,500 18,400−2,600 to 39,400" in text
    assert "Large enough to matter: Tenure." in text
    assert "Exit reasonIt is filled in only for leavers." in text
    assert "11 cells were no numbers." in text


def test_ranking_by_profit_is_set_against_ranking_by_risk(report):
    plan = month()[0].campaign
    assert f"adds {plan.expected_profit - plan.profit_by_risk:,.0f}." in text_of(report.html)


def test_a_snapshot_calls_both_of_its_figures_an_illustration():
    summary, *rest = month("snapshot", learnt=False)
    notice = re.search(r"are an illustration.*?</p>", render(summary, *rest).html)[0]
    assert f"{summary.evaluation.profit + 0.01:,.0f}" in notice
    assert f"{summary.campaign.expected_profit:,.0f}" in notice


def test_a_model_that_found_nothing_gives_no_reasons():
    text = text_of(render(*month("cross_validated", signal=False)).html)
    assert text.index("the model has found nothing") < text.index("Contact nobody")
    assert "What the model relies on" not in text


def test_a_model_that_found_nothing_claims_no_profit_from_its_best_deciles():
    summary, heldout, *rest = month("snapshot", signal=False)
    heldout = replace(heldout, value=100 * heldout.value)  # So that any decile pays.
    evaluation = evaluate(heldout, "snapshot", ["2025-12"], summary.campaign.economics)
    assert evaluation.profit > 0 and not evaluation.found_signal
    summary = summary.model_copy(update={"evaluation": evaluation})
    html = render(summary, heldout, *rest).html
    assert 'class="best"' not in html
    for text in (text_of(html), " ".join(decision(summary)), description(summary)):
        assert not re.search(r"would have earned \d|best deciles|best depth|peaks at", text)


def test_a_run_that_only_scored_credits_the_champion_with_the_evidence():
    summary, *rest = month()
    model = summary.model.model_copy(
        update={"verdict": None, "promoted": False, "month": "2025-11"}
    )
    text = text_of(render(summary.model_copy(update={"model": model}), *rest).html)
    assert "version 5, from November 2025" in text
    assert "not promoted" not in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1, 7, 300])
def test_a_month_with_next_to_no_evidence_still_has_a_report(size):
    summary = month(learnt=False)[0]
    rows = LabelledScores(
        np.full(size, 0.1), np.zeros(size, bool), np.ones(size), np.arange(size, dtype="u8")
    )
    evaluation = evaluate(rows, "out_of_time", ["2025-12"], summary.campaign.economics)
    summary = summary.model_copy(update={"evaluation": evaluation})
    html = render(
        summary, rows, Insights(importance={}, drift=()), Recipe(trials=(), chosen=())
    ).html
    assert not re.search(r"\b(nan|inf|None)\b", text_of(html))
