"""The way from `churn ui` to a report, in a browser."""

import json

import pytest

from tests.browser import cut_off, page  # noqa: F401
from tests.conftest import until
from tests.journeys.conftest import read
from tests.servers import free_ports, mlflow_server


@pytest.fixture
def address(backfilled):
    (port,) = free_ports(1)
    with backfilled.start("ui", "--no-browser", "--port", port, "--json") as server:
        try:
            yield json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
        finally:
            server.kill()


def assert_its_controls_work(report, churn):
    risk = read(churn.report("2025-03", "targets.csv"))["churn_probability"].astype(float)
    profit = (risk * 0.3 * 480 - (1 - risk) * 20 - 0.5).sum()

    def recomputed():  # The control shows before its script has run.
        report.locator("#incentive").fill("20")
        shown = report.locator("#list-profit").inner_text().replace(",", "").replace("−", "-")
        return float(shown) == pytest.approx(profit, abs=1)

    until(recomputed)


def test_the_report_is_one_click_from_the_overview_and_two_from_the_list(
    backfilled,
    address,
    page,  # noqa: F811
):
    headline = f"Contact {len(read(backfilled.report('2025-03', 'targets.csv')))} customers"
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(address)
    assert headline in page.inner_text("h1")
    assert cut_off(page) == []
    page.get_by_role("link", name="Open the report of March 2025").click()
    assert_its_controls_work(page, backfilled)
    assert page.evaluate("origin") == "null"  # So its script cannot act in MLflow.
    assert page.errors == []

    page.set_viewport_size({"width": 1280, "height": 720})
    page.go_back()
    page.get_by_role("link", name="All months in MLflow").click()
    page.get_by_role("columnheader", name="promised_profit").first.wait_for()
    page.get_by_role("link", name="2025-03", exact=True).click()
    with page.expect_popup() as report:
        page.get_by_role("link", name="Open the full report").click()
    assert headline in report.value.inner_text("h1")

    page.go_back()
    page.get_by_role("columnheader", name="promised_profit").first.wait_for()
    link = page.get_by_role("link", name="Open the overview")
    assert link.evaluate("link => link.href") == address
    assert all("127.0.0.1" in url or url.startswith("data:") for url in page.requests)


def test_on_a_teams_server_the_report_is_one_click_from_the_overview(
    backfilled,
    page,  # noqa: F811
    monkeypatch,
):
    with mlflow_server() as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        backfilled("plan")
        address = backfilled("ui", "--no-browser")["url"]
        assert address.startswith(server.url)
        page.goto(address)
        frame = page.frame_locator("iframe")

        def opened():  # MLflow may load the frame twice.
            frame.locator("h1").wait_for()
            if (link := frame.get_by_role("link", name="Open the report of March 2025")).count():
                link.click()
            return frame.locator("#incentive").count()

        until(opened)
        assert_its_controls_work(frame, backfilled)
