"""Faults injected at chosen calls, with the engine's deadlines made short."""

import errno
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import count

import pytest

from rayfarm_core.plan import FramePlan
from rayfarm_service.engine.worker_manager import WorkerManager
from rayfarm_service.scheduling.failures import MAX_FAILURES
from rayfarm_service.store import StoreUnavailable
from rayfarm_service.store.blobs import BlobStore
from rayfarm_service.store.jobs import JobTable
from rayfarm_worker.cluster import client
from rayfarm_worker.cluster.messages import Failure, FailureKind
from rayfarm_worker.cluster.versions import versions
from support.farm import wait_for
from support.farm_scenes import ENDLESS, TETRAHEDRON, rendered_by, rendered_here, scene
from support.thread_farm import CRASH, ThreadFarm

ERROR = Failure(FailureKind.ERROR, "ZeroDivisionError: in a kernel")
NO_SPACE = OSError(errno.ENOSPC, "No space left on device")


def failing(answer, when):
    return lambda *call: answer if when(*call[:3]) else call[3]()


def of_scene(farm, marker):
    """A test of whether a call is a task of a job whose scene holds the marker."""
    keys = set()

    def matches(worker, method, arguments):
        if method == "load" and marker in arguments[1]:
            keys.add(arguments[0].key)
        return method == "run" and arguments[0] in keys

    return matches


@pytest.mark.parametrize("method", ["load", "run"])
@pytest.mark.parametrize("answer", [ERROR, CRASH], ids=["exception", "crash"])
def test_one_bad_worker_of_three_is_set_aside_and_the_job_succeeds(tmp_path, method, answer):
    with ThreadFarm(tmp_path, workers=["bad", "good", "fine"]) as farm:
        farm.pool.tamper = failing(answer, lambda *call: call[:2] == ("bad", method))
        for name in ("bad", "good", "fine"):
            farm.wait_for_worker(name)
        jobs = []
        while farm.machines()["bad"]["status"] != "set_aside":
            jobs.append(farm.finish(farm.submit(scene(frames=4)))["id"])
            assert len(jobs) < 200
        assert farm.machines()["bad"]["last_failure"] == answer.message
        assert rendered_by(farm, jobs[0]) == rendered_here(scene(frames=4))


@pytest.mark.parametrize("answer", [ERROR, CRASH], ids=["exception", "crash"])
def test_a_scene_that_fails_everywhere_fails_alone(tmp_path, answer):
    with ThreadFarm(tmp_path, workers=["a", "b"]) as farm:
        farm.pool.tamper = failing(answer, of_scene(farm, b'"seed":666'))
        bystander = farm.submit(scene(samples=2, frames=60), priority=49)
        poison = farm.submit(scene(seed=666))
        assert answer.message in farm.finish(poison, "failed")["error"]
        assert farm.log_of(poison).count("A task failed") <= 4 * MAX_FAILURES
        farm.finish(bystander)
        farm.wait_for_worker("a")
        farm.wait_for_worker("b")


def test_a_damaged_model_fails_its_job_at_once_and_counts_against_no_worker(tmp_path):
    with ThreadFarm(tmp_path) as farm:
        job = farm.submit(scene(model=farm.upload(b"v 0 0 0\nf 1 2 3\n")))
        assert "part.obj" in farm.finish(job, "failed")["error"]
        assert "A task failed" not in farm.log_of(job)
        assert farm.machines()["a"]["failures"] == 0


def test_a_model_past_the_triangle_limit_fails_before_it_renders(tmp_path):
    with ThreadFarm(tmp_path, max_triangles=3) as farm:
        job = farm.finish(farm.submit(scene(model=farm.upload(TETRAHEDRON))), "failed")
        assert "max_triangles" in job["error"]
        assert job["stats"]["paths"] == 0


def test_results_that_come_late_or_twice_count_once(tmp_path, monkeypatch):
    def twice(future, reply):
        future.add_done_callback(lambda done: [reply(done.result()) for _ in range(2)])

    monkeypatch.setattr(client, "_on_done", twice)
    with ThreadFarm(tmp_path, timing={"task": 0.3}) as farm:
        farm.pool.kills_work = False
        tasks, replaced = count(), threading.Event()

        def delay_one(worker, method, arguments, call):
            if method == "run" and len(farm.pool.actors) > 1:
                replaced.set()
            answer = call()
            if method == "run" and next(tasks) == 0:
                replaced.wait()
            return answer

        farm.pool.tamper = delay_one
        job = farm.finish(farm.submit(scene(samples=64), tile_size=8))
        assert "still running after" in farm.log_of(job["id"])
        assert job["stats"]["paths"] == 48 * 32 * 64
        assert rendered_by(farm, job["id"]) == rendered_here(scene(samples=64))


