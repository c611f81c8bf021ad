"""A real browser on a real farm. Every test also fails on a console error or an outside request."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.farm import TIMEOUT_SECONDS, Farm

TIMEOUT_MILLISECONDS = TIMEOUT_SECONDS * 1000  # A page may wait for a kernel to compile.
LAN_NAME = "farm.test"  # Not localhost, so the page is no secure context, as on a LAN.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {LAN_NAME} 127.0.0.1",
]


# Playwright holds this thread's event loop, so it must be gone before other tests run.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="module")
def locked_farm(tmp_path_factory):
    """A farm with a token, and with no cores until a test adds some."""
    with Farm(tmp_path_factory.mktemp("locked"), cpus=0, token="open-sesame") as locked:
        locked.lan_url = f"http://{LAN_NAME}:{locked.port}"
        yield locked


@pytest.fixture
def open_page(browser):
    """Opens a tab. `expected_errors` match the console errors of requests meant to fail."""
    context, errors, foreign_requests = browser.new_context(), [], []
    context.set_default_timeout(TIMEOUT_MILLISECONDS)

    def open_tab(origin, path="/", expected_errors=()):
        def on_console(message):
            expected = any(text in message.text for text in expected_errors)
            if message.type == "error" and not expected:
                errors.append(f"{message.text} {message.location['url']}")

        def on_request(request):
            if not request.url.removeprefix("blob:").startswith(origin + "/"):
                foreign_requests.append(request.url)

        page = context.new_page()
        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", on_request)
        page.goto(origin + path)
        return page

    yield open_tab
    context.close()
    assert (errors, foreign_requests) == ([], [])
