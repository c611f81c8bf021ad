"""The engine and a worker on a real, small file system."""

import gc
import os

import pytest

from rayfarm_worker import renderer
from support.farm import wait_for
from support.farm_scenes import TETRAHEDRON, rendered_by, rendered_here, scene
from support.small_disk import call_on_small_disk
from support.thread_farm import ThreadFarm


def a_job_that_fills_the_disk_can_be_cancelled_or_deleted(disk):
    with ThreadFarm(disk) as farm:
        for method, action in [("POST", "/cancel"), ("DELETE", "")]:
            job = farm.submit(scene(2500, 2000, 1))
            wait_for(lambda j=job: "disk is full" in (farm.job(j)["waiting"] or ""), "a full disk")
            assert farm.http.get("/readyz").status_code == 503
            if method == "DELETE":
                farm.restart()
                gc.collect()  # Closes the old engine's files, as the end of its process would.
            assert farm.http.request(method, f"/v1/jobs/{job}{action}").is_success
            wait_for(lambda: farm.http.get("/readyz").is_success, "space")
        job = farm.finish(farm.submit(scene()))["id"]
        assert rendered_by(farm, job) == rendered_here(scene())


def a_workers_asset_cache_gives_way(disk):
    def large_model(megabytes):
        return farm.upload(TETRAHEDRON + b"# " + os.urandom(megabytes << 19).hex().encode() + b"\n")

    renderer.assets_parent = lambda: disk / "worker"
    with ThreadFarm(disk) as farm:
        # Each is on the disk twice, with the worker's copy: 90 MB of 80 if nothing gave way.
        for megabytes in (25, 20):
            farm.finish(farm.submit(scene(model=large_model(megabytes))))
        assert farm.machines()["a"]["failures"] == 0
        large_model(22)  # This time the server needs the space.


@pytest.mark.parametrize(
    "scenario",
    [a_job_that_fills_the_disk_can_be_cancelled_or_deleted, a_workers_asset_cache_gives_way],
)
def test_on_an_80_megabyte_disk(tmp_path, scenario):
    call_on_small_disk(scenario, tmp_path, megabytes=80)
