"""A job's page, on the shared farm."""

import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from support.browser import ball, click_button, double_click_slowly, next_picture
from support.farm import wait_for
from support.labelled_scenes import flat_scene, square
from support.relay import Relay, cut_halfway

HTML = '<img src=x onerror="alert(1)"><b>bold</b>'
POINT_LIGHT = {"type": "point", "position": [2, 2, 2], "intensity": 3}


def test_a_running_job_updates_its_preview_and_can_be_paused_and_cancelled(farm, open_page):
    job = farm.submit(ball(width=256, height=256, samples=2**20), lights=[POINT_LIGHT])
    try:
        page = open_page(farm.url, f"/#/jobs/{job}", expected_errors=["409"])
        expect(page.locator(".tile").first).to_be_visible()
        next_picture(page, before=next_picture(page))
        assert page.locator(".viewer-message").inner_text() == ""
        double_click_slowly(page, page.get_by_role("button", name="Pause"))
        expect(page.locator(".badge")).to_have_text("Paused")
        click_button(page, "Cancel")
        click_button(page, "Cancel job")
        expect(page.locator(".badge")).to_have_text("Cancelled")
        assert farm.job(job)["status"] == "cancelled"
        expect(page.locator(".preview img")).to_have_count(0)
        expect(page.locator(".viewer-message")).to_contain_text(
            "cancelled before it finished a frame"
        )
    finally:
        farm.http.post(f"/v1/jobs/{job}/cancel")


def test_a_name_with_html_stays_text(farm, open_page):
    body = {"name": HTML, "base": ball(), "variants": [{"name": HTML}]}
    batch = farm.http.post("/v1/batches", json=body).json()
    job = farm.finish(batch["jobs"][0])["id"]
    page = open_page(farm.url, "/#/workers")
    for path in ("jobs", f"jobs/{job}", "batches", f"batches/{batch['id']}"):
        page.goto(f"{farm.url}/#/{path}")
        page.reload()
        expect(page.get_by_text(HTML, exact=True).first).to_be_visible()
        assert page.locator("main b, img[onerror]").count() == 0


def test_frames_and_passes_can_be_selected(farm, open_page):
    box = {"type": "box", "min": [0, 0, 0], "max": [3, 1, 1]}
    animation = {"frames": 3, "turntable": True}
    job = farm.submit(ball(passes=["normal"]), objects=[box], animation=animation)
    farm.finish(job)
    page = open_page(farm.url, f"/#/jobs/{job}")
    first = next_picture(page)
    page.get_by_role("slider", name="Frame").press("ArrowRight")
    second = next_picture(page, first)
    page.get_by_label("Pass").select_option("normal")
    next_picture(page, second)
    click_button(page, "Play")
    wait_for(lambda: "Frame 3" in page.locator(".timeline").inner_text(), "playback")
    page.locator(".viewport").press("1")
    assert page.locator(".image-box").bounding_box()["width"] == 32


def test_the_reference_lists_every_route_under_a_strict_policy(farm, open_page):
    paths = farm.get("/openapi.json")["paths"]
    page = open_page(farm.url, "/docs")
    expect(page.locator(".method")).to_have_count(sum(map(len, paths.values())))
    for path in ("/", "/docs", "/static/index.html"):
        policy = farm.http.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


@pytest.fixture
def endless(farm):
    """Submits jobs that would run for hours, and deletes them afterwards.

    List it before `open_page`, so that no page is still fetching a job when the job is deleted.
    """
    jobs = []

    def submit(**options):
        jobs.append(farm.submit(ball(width=64, height=48, samples=10**6), **options))
        return jobs[-1]

    yield submit
    for job in jobs:
        farm.http.delete(f"/v1/jobs/{job}")


def test_a_paused_still_is_downloaded_and_finished_with_its_real_samples(farm, endless, open_page):
    job = endless(name="लीला")
    wait_for(lambda: farm.job(job)["preview_version"], "a preview")
    farm.http.post(f"/v1/jobs/{job}/pause").raise_for_status()
    page = open_page(farm.url, f"/#/jobs/{job}")
    click_button(page, "Download")
    with page.expect_download() as download:
        click_button(page, "Save")
    assert download.value.suggested_filename == "लीला_preview.png"
    assert Image.open(download.value.path()).size == (64, 48)

    click_button(page, "Finish now")
    farm.finish(job)
    samples = farm.get(f"/v1/jobs/{job}/frames/1")["samples"]
    expect(page.locator(".subtitle")).to_contain_text(f"· {samples:,} of 1,000,000 samples")
    click_button(page, "Add samples")
    expect(page.get_by_label("Samples in all")).to_have_value(str(4 * samples))
    page.goto(f"{farm.url}/#/jobs?search={job}")
    expect(page.locator("a.row")).to_contain_text(f"· {samples:,} of 1,000,000 samples")


@pytest.mark.slow
def test_finishing_an_animation_asks_first(farm, endless, open_page):
    job = endless(animation={"frames": 6, "turntable": True})
    page = open_page(farm.url, f"/#/jobs/{job}")
    click_button(page, "Finish now")
    expect(page.get_by_role("dialog")).to_contain_text("only 1 sample")
    assert not farm.job(job)["finish_requested"]
    click_button(page, "Finish anyway")
    expect(page.locator(".subtitle")).to_contain_text(re.compile("Succeeded.*· 1 to "))


