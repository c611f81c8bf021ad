"""The New job page, on the shared farm."""

import hashlib
import json
import re

import pytest
from playwright.sync_api import expect

from support.browser import ball, click_button, double_click_slowly, opened_job
from support.cad_files import zip_bytes
from support.ies_files import WALL_WASHER
from support.model_files import OBJ_TRIANGLE, image_bytes

OBJ = f"mtllib a.mtl\nusemtl paint\n{OBJ_TRIANGLE}"
MTL = "newmtl paint\nmap_Kd tex/wood.png\nmap_Ke glow.png\n"
RED, BLUE = (image_bytes([[color]]) for color in ([255, 0, 0], [0, 0, 255]))
SKY = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 2\n" + bytes([128, 128, 128, 129]) * 2


@pytest.fixture
def page(farm, open_page):
    return open_page(farm.url, "/#/new", expected_errors=["422"])


def as_bytes(content):
    text = json.dumps(content) if isinstance(content, dict) else content
    return text.encode() if isinstance(text, str) else text


def choose(page, files):
    page.locator("input[multiple]").set_input_files(
        [
            {"name": name, "mimeType": "text/plain", "buffer": as_bytes(files[name])}
            for name in files
        ]
    )


def drop_folder(page, folder, files):
    """Drag a real folder onto the page."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    expect(page.locator(".dropzone")).to_be_visible()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 200, "data": data})


def status(page):
    return expect(page.locator(".editor-card [role=status]"))


def listed(page, state):
    return expect(page.locator(f".file-list [data-state={state}] .file-name"))


def document(page):
    return json.loads(page.get_by_label("Scene JSON").input_value())


def render_small(farm, page):
    """Render the page's scene, and return the scene that the farm stored."""
    for label in ("Width", "Height", "Samples per pixel"):
        page.get_by_label(label).fill("4")
    click_button(page, "Render")
    return farm.get(f"/v1/jobs/{farm.finish(opened_job(page))['id']}/scene")


def sha256(content):
    return hashlib.sha256(content).hexdigest()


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


def test_the_tiles_of_a_udim_set_are_found_and_uploaded(farm, page):
    color = {"type": "checker", "b": {"file": "maps/skin.<UDIM>.png"}}
    scene = {"objects": [{"type": "box", "material": {"type": "unlit", "color": color}}]}
    choose(page, {"scene.json": scene})
    listed(page, "missing").to_have_text(["maps/skin.<UDIM>.png"])
    choose(page, {"skin.1001.png": RED, "Skin.1012.PNG": BLUE, "skin.0001.png": RED})
    listed(page, "present").to_have_text(["skin.1001.png", "Skin.1012.PNG"])
    listed(page, "unused").to_have_text(["skin.0001.png"])
    tiles = {"maps/skin.1001.png": sha256(RED), "maps/skin.1012.png": sha256(BLUE)}
    assert render_small(farm, page)["assets"] == tiles


def test_a_photometric_file_is_asked_for_and_uploaded(farm, page):
    lamp = {"type": "point", "position": [0, 3, 0], "ies": "lamps/washer.ies"}
    choose(page, {"scene.json": {"objects": [{"type": "box"}], "lights": [lamp]}})
    listed(page, "missing").to_have_text(["lamps/washer.ies"])
    choose(page, {"Washer.IES": WALL_WASHER})
    listed(page, "present").to_have_text(["Washer.IES"])
    assert render_small(farm, page)["assets"] == {"lamps/washer.ies": sha256(as_bytes(WALL_WASHER))}


def test_missing_textures_are_listed_then_supplied_and_corrected(farm, page):
    choose(page, {"chair.obj": OBJ, "a.mtl": MTL})
    status(page).to_have_text("Not ready · 2 files missing")
    listed(page, "missing").to_have_text(["tex/wood.png", "glow.png"])
    page.get_by_label("Name").fill("edited")
    choose(page, {"WOOD.PNG": RED, "glow.png": RED})
    status(page).to_contain_text("Valid · 4 files")
    choose(page, {"wood.png": BLUE})
    listed(page, "unused").to_have_text(["WOOD.PNG"])
    scene = render_small(farm, page)
    assert scene["name"] == "edited"
    assert sorted(scene["assets"][name] for name in scene["assets"] if ".png" in name) == sorted(
        map(sha256, [RED, BLUE])
    )