def test_a_task_that_always_hangs_fails_its_job_with_the_reason(tmp_path):
    with ThreadFarm(tmp_path, timing={"task": 0.05}) as farm:
        ended = threading.Event()
        farm.pool.tamper = lambda _, method, __, call: ended.wait() if method == "run" else call()
        assert "still running" in farm.finish(farm.submit(scene()), "failed")["error"]
        ended.set()


def test_a_slow_task_outlives_the_heartbeat_timeout_and_a_frozen_worker_does_not(tmp_path):
    with ThreadFarm(tmp_path, timing={"heartbeat_timeout": 0.5}) as farm:
        delays, unfrozen = [1.5], threading.Event()

        def slow(worker, method, arguments, call):
            if method == "run" and delays:
                time.sleep(delays.pop())
            return call()

        def frozen(worker, method, arguments, call):
            return unfrozen.wait() if len(farm.pool.actors) == 1 else call()

        farm.pool.tamper = slow
        farm.finish(farm.submit(scene()))
        assert len(farm.pool.actors) == 1
        farm.pool.tamper = frozen
        job = farm.finish(farm.submit(scene()))
        assert "no answer" in farm.log_of(job["id"])
        unfrozen.set()


def test_a_worker_that_falls_silent_while_it_compiles_is_left_to_finish(tmp_path):
    compiled, answers = threading.Event(), count()

    def compiling(worker, method, arguments, call):
        if method == "warm_up":
            compiled.wait()
        if method != "heartbeat" or compiled.is_set():
            return call()
        if next(answers):
            time.sleep(2.5)
            compiled.set()
        return replace(call(), compiling=not compiled.is_set())

    with ThreadFarm(tmp_path, workers=(), timing={"heartbeat_timeout": 2}) as farm:
        farm.pool.tamper = compiling
        farm.pool.add("a")
        farm.wait_for_worker("a")
        assert len(farm.pool.actors) == 1


def test_a_worker_that_returns_as_a_new_node_keeps_its_name_and_history(tmp_path):
    with ThreadFarm(tmp_path) as farm:
        job = farm.submit(scene(samples=ENDLESS))
        wait_for(lambda: farm.job(job)["progress"], "progress")
        farm.pool.members.clear()
        farm.wait_for_worker("a", "offline")
        farm.restart()
        farm.pool.add("a")
        farm.pool.add("a")
        farm.wait_for_worker("a-2")
        assert {name: m["failures"] for name, m in farm.machines().items()} == {"a": 1, "a-2": 0}


def test_a_worker_that_returns_before_it_is_missed_keeps_its_name(tmp_path):
    with ThreadFarm(tmp_path, timing={"heartbeat_timeout": 1}) as farm:
        farm.wait_for_worker("a")
        asked, ended = threading.Event(), threading.Event()

        def silent(worker, method, arguments, call):
            if len(farm.pool.actors) > 1:
                return call()
            asked.set()
            ended.wait()
            return CRASH

        farm.pool.tamper = silent
        asked.wait()
        (old,) = farm.pool.members
        farm.pool.add("a")
        wait_for(lambda: len(farm.pool.actors) > 1, "another actor")
        del farm.pool.members[old]
        farm.finish(farm.submit(scene()))
        ended.set()
        assert list(farm.machines()) == ["a"]


def test_a_node_with_another_version_gets_no_work_and_both_are_named(tmp_path):
    def old(worker, method, arguments, call):
        return (
            replace(call(), versions=versions() | {"Ray": "1.2"})
            if method == "heartbeat"
            else call()
        )

    with ThreadFarm(tmp_path, workers=()) as farm:
        farm.pool.tamper = old
        farm.pool.add("old")
        job = farm.submit(scene())
        wait_for_reason(farm, job, f"Ray 1.2 where the server has {versions()['Ray']}")
        assert farm.job(job)["status"] == "queued"


