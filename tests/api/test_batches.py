import pytest

from rayfarm_core.scene import apply_overrides, parse
from rayfarm_service.api.submission.scenes import spec_of
from rayfarm_service.packed_specs import StoredSpec
from rayfarm_service.store import Status
from support.api import assert_problem, error_paths, scene

MESH = {"type": "mesh", "vertices": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], "faces": [[0, 1, 2]]}


def submit(api, *changes, base=None, headers=None, **more):
    variants = [{"name": f"v{n}", "set": change} for n, change in enumerate(changes)]
    body = {"base": base or scene(), "variants": variants} | more
    return api.post("/v1/batches", json=body, headers=headers)


def test_a_variant_is_stored_as_exactly_the_scene_that_it_would_be_alone(api):
    old, new = api.upload(b"old label"), api.upload(b"new label")
    base = scene(assets={"label.png": old})
    base["objects"].append(MESH)
    changes = [
        {},
        {"materials.paint.color": [1, 0, 0], "render.seed": 3},
        {"materials.paint": {"type": "glass"}},
        {"materials.paint.color": {"file": "label.png"}, 'assets["label.png"]': new},
        {"materials.gold": {"type": "mirror"}, "objects.ball.material": "gold"},
        {"materials": {"first": {"type": "mirror"}, "paint": {"type": "diffuse"}}},
        {"objects[1].vertices": [[0, 0, 1], [2, 0, 0], [0, 2, 0]], "objects[0].class": "toy"},
        {"objects[1].uvs": [[0, 0], [1, 0], [0, 1]], "objects[0].transform.scale": 2},
        {"objects": [{"type": "group", "objects": [MESH]}]},
        {"camera": {"position": [0, 1, 5], "look_at": [0, 0, 0]}, "render.passes": ["depth"]},
        {"render.integrator.type": "photon", "render.exposure": "auto"},
        {"animation": {"frames": 2, "keyframes": [{"frame": 1, "set": {"objects[0].radius": 2}}]}},
    ]
    response = submit(api, *changes, base=base)
    assert response.status_code == 202, response.text
    assert response.headers["location"] == f"/v1/batches/{response.json()['id']}"
    for job, change in zip(response.json()["jobs"], changes, strict=True):
        stored = api.store.jobs.stored_spec(job).unpack()
        alone = StoredSpec(spec_of(parse(apply_overrides(base, change))).document, ()).unpack()
        assert stored == alone
        assert list(stored["scene"]["materials"]) == list(alone["scene"]["materials"])
    assert_problem(api.delete(f"/v1/assets/{new}"), 409)


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"materials.pant.color": 1}, "materials.pant.color"),
        ({"materials.paint.colour": 1}, "materials.paint.colour"),
        ({"render.samples": 0}, "render.samples"),
        ({"materials.paint.color": {"file": "a.png"}}, "materials.paint.color.file"),
        ({'assets["a.png"]': "0" * 64}, 'assets["a.png"]'),
    ],
)
def test_one_bad_variant_is_named_with_its_path_and_nothing_is_queued(shared, change, path):
    problem = assert_problem(submit(shared, {}, change, {}), 422)
    assert [(issue["variant"], issue["path"]) for issue in problem["errors"]] == [("v1", path)]
    assert "v1" in problem["detail"] and path in problem["detail"]
    assert shared.get("/v1/jobs").json()["items"] == shared.get("/v1/batches").json()["items"] == []


def test_errors_outside_the_variants_are_named_too(shared):
    assert error_paths(submit(shared, {}, base=scene(priority=200))) == ["base.priority"]
    assert error_paths(submit(shared, {}, base=[1])) == ["base"]
    assert error_paths(submit(shared)) == ["variants"]
    assert error_paths(submit(shared, variants=[{"name": "a"}, {"name": "a"}])) == [
        "variants[1].name"
    ]
    assert error_paths(submit(shared, {}, webhook="http://localhost/hook")) == ["webhook"]


def test_the_size_of_a_batch_is_limited(start):
    api = start(max_batch_parts=3)
    assert "RAYFARM_MAX_VARIANTS" in assert_problem(submit(api, *[{}] * 10_001), 422)["detail"]
    assert "RAYFARM_MAX_BATCH_PARTS" in assert_problem(submit(api, {}, {}), 422)["detail"]


def test_ten_thousand_variants_store_their_base_once(api, tmp_path):
    mesh = MESH | {"vertices": [[n / 7, n / 11, n / 13] for n in range(1000)]}
    changes = [{"render.seed": n} for n in range(10_000)]
    batch = submit(api, *changes, base=scene(objects=[mesh])).json()
    assert batch["total"] == len(set(batch["jobs"])) == 10_000
    assert (
        api.store.jobs.stored_spec(batch["jobs"][-1]).unpack()["scene"]["render"]["seed"] == 9_999
    )
    api.store.close()
    assert (tmp_path / "farm" / "rayfarm.db").stat().st_size < 10_000 * 1500


def test_a_retried_submit_makes_one_batch(api):
    first, second = (submit(api, {}, {}, headers={"Idempotency-Key": "k"}).json() for _ in "12")
    assert first == second and api.farm.woken == first["jobs"]


def test_a_batch_has_one_status_and_retries_only_what_failed(api):
    batch = submit(api, {}, {}, {}, name="shoes").json()
    route, (good, bad, late) = f"/v1/batches/{batch['id']}", batch["jobs"]
    api.farm.render(good)
    api.store.jobs.transition(bad, Status.FAILED, "bad texture")
    assert api.get(f"{route}?wait=0.01").json()["status"] == "running"
    assert api.post(f"{route}/pause").json()["status"] == "paused"
    assert api.post(f"{route}/resume").json()["counts"]["failed"] == 1
    ended = api.post(f"{route}/cancel").json()
    assert (ended["status"], ended["progress"]) == ("failed", 1) and ended["finished_at"]
    assert api.get(f"{route}?wait=1000").json() == ended
    api.farm.woken.clear()
    assert api.post(f"{route}/retry").json()["finished_at"] is None
    assert api.farm.woken == [bad]
    assert [api.job(job)["status"] for job in (good, bad, late)] == [
        "succeeded",
        "queued",
        "cancelled",
    ]
    assert api.get("/v1/jobs?batched=false").json()["items"] == []
    assert api.delete(route).status_code == 204
    assert_problem(api.get(route), 404)
    assert api.get("/v1/jobs").json()["items"] == []
