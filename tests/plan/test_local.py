"""The plan on threads, with the real kernel."""

import threading

import numpy as np
import pytest

from rayfarm_core.errors import InputError
from rayfarm_core.film import Output, encode_image, read_aovs
from rayfarm_core.plan.execution import run
from rayfarm_core.plan.execution.local import check, render_frames
from rayfarm_core.scene import limits, parse

FLOOR = {"type": "mesh", "vertices": [[-9, 0, 9], [9, 0, 9], [0, 0, -9]], "faces": [[0, 1, 2]]}
BALL = {"type": "sphere", "center": [0, 1, 0], "radius": 0.7, "material": {"type": "glass"}}
LAMP = {"type": "sphere", "center": [1, 3, 0], "radius": 0.5, "emission": 20}
INTEGRATORS = {
    "path": {"passes": ["depth", "normal", "object_id"]},
    "adaptive": {"adaptive": {"batch_size": 2, "min_samples": 2, "tolerance": 0.5}},
    "guiding": {"integrator": {"guiding": True}},
    "caustics": {"integrator": {"caustics": True}},
    "light_tracing": {"integrator": {"type": "light_tracing"}},
    "photon": {"integrator": {"type": "photon", "photons": 20_000, "caustic_photons": 20_000}},
}
every_integrator = pytest.mark.parametrize("settings", INTEGRATORS.values(), ids=INTEGRATORS)


def scene_of(*, animation=None, time_limit=None, **render):
    return parse(
        {
            "camera": {"position": [0, 2, 6], "look_at": [0, 1, 0]},
            "objects": [FLOOR, BALL, LAMP],
            "animation": animation,
            "time_limit": time_limit,
            "render": {"width": 41, "height": 23, "samples": 5, **render},
        }
    )


def film_of(scene, **options):
    [(_, film)] = render_frames(scene, {}, **options)
    return film


def exr_of(scene, **options):
    return encode_image(film_of(scene, **options), Output("exr"))


@every_integrator
def test_tiles_and_cores_do_not_change_the_file(settings):
    scene = scene_of(**settings)
    assert exr_of(scene, cpus=1) == exr_of(scene, cpus=3, tile_size=7)


def test_a_wide_filter_leaves_no_seams_between_tiles():
    scene = scene_of(width=257, height=131, samples=2, filter="gaussian")
    assert len({exr_of(scene, tile_size=size) for size in (16, 37, 257)}) == 1


@every_integrator
def test_a_crop_is_exactly_that_part_of_the_frame(settings):
    full = read_aovs(film_of(scene_of(**settings)))
    part = read_aovs(
        film_of(scene_of(crop={"x": 9, "y": 8, "width": 20, "height": 11}, **settings))
    )
    assert part["color"].any()
    for name, aov in full.items():
        np.testing.assert_array_equal(part[name], aov[8:19, 9:29])


def test_frames_come_in_order_with_stats_and_progress_and_leave_nothing_behind(tmp_path):
    scene, seen = scene_of(animation={"frames": 5, "step": 2, "turntable": True}), []
    render = render_frames(scene, {}, on_progress=seen.append, scratch=tmp_path)
    assert [(frame, film.info.samples) for frame, film in render] == [(1, 5), (3, 5), (5, 5)]
    assert (render.stats.triangles, render.stats.paths) == (1, 3 * 41 * 23 * 5)
    assert min(render.stats.load_seconds, render.stats.render_seconds, render.stats.cpu_seconds) > 0
    fractions = [progress.fraction for progress in seen]
    assert fractions == sorted(fractions)
    assert seen[-1] == ("rendering", 1, 0, 5)
    assert not list(tmp_path.iterdir())


def test_a_time_limit_records_a_count_that_reproduces_the_image():
    limited = film_of(scene_of(samples=limits.MAX_SAMPLES, time_limit=0.1))
    assert limited.info.samples < limits.MAX_SAMPLES
    assert encode_image(limited, Output("exr")) == exr_of(scene_of(samples=limited.info.samples))


def test_ctrl_c_ends_every_thread_and_leaves_nothing_behind(tmp_path):
    def interrupt(progress):
        if progress.stage == "rendering":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        film_of(scene_of(samples=limits.MAX_SAMPLES), on_progress=interrupt, scratch=tmp_path)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("render_")]
    assert not list(tmp_path.iterdir())


def test_a_task_that_raises_ends_the_render_with_its_reason(monkeypatch):
    def fail(*_, **__):
        raise MemoryError("no room")

    monkeypatch.setattr(run, "run_task", fail)
    with pytest.raises(MemoryError, match="no room"):
        film_of(scene_of(), cpus=3)


def test_check_counts_triangles_and_names_a_missing_file():
    assert check(scene_of(), {}).stats.triangles == 1
    with pytest.raises(InputError, match=r"cup\.ply"):
        check(parse({"objects": [{"type": "model", "file": "cup.ply"}]}), {})
