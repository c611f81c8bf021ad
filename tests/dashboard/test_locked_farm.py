"""A farm with a token, reached by name over plain HTTP."""

import hashlib
import random
import signal

import pytest
from playwright.sync_api import expect

from rayfarm_blender.archive import addon_zip
from rayfarm_core import __version__
from support.browser import ball, click_button, double_click_slowly
from support.farm import send


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def signed_in(open_page, farm, path="/", token=None, expected_errors=()):
    page = open_page(farm.lan_url, path, expected_errors=["401", *expected_errors])
    sign_in(page, token or farm.token)
    return page


def new_user(farm, owner):
    return farm.http.post("/v1/tokens", json={"owner": owner}).json()["token"]


def test_signing_in_leads_to_a_first_render_with_no_token_in_a_url(locked_farm, open_page):
    token, urls = new_user(locked_farm, "newcomer"), []
    page = signed_in(open_page, locked_farm, token="wrong")
    page.on("request", lambda request: urls.append(request.url))
    expect(page.locator(".sign-in")).to_contain_text("not valid")
    sign_in(page, token)
    page.get_by_role("button", name="Render the demo").click()
    expect(page.locator(".badge")).to_have_text("Queued")
    assert locked_farm.job(page.url.rsplit("/", 1)[1])["owner"] == "newcomer"
    assert urls
    assert not any(token in url for url in [*urls, page.url])
    page.get_by_role("button", name="Sign out").click()
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_blender_addon_downloads_without_signing_in(locked_farm, open_page):
    page = open_page(locked_farm.lan_url, expected_errors=["401"])
    with page.expect_download() as started:
        page.get_by_role("link", name="Blender add-on").click()
    assert started.value.suggested_filename == "rayfarm-blender.zip"
    assert started.value.path().read_bytes() == addon_zip(__version__)


def test_files_are_hashed_without_web_crypto(locked_farm, open_page):
    page = signed_in(open_page, locked_farm, "/#/new")
    assert page.evaluate("crypto.subtle") is None
    sizes = (1, 55, 56, 63, 64, 65, 119, 120, (4 << 20) + 70)
    files = {f"{size}.bin": random.Random(size).randbytes(size) for size in sizes}
    files["part.gltf"] = b"{}"
    page.locator("input[multiple]").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    )
    expect(page.locator(".editor-card [role=status]")).to_contain_text(
        "no worker is ready to open the scene · 10 files"
    )
    page.reload()
    with page.expect_request("**/v1/checks") as check:
        click_button(page, "Render")
    assert set(check.value.post_data_json["assets"]) == set(files)
    stored = {asset["sha256"] for asset in locked_farm.get("/v1/assets")["items"]}
    assert stored >= {hashlib.sha256(data).hexdigest() for data in files.values()}


@pytest.mark.slow
def test_a_worker_is_drained_and_the_join_token_is_not_shown(locked_farm, open_page):
    page = signed_in(open_page, locked_farm, "/#/workers")
    expect(page.locator(".command")).to_contain_text("RAYFARM_JOIN_TOKEN=<join token>")
    assert locked_farm.join_token not in page.content()
    for job in locked_farm.get("/v1/jobs")["items"]:
        locked_farm.http.post(f"/v1/jobs/{job['id']}/cancel")
    worker = locked_farm.add_worker("attic")
    card = page.locator(".worker", has_text="attic")
    double_click_slowly(page, card.get_by_role("button", name="Drain"))
    expect(card.get_by_role("button", name="Resume")).not_to_have_attribute("aria-busy", "true")
    locked_farm.wait_for_worker("attic", "drained")
    expect(card.locator(".badge")).to_have_text("Drained")
    worker.stop()


@pytest.mark.slow
def test_the_page_reconnects_after_a_restart(locked_farm, open_page):
    page = signed_in(open_page, locked_farm, expected_errors=["net::ERR_", "503"])
    expect(page.get_by_role("link", name="New job")).to_be_visible()
    locked_farm.stop()
    expect(page.locator(".banner")).to_contain_text("Reconnecting")
    locked_farm.start()
    locked_farm.submit({}, name="after the restart")
    expect(page.get_by_text("after the restart")).to_be_visible()
    expect(page.locator(".banner")).to_be_empty()


