"""Jobs as a collection: adding them atomically, finding them, counting them and deleting them."""

import dataclasses
import time
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from rayfarm_service.packed_specs import PackedSpec
from rayfarm_service.store import prerequisites, tables
from rayfarm_service.store.assets import AssetTable
from rayfarm_service.store.blobs import BlobStore
from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import AssetsMissing, KeyReused, QueueFull, QuotaExceeded
from rayfarm_service.store.jobs import JobTable, chunks
from rayfarm_service.store.records import (
    ALL_TIME,
    UNFINISHED,
    Batch,
    IdempotencyKey,
    Job,
    Json,
    NewBatch,
    NewJob,
    Period,
    Status,
    Tombstone,
    job_prefix,
    new_id,
)
from rayfarm_service.store.tables import (
    batches,
    deleted_jobs,
    idempotency_keys,
    jobs,
    recipe_assets,
    recipes,
)


class JobRepository:
    """Where it is optional, an `owner` of None means every owner."""

    def __init__(
        self, database: Database, jobs: JobTable, assets: AssetTable, blobs: BlobStore
    ) -> None:
        self._db = database
        self._jobs = jobs
        self._assets = assets
        self._blobs = blobs

    def add(
        self,
        owner: str,
        spec: PackedSpec,
        new_jobs: Sequence[NewJob],
        *,
        renderer_version: str,
        batch: NewBatch | None = None,
        key: IdempotencyKey | None = None,
        max_queued: int | None = None,
        max_stored_bytes: int | None = None,
    ) -> str:
        """Add all the jobs or none. Returns the id of the batch, or else of the first job: that of
        an earlier call if it had the same key."""
        subject, spec_id, now = batch.id if batch else new_jobs[0].id, new_id(), time.time()
        shared = {"owner": owner, "created_at": now}
        origin = {"recipe": spec_id, "batch": batch and batch.id}
        rows = [_row(job, renderer_version) | shared | origin for job in new_jobs]
        hashes = set(spec.assets.values()).union(*(job.other_assets for job in new_jobs))
        with self._db.write() as connection:
            if key and (earlier := self.find_by_key(key)):
                return earlier
            if max_queued is not None:
                self.check_queue_limit(owner, len(rows), max_queued)
            needed = sum(job.expected_bytes for job in new_jobs)
            if max_stored_bytes is not None:
                self.check_quota(owner, needed, max_stored_bytes)
            kept_bytes = sum(frame.size for job in new_jobs for frame in job.frames)
            self._note_queued(len(rows), needed + kept_bytes)
            connection.execute(recipes.insert(), {"id": spec_id, "document": spec.document})
            self._link_assets(connection, owner, spec_id, hashes, now)
            if batch:
                row = dataclasses.asdict(batch) | shared | {"seq": self._db.next_sequence()}
                connection.execute(batches.insert(), row)
            sequences = (dict.fromkeys(("seq", "change"), self._db.next_sequence()) for _ in rows)
            connection.execute(jobs.insert(), [row | next(sequences) for row in rows])
            line = {"seq": self._db.next_sequence(), "time": now, "level": "info"}
            lines = [line | {"job_id": job.id, "message": _origin(job)} for job in new_jobs]
            connection.execute(tables.logs.insert(), lines)
            if kept := [dataclasses.asdict(frame) for job in new_jobs for frame in job.frames]:
                connection.execute(tables.frames.insert(), kept)
            prerequisites.add_links(connection, new_jobs)
            self._jobs.update_waiting(connection, [job.id for job in new_jobs if job.after])
            if key:
                row = key._asdict() | {"subject": subject}
                connection.execute(idempotency_keys.insert(), row)
        return subject

    def find_by_key(self, key: IdempotencyKey) -> str | None:
        """Return the id of the job or batch that this key created, if that still exists."""
        query = idempotency_keys.select().filter_by(owner=key.owner, key=key.key)
        for row in self._db.rows(query):
            if row.fingerprint != key.fingerprint:
                raise KeyReused
            return str(row.subject)
        return None

    def check_queue_limit(self, owner: str, more: int, max_queued: int) -> None:
        query = sa.select(sa.func.count()).where(*_of(owner), jobs.c.status.in_(UNFINISHED))
        queued = self._jobs.unfinished_totals.exact_unless_within(
            owner, max_queued - more, lambda: self._db.rows(query)[0][0]
        )
        if queued + more > max_queued:
            raise QueueFull(
                f"the queue is full: you have {queued:,} unfinished jobs, and the limit is "
                f"{max_queued:,} (RAYFARM_MAX_QUEUED_JOBS)"
            )

    def check_quota(self, owner: str, needed: int, max_stored_bytes: int) -> None:
        stored = self._asset_bytes(owner)
        stored += self._jobs.byte_totals.exact_unless_within(
            owner, max_stored_bytes - needed - stored, lambda: self._film_bytes(owner)
        )
        if stored + needed > max_stored_bytes:
            raise QuotaExceeded(
                f"the frames need {needed:,} bytes and you have {stored:,} stored or queued, which "
                f"is past the limit of {max_stored_bytes:,} (RAYFARM_MAX_STORED_BYTES): delete "
                "some jobs or assets, or ask for less"
            )

    def retry(self, subject: Job | Batch, *, max_queued: int, max_stored_bytes: int) -> list[str]:
        """Queue a failed job, or a batch's, again, within the owner's limits. Returns their ids."""
        column = jobs.c.batch if isinstance(subject, Batch) else jobs.c.id
        is_failed = (column == subject.id) & (jobs.c.status == Status.FAILED)
        unstored = sa.select(sa.func.sum(jobs.c.expected_bytes - jobs.c.stored_bytes))
        with self._db.lock:
            if failed := self._jobs.select(is_failed):
                self.check_queue_limit(subject.owner, len(failed), max_queued)
                needed = int(self._db.rows(unstored.where(is_failed))[0][0])
                self.check_quota(subject.owner, needed, max_stored_bytes)
                self._note_queued(len(failed), max(needed, 0))
            return self._jobs.transition_all(failed, Status.QUEUED)

    def page(
        self,
        owner: str | None,
        *,
        statuses: Collection[Status] = (),
        batch: str | None = None,
        batched: bool | None = None,
        search: str = "",
        submitted: Period = ALL_TIME,
        cursor: int | None = None,
        oldest_first: bool = False,
        limit: int | None = None,
    ) -> list[Job]:
        conditions = _matching(owner, batch, batched, search, submitted)
        if statuses:
            conditions.append(jobs.c.status.in_(statuses))
        if cursor is not None:
            conditions.append(jobs.c.seq > cursor if oldest_first else jobs.c.seq < cursor)
        order = jobs.c.seq if oldest_first else jobs.c.seq.desc()
        return self._jobs.select(*conditions, order=order, limit=limit)

    def changed_since(
        self, owner: str | None, cursor: int, limit: int, batch: str | None = None
    ) -> list[Job]:
        conditions = [*_of(owner), jobs.c.change > cursor]
        conditions += [] if batch is None else [jobs.c.batch == batch]
        return self._jobs.select(*conditions, order=jobs.c.change, limit=limit)

    def with_prefix(self, owner: str | None, prefix: str, limit: int) -> list[tuple[str, str]]:
        """List the jobs and the batches whose ids start with some hex digits, as (kind, id)."""
        found = []
        for kind, table in ("job", jobs), ("batch", batches):
            query = sa.select(table.c.id).where(tables.starts_with(table.c.id, prefix))
            query = query if owner is None else query.where(table.c.owner == owner)
            found += [(kind, row.id) for row in self._db.rows(query.limit(limit))]
        return found

    def ended_before(self, cutoff: float, limit: int) -> list[Job]:
        return self._jobs.select(jobs.c.finished_at < cutoff, order=jobs.c.finished_at, limit=limit)

    def counts(
        self,
        owner: str | None,
        *,
        batch: str | None = None,
        batched: bool | None = None,
        search: str = "",
        submitted: Period = ALL_TIME,
    ) -> dict[Status, int]:
        conditions = _matching(owner, batch, batched, search, submitted)
        query = sa.select(jobs.c.status, sa.func.count()).where(*conditions).group_by(jobs.c.status)
        return dict.fromkeys(Status, 0) | {Status(name): n for name, n in self._db.rows(query)}

    def stored_bytes(self, owner: str) -> int:
        """Sum an owner's assets and films, with the films that unfinished jobs will store."""
        return self._film_bytes(owner) + self._asset_bytes(owner)

    def delete(self, job_ids: Collection[str], expired: bool = False) -> None:
        """Remove jobs with their frames and logs, and a batch with its last job.

        Blobs in a folder are deleted at once, and those on S3 by the next `finish_deleting`.
        """
        for ids in chunks(job_ids):
            with self._jobs.changing(ids, use_reserve=True, affects_dependents=True) as connection:
                deleting = jobs.delete().where(jobs.c.id.in_(ids))
                columns = jobs.c.id, jobs.c.owner, jobs.c.recipe, jobs.c.batch
                gone = list(connection.execute(deleting.returning(*columns)))
                _delete_unreferenced(
                    connection, recipes, jobs.c.recipe, {row.recipe for row in gone}
                )
                emptied = _delete_unreferenced(
                    connection, batches, jobs.c.batch, {r.batch for r in gone}
                )
                used = idempotency_keys.c.subject.in_([*ids, *emptied])
                connection.execute(idempotency_keys.delete().where(used))
                if gone:
                    connection.execute(deleted_jobs.insert(), [{"id": row.id} for row in gone])
                    rows = _tombstones(gone, emptied, expired)
                    connection.execute(tables.tombstones.insert(), rows)
        if self._blobs.is_local:
            self.finish_deleting()

    def finish_deleting(self) -> None:
        """Remove the blobs of deleted jobs, also where a crash or an outage came in between."""
        for ids in chunks(row.id for row in self._db.rows(deleted_jobs.select())):
            for job_id in ids:
                self._blobs.delete_under(job_prefix(job_id))
            with self._db.write(use_reserve=True) as connection:
                connection.execute(deleted_jobs.delete().where(deleted_jobs.c.id.in_(ids)))

    def _note_queued(self, count: int, size: int) -> None:
        self._jobs.unfinished_totals.add(count)
        self._jobs.byte_totals.add(size)

    def _film_bytes(self, owner: str) -> int:
        unfinished = jobs.c.status.in_(UNFINISHED)
        size = sa.case((unfinished, jobs.c.expected_bytes), else_=jobs.c.stored_bytes)
        return int(self._db.rows(sa.select(sa.func.sum(size)).where(*_of(owner)))[0][0] or 0)

    def _asset_bytes(self, owner: str) -> int:
        query = sa.select(sa.func.sum(tables.assets.c.size)).where(tables.assets.c.owner == owner)
        return int(self._db.rows(query)[0][0] or 0)

    def _link_assets(
        self, connection: sa.Connection, owner: str, spec_id: str, sha256s: set[str], now: float
    ) -> None:
        if missing := self._assets.missing(owner, sha256s):
            raise AssetsMissing(missing)
        for chunk in chunks(sha256s):
            links = [{"recipe": spec_id, "owner": owner, "sha256": sha256} for sha256 in chunk]
            connection.execute(recipe_assets.insert(), links)
            used = (tables.assets.c.owner == owner) & tables.assets.c.sha256.in_(chunk)
            connection.execute(tables.assets.update().where(used).values(used_at=now))


