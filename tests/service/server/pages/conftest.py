"""Headless Chromium, for the tests marked `external`."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

_PATIENCE_MS = 60_000


@pytest.fixture(scope="module")  # while Playwright runs, no other test could start an event loop
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on PATH"
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A page that fails its test if a script throws, a dialog opens, or the security policy is breached."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(_PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults
