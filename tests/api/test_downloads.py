import hashlib
import io
import json
import tarfile

import numpy as np
import pytest
from PIL import Image

from rayfarm_core.file_names import distinct_names
from rayfarm_service.farm import LiveStatus
from rayfarm_service.store import Status
from support.api import assert_problem, scene
from support.films import read_image, rgb, srgb_of
from support.local_farm import fake_colors


def picture(response):
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(response.content))


def unpacked(response):
    """The files of an archive, checked against its manifest, and the manifest."""
    with tarfile.open(fileobj=io.BytesIO(response.content)) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar}
    manifest = json.loads(files.pop("manifest.json"))
    listed = [(entry["file"], entry["sha256"]) for entry in manifest["files"]]
    assert listed == [(name, hashlib.sha256(data).hexdigest()) for name, data in files.items()]
    return files, manifest


def test_each_format_is_made_from_the_stored_film(shared):
    route = f"/v1/jobs/{shared.rendered(render={'passes': ['depth']})}/image?format="
    for format, name in {"png": "PNG", "JPEG": "JPEG", "webp": "WEBP", "tiff": "TIFF"}.items():
        response = shared.get(route + format)
        assert (picture(response).format, picture(response).size) == (name, (12, 8))
        assert response.headers["content-type"] == f"image/{name.lower()}"
    assert shared.get(route + "exr").content.startswith(b"\x76\x2f\x31\x01")
    layers = np.load(io.BytesIO(shared.get(route + "npz").content))
    assert np.array_equal(layers["color"], fake_colors(12, 8)) and "depth" in layers
    assert picture(shared.get(route + "png&pass=depth&max_size=6")).size == (6, 4)
    assert shared.get(route + "png&bit_depth=16").content[24] == 16


@pytest.mark.parametrize("format", ["png", "tiff", "exr"])
def test_a_frame_as_wide_as_a_poster_is_downloaded_in_two_parts(shared, tmp_path, format):
    job = shared.rendered(render={"width": 16384, "height": 130})
    route = f"/v1/jobs/{job}/image?format={format}"
    start = shared.get(route, headers={"Range": "bytes=0-999999"})
    rest = shared.get(route, headers={"Range": "bytes=1000000-", "If-Range": start.headers["etag"]})
    path = tmp_path / f"poster.{format}"
    path.write_bytes(start.content + rest.content)
    assert hashlib.sha256(path.read_bytes()).hexdigest() in start.headers["etag"]
    found, corner = rgb(read_image(path)[0])[-3:, -3:], fake_colors(16384, 130)[-3:, -3:]
    expected = corner if format == "exr" else 255 * srgb_of(corner)
    assert np.abs(found - expected).max() <= (0 if format == "exr" else 0.51)
    assert picture(shared.get(f"/v1/jobs/{job}/preview")).size == (1024, 8)


def test_exposure_is_changed_at_download(shared):
    linear = fake_colors(12, 8) / 4
    srgb = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    darker = picture(
        shared.get(f"/v1/jobs/{shared.rendered()}/image?exposure=-2&tone_mapping=srgb")
    )
    assert np.abs(np.asarray(darker) - 255 * srgb).max() <= 1.01


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("format=gif", "format"),
        ("exposure=bright", "exposure"),
        ("exposure=nan", "exposure"),
        ("format=exr&exposure=1", "does not apply"),
        ("format=jpg&bit_depth=16", "bit_depth"),
        ("pass=normal", "no normal pass"),
        ("denoised=true", "not denoised"),
    ],
)
def test_an_impossible_download_is_told_why(shared, query, cause):
    job = shared.rendered()
    for route in ("image", "archive"):
        assert cause in assert_problem(shared.get(f"/v1/jobs/{job}/{route}?{query}"), 422)["detail"]


def test_frames_can_be_fetched_as_they_finish(shared):
    job = shared.submit(animation={"frames": 10_000, "first": 9_998, "step": 2})
    route = f"/v1/jobs/{job}"
    for part in ("image", "archive", "video", "preview", "frames/9998"):
        assert_problem(shared.get(f"{route}/{part}"), 409)
    shared.farm.render(job, [9_998])
    assert shared.get(f"{route}/image").content == shared.get(f"{route}/image?frame=9998").content
    assert_problem(shared.get(f"{route}/image?frame=10000"), 409)
    assert_problem(shared.get(f"{route}/image?frame=9999"), 404)
    assert unpacked(shared.get(f"{route}/archive"))[1]["complete"] is False
    shared.farm.render(job)
    files, manifest = unpacked(shared.get(f"{route}/archive"))
    assert list(files) == ["frame_9998.png", "frame_10000.png"] and manifest["complete"]
    assert list(unpacked(shared.get(f"{route}/archive?first=9999"))[0]) == ["frame_10000.png"]
    cursor = shared.get(f"{route}/frames?limit=1").json()["next_cursor"]
    [last] = shared.get(f"{route}/frames?cursor={cursor}").json()["items"]
    assert last == shared.get(f"{route}/frames/10000").json()
    assert last["objects"] == {"1": "ball 10000"}


