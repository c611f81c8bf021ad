import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayfarm_service.settings import Settings
from rayfarm_service.store import NotFound, Store, StoreUnavailable
from rayfarm_service.store.files import FileCache


@pytest.mark.parametrize("size", [0, 11, 12 * 2**20], ids=["empty", "small", "multipart"])
def test_a_blob_comes_back_as_it_went_in(store, tmp_path, size):
    data, blobs = random.Random(1).randbytes(size), store.blobs
    (tmp_path / "in").write_bytes(data)
    blobs.put_file("jobs/a/film", tmp_path / "in")
    (tmp_path / "in").write_bytes(b"changed afterwards")
    blobs.copy("jobs/a/film", "jobs/ab/film")
    blobs.delete_under("jobs/a")
    blobs.download("jobs/ab/film", tmp_path / "out")
    with blobs.local("jobs/ab/film") as path:
        assert path.read_bytes() == (tmp_path / "out").read_bytes() == data
    assert (list(blobs.keys("jobs")), blobs.size("jobs/ab/film")) == (["jobs/ab/film"], size)


def test_a_replaced_blob_is_never_read_from_an_old_copy(store):
    for data in (b"first", b"second"):
        store.blobs.put("jobs/a/checkpoint", data)
        with store.blobs.local("jobs/a/checkpoint") as path:
            assert path.read_bytes() == data
    assert store.blobs.read("jobs/a/checkpoint", 1, 3) == b"eco"


def test_a_missing_blob_is_not_found_and_leaves_no_file(store, tmp_path):
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(NotFound):
        store.blobs.download("absent", folder / "file")
    with pytest.raises(NotFound), store.blobs.local("absent"):
        pass
    store.blobs.delete("absent")
    assert list(folder.iterdir()) == []


def test_the_cache_keeps_to_its_cap_but_never_drops_a_file_in_use(tmp_path):
    cache = FileCache(tmp_path, 3 * 2**20)

    def make(path):
        path.write_bytes(bytes(2**20))

    with cache.use("held", make) as held:
        for key in "abcde":
            with cache.use(key, make):
                pass
        cache.evict("held")
        assert held.path.exists()
        assert len(list(tmp_path.iterdir())) == 3
    assert [key for key in ("held", *"abcde") if key in cache] == ["d", "e"]
    assert len(list(tmp_path.iterdir())) == 2


def test_many_requests_for_one_file_make_it_once(tmp_path):
    cache, made, together = FileCache(tmp_path, 2**20), [], threading.Barrier(8)

    def read(_):
        together.wait()
        with cache.use("key", lambda path: made.append(path.write_text("whole"))) as file:
            return file.path.read_text()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(8))) == ["whole"] * 8
    assert len(made) == 1


def test_an_s3_that_does_not_answer_is_explained_without_its_key(tmp_path, monkeypatch):
    with socket.socket() as deaf:  # Bound and not listening, so connections are refused.
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "rayfarm")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
        with pytest.raises(StoreUnavailable, match="blob store cannot be used") as error:
            Store(Settings(data_dir=tmp_path, blob_url="s3://farm"))
    assert "hush" not in str(error.value)
