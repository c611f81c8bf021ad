"""Making, watching and fetching renders, on the shared farm."""

import json
import re

from playwright.sync_api import expect

from support.farm import wait_for

HTML = '<img src=x onerror="alert(1)"><b>bold</b>'
POINT_LIGHT = {"type": "point", "position": [2, 2, 2], "intensity": 3}
PIXELS = """image => {
    const canvas = Object.assign(document.createElement("canvas"), {width: 32, height: 24});
    canvas.getContext("2d").drawImage(image, 0, 0, 32, 24);
    return canvas.toDataURL();
}"""


def ball(**render):
    return {
        "objects": [{"type": "sphere"}],
        "environment": {"color": 1},
        "render": {"width": 32, "height": 24, "samples": 2} | render,
    }


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def opened_job(page, other_than=None):
    page.wait_for_url(re.compile(rf"#/jobs/(?!{other_than})\w+$"))
    return page.url.rsplit("/", 1)[1]


def next_picture(page, before=None):
    def changed():
        pixels = page.locator(".preview img").evaluate(PIXELS)
        return pixels != before and pixels

    return wait_for(changed, "the picture to change")


def test_a_folder_with_a_model_is_rendered_and_downloaded(farm, open_page, tmp_path):
    (tmp_path / "Part.OBJ").write_text(
        "mtllib my paint.mtl\nusemtl ruby\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"
    )
    (tmp_path / "my paint.mtl").write_text("newmtl ruby\nKd 1 0 0\n")
    (tmp_path / "diary.txt").write_text("Not for the farm.")
    page = open_page(farm.url, "/#/new")
    page.locator("input[webkitdirectory]").set_input_files(tmp_path)
    page.get_by_label("Width").fill("32")
    page.get_by_label("Height").fill("24")
    click_button(page, "Draft")
    page.get_by_label("Up axis").select_option("z")
    click_button(page, "Render")
    job = farm.finish(opened_job(page))
    assert farm.get(f"/v1/jobs/{job['id']}/scene")["objects"][0]["up"] == "z"
    assert (job["name"], job["width"], job["height"], job["samples"]) == ("Part", 32, 24, 16)
    assert set(farm.get(f"/v1/jobs/{job['id']}/scene")["assets"]) == {"Part.OBJ", "my paint.mtl"}
    page.get_by_role("tab", name="Import").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("ruby")

    page.get_by_role("slider", name="Exposure").fill("-1")
    click_button(page, "Download")
    with page.expect_download() as download:
        click_button(page, "Save")
    assert download.value.suggested_filename == "Part.png"
    assert download.value.path().read_bytes() == farm.image(job["id"], "png", exposure=-1)


def test_a_running_job_updates_its_preview_and_can_be_paused_and_cancelled(farm, open_page):
    job = farm.submit(ball(width=256, height=256, samples=2**20), lights=[POINT_LIGHT])
    try:
        page = open_page(farm.url, f"/#/jobs/{job}")
        expect(page.locator(".tile").first).to_be_visible()
        next_picture(page, before=next_picture(page))
        assert page.locator(".viewer-message").inner_text() == ""
        click_button(page, "Pause")
        expect(page.locator(".badge")).to_have_text("Paused")
        click_button(page, "Cancel")
        click_button(page, "Cancel job")
        expect(page.locator(".badge")).to_have_text("Cancelled")
        assert farm.job(job)["status"] == "cancelled"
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


def test_an_error_in_the_json_is_shown_at_its_path_and_line(farm, open_page):
    page = open_page(farm.url, "/#/new", expected_errors=["422"])
    click_button(page, "Still life")
    expect(page.locator(".editor-card [role=status]")).to_have_text("Valid")
    editor, fault = page.get_by_label("Scene JSON"), page.locator(".issue")
    editor.fill(json.dumps({"objects": [{"type": "sphere", "radius": "wide"}]}, indent=1))
    expect(fault).to_contain_text("Line 5objects[0].radius")
    editor.fill('{"name": "a",\n"name": "b"}')
    expect(fault).to_have_text("Line 2nameis given twice")
    editor.fill("{")
    expect(fault).to_contain_text("Not valid JSON")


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


def test_a_job_with_more_samples_is_compared_with_its_parent(farm, open_page):
    parent = farm.finish(farm.submit(ball(), name="compared"))["id"]
    page = open_page(farm.url, f"/#/jobs/{parent}")
    click_button(page, "Add samples")
    click_button(page, "Render")
    child = farm.finish(opened_job(page, other_than=parent))
    assert (child["parent"], child["samples"]) == (parent, 8)
    expect(page.locator(".subtitle")).to_contain_text(re.compile("Succeeded.*8 samples"))
    click_button(page, "Compare")
    page.locator(f".job-picker a[href$='{parent}']").click()
    expect(page.locator(".preview img")).to_have_count(2)
    page.get_by_label("Divider").press("Home")
    assert page.locator(".divider").evaluate("node => node.style.left") == "0%"


def test_the_reference_lists_every_route_under_a_strict_policy(farm, open_page):
    paths = farm.get("/openapi.json")["paths"]
    page = open_page(farm.url, "/docs")
    expect(page.locator(".method")).to_have_count(sum(map(len, paths.values())))
    for path in ("/", "/docs", "/static/index.html"):
        policy = farm.http.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
