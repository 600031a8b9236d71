import os
import shutil
from contextlib import contextmanager
from functools import partial

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import Api

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")

expect.set_options(timeout=90_000)


@contextmanager
def launched():
    if not (chromium := next(filter(None, map(shutil.which, NAMES)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop running on this thread, though no Django code runs in it.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        with playwright.chromium.launch(executable_path=chromium) as started:
            yield started


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since its event loop would be in the way of other tests."""
    with launched() as started:
        yield started


@pytest.fixture
def window(browser):
    """Opens a browser window with cookies of its own. A script or CSP error fails the test."""
    errors = []

    def open_window(**options):
        page = browser.new_context(**options).new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        return page

    yield open_window
    for context in browser.contexts:
        context.close()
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
