"""A large scene is parsed only in subprocesses, with the results of a small one."""

import json

import pytest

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


@pytest.mark.slow
def test_a_batch_of_a_large_scene_renders_its_variants(farm):
    vertices = [[x / 7, 1 / 3 + x % 2, z / 7] for x in range(50_000) for z in range(2)]
    base = scene(frames=2)
    base["objects"].append({"type": "mesh", "vertices": vertices, "faces": [[0, 1, 2]]})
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