@pytest.mark.parametrize("name", ["chair.obj", "table.obj"])
def test_a_new_model_gets_no_texture_of_an_earlier_drop(page, name):
    choose(page, {"chair.obj": OBJ, "a.mtl": MTL, "wood.png": RED, "glow.png": RED})
    status(page).to_contain_text("Valid")
    choose(page, {name: OBJ + "# another\n", "a.mtl": MTL})
    listed(page, "missing").to_have_text(["tex/wood.png", "glow.png"])


def test_a_folder_gives_its_model_and_sky_and_keeps_the_rest(farm, page, tmp_path):
    files = {"chair.obj": OBJ, "a.mtl": MTL, "Tex/wood.png": RED, "textures/glow.png": BLUE}
    others = {"metadata.json": {"name": "chair", "license": "CC0"}, "photos/glow.png": RED}
    drop_folder(page, tmp_path / "chair", files | others | {"sky.hdr": SKY})
    expect(page.locator(".drop-notices")).to_contain_text("sky.hdr is now the scene")
    listed(page, "unused").to_have_count(2)
    scene = render_small(farm, page)
    assert scene["environment"]["file"] == "sky.hdr"
    assert len(scene["assets"]) == 5
    assert scene["assets"]["textures/glow.png"] == sha256(BLUE)


def test_a_model_cannot_upload_other_files_of_its_folder(page, tmp_path):
    mtl = "newmtl paint\nmap_Kd diary.txt\n"
    drop_folder(page, tmp_path / "chair", {"chair.obj": OBJ, "a.mtl": mtl, "diary.txt": "Private"})
    listed(page, "missing").to_have_text(["diary.txt"])


def test_a_truncated_model_is_not_valid_and_is_not_submitted(page):
    choose(page, {"cut.glb": b"glTF\2\0\0\0\xff\xff\0\0"})
    status(page).to_have_text("Not ready")
    expect(page.locator(".issue")).to_contain_text("Line 6objects[0].filecut.glb")
    expect(page.locator(".issue")).to_be_in_viewport()
    with page.expect_response("**/v1/checks"):
        click_button(page, "Render")
    expect(page.get_by_role("button", name="Render", exact=True)).not_to_have_attribute(
        "aria-busy", "true"
    )
    assert page.url.endswith("#/new")


def test_a_file_of_no_use_is_named_and_changes_nothing(page):
    choose(page, {"ball.json": ball()})
    status(page).to_have_text("Valid")
    for name, word in {
        "a.docx": "Cannot open",
        "meta.json": "Cannot open",
        "a.png": "refer to",
    }.items():
        choose(page, {name: "{}"})
        expect(page.locator(".drop-notices")).to_contain_text(f"{word} {name}")
    assert document(page) == {"name": "ball"} | ball()


def test_a_batch_file_takes_its_base_from_another_file(farm, page):
    variants = [{"name": "a"}, {"name": "b", "set": {"render.seed": 1, "render.samples": "many"}}]
    choose(page, {"colors.json": {"base": "scenes/demo.json", "variants": variants}})
    expect(page.locator(".issue")).to_contain_text("Line 3basescenes/demo.json is missing")
    choose(page, {"demo.json": ball()})
    expect(page.locator(".issue")).to_contain_text("render.samples")
    editor = page.get_by_label("Scene JSON")
    lines = editor.input_value().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if '"many"' in text)
    expect(page.locator(".issue")).to_contain_text(f"Line {line}b")
    editor.fill(editor.input_value().replace('"many"', "1"))
    click_button(page, "Render")
    expect(page.locator(".subtitle")).to_contain_text("2 of 2 done")
    expect(page.locator("h1")).to_have_text("colors")


def test_edits_and_files_survive_a_drop_a_reload_back_and_a_replacement(farm, page):
    click_button(page, "Still life")
    edited = ball() | {"name": "edited", "objects": [{"type": "model", "file": "models/part.obj"}]}
    page.get_by_label("Scene JSON").fill(json.dumps(edited))
    listed(page, "missing").to_have_text(["models/part.obj"])
    choose(page, {"part.obj": OBJ_TRIANGLE})
    status(page).to_contain_text("Valid · 1 file")
    page.reload()
    status(page).to_have_text("Valid · 1 file")
    choose(page, {"other.obj": OBJ_TRIANGLE})
    click_button(page, "Undo")
    assert document(page) == edited
    double_click_slowly(page, page.get_by_role("button", name="Render", exact=True))
    first = farm.finish(opened_job(page))["id"]
    page.go_back()
    click_button(page, "Render")
    second = farm.finish(opened_job(page, other_than=first))["id"]
    assert [job["id"] for job in farm.get("/v1/jobs", limit=2)["items"]] == [second, first]
    page.get_by_role("link", name="New job").click()
    expect(page.get_by_role("button", name="Still life")).to_be_visible()
    expect(page.get_by_label("Scene JSON")).to_have_count(0)


