"""Waiting for other jobs, reruns, tidying and the Usage page."""

import uuid

import pytest
from playwright.sync_api import expect

from support.browser import ball, click_button, opened_job

pytestmark = pytest.mark.slow


def confirm(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name).click()


def test_frames_are_rerun_and_jobs_deleted_and_their_usage_stays(farm, open_page):
    name = uuid.uuid4().hex
    first = farm.finish(farm.submit(ball() | {"animation": {"frames": 3}}, name=name))["id"]
    page = open_page(farm.url, f"/#/jobs/{first[:8]}")
    click_button(page, "Rerun frames")
    page.get_by_label("Frames, such as").fill("2-3")
    page.get_by_label("Changes to the scene").fill("render.seed = 5")
    confirm(page, "Render")
    rerun = farm.finish(opened_job(page, first[:8]))["id"]
    frames = farm.get(f"/v1/jobs/{rerun}/frames")["items"]
    assert [each["taken_from"] for each in frames] == [first, None, None]
    assert farm.get(f"/v1/jobs/{rerun}/scene")["render"]["seed"] == 5

    page.goto(f"{farm.url}/#/jobs?search={name}")
    expect(page.locator(".rows .row")).to_have_count(2)
    page.get_by_label("Age", exact=True).select_option("7")
    expect(page.locator(".rows .row")).to_have_count(0)
    page.get_by_label("Age", exact=True).select_option("")
    click_button(page, "Delete these")
    expect(page.get_by_role("dialog")).to_contain_text("This frees")
    confirm(page, "Delete 2 jobs")
    expect(page.locator(".rows .row")).to_have_count(0)

    page.get_by_role("link", name="Usage").click()
    expect(page.locator(".columns i").last).to_be_visible()
    with page.expect_download() as download:
        click_button(page, "Download CSV")
    assert download.value.path().read_text().startswith("owner,day,cpu_seconds,frames")
    for hours, text in ("1000", "of 1,000 h"), ("", "No limit"):
        click_button(page, "Set the budget of admin")
        page.get_by_label("CPU hours a month").fill(hours)
        confirm(page, "Save")
        expect(page.locator(".usage-table")).to_contain_text(text)


def test_a_new_job_waits_for_another_which_is_retried(farm, open_page):
    broken = {"objects": [{"type": "model", "file": "a.obj"}]}
    first = farm.submit(broken, assets={"a.obj": farm.upload(b"f 1 2 3")})
    farm.finish(first, "failed")
    second = farm.submit(ball(), after=[first], name="second")
    page = open_page(farm.url, f"/#/new?from={second}")
    page.get_by_role("combobox", name="Start").select_option(second)
    click_button(page, "Render")
    third = opened_job(page)
    expect(page.locator(".job-status")).to_contain_text(f"Waiting for job {second}")
    page.goto(f"{farm.url}/#/jobs/{first}")
    click_button(page, "Retry")
    page.get_by_role("tab", name="Log").click()
    expect(page.locator(".log")).to_contain_text("Queued")
    farm.http.delete(f"/v1/jobs/{first}")
    page.goto(f"{farm.url}/#/jobs/{third}")
    expect(page.locator(".job-status")).to_contain_text("which it waited for, was cancelled")
