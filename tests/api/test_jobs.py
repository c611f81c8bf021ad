import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayfarm_service.farm import LiveStatus, TileInFlight
from rayfarm_service.store import Status
from support.api import assert_problem, error_paths, eventually


def names(api, **query):
    return [job["name"] for job in api.get("/v1/jobs", params=query).json()["items"]]


def test_paging_meets_each_job_once_while_others_come_and_go(api):
    jobs = [api.submit() for _ in range(5)]
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get("/v1/jobs", params={"limit": 2, "cursor": cursor}).json()
        seen += [job["id"] for job in page["items"]]
        api.delete(f"/v1/jobs/{seen[-1]}")
        api.submit()
        cursor = page["next_cursor"]
    assert seen == jobs[::-1]
    assert error_paths(api.get("/v1/jobs?cursor=x&limit=0")) == ["cursor", "limit"]


def test_jobs_are_found_by_status_name_and_id(api):
    api.rendered(name="Red shoe")
    hat = api.submit(name="Red hat")
    api.post(f"/v1/jobs/{api.submit(name='Blue hat')}/cancel")
    assert names(api, search="red", order="oldest") == ["Red shoe", "Red hat"]
    assert names(api, search=hat[:12]) == ["Red hat"]
    assert names(api, status=["cancelled", "succeeded"]) == ["Blue hat", "Red shoe"]


def test_a_poll_shows_what_is_live_and_then_what_is_stored(shared):
    job = shared.submit()
    shared.store.jobs.update(job, progress=0.1, stats={"triangles": 7})
    shared.farm.state[job] = LiveStatus(0.4, 12.5, frame=1, preview_version=3, stats={"paths": 9})
    shown = shared.job(job)
    assert (shown["progress"], shown["eta_seconds"], shown["waiting"]) == (0.4, 12.5, None)
    assert (shown["stats"]["triangles"], shown["stats"]["paths"]) == (7, 9)
    shared.farm.render(job)
    done = shared.job(job)
    assert (done["progress"], done["eta_seconds"], done["current_frame"]) == (1, 0, None)
    assert done["preview_version"] > shown["preview_version"]


@pytest.mark.parametrize("end", ["rendered", "deleted", "closing"])
def test_a_long_poll_answers_when_there_is_nothing_more_to_wait_for(start, end):
    api = start(over_tcp=True)
    job = api.submit()
    assert api.get(f"/v1/jobs/{job}?wait=0.05").json()["status"] == "queued"
    with ThreadPoolExecutor() as pool:
        held = pool.submit(api.get, f"/v1/jobs/{job}?wait=100000")
        eventually(lambda: api.app.state.rayfarm.notifier._subscriptions)
        assert not held.done()
        if end == "rendered":
            api.farm.render(job)
            assert held.result().json()["status"] == "succeeded"
        elif end == "deleted":
            api.store.job_repository.delete([job])
            assert_problem(held.result(), 404)
        else:
            api.app.state.closing.set()
            assert held.result().json()["status"] == "queued"
            assert_problem(api.get("/readyz"), 503)
    assert not api.app.state.rayfarm.notifier._subscriptions


def test_events_follow_a_job_to_its_end(start):
    api = start(over_tcp=True)
    job = api.submit()
    with api.sse(f"/v1/jobs/{job}/events") as source:
        events = ((event.event, json.loads(event.data)) for event in source)
        assert next(events)[1]["status"] == "queued"
        api.farm.state[job] = LiveStatus(0.5, frame=1, tiles=[TileInFlight(1, 0, 0, 4, 4, "ada")])
        tiles = next(data for kind, data in events if kind == "tiles")
        assert tiles == api.get(f"/v1/jobs/{job}/tiles").json()
        assert tiles["items"][0]["worker"] == "ada"
        assert next(events)[1]["progress"] == 0.5
        api.farm.render(job)
        assert list(events)[-1] == ("job", api.job(job))
    assert_problem(api.get("/v1/jobs/absent/events"), 404)


def test_control_is_stored_before_the_farm_is_woken_and_can_be_repeated(api):
    job = api.submit()
    api.farm.wake = lambda ids: seen.append(api.store.jobs.get(ids[0]).status)
    for action, status in [("pause", "paused"), ("resume", "queued"), ("cancel", "cancelled")]:
        seen = []
        answers = [api.post(f"/v1/jobs/{job}/{action}").json()["status"] for _ in range(2)]
        assert answers == seen == [status] * 2
    for action in ("pause", "resume", "finish"):
        assert "cancelled" in assert_problem(api.post(f"/v1/jobs/{job}/{action}"), 409)["detail"]


def test_a_failed_job_is_not_resumed_nor_a_finished_one_cancelled(shared):
    shared.store.jobs.transition(failed := shared.submit(), Status.FAILED, "bad file")
    assert_problem(shared.post(f"/v1/jobs/{failed}/resume"), 409)
    assert_problem(shared.post(f"/v1/jobs/{shared.rendered()}/cancel"), 409)


def test_finishing_a_paused_job_queues_it_again(shared):
    shared.post(f"/v1/jobs/{(job := shared.submit())}/pause")
    assert shared.post(f"/v1/jobs/{job}/finish").json()["status"] == "queued"
    assert shared.store.jobs.get(job).finish_now


def test_priority_can_be_changed(shared):
    job = shared.submit()
    assert shared.patch(f"/v1/jobs/{job}", json={"priority": 0}).json()["priority"] == 0
    assert error_paths(shared.patch(f"/v1/jobs/{job}", json={"prority": 1})) == ["prority"]


def test_the_log_is_read_on_from_a_cursor(shared):
    job = shared.submit()
    assert_problem(shared.get(f"/v1/jobs/{job}/report"), 409)
    shared.store.jobs.update(job, warnings=["No MTL file"], report={"triangles": 3})
    first = shared.get(f"/v1/jobs/{job}/logs").json()
    shared.farm.render(job)
    rest = shared.get(f"/v1/jobs/{job}/logs", params={"cursor": first["next_cursor"]}).json()
    assert [(line["level"], line["message"]) for line in first["items"]] == [
        ("info", "Submitted"),
        ("warning", "No MTL file"),
    ]
    assert [line["message"] for line in rest["items"]] == ["Running", "Succeeded"]
    assert shared.get(f"/v1/jobs/{job}/report").json() == {"triangles": 3}


def test_changes_since_a_cursor_miss_no_ending(api):
    first, second, _ = (api.submit() for _ in range(3))
    cursor = api.get("/v1/changes").json()["next_cursor"]
    api.farm.render(second)
    api.post(f"/v1/jobs/{first}/cancel")
    seen, more = [], True
    while more:
        page = api.get("/v1/changes", params={"cursor": cursor, "limit": 1}).json()
        seen += [(job["id"], job["status"]) for job in page["items"]]
        cursor, more = page["next_cursor"], page["more"]
    assert seen == [(second, "succeeded"), (first, "cancelled")]
    assert api.get(f"/v1/changes?cursor={cursor}").json()["next_cursor"] == cursor
