import html
from functools import cache

import numpy as np
import pytest

from churn.report.page import render
from tests.browser import cut_off, page  # noqa: F401
from tests.churn.report.company import MARKUP, month, prospects


@cache
def report(**case):
    return render(*month(**case)).html


@pytest.fixture
def visit(page, tmp_path):  # noqa: F811
    def opened(text):
        path = tmp_path / "report.html"
        path.write_text(text, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield opened
    assert page.errors == []
    assert all(address.startswith("file:") for address in page.requests)


def amount(view, name):
    return float(view.locator(f"#{name}").inner_text().replace(",", "").replace("−", "-"))


def by_hand(value, incentive, save_rate):
    """The published list's profit and the held-out deciles', customer by customer."""
    summary, heldout, *_ = month()
    plan = summary.campaign

    def expected_profit(risk, value):
        return risk * save_rate * (value - incentive) - (1 - risk) * incentive - 2

    risk, own = prospects()
    chosen = plan.economics.expected_profit(risk, own) > 0
    earned = expected_profit(heldout.left.astype(float), heldout.value * value / plan.mean_value)
    deciles = earned[np.argsort(-heldout.probability)].reshape(10, -1).sum(axis=1).cumsum()
    return expected_profit(risk, own * value / plan.mean_value)[chosen].sum(), deciles


def test_the_controls_start_at_the_published_figures_and_recompute_them(visit):
    view, summary = visit(report()), month()[0]
    assert amount(view, "list-profit") == round(summary.campaign.expected_profit)
    assert amount(view, "best-profit") == round(summary.evaluation.profit)
    curve = view.locator("#list-curve").inner_html()

    view.fill("#value", "900")
    view.fill("#incentive", "20")
    view.locator("#save-rate-slider").fill("30")
    listed, deciles = by_hand(900, 20, 0.3)
    assert amount(view, "list-profit") == pytest.approx(listed, abs=0.51)
    shown = [amount(view, f"cumulative-{decile}") for decile in range(1, 11)]
    assert shown == pytest.approx(deciles, abs=0.51)
    assert amount(view, "random-5") == pytest.approx(deciles[-1] / 2, abs=0.51)
    assert view.locator("#deciles .best th").inner_text().split()[0] == str(deciles.argmax() + 1)
    assert view.locator("#list-curve").inner_html() != curve

    view.fill("#save-rate", "0")
    assert view.locator("#depth-loses").is_visible()
    assert view.locator("#deciles .best").count() == 0

    view.click("#reset")
    assert amount(view, "list-profit") == round(summary.campaign.expected_profit)


@pytest.mark.parametrize("typed", ["", "150", "-20"])
def test_a_box_with_no_valid_number_says_so_and_counts_as_the_plans(visit, typed):
    view, plan = visit(report()), month()[0].campaign
    view.fill("#save-rate", "15")
    view.fill("#save-rate", typed)
    assert "type a number from 0 to 100" in view.locator("#wrong").inner_text()
    assert amount(view, "list-profit") == round(plan.expected_profit)


def test_after_back_the_figures_are_those_of_the_boxes(visit, tmp_path):
    view, plan = visit(report()), month()[0].campaign
    view.fill("#incentive", "60")
    (tmp_path / "other.html").write_text("Elsewhere")
    view.goto((tmp_path / "other.html").as_uri())
    view.go_back()
    incentive = float(view.input_value("#incentive"))
    listed, _ = by_hand(plan.mean_value, incentive, plan.economics.save_rate)
    assert amount(view, "list-profit") == pytest.approx(listed, abs=0.51)


def test_a_printed_what_if_is_marked_and_gives_the_plans_profit_beside_its_own(visit):
    view, plan = visit(report()), month()[0].campaign
    assert "what if" not in view.inner_text("main").lower()
    view.fill("#incentive", "60")
    view.emulate_media(media="print")
    printed = view.inner_text("#profit")
    assert "What if, and not the plan. Incentive: 60, not 35." in printed
    assert f"On the plan's terms it is {plan.expected_profit:,.0f}." in printed
    assert printed.count("what if") == 3


def test_the_keyboard_goes_on_from_the_section_that_a_link_led_to(visit):
    view = visit(report())
    view.locator("nav a[href='#profit']").press("Enter")
    view.keyboard.press("Tab")
    assert view.evaluate("document.activeElement.id") == "value"


def test_the_controls_keep_the_currency_and_show_it_as_text(visit):
    summary, *rest = month()
    view = visit(render(summary.model_copy(update={"currency": "<i>&"}), *rest).html)
    view.fill("#save-rate", "0")
    loss = -by_hand(summary.campaign.mean_value, 35, 0)[0]
    assert view.inner_text("#list-profit") == f"−<i>&{loss:,.0f}"
    assert "The list: −<i>&" in view.text_content("#list-curve")


def test_no_line_ends_between_a_minus_and_its_amount(visit):
    summary, *rest = month()
    view = visit(render(summary.model_copy(update={"currency": "$"}), *rest).html)
    view.add_style_tag(content="main { width: 1px; } body { overflow-wrap: normal; }")
    loss = view.locator("header").get_by_text("−$2,600", exact=True).first
    assert loss.evaluate("amount => amount.getClientRects().length") == 1


def test_it_works_in_a_sandboxed_frame_and_shows_markup_as_text(visit):
    frame = (
        f'<iframe sandbox="allow-scripts" width=900 height=700 srcdoc="{html.escape(report())}">'
    )
    view = visit(frame).frame_locator("iframe")
    view.get_by_role("link", name="Why customers leave").click()
    assert view.locator("#reasons td", has_text=MARKUP).count() == 2
    assert view.locator("img").count() == 0
    view.locator("#incentive").fill("10")
    plan = month()[0].campaign
    listed, _ = by_hand(plan.mean_value, 10, plan.economics.save_rate)
    assert amount(view, "list-profit") == pytest.approx(listed, abs=0.51)


def test_every_kind_of_month_fits_a_phone(visit):
    for case in ({}, {"kind": "snapshot", "learnt": False}, {"signal": False}):
        summary, *rest = month(**case)
        view = visit(render(summary.model_copy(update={"currency": "CHF"}), *rest).html)
        view.set_viewport_size({"width": 360, "height": 740})
        assert cut_off(view) == []
        assert view.evaluate("document.documentElement.scrollWidth") <= 360
        assert "NaN" not in view.locator("main #profit").inner_html()
