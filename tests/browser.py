"""A real browser. Import the fixture into a test module: `from tests.browser import page`."""

import shutil

import pytest

from tests.conftest import PATIENCE, missing


@pytest.fixture
def page():
    """A Playwright page in the Chromium on PATH.

    `page.errors` collects console errors and uncaught exceptions, from its frames too, and
    `page.requests` every address that it asks for.
    """
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        missing("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, timeout=PATIENCE * 1000)
        opened = browser.new_page(viewport={"width": 1280, "height": 800})
        opened.set_default_timeout(PATIENCE * 1000)
        opened.errors, opened.requests = [], []

        def note(message):
            if message.type == "error":
                opened.errors.append(f"{message.text} ({message.location.get('url', '')})")

        opened.on("console", note)
        opened.on("pageerror", lambda error: opened.errors.append(str(error)))
        opened.on("request", lambda request: opened.requests.append(request.url))
        yield opened
        browser.close()


def cut_off(view):
    """The text of each table that reaches beyond the page's right edge."""
    return view.locator("table").evaluate_all(
        "all => all.filter(t => t.getBoundingClientRect().right > innerWidth).map(t => t.innerText)"
    )