def test_unticking_turntable_in_a_copy_of_a_job_gives_a_still(farm, page):
    job = farm.finish(farm.submit(ball(), animation={"frames": 2, "turntable": True}))["id"]
    page.goto(f"{farm.url}/#/new?from={job}")
    expect(page.get_by_label("Frames")).to_have_value("2")
    page.get_by_label("Turntable").uncheck()
    page.reload()
    assert render_small(farm, page)["animation"] is None


@pytest.mark.slow
def test_an_error_in_the_json_is_shown_at_its_line(page):
    click_button(page, "Still life")
    status(page).to_contain_text("Valid")
    for text, expected in {
        '{"objects": [\n{"type": "sphere",\n"radius": "wide"}]}': r"Line 3objects\[0\].radius",
        '{"name": "a",\n"name": "b"}': "Line 2nameis given twice",
        '{"render": {\n"width": wide\n}}': "Line 2Not valid JSON: wide is not a value",
        '{\n\n"priority": .5}': r"Line 3Not valid JSON: \.5 is not a number",
        '{"objects": [\n{},\n]\n}': "Line 2Not valid JSON: no comma",
        '{"name": "a"\n"priority": 1}': "Line 1Not valid JSON: a comma is missing",
        '{\n"name": "C:\\models"}': "Line 2Not valid JSON: text cannot hold",
        '{\n"objects": [\n': "Line 2Not valid JSON: a closing ] is missing",
    }.items():
        page.get_by_label("Scene JSON").fill(text)
        expect(page.locator(".issue")).to_contain_text(re.compile(expected))
        expect(page.locator(".error-lines i")).to_have_count(1)


def test_a_proxys_limit_on_uploads_is_blamed_on_the_proxy(farm, open_page):
    page = open_page(farm.url, "/#/new", expected_errors=["413"])
    page.route(re.compile(r"/assets/\w{64}"), lambda route: route.fulfill(status=413, body="<h1>"))
    choose(page, {"large.obj": OBJ_TRIANGLE + "# large\n"})
    expect(page.locator(".issue")).to_contain_text("A proxy in front of the farm")


def test_a_copy_of_a_job_asks_for_the_file_that_the_farm_has_lost(farm, page):
    model = OBJ_TRIANGLE + "# lost\n"
    assets = {"part.obj": farm.upload(model.encode())}
    (farm.data_dir / "blobs/assets" / assets["part.obj"]).unlink()
    job = farm.submit(ball(), objects=[{"type": "model", "file": "part.obj"}], assets=assets)
    farm.finish(job, "failed")
    page.goto(f"{farm.url}/#/new?from={job}")
    listed(page, "missing").to_have_text(["part.obj"])
    choose(page, {"part.obj": model})
    assert render_small(farm, page)["assets"] == assets


@pytest.mark.slow
def test_an_archive_offers_its_models_and_another_programs_scene_is_converted(farm, page):
    pack = {"a.obj": OBJ, "a.mtl": "newmtl paint\nmap_Kd red.png", "red.png": RED}
    choose(page, {"pack.zip": zip_bytes(pack | {"low/b.obj": OBJ_TRIANGLE})})
    status(page).to_contain_text("Valid · 3 files")
    page.get_by_role("combobox", name="File").select_option(label="pack.zip/low/b.obj")
    expect(page.get_by_label("Scene JSON")).to_have_value(re.compile(r"b\.obj"))

    scene = 'LookAt 0 0 5 0 0 0 0 1 0 Camera "perspective" WorldBegin Include "ball.pbrt"'
    choose(page, {"room.pbrt": scene, "ball.pbrt": 'LightSource "infinite" Shape "sphere"'})
    expect(page.get_by_label("Scene JSON")).to_have_value(re.compile("sphere"))
    status(page).to_contain_text("Valid")
    assert render_small(farm, page)["name"] == "room"


def test_the_estimate_follows_the_settings_and_goes_with_an_error(page):
    choose(page, {"ball.json": ball()})
    disk = page.locator(".estimate dd").last
    expect(disk).to_have_text(re.compile(r"\d k?B"))
    page.get_by_label("Storage").select_option("images")
    page.get_by_label("Width").fill("8000")
    page.get_by_label("Height").fill("6000")
    expect(disk).to_contain_text("MB")
    assert document(page)["render"]["storage"] == "images"
    page.get_by_label("Width").fill("0")
    expect(disk).to_be_hidden()
