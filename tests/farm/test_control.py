"""What users can do to a job, and what they are told of it."""

import threading
import time
from dataclasses import replace

import psutil
import pytest

from rayfarm_core import launch
from rayfarm_worker.cluster import client
from support.farm import is_running, wait_for
from support.farm_scenes import ENDLESS, TETRAHEDRON, rendered_by, rendered_here, scene
from support.thread_farm import ThreadFarm


@pytest.fixture
def small(tmp_path):
    with ThreadFarm(tmp_path) as farm:
        yield farm


def under_way(farm, document, **options):
    job = farm.submit(document, **options)
    wait_for(lambda: farm.job(job)["progress"] > 0, "progress")
    return job


def is_idle(farm):
    return not any(worker["busy"] for worker in farm.machines().values())


def only_frame(farm, job):
    return farm.get(f"/v1/jobs/{job}/frames/1")


def test_a_running_job_shows_a_preview_its_tiles_and_an_eta(small):
    job = under_way(small, scene(samples=ENDLESS, crop={"x": 30, "y": 20, "width": 9, "height": 9}))
    wait_for(lambda: small.job(job)["eta_seconds"], "an ETA")
    tiles = wait_for(lambda: small.get(f"/v1/jobs/{job}/tiles")["items"], "tiles")
    assert all(tile["worker"] == "a" and tile["x"] + tile["width"] <= 9 for tile in tiles)
    assert small.http.get(f"/v1/jobs/{job}/preview").headers["content-type"].startswith("image/")


def test_the_first_preview_is_whole(small):
    document = scene(1920, 1080, ENDLESS) | {"environment": {"color": 0.5}}
    job = small.submit(document)
    with wait_for(lambda: small.engine.preview(job, 200), "a preview", every=0.005) as film:
        assert film.read(film.rect)["sample_count"].all()


def test_cancelling_stops_the_kernels_and_removes_the_working_files(small):
    job = under_way(small, scene(400, 300, ENDLESS))
    small.act(job, "cancel")
    wait_for(lambda: is_idle(small) and not list(small.settings.data_dir.glob("work/*")))
    assert not small.pool.alive[0].renderer._frames
    small.finish(small.submit(scene()))


def test_cancelling_stops_an_import(small):
    def parsers():
        children = psutil.Process().children()
        return [each for each in children if is_running(each) and "-I" in each.cmdline()]

    job = small.submit(scene(model=small.upload(TETRAHEDRON)))
    [parser] = wait_for(parsers, "the parser", every=0.002)
    parser.suspend()  # So that the import would never end by itself.
    small.act(job, "cancel")
    wait_for(lambda: not is_running(parser) and is_idle(small), "the import to stop", seconds=60)
    assert small.machines()["a"]["failures"] == 0
    small.finish(small.submit(scene(model=small.upload(TETRAHEDRON))))


def test_cancelling_stops_the_transfer_of_an_asset(small, monkeypatch):
    monkeypatch.setattr(client, "CHUNK_BYTES", 1)
    calls, stopped = [], threading.Event()

    def hold_the_first_chunk(_, method, __, call):
        calls.append(method)
        if method == "cancel_load":
            stopped.set()
        if method == "receive":
            stopped.wait(60)
        return call()

    small.pool.tamper = hold_the_first_chunk
    job = small.submit(scene(model=small.upload(TETRAHEDRON)))
    wait_for(lambda: "receive" in calls, "a chunk")
    small.act(job, "cancel")
    wait_for(lambda: stopped.is_set() and is_idle(small))
    assert calls.count("receive") == calls.count("load") == 1
    small.finish(small.submit(scene(model=small.upload(TETRAHEDRON))))


def test_a_paused_job_gives_up_its_cores_and_keeps_its_samples(small):
    job = under_way(small, scene(samples=ENDLESS))
    small.act(job, "pause")
    small.finish(small.submit(scene()))
    wait_for(lambda: is_idle(small) and "Paused" in (small.job(job)["waiting"] or ""))
    paused = small.job(job)["progress"]
    small.act(job, "resume")
    wait_for(lambda: small.job(job)["progress"] > paused > 0, "more progress")
    assert small.job(job)["status"] == "running"


@pytest.mark.parametrize("how", ["finish", "time_limit"])
def test_ending_early_records_a_sample_count_that_reproduces_the_image(small, how):
    if how == "finish":
        job = under_way(small, scene(samples=ENDLESS), tile_size=16)
        small.act(job, "finish")
    else:
        job = small.submit(scene(samples=ENDLESS), time_limit=0.3)
    small.finish(job)
    samples = only_frame(small, job)["samples"]
    assert 0 < samples < ENDLESS
    assert rendered_by(small, job) == rendered_here(scene(samples=samples))


def test_extending_a_job_gives_the_bits_of_asking_at_once(small):
    parent = small.finish(small.submit(scene(samples=3, frames=2)))
    answer = small.http.post(f"/v1/jobs/{parent['id']}/extend", json={"samples": 7})
    child = small.finish(answer.raise_for_status().json()["id"])
    assert rendered_by(small, child["id"]) == rendered_here(scene(samples=7, frames=2))
    assert child["stats"]["paths"] == 2 * 48 * 32 * 7


def test_an_urgent_job_overtakes_and_a_waiting_one_says_why(small):
    # With guiding, a later job would fill the wait for a prepass.
    first = under_way(small, scene(400, 300, ENDLESS, integrator={"guiding": False}))
    behind = small.submit(scene())
    small.finish(small.submit(scene(), priority=90))
    assert small.job(first)["status"] == "running"
    assert "behind 1 earlier job" in small.job(behind)["waiting"]
    small.http.patch(f"/v1/jobs/{behind}", json={"priority": 60}).raise_for_status()
    small.finish(behind)


def test_a_job_waits_for_a_worker_and_for_its_kernels_and_says_so(tmp_path):
    compiled = threading.Event()

    def slow_to_compile(worker, method, arguments, call):
        if method == "warm_up":
            compiled.wait()
        return replace(call(), compiling=not compiled.is_set()) if method == "heartbeat" else call()

    with ThreadFarm(tmp_path, workers=()) as farm:
        farm.pool.tamper = slow_to_compile
        job = farm.submit(scene())
        wait_for(lambda: "No worker is connected" in farm.job(job)["waiting"])
        farm.pool.add("late")
        wait_for(lambda: "Compiling" in farm.job(job)["waiting"])
        assert farm.job(job)["status"] == "queued"
        compiled.set()
        farm.finish(job)


def test_a_drained_worker_takes_nothing_even_after_a_restart(small):
    small.wait_for_worker("a")
    small.http.post("/v1/workers/a/drain").raise_for_status()
    small.restart()
    job = small.submit(scene())
    wait_for(lambda: small.job(job)["waiting"] == "Every worker is drained.")
    small.engine.drain("a", False)
    small.finish(job)


def test_a_restart_finds_every_job_in_the_state_that_it_was_left(small):
    done = small.finish(small.submit(scene()))["id"]
    paused = under_way(small, scene(samples=ENDLESS))
    small.act(paused, "pause")
    running = under_way(small, scene(400, 300, ENDLESS))
    queued = small.submit(scene())
    before = small.job(running)["progress"]
    small.restart()
    assert small.job(running)["progress"] >= before
    assert [small.job(job)["status"] for job in (done, paused)] == ["succeeded", "paused"]
    wait_for(lambda: "goes on from" in small.log_of(running), "the checkpoint to be found")
    small.act(running, "cancel")
    small.finish(queued)


def test_a_paused_job_keeps_its_preview_across_a_restart(small):
    job = under_way(small, scene(samples=ENDLESS))
    small.act(job, "pause")
    wait_for(lambda: "Paused" in (small.job(job)["waiting"] or ""))
    before = small.http.get(f"/v1/jobs/{job}/preview").raise_for_status().content
    small.restart()
    assert small.job(job)["preview_version"]
    assert small.http.get(f"/v1/jobs/{job}/preview").content == before


