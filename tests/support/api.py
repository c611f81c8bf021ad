"""The API in this process, over a real store and a LocalFarm."""

import hashlib
import socket
import threading
import time
from contextlib import contextmanager

import httpx2
import uvicorn
from fastapi.testclient import TestClient

from rayfarm_service.api import create_app
from rayfarm_service.serve.http_server import http_config
from rayfarm_service.settings import Settings
from rayfarm_service.store import Store
from support.local_farm import LocalFarm


def scene(**more):
    render = {"width": 12, "height": 8, "samples": 4} | more.pop("render", {})
    materials = {"paint": {"type": "diffuse", "color": 0.5}}
    objects = [{"type": "sphere", "name": "ball", "material": "paint"}]
    return {"materials": materials, "objects": objects, "render": render} | more


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def assert_problem(response, status):
    """Check that the response is a problem document with this status, and return the document."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()


def error_paths(response):
    return [issue["path"] for issue in assert_problem(response, 422)["errors"]]


class Api:
    """Has the methods of its HTTP client too."""

    def __init__(self, http, app, store, farm):
        self.http, self.app, self.store, self.farm = http, app, store, farm

    def __getattr__(self, name):
        return getattr(self.http, name)

    def submit(self, headers=None, **more):
        response = self.post("/v1/jobs", json=scene(**more), headers=headers)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def rendered(self, headers=None, **more):
        job = self.submit(headers, **more)
        self.farm.render(job)
        return job

    def upload(self, data, headers=None):
        sha256 = hashlib.sha256(data).hexdigest()
        response = self.put(f"/v1/assets/{sha256}", content=data, headers=headers)
        assert response.status_code == 201, response.text
        return sha256

    def job(self, job):
        return self.get(f"/v1/jobs/{job}").json()

    def user(self, owner):
        """The headers of a new owner."""
        return bearer(self.post("/v1/tokens", json={"owner": owner}).json()["token"])


@contextmanager
def running_api(folder, *, over_tcp=False, **options):
    settings = Settings(data_dir=folder, **options)
    store = Store(settings)
    farm = LocalFarm(store)
    app = create_app(settings, store, farm)
    try:
        with served(app) if over_tcp else TestClient(app, "http://localhost") as http:
            http.headers.update(bearer(options["token"]) if "token" in options else {})
            yield Api(http, app, store, farm)
    finally:
        store.close()


@contextmanager
def served(app):
    server = uvicorn.Server(http_config(app))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx2.Client(base_url=url, timeout=120, trust_env=False) as http:
                yield http
        finally:
            app.state.closing.set()
            server.should_exit = True
            thread.join()
