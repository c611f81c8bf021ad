import sqlite3
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from rayfarm_service.packed_specs import pack
from rayfarm_service.settings import Settings
from rayfarm_service.store import (
    DiskFull,
    NewJob,
    Status,
    Store,
    StoreUnavailable,
    backends,
    tables,
)
from rayfarm_service.store.records import WorkerHistory


@pytest.fixture
def sqlite(tmp_path):
    with closing(Store(Settings(data_dir=tmp_path))) as store:
        store.job = store.job_repository.add(
            "ann", pack({}, {}), [NewJob("job", 1, 1, 1)], renderer_version="1"
        )
        yield store


def test_the_migrations_give_the_tables_that_the_code_uses(store):
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_second_server_is_refused_and_disturbs_nothing(settings, store, monkeypatch):
    monkeypatch.setattr(backends, "LOCK_WAIT", 0.1)
    with store.blobs.staged() as upload:
        upload.write_bytes(b"half")
        with pytest.raises(StoreUnavailable, match="another rayfarm server"):
            Store(settings)
        assert upload.exists()
    store.database.check()


def test_everything_outlives_a_restart(settings, store, add):
    job = add("kept")
    store.jobs.update(job, progress=0.25, stats={"paths": 2**40}, warnings=["grey"])
    before = store.jobs.transition(job, Status.PAUSED)
    _, secret = store.tokens.create("ann")
    store.workers.save(history := WorkerHistory("ada", 3, "disk full", True, 1.5))
    store.close()
    with closing(Store(settings)) as again:
        assert again.jobs.unfinished() == [before]
        assert again.tokens.find(secret).owner == "ann"
        assert again.workers.all() == {"ada": history}
        assert again.jobs.transition(job, Status.QUEUED).change > before.change


def test_a_database_from_a_newer_release_is_refused(settings, store):
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    store.close()
    with pytest.raises(StoreUnavailable, match="newer rayfarm"):
        Store(settings)


def test_tokens_are_stored_only_as_hashes(store):
    token, secret = store.tokens.create("ann")
    assert secret not in str(store.database.rows(tables.tokens.select()))
    store.tokens.revoke(token.id)
    assert store.tokens.find(secret) is None


def test_the_lock_is_taken_again_when_postgresql_drops_its_connections(store):
    if store.database.engine.dialect.name != "postgresql":
        pytest.skip("SQLite's lock is a file's")
    ours = "locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"  # noqa: E501
    holders = sa.text(f"SELECT pid FROM pg_locks WHERE {ours}")
    [(first,)] = store.database.rows(holders)
    store.database.rows(sa.select(sa.func.pg_terminate_backend(first, 10_000)))
    store.database.check()
    [(second,)] = store.database.rows(holders)
    assert second != first


def test_the_write_ahead_log_stays_bounded_under_overlapping_readers(sqlite, tmp_path, monkeypatch):
    monkeypatch.setattr(backends, "WAL_BYTES", 2**21)
    sizes, readers = [], []
    for _ in range(12):
        reader = sqlite3.connect(tmp_path / "rayfarm.db", check_same_thread=False)
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM logs").fetchall()
        readers.append(threading.Timer(0.15, reader.close))
        readers[-1].start()
        sqlite.jobs.log(sqlite.job, "x" * 2**20)
        sizes.append((tmp_path / "rayfarm.db-wal").stat().st_size)
    for timer in readers:
        timer.join()
    assert max(sizes) < 2**22


def test_a_deleted_job_leaves_no_trace_in_the_file_and_gives_its_space_back(sqlite, tmp_path):
    def stored():
        return b"".join((tmp_path / name).read_bytes() for name in ("rayfarm.db", "rayfarm.db-wal"))

    sqlite.jobs.log(sqlite.job, "confidential" * 100_000)
    assert b"confidential" in stored()
    sqlite.job_repository.delete([sqlite.job])
    sqlite.database.vacuum()
    assert b"confidential" not in stored() and len(stored()) < 300_000


def test_a_file_that_is_no_database_is_said_to_be_so(tmp_path):
    (tmp_path / "rayfarm.db").write_text("notes" * 1000)
    with pytest.raises(StoreUnavailable, match="not a database"):
        Store(Settings(data_dir=tmp_path))


def test_a_full_database_changes_nothing_and_works_again_with_space(sqlite):
    engine = sqlite.database.engine

    def cap(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    sa.event.listen(engine, "checkout", cap)
    with pytest.raises(DiskFull):
        sqlite.jobs.transition(sqlite.job, Status.FAILED, "x" * 100_000)
    assert sqlite.jobs.get(sqlite.job).status == Status.QUEUED
    sa.event.remove(engine, "checkout", cap)
    engine.dispose()
    assert sqlite.jobs.transition(sqlite.job, Status.FAILED, "x" * 100_000).status == Status.FAILED


@pytest.mark.parametrize("url", ["nonsense", "mysql://localhost/farm", "sqlite://"])
def test_an_unusable_database_url_is_explained(tmp_path, url):
    with pytest.raises(StoreUnavailable, match="RAYFARM_DATABASE_URL"):
        Store(Settings(data_dir=tmp_path, database_url=url))
