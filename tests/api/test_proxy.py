"""The API behind a real nginx, with TLS and a path prefix, configured as the manual says."""

import re
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

import rayfarm
from rayfarm_blender.addon.connection import Connection, FarmError
from rayfarm_worker import join
from rayfarm_worker.cluster.versions import versions
from support.api import assert_problem, bearer, eventually, running_api, scene
from support.farm import free_port

MANUAL = Path(__file__).parents[2] / "docs" / "deployment.md"


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """An API whose `proxy` is a client that reaches it through nginx."""
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl")
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=farm"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout farm.key -out farm.pem"
    subprocess.run(f"{request} {files}".split(), cwd=folder, check=True, capture_output=True)

    def is_listening():
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    with running_api(
        folder / "data", over_tcp=True, token="admin-secret", join_token="join-secret"
    ) as api:
        server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        server = server.replace("listen 443", f"listen 127.0.0.1:{port}")
        plain = "location /plain/ { proxy_pass http://127.0.0.1:8000/; }"  # With nginx's defaults.
        server = server.replace("location /farm/", f"{plain} location /farm/")
        server = server.replace(":8000", f":{api.base_url.port}").replace("/etc/rayfarm", ".")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path temp;" for kind in kinds)
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}"
            f"http {{ access_log off; {temporary} {server} }}"
        )
        with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                eventually(is_listening)
                api.url, api.certificate = f"https://127.0.0.1:{port}/farm", folder / "farm.pem"
                with httpx2.Client(
                    base_url=api.url,
                    headers=bearer("admin-secret"),
                    verify=ssl.create_default_context(cafile=api.certificate),
                    trust_env=False,
                ) as api.proxy:
                    yield api
            finally:
                nginx.terminate()


def test_every_location_leads_back_through_the_proxy(proxied):
    def follow(response):
        url = response.url.join(response.headers["location"])
        assert str(url).startswith(f"{proxied.url}/v1/")
        return proxied.proxy.get(url).raise_for_status().json()

    job, batch = proxied.rendered(), {"base": scene(), "variants": [{"name": "a"}]}
    for route, body in {
        "/v1/jobs": scene(),
        "/v1/batches": batch,
        f"/v1/jobs/{job}/rerun": {},
        f"/v1/jobs/{job}/extend": {"samples": 8},
        "/v1/examples/cornell/jobs": {},
    }.items():
        response = proxied.proxy.post(route, json=body)
        assert follow(response)["id"] == response.json()["id"]
    assert len(follow(proxied.proxy.get("/v1/jobs/?limit=1"))["items"]) == 1
    assert proxied.proxy.get("/openapi.json").json()["servers"] == [{"url": "/farm"}]


@pytest.mark.parametrize("path", ["/docs/", "/v1/jobs/?limit=1", "/v1/examples/cornell/"])
def test_a_redirect_keeps_a_prefix_that_the_proxy_does_not_name(proxied, path):
    plain = proxied.url.replace("/farm", "/plain")
    response = proxied.proxy.get(plain + path, follow_redirects=True).raise_for_status()
    assert str(response.url) == plain + "".join(path.rsplit("/", 1))


def test_the_client_blames_a_proxys_limit_on_the_proxy(proxied, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(proxied.certificate))
    client = rayfarm.Client(proxied.url.replace("/farm", "/plain"), token="admin-secret")
    mesh = {"type": "mesh", "vertices": [[0.125, 0.25, 0.5]] * 70_000, "faces": [[0, 1, 2]]}
    with pytest.raises(rayfarm.Refused, match=r"413.*proxy.*client_max_body_size"):
        client.submit(scene() | {"objects": [mesh]})


def test_events_uploads_ranges_and_errors_pass_the_proxy(proxied):
    job = proxied.submit()
    with proxied.proxy.sse(f"/v1/jobs/{job}/events") as source:
        events = (event.data for event in source)
        assert '"queued"' in next(events)
        proxied.farm.render(job)
        assert '"succeeded"' in list(events)[-1]
    part = proxied.proxy.get(f"/v1/jobs/{job}/image", headers={"Range": "bytes=1-3"})
    assert (part.status_code, part.content) == (206, b"PNG")
    wrong_hash = proxied.proxy.put(f"/v1/assets/{'0' * 64}", content=bytes(8 << 20))
    assert "hash" in assert_problem(wrong_hash, 422)["detail"]


def test_the_python_client_works_under_the_prefix(proxied, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(proxied.certificate))
    job = rayfarm.Client(proxied.url, token="admin-secret").submit(scene())
    proxied.farm.render(job.id)
    job.wait().save(tmp_path / "ball.png")
    assert (tmp_path / "ball.png").read_bytes() == proxied.get(f"/v1/jobs/{job.id}/image").content


def test_a_worker_finds_the_cluster_under_the_prefix(proxied, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(proxied.certificate))
    proxied.farm.cluster = {"ray_address": "127.0.0.1:1", "versions": versions()}
    worker = join._WorkerAgent(proxied.url, "join-secret", 1, "a")
    assert worker._query_server() == proxied.farm.cluster | {"member": False}


def test_the_blender_addon_checks_the_certificate_and_works_under_the_prefix(proxied, monkeypatch):
    with pytest.raises(FarmError, match="certificate verify failed"):
        Connection(proxied.url, "admin-secret", threading.Event()).overview()
    monkeypatch.setenv("SSL_CERT_FILE", str(proxied.certificate))
    assert Connection(proxied.url, "admin-secret", threading.Event()).overview()["admin"]


@pytest.mark.parametrize("prefix", ["//other.example", "https://other.example", "/a b", "/\\x"])
def test_a_prefix_that_is_no_plain_path_is_ignored(shared, prefix):
    response = shared.post("/v1/jobs", json=scene(), headers={"X-Forwarded-Prefix": prefix})
    assert response.headers["location"] == f"/v1/jobs/{response.json()['id']}"
