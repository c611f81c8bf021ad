"""Workers whose libraries decode a model differently."""

import json
import os
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.examples import example_files
from rayfarm_core.resources import Asset
from rayfarm_core.scene import apply_overrides, named_files, parse, read_document
from rayfarm_service.store.files import sha256_of
from rayfarm_worker import renderer
from rayfarm_worker.scene_digest import scene_digests
from support.farm import wait_for
from support.farm_scenes import ENDLESS, TETRAHEDRON, rendered_by, rendered_here, scene
from support.thread_farm import ThreadFarm

OLD_NUMPY = {"numpy": "1.0"}


@pytest.fixture
def farm(tmp_path, monkeypatch):
    """A farm whose worker `odd` builds larger meshes, and reports `farm.odd_libraries`."""
    current = threading.local()

    def assemble_on_this_worker(*arguments):
        world, report = assemble(*arguments)
        if current.worker == "odd":
            larger = [
                replace(each, mesh=replace(each.mesh, positions=each.mesh.positions * 1.25))
                if each.mesh
                else each
                for each in world.instance_sets
            ]
            world = replace(world, instance_sets=larger)
        return world, report

    def tamper(worker, method, arguments, call):
        current.worker = worker
        reply = call()
        if (worker, method) == ("odd", "heartbeat"):
            return replace(reply, libraries=reply.libraries | farm.odd_libraries)
        return reply

    monkeypatch.setattr(renderer, "assemble", assemble_on_this_worker)
    with ThreadFarm(tmp_path, workers=()) as farm:
        farm.odd_libraries, farm.pool.tamper = OLD_NUMPY, tamper
        (path := tmp_path / "part.obj").write_bytes(TETRAHEDRON)
        farm.model = farm.upload(TETRAHEDRON)
        farm.files = {"part.obj": Asset(farm.model, path)}
        yield farm


def start_endless_job(farm):
    job = farm.submit(scene(samples=ENDLESS, model=farm.model))
    wait_for(lambda: farm.job(job)["progress"], "progress")
    return job


def finish_and_compare_with_a_local_render(farm, job):
    farm.act(job, "finish")
    farm.finish(job)
    frame = farm.get(f"/v1/jobs/{job}/frames/1")
    assert frame["workers"] == ["good"] and "build" not in frame
    expected = rendered_here(scene(samples=frame["samples"], model=farm.model), farm.files)
    assert rendered_by(farm, job) == expected


def only_warning(farm, job):
    [warning] = wait_for(lambda: farm.job(job)["warnings"], "a warning")
    return warning


@pytest.mark.parametrize("order", [("good", "odd"), ("odd", "good")], ids="-then-".join)
def test_the_worker_with_the_servers_libraries_is_right_whoever_came_first(farm, order):
    farm.pool.add(order[0])
    job = start_endless_job(farm)
    farm.pool.add(order[1])
    farm.wait_for_worker("odd", "set_aside")
    assert "from good, with numpy 1.0 in place of" in farm.machines()["odd"]["last_failure"]
    assert only_warning(farm, job).startswith("odd ")
    assert farm.machines()["good"]["failures"] == 0
    finish_and_compare_with_a_local_render(farm, job)


def test_with_equal_libraries_the_later_worker_is_kept_out_of_that_job_only(farm):
    farm.odd_libraries = {}
    farm.pool.add("good")
    job = start_endless_job(farm)
    farm.pool.add("odd")
    assert "odd was kept out" in only_warning(farm, job)
    farm.engine.drain("good", True)
    wait_for(lambda: "kept out" in (farm.job(job)["waiting"] or ""), "the reason")
    farm.finish(farm.submit(scene()))
    farm.engine.drain("good", False)
    finish_and_compare_with_a_local_render(farm, job)


def replace_the_worker(farm, name):
    farm.pool.members.clear()
    farm.restart()
    farm.pool.add(name)


def test_a_checkpoint_is_not_continued_by_a_worker_that_differs(farm):
    farm.pool.add("good")
    job = start_endless_job(farm)
    replace_the_worker(farm, "odd")
    farm.wait_for_worker("odd", "set_aside")
    farm.pool.add("good")
    wait_for(lambda: "goes on from" in farm.log_of(job), "the checkpoint to be resumed")
    finish_and_compare_with_a_local_render(farm, job)


def test_extending_a_job_from_other_libraries_starts_from_sample_zero(farm):
    farm.pool.add("odd")
    parent = farm.finish(farm.submit(scene(samples=2, model=farm.model)))["id"]
    replace_the_worker(farm, "good")
    child = farm.http.post(f"/v1/jobs/{parent}/extend", json={"samples": 4}).json()["id"]
    assert "discarded" in farm.finish(child)["warnings"][0]
    assert rendered_by(farm, child) == rendered_here(scene(samples=4, model=farm.model), farm.files)


def test_a_worker_is_compared_with_an_earlier_job_of_the_same_model(farm):
    farm.pool.add("good")
    farm.finish(farm.submit(scene(model=farm.model)))
    farm.engine.drain("good", True)
    farm.pool.add("odd")
    job = farm.submit(scene(model=farm.model, seed=2))
    wait_for(lambda: "odd is set aside: it built" in (farm.job(job)["waiting"] or ""), "the reason")
    assert farm.job(job)["stats"]["paths"] == 0


def example_digests(cache, overrides=None):
    digests = {}
    for key, path in example_files().items():
        example = parse(apply_overrides(read_document(path.read_bytes()), overrides or {}))
        files = {name: path.parent / name for name in named_files(example)}
        assets = {name: Asset(sha256_of(file), file) for name, file in files.items()}
        digests[key] = scene_digests(assemble(example, example.frames[-1], assets, cache)[0])
    return digests


def test_digests_depend_on_neither_the_process_nor_the_cache_nor_the_samples():
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    elsewhere = json.loads(subprocess.check_output([sys.executable, __file__], env=environment))
    cache = LruCache(1 << 30)
    assert example_digests(cache) == example_digests(cache, {"render.samples": 3}) == elsewhere
    assert len({json.dumps(digests) for digests in elsewhere.values()}) == len(elsewhere)


if __name__ == "__main__":
    print(json.dumps(example_digests(LruCache(0))))
