"""Headless Chromium, for the tests of pages. A conftest imports `browser` and `visit`."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

# Runs if it ever reaches a page as markup, and breaks out of attributes, titles and SVG.
MARKUP = (
    """"'></title></svg><img id=injected src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"""
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Open a Path or a loopback URL, check that it is inert and self-contained, return the page."""
    # With the page's own policy off, only its escaping stands between markup and a script.
    context = browser.new_context(bypass_csp=True)

    def visit(where, width=1280):
        url = where if isinstance(where, str) else where.as_uri()
        page, surprises = context.new_page(), []
        page.set_viewport_size({"width": width, "height": 900})
        page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: surprises.append(message.text))
        page.on("request", lambda request: request.url == url or surprises.append(request.url))
        page.goto(url)
        assert not surprises
        assert page.locator("script, #injected").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield visit
    context.close()