def _of(owner: str | None) -> list[sa.ColumnElement[bool]]:
    return [] if owner is None else [jobs.c.owner == owner]


def _matching(
    owner: str | None, batch: str | None, batched: bool | None, search: str, submitted: Period
) -> list[sa.ColumnElement[bool]]:
    conditions = _of(owner)
    if submitted.start is not None:
        conditions.append(jobs.c.created_at >= submitted.start)
    if submitted.end is not None:
        conditions.append(jobs.c.created_at < submitted.end)
    if batch is not None:
        conditions.append(jobs.c.batch == batch)
    if batched is not None:
        conditions.append(jobs.c.batch.is_not(None) if batched else jobs.c.batch.is_(None))
    if text := search.casefold():
        named = jobs.c.search.contains(text, autoescape=True)
        conditions.append(named | jobs.c.id.startswith(text, autoescape=True))
    return conditions


def _tombstones(gone: Sequence[Any], emptied: Collection[str], expired: bool) -> list[Json]:
    """Make the rows for deleted jobs, and for the batches that lost their last job."""
    owners = {("job", row.id): row.owner for row in gone}
    owners |= {("batch", row.batch): row.owner for row in gone if row.batch in emptied}
    now = time.time()
    return [
        Tombstone(id, kind, owner, now, expired)._asdict() for (kind, id), owner in owners.items()
    ]


def _row(job: NewJob, renderer_version: str) -> Json:
    return {name: value for name, value in vars(job).items() if name in jobs.c} | {
        "search": job.name.casefold(),
        "status": Status.QUEUED,
        "finish_now": False,
        "after": list(job.after),
        "renderer_version": renderer_version,
        "frames_done": len(job.frames),
        "min_frame_samples": min((frame.samples for frame in job.frames), default=None),
        "max_frame_samples": max((frame.samples for frame in job.frames), default=None),
        "progress": 0.0,
        "stats": {},
        "warnings": [],
        "stored_bytes": sum(frame.size for frame in job.frames),
    }


def _origin(job: NewJob) -> str:
    if job.rerun_of:
        return f"Submitted, to rerun job {job.rerun_of}"
    return f"Submitted, to extend job {job.parent}" if job.parent else "Submitted"


def _delete_unreferenced(
    connection: sa.Connection, table: sa.Table, link: sa.ColumnElement[str], ids: set[str | None]
) -> list[str]:
    unreferenced = table.c.id.in_(ids - {None}) & ~sa.exists().where(link == table.c.id)
    return list(connection.scalars(table.delete().where(unreferenced).returning(table.c.id)))
