"""However a frame's work is cut, ordered, lost or continued, its film is the same."""

import random
from dataclasses import replace

import numpy as np
import pytest

from rayfarm_core.errors import InputError
from rayfarm_core.film import Film, read_aovs
from rayfarm_core.plan import FramePlan
from rayfarm_core.plan.stages import light_tracing
from support.toy_farm import ToyKernel, pixels_of, settings, toy_farm, toy_sums

INTEGRATORS = {
    "path": {},
    "adaptive": {"adaptive": {"batch_size": 4, "min_samples": 4}},
    "light_tracing": {"integrator": {"type": "light_tracing"}},
    "photon": {"integrator": {"type": "photon", "photons": 40_000, "caustic_photons": 30_000}},
    "one_map": {"integrator": {"type": "photon", "photons": 40_000, "caustic_photons": 0}},
}
every_integrator = pytest.mark.parametrize("options", INTEGRATORS.values(), ids=INTEGRATORS)
SLOW = 1e-4  # Seconds for a path, at which even a tiny frame has several rounds of many tasks.


@pytest.mark.parametrize("tile_size", [None, 16, 37, 257, 5000])
def test_every_pixel_gets_exactly_its_own_samples_at_any_tile_size(tmp_path, tile_size):
    farm = toy_farm(
        settings(257, 131, 9), tmp_path, cores=3, path_seconds=SLOW, tile_size=tile_size
    )
    pixels = pixels_of(farm.finish())
    y, x = np.indices((131, 257))
    assert (pixels["count"] == 9).all()
    assert (pixels["radiance"] == toy_sums(x, y, pixels["count"].astype(int))).all()
    assert farm.kernel.traced == farm.plan.stats.paths == 257 * 131 * 9
    assert farm.plan.stats.discarded_samples == 9


@pytest.mark.parametrize("tile_size", [1, 7])
def test_a_chosen_tile_size_gives_each_task_one_tile(tmp_path, tile_size):
    farm = toy_farm(settings(14, 7), tmp_path, cores=2, tile_size=tile_size)
    farm.finish()
    assert {task.rect[2:] for task in farm.tasks} == {(tile_size, tile_size)}


@pytest.mark.parametrize("size", [(1, 1), (5, 3)])
def test_more_cores_than_tiles_add_no_samples(tmp_path, size):
    farm = toy_farm(settings(*size, 1000), tmp_path, cores=64, path_seconds=0.01)
    assert (pixels_of(farm.finish())["count"] == 1000).all()
    assert farm.kernel.traced == size[0] * size[1] * 1000


@every_integrator
@pytest.mark.parametrize("seed", range(3))
def test_lost_late_and_repeated_results_count_once(tmp_path, options, seed):
    render, rng = settings(samples=300, **options), random.Random(seed)
    undisturbed = toy_farm(render, tmp_path / "undisturbed")
    farm = toy_farm(render, tmp_path / "faulty", cores=4, path_seconds=SLOW)
    stale = []

    def deliver(task, result):
        if rng.random() < 0.3:
            farm.plan.release(task)
        else:
            assert farm.plan.commit(result)
        stale.append((task, result))
        old_task, old_result = rng.choice(stale)
        assert not farm.plan.commit(old_result)
        farm.plan.release(old_task)

    assert farm.finish(deliver) == undisturbed.finish()
    assert farm.plan.stats.paths == undisturbed.plan.stats.paths


@every_integrator
def test_a_crop_has_the_full_frames_pixels(tmp_path, options):
    crop = {"x": 11, "y": 9, "width": 17, "height": 13}
    full = toy_farm(settings(**options), tmp_path / "full").finish()
    part = toy_farm(settings(crop=crop, **options), tmp_path / "part", cores=2).finish()
    assert (
        read_aovs(Film.open(part))["color"] == read_aovs(Film.open(full))["color"][9:22, 11:28]
    ).all()


