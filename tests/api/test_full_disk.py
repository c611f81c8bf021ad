"""The API on a real, small file system."""

import hashlib
import os
import shutil
import time

import pytest

from rayfarm_service.retention import Retention
from rayfarm_service.settings import Settings
from support.api import assert_problem, running_api, scene
from support.small_disk import call_on_small_disk, fill


def refusals_are_explained_and_leave_no_partial_file(disk):
    def stored():
        return [path for path in disk.glob("[bd]*/**/*") if path.is_file()]

    with running_api(disk) as api:
        job, model = api.rendered(render={"width": 320, "height": 320}), bytes(2**20)
        before = stored()
        fill(disk)
        for response in (
            api.put(f"/v1/assets/{hashlib.sha256(model).hexdigest()}", content=model),
            api.post("/v1/jobs", json=scene()),
            *(
                api.get(f"/v1/jobs/{job}/image?format={kind}")
                for kind in ("png", "exr", "tiff", "jpg")
            ),
        ):
            assert "disk is full" in assert_problem(response, 507)["detail"]
        assert "disk is full" in assert_problem(api.get("/readyz"), 503)["detail"]
        assert stored() == before and api.job(job)["status"] == "succeeded"
        assert api.delete(f"/v1/jobs/{job}").status_code == 204
        assert api.upload(model) and api.submit()
        assert api.get("/readyz").status_code == 200


def cancelling_and_deleting_work_again_and_again(disk):
    with running_api(disk, token="admin") as api:
        jobs, asset = [api.submit() for _ in range(20)], api.upload(b"model")
        body = {"base": scene(), "variants": [{"name": f"{n}"} for n in range(3000)]}
        batch = api.post("/v1/batches", json=body).json()["id"]
        token = api.post("/v1/tokens", json={"owner": "ann"}).json()["id"]
    for some in (jobs[:10], jobs[10:]):
        fill(disk)
        with running_api(disk, token="admin") as api:
            for job in some:
                fill(disk)
                assert api.post(f"/v1/jobs/{job}/cancel").json()["status"] == "cancelled"
                fill(disk)
                assert api.delete(f"/v1/jobs/{job}").status_code == 204
    with running_api(disk, token="admin") as api:
        fill(disk)
        assert api.post(f"/v1/batches/{batch}/cancel").json()["status"] == "cancelled"
        for route in (f"batches/{batch}", f"assets/{asset}", f"tokens/{token}"):
            fill(disk)
            assert api.delete(f"/v1/{route}").status_code == 204


def the_periodic_sweep_never_lets_go_of_the_reserve(disk):
    with running_api(disk) as api:
        api.submit()
        with (disk / "rayfarm.db.reserve").open() as reserve:
            fill(disk)
            Retention(Settings(data_dir=disk), api.store, api.farm).sweep(time.time())
            assert os.fstat(reserve.fileno()).st_nlink == 1


def deleting_works_when_even_the_reserve_is_gone(disk):
    with running_api(disk) as api:
        job = api.rendered(render={"width": 256, "height": 256})
        api.store.database.vacuum()
        (disk / "rayfarm.db.reserve").unlink()
        fill(disk)
        assert api.delete(f"/v1/jobs/{job}").status_code == 204


def the_download_cache_gives_way(disk):
    with running_api(disk) as api:
        job = api.rendered(render={"width": 400, "height": 400})
        for then in (api.submit, lambda: api.upload(bytes(2**19)), lambda: api.get("/readyz")):
            assert api.get(f"/v1/jobs/{job}/image?format=npz").status_code == 200
            filler = fill(disk)
            assert getattr(then(), "status_code", 200) == 200
            assert not list((disk / "downloads").iterdir())
            filler.unlink()
        api.get(f"/v1/jobs/{job}/image?format=npz")
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 2**19))
        assert api.get(f"/v1/jobs/{job}/image?format=exr").status_code == 200


@pytest.mark.parametrize(
    "scenario",
    [
        refusals_are_explained_and_leave_no_partial_file,
        cancelling_and_deleting_work_again_and_again,
        the_periodic_sweep_never_lets_go_of_the_reserve,
        deleting_works_when_even_the_reserve_is_gone,
        the_download_cache_gives_way,
    ],
)
def test_on_a_full_disk(tmp_path, scenario):
    call_on_small_disk(scenario, tmp_path, megabytes=30)
