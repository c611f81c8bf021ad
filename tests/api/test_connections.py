"""Clients that fall silent, or that leave before their download is made."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayfarm_service.api import download_queue, downloads
from rayfarm_service.serve import http_server
from support.api import eventually

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def connect(api):
    return socket.create_connection(("127.0.0.1", api.base_url.port), timeout=20)


def send_get(api, path, headers):
    connection = connect(api)
    lines = [f"GET {path} HTTP/1.1", "Host: localhost", *(f"{k}: {v}" for k, v in headers.items())]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection


def open_files(api):
    return sum(api.store.blobs.cache._users.values())


@pytest.mark.parametrize("before", [b"", HEALTH], ids=["first request", "second request"])
def test_a_connection_without_complete_headers_is_closed(start, monkeypatch, before):
    monkeypatch.setattr(http_server, "HEADER_SECONDS", 0.3)
    with connect(start(over_tcp=True)) as connection:
        if before:
            connection.sendall(before)
            while not connection.recv(1000).endswith(b"}"):
                pass
            connection.sendall(HEALTH[:10])
        assert connection.recv(1) == b""


def test_trickled_headers_do_not_extend_the_timeout(start, monkeypatch):
    monkeypatch.setattr(http_server, "HEADER_SECONDS", 0.3)
    with connect(start(over_tcp=True)) as connection, pytest.raises(ConnectionError):
        connection.sendall(HEALTH[:-2])
        for _ in range(400):
            connection.sendall(b"x")
            time.sleep(0.05)


def test_a_long_poll_outlasts_the_header_timeout(start, monkeypatch):
    monkeypatch.setattr(http_server, "HEADER_SECONDS", 0.5)
    api = start(over_tcp=True)
    assert api.get(f"/v1/jobs/{api.submit()}?wait=1").json()["status"] == "queued"


def test_a_client_that_never_reads_its_download_loses_it(start, monkeypatch):
    monkeypatch.setattr(http_server, "SEND_SECONDS", 1)
    api = start(over_tcp=True)
    job = api.rendered(render={"width": 1500, "height": 1000})
    with send_get(api, f"/v1/jobs/{job}/image?format=npz", {}):
        eventually(lambda: open_files(api))
        eventually(lambda: not open_files(api), seconds=30)


class SlowFilms:
    """Lets a test decide when each film of `job` is read."""

    def __init__(self, monkeypatch, job):
        self.opened, self.permits = [], threading.Semaphore(0)
        real = downloads.open_film

        def open_film(store, frame, *more, **options):
            if frame.job_id == job:
                self.opened.append(frame.number)
                assert self.permits.acquire(timeout=30)
            return real(store, frame, *more, **options)

        monkeypatch.setattr(downloads, "open_film", open_film)


@pytest.mark.parametrize("route", ["video?fps=", "archive?exposure="])
def test_abandoned_sequences_stop_and_never_hold_up_an_image(start, monkeypatch, route):
    pytest.importorskip("av")
    monkeypatch.setattr(download_queue, "GRACE_SECONDS", 0)
    api = start(over_tcp=True, token="admin-secret")
    ann, bob = api.user("ann"), api.user("bob")
    movie, still = api.rendered(ann, animation={"frames": 5}), api.rendered(bob)
    films, clients = SlowFilms(monkeypatch, movie), api.app.state.rayfarm.waiting_clients
    headers = ann | {"Range": "bytes=1-"}
    connections = [send_get(api, f"/v1/jobs/{movie}/{route}{n}", headers) for n in range(1, 13)]
    eventually(lambda: len(films.opened) == 2 and clients._connected.total() == 12)
    assert api.get(f"/v1/jobs/{still}/image", headers=bob, timeout=10).status_code == 200
    for connection in connections:
        connection.close()
    eventually(lambda: not clients._connected)
    films.permits.release(100)
    eventually(lambda: not clients._requests)
    assert films.opened == [1, 1]


def test_a_retry_takes_over_the_video_that_its_first_attempt_began(start, monkeypatch):
    pytest.importorskip("av")
    monkeypatch.setattr(download_queue, "GRACE_SECONDS", 0)
    api = start(over_tcp=True)
    movie = api.rendered(animation={"frames": 3})
    films, clients = SlowFilms(monkeypatch, movie), api.app.state.rayfarm.waiting_clients
    with send_get(api, f"/v1/jobs/{movie}/video", {}):
        eventually(lambda: films.opened)
    eventually(lambda: not clients._connected)
    with ThreadPoolExecutor() as pool:
        retry = pool.submit(api.get, f"/v1/jobs/{movie}/video")
        eventually(lambda: clients._connected)
        films.permits.release(100)
        assert retry.result().status_code == 200
    assert films.opened == [1, 2, 3]


def test_one_owners_backlog_of_images_is_not_ahead_of_another_owners_image(start, monkeypatch):
    api = start(over_tcp=True, token="admin-secret", download_threads=1)
    ann, bob = api.user("ann"), api.user("bob")
    movie, still = api.rendered(ann, animation={"frames": 6}), api.rendered(bob)
    films, clients = SlowFilms(monkeypatch, movie), api.app.state.rayfarm.waiting_clients
    with ThreadPoolExecutor(7) as pool:
        for number in range(1, 7):
            pool.submit(api.get, f"/v1/jobs/{movie}/image?frame={number}", headers=ann)
        eventually(lambda: clients._connected.total() == 6)
        image = pool.submit(api.get, f"/v1/jobs/{still}/image", headers=bob)
        eventually(lambda: clients._connected.total() == 7)
        films.permits.release()
        try:
            assert image.result(20).status_code == 200
        finally:
            films.permits.release(100)