@every_integrator
@pytest.mark.parametrize("samples", [10, 50])
def test_extending_gives_the_film_of_asking_at_once(tmp_path, options, samples):
    parent = Film.open(toy_farm(settings(samples=10, **options), tmp_path / "parent").finish())
    render = settings(samples=samples, **options)
    extended = toy_farm(render, tmp_path / "more", parent=parent, cores=2, path_seconds=SLOW)
    assert extended.finish() == toy_farm(render, tmp_path / "at once").finish()


def test_extending_traces_only_the_new_samples(tmp_path):
    parent = Film.open(toy_farm(settings(samples=10), tmp_path / "parent").finish())
    farm = toy_farm(settings(samples=12), tmp_path / "more", parent=parent)
    farm.finish()
    assert farm.kernel.traced == 40 * 30 * 2


def test_a_film_that_does_not_fit_cannot_be_extended(tmp_path):
    parent = Film.open(toy_farm(settings(samples=10), tmp_path / "parent").finish())
    older = Film(replace(parent.info, renderer="0.0.1+abc"), parent.buffers)
    for render, film, message in [
        (settings(samples=20), older, r"rendered by 0\.0\.1\+abc"),
        (settings(samples=5), parent, "already has 10"),
        (settings(samples=20, passes=["depth"]), parent, "Only the number of samples"),
    ]:
        with pytest.raises(InputError, match=message):
            FramePlan(render, tmp_path / "more", parent=film)


@every_integrator
@pytest.mark.parametrize("progress", [0, 0.3])
def test_finishing_now_records_a_count_that_reproduces_the_film(tmp_path, options, progress):
    farm = toy_farm(settings(samples=900, **options), tmp_path / "cut", cores=2, path_seconds=SLOW)
    farm.run_until(lambda: farm.plan.progress >= progress / 10)
    farm.plan.finish_now()
    content = farm.finish()
    samples = Film.open(content).info.samples
    assert 1 <= samples == farm.plan.samples < 900
    assert content == toy_farm(settings(samples=samples, **options), tmp_path / "again").finish()


def test_light_tracing_in_strips_gives_the_film_of_one_strip(tmp_path, monkeypatch):
    render = settings(samples=100, **INTEGRATORS["light_tracing"])
    whole = toy_farm(render, tmp_path / "whole").finish()
    monkeypatch.setattr(light_tracing, "MAX_STRIP_PIXELS", 40 * 7)
    farm = toy_farm(render, tmp_path / "strips", cores=3)
    farm.run_until(lambda: farm.plan.progress > 0.5)
    farm.plan.checkpoint()
    assert toy_farm(render, tmp_path / "strips").finish() == whole
    assert max(task.strip.height for task in farm.tasks) == 7
    assert "in strips" in farm.plan.warnings[0]


def test_light_paths_are_added_to_what_is_seen_directly(tmp_path):
    render = settings(samples=3, **INTEGRATORS["light_tracing"])
    farm = toy_farm(render, tmp_path)
    color = read_aovs(Film.open(farm.finish()))["color"]
    y, x = np.indices((30, 40))
    splats = ToyKernel(render).trace_light_paths(None, 0, 3600, (0, 0, 40, 30), stop=None)
    np.testing.assert_allclose(color, (toy_sums(x, y, 3 + 0 * x) + splats / 4) / 3, rtol=1e-6)
    assert farm.plan.stats.paths == 3600


def test_adaptive_tiles_that_have_stopped_get_no_more_tasks(tmp_path):
    render = settings(samples=400, **INTEGRATORS["adaptive"])
    farm = toy_farm(render, tmp_path, tile_size=8, path_seconds=1e-3)
    counts = pixels_of(farm.finish())["count"]
    y, x = np.indices(counts.shape)
    assert (counts == ToyKernel.stops_at(x, y)).all()
    assert farm.plan.stats.paths == counts.sum()
    assert all(task.samples_done.max() < 4 for task in farm.tasks if task.rect.y < 16)
