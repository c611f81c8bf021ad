import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayfarm_core.examples import example_files
from rayfarm_core.plan.stages import denoiser
from rayfarm_core.scene import parse
from rayfarm_service.api.routes import submit
from rayfarm_service.store import Status
from support.api import assert_problem, error_paths, scene


def test_a_job_is_accepted_queued_and_announced(api):
    response = api.post("/v1/jobs", json=scene(name="ball ❤", priority=70))
    job = response.json()
    assert (response.status_code, response.headers["location"]) == (202, f"/v1/jobs/{job['id']}")
    assert (job["name"], job["status"], job["priority"]) == ("ball ❤", "queued", 70)
    assert (job["progress"], job["error"], job["warnings"]) == (0, None, [])
    assert job["waiting"] == "No worker has joined."
    assert {"triangles", "paths", "load_seconds", "render_seconds"} < job["stats"].keys()
    assert api.farm.woken == [job["id"]]


def test_the_stored_scene_has_every_default_and_can_be_sent_again(shared):
    stored = shared.get(f"/v1/jobs/{shared.submit(name='n')}/scene").json()
    assert stored["render"]["integrator"]["max_bounces"] == 12
    again = shared.post("/v1/jobs", json=stored).json()["id"]
    assert shared.get(f"/v1/jobs/{again}/scene").json() == stored


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("headers", [{}, {"content-type": "application/x-www-form-urlencoded"}])
def test_a_body_is_read_as_people_send_it(shared, encoding, headers):
    text = json.dumps(scene(name="été"), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    response = shared.post("/v1/jobs", content=text.encode(encoding), headers=headers)
    assert response.json()["name"] == "été"


TRIANGLE = {"type": "mesh", "vertices": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], "faces": [[0, 1, 2]]}


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"render": {"sampels": 4}}, "render.sampels"),
        ({"objects": [{"type": "sphere", "material": "pant"}]}, "objects[0].material"),
        ({"objects": [{"type": "sphere", "radius": float("nan")}]}, "objects[0].radius"),
        ({"objects": [TRIANGLE | {"faces": [[0, 1, 3]]}]}, "objects[0].faces[0]"),
        ({"objects": [{"type": "model", "file": "a.ply"}]}, "objects[0].file"),
        ({"assets": {"a.ply": "0" * 64}}, 'assets["a.ply"]'),
        ({"priority": 101}, "priority"),
        ({"name": "\ud800"}, "name"),
        ({"webhook": "ftp://shop.example"}, "webhook"),
    ],
)
def test_an_error_is_refused_at_its_path_and_queues_nothing(shared, change, path):
    before = shared.store.job_repository.counts(None)
    assert error_paths(shared.post("/v1/jobs", content=json.dumps(scene(**change))))[0].startswith(
        path
    )
    assert shared.store.job_repository.counts(None) == before


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "no body"),
        (b"[]", "JSON object"),
        (b'{\n"name": }', "line 2, column 9"),
        (b'{"name": "a", "name": "b"}', "twice"),
        (b'{"name": "\xe9"}', "UTF-8"),
        (b"[" * 100_000, "RAYFARM_MAX_NESTING"),
        (b'"' + b'\\"' * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_is_no_scene_is_told_why(shared, body, cause):
    assert cause in assert_problem(shared.post("/v1/jobs", content=body), 422)["detail"]


def test_brackets_in_a_name_are_not_nesting(shared):
    assert shared.job(shared.submit(name='\\"' + "[{" * 200))["status"] == "queued"


def test_denoising_without_its_extra_is_refused_with_the_install_command(shared, monkeypatch):
    monkeypatch.setattr(denoiser, "denoiser_is_installed", lambda: False)
    response = shared.post("/v1/jobs", json=scene(render={"denoise": True}))
    assert "rayfarm[denoise]" in assert_problem(response, 422)["detail"]


@pytest.mark.parametrize(
    ("limit", "value", "change", "status"),
    [
        ("max_pixels", 95, {}, 422),
        ("max_samples", 3, {}, 422),
        ("max_frames", 2, {"animation": {"frames": 3}}, 422),
        ("max_triangles", 1, {"objects": [TRIANGLE] * 2}, 422),
        ("max_json_parts", 5, {}, 422),
        ("max_nesting", 2, {}, 422),
        ("max_body_bytes", 100, {}, 413),
        ("max_stored_bytes", 1000, {}, 413),
    ],
)
def test_a_limit_is_named_when_it_is_passed(start, limit, value, change, status):
    response = start(**{limit: value}).post("/v1/jobs", json=scene(**change))
    assert f"RAYFARM_{limit.upper()}" in assert_problem(response, status)["detail"]


def test_queued_jobs_count_against_the_stored_bytes(start):
    api = start(max_stored_bytes=4000)
    job = api.submit()
    assert_problem(api.post("/v1/jobs", json=scene()), 413)
    api.post(f"/v1/jobs/{job}/cancel")
    assert api.submit()


def test_concurrent_jobs_and_uploads_cannot_pass_the_quota_together(start, monkeypatch):
    api = start(over_tcp=True, max_stored_bytes=4000)
    real = api.store.job_repository.stored_bytes

    def slow_sum(owner):
        total = real(owner)
        time.sleep(0.05)
        return total

    def submit_job(_):
        return api.post("/v1/jobs", json=scene()).status_code

    def upload(number):
        data = bytes([number]) * 3000
        return api.put(f"/v1/assets/{hashlib.sha256(data).hexdigest()}", content=data).status_code

    monkeypatch.setattr(api.store.job_repository, "stored_bytes", slow_sum)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(submit_job, range(4))) == [202, 413, 413, 413]
        api.delete(f"/v1/jobs/{api.farm.woken[0]}")
        assert sorted(pool.map(upload, range(4))) == [201, 413, 413, 413]
    assert len(api.store.blobs.keys("assets")) == 1


