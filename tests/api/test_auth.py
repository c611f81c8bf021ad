import json
import logging
import re
from contextlib import closing
from http.client import HTTPConnection

import pytest
import structlog
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError
from starlette.responses import PlainTextResponse

from rayfarm_service.logs import configure_logging
from rayfarm_service.settings import Settings
from support.api import assert_problem, bearer, running_api, scene


def operations(api):
    described = api.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in described for method in described[path]]


PUBLIC_ROUTES = ["/healthz", "/readyz", "/v1/blender-addon"]


def test_every_route_but_the_public_ones_needs_a_token_and_the_join_token_is_none(locked):
    routes = operations(locked)
    del locked.headers["Authorization"]
    for headers in ({}, bearer("wrong"), bearer("join-secret"), {"Authorization": "admin-secret"}):
        answers = {
            path: locked.request(method, re.sub(r"{\w+}", "1", path), headers=headers).status_code
            for method, path in routes
        }
        joins = ["/v1/workers/join"] if headers == bearer("join-secret") else []
        assert [p for p in answers if answers[p] != 401] == [*joins, *PUBLIC_ROUTES]
    assert locked.get("/v1/jobs").headers["www-authenticate"] == "Bearer"
    assert locked.get("/v1/schema").json()["properties"]["render"]


def test_a_new_route_outside_v1_is_private(locked):
    locked.app.add_route("/usage", lambda _: PlainTextResponse("every owner's"))
    assert locked.get("/usage").text == "every owner's"
    del locked.headers["Authorization"]
    assert_problem(locked.get("/usage"), 401)
    for path in ("/", "/docs", "/static/icon.svg"):
        assert locked.get(path).status_code == 200


def test_only_the_join_token_admits_a_worker(locked):
    for headers in ({}, locked.user("ann")):
        assert_problem(locked.get("/v1/workers/join", headers=headers), 401)
    assert locked.get("/v1/workers/join", headers=bearer("join-secret")).json()["address"]
    locked.farm.cluster = None
    assert_problem(locked.get("/v1/workers/join", headers=bearer("join-secret")), 503)


def test_a_farm_with_no_token_still_admits_no_worker_without_the_join_token(api):
    assert_problem(api.get("/v1/workers/join", headers={"Authorization": "Bearer"}), 401)


def test_knowing_another_owners_id_or_hash_gives_nothing(locked):
    ann, bob, key = locked.user("ann"), locked.user("bob"), {"Idempotency-Key": "k"}
    sha256 = locked.upload(b"model", ann)
    job = locked.rendered(ann | key, assets={"a.ply": sha256})
    body = {"base": scene(), "variants": [{"name": "a"}]}
    batch = locked.post("/v1/batches", json=body, headers=ann).json()["id"]
    theirs = {"/v1/jobs/{id}": job, "/v1/batches/{id}": batch, "/v1/assets/{sha256}": sha256}
    tried = 0
    for method, path in operations(locked):
        for prefix, name in theirs.items():
            if path.startswith(prefix) and method != "PUT":
                url = re.sub(r"{\w+}", name, path.replace("{frame}", "1"))
                assert locked.request(method, url, headers=bob).status_code == 404, path
                tried += 1
    assert tried > 25
    lists = ("jobs", "jobs?owner=ann", f"jobs?batch={batch}", "batches", "changes", "assets")
    assert not any(locked.get(f"/v1/{name}", headers=bob).json()["items"] for name in lists)
    assert_problem(locked.post("/v1/jobs", json=scene(assets={"a.ply": sha256}), headers=bob), 422)
    assert locked.submit(bob | key) != job
    assert {job["owner"] for job in locked.get("/v1/jobs").json()["items"]} == {"ann", "bob"}


def test_only_the_administrator_manages_tokens_and_workers(locked):
    ann = locked.user("ann")
    [token] = locked.get("/v1/tokens").json()["items"]
    assert token.keys() == {"id", "owner", "created_at"}
    for route in (
        "GET tokens",
        "POST tokens",
        f"DELETE tokens/{token['id']}",
        "POST workers/ada/drain",
    ):
        method, path = route.split()
        assert_problem(locked.request(method, f"/v1/{path}", headers=ann), 403)
    assert "secret.glb" not in locked.get("/v1/workers", headers=ann).text
    assert "secret.glb" in locked.get("/v1/workers").text
    assert locked.post("/v1/workers/ada/drain").json()["status"] == "draining"
    assert locked.post("/v1/workers/ada/resume").json()["status"] == "ready"
    assert_problem(locked.post("/v1/workers/absent/drain"), 404)
    assert_problem(locked.post("/v1/tokens", json={"owner": "Admin"}), 422)
    assert locked.get("/v1/farm", headers=ann).json()["owner"] == "ann"
    locked.delete(f"/v1/tokens/{token['id']}")
    assert_problem(locked.get("/v1/farm", headers=ann), 401)


