"""A real browser on a real farm. Every test also fails on a console error or an outside request."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.farm import TIMEOUT_SECONDS, Farm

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
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="module")
def locked_farm(tmp_path_factory):
    """It has a token, and no cores until a test adds some."""
    with Farm(tmp_path_factory.mktemp("locked"), cpus=0, token="open-sesame") as locked:
        locked.lan_url = f"http://{LAN_NAME}:{locked.port}"
        yield locked


@pytest.fixture
def visit(browser):
    """Chromium logs each refused request as an error: `refusals` are those that a test provokes."""
    context, errors, strays = browser.new_context(), [], []
    context.set_default_timeout(TIMEOUT_SECONDS * 1000)

    def open_page(origin, path="/", refusals=()):
        def on_console(message):
            expected = any(text in message.text for text in refusals)
            if message.type == "error" and not expected:
                errors.append(f"{message.text} {message.location['url']}")

        def on_request(request):
            if not request.url.removeprefix("blob:").startswith(origin + "/"):
                strays.append(request.url)

        page = context.new_page()
        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", on_request)
        page.goto(origin + path)
        return page

    yield open_page
    context.close()
    assert (errors, strays) == ([], [])
