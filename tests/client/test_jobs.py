"""The Python client against a real farm."""

import tarfile

import numpy as np
import pytest
from PIL import Image

import rayfarm
from rayfarm import _meshes
from rayfarm import scene as models
from support.media_scenes import volume
from support.small_scenes import ball, endless, spinning, write, write_model

SQUARE = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], np.float32)
FACES = np.array([[0, 1, 2], [0, 2, 3]])


def test_a_farm_and_this_process_give_the_same_arrays_and_files(client, tmp_path):
    changes = {"render.passes": ["depth", "object_id"], "render.transparent_background": True}
    job, here = client.submit(ball(), set=changes), rayfarm.render(ball(), set=changes, cpus=1)
    assert (job.image().shape, job.image().dtype) == ((8, 12, 4), np.float32)
    assert np.array_equal(job.image(), here.image())
    np.testing.assert_equal(job.passes(), here.passes())
    assert set(job.passes()) == {"depth", "object_id"}
    assert job.wait().stats["paths"] == here.stats["paths"] == 12 * 8 * 2
    assert job.frame().info["camera"] == here.frame().info["camera"]
    for name in ("a.png", "a.EXR"):
        (remote,), (local,) = job.save(tmp_path / "farm" / name), here.save(tmp_path / name)
        assert remote.read_bytes() == local.read_bytes()


def test_the_tiles_of_a_udim_set_travel_with_the_job(client, tmp_path):
    for number, color in (1001, "red"), (1002, "blue"):
        Image.new("RGB", (2, 2), color).save(tmp_path / f"skin.{number}.png")
    color = {"file": "skin.<UDIM>.png", "transform": {"scale": [2, 1]}}
    sphere = {"type": "sphere", "material": {"type": "unlit", "color": color}}
    path = write(tmp_path / "scene.json", ball(objects=[sphere]))
    image = client.submit(path).image()
    assert {(1, 0, 0), (0, 0, 1)} <= set(map(tuple, image.reshape(-1, 3).round(3).tolist()))
    assert np.array_equal(image, rayfarm.render(path, cpus=1).image())


def test_a_sequence_of_grids_travels_with_the_job(client, tmp_path):
    for frame in 1, 2:
        np.save(tmp_path / f"fire {frame:02}.npy", np.full((2, 2, 2), frame))
    fire = volume([-50, -50, 0], [50, 50, 1], emission=1, density={"file": "Fire ##.npy"})
    scene = ball(objects=[fire], animation={"frames": 2}) | {"environment": {"color": 0}}
    path = write(tmp_path / "scene.json", scene)
    job, here = client.submit(path), rayfarm.render(path, cpus=1)
    first, second = (job.frame(number).image() for number in (1, 2))
    assert second.mean() == pytest.approx(2 * first.mean(), rel=0.2)
    assert first.mean() > 0.9
    assert np.array_equal(second, here.frame(2).image())


def test_a_path_a_dict_and_the_models_are_the_same_scene(client, tmp_path):
    mesh = {"type": "mesh", "vertices": SQUARE.tolist(), "faces": FACES.tolist()}
    arrays = mesh | {"vertices": SQUARE, "faces": FACES, "emission": np.float32(0)}
    typed = models.Scene(
        camera=models.PerspectiveCamera(position=np.array([0, 0, 4])),
        objects=[models.Mesh(vertices=SQUARE, faces=FACES)],
        environment=models.Environment(color=1),
        render=models.Render(width=12, height=8, samples=2),
    )
    forms = write(tmp_path / "scene.json", ball(objects=[mesh])), ball(objects=[arrays]), typed
    first, *others = (job.image() for job in [client.submit(form) for form in forms])
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("extras", [{}, {"normals": SQUARE + 1.5, "uvs": SQUARE[:, :2] / 3}])
def test_a_mesh_too_large_for_json_goes_as_a_file_with_the_same_image(relay, monkeypatch, extras):
    monkeypatch.setattr(_meshes, "MAX_INLINE_NUMBERS", 10)
    bent = SQUARE + np.random.default_rng(len(extras)).random((4, 3)) / 3
    mesh = models.Mesh(vertices=bent, faces=FACES, **extras)
    scene = ball(objects=[models.Group(objects=[mesh], transform={"rotate": [0, 20, 0]})])
    job = rayfarm.Client(relay.url).submit(scene)
    assert len(relay.seen("PUT", "/assets/")) == 1
    assert np.array_equal(job.image(), rayfarm.render(scene).image())


