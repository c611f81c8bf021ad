import asyncio
import shutil
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address, ip_network

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from rayfarm_service import webhooks
from rayfarm_service.store import Status
from support.api import eventually, running_api, scene

LOOPBACK = {"webhook_networks": "127.0.0.1"}


@pytest.fixture
def receiver():
    """A receiver on loopback that answers with `statuses` in turn, and then with 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.received.append((self.path, dict(self.headers), body))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses = [], []
        server.url = f"http://localhost:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def logged(api, job, text):
    return eventually(lambda: text in api.get(f"/v1/jobs/{job}/logs").text)


def test_an_ending_is_sent_and_the_specifications_own_library_verifies_it(start, receiver):
    api = start(**LOOPBACK)
    job = api.submit(name="sku-1", webhook=receiver.url)
    api.store.jobs.transition(job, Status.FAILED, "bad file")
    logged(api, job, "delivered")
    [(_, headers, body)] = receiver.received
    event = Webhook(api.get("/v1/webhooks/secret").json()["secret"]).verify(body, headers)
    assert (event["type"], headers["host"]) == ("job.failed", f"localhost:{receiver.server_port}")
    assert event["data"].items() >= {"id": job, "name": "sku-1", "error": "bad file"}.items()
    with pytest.raises(WebhookVerificationError):
        Webhook(api.post("/v1/webhooks/secret").json()["secret"]).verify(body, headers)


def test_a_batch_is_announced_once(start, receiver):
    api, variants = start(**LOOPBACK), [{"name": "a"}, {"name": "b"}]
    body = {"base": scene(), "variants": variants, "webhook": receiver.url}
    for job in api.post("/v1/batches", json=body).json()["jobs"]:
        api.farm.render(job)
    eventually(lambda: not api.store.outbox.due(time.time(), 1))
    assert [b'"batch.succeeded"' in body for _, _, body in receiver.received] == [True]


def test_a_redirect_is_not_followed_and_the_retry_outlives_a_restart(
    tmp_path, receiver, monkeypatch
):
    monkeypatch.setattr(webhooks, "RETRY_SECONDS", (1000,))
    receiver.statuses = [307]
    with running_api(tmp_path, **LOOPBACK) as api:
        logged(api, job := api.rendered(webhook=receiver.url), "answered 307")
    with running_api(tmp_path, **LOOPBACK) as api:
        [waiting] = api.store.outbox.due(time.time() + 1000, 10)
        api.store.outbox.postpone(waiting, until=0)
        logged(api, job, "delivered")
    sent = [(path, headers["webhook-id"]) for path, headers, _ in receiver.received]
    assert sent == [("/hook", waiting.id)] * 2


def test_retries_are_bounded(start, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "RETRY_SECONDS", (0, 0))
    receiver.statuses, api = [500] * 10, start(**LOOPBACK)
    logged(api, api.rendered(webhook=receiver.url), "giving up")
    assert len(receiver.received) == 3


def test_a_name_is_checked_by_the_addresses_that_it_resolves_to(monkeypatch):
    def dialable(*addresses):
        found = [(0, 0, 0, "", (address, 0)) for address in addresses]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
        return asyncio.run(webhooks.dialable_addresses("shop.example", []))

    assert dialable("10.0.0.1", "93.184.216.34", "::1") == ["93.184.216.34"]
    with pytest.raises(webhooks.ForbiddenAddress, match="RAYFARM_WEBHOOK_NETWORKS"):
        dialable("192.168.0.1")


def test_the_address_is_checked_again_at_the_time_of_sending(tmp_path, receiver):
    with running_api(tmp_path, **LOOPBACK) as api:
        job = api.submit(webhook=receiver.url)
    with running_api(tmp_path) as api:
        api.farm.render(job)
        logged(api, job, "not a public address")
    assert receiver.received == []


NOT_PUBLIC = """127.0.0.2 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1
224.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fd00::1 ff0e::1 ::ffff:127.0.0.1 ::10.0.0.1
64:ff9b::10.0.0.1 2002:0a00:0001:: 2001::1"""


def test_only_public_or_allowed_addresses_may_be_dialled():
    assert [a for a in NOT_PUBLIC.split() if webhooks.may_dial(ip_address(a), [])] == []
    for address in ("93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34", "10.0.0.5"):
        assert webhooks.may_dial(ip_address(address), [ip_network("10.0.0.0/24")])


def test_a_url_that_can_never_work_is_found_without_a_look_up():
    invalid = [
        "",
        "shop.example",
        "file:///etc",
        "http://",
        "http://a:b@shop.example",
        "http://[::1]",
    ]
    invalid += ["http://LOCALHOST", "http://10.0.0.1", "http://shop.example:99999", "http://a\nb"]
    assert [url for url in invalid if not webhooks.url_error(url, [])] == []
    assert webhooks.url_error("https://bücher.example:8443/hook?key=1", []) is None


@pytest.mark.parametrize(
    ("name", "outcome"), [("localhost", "delivered"), ("other.test", "CERTIFICATE")]
)
def test_https_is_verified_by_name_though_an_address_is_dialled(
    start, receiver, tmp_path, monkeypatch, name, outcome
):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    api = start(**LOOPBACK)
    logged(api, api.rendered(webhook=receiver.url.replace("http", "https")), outcome)
    assert len(receiver.received) == (outcome == "delivered")
