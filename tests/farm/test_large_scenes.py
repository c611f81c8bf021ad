"""A large scene is parsed only in subprocesses, with the results of a small one."""

import json

import pytest

from rayfarm_core.scene import read_document
from rayfarm_service import packed_specs
from rayfarm_service.api import bodies
from rayfarm_service.subprocess_call import LARGE_JSON_BYTES
from support.api import error_paths
from support.farm_scenes import TETRAHEDRON, rendered_by, rendered_here, scene
from support.thread_farm import ThreadFarm


@pytest.fixture
def farm(tmp_path, monkeypatch):
    """A farm whose own process cannot parse a request or a stored scene."""
    monkeypatch.setattr(bodies, "read_document", None)
    monkeypatch.setattr(packed_specs, "from_json", None)
    with ThreadFarm(tmp_path) as farm:
        yield farm


def post_padded(farm, path, document):
    return farm.http.post(path, content=json.dumps(document).ljust(LARGE_JSON_BYTES))


def large_scene():
    vertices = [[x / 7, 1 / 3 + x % 2, z / 7] for x in range(50_000) for z in range(2)]
    document = scene(frames=2)
    document["objects"].append({"type": "mesh", "vertices": vertices, "faces": [[0, 1, 2]]})
    return document


@pytest.mark.slow
def test_a_large_job_is_read_back_rerun_and_extended(farm, monkeypatch):
    document = large_scene()
    job = farm.finish(farm.submit(document))["id"]
    stored = farm.http.get(f"/v1/jobs/{job}/scene").raise_for_status().json()
    assert stored["objects"][-1]["vertices"] == document["objects"][-1]["vertices"]

    monkeypatch.setattr(bodies, "read_document", read_document)  # For the small requests.
    rerun = farm.http.post(f"/v1/jobs/{job}/rerun", json={"frames": [2]}).json()
    assert (rerun["rerun_of"], rerun["frames_done"]) == (job, 1)
    farm.finish(rerun["id"])
    assert rendered_by(farm, rerun["id"]) == rendered_by(farm, job)

    document["render"]["samples"] += 1
    more = {"samples": document["render"]["samples"]}
    extension = farm.finish(farm.http.post(f"/v1/jobs/{job}/extend", json=more).json()["id"])
    assert rendered_by(farm, extension["id"]) == rendered_here(document)


@pytest.mark.slow
def test_a_large_request_is_checked_estimated_and_has_its_files_listed(farm):
    document = scene(model=farm.upload(TETRAHEDRON))
    farm.wait_for_worker("a")
    assert post_padded(farm, "/v1/checks", document).json()["scenes_opened"] == 1
    assert post_padded(farm, "/v1/estimates", document).json()["cpu_seconds"] > 0
    [file] = post_padded(farm, "/v1/dependencies", document).json()["items"]
    assert [file["asset"]] == list(document["assets"])


@pytest.mark.slow
def test_a_batch_of_a_large_scene_renders_its_variants(farm):
    base = large_scene()
    batch = {"base": base, "variants": [{"name": "seven", "set": {"render.seed": 7}}]}
    [job] = farm.http.post("/v1/batches", json=batch).raise_for_status().json()["jobs"]
    farm.finish(job)
    base["render"]["seed"] = 7
    assert rendered_by(farm, job) == rendered_here(base)


def test_a_large_request_is_refused_with_the_path_of_its_error(farm):
    document = scene(model=farm.upload(TETRAHEDRON))
    document["assets"]["other.obj"] = "0" * 64
    assert error_paths(post_padded(farm, "/v1/jobs", document)) == ['assets["other.obj"]']


def test_a_large_batch_names_the_variant_that_is_wrong(farm):
    batch = {"base": scene(), "variants": [{"name": "bad", "set": {"render.samples": -1}}]}
    [issue] = post_padded(farm, "/v1/batches", batch).json()["errors"]
    assert (issue["variant"], issue["path"]) == ("bad", "render.samples")
