"""GET /v1/usage, and budgets."""

import csv
import io
from concurrent.futures import Future

import pytest

from rayfarm_core.estimation.totals import Cost
from rayfarm_service.farm import Backlog
from rayfarm_service.store.usage import add_usage
from support.api import assert_problem, error_paths, scene


def test_an_owner_sees_only_their_own_usage_and_budget(locked):
    ann, bo = locked.user("ann"), locked.user("bo")
    for headers in ann, bo:
        locked.store.jobs.update(locked.rendered(headers), stats={"cpu_seconds": 1800})
    assert locked.put("/v1/budgets/bo", json={"cpu_hours": 2}).json()["used_cpu_hours"] == 0.5
    (own,) = locked.get("/v1/usage", headers=ann).json()["items"]
    assert own == {"owner": "ann", "day": own["day"], "cpu_seconds": 1800, "frames": 1}
    assert len(locked.get(f"/v1/usage?since={own['day']}&until={own['day']}").json()["items"]) == 2
    for route in "usage?owner=bo", "usage?until=2000-01-01", "budgets":
        assert locked.get(f"/v1/{route}", headers=ann).json() == {"items": []}
    assert "bo" not in locked.get("/v1/usage?format=csv", headers=ann).text
    assert_problem(locked.put("/v1/budgets/bo", json={"cpu_hours": 9}, headers=bo), 403)
    assert_problem(locked.delete("/v1/budgets/bo", headers=bo), 403)
    assert (
        "ann, bo"
        in assert_problem(locked.put("/v1/budgets/Bo", json={"cpu_hours": 1}), 404)["detail"]
    )
    assert error_paths(locked.put("/v1/budgets/bo", json={"cpu_hours": -1})) == ["cpu_hours"]
    assert error_paths(locked.get("/v1/usage?since=2025-02-01&until=2025-01-01")) == ["until"]


def test_a_time_stands_for_its_day_in_utc(api):
    api.rendered()
    (day,) = (each["day"] for each in api.get("/v1/usage").json()["items"])

    def count(**query):
        return len(api.get("/v1/usage", params=query).json()["items"])

    assert count(since=f"{day}T23:59:00Z", until=f"{day}T00:00:01Z") == 1
    assert count(since=f"{day}T23:00:00-02:00") == 0
    assert count(since="0001-01-01T00:00+05:00", until="9999-12-31T23:00-05:00") == 1
    for text in "7d", "2025-02-30", "86400", "":
        assert (
            "like 2025-03-31" in assert_problem(api.get(f"/v1/usage?since={text}"), 422)["detail"]
        )


@pytest.mark.parametrize(
    ("names", "prefix"),
    [
        (["=1+1", "@ann", "-2", "007", "1e5", "3-4", "TRUE", "March 1", "1-Dec", "9 pm"], "'"),
        (['Zoë, "Z"', "3d team", "may", "marketing", "maya3", "ann@shop.example"], ""),
    ],
)
def test_names_stay_text_in_a_spreadsheet(api, names, prefix):
    with api.store.database.write() as connection:
        for name in names:
            add_usage(connection, name, cpu_seconds=0.5)
    text = api.get("/v1/usage?format=csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["owner"] for row in rows] == [prefix + name for name in sorted(names)]
    assert (rows[0]["cpu_seconds"], rows[0]["frames"]) == ("0.5", "0")


def test_a_job_that_would_be_held_has_no_finishing_time(locked, monkeypatch):
    ann, reply = locked.user("ann"), Future()
    reply.set_result([Cost(cpu_seconds=3600, load_seconds=0, memory_bytes=1, stored_bytes=1)])
    monkeypatch.setattr(locked.farm, "estimate", lambda *_, total: reply, raising=False)
    monkeypatch.setattr(locked.farm, "backlog", lambda: Backlog(8, {}, slowdown=2), raising=False)

    def eta(**options):
        answer = locked.post("/v1/estimates", json=scene(**options), headers=ann)
        return answer.json()["eta_seconds"]

    assert eta(after=[locked.rendered(ann)]) == 900
    assert eta(after=[locked.submit(ann)[:8]]) is None
    for cpu_hours, expected in (2, 900), (0.5, None):
        locked.put("/v1/budgets/ann", json={"cpu_hours": cpu_hours})
        assert eta() == expected
