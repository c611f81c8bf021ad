"""Jobs that wait for others or for a budget, and frames that are rendered again."""

import pytest

from support.farm import wait_for
from support.farm_scenes import ENDLESS, scene
from support.thread_farm import ThreadFarm


@pytest.fixture
def small(tmp_path):
    with ThreadFarm(tmp_path) as farm:
        yield farm


def used(farm, key):
    return sum(each[key] for each in farm.get("/v1/usage")["items"])


def test_a_job_starts_only_after_the_other_has_succeeded(small):
    first = small.submit(scene(samples=ENDLESS))
    second = small.submit(scene(), after=[first], priority=100)
    wait_for(lambda: small.job(first)["progress"] > 0, "progress")
    assert small.job(second)["started_at"] is None
    small.act(first, "finish")
    assert small.finish(second)["started_at"] > small.job(first)["finished_at"]


def test_a_budget_holds_a_running_job_until_it_is_raised(small):
    small.http.put("/v1/budgets/admin", json={"cpu_hours": 1e-7}).raise_for_status()
    job = small.submit(scene(samples=ENDLESS))
    wait_for(lambda: "budget" in (small.job(job)["waiting"] or ""), "a hold")
    wait_for(lambda: not any(each["busy"] for each in small.machines().values()), "idle cores")
    queued = small.submit(scene())
    assert "monthly budget" in small.job(queued)["waiting"]
    small.act(job, "cancel")
    wait_for(lambda: not list(small.settings.data_dir.glob("work/*")), "the clean-up")
    assert small.job(queued)["started_at"] is None
    small.http.put("/v1/budgets/admin", json={"cpu_hours": 1}).raise_for_status()
    small.finish(queued)
    spent = sum(small.job(each)["stats"]["cpu_seconds"] for each in (job, queued))
    assert used(small, "cpu_seconds") == pytest.approx(spent)


def test_a_rerun_renders_one_frame_and_takes_the_others(small):
    def rerun(**body):
        return small.finish(small.http.post(f"/v1/jobs/{first}/rerun", json=body).json()["id"])

    def images(job):
        return [small.image(job, frame=number) for number in (1, 2, 3)]

    first = small.finish(small.submit(scene(frames=3)))["id"]
    change = {"environment": {"color": 0.125}}
    patched, whole = rerun(frames=[2], set=change), rerun(set=change)
    before, changed = images(first), images(whole["id"])
    small.http.delete(f"/v1/jobs/{first}")
    assert images(patched["id"]) == [before[0], changed[1], before[2]] != before
    assert patched["stats"]["inherited_paths"] == patched["stats"]["paths"] * 2 // 3
    assert used(small, "frames") == 7
    route = f"/v1/jobs/{patched['id']}"
    assert small.get(f"{route}/frames/3")["taken_from"] == first
    assert small.http.post(f"{route}/extend", json={"samples": 8}).status_code == 409
    small.finish(
        small.http.post(f"{route}/extend", json={"samples": 8, "frames": [2]}).json()["id"]
    )
