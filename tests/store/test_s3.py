"""What differs on S3: limits, time-outs, credentials, and deletion in the background."""

import os
import random
import socket
import threading

import obstore
import pytest

from rayfarm_service.store import StoreUnavailable, blobs
from support.api import eventually, running_api

on_s3 = pytest.mark.parametrize("settings", ["postgresql-s3"], indirect=True)


@pytest.fixture
def silent_endpoint(monkeypatch):
    """A listener on loopback that never answers, as the S3 endpoint."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "rayfarm")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
        yield listener


def test_a_request_that_times_out_is_not_repeated(tmp_path, monkeypatch, silent_endpoint):
    for name in ("_REQUEST_TIME", "_RETRY_TIME"):
        monkeypatch.setattr(blobs, name, getattr(blobs, name) / 200)
    with pytest.raises(StoreUnavailable):
        blobs.BlobStore("s3://farm", tmp_path, 0).size("film")
    silent_endpoint.setblocking(False)
    silent_endpoint.accept()[0].close()
    with pytest.raises(BlockingIOError):
        silent_endpoint.accept()


def test_a_profile_without_keys_is_refused(tmp_path, monkeypatch, silent_endpoint):
    monkeypatch.setenv("AWS_PROFILE", "studio")
    blobs.BlobStore("s3://farm", tmp_path, 0)  # Making the store sends nothing.
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(StoreUnavailable, match="AWS_PROFILE"):
        blobs.BlobStore("s3://farm", tmp_path, 0)


@on_s3
def test_a_blob_past_the_limit_of_copy_object_is_copied_in_parts(store, monkeypatch):
    monkeypatch.setattr(blobs, "_MAX_COPY_BYTES", 2**20)
    monkeypatch.delattr(obstore, "copy")
    store.blobs.put("jobs/a/film", data := random.Random(1).randbytes(9 * 2**20))
    store.blobs.copy("jobs/a/film", "jobs/b/film")
    assert store.blobs.get("jobs/b/film") == data


@on_s3
def test_deletes_answer_before_s3_does_and_a_jobs_films_go_in_one_call(settings, monkeypatch):
    real, calls, s3_answers = obstore.delete, [], threading.Event()

    def slow_delete(store, keys):
        assert s3_answers.wait(60)
        calls.append(keys)
        real(store, keys)

    monkeypatch.setattr(obstore, "delete", slow_delete)
    stores = {"database_url": settings.database_url, "blob_url": settings.blob_url}
    with running_api(settings.data_dir, **stores) as api:
        job, sha256 = api.rendered(animation={"frames": 5}), api.upload(b"model")
        assert api.delete(f"/v1/jobs/{job}").status_code == 204
        assert api.delete(f"/v1/assets/{sha256}").status_code == 204
        assert api.submit() and calls == []
        s3_answers.set()
        eventually(lambda: not (api.store.blobs.keys("jobs") or api.store.blobs.keys("assets")))
    assert [len(keys) for keys in calls if isinstance(keys, list)] == [5]