@pytest.mark.slow
def test_every_page_says_that_a_frozen_farm_does_not_answer_and_recovers(locked_farm, open_page):
    errors = ["net::ERR_"]
    pages = [
        signed_in(open_page, locked_farm, path, expected_errors=errors)
        for path in ("/#/new", "/#/workers")
    ]
    click_button(pages[0], "Still life")
    expect(pages[0].locator(".editor-card [role=status]")).to_contain_text("Not checked")
    pages.append(open_page(locked_farm.lan_url, expected_errors=["401", *errors]))
    expect(pages[2].get_by_label("Token")).to_be_visible()
    processes = locked_farm.process_tree()
    send(processes, signal.SIGSTOP)
    try:
        for page in pages:
            expect(page.locator(".banner")).to_contain_text("not answering")
    finally:
        send(processes, signal.SIGCONT)
    for page in pages:
        expect(page.locator(".banner")).to_be_empty()


def test_new_job_and_sign_in_recover_when_the_network_does(locked_farm, open_page):
    editing = signed_in(open_page, locked_farm, "/#/new", expected_errors=["net::ERR_"])
    click_button(editing, "Still life")
    status = editing.locator(".editor-card [role=status]")
    expect(status).to_contain_text("Not checked")
    signing_in = open_page(locked_farm.lan_url, expected_errors=["401", "net::ERR_"])
    expect(signing_in.get_by_label("Token")).to_be_visible()
    editing.context.set_offline(True)
    editing.get_by_label("Scene JSON").fill("{}")
    sign_in(signing_in, locked_farm.token)
    expect(status).to_have_text("Waiting for the farm")
    expect(signing_in.locator(".sign-in")).to_contain_text("not answering")
    editing.context.set_offline(False)
    expect(status).to_have_text("Not checked: no worker is ready to open the scene")
    expect(signing_in.locator("body")).not_to_contain_text("not answering")


def test_a_revoked_user_is_told_why(locked_farm, open_page):
    token = locked_farm.http.post("/v1/tokens", json={"owner": "leaver"}).json()
    page = signed_in(open_page, locked_farm, "/#/workers", token["token"])
    expect(page.get_by_role("link", name="New job")).to_be_visible()
    locked_farm.http.delete(f"/v1/tokens/{token['id']}")
    expect(page.locator(".sign-in")).to_contain_text("The token was revoked")


def test_another_user_gets_no_filter_and_no_name_of_the_last_one(locked_farm, open_page):
    token = new_user(locked_farm, "ada")
    headers = {"Authorization": f"Bearer {token}"}
    locked_farm.http.post("/v1/jobs", json=ball() | {"name": "by ada"}, headers=headers)
    first = open_page(locked_farm.lan_url, "/#/jobs?owner=nobody", expected_errors=["401"])
    first.get_by_label("Stay signed in").check()
    sign_in(first, locked_farm.token)
    expect(first.locator(".chip")).to_have_text(["All0"])
    second = open_page(locked_farm.lan_url, "/#/jobs?owner=nobody", expected_errors=["401"])
    expect(second.locator(".user-name")).to_have_text("admin")
    click_button(first, "Sign out admin")
    first.get_by_label("Stay signed in").check()
    sign_in(first, token)
    for page in first, second:
        expect(page.locator(".user-name")).to_have_text("ada")
        expect(page.locator("a.row strong")).to_have_text(["by ada"])
    first.goto(f"{locked_farm.lan_url}/#/jobs?owner=nobody")
    expect(first).to_have_url(f"{locked_farm.lan_url}/#/jobs")
    expect(first.locator("a.row strong")).to_have_text(["by ada"])


def test_ten_thousand_jobs_are_paged_and_searched_by_the_server(locked_farm, open_page):
    token = new_user(locked_farm, "catalogue")
    body = {
        "base": {"render": {"width": 8, "height": 8}},
        "variants": [{"name": f"item {number:05}"} for number in range(10_000)],
    }
    headers = {"Authorization": f"Bearer {token}"}
    locked_farm.http.post("/v1/batches", json=body, headers=headers, timeout=240).raise_for_status()
    page = signed_in(open_page, locked_farm, token=token)
    rows = page.locator("a.row")
    expect(rows).to_have_count(25)
    expect(page.locator(".subtitle")).to_contain_text("10,000 jobs")
    page.get_by_role("button", name="Next").click()
    expect(rows.first).to_contain_text("item 09974")
    expect(rows.first.locator(".row-note")).to_contain_text("worker")
    rows.last.scroll_into_view_if_needed()
    top = page.evaluate("new Promise(done => requestAnimationFrame(() => done(scrollY)))")
    assert top > 0

    def expect_the_same_place():
        expect(rows.first).to_contain_text("item 09974")
        assert page.evaluate("scrollY") == top

    page.reload()
    expect_the_same_place()
    rows.last.click()
    expect(page.locator("h1")).to_have_text("item 09950")
    page.go_back()
    expect_the_same_place()
    page.get_by_label("Search by name or id").fill("item 00042")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("item 00042")
    expect(page.locator(".chip")).to_have_text(["All1", "Queued1"])
