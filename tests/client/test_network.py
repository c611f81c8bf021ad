"""The client on a bad network, through a relay that breaks chosen exchanges."""

import logging
import tarfile
import uuid
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

import rayfarm
from support.farm import free_port
from support.relay import cut_halfway, drop_response, flip_a_bit, refuse, stall_halfway
from support.small_scenes import ball, spinning, write_model


@pytest.fixture
def client(relay):
    return rayfarm.Client(relay.url)


@pytest.fixture
def sleeps(monkeypatch):
    """Records the client's back-off sleeps, and skips them."""
    taken = []
    monkeypatch.setattr("rayfarm._connection.sleep", taken.append)
    return taken


@pytest.fixture(scope="module")
def finished(farm):
    return farm.finish(farm.submit(spinning(2)))["id"]


def test_a_submit_whose_response_is_lost_makes_one_job(client, relay):
    relay.faults += [("POST", "/v1/jobs", drop_response)] * 2
    job = client.submit(ball(), name=uuid.uuid4().hex)
    assert len(relay.seen("POST", "/v1/jobs")) == 3
    assert [found.id for found in client.jobs(search=job.name)] == [job.id]


def test_an_explicit_idempotency_key_holds_across_clients(farm):
    key = uuid.uuid4().hex
    ids = {rayfarm.Client(farm.url).submit(ball(), idempotency_key=key).id for _ in range(2)}
    assert len(ids) == 1


def test_a_broken_upload_is_sent_again_from_its_start(client, relay, tmp_path):
    relay.faults += [("PUT", "/assets/", refuse(502))]
    job = client.submit(write_model(tmp_path, str(tmp_path)), set={"render": ball()["render"]})
    assert [each.status for each in relay.seen("PUT", "/assets/")] == [502, 201, 201]
    assert job.wait().stats["triangles"] == 1


def test_a_delete_whose_response_is_lost_succeeds(client, relay):
    job = client.submit(ball())
    relay.faults += [("DELETE", job.id, drop_response)]
    job.delete()
    with pytest.raises(rayfarm.NotFound):
        job.delete()


def test_retry_after_is_honoured_in_seconds_and_as_a_date(client, relay, sleeps):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=200), usegmt=True)
    relay.faults += [("POST", "/v1/jobs", refuse(429, {"Retry-After": s})) for s in ("17", date)]
    client.submit(ball())
    assert sleeps[0] == 17
    assert 100 < sleeps[1] <= 200


def test_a_retry_after_beyond_retry_seconds_raises_at_once(client, relay, sleeps):
    relay.faults += [("POST", "/v1/jobs", refuse(429, {"Retry-After": "3600"}))]
    with pytest.raises(rayfarm.Refused) as caught:
        client.submit(ball())
    assert (caught.value.status, sleeps) == (429, [])


def test_with_no_server_at_all_it_fails_without_retrying(sleeps):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(rayfarm.Unreachable, match=f"no farm answers at {url}.*rayfarm serve"):
        rayfarm.Client(url).submit(ball())
    assert sleeps == []


def test_waiting_survives_a_server_restart(client, relay, monkeypatch, caplog):
    job = client.submit(ball())
    relay.stop()
    sleeps = []

    def restart_on_third_sleep(seconds):
        sleeps.append(seconds)
        if len(sleeps) == 3:
            relay.start()

    monkeypatch.setattr("rayfarm._connection.sleep", restart_on_third_sleep)
    with caplog.at_level(logging.WARNING, "rayfarm"):
        assert job.wait().status == "succeeded"
    assert len(sleeps) == 3
    assert ["lost the farm" in message for message in caplog.messages] == [True]


def test_retries_stop_after_retry_seconds(relay, finished):
    job = rayfarm.Client(relay.url, retry_seconds=0.2).job(finished)
    relay.stop()
    with pytest.raises(rayfarm.Unreachable, match="lost the farm"):
        job.refresh()


def test_a_server_that_is_not_a_farm_is_reported(client, relay):
    relay.faults += [("GET", "/v1/jobs", refuse(200, content=b"<html>Welcome</html>"))]
    with pytest.raises(rayfarm.Unreachable, match="not a rayfarm"):
        next(client.jobs())


def test_a_cut_or_stalled_download_resumes(client, relay, farm, finished, tmp_path, monkeypatch):
    monkeypatch.setattr("rayfarm._transfers.STALL_SECONDS", 1)
    relay.faults += [("GET", "/image", cut_halfway), ("GET", "/image", stall_halfway)]
    path = client.job(finished).frame(1).save(tmp_path / "a.exr")
    assert path.read_bytes() == farm.image(finished)
    assert [each.status for each in relay.seen("GET", "/image")][:3] == [200, 206, 206]
    assert list(tmp_path.iterdir()) == [path]


def test_a_later_call_resumes_an_archive_and_the_old_file_stays_till_then(
    relay, finished, tmp_path
):
    job, path = rayfarm.Client(relay.url, retry_seconds=0).job(finished), tmp_path / "a.tar"
    path.write_text("old")
    relay.faults += [("GET", "/archive", cut_halfway)]
    with pytest.raises(rayfarm.Unreachable):
        job.save(path)
    assert path.read_text() == "old"
    job.save(path)
    assert relay.seen("GET", "/archive")[-1].status == 206
    with tarfile.open(path) as archive:
        assert len(archive.getnames()) == 3


def test_a_partial_download_with_another_etag_is_not_resumed(relay, farm, finished, tmp_path):
    job = rayfarm.Client(relay.url, retry_seconds=0).job(finished)
    relay.faults += [("GET", "/image", cut_halfway)]
    with pytest.raises(rayfarm.Unreachable):
        job.frame(1).save(tmp_path / "a.png", exposure=-3)
    assert job.frame(1).save(tmp_path / "a.png").read_bytes() == farm.image(finished, "png")


@pytest.mark.parametrize(
    ("name", "route", "at"), [("#.exr", "/image", 9), ("a.tar", "/archive", 520)]
)
def test_damaged_bytes_are_never_saved(client, relay, finished, tmp_path, name, route, at):
    job = client.job(finished)
    relay.faults += [("GET", route, flip_a_bit(at))] * 4
    with pytest.raises(rayfarm.Error, match="checksum"):
        job.save(tmp_path / name)
    assert not list(tmp_path.iterdir())
    assert job.save(tmp_path / name)
    assert not relay.faults


@pytest.mark.parametrize("url", ["ftp://farm", "http://", "http://farm:port"])
def test_what_is_not_a_url_is_refused(url):
    with pytest.raises(rayfarm.InvalidInput, match="URL"):
        rayfarm.Client(url)
