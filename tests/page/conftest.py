"""Chromium, for tests of the pages against the real service. No test intercepts a reply."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)  # only keeps a broken test from hanging


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def origin():
    """A module whose tests share a service gives its address here."""


@pytest.fixture
def errors():
    """The console's errors. A test that causes one takes it out."""
    return []


@pytest.fixture
def strays():
    """The requests to other origins. A test that expects one takes it out."""
    return []


@pytest.fixture
def page(browser, origin, errors, strays):
    """Every test also checks that the page logs no error and keeps to its own origin."""
    with browser.new_context(base_url=origin, locale="en-US", timezone_id="UTC") as context:
        page = context.new_page()

        def check(request):
            if not request.is_navigation_request() and urlsplit(request.url)[:2] != urlsplit(page.url)[:2]:
                strays.append(request.url)

        page.on("request", check)
        page.on("console", lambda m: m.type == "error" and errors.append(f"{m.text} {m.location['url']}"))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
    assert (errors, strays) == ([], [])
