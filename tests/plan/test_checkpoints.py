"""A frame resumes to the same bits, whenever and however it was stopped."""

import errno
import os
import random
import shutil

import numpy as np
import pytest

from rayfarm_core.film import Film
from rayfarm_core.plan.checkpoint import directory
from support.toy_farm import settings, toy_farm

PATH = settings(samples=400)
ADAPTIVE = settings(samples=400, adaptive={"batch_size": 4, "min_samples": 4})
LIGHT = settings(samples=200, integrator={"type": "light_tracing"})
PHOTON = settings(samples=200, integrator={"type": "photon", "photons": 9000, "caustic_photons": 9})
every_integrator = pytest.mark.parametrize(
    "render", [PATH, ADAPTIVE, LIGHT, PHOTON], ids=["path", "adaptive", "light", "photon"]
)


class Killed(BaseException):
    pass


def slow_farm(render, folder, **options):
    return toy_farm(render, folder, cores=2, path_seconds=1e-4, **options)


def saved_half_way(render, folder):
    farm = slow_farm(render, folder)
    farm.run_until(lambda: farm.plan.progress > 0.5)
    farm.plan.checkpoint()
    return farm


def tear_writes(monkeypatch, should_fail, error):
    """Make chosen writes stop in the middle of a record, and chosen syncs fail."""
    real_write = os.pwrite

    def pwrite(descriptor, data, offset):
        if should_fail():
            real_write(descriptor, data[: len(data) // 2 + 7], offset)
            raise error
        return real_write(descriptor, data, offset)

    def fsync(descriptor):
        if should_fail():
            raise error

    monkeypatch.setattr(os, "pwrite", pwrite)
    monkeypatch.setattr(os, "fsync", fsync)


@every_integrator
def test_resuming_keeps_the_progress_and_repeats_none_of_it(tmp_path, render):
    undisturbed = slow_farm(render, tmp_path / "undisturbed")
    expected = undisturbed.finish()
    first = saved_half_way(render, tmp_path / "frame")
    second = slow_farm(render, tmp_path / "frame")
    assert second.plan.progress == first.plan.progress
    assert second.plan.stats == first.plan.stats
    assert not second.plan.commit(first.running[0][-1])
    assert second.finish() == expected
    assert second.plan.warnings == []
    assert second.plan.stats.discarded_samples == undisturbed.plan.stats.discarded_samples
    assert sum(second.durations) < 0.8 * sum(undisturbed.durations)


@every_integrator
def test_being_killed_in_the_middle_of_any_write_tears_nothing(tmp_path, monkeypatch, render):
    expected = slow_farm(render, tmp_path / "undisturbed").finish()
    rng, kills = random.Random(1), 0
    tear_writes(monkeypatch, lambda: rng.random() < 0.03, Killed)
    while True:
        farm = slow_farm(render, tmp_path / "frame")
        assert farm.plan.warnings == []
        try:
            while not farm.plan.done:
                farm.step()
                if rng.random() < 0.4:
                    farm.plan.checkpoint()
            assert farm.finish() == expected
            break
        except Killed:
            kills += 1
    assert kills


@every_integrator
def test_work_goes_on_after_a_full_disk(tmp_path, monkeypatch, render):
    expected = slow_farm(render, tmp_path / "undisturbed").finish()
    rng, failures = random.Random(1), 0
    tear_writes(monkeypatch, lambda: rng.random() < 0.03, OSError(errno.ENOSPC, "full"))
    farm = slow_farm(render, tmp_path / "frame")
    while True:
        try:
            while not farm.plan.done:
                farm.step()
                if rng.random() < 0.4:
                    farm.plan.checkpoint()
            assert farm.finish() == expected
            break
        except OSError:
            failures += 1
            assert not list((tmp_path / "frame").glob(".*"))
    assert failures


def test_results_committed_while_a_checkpoint_is_written_corrupt_neither(tmp_path, monkeypatch):
    expected = slow_farm(PATH, tmp_path / "undisturbed").finish()
    farm, copies = slow_farm(PATH, tmp_path / "frame"), []

    def busy_sync(descriptor):
        farm.step()
        copies.append(shutil.copytree(tmp_path / "frame", tmp_path / str(len(copies))))

    monkeypatch.setattr(os, "fsync", busy_sync)
    while not farm.plan.done:
        farm.step()
        farm.plan.checkpoint()
    for folder in copies[::3]:
        assert toy_farm(PATH, folder).finish() == expected
    assert farm.finish() == expected


def test_finishing_leaves_the_checkpoint_whole(tmp_path):
    expected = saved_half_way(PATH, tmp_path).finish()
    again = slow_farm(PATH, tmp_path)
    assert again.plan.progress > 0.5
    assert again.finish() == expected


def test_finish_now_outlives_a_restart(tmp_path):
    farm = slow_farm(PATH, tmp_path)
    farm.run_until(lambda: farm.plan.progress > 0.1)
    farm.plan.checkpoint()
    farm.plan.finish_now()
    farm.plan.checkpoint()
    assert Film.open(slow_farm(PATH, tmp_path).finish()).info.samples == farm.plan.samples < 400


def test_an_extension_resumes(tmp_path):
    parent = Film.open(toy_farm(settings(samples=100), tmp_path / "parent").finish())
    farm = slow_farm(PATH, tmp_path / "frame", parent=parent)
    farm.step()
    farm.plan.checkpoint()
    resumed = slow_farm(PATH, tmp_path / "frame", parent=parent)
    assert resumed.finish() == toy_farm(PATH, tmp_path / "undisturbed").finish()


def test_another_renderers_checkpoint_restarts_the_frame_with_a_warning(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(directory, "renderer_version", lambda: "0.0.1+old")
        saved_half_way(PATH, tmp_path / "frame")
    farm = slow_farm(PATH, tmp_path / "frame")
    assert farm.plan.progress == 0
    assert "from renderer 0.0.1+old" in farm.plan.warnings[0]
    assert farm.finish() == toy_farm(PATH, tmp_path / "undisturbed").finish()


def test_a_version_1_checkpoint_restarts_the_frame_with_a_warning(tmp_path):
    header = {"version": 1, "renderer": "0.1.0+old", "sizes": [4, 4], "has_maps": True}
    np.savez(tmp_path / "checkpoint.npz", **header)
    for name in ("film", "sheets", "photon-maps.npz"):
        (tmp_path / name).write_bytes(b"old!")
    farm = slow_farm(PATH, tmp_path)
    assert "from renderer 0.1.0+old" in farm.plan.warnings[0]
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) == 0
    assert farm.finish() == toy_farm(PATH, tmp_path / "undisturbed").finish()


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def zero_everything(path):
    overwrite(path, 0, bytes(path.stat().st_size))


DAMAGE = {
    "truncated": lambda path: os.truncate(path, 100),
    "zeroed": zero_everything,
    "deleted": os.unlink,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("name", ["checkpoint.npz", "film", "slots", "shared-0.photon_maps.npz"])
def test_a_damaged_checkpoint_restarts_the_frame_with_a_warning(tmp_path, name, damage):
    render = PHOTON if "photon" in name else PATH
    farm = saved_half_way(render, tmp_path / "frame")
    farm.run_until(lambda: farm.plan.progress > 0.9)
    farm.plan.checkpoint()
    damage(tmp_path / "frame" / name)
    farm = slow_farm(render, tmp_path / "frame")
    assert farm.plan.progress == 0
    if (name, damage) != ("checkpoint.npz", os.unlink):  # That is a frame that never started.
        assert farm.plan.warnings == ["A frame started again, because its checkpoint is damaged."]
    assert farm.finish() == toy_farm(render, tmp_path / "undisturbed").finish()


def test_no_flipped_bit_of_a_checkpoints_index_reaches_the_film(tmp_path):
    expected, rng = toy_farm(PATH, tmp_path / "undisturbed").finish(), random.Random(0)
    saved_half_way(PATH, tmp_path / "saved")
    content, restarts = (tmp_path / "saved/checkpoint.npz").read_bytes(), 0
    for offset in rng.sample(range(len(content)), 60):
        folder = shutil.copytree(tmp_path / "saved", tmp_path / str(offset))
        overwrite(folder / "checkpoint.npz", offset, bytes([content[offset] ^ 1]))
        farm = toy_farm(PATH, folder)
        assert farm.finish() == expected
        restarts += len(farm.plan.warnings)
    assert restarts > 30


def test_tiles_damaged_while_the_frame_runs_restart_it(tmp_path):
    farm = slow_farm(PATH, tmp_path / "frame")
    farm.run_until(lambda: farm.plan.progress > 0.1)
    zero_everything(tmp_path / "frame/film")
    content = farm.finish(lambda _, result: farm.plan.commit(result))
    assert content == toy_farm(PATH, tmp_path / "undisturbed").finish()
    assert "damaged" in farm.plan.warnings[0]


@pytest.mark.parametrize(("render", "offset"), [(PATH, 999), (LIGHT, 999), (LIGHT, 40_000)])
def test_a_film_damaged_after_its_last_task_is_rendered_again(tmp_path, render, offset):
    farm = toy_farm(render, tmp_path / "frame")
    while not farm.plan.done:
        farm.step()
    assert farm.plan.verify()
    overwrite(tmp_path / "frame/film", offset, bytes(4096))
    assert not farm.plan.verify()
    assert farm.finish() == toy_farm(render, tmp_path / "undisturbed").finish()


def test_a_restart_keeps_the_sample_count_of_finish_now(tmp_path):
    farm = slow_farm(PATH, tmp_path)
    farm.run_until(lambda: farm.plan.progress > 0.1)
    farm.plan.finish_now()
    farm.plan.checkpoint()
    zero_everything(tmp_path / "film")
    assert slow_farm(PATH, tmp_path).plan.samples == farm.plan.samples < 400


@pytest.mark.parametrize(
    ("render", "name"), [(settings(samples=400, seed=1), "A frame"), (PATH, "Another frame")]
)
def test_a_checkpoint_of_other_settings_or_another_frame_is_not_used(tmp_path, render, name):
    saved_half_way(PATH, tmp_path)
    plan = slow_farm(render, tmp_path, name=name).plan
    assert plan.progress == 0
    assert "another frame, or of other settings" in plan.warnings[0]
