"""What `after`, `retry` and a rerun of some frames accept. tests/farm renders them."""

from rayfarm_service.store import Status
from support.api import assert_problem, error_paths, scene


def test_after_names_only_jobs_that_the_caller_can_wait_for(locked):
    ann, bo = locked.user("ann"), locked.user("bo")
    own, cancelled, other = locked.submit(ann), locked.submit(ann), locked.submit(bo)
    locked.post(f"/v1/jobs/{cancelled}/cancel")
    for bad in cancelled, other, "nonsense":
        for route in "/v1/jobs", "/v1/jobs?dry_run=true":
            response = locked.post(route, json=scene(after=[own, bad]), headers=ann)
            assert error_paths(response) == ["after[1]"]
    job = locked.submit(ann, after=[own[:8], own])
    assert locked.job(job)["after"] == [own]
    assert own in locked.job(job)["waiting"]
    locked.delete(f"/v1/jobs/{own}")
    assert locked.job(job)["error"] == f"job {own}, which it waited for, was deleted"


def test_a_batch_waits_as_a_whole(api):
    first = api.submit()
    body = {"base": scene(after=[first]), "variants": [{"name": "a"}, {"name": "b"}]}
    batch = api.post("/v1/batches", json=body).json()
    assert first in batch["waiting"]
    refusal = api.post("/v1/jobs", json=scene(after=[batch["id"]]))
    assert "the id of a batch" in assert_problem(refusal, 422)["detail"]


def test_only_a_failed_job_is_retried(api):
    job = api.submit()
    api.store.jobs.transition(job, Status.FAILED, "no")
    for _ in range(2):
        answer = api.post(f"/v1/jobs/{job}/retry").json()
        assert (answer["id"], answer["status"], answer["error"]) == (job, "queued", None)
    api.post(f"/v1/jobs/{job}/cancel")
    assert "rerun" in assert_problem(api.post(f"/v1/jobs/{job}/retry"), 409)["detail"]


def test_a_rerun_of_some_frames_must_fit_the_others(api):
    job = api.submit(animation={"frames": 3})
    route = f"/v1/jobs/{job}/rerun"
    assert_problem(api.post(route, json={"frames": [2]}), 409)
    api.farm.render(job, [1, 2])
    api.post(f"/v1/jobs/{job}/cancel")
    assert error_paths(api.post(route, json={"frames": [4]})) == ["frames[0]"]
    wider = {"frames": [2], "set": {"render.width": 99}}
    assert error_paths(api.post(route, json=wider)) == ["set"]
    rerun = api.post(route, json={"frames": [2]}).json()
    assert (rerun["frames_done"], rerun["rerun_of"], rerun["parent"]) == (1, job, None)


def test_an_administrators_rerun_shows_its_owner_no_other_owners_job(locked):
    own, other = locked.submit(locked.user("ann")), locked.submit(locked.user("bo"))
    response = locked.post(f"/v1/jobs/{own}/rerun", json={"set": {"after": [other]}})
    assert error_paths(response) == ["after[0]"]
