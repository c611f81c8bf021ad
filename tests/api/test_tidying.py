"""Ids by prefix, filters by age, deleting many at once, and unknown query parameters."""

import time
from types import SimpleNamespace

import pytest

from rayfarm_service.store import Status, job_repository, records
from support.api import assert_problem, error_paths, scene


def ids_of(response):
    assert response.status_code == 200, response.text
    return response.json().get("ids", [item["id"] for item in response.json().get("items", ())])


def submitted_on(api, monkeypatch, seconds):
    with monkeypatch.context() as patch:
        patch.setattr(job_repository, "time", SimpleNamespace(time=lambda: seconds))
        return api.submit()


def test_the_start_of_an_id_finds_only_what_the_caller_may_see(locked, monkeypatch):
    ann, bo = locked.user("ann"), locked.user("bo")

    def submit(headers, prefix):
        with monkeypatch.context() as patch:
            token_hex = records.secrets.token_hex
            fake = SimpleNamespace(token_hex=lambda _: prefix + token_hex(10)[len(prefix) :])
            patch.setattr(records, "secrets", fake)
            return locked.submit(headers)

    first, second, other = submit(ann, "abcd1"), submit(ann, "abcd2"), submit(bo, "abcd1")
    assert locked.get("/v1/jobs/ABCD1", headers=ann).json()["id"] == first
    assert locked.get("/v1/jobs/abcd", headers=bo).json()["id"] == other
    detail = assert_problem(locked.delete("/v1/jobs/abcd", headers=ann), 409)["detail"]
    assert first in detail and second in detail and other not in detail
    assert "4 digits" in assert_problem(locked.get("/v1/jobs/abc", headers=bo), 404)["detail"]
    assert locked.delete("/v1/jobs/abcd2", headers=ann).status_code == 204
    assert assert_problem(locked.get("/v1/jobs/abcd2", headers=ann), 404)["code"] == "deleted"
    assert "code" not in assert_problem(locked.get("/v1/jobs/abcd2", headers=bo), 404)


def test_the_start_of_a_batchs_id(api):
    batch = api.post("/v1/batches", json={"base": scene(), "variants": [{"name": "a"}]}).json()
    assert api.get(f"/v1/batches/{batch['id'][:8]}").json()["id"] == batch["id"]
    assert ids_of(api.get(f"/v1/jobs?batch={batch['id'][:8]}")) == batch["jobs"]
    assert ids_of(api.get(f"/v1/changes?batch={batch['id'][:8]}")) == batch["jobs"]


@pytest.mark.parametrize("name", ["owner", "search", "batch"])
def test_an_empty_filter_deletes_nothing(api, name):
    job = api.submit()
    assert error_paths(api.delete(f"/v1/jobs?status=queued&{name}=")) == [name]
    assert ids_of(api.get("/v1/jobs")) == [job]


def test_jobs_are_chosen_by_day_or_time(api, monkeypatch):
    first, second = (submitted_on(api, monkeypatch, seconds) for seconds in (86_399, 86_400))
    assert ids_of(api.get("/v1/jobs?until=1970-01-01")) == [first]
    assert ids_of(api.get("/v1/jobs?since=1970-01-02&until=1970-01-02")) == [second]
    late = api.get("/v1/jobs", params={"since": "1970-01-02T01:00+01:00", "counts": True})
    assert (ids_of(late), late.json()["counts"]["queued"]) == ([second], 1)
    assert error_paths(api.get("/v1/jobs?since=01/02/1970")) == ["since"]


def test_deleting_by_filter_spares_unfinished_jobs_unless_their_status_is_named(api, monkeypatch):
    done, failed, queued = (submitted_on(api, monkeypatch, time.time() - 1e6) for _ in range(3))
    api.farm.render(done)
    api.store.jobs.transition(failed, Status.FAILED, "no")
    recent, until = api.rendered(), time.strftime("%F", time.gmtime(time.time() - 2e5))
    assert_problem(api.delete("/v1/jobs?search="), 422)
    assert error_paths(api.delete(f"/v1/jobs?until={until}&dryrun=1")) == ["dryrun"]
    dry = api.delete(f"/v1/jobs?until={until}&dry_run=true").json()
    assert (dry["ids"], dry["stored_bytes"]) == (
        [failed, done],
        api.store.jobs.get(done).stored_bytes,
    )
    assert len(ids_of(api.get("/v1/jobs"))) == 4
    assert api.delete(f"/v1/jobs?until={until}").json() == dry | {"dry_run": False}
    assert ids_of(api.delete("/v1/jobs?status=queued")) == [queued]
    assert ids_of(api.get("/v1/jobs")) == [recent]


def test_an_owner_deletes_only_their_own(locked):
    ann, bo = locked.user("ann"), locked.user("bo")
    own, _ = locked.rendered(ann), locked.rendered(bo)
    assert ids_of(locked.delete("/v1/jobs?owner=bo", headers=ann)) == []
    assert ids_of(locked.delete("/v1/jobs?status=succeeded", headers=ann)) == [own]


def test_unused_assets_are_deleted(api):
    used, unused = api.upload(b"used"), api.upload(b"unused")
    api.rendered(assets={"a.bin": used})
    assert error_paths(api.delete("/v1/assets")) == ["unused"]
    assert ids_of(api.delete("/v1/assets?unused=true&until=2000-01-01")) == []
    assert ids_of(api.delete("/v1/assets?unused=true&dry_run=true")) == [unused]
    assert api.delete("/v1/assets?unused=true").json()["stored_bytes"] == 6
    left = api.get("/v1/assets").json()["items"]
    assert [(each["sha256"], each["in_use"]) for each in left] == [(used, True)]


@pytest.mark.parametrize("method", ["get", "post", "put", "patch", "delete"])
def test_every_route_refuses_an_unknown_query_parameter(shared, method):
    paths = shared.get("/openapi.json").json()["paths"]
    routes = [path for path in paths if method in paths[path] and path != "/v1/workers/join"]
    assert routes
    for path in routes:
        url = path.replace("{", "").replace("}", "")
        assert error_paths(shared.request(method, f"{url}?colour=1")) == ["colour"], path


def test_a_misspelt_parameter_gets_a_suggestion_and_a_cache_buster_passes(shared):
    assert "did you mean 'status'" in shared.get("/v1/jobs?stauts=failed").json()["detail"]
    assert shared.get("/v1/jobs?_=1712").status_code == 200


def test_only_a_list_takes_several_values(api):
    job = api.submit()
    query = "/v1/jobs?status=queued&status=failed&dry_run=true"
    assert error_paths(api.delete(f"{query}&dry_run=false")) == ["dry_run"]
    assert ids_of(api.delete(f"{query}&dry_run=true")) == [job]
