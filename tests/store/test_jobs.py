import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from rayfarm_service.store import (
    Conflict,
    IllegalTransition,
    NotFound,
    Status,
    StoreUnavailable,
    tables,
)
from rayfarm_service.store.errors import AssetsMissing, KeyReused, QueueFull, QuotaExceeded
from rayfarm_service.store.jobs import MAX_WARNINGS
from rayfarm_service.store.records import IdempotencyKey, NewBatch, Period


@pytest.fixture
def film(tmp_path):
    (path := tmp_path / "film").write_bytes(b"pixels")
    return path


def test_a_job_succeeds_only_once_every_frame_is_stored(store, add, film):
    job = add(job={"frames_total": 2})
    frame = store.frames.add(job, 1, film, samples=8, report={"camera": [1.5]})
    assert store.frames.add(job, 1, film, samples=9, report={}) == frame
    with pytest.raises(Conflict, match="1 of 2 frames"):
        store.jobs.transition(job, Status.SUCCEEDED)
    store.frames.add(job, 2, film, samples=8, report={})
    done = store.jobs.transition(job, Status.SUCCEEDED)
    assert (done.progress, done.frames_done, done.stored_bytes) == (1, 2, 12)
    assert frame.sha256 == hashlib.sha256(store.blobs.get(frame.key)).hexdigest()
    assert store.jobs.update(job, progress=0.5).progress == 1


def test_a_transition_is_checked_logged_and_notified(store, add):
    job, told = add(), []
    store.jobs.listeners.append(told.extend)
    store.jobs.transition(job, Status.PAUSED)
    with pytest.raises(IllegalTransition):
        store.jobs.transition(job, Status.RUNNING)
    assert (
        store.jobs.transition(job, Status.FAILED, "a.glb is cut short").error
        == "a.glb is cut short"
    )
    retried = store.jobs.transition(job, Status.QUEUED)
    assert (retried.error, retried.finished_at) == (None, None)
    lines = [line.message for line in store.jobs.log_lines(job)]
    assert lines == ["Submitted", "Paused", "Failed: a.glb is cut short", "Queued"]
    assert told == [job] * 3


def test_any_text_from_a_users_file_can_be_stored(store, add):
    job, text = add(), "nul \0 half \ud800 quote ' ❤"
    store.jobs.update(job, warnings=[text], report={"name": text})
    failed = store.jobs.transition(job, Status.FAILED, text)
    assert failed.error == "nul \\0 half \\ud800 quote ' ❤"
    assert failed.warnings == [failed.error]
    assert json.dumps(store.jobs.report(job), ensure_ascii=False).encode()


def test_warnings_are_kept_once_and_capped_with_the_rest_in_the_log(store, add):
    job, many = add(), [f"warning {n}" for n in range(MAX_WARNINGS + 50)]
    assert store.jobs.update(job, warnings=many[:1] * 2).warnings == many[:1]
    store.jobs.update(job, warnings=many)
    assert len(store.jobs.update(job, warnings=many).warnings) == MAX_WARNINGS + 1
    assert [line.message for line in store.jobs.log_lines(job)] == ["Submitted", *many]


def test_concurrent_adds_with_one_key_make_one_job(store, add):
    key = IdempotencyKey("ann", "k", "same")
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: add(key=key), range(16)))
    assert made == {job.id for job in store.job_repository.page(None)} and len(made) == 1
    with pytest.raises(KeyReused):
        add(key=key._replace(fingerprint="other"))


def test_a_refused_batch_leaves_no_row(store, add):
    with pytest.raises(AssetsMissing):
        add("a", "b", batch=NewBatch("b"), assets={"a.ply": "0" * 64})
    with pytest.raises(QueueFull):
        add("a", "b", batch=NewBatch("b"), max_queued=1)
    assert not any(store.database.rows(table.select()) for table in tables.metadata.sorted_tables)


def test_search_ignores_case_and_takes_wildcards_as_text(store, add):
    add("Straße 100%", "ÉTÉ_1", "plain")
    add("été of another", owner="bob")
    for text, names in {"STRASSE": ["Straße 100%"], "été": ["ÉTÉ_1"], "%": ["Straße 100%"]}.items():
        assert [job.name for job in store.job_repository.page("ann", search=text)] == names


def test_a_batch_is_announced_once_when_its_last_job_ends(store, add):
    batch = add("a", "b", batch=NewBatch("shoes", "https://shop.example/hook"))
    first, second = store.batches.job_ids(batch)
    store.jobs.transition(first, Status.FAILED, "bad")
    assert store.batches.get(batch).status == Status.RUNNING
    assert store.outbox.due(time.time(), 10) == []
    store.jobs.transition(second, Status.CANCELLED)
    [delivery] = store.outbox.due(time.time(), 10)
    assert json.loads(delivery.body)["type"] == "batch.failed"
    assert store.batches.get(batch).progress == 1


def test_deleting_leaves_only_tombstones_and_no_blob(store, add, film):
    batch = add("a", "b", batch=NewBatch("b"), key=IdempotencyKey("ann", "k", "f"))
    first, second = store.batches.job_ids(batch)
    store.frames.add(first, 1, film, samples=1, report={})
    store.blobs.put(f"jobs/{second}/checkpoint", b"sums")
    store.jobs.log(first, "line")
    store.job_repository.delete([first])
    assert store.jobs.stored_spec(second).unpack()["scene"] == {"objects": []}
    store.job_repository.delete([second])
    store.job_repository.finish_deleting()
    with pytest.raises(NotFound):
        store.frames.add(first, 2, film, samples=1, report={})
    assert store.jobs.get(first) is None
    filled = [
        table for table in tables.metadata.sorted_tables if store.database.rows(table.select())
    ]
    assert filled == [tables.tombstones, tables.usage]
    assert store.tombstones.with_prefix("job", "ann", first)
    assert store.tombstones.with_prefix("batch", "ann", batch)
    assert store.blobs.keys("jobs") == {}