def test_a_mesh_sent_as_a_file_gets_no_default_light_and_can_be_overridden(client, monkeypatch):
    monkeypatch.setattr(_meshes, "MAX_INLINE_NUMBERS", 10)
    square = {"type": "mesh", "vertices": SQUARE, "faces": FACES}
    dark = ball(objects=[square, square | {"name": "other"}], environment=None)
    assert not client.submit(dark).image().any()
    variants = {
        "dark": {},
        "lit": {"environment.preset": "studio"},
        "smaller": {"objects.other.vertices": SQUARE / 2, "objects.other.emission": 1},
    }
    for job in client.submit_batch(dark, variants):
        assert np.array_equal(job.image(), rayfarm.render(dark, set=variants[job.name]).image())


def test_only_what_the_farm_lacks_is_uploaded(relay, tmp_path):
    client, model = rayfarm.Client(relay.url), write_model(tmp_path, comment=str(tmp_path))
    small = {"render.width": 4, "render.height": 4, "render.samples": 1}
    uploads = []
    for edit in ("", "", "# edited\n"):
        model.write_text(model.read_text() + edit)
        job = client.submit(ball(objects=[{"type": "model", "file": model}]), set=small)
        uploads.append(len(relay.seen("PUT", "/assets/")))
    assert uploads == [2, 2, 3]
    assert job.wait().stats["triangles"] == 1
    assert not job.warnings


def test_a_stored_scene_is_submitted_again_without_its_files(client, farm, tmp_path):
    job = client.submit(write_model(tmp_path), set={"render": ball()["render"]})
    stored = farm.get(f"/v1/jobs/{job.id}/scene")
    assert np.array_equal(client.submit(stored).image(), job.image())


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({"materials.paint.colour": 1}, "materials.paint.colour"),
        ({"environment": {"file": "absent.exr"}}, "environment.file"),
        ({"webhook": "not a url"}, "webhook"),  # Only the farm checks this.
    ],
)
def test_a_validation_error_names_its_json_path(client, changes, path):
    with pytest.raises(rayfarm.InvalidScene) as caught:
        client.submit(ball(), set=changes)
    assert [place for place, _ in caught.value.problems] == [path]


def test_every_waiting_method_raises_the_error_of_a_failed_job(client, tmp_path):
    (tmp_path / "broken.ply").write_text("ply\nformat ascii 1.0\nelement vertex 3\n")
    job = client.submit(tmp_path / "broken.ply")
    for waiting in (job.wait, job.image, lambda: job.frame(1), lambda: list(job.previews())):
        with pytest.raises(rayfarm.JobFailed, match=r"broken\.ply"):
            waiting()


def test_a_running_job_is_watched_paused_and_finished(client):
    job = client.submit(endless(), name="<script>")
    try:
        preview = next(job.previews(max_size=32))
        assert (preview.shape, preview.dtype) == ((32, 32, 3), np.uint8)
        with pytest.raises(TimeoutError):
            job.wait(0.01)
        with pytest.raises(rayfarm.NotFound, match="no frame 2"):
            job.frame(2)
        job.pause()
        assert job.status == "paused"
        shown = job._repr_html_()
        assert "&lt;script&gt;" in shown and "<script>" not in shown
        job.finish()
        assert job.frame().info["samples"] < 1_000_000
        assert "data:image/png;base64," in job.wait()._repr_html_()
    finally:
        job.delete()
    with pytest.raises(rayfarm.NotFound):
        client.job(job.id)


