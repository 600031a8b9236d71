import os
import shutil
from functools import partial

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import Api

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")

expect.set_options(timeout=90_000)


@pytest.fixture
def window(monkeypatch):
    """Opens a browser window with cookies of its own. A script or CSP error fails the test."""
    if not (chromium := next(filter(None, map(shutil.which, NAMES)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    # Playwright keeps an event loop running on this thread, though no Django code runs inside it.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def open_window(**options):
            page = browser.new_context(**options).new_page()
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on(
                "console", lambda line: "Security Policy" in line.text and errors.append(line.text)
            )
            return page

        yield open_window
        browser.close()
    assert errors == []


@pytest.fixture
def connect(site):
    """Playwright's loop is in the way of calling async views directly, so go through the server."""
    return partial(Api, site)


@pytest.fixture
def desk(site, signed_in, window):
    """Opens a page of the in-process server as the reviewer."""

    def open_page(path="", client=signed_in, **options):
        page = window(**options)
        cookies = client.cookies.items()
        page.context.add_cookies([{"name": k, "value": v.value, "url": site} for k, v in cookies])
        page.goto(site + path)
        return page

    return open_page