def test_forgetting_the_token_at_a_restart_opens_nothing(tmp_path):
    with running_api(tmp_path) as api:
        assert_problem(api.post("/v1/tokens", json={"owner": "ann"}), 409)
    with running_api(tmp_path, token="admin-secret") as api:
        ann = api.user("ann")
    with running_api(tmp_path) as api:
        assert_problem(api.get("/v1/jobs"), 401)
        assert api.get("/v1/jobs", headers=ann).status_code == 200


def test_a_farm_with_no_token_cannot_be_driven_by_a_web_page(start):
    api = start(allowed_hosts="Farm.test")
    for headers in (
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example:8000"},
        {"Host": "127.0.0.1.evil.example"},
        {"Host": "[::1"},
        {"Origin": "https://evil.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ):
        assert_problem(api.post("/v1/jobs", json=scene(), headers=headers), 403)
    assert api.farm.woken == []
    for host in ("LocalHost:8000", "127.0.0.1:9", "[::1]:8000", "farm.test"):
        api.submit({"Host": host, "Origin": f"http://{host}"})


def test_a_farm_with_a_token_answers_to_any_name(locked):
    assert locked.get("/v1/jobs", headers={"Host": "farm.example"}).status_code == 200


def test_settings_come_from_variables_and_refuse_a_public_host_without_a_token(monkeypatch):
    monkeypatch.setenv("RAYFARM_TOKEN", "")
    monkeypatch.setenv("RAYFARM_PORT", "9000")
    monkeypatch.setenv("RAYFARM_WEBHOOK_NETWORKS", "10.0.0.0/8, 127.0.0.1")
    assert Settings().port == 9000 and len(Settings().webhook_networks) == 2
    with pytest.raises(ValidationError, match="needs a token"):
        Settings(host="0.0.0.0")
    with pytest.raises(ValidationError, match="must differ") as error:
        Settings(token="hush", join_token="hush")
    assert "hush" not in str(error.value)


def test_even_unknown_routes_and_crashes_are_problem_documents(start):
    api = start(over_tcp=True)
    assert_problem(api.get("/v1/nothing"), 404)
    assert_problem(api.put("/v1/jobs"), 405)
    api.farm.workers = lambda: {}["internal detail"]
    assert "internal detail" not in assert_problem(api.get("/v1/workers"), 500)["detail"]


def test_metrics_count_jobs_workers_and_requests(api):
    api.job(api.rendered())
    families = text_string_to_metric_families(api.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["rayfarm_jobs", "succeeded"] == 1
    assert values["rayfarm_worker_cores", "ada"] == 4
    assert values["rayfarm_http_request_seconds_count", "GET", "/v1/jobs/{id}", "200"] == 1


def test_an_owners_metrics_count_no_other_owners_work(locked):
    def scrape(headers):
        families = text_string_to_metric_families(locked.get("/metrics", headers=headers).text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    def metrics():
        yield GaugeMetricFamily("rayfarm_held", "", 0)
        yield GaugeMetricFamily("rayfarm_cores_wanted", "", len(locked.farm.woken))

    ann, bob, locked.farm.metrics = locked.user("ann"), locked.user("bob"), metrics
    locked.submit(ann)
    before = scrape(ann)
    locked.submit(bob)
    locked.rendered(bob)
    assert scrape(ann) == before
    assert (before["rayfarm_jobs", "queued"], before["rayfarm_held",]) == (1, 0)
    everything = scrape(None)
    assert (everything["rayfarm_jobs", "queued"], everything["rayfarm_cores_wanted",]) == (2, 3)


def test_the_log_is_json_and_holds_no_secret(locked, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    configure_logging(locked.app.state.rayfarm.settings)
    try:
        ann = locked.user("ann")
        locked.submit(ann, webhook="https://shop.example/hook-secret")
        logging.getLogger("library").error("admin-secret, postgresql://farm:db-secret@db/farm")
    finally:
        structlog.reset_defaults()
    text = capsys.readouterr().err
    lines = [json.loads(line) for line in text.splitlines()]
    assert (lines[1]["path"], lines[1]["owner"], lines[2]["level"]) == ("/v1/jobs", "ann", "error")
    assert "-secret" not in text and ann["Authorization"].split()[1] not in text


@pytest.mark.parametrize(("token", "status"), [("wrong", 401), ("admin-secret", 413)])
def test_an_error_reaches_a_client_that_sends_everything_before_it_reads(start, token, status):
    url = start(over_tcp=True, token="admin-secret", max_body_bytes=1000).base_url
    with closing(HTTPConnection(url.host, url.port)) as connection:
        headers = bearer(token) | {"Connection": "close"}
        connection.request("POST", "/v1/jobs", bytes(32 << 20), headers)
        assert json.load(connection.getresponse())["status"] == status