def test_frames_are_yielded_in_order_and_saved_in_every_format(client, tmp_path):
    job = client.submit(spinning(5), set={"animation.step": 2})
    assert [frame.number for frame in job.frames()] == [1, 3, 5]
    saved = job.save(tmp_path / "f_####.jpg", max_size=6)
    assert [path.name for path in saved] == ["f_0001.jpg", "f_0003.jpg", "f_0005.jpg"]
    assert Image.open(saved[0]).size == (6, 4)
    assert b"ftyp" in job.save(tmp_path / "all.mp4")[0].read_bytes()[:12]
    with tarfile.open(job.save(tmp_path / "all.tar", format="exr")[0]) as archive:
        assert archive.getnames()[-2:] == ["frame_0005.exr", "manifest.json"]
    assert job.frame(3)._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(rayfarm.NotFound, match="no frame 2"):
        job.frame(2)
    with pytest.raises(rayfarm.InvalidInput, match="####"):
        job.save(tmp_path / "one.png")
    assert len(list(tmp_path.iterdir())) == 5


def test_frames_that_finish_out_of_order_are_yielded_in_order(client):
    first = client.submit(spinning(3)).wait()
    more = first.extend(2000, frames=[1])  # It starts with frames 2 and 3 finished.
    assert [frame.number for frame in more.frames()] == [1, 2, 3]
    assert first.extend(2000, frames=[1]).frame().number == 1


def test_an_extended_job_equals_a_job_with_all_the_samples(client):
    first = client.submit(ball()).wait()
    more = first.extend(5)
    assert more.info["parent"] == first.id
    assert np.array_equal(more.image(), rayfarm.render(ball(), set={"render.samples": 5}).image())
    assert more.logs()


def test_a_batch_saves_what_succeeded_and_then_reports_what_failed(client, tmp_path):
    (tmp_path / "broken.obj").write_text("v 0 0 0\nf 1 2 3\n")
    variants = {
        "red": {"materials.paint.color": [1, 0, 0]},
        "broken": {"objects": [{"type": "model", "file": tmp_path / "broken.obj"}]},
        "RED": {"materials.paint.color": np.array([0.9, 0, 0])},
        "../up": {},
    }
    batch = client.submit_batch(ball(), variants, name="shop")
    ends = {job.name: job.status for job in batch}
    assert ends == dict.fromkeys(variants, "succeeded") | {"broken": "failed"}
    assert [job.name for job in batch.jobs()] == list(variants)
    with pytest.raises(rayfarm.JobFailed, match=r"1 of its 4 jobs, first 'broken'"):
        batch.save(tmp_path / "out/{name}.png")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "red.png",
        "RED~2.png",
        "up.png",
    }
    batch.retry()
    assert batch.info["counts"]["succeeded"] == 3
    batch.delete()


def test_an_archive_that_lacks_a_variant_raises(client, tmp_path):
    batch = client.submit_batch(ball(), {"deep": {"render.passes": ["depth"]}, "flat": {}})
    with pytest.raises(rayfarm.InvalidInput, match="'flat'"):
        batch.save(tmp_path / "depths.tar", pass_="depth")


def test_each_variant_has_only_its_own_assets(client, farm, tmp_path):
    models = {name: write_model(tmp_path / name, name) for name in ("a", "b")}
    variants = {
        name: {"objects": [{"type": "model", "file": path}]} for name, path in models.items()
    }
    for job in client.submit_batch(ball(), variants).wait().jobs():
        files = farm.get(f"/v1/jobs/{job.id}/scene")["assets"]
        assert set(files) == {str(path) for path in (tmp_path / job.name).iterdir()}


def test_an_invalid_variant_is_named_and_nothing_is_queued(client):
    with pytest.raises(rayfarm.InvalidScene, match=r"materials\.pain\.color.*'wrong'"):
        client.submit_batch(ball(), {"never queued": {}, "wrong": {"materials.pain.color": 1}})
    assert not list(client.jobs(search="never queued"))


@pytest.mark.parametrize("id", ["", "..", "../workers", "0" * 20])
def test_an_unknown_or_malformed_id_is_not_found(client, id):
    with pytest.raises(rayfarm.NotFound):
        client.job(id)
