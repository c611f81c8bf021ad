"""The engine on PostgreSQL and S3."""

import pytest

from rayfarm_core.resources import Asset
from support.farm_scenes import TETRAHEDRON, rendered_by, rendered_here, scene
from support.services import empty_stores
from support.thread_farm import ThreadFarm


@pytest.fixture
def stores():
    with empty_stores() as urls:
        yield urls


def test_a_job_is_rendered_and_extended_across_a_restart(tmp_path, stores):
    model = tmp_path / "part.obj"
    model.write_bytes(TETRAHEDRON)
    with ThreadFarm(tmp_path, **stores) as farm:
        sha256 = farm.upload(TETRAHEDRON)
        parent = farm.finish(farm.submit(scene(samples=2, frames=2, model=sha256)))["id"]
        farm.restart()
        answer = farm.http.post(f"/v1/jobs/{parent}/extend", json={"samples": 5})
        child = farm.finish(answer.raise_for_status().json()["id"])["id"]
        whole = scene(samples=5, frames=2, model=sha256)
        assert rendered_by(farm, child) == rendered_here(whole, {"part.obj": Asset(sha256, model)})