@pytest.mark.parametrize("part", ["image", "archive", "video"])
def test_a_download_resumes_even_after_the_cache_dropped_it(start, part):
    if part == "video":
        pytest.importorskip("av")
    api = start(download_cache_bytes=0)
    job = api.rendered(animation={"frames": 2})
    route = f"/v1/jobs/{job}/{part}"
    whole = api.get(route)
    etag = whole.headers["etag"]
    if part != "archive":
        assert etag == f'"{hashlib.sha256(whole.content).hexdigest()}"'
    api.get(f"/v1/jobs/{job}/thumbnail")
    rest = api.get(route, headers={"Range": "bytes=100-", "If-Range": etag})
    assert (rest.status_code, rest.content) == (206, whole.content[100:])
    stale = api.get(route, headers={"Range": "bytes=100-", "If-Range": '"old"'})
    assert (stale.status_code, stale.content) == (200, whole.content)
    assert api.get(route, headers={"If-None-Match": etag}).status_code == 304
    assert_problem(api.get(route, headers={"Range": "bytes=99999999-"}), 416)
    assert len(list((api.app.state.rayfarm.settings.data_dir / "downloads").iterdir())) == 1


def test_a_video_has_every_frame_at_the_scenes_rate_and_an_odd_size_works(shared):
    av = pytest.importorskip("av")
    job = shared.rendered(animation={"frames": 3, "fps": 30}, render={"width": 101, "height": 75})
    with av.open(io.BytesIO(shared.get(f"/v1/jobs/{job}/video").content)) as video:
        assert video.streams.video[0].average_rate == 30
        assert [(frame.width, frame.height) for frame in video.decode()] == [(102, 76)] * 3


def test_the_preview_follows_the_frame_in_progress_and_is_scaled_down(shared):
    job = shared.submit(animation={"frames": 2}, render={"width": 600, "height": 20})
    route = f"/v1/jobs/{job}"
    shared.farm.render(job, [1])
    between = shared.get(f"{route}/preview").content
    shared.farm.state[job] = LiveStatus(frame=2, preview_version=1)
    live = shared.get(f"{route}/preview").content
    assert live != between == shared.get(f"{route}/preview?frame=1").content
    shared.farm.render(job)
    assert shared.get(f"{route}/preview?frame=2").content == live
    assert picture(shared.get(f"{route}/thumbnail")).width == 256


def test_a_linear_preview_holds_the_films_own_values(shared):
    job = shared.submit(animation={"frames": 2})
    route = f"/v1/jobs/{job}"
    shared.farm.state[job] = LiveStatus(frame=2, preview_version=1)
    live = np.load(io.BytesIO(shared.get(f"{route}/preview?format=npz").content))["color"]
    assert_problem(shared.get(f"{route}/preview?format=npz&exposure=1"), 422)
    shared.farm.render(job)
    finished = shared.get(f"{route}/image?format=npz&frame=2").content
    assert np.array_equal(live, np.load(io.BytesIO(finished))["color"])
    assert shared.get(f"{route}/preview?format=npz&frame=2").content == finished


def test_a_jobs_name_cannot_break_out_of_a_header(shared):
    response = shared.get(
        f"/v1/jobs/{shared.rendered(name=chr(34) + '/../a' + chr(10) + 'X: 1')}/image"
    )
    assert response.headers["content-disposition"] == 'inline; filename="a_X_1.png"'


def test_an_archive_is_named_after_its_job_in_a_form_that_curl_reads(shared):
    for name, expected in {
        "ball": 'filename="ball.tar"',
        "é": "filename*=utf-8''%C3%A9.tar",
    }.items():
        response = shared.get(f"/v1/jobs/{shared.rendered(name=name)}/archive")
        assert response.headers["content-disposition"] == f"attachment; {expected}"


def test_look_alike_names_give_distinct_safe_files():
    names = [
        "a/b",
        "a\\b",
        "A_b",
        "a_b~2",
        "é",
        "e\u0301",
        "..",
        "",
        "NUL",
        "manifest.json",
        "鞋" * 999,
    ]
    files = list(distinct_names(names))
    assert len({name.casefold() for name in files}) == len(names)
    assert files[:-1] == [
        *("a_b", "a_b~2", "A_b~3", "a_b_2", "é", "é~2"),
        *("unnamed", "unnamed~2", "_NUL", "manifest.json~2"),
    ]
    assert len(files[-1].encode()) <= 150


def test_a_batchs_archive_names_its_variants_and_lists_what_is_missing(shared):
    variants = [{"name": name} for name in ("red", "RED", "../blue", "broken")]
    variants.append({"name": "spin", "set": {"animation": {"frames": 2}}})
    batch = shared.post("/v1/batches", json={"base": scene(), "variants": variants}).json()
    shared.store.jobs.transition(broken := batch["jobs"].pop(3), Status.FAILED, "bad texture")
    for job in batch["jobs"]:
        shared.farm.render(job)
    files, manifest = unpacked(shared.get(f"/v1/batches/{batch['id']}/archive?format=jpg"))
    assert list(files) == [
        *("red.jpg", "RED~2.jpg", "blue.jpg"),
        *("spin/frame_0001.jpg", "spin/frame_0002.jpg"),
    ]
    assert manifest["files"][2]["name"] == "../blue"
    assert manifest["missing"] == [{"job": broken, "name": "broken", "reason": "bad texture"}]
    shard, about = unpacked(shared.get(f"/v1/batches/{batch['id']}/archive?first=1&last=2"))
    assert list(shard) == ["RED~2.png", "blue.png"] and about["complete"]
