"""Backing up, restoring and verifying, on both kinds of store and between them."""

import hashlib
import json
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from rayfarm_core.errors import InputError
from rayfarm_service.maintenance import back_up, restore, verify
from rayfarm_service.settings import Settings
from rayfarm_service.store import Store, StoreUnavailable, tables
from support.damage import zero_block

MODEL = b"model" * 100
MODEL_KEY = f"assets/{hashlib.sha256(MODEL).hexdigest()}"


@pytest.fixture
def job(store, add, tmp_path):
    """A job with two frames and an asset."""
    (file := tmp_path / "file").write_bytes(MODEL)
    sha256 = store.assets.add("ann", MODEL_KEY.removeprefix("assets/"), file).sha256
    job = add("Tässchen", assets={"cup.obj": sha256})
    for number in (1, 2):
        file.write_bytes(b"film %d" % number * 100)
        store.frames.add(job, number, file, samples=8, report={"objects": {"1": "cup"}})
    store.tokens.create("ann")
    return job


def contents(store):
    rows = {
        table.name: store.database.rows(table.select().order_by(*table.primary_key))
        for table in tables.metadata.sorted_tables
    }
    keys = store.blobs.keys("jobs") | store.blobs.keys("assets")
    return rows, {key: store.blobs.get(key) for key in keys}


def contents_at(settings):
    with closing(Store(settings)) as store:
        return contents(store)


def test_a_running_farms_backup_restores_to_sqlite_and_back(store, settings, job, add, tmp_path):
    (settings.data_dir / "join-token").write_text("secret")
    with store.blobs.staged() as upload:
        upload.write_bytes(b"in progress")
        findings = back_up(settings, tmp_path / "backup")
        assert upload.exists()
    assert (findings.blobs, findings.problems) == (3, [])
    saved = contents(store)

    elsewhere = Settings(data_dir=tmp_path / "elsewhere")
    restore(elsewhere, tmp_path / "backup")
    assert contents_at(elsewhere) == saved
    assert (elsewhere.data_dir / "join-token").read_text() == "secret"

    add("later")
    store.blobs.put(MODEL_KEY, b"damaged")
    store.job_repository.delete([job])
    store.job_repository.finish_deleting()
    with pytest.raises(StoreUnavailable, match="another rayfarm server"):
        restore(settings, tmp_path / "backup", replace=True)
    store.close()
    with pytest.raises(InputError, match="--replace"):
        restore(settings, tmp_path / "backup")
    restore(settings, tmp_path / "backup", replace=True)
    assert contents_at(settings) == saved


def test_a_job_deleted_during_a_backup_is_left_out_whole(store, settings, job, tmp_path):
    def delete(_):
        store.job_repository.delete([job])
        store.job_repository.finish_deleting()

    assert back_up(settings, tmp_path / "backup", delete).problems == []
    findings = verify(Settings(data_dir=tmp_path / "backup"))
    assert (findings.blobs, findings.problems) == (1, [])


def test_verify_names_damaged_missing_and_orphaned_blobs(store, settings, job, tmp_path):
    assert verify(settings).problems == verify(settings).orphans == []
    store.blobs.put(f"jobs/{job}/films/1", store.blobs.get(f"jobs/{job}/films/2"))
    store.blobs.delete(MODEL_KEY)
    store.blobs.put("jobs/unknown/films/1", b"film")
    findings = verify(settings)
    assert [problem.partition(" (")[0] for problem in findings.problems] == [
        f"frame 1 of job {job} is damaged",
        f"{MODEL_KEY.replace('s/', ' ')} is missing",
    ]
    assert findings.orphans == ["jobs/unknown/films/1"]
    assert back_up(settings, tmp_path / "backup").problems == findings.problems

    with pytest.raises(StoreUnavailable, match="another rayfarm server"):
        verify(settings, delete_orphans=True)
    store.close()
    verify(settings, delete_orphans=True)
    assert (verify(settings).orphans, verify(settings).blobs) == ([], 1)


def test_an_asset_damaged_on_any_store_is_asked_for_again_once_that_is_known(store, job):
    sha256 = MODEL_KEY.removeprefix("assets/")
    assert not store.assets.discard_if_damaged(sha256)
    assert store.assets.to_upload("ann", [sha256]) == set()
    store.blobs.put(MODEL_KEY, MODEL[1:])
    assert store.assets.to_upload("ann", [sha256]) == {sha256}
    store.blobs.put(MODEL_KEY, bytes(len(MODEL)))
    assert store.assets.discard_if_damaged(sha256)
    assert store.assets.to_upload("ann", [sha256]) == {sha256}


def test_a_damaged_backup_is_named_and_spoils_nothing(store, settings, job, tmp_path):
    back_up(settings, backup := tmp_path / "backup")
    saved = contents(store)
    store.close()
    zero_block(backup / "blobs" / MODEL_KEY)
    assert restore(settings, backup, replace=True).problems == []
    [problem] = restore(Settings(data_dir=tmp_path / "new"), backup).problems
    assert "damaged in the backup" in problem
    zero_block(backup / "rayfarm.db")
    with pytest.raises(InputError, match="nothing was restored"):
        restore(settings, backup, replace=True)
    (backup / "backup.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(InputError, match="upgrade rayfarm"):
        restore(settings, backup, replace=True)
    (backup / "backup.json").unlink()
    with pytest.raises(InputError, match="not a finished backup"):
        restore(settings, backup, replace=True)
    assert contents_at(settings) == saved


def add_jobs_and_die(data_dir, count):
    """Leave a WAL behind, as `kill -9` does."""
    code = f"""if 1:
        import os, sys
        from rayfarm_service.settings import Settings
        from rayfarm_service.packed_specs import pack
        from rayfarm_service.store import NewJob, Store
        store = Store(Settings(data_dir=sys.argv[1]))
        for count in ({count}, 1):
            store.database.vacuum()
            jobs = [NewJob("job", 4, 3, 8) for _ in range(count)]
            store.job_repository.add("ann", pack({{}}, {{}}), jobs, renderer_version="1")
        os._exit(0)
    """
    subprocess.run([sys.executable, "-c", code, data_dir], check=True)


def test_a_killed_servers_wal_is_not_replayed_onto_a_restored_database(tmp_path):
    settings = Settings(data_dir=tmp_path / "farm")
    add_jobs_and_die(settings.data_dir, 3)
    back_up(settings, tmp_path / "backup")
    add_jobs_and_die(settings.data_dir, 500)

    by_hand = shutil.copytree(settings.data_dir, tmp_path / "by hand")
    shutil.copy(tmp_path / "backup/rayfarm.db", by_hand)
    for use in (verify, Store):
        with pytest.raises(StoreUnavailable, match=r"database is damaged.*rayfarm restore"):
            use(Settings(data_dir=by_hand))

    for data_dir in (settings.data_dir, by_hand):
        restore(Settings(data_dir=data_dir), tmp_path / "backup", replace=True)
        assert len(contents_at(Settings(data_dir=data_dir))[0]["jobs"]) == 4


def test_a_wrong_folder_is_refused_and_nothing_is_made(tmp_path):
    with pytest.raises(StoreUnavailable, match="check --data-dir"):
        back_up(Settings(data_dir=tmp_path / "typo"), tmp_path / "backup")
    with pytest.raises(StoreUnavailable, match="check --data-dir"):
        verify(Settings(data_dir=tmp_path / "typo"), delete_orphans=True)
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="not empty"):
        back_up(Settings(data_dir=tmp_path / "typo"), tmp_path)
