"""Tasks that take all of a machine's cores, and machines that keep their tiles' sums."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from rayfarm_core.film import Film
from rayfarm_core.plan import FramePlan, Requester
from rayfarm_core.plan.checkpoint.tile_store import TileStore
from rayfarm_core.plan.kept_sums import KeptSums
from rayfarm_core.plan.stages.path_ranges import split
from rayfarm_core.plan.tasks import TaskRunner
from support.toy_farm import ToyCluster, ToyKernel, pixels_of, settings, toy_farm

INTEGRATORS = {
    "path": {},
    "adaptive": {"adaptive": {"batch_size": 4, "min_samples": 4}},
    "light_tracing": {"integrator": {"type": "light_tracing"}},
    "photon": {"integrator": {"type": "photon", "photons": 90_000, "caustic_photons": 30_000}},
}


def cluster(render, folder, machines=3, cores=4, path_seconds=2e-4, **options):
    plan = FramePlan(render, folder, **options)
    return ToyCluster(plan, ToyKernel(render, path_seconds), machines, cores)


@pytest.mark.parametrize("options", INTEGRATORS.values(), ids=INTEGRATORS)
@pytest.mark.parametrize("tile_size", [None, 13])
def test_machines_that_lose_results_and_kept_sums_make_the_same_film(tmp_path, options, tile_size):
    render, rng = settings(samples=200, **options), random.Random(0)
    farm = cluster(render, tmp_path / "cluster", tile_size=tile_size)

    def deliver(task, result):
        if rng.random() < 0.1:
            farm.kept[rng.choice(farm.machines)] = KeptSums()
        assert farm.plan.release(task) if rng.random() < 0.2 else farm.plan.commit(result)

    assert farm.finish(deliver) == toy_farm(render, tmp_path / "one core").finish()
    assert max(task.cores for task in farm.tasks) == 4
    assert farm.plan.warnings == []


def test_most_tiles_stay_with_their_machine_from_round_to_round(tmp_path):
    farm = cluster(settings(64, 48, 300), tmp_path, machines=3, cores=2, path_seconds=2e-4)
    farm.finish()
    continued = sum(task.rect.area for task in farm.tasks if task.samples_done.any())
    assert continued > 3 * 64 * 48
    assert 0 < farm.pixels_sent < 0.4 * continued


def test_a_machine_with_no_room_for_sums_is_sent_them_and_wastes_no_task(tmp_path):
    farm = cluster(settings(samples=200), tmp_path)
    farm.kept = dict.fromkeys(farm.machines, KeptSums(max_bytes=0))
    farm.finish()
    assert farm.pixels_sent and not any(task.is_kept for task in farm.tasks)


def test_a_large_farm_gets_few_tasks_a_second(tmp_path):
    plan = FramePlan(settings(320, 240, 10**6), tmp_path)
    kernel, machine = ToyKernel(plan._render), Requester("one", 64, farm_machines=80)
    plan.commit(kernel.run(plan, plan.next_task(5120, machine=machine)))
    tasks = [plan.next_task(5120, machine=machine) for _ in range(160)]
    assert {task.cores for task in tasks} == {64}
    assert 30 < 5120 / np.mean([task.seconds for task in tasks]) < 100


def test_tasks_shrink_at_a_frames_end_only_if_no_other_work_follows(tmp_path):
    counts = []
    for has_other_work in (False, True):
        farm = cluster(settings(samples=50), tmp_path / str(has_other_work), machines=2)
        farm.machines = [each._replace(has_other_work=has_other_work) for each in farm.machines]
        farm.kept = {machine: KeptSums() for machine in farm.machines}
        farm.finish()
        counts.append(len(farm.tasks))
    assert counts[1] < 0.7 * counts[0]


def test_the_cores_of_a_task_share_even_a_single_tile(tmp_path):
    render = settings(16, 16, 2000)
    plan, kernel = FramePlan(render, tmp_path, tile_size=16), ToyKernel(render)
    task = plan.prepare(plan.next_task(machine=Requester("one", 4)))
    task = replace(task, samples=2000, cores=4)
    all_cores, seen, render_tile = threading.Barrier(4, timeout=60), set(), kernel.render_tile

    def wait_for_the_other_cores(*arguments, **options):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            all_cores.wait()
        return render_tile(*arguments, **options)

    kernel.render_tile = wait_for_the_other_cores
    with ThreadPoolExecutor(4) as cores:
        runner = TaskRunner(kernel, kernel.scene, None, cores=cores)
        sums = runner.run(replace(task, time_budget=60), []).value
    assert (sums.pixels["count"] == 2000).all()
    assert sums.samples_done.tolist() == [2000]


def test_finishing_after_a_restart_leaves_no_pixel_above_the_films_sample_count(tmp_path):
    render = settings(16, 16, 10**6)
    farm = cluster(render, tmp_path, machines=1, path_seconds=1e-5, tile_size=16)
    farm.step()
    farm.kernel.path_seconds = 1e-4  # So that the next task runs out of time within its one tile.
    farm.step()
    assert len(np.unique(farm.plan.preview().buffers["pixels"].array["count"])) > 1
    farm.plan.checkpoint()
    resumed = toy_farm(render, tmp_path, tile_size=16)
    resumed.plan.finish_now()
    content = resumed.finish()
    assert (pixels_of(content)["count"] == Film.open(content).info.samples).all()


def test_tasks_are_handed_out_while_a_result_is_being_written(tmp_path, monkeypatch):
    farm, write, meanwhile = toy_farm(settings(900, 900, 64), tmp_path), TileStore.write, []
    farm.run_until(lambda: farm.plan.progress > 0)

    def write_slowly(*arguments):
        task = scheduler.submit(lambda: farm.plan.progress and farm.plan.next_task())
        meanwhile.append(task.result(timeout=20))
        write(*arguments)

    monkeypatch.setattr(TileStore, "write", write_slowly)
    with ThreadPoolExecutor(1) as scheduler:
        farm.step()
    assert meanwhile[0].rect != farm.tasks[-1].rect


@pytest.mark.parametrize(("count", "parts"), [(10, 3), (2, 5), (7, 1)])
def test_split_paths_keep_their_order(count, parts):
    ranges = split(range(5, 5 + count), parts)
    assert [path for each in ranges for path in each] == list(range(5, 5 + count))
    assert len(ranges) == min(count, parts) and all(ranges)
