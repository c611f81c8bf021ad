import hashlib
import socket
import time
from datetime import datetime, timedelta

from rayfarm_service.settings import DAY
from rayfarm_service.store import asset_key
from support.api import assert_problem, eventually

DATA = bytes(range(256)) * 10_000
SHA256 = hashlib.sha256(DATA).hexdigest()
ROUTE = f"/v1/assets/{SHA256}"


def files(tmp_path):
    found = [*(tmp_path / "farm").glob("blobs/**/*"), *(tmp_path / "farm").glob("downloads/*")]
    return [path for path in found if path.is_file()]


def raw_put(api, length):
    connection = socket.create_connection(("127.0.0.1", api.base_url.port), timeout=60)
    head = f"PUT {ROUTE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_a_file_is_uploaded_in_pieces_and_then_known(api):
    assert api.head(ROUTE).status_code == 404
    assert api.put(ROUTE, content=iter([DATA[:5], DATA[5:]])).json()["size"] == len(DATA)
    assert api.head(f"/v1/assets/{SHA256.upper()}").status_code == 200
    assert api.store.blobs.get(asset_key(SHA256)) == DATA
    asked = api.post("/v1/assets/missing", json={"sha256": [SHA256, "0" * 64]})
    assert asked.json() == {"missing": ["0" * 64]}


def test_a_wrong_hash_is_refused_and_never_replaces_the_right_bytes(api, tmp_path):
    assert_problem(api.put("/v1/assets/not-a-hash", content=DATA), 422)
    assert_problem(api.put(ROUTE, content=DATA[1:]), 422)
    assert files(tmp_path) == []
    api.upload(DATA)
    assert_problem(api.put(ROUTE, content=b"other"), 422)
    assert api.store.blobs.get(asset_key(SHA256)) == DATA


def test_an_announced_size_past_the_limit_is_refused_before_any_byte(start):
    with raw_put(start(over_tcp=True), 2**40) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_an_unannounced_size_past_a_limit_is_refused_by_its_name(start, tmp_path):
    api = start(max_asset_bytes=1000, max_stored_bytes=1500)
    assert "MAX_ASSET_BYTES" in assert_problem(api.put(ROUTE, content=iter([DATA])), 413)["detail"]
    api.upload(bytes(900))
    api.upload(bytes(900))
    assert "MAX_STORED_BYTES" in assert_problem(api.put(ROUTE, content=bytes(601)), 413)["detail"]
    assert len(files(tmp_path)) == 1


def test_an_upload_that_is_cut_off_leaves_nothing(start, tmp_path):
    api, staging = start(over_tcp=True), tmp_path / "farm" / "blobs" / ".staging"
    with raw_put(api, len(DATA)) as connection:
        connection.sendall(DATA[:-1])
        eventually(lambda: list(staging.iterdir()))
    eventually(lambda: not list(staging.iterdir()))
    assert api.head(ROUTE).status_code == 404


def test_deleting_really_deletes(api, tmp_path):
    job = api.submit(assets={"a.ply": api.upload(DATA)}, name="confidential")
    assert_problem(api.delete(ROUTE), 409)
    api.farm.render(job)
    assert api.get(f"/v1/jobs/{job}/image").status_code == 200
    assert api.delete(ROUTE).status_code == 204
    assert "a.ply" in assert_problem(api.post(f"/v1/jobs/{job}/rerun"), 422)["detail"]
    assert api.delete(f"/v1/jobs/{job}").status_code == 204
    assert_problem(api.get(f"/v1/jobs/{job}/image"), 404)
    assert (files(tmp_path), api.farm.evicted, api.farm.released) == ([], [SHA256], [job])


def test_results_and_unused_assets_expire_on_the_date_shown(start, tmp_path):
    api = start(retention_days=3, asset_retention_days=1)
    sweep = api.app.state.rayfarm.retention.sweep
    job, waiting = api.rendered(assets={"a.ply": api.upload(DATA)}), api.submit()
    unused = api.upload(b"unused")
    finished, expires = (api.job(job)[name] for name in ("finished_at", "expires_at"))
    life = datetime.fromisoformat(expires) - datetime.fromisoformat(finished)
    assert abs(life - timedelta(days=3)) < timedelta(seconds=1)
    dated = {a["sha256"]: bool(a["expires_at"]) for a in api.get("/v1/assets").json()["items"]}
    assert dated == {SHA256: False, unused: True}
    sweep(time.time() + 2 * DAY)
    assert api.farm.evicted == [unused] and api.job(job)["status"] == "succeeded"
    sweep(time.time() + 4 * DAY)
    assert [job["id"] for job in api.get("/v1/jobs").json()["items"]] == [waiting]
    assert files(tmp_path) == []


def test_the_server_sweeps_by_itself(start):
    api = start(retention_days=1e-9, asset_retention_days=0)
    api.upload(DATA)
    job = api.rendered()
    eventually(lambda: api.get(f"/v1/jobs/{job}").status_code == 404)
    assert api.head(ROUTE).status_code == 200
