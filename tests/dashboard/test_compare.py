"""Two jobs under one divider."""

import re
import uuid

from playwright.sync_api import expect

from support.browser import ball, click_button, opened_job


def test_a_job_with_more_samples_is_compared_with_its_parent(farm, open_page):
    parent = farm.finish(farm.submit(ball(), name="compared"))["id"]
    page = open_page(farm.url, f"/#/jobs/{parent}")
    click_button(page, "Add samples")
    click_button(page, "Render")
    child = farm.finish(opened_job(page, other_than=parent))
    assert (child["parent"], child["samples"]) == (parent, 8)
    expect(page.locator(".subtitle")).to_contain_text(re.compile("Succeeded.*8 samples"))
    expect(page.get_by_role("tabpanel")).to_contain_text(f"Paths added{32 * 24 * 6:,}")
    click_button(page, "Compare")
    page.locator(f".job-picker a[href$='{parent}']").click()
    expect(page.locator(".preview img")).to_have_count(2)
    page.get_by_label("Divider").press("Home")
    assert page.locator(".divider").evaluate("node => node.style.left") == "0%"


def test_enter_in_the_picker_opens_the_match_of_what_was_typed(farm, open_page):
    name = uuid.uuid4().hex
    wanted, _, first = (
        farm.finish(farm.submit(ball(), name=each))["id"] for each in (name, "b", "c")
    )
    page = open_page(farm.url, f"/#/jobs/{first}")
    click_button(page, "Compare")
    expect(page.locator(".job-picker a").first).to_be_visible()
    page.get_by_label("Search by name or id").fill(name)
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("#/compare/"))
    assert page.url.endswith(f"{first}/{wanted}")


def test_jobs_keep_their_own_size_and_exposure_and_share_the_view(farm, open_page):
    box = {"type": "box", "min": [0, 0, 0], "max": [3, 1, 1]}
    shared = {"objects": [box], "animation": {"frames": 2, "turntable": True}}
    small = farm.submit(ball(exposure=2, passes=["normal", "depth"]), **shared)
    large = farm.submit(ball(exposure=-1, passes=["normal"], width=96, height=96), **shared)
    for job in small, large:
        farm.finish(job)
    page = open_page(farm.url, f"/#/compare/{small}/{large}")
    images, readout = page.locator(".preview img"), page.locator(".exposure .readout")
    expect(images).to_have_count(2)
    assert images.evaluate_all("all => all.map(image => image.naturalWidth)") == [32, 96]

    expect(readout).to_have_text("+2.0 | -1.0")
    with page.expect_request(re.compile(f"{large}/preview.exposure=-0.9&")):
        page.get_by_role("slider", name="Exposure").press("ArrowRight")
    with page.expect_request(re.compile(f"{large}/preview.*frame=2")):
        page.get_by_role("slider", name="Frame").press("ArrowRight")
    assert page.get_by_label("Pass").locator("option").all_inner_texts() == ["Colour", "Normal"]

    line = page.locator(".divider").bounding_box()
    page.mouse.move(line["x"] + line["width"] / 2, line["y"] + 40)
    page.mouse.down()
    page.mouse.move(line["x"] - 200, line["y"] + 40)
    page.mouse.up()
    position = page.get_by_label("Divider").input_value()
    assert float(position) < 40

    page.locator(".viewport").press("+")
    view = page.locator(".image-box").bounding_box()
    click_button(page, "Swap sides")
    expect(readout).to_have_text("-0.9 | +2.1")
    assert page.url.endswith(f"{large}/{small}")
    assert page.locator(".image-box").bounding_box() == view
    assert page.get_by_label("Divider").input_value() == position
