"""Damaged checkpoints, parent films and assets never reach a job's pixels."""

import shutil
import threading

import pytest

from rayfarm_core.plan import FramePlan
from support.damage import delete, film_file, truncate, zero_block
from support.farm import wait_for
from support.farm_scenes import ENDLESS, TETRAHEDRON, rendered_by, rendered_here, scene
from support.thread_farm import ThreadFarm


def paused_with_a_checkpoint(farm, document):
    job = farm.submit(document)
    folder = farm.settings.data_dir / "work" / job / "1"
    wait_for((folder / "checkpoint.npz").exists, "a checkpoint")
    farm.act(job, "pause")
    wait_for((folder / "paused.film").exists, "the preview")
    return job, folder


def zero_everything(folder):
    for path in folder.iterdir():
        if path.name in ("film", "slots", "paused.film"):
            path.write_bytes(bytes(path.stat().st_size))


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_a_damaged_checkpoint_restarts_its_frame(tmp_path, restart):
    with ThreadFarm(tmp_path) as farm:
        job, folder = paused_with_a_checkpoint(farm, scene(samples=ENDLESS))
        if restart:
            farm.restart()
        zero_everything(folder)
        if restart:
            assert farm.http.get(f"/v1/jobs/{job}/preview").status_code == 409
        farm.act(job, "finish")
        [warning] = farm.finish(job)["warnings"]
        assert warning == f"Frame 1 of job {job} started again, because its checkpoint is damaged."
        samples = farm.get(f"/v1/jobs/{job}/frames/1")["samples"]
        assert rendered_by(farm, job) == rendered_here(scene(samples=samples))


def test_another_jobs_checkpoint_of_the_same_settings_is_not_used(tmp_path):
    document = scene(samples=ENDLESS)
    with ThreadFarm(tmp_path) as farm:
        job, folder = paused_with_a_checkpoint(farm, document)
        _, others = paused_with_a_checkpoint(farm, document | {"environment": {"color": 1}})
        farm.restart()
        shutil.copytree(others, folder, dirs_exist_ok=True)
        farm.act(job, "finish")
        assert "of another frame" in farm.finish(job)["warnings"][0]
        assert rendered_by(farm, job) == rendered_here(scene(samples=1))


def test_a_frame_damaged_just_before_it_is_stored_is_rendered_again(tmp_path, monkeypatch):
    verify, damaged = FramePlan.verify, []

    def damage_once(plan):
        if not damaged:
            damaged.extend((tmp_path / "data/work").glob("*/*"))
            for folder in damaged:
                zero_everything(folder)
        return verify(plan)

    monkeypatch.setattr(FramePlan, "verify", damage_once)
    with ThreadFarm(tmp_path) as farm:
        job = farm.finish(farm.submit(scene(frames=3)))
        assert "damaged" in job["warnings"][0]
        assert rendered_by(farm, job["id"]) == rendered_here(scene(frames=3))


@pytest.mark.parametrize("when", ["before", "during"])
def test_extending_a_damaged_frame_renders_all_its_samples(tmp_path, when):
    with ThreadFarm(tmp_path) as farm:
        parent = farm.finish(farm.submit(scene(samples=4), tile_size=8))["id"]
        film, damaged = film_file(farm.settings.data_dir, parent), threading.Event()

        def damage_at_first(method):
            def tamper(_, called, __, call):
                if called == method and not damaged.is_set():
                    damaged.set()
                    zero_block(film, 16)  # A chunk starts there, and so cannot be unpacked.
                return call()

            return tamper

        farm.pool.tamper = damage_at_first("load" if when == "before" else "run")
        body = {"samples": 8}
        job = farm.finish(farm.http.post(f"/v1/jobs/{parent}/extend", json=body).json()["id"])
        assert f"Frame 1 of job {parent} is damaged" in job["warnings"][0]
        assert rendered_by(farm, job["id"]) == rendered_here(scene(samples=8))


@pytest.mark.parametrize("damage", [lambda path: zero_block(path, 9), truncate, delete])
def test_a_damaged_asset_fails_its_job_by_name_and_blames_no_worker(tmp_path, damage):
    with ThreadFarm(tmp_path) as farm:
        sha256 = farm.upload(TETRAHEDRON)
        damage(farm.settings.data_dir / "blobs/assets" / sha256)
        error = farm.finish(farm.submit(scene(model=sha256)), "failed")["error"]
        assert "part.obj" in error and "lost or damaged" in error
        assert farm.machines()["a"]["failures"] == 0
        farm.finish(farm.submit(scene(model=farm.upload(TETRAHEDRON))))


def test_an_asset_damaged_in_a_workers_cache_is_sent_again(tmp_path):
    with ThreadFarm(tmp_path) as farm:
        sha256 = farm.upload(TETRAHEDRON)
        farm.finish(farm.submit(scene(model=sha256)))
        cached = farm.pool.alive[0].renderer._assets.path(sha256)
        cached.write_bytes(TETRAHEDRON.replace(b"v 1", b"v 2"))
        farm.finish(farm.submit(scene(model=sha256)))
        assert cached.read_bytes() == TETRAHEDRON