@pytest.mark.parametrize("fault", ["truncated", "stalled"])
def test_a_broken_asset_transfer_is_tried_again(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(client, "CHUNK_BYTES", 16)
    monkeypatch.setattr(client, "CHUNK_SECONDS", 1.0)
    with ThreadFarm(tmp_path) as farm:
        faults, ended = [fault], threading.Event()

        def break_one(worker, method, arguments, call):
            if method != "receive" or arguments[2] != 16 or not faults:
                return call()
            if faults.pop() == "stalled":
                return ended.wait()
            return farm.pool.alive[0].actor.call(method, *arguments[:3], arguments[3][:-1])

        farm.pool.tamper = break_one
        job = farm.finish(farm.submit(scene(model=farm.upload(TETRAHEDRON))))
        assert job["stats"]["triangles"] == 4
        assert "transfer of asset" in farm.log_of(job["id"])
        ended.set()


def test_a_worker_with_a_full_disk_blocks_the_job_and_does_not_fail_it(tmp_path):
    with ThreadFarm(tmp_path, timing={"worker_disk": 0.2}) as farm:
        healthy = farm.pool.tamper
        full = Failure(FailureKind.WORKER_DISK, "its disk is full")
        farm.pool.tamper = failing(full, lambda _, method, __: method == "receive")
        job = farm.submit(scene(model=farm.upload(TETRAHEDRON)))
        wait_for_reason(farm, job, "a is set aside: its disk is full")
        wait_for(lambda: farm.machines()["a"]["failures"] > MAX_FAILURES)
        farm.pool.tamper = healthy
        farm.finish(job)


def fail_until_set(monkeypatch, owner, name, error):
    real, repaired = getattr(owner, name), threading.Event()

    def broken(*arguments, **options):
        if not repaired.is_set():
            raise error
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, broken)
    return repaired


def wait_for_reason(farm, job, text):
    wait_for(lambda: text in (farm.job(job)["waiting"] or ""), f"the reason {text!r}")


@pytest.mark.parametrize(
    "method",
    [(FramePlan, name) for name in ("__init__", "next_task", "film")]
    + [(os, "pwrite"), (BlobStore, "put_file"), (JobTable, "update")],
    ids=lambda method: method[1],
)
def test_a_full_disk_blocks_work_with_a_reason_until_there_is_space(tmp_path, monkeypatch, method):
    with ThreadFarm(tmp_path) as farm:
        space = fail_until_set(monkeypatch, *method, NO_SPACE)
        job = farm.submit(scene(frames=2))
        wait_for_reason(farm, job, "disk is full")
        space.set()
        farm.finish(job)
        assert rendered_by(farm, job) == rendered_here(scene(frames=2))


def test_a_storage_error_on_the_engines_thread_reaches_the_waiting_request(tmp_path, monkeypatch):
    with ThreadFarm(tmp_path) as farm, ThreadPoolExecutor() as pool:
        farm.wait_for_worker("a")
        repaired = fail_until_set(monkeypatch, WorkerManager, "drain", StoreUnavailable("away"))
        request = pool.submit(farm.http.post, "/v1/workers/a/drain")
        if not wait([request], timeout=20).done:
            farm.engine.stop()
        assert request.result().json()["detail"] == "away"
        repaired.set()
        farm.finish(farm.submit(scene()))


def test_rendering_stops_while_no_checkpoint_can_be_saved(tmp_path, monkeypatch):
    with ThreadFarm(tmp_path) as farm:
        space = fail_until_set(monkeypatch, FramePlan, "checkpoint", NO_SPACE)
        job = farm.submit(scene(samples=ENDLESS))
        wait_for_reason(farm, job, "disk is full")
        wait_for(lambda: not farm.machines()["a"]["busy"], "the cores to be free")
        assert farm.log_of(job).count("disk is full") == 1
        held = farm.job(job)["progress"]
        space.set()
        wait_for(lambda: farm.job(job)["progress"] > held, "more progress")


@pytest.mark.parametrize(
    "method", [(JobTable, "stored_spec"), (BlobStore, "read")], ids=["database", "blobs"]
)
def test_a_store_that_does_not_answer_fails_no_job(tmp_path, monkeypatch, method):
    with ThreadFarm(tmp_path) as farm:
        back = fail_until_set(monkeypatch, *method, StoreUnavailable("connection refused"))
        job = farm.submit(scene(model=farm.upload(TETRAHEDRON)))
        wait_for_reason(farm, job, "does not answer")
        back.set()
        farm.finish(job)
        assert farm.machines()["a"]["failures"] == 0
