"""Counts, waiting reasons, and what is said of deleted jobs and revoked tokens."""

import time

import pytest

from support.api import assert_problem, bearer, scene

DAY = 86400


def test_counts_follow_every_filter_but_the_status(locked):
    ada, bob = locked.user("ada"), locked.user("bob")
    locked.rendered(ada, name="red chair")
    locked.submit(ada, name="blue chair")
    locked.submit(ada, name="table")
    locked.submit(bob, name="chair")

    def counts(headers=None, **filters):
        page = locked.get("/v1/jobs", params={"counts": True} | filters, headers=headers).json()
        return {status: count for status, count in page["counts"].items() if count}

    assert counts() == {"queued": 3, "succeeded": 1}
    assert counts(search="CHAIR", status="failed", limit=1) == {"queued": 2, "succeeded": 1}
    assert counts(search="chair", owner="ada") == {"queued": 1, "succeeded": 1}
    assert (counts(bob), counts(bob, owner="ada")) == ({"queued": 1}, {})
    assert locked.get("/v1/jobs").json()["counts"] is None


def test_a_queued_batch_says_why_it_waits(api):
    batch = api.post("/v1/batches", json={"base": scene(), "variants": [{"name": "a"}]}).json()
    assert api.get("/v1/batches").json()["items"][0]["waiting"] == "No worker has joined."
    api.farm.render(batch["jobs"][0])
    assert api.get(f"/v1/batches/{batch['id']}").json()["waiting"] is None


def test_only_its_owner_learns_that_a_job_was_deleted_and_only_for_90_days(locked):
    ada, bob = locked.user("ada"), locked.user("bob")
    deleted, expired = locked.submit(ada), locked.rendered(ada)
    retention = locked.app.state.rayfarm.retention
    locked.delete(f"/v1/jobs/{deleted}")
    retention.sweep(retention.job_expiry(locked.store.jobs.get(expired)) + 1)

    def problem(job, headers):
        return assert_problem(locked.get(f"/v1/jobs/{job}/image", headers=headers), 404)

    assert problem(deleted, ada)["code"] == problem(expired, ada)["code"] == "deleted"
    assert "expired" in problem(expired, ada)["detail"]
    assert "expired" not in problem(deleted, ada)["detail"]
    assert problem(deleted, bob) == problem("unknown", bob)
    retention.sweep(time.time() + 91 * DAY)
    assert problem(deleted, ada) == problem("unknown", ada)


def test_a_revoked_token_is_told_so(locked):
    token = locked.post("/v1/tokens", json={"owner": "ada"}).json()
    locked.delete(f"/v1/tokens/{token['id']}")
    for secret, reason in {token["token"]: "was revoked on", "wrong": "not valid"}.items():
        response = locked.get("/v1/farm", headers=bearer(secret))
        assert reason in assert_problem(response, 401)["detail"]


def test_without_a_worker_a_check_says_that_it_opened_nothing(api):
    model = {"objects": [{"type": "model", "file": "a.obj"}], "assets": {"a.obj": api.upload(b"?")}}
    assert api.post("/v1/checks", json=model).json()["scenes_opened"] == 0
    assert api.post("/v1/dependencies", json=model).json()["complete"] is False


@pytest.mark.parametrize("batch", [False, True])
def test_another_owner_s_asset_is_missing_to_a_check(locked, batch):
    assets = {"a.obj": locked.upload(b"secret", locked.user("ada"))}
    body, bob = {"objects": [{"type": "model", "file": "a.obj"}]}, locked.user("bob")
    if batch:
        body = {"base": {}, "variants": [{"name": "a", "set": body | {"assets": assets}}]}
    else:
        body |= {"assets": assets}
    assert_problem(locked.post("/v1/checks", json=body, headers=bob), 422)
    (item,) = locked.post("/v1/dependencies", json=body, headers=bob).json()["items"]
    assert (item["name"], item["asset"]) == ("a.obj", None)