def test_a_deleted_job_s_inline_meshes_leave_the_workers(small):
    mesh = {"type": "mesh", "vertices": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], "faces": [[0, 1, 2]]}
    job = small.finish(small.submit(scene() | {"objects": [mesh]}))["id"]
    cache = small.pool.alive[0].renderer._cache
    assert cache.bytes
    small.http.delete(f"/v1/jobs/{job}").raise_for_status()
    wait_for(lambda: not cache.bytes, "the cache to be empty")


def test_a_deleted_asset_leaves_the_workers_too(small):
    sha256 = small.upload(TETRAHEDRON)
    job = small.finish(small.submit(scene(model=sha256)))
    assert job["stats"]["triangles"] == 4
    renderer = small.pool.alive[0].renderer
    assert renderer._assets.path(sha256).read_bytes() == TETRAHEDRON
    small.http.delete(f"/v1/assets/{sha256}").raise_for_status()
    wait_for(
        lambda: not any(sha256 in entry.sources for entry in renderer._cache._entries.values())
    )
    assert not renderer._assets.path(sha256).exists()


def test_deleting_a_running_job_leaves_nothing_of_it(small):
    job = under_way(small, scene(samples=2, frames=500))
    small.http.delete(f"/v1/jobs/{job}").raise_for_status()
    wait_for(lambda: is_idle(small))
    assert not list(small.settings.data_dir.rglob(job))


def test_an_autoscaler_is_asked_for_cores_and_gets_idle_nodes_back(tmp_path):
    with ThreadFarm(tmp_path, timing={"scale_down": 0.2}, ray_address="127.0.0.1:1") as farm:
        job = farm.submit(scene(400, 300, ENDLESS))
        wait_for(lambda: farm.pool.requests and farm.pool.requests[-1] > 10, "a request")
        farm.act(job, "cancel")
        wait_for(lambda: farm.pool.requests[-1] == 0 and not farm.pool.alive, "scale_down")
        farm.finish(farm.submit(scene()))


def test_the_request_to_an_autoscaler_is_capped_and_withdrawn_at_a_stop(tmp_path):
    with ThreadFarm(tmp_path, ray_address="127.0.0.1:1", autoscale_max_cores=7) as farm:
        farm.submit(scene(400, 300, ENDLESS))
        wait_for(lambda: any(farm.pool.requests), "a request")
    assert farm.pool.requests[-2:] == [7, 0]


def test_the_metrics_count_tasks(small):
    small.finish(small.submit(scene()))
    metrics = small.http.get("/metrics").text
    assert 'rayfarm_tasks_total{outcome="lost"} 0.0' in metrics
    assert 'rayfarm_tasks_total{outcome="done"} 0.0' not in metrics


def test_compiling_a_kernel_variant_is_announced_and_not_counted(tmp_path, monkeypatch):
    compiled, warm_up = threading.Event(), launch.warm_up

    def slow_warm_up(scene=None):
        if scene:
            compiled.wait()
        warm_up(scene)

    with ThreadFarm(tmp_path) as farm:
        farm.wait_for_worker("a")
        monkeypatch.setattr(launch, "kernels_are_compiled", lambda _: compiled.is_set())
        monkeypatch.setattr(launch, "warm_up", slow_warm_up)
        start, job = time.monotonic(), farm.submit(scene(), time_limit=1)
        wait_for(lambda: "this scene's features on a" in (farm.job(job)["waiting"] or ""))
        time.sleep(1.2)
        assert farm.job(job)["progress"] == 0
        compiled.set()
        stats = farm.finish(job)["stats"]
        assert stats["load_seconds"] + stats["render_seconds"] < time.monotonic() - start - 1.2
        assert farm.machines()["a"]["failures"] == 0