def test_retrying_a_batch_keeps_to_the_quota(start):
    api = start(max_stored_bytes=4000)
    batch = api.post("/v1/batches", json={"base": scene(), "variants": [{"name": "a"}]}).json()
    api.store.jobs.transition(batch["jobs"][0], Status.FAILED, "bad file")
    other = api.submit()
    assert_problem(api.post(f"/v1/batches/{batch['id']}/retry"), 413)
    api.delete(f"/v1/jobs/{other}")
    assert api.post(f"/v1/batches/{batch['id']}/retry").json()["status"] == "queued"


def test_a_full_queue_says_when_to_retry_and_still_answers_a_repeat(start):
    api, key = start(max_queued_jobs=1), {"Idempotency-Key": "k"}
    job = api.submit(key)
    full = api.post("/v1/jobs", json=scene())
    assert "RAYFARM_MAX_QUEUED_JOBS" in assert_problem(full, 429)["detail"]
    assert int(full.headers["retry-after"]) > 0
    assert api.submit(key) == job
    api.farm.render(job)
    assert api.submit() != job


def test_concurrent_retries_with_one_key_make_one_job(start):
    api, key = start(over_tcp=True), {"Idempotency-Key": "order-17"}
    with ThreadPoolExecutor(12) as pool:
        jobs = set(pool.map(lambda _: api.submit(key), range(12)))
    assert list(jobs) == [job["id"] for job in api.get("/v1/jobs").json()["items"]]
    assert api.farm.woken == list(jobs)
    other = api.post("/v1/jobs", json=scene(name="other"), headers=key)
    assert "Idempotency-Key" in assert_problem(other, 422)["detail"]


def test_a_dry_run_validates_and_queues_nothing(api):
    assert api.post("/v1/jobs?dry_run=true", json=scene()).status_code == 204
    assert error_paths(api.post("/v1/jobs?dry_run=true", json=scene(priority=-1))) == ["priority"]
    assert api.farm.woken == []


def test_running_again_keeps_the_scene_but_for_what_is_set(shared):
    first = shared.submit(name="ball", priority=9, render={"seed": 5})
    job = shared.post(f"/v1/jobs/{first}/rerun", json={"set": {"render.width": 20}}).json()
    assert (job["name"], job["priority"], job["width"], job["parent"]) == ("ball", 9, 20, None)
    assert shared.store.jobs.stored_spec(job["id"]).unpack()["scene"]["render"]["seed"] == 5
    assert shared.post(f"/v1/jobs/{first}/rerun").status_code == 202


def test_extending_makes_a_child_with_more_samples(shared):
    parent = shared.submit(time_limit=5)
    assert_problem(shared.post(f"/v1/jobs/{parent}/extend", json={"samples": 16}), 409)
    shared.farm.render(parent)
    for samples in (3, 4):
        assert error_paths(shared.post(f"/v1/jobs/{parent}/extend", json={"samples": samples})) == [
            "samples"
        ]
    job = shared.post(f"/v1/jobs/{parent}/extend", json={"samples": 16}).json()
    assert (job["parent"], job["samples"], job["time_limit"]) == (parent, 16, None)
    assert shared.store.jobs.stored_spec(job["id"]).unpack()["scene"]["render"]["samples"] == 16


def test_extending_chosen_frames_copies_the_others(shared):
    parent = shared.rendered(animation={"frames": 3})
    route = f"/v1/jobs/{parent}/extend"
    assert error_paths(shared.post(route, json={"samples": 8, "frames": [2, 4]})) == ["frames[1]"]
    before = shared.get(f"/v1/jobs/{parent}/image?frame=3&format=exr").content
    job = shared.post(route, json={"samples": 8, "frames": [2]}).json()["id"]
    shared.delete(f"/v1/jobs/{parent}")
    shared.farm.render(job)
    assert [f["samples"] for f in shared.get(f"/v1/jobs/{job}/frames").json()["items"]] == [4, 8, 4]
    assert shared.get(f"/v1/jobs/{job}/image?frame=3&format=exr").content == before


def test_extending_across_renderer_versions_is_a_conflict(shared, monkeypatch):
    parent = shared.rendered()
    monkeypatch.setattr(submit, "renderer_version", lambda: "9.9")
    detail = assert_problem(shared.post(f"/v1/jobs/{parent}/extend", json={"samples": 8}), 409)[
        "detail"
    ]
    assert "9.9" in detail and shared.job(parent)["renderer_version"] in detail


def test_every_example_is_queued_by_one_call(api):
    listed = [example["id"] for example in api.get("/v1/examples").json()["items"]]
    assert listed == list(example_files()) and "cornell" in listed
    for key in listed:
        job = api.post(f"/v1/examples/{key}/jobs", json={"set": {"render.width": 32}}).json()
        assert (job["status"], job["width"]) == (Status.QUEUED, 32)
        example = parse(api.get(f"/v1/examples/{key}").json())
        assert api.store.jobs.stored_spec(job["id"]).unpack()["assets"] == example.assets
    assert_problem(api.post("/v1/examples/absent/jobs"), 404)
