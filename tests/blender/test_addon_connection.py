"""The add-on's HTTP client and its ZIP, which need no Blender."""

import hashlib
import io
import subprocess
import threading
import tomllib
import zipfile

import numpy as np
import pytest

from rayfarm_blender.addon import connection
from rayfarm_blender.addon.connection import Cancelled, Connection, FarmError, is_on_the_internet
from rayfarm_core import __version__
from support.farm import RAYFARM, free_port
from support.farm_scenes import scene
from support.relay import Relay, cut_halfway, drop_response, flip_a_bit, refuse


@pytest.fixture
def relay(farm):
    started = Relay(farm.url)
    yield started
    started.stop()


def connect(address, token=""):
    return Connection(address, token, threading.Event())


def test_the_command_and_the_farm_give_the_same_extension(farm, tmp_path):
    subprocess.run([*RAYFARM, "blender-addon"], cwd=tmp_path, check=True)
    written = (tmp_path / "rayfarm-blender.zip").read_bytes()
    assert written == farm.http.get("/v1/blender-addon").content
    manifest = tomllib.loads(zipfile.Path(io.BytesIO(written), "blender_manifest.toml").read_text())
    assert (manifest["version"], manifest["blender_version_min"]) == (__version__, "4.2.0")


@pytest.mark.parametrize("typed", ["{}", " http://{}/ ", "HTTP://{}", "http://{}/#/jobs/1"])
def test_an_address_works_as_people_type_or_paste_it(farm, typed):
    assert connect(typed.format(f"127.0.0.1:{farm.port}")).overview()["version"] == __version__


@pytest.mark.parametrize("typed", ["ftp://farm", "http://", "farm:port", "my farm", "http://[::1"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(FarmError, match="is not a farm's address"):
        connect(typed)


def test_a_token_cannot_break_out_of_its_header():
    with pytest.raises(FarmError, match="characters that no token has"):
        connect("localhost", "a\r\nHost: b")


def test_a_wrong_address_is_told_at_once(relay):
    with pytest.raises(FarmError, match="No farm answers at"):
        connect(f"127.0.0.1:{free_port()}").overview()
    for answer in (refuse(404), refuse(200, content=b"<html>"), refuse(200, content=b"[]")):
        relay.faults.append(("GET", "/v1/farm", answer))
        with pytest.raises(FarmError, match="is not a rayfarm"):
            connect(relay.url).overview()


def test_the_token_follows_no_redirect(relay):
    relay.faults.append(("GET", "/v1/farm", refuse(302, {"Location": f"{relay.url}/elsewhere"})))
    with pytest.raises(FarmError, match=r"pointing to .*/elsewhere"):
        connect(relay.url, " secret\n").overview()
    assert [each.headers["Authorization"] for each in relay.exchanges] == ["Bearer secret"]


def test_a_proxy_is_used_but_not_for_this_machine(farm, relay, monkeypatch):
    monkeypatch.setenv("http_proxy", relay.url)
    monkeypatch.setenv("no_proxy", "")
    connect(farm.url).overview()
    assert relay.exchanges == []
    relay.faults.append(("GET", "/v1/farm", refuse(403)))
    with pytest.raises(FarmError, match="answered 403"):
        connect("127.0.0.2:1").overview()
    assert relay.exchanges[0].path == "http://127.0.0.2:1/v1/farm"


def test_broken_exchanges_are_repeated_and_take_effect_once(farm, relay, tmp_path):
    client, file = connect(relay.url), tmp_path / "asset"
    file.write_bytes(content := bytes(range(256)) * 9000)
    sha256 = hashlib.sha256(content).hexdigest()
    relay.faults += [("PUT", "/assets", refuse(503)), ("POST", "/v1/jobs", drop_response)]
    relay.faults += [("GET", "/image", cut_halfway), ("GET", "/image", flip_a_bit(300))]
    client.upload(sha256, file, lambda _: None)
    assert client.post("/v1/assets/missing", {"sha256": [sha256]}) == {"missing": []}
    job = farm.finish(client.post("/v1/jobs", scene() | {"name": tmp_path.name})["id"])["id"]
    assert len(farm.get("/v1/jobs", search=tmp_path.name)["items"]) == 1
    color = client.download(f"/v1/jobs/{job}/image", lambda f: np.load(f)["color"], format="npz")
    assert np.array_equal(color, np.load(io.BytesIO(farm.image(job, "npz")))["color"])
    assert relay.faults == []


def test_an_outage_is_waited_out_until_the_limit_or_a_cancel(relay, monkeypatch):
    cancelled = threading.Event()
    client = Connection(relay.url, "", cancelled)
    relay.stop()
    threading.Timer(0.3, relay.start).start()
    assert client.get("/v1/farm")["version"] == __version__
    relay.stop()
    cancelled.set()
    with pytest.raises(Cancelled):
        client.get("/v1/farm")
    monkeypatch.setattr(connection, "RETRY_SECONDS", -1)
    with pytest.raises(FarmError, match="Lost the farm"):
        client.get("/v1/farm")


def test_only_a_public_address_counts_as_the_internet():
    hosts = ["127.0.0.1", "::1", "10.1.2.3", "192.168.1.9", "100.64.0.7", "93.184.216.34"]
    assert [host for host in hosts if is_on_the_internet(host)] == ["93.184.216.34"]
