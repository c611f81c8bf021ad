"""On a real, small file system, mounted where only a child process can see it."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.api import assert_problem, running_api, scene

ON_A_SMALL_DISK = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=12m none "$0" && "$@"']


def test_a_full_disk_is_explained_leaves_no_partial_file_and_can_be_emptied(tmp_path):
    if (
        not shutil.which("unshare")
        or subprocess.run([*ON_A_SMALL_DISK, tmp_path, "true"]).returncode
    ):
        pytest.skip("needs the privilege to mount a small file system")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [*ON_A_SMALL_DISK, tmp_path, sys.executable, __file__, tmp_path]
    assert subprocess.run(command, env=environment).returncode == 0


def fill_and_empty(disk):
    def stored():
        return [path for path in disk.glob("[bd]*/**/*") if path.is_file()]

    with running_api(disk) as api:
        job, model = api.rendered(render={"width": 256, "height": 256}), bytes(2**20)
        api.store.database.vacuum()
        before = stored()
        (disk / "other").write_bytes(bytes(shutil.disk_usage(disk).free))
        for response in (
            api.put(f"/v1/assets/{hashlib.sha256(model).hexdigest()}", content=model),
            api.post("/v1/jobs", json=scene()),
            *(
                api.get(f"/v1/jobs/{job}/image?format={kind}")
                for kind in ("png", "exr", "tiff", "jpg")
            ),
        ):
            assert "disk is full" in assert_problem(response, 507)["detail"]
        assert stored() == before and api.job(job)["status"] == "succeeded"
        assert api.delete(f"/v1/jobs/{job}").status_code == 204
        assert api.upload(model) and api.submit()


if __name__ == "__main__":
    fill_and_empty(Path(sys.argv[1]))
