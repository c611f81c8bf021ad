"""The session's real farm, against the local renderer."""

import pytest

from rayfarm_core.resources import Asset
from support.farm_scenes import TETRAHEDRON, rendered_by, rendered_here, scene


@pytest.mark.parametrize(
    "render",
    [
        {"integrator": {"type": "path"}},
        {"integrator": {"type": "light_tracing"}},
        {"integrator": {"type": "photon", "photons": 200_000, "caustic_photons": 5000}},
        {"adaptive": {"tolerance": 0.2, "batch_size": 2, "min_samples": 2}},
        {"passes": ["depth", "normal", "object_id"], "transparent_background": True},
    ],
    ids=["path", "light_tracing", "photon", "adaptive", "passes"],
)
def test_the_farm_gives_the_local_renderers_bits_at_any_tile_size(farm, render):
    document = scene(67, 41, 6, **render)
    expected = rendered_here(document)
    for options in ({}, {"tile_size": 13}):
        job = farm.finish(farm.submit(document, **options))
        assert rendered_by(farm, job["id"]) == expected


def test_a_model_of_several_chunks_reaches_the_actor_and_every_frame_is_stored(farm, tmp_path):
    model = tmp_path / "part.obj"
    model.write_bytes((b"#" * 1023 + b"\n") * 9000 + TETRAHEDRON)
    sha256 = farm.upload(model.read_bytes())
    document = scene(frames=5, model=sha256)
    job = farm.finish(farm.submit(document))
    assert job["stats"]["triangles"] == 4
    assert job["stats"]["paths"] == 5 * 48 * 32 * 4
    expected = rendered_here(document, {"part.obj": Asset(sha256, model)})
    assert rendered_by(farm, job["id"]) == expected


def test_a_large_inline_scene_travels_through_the_object_store(farm):
    document = scene(frames=2)
    vertices = [[x / 7, 0.1 + x % 2, z / 7] for x in range(10_000) for z in range(2)]
    document["objects"].append({"type": "mesh", "vertices": vertices, "faces": [[0, 1, 2]]})
    assert rendered_by(farm, farm.finish(farm.submit(document))["id"]) == rendered_here(document)


def test_the_server_never_loads_numba(farm):
    farm.finish(farm.submit(scene()))
    for text, has_numba in (("serve.service", False), ("ray::RayfarmActor", True)):
        (process,) = farm.find(text)
        assert any("llvmlite" in part.path for part in process.memory_maps()) == has_numba


def test_a_job_whose_frames_are_black_gets_one_warning_with_the_cause(farm):
    document = scene(frames=2) | {"objects": [{"type": "sphere"}], "environment": {"color": 0}}
    document["lights"] = []
    [warning] = farm.finish(farm.submit(document))["warnings"]
    assert warning.startswith("a frame came out black: nothing gives any light")