def test_the_exposure_slider_starts_at_the_automatic_exposure(farm, open_page):
    job = farm.finish(farm.submit(ball(exposure="auto"), environment={"color": 16}))["id"]
    stops = round(farm.get(f"/v1/jobs/{job}/exposure")["stops"], 1)
    assert stops < -6
    page = open_page(farm.url, f"/#/jobs/{job}")
    expect(page.locator(".exposure .readout")).to_have_text(f"{stops} (auto)")
    with page.expect_request(re.compile(f"exposure={round(stops + 0.1, 1):g}&")):
        page.get_by_role("slider", name="Exposure").press("ArrowRight")


def test_a_job_deleted_elsewhere_is_said_to_be_deleted(farm, open_page):
    job = farm.finish(farm.submit(ball()))["id"]
    page = open_page(farm.url, f"/#/jobs/{job}", expected_errors=["404"])
    next_picture(page)
    farm.http.delete(f"/v1/jobs/{job}")
    page.reload()
    expect(page.locator(".empty")).to_contain_text("The job was deleted")


def test_a_failed_or_incomplete_archive_is_reported(farm, open_page, tmp_path):
    assets = {"a.obj": farm.upload(b"v 0 0 0\nf 1 2 3\n")}
    broken = {"name": "broken", "set": {"objects": [{"type": "model", "file": "a.obj"}]}}
    body = {"base": ball() | {"assets": assets}, "variants": [{"name": "लाल"}, broken]}
    batch = farm.http.post("/v1/batches", json=body).json()
    farm.finish(batch["jobs"][0])
    error = farm.finish(batch["jobs"][1], "failed")["error"]
    page = open_page(farm.url, f"/#/batches/{batch['id']}", expected_errors=["409"])
    note = page.locator(".row-note")
    expect(note).to_have_text(error)
    assert note.evaluate("node => node.scrollWidth <= node.clientWidth")

    click_button(page, "Download")
    with page.expect_download():
        click_button(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text(f"it is incomplete.\nbroken: {error}")
    farm.http.delete(f"/v1/jobs/{batch['jobs'][0]}")
    click_button(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("None of those frames is finished")


def test_a_download_that_breaks_off_saves_nothing_and_can_be_tried_again(farm, open_page):
    job, relay = farm.finish(farm.submit(ball(), animation={"frames": 2}))["id"], Relay(farm.url)
    relay.faults.append(("GET", "/archive", cut_halfway))
    try:
        page = open_page(relay.url, f"/#/jobs/{job}", expected_errors=["net::ERR_"])
        click_button(page, "Download")
        page.get_by_label("What").select_option("archive")
        with page.expect_download() as download:
            click_button(page, "Save")
            expect(page.get_by_role("dialog")).to_contain_text("The download broke off")
            click_button(page, "Save")
        assert (
            download.value.path().read_bytes() == farm.http.get(f"/v1/jobs/{job}/archive").content
        )
        page.close()
    finally:
        relay.stop()


def test_a_batchs_annotations_and_a_jobs_masks_are_downloaded(farm, open_page):
    body = {"base": flat_scene(square("a")), "variants": [{"name": "only", "set": {}}]}
    batch = farm.http.post("/v1/batches", json=body).raise_for_status().json()
    farm.finish(batch["jobs"][0])
    page = open_page(farm.url, f"/#/batches/{batch['id']}")
    click_button(page, "Download")
    page.get_by_label("What").select_option("annotations")
    with page.expect_download() as download:
        click_button(page, "Save")
    assert json.loads(download.value.path().read_text())["images"][0]["file_name"] == "only.png"

    page.goto(f"{farm.url}/#/jobs/{batch['jobs'][0]}")
    expect(page.get_by_label("Pass")).to_be_visible()
    click_button(page, "Download")
    page.get_by_label("Format").select_option(label="Object masks: indexed PNG")
    with page.expect_download() as download:
        click_button(page, "Save")
    assert Image.open(download.value.path()).getpixel((0, 20)) == 1


def test_sliders_relight_the_picture_and_its_download(farm, open_page):
    lights = [POINT_LIGHT | {"light_group": "<b>key"}]
    job = farm.finish(farm.submit(ball(passes=["light_groups"]), lights=lights))["id"]
    page = open_page(farm.url, f"/#/jobs/{job}")
    before = next_picture(page)
    expect(page.locator(".light-group .field")).to_have_text(["default", "<b>key"])
    page.get_by_role("slider", name="<b>key").fill("2")
    page.get_by_label("Colour of <b>key").fill("#ff0000")
    page.get_by_role("slider", name="White balance").fill("3200")
    next_picture(page, before)
    click_button(page, "Download")
    page.get_by_label("Format").select_option("exr")
    page.get_by_label("Colour space").select_option("ACEScg")
    with page.expect_download() as download:
        click_button(page, "Save")
    query = {"lights": "<b>key:2*#ff0000", "white_balance": 3200, "color_space": "ACEScg"}
    wanted = farm.http.get(f"/v1/jobs/{job}/image", params=query | {"format": "exr"})
    assert download.value.path().read_bytes() == wanted.raise_for_status().content
    with page.expect_request(lambda sent: "preview" in sent.url and "lights" not in sent.url):
        click_button(page, "Reset lights")
