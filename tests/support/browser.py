"""The report's page in Chromium."""

import os
import shutil
import warnings

import pytest
from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def find_chromium():
    return next(filter(None, map(shutil.which, NAMES)), None)


@pytest.fixture(scope="module")
def browser():
    if not (path := find_chromium()):
        reason = f"THE PAGE IS NOT TESTED: none of {', '.join(NAMES)} is on the PATH"
        warnings.warn(reason, stacklevel=1)  # A skip alone is silent without -rs.
        (pytest.fail if os.environ.get("KERNELGATE_NEED_BROWSER") else pytest.skip)(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page. An error in its script, or a request for anything else, fails the test."""
    contexts, trouble = [], []

    def opened(index, fragment="", **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("console", lambda said: said.type == "error" and trouble.append(said.text))
        page.on("request", lambda r: r.url.startswith(index.as_uri()) or trouble.append(r.url))
        page.goto(f"{index.as_uri()}#{fragment}")
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert trouble == []
