"""How work is split into tasks, on simulated cores with a simulated clock."""

import subprocess
import sys

import numpy as np
import pytest

from rayfarm_core.film import Film, read_aovs
from rayfarm_core.plan import FramePlan
from support.toy_farm import ToyKernel, settings, toy_farm


def utilization(farm):
    return sum(farm.durations) / (farm.now * farm.cores)


def rounds_of(farm):
    return sum(task.rect.area for task in farm.tasks if task.stride == 1) / (
        farm.kernel.render.width * farm.kernel.render.height
    )


def test_a_tiny_job_is_one_task(tmp_path):
    farm = toy_farm(settings(64, 64, 4), tmp_path, cores=8)
    farm.finish()
    assert len(farm.tasks) == 1


@pytest.mark.parametrize("cores", [2, 16])
def test_a_ten_second_job_keeps_every_core_busy_with_few_rounds(tmp_path, cores):
    farm = toy_farm(settings(480, 360, 200 * cores), tmp_path, cores=cores, path_seconds=3e-7)
    farm.finish()
    assert 10 < farm.now < 11
    assert utilization(farm) > 0.98
    assert rounds_of(farm) <= 3
    assert max(farm.durations) < 1
    assert np.average(farm.durations, weights=farm.durations) > 0.4


def test_a_short_job_with_a_large_film_sends_it_only_once(tmp_path):
    farm = toy_farm(settings(1920, 1080, 8), tmp_path, cores=2, path_seconds=1.2e-6)
    farm.finish()
    assert rounds_of(farm) == 1
    assert utilization(farm) > 0.98


def test_a_region_a_thousand_times_costlier_makes_no_long_task(tmp_path):
    def cost(x, y):
        return np.where((abs(x - 300) < 12) & (abs(y - 200) < 12), 3e-4, 3e-7)

    farm = toy_farm(settings(480, 360, 300), tmp_path, cores=4, path_seconds=cost)
    farm.finish()
    assert max(farm.durations) < 5
    assert utilization(farm) > 0.95


def test_a_small_frame_that_is_costly_throughout_spreads_over_the_cores(tmp_path):
    farm = toy_farm(settings(64, 64, 4), tmp_path, cores=8, path_seconds=1e-3)
    farm.finish()
    assert max(farm.durations) < 3
    assert farm.now < 16.4 / 3


def test_the_preview_stage_covers_the_whole_of_1080p_from_a_sixteenth_of_its_pixels(tmp_path):
    farm = toy_farm(settings(1920, 1080, 64), tmp_path, cores=2, path_seconds=3e-7)
    assert farm.plan.remaining_cpu_seconds is None
    farm.run_until(lambda: farm.plan.remaining_cpu_seconds is not None and not farm.running)
    assert farm.kernel.traced == 1920 * 1080 / 16
    assert farm.plan.remaining_cpu_seconds == pytest.approx(1920 * 1080 * 64 * 3e-7)
    assert farm.plan.stats.paths == farm.plan.progress == 0
    color = read_aovs(farm.plan.preview(500))["color"]
    assert color.shape == (270, 480, 3)
    assert (color[..., 0] == np.arange(0, 1920, 4) + 1).all()
    assert (np.arange(0, 1080, 4) + 1 == color[..., 1].T).all()


def test_the_preview_shows_the_film_where_it_has_samples_and_the_first_preview_elsewhere(tmp_path):
    crop = {"x": 30, "y": 20, "width": 400, "height": 400}
    farm = toy_farm(settings(500, 500, 40, crop=crop), tmp_path)
    farm.run_until(lambda: farm.plan.progress > 0)
    shown_x = read_aovs(farm.plan.preview(400))["color"][..., 0] - 1
    assert (shown_x[0] == np.arange(30, 430)).all()
    assert (shown_x[-1] == np.arange(30, 430) // 2 * 2).all()
    farm.plan.close()
    assert farm.plan.preview() is None


def test_a_light_traced_preview_is_as_bright_as_the_film_will_be(tmp_path):
    render = settings(samples=2000, integrator={"type": "light_tracing"})
    farm = toy_farm(render, tmp_path, path_seconds=1e-5)
    farm.run_until(lambda: farm.plan.progress > 0.3)
    early = read_aovs(farm.plan.preview())["color"].mean()
    assert early == pytest.approx(read_aovs(Film.open(farm.finish()))["color"].mean(), rel=0.05)


@pytest.mark.parametrize("integrator", ["path", "light_tracing", "photon"])
def test_progress_rises_steadily_and_the_estimate_comes_true(tmp_path, integrator):
    photons = {"photons": 20_000, "caustic_photons": 0} if integrator == "photon" else {}
    render = settings(samples=500, integrator={"type": integrator, **photons})
    farm = toy_farm(render, tmp_path, path_seconds=5e-5)
    history = []
    while not farm.plan.done:
        history.append((farm.plan.progress, farm.now, farm.plan.remaining_cpu_seconds))
        farm.step()
    progress = [entry[0] for entry in history]
    assert progress == sorted(progress)
    assert progress[-1] < farm.plan.progress == 1
    _, then, estimate = next(entry for entry in history if entry[1] > 0.6 * farm.now)
    assert then + estimate == pytest.approx(farm.now, rel=0.02)


@pytest.mark.parametrize("integrator", ["path", "light_tracing"])
@pytest.mark.parametrize("limit", [3, 40])
def test_a_time_limit_is_used_and_kept(tmp_path, integrator, limit):
    render = settings(60, 40, 100_000, integrator={"type": integrator})
    farm = toy_farm(render, tmp_path, cores=2, path_seconds=2e-5, time_limit=limit)
    assert Film.open(farm.finish()).info.samples < 100_000
    assert farm.now == pytest.approx(limit, rel=0.05)


def test_finishing_now_is_prompt_however_long_the_frame_has_run(tmp_path):
    farm = toy_farm(settings(samples=10**6), tmp_path, cores=2, path_seconds=1e-4)
    farm.run_until(lambda: farm.now > 200)
    farm.plan.finish_now()
    farm.finish()
    assert farm.now < 200 + 20


def test_the_far_corner_of_a_poster_is_rendered_in_its_place(tmp_path):
    crop = {"x": 16380, "y": 11580, "width": 4, "height": 5}
    content = toy_farm(settings(16384, 11585, 1, crop=crop), tmp_path).finish()
    assert read_aovs(Film.open(content))["color"][-1, -1].tolist() == [16384, 11585, 1]


def test_a_poster_is_handed_out_in_small_tasks_that_cover_it_once(tmp_path):
    render = settings(16384, 11585, 1)
    plan, kernel = FramePlan(render, tmp_path), ToyKernel(render, 3e-7)
    while (task := plan.next_task()).stride > 1:
        plan.commit(kernel.run(plan, task))
    while plan.next_task():
        pass
    areas = [task.rect.area for task in plan.in_flight]
    assert sum(areas) == 16384 * 11585
    assert max(areas) < 400_000
    assert len(areas) < 1500


def test_planning_and_encoding_load_no_numba():
    code = (
        "import sys, rayfarm_core.film, rayfarm_core.plan.execution.local, rayfarm_core.plan as p"
    )
    code += "; p.renderer_version(); assert not {'numba', 'rayfarm_core.launch'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
