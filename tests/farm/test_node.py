"""A node's files and settings, with no Ray."""

import gc
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rayfarm_worker
from rayfarm_core.cache import LruCache
from rayfarm_core.errors import InputError
from rayfarm_core.interpreter import gc_disabled
from rayfarm_service.settings import Settings
from rayfarm_worker.asset_cache import AssetCache
from rayfarm_worker.cache_ownership import RECENT_JOBS, CacheOwnership
from rayfarm_worker.cluster.versions import mismatch, versions
from rayfarm_worker.limits import cache_limits, whole_number
from rayfarm_worker.ray_env import node_environment
from rayfarm_worker.scratch import Scratch, prune_logs


def put(folder, content):
    sha256 = hashlib.sha256(content).hexdigest()
    assert folder.receive(sha256, len(content), 0, content)
    return sha256


def test_a_file_with_the_wrong_hash_never_enters_the_cache(tmp_path):
    folder, sha256 = AssetCache(tmp_path, 100), hashlib.sha256(b"abcd").hexdigest()
    assert not folder.receive(sha256, 4, 0, b"ab")
    assert folder.pin("frame", [sha256]) == [sha256]
    with pytest.raises(OSError, match="another hash"):
        folder.receive(sha256, 4, 2, b"cX")
    assert list(tmp_path.iterdir()) == []


def test_an_empty_file_is_a_file(tmp_path):
    folder = AssetCache(tmp_path, 100)
    assert folder.path(put(folder, b"")).read_bytes() == b""


def test_the_cache_drops_the_least_recently_used_but_nothing_that_a_frame_needs(tmp_path):
    folder = AssetCache(tmp_path, 30)
    needed, old, recent = (put(folder, letter * 10) for letter in (b"a", b"b", b"c"))
    folder.pin("long frame", [needed])
    folder.pin("short frame", [recent])
    folder.unpin("short frame")
    new = put(folder, b"d" * 10)
    assert {path.name for path in tmp_path.iterdir()} == {needed, recent, new}
    assert folder.pin("later frame", [old]) == [old]
    large = put(folder, b"e" * 25)
    assert {path.name for path in tmp_path.iterdir()} == {needed, large}
    folder.unpin("long frame")
    assert [path.name for path in tmp_path.iterdir()] == [large]


def test_a_dead_process_s_folder_is_swept_and_a_living_one_s_is_not(tmp_path):
    living = Scratch(tmp_path)
    (tmp_path / "rayfarm-not-ours").mkdir()
    leave = "import pathlib, sys, rayfarm_worker.scratch as s; s.Scratch(pathlib.Path(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", leave, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 3
    later = Scratch(tmp_path)
    assert set(tmp_path.iterdir()) == {living.path, later.path, tmp_path / "rayfarm-not-ours"}


def test_logs_are_cut_back_oldest_first(tmp_path):
    for age, name in enumerate(["python-core-worker-1.log", "events.log", "raylet.out"]):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (age, age))
    prune_logs(tmp_path, max_bytes=150)
    sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert sizes == {"events.log": 0, "raylet.out": 100}


def test_a_node_gets_no_secrets_and_keeps_the_kernel_cache(tmp_path, monkeypatch):
    secrets = ["RAYFARM_TOKEN", "RAYFARM_JOIN_TOKEN", "RAYFARM_DATABASE_URL", "PGPASSWORD"]
    for name in [*secrets, "AWS_SECRET_ACCESS_KEY", "RAY_AUTH_TOKEN"]:
        monkeypatch.setenv(name, "hush")
    monkeypatch.delenv("RAYFARM_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "/caches")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    environment = node_environment(tmp_path / "home", tmp_path / "token")
    assert "hush" not in environment.values()
    assert environment["RAYFARM_CACHE_DIR"] == "/caches/rayfarm"
    assert environment["RAY_USAGE_STATS_ENABLED"] == "0"


def test_workers_are_compared_on_the_code_of_their_messages(tmp_path, monkeypatch):
    server = versions()
    package = shutil.copytree(Path(rayfarm_worker.__file__).parent, tmp_path / "worker")
    monkeypatch.setattr(rayfarm_worker, "__file__", str(package / "__init__.py"))
    assert mismatch(versions(), server) is None
    with (package / "cluster" / "messages.py").open("a") as messages:
        messages.write("    another_field: int = 0\n")
    assert "rayfarm_worker" in mismatch(versions(), server)


def test_the_collector_is_off_until_the_last_of_overlapping_blocks_ends():
    first, second = gc_disabled(), gc_disabled()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    was_enabled_between = gc.isenabled()
    second.__exit__(None, None, None)
    assert gc.isenabled() and not was_enabled_between


def test_the_variables_of_a_kubernetes_service_are_not_taken_for_settings(monkeypatch):
    for name in ("RAYFARM_PORT", "RAYFARM_RAY_PORT", "RAYFARM_PORT_8000_TCP"):
        monkeypatch.setenv(name, "tcp://10.96.0.7:8000")
    assert (Settings().port, Settings().ray_port) == (8000, 0)
    assert whole_number("RAYFARM_RAY_PORT", 0) == 0


def test_a_bad_cache_size_names_its_variable(monkeypatch):
    monkeypatch.setenv("RAYFARM_ASSET_CACHE_BYTES", "5 GB")
    with pytest.raises(InputError, match="RAYFARM_ASSET_CACHE_BYTES"):
        cache_limits()


def test_old_jobs_entries_are_evicted_unless_reused_or_derived_from_an_asset():
    cache, made = LruCache(1 << 20), []
    ownership = CacheOwnership(cache)
    for job in range(3 * RECENT_JOBS):
        with ownership.loading(str(job)) as job_cache:
            job_cache.get("shared", lambda: made.append("shared"), lambda _: 0)
            job_cache.get(("mesh", job), list, lambda _: 1)
            if job in (1, 3 * RECENT_JOBS - 1):
                job_cache.get("model", lambda: made.append("model"), lambda _: 0, ["sha256"])
    assert made == ["shared", "model"]
    assert cache.bytes == RECENT_JOBS


def test_a_job_that_is_deleted_while_it_loads_leaves_nothing():
    ownership = CacheOwnership(cache := LruCache(100))
    with ownership.loading("job") as job_cache:
        ownership.evict_jobs(["job"])
        job_cache.get("mesh", list, lambda _: 1)
    assert cache.bytes == 0