def test_a_deletion_that_was_cut_short_is_finished_later(store, add, film, monkeypatch):
    def outage(prefix):
        raise StoreUnavailable

    store.frames.add(job := add(), 1, film, samples=1, report={})
    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(store.blobs, "delete_under", outage)
        store.job_repository.delete([job])
        store.job_repository.finish_deleting()
    assert store.blobs.keys("jobs")
    store.job_repository.finish_deleting()
    assert store.blobs.keys("jobs") == {}


def test_an_assets_bytes_go_with_their_last_owner(store, add):
    sha256 = "a" * 64
    for owner in ("ann", "bob"):
        with store.blobs.staged() as path:
            path.write_bytes(b"model")
            store.assets.add(owner, sha256, path)
    job = add(assets={"a.ply": sha256})
    assert store.assets.unused_since(time.time() + 1) == [("bob", sha256)]
    assert store.job_repository.stored_bytes("ann") == 5
    with pytest.raises(Conflict):
        store.assets.delete("ann", sha256)
    assert not store.assets.delete("bob", sha256)
    store.jobs.transition(job, Status.CANCELLED)
    assert store.assets.delete("ann", sha256)
    store.assets.finish_deleting()
    assert store.blobs.keys("assets") == {}


def upload(store, owner, sha256, **options):
    with store.blobs.staged() as path:
        path.write_bytes(b"model")
        store.assets.add(owner, sha256, path, **options)


def test_the_blob_store_is_never_called_under_the_write_lock(store, add, film, monkeypatch):
    calls = []

    def spy(name, real):
        def call(*arguments, **options):
            calls.append((name, store.database.lock._is_owned()))
            return real(*arguments, **options)

        return call

    for name in ("put_file", "delete", "delete_under", "keys"):
        monkeypatch.setattr(store.blobs, name, spy(name, getattr(store.blobs, name)))
    upload(store, "ann", "a" * 64)
    store.assets.delete("ann", "a" * 64)
    store.assets.finish_deleting()
    with pytest.raises(ZeroDivisionError):
        upload(store, "ann", "b" * 64, check=lambda: 1 / 0)
    store.frames.add(job := add(), 1, film, samples=1, report={})
    store.job_repository.delete([job])
    store.job_repository.finish_deleting()
    with pytest.raises(NotFound):
        store.frames.add(job, 2, film, samples=1, report={})
    assert calls.count(("delete", False)) == 3
    assert [name for name, is_locked in calls if is_locked] == []
    assert store.blobs.keys("assets") == store.blobs.keys("jobs") == {}


def test_an_asset_that_is_uploaded_again_before_its_blob_is_deleted_stays(store, monkeypatch):
    def outage(key):
        raise StoreUnavailable

    upload(store, "ann", "a" * 64)
    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(store.blobs, "delete", outage)
        store.assets.delete("ann", "a" * 64)
        store.assets.finish_deleting()
    upload(store, "bob", "a" * 64)
    store.assets.finish_deleting()
    assert list(store.blobs.keys("assets")) == [f"assets/{'a' * 64}"]
    store.assets.delete("bob", "a" * 64)
    store.assets.finish_deleting()
    assert store.blobs.keys("assets") == {}


def test_limits_are_exact_although_a_queue_far_from_them_is_not_counted(store, add, film):
    repository, statements = store.job_repository, []
    job = add(job={"expected_bytes": 2})
    owner = store.jobs.get(job).owner

    def check(jobs, size):
        repository.check_queue_limit(owner, 1, jobs)
        repository.check_quota(owner, 1, size)

    check(2, 3)
    add(job={"expected_bytes": 10})
    store.frames.add(job, 1, film, samples=1, report={})
    store.jobs.transition(job, Status.SUCCEEDED)  # It took 6 bytes, and not 2.
    sa.event.listen(
        store.jobs._db.engine, "before_cursor_execute", lambda *a: statements.append(a[2])
    )
    check(100, 100)
    assert statements and not any("jobs" in statement for statement in statements)
    with pytest.raises(QuotaExceeded, match="have 16 stored"):
        check(2, 16)
    with pytest.raises(QueueFull, match="have 1 unfinished"):
        check(1, 17)
    check(2, 17)


def test_jobs_are_found_by_the_start_of_an_id_and_by_age(store, add):
    for id in "ab09" + "f" * 16, "ab0a" + "0" * 16, "ab0f" + "f" * 16, "ab10" + "0" * 16:
        add(job={"id": id})
    repository = store.job_repository
    assert sorted(id[:4] for _, id in repository.with_prefix("ann", "ab0", 9)) == [
        "ab09",
        "ab0a",
        "ab0f",
    ]
    assert repository.with_prefix("bo", "ab0", 9) == []
    last = repository.page(None)[0]
    assert repository.page(None, submitted=Period(start=last.created_at)) == [last]
    assert repository.counts(None, submitted=Period(end=last.created_at))[Status.QUEUED] == 3
