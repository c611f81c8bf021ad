"""The rows of existing jobs: cached reads, and every change, of which listeners are notified."""

import dataclasses
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from rayfarm_service.packed_specs import StoredSpec
from rayfarm_service.store import prerequisites, tables
from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import Conflict, IllegalTransition, NotFound
from rayfarm_service.store.outbox import enqueue_webhooks
from rayfarm_service.store.owner_totals import OwnerTotals
from rayfarm_service.store.records import (
    DELETED,
    NEXT_STATES,
    UNFINISHED,
    Job,
    Json,
    LogLine,
    Status,
)
from rayfarm_service.store.tables import jobs, logs
from rayfarm_service.store.usage import UsageTable, add_usage

MAX_WARNINGS = 200
_MAX_CACHED = 16_384
_SELECT = sa.select(*(jobs.c[field.name] for field in dataclasses.fields(Job)))
_BY_ID = _SELECT.where(jobs.c.id == sa.bindparam("id"))


class JobTable:
    """An `owner` of None means every owner. Changing a deleted job raises NotFound."""

    def __init__(self, database: Database, usage: UsageTable) -> None:
        self._db = database
        self._usage = usage
        self._recent: OrderedDict[str, Job] = OrderedDict()  # No other server changes the rows.
        self._changes = 0
        self.unfinished_totals = OwnerTotals(database.lock)
        self.byte_totals = OwnerTotals(database.lock)  # Of films, stored or expected.
        self.listeners: list[Callable[[Collection[str]], None]] = []  # Told the changed ids.
        # Told the jobs that were released or cancelled because of the jobs that they waited for.
        self.on_dependents_changed: Callable[[Collection[str]], None] = lambda _: None
        database.next_sequence(database.rows(sa.select(sa.func.max(jobs.c.change)))[0][0] or 0)

    def cached(self, job_id: str) -> Job | None:
        """Return the job if it is in the cache, without a query."""
        return self._recent.get(job_id)

    def get(self, job_id: str) -> Job | None:
        if job := self._recent.get(job_id):
            return job
        changes = self._changes
        with self._db.read() as connection:
            found = [_job(row) for row in connection.execute(_BY_ID, {"id": job_id})]
        # A poll never waits for a writer. If one came in between, the row may be old by now.
        if self._db.lock.acquire(blocking=False):
            self._cache(found if changes == self._changes else ())
            self._db.lock.release()
        return found[0] if found else None

    def select(
        self, *conditions: sa.ColumnElement[bool], order: Any = jobs.c.seq, limit: int | None = None
    ) -> list[Job]:
        rows = self._db.rows(_SELECT.where(*conditions).order_by(order).limit(limit))
        return [_job(row) for row in rows]

    def many(self, job_ids: Collection[str]) -> list[Job]:
        """Return the jobs that exist, oldest first."""
        found = [job for ids in chunks(job_ids) for job in self.select(jobs.c.id.in_(ids))]
        return sorted(found, key=lambda job: job.seq)

    def unfinished(self) -> list[Job]:
        """Return the queued, running and paused jobs, oldest first."""
        return self.select(jobs.c.status.in_(UNFINISHED))

    def stored_spec(self, job_id: str) -> StoredSpec:
        query = sa.select(tables.recipes.c.document, jobs.c.patch).select_from(
            jobs.join(tables.recipes)
        )
        for document, patch in self._db.rows(query.where(jobs.c.id == job_id)):
            return StoredSpec(bytes(document), patch)
        raise NotFound("there is no such job")

    def report(self, job_id: str) -> Json | None:
        rows = self._db.rows(sa.select(jobs.c.report).where(jobs.c.id == job_id))
        return rows[0][0] if rows else None

    def transition(self, job_id: str, to: Status, reason: str = "") -> Job:
        """Change a job's status: check, save, log, enqueue webhooks and notify listeners.

        A failure's reason becomes the job's `error`. Repeating a transition changes nothing.
        """
        with self._db.lock:
            job = self._existing(job_id)
            if to != job.status and to not in NEXT_STATES[job.status]:
                raise IllegalTransition(job.status, to)
            if to == Status.SUCCEEDED and job.frames_done != job.frames_total:
                raise Conflict(f"only {job.frames_done} of {job.frames_total} frames are stored")
            self.transition_all([job], to, reason)
            return self._existing(job_id)

    def transition_all(self, candidates: Iterable[Job], to: Status, reason: str = "") -> list[str]:
        """Transition, in one transaction, the jobs for which it is legal, and return their ids."""
        with self._db.lock:
            ids = [job.id for job in candidates]
            current = [self._existing(ids[0])] if len(ids) == 1 else self.many(ids)
            moving = [job for job in current if to in NEXT_STATES[job.status]]
            if moving:
                moving_ids, cancelling = [job.id for job in moving], to == Status.CANCELLED
                # The dependents of a job that is being deleted are told of the deletion.
                matters = reason != DELETED and (
                    to.ended or any(job.status == Status.FAILED for job in moving)
                )
                with self.changing(
                    moving_ids, use_reserve=cancelling, affects_dependents=matters
                ) as connection:
                    self._write_transitions(connection, moving, to, reason)
        return [job.id for job in moving]

    def update(
        self,
        job_id: str,
        *,
        progress: float | None = None,
        stats: Mapping[str, float] | None = None,
        report: Json | None = None,
        warnings: Iterable[str] = (),
        renderer_version: str | None = None,
        priority: int | None = None,
        finish_now: bool | None = None,
    ) -> Job:
        """Save what is given. `stats` join the stored ones; a warning is kept and logged once."""
        values: dict[str, Any] = {
            "progress": progress,
            "report": tables.storable_json(report),
            "renderer_version": renderer_version,
            "priority": priority,
            "finish_now": finish_now,
        }
        with self._db.lock:
            job = self._existing(job_id)
            fresh = self._unseen(job, map(tables.storable, warnings))
            if job.status == Status.SUCCEEDED:
                del values["progress"]
            values = {name: value for name, value in values.items() if value is not None} | {
                "stats": job.stats | dict(stats or {}),
                "warnings": _capped(job.warnings + fresh),
            }
            uncharged = values["stats"].get("cpu_seconds", 0) - job.charged_cpu_seconds
            with self.changing([job_id]) as connection:
                if uncharged > 0:
                    values["charged_cpu_seconds"] = values["stats"]["cpu_seconds"]
                    add_usage(connection, job.owner, cpu_seconds=uncharged)
                connection.execute(jobs.update().where(jobs.c.id == job_id), values)
                self._write_log(connection, [(job_id, text) for text in fresh], "warning")
            if uncharged > 0:
                self._usage.on_charged(job.owner)
            return self._existing(job_id)

    def log(self, job_id: str, message: str, level: str = "info") -> None:
        """Add a line, at level info, warning or error. A deleted job's line is dropped."""
        with self._db.lock:
            if self.get(job_id):
                with self._db.write() as connection:
                    self._write_log(connection, [(job_id, message)], level)

    def log_lines(self, job_id: str, after: int = 0, limit: int | None = None) -> list[LogLine]:
        query = sa.select(logs.c.seq, logs.c.time, logs.c.level, logs.c.message)
        query = query.where(logs.c.job_id == job_id, logs.c.seq > after).order_by(logs.c.seq)
        return [LogLine(*row) for row in self._db.rows(query.limit(limit))]

    @contextmanager
    def changing(
        self,
        job_ids: Collection[str],
        *,
        use_reserve: bool = False,
        affects_dependents: bool = False,
    ) -> Iterator[sa.Connection]:
        """Open a transaction that changes or deletes these jobs' rows.

        With `affects_dependents`, the jobs that wait for them are updated in the same transaction.
        """
        dependents: list[str] = []
        with self._db.lock:
            try:
                with self._db.write(use_reserve=use_reserve) as connection:
                    yield connection
                    if affects_dependents:
                        dependents = self.update_waiting(
                            connection, _dependents(connection, job_ids)
                        )
                    only = {"id": next(iter(job_ids))} if len(job_ids) == 1 else None
                    fresh = list(connection.execute(_BY_ID, only)) if only else []
            except BaseException:
                self._invalidate(job_ids)
                raise
            finally:
                self._changes += 1
                self._invalidate(dependents)
            if fresh:
                self._cache(map(_job, fresh))
            else:
                self._invalidate(job_ids)
        for listener in self.listeners:
            listener([*job_ids, *dependents])
        if dependents:
            self.on_dependents_changed(dependents)

    def update_waiting(self, connection: sa.Connection, job_ids: Collection[str]) -> list[str]:
        """Record why these jobs wait for others, and return the ids of all jobs that changed.

        A job that can never start is cancelled, and so in turn are those that wait for it.
        """
        changed = []
        while job_ids:
            found = [o for ids in chunks(job_ids) for o in prerequisites.outlooks(connection, ids)]
            by_reason = defaultdict[str, list[str]](list)
            for job_id, reason, is_final in found:
                if is_final:
                    by_reason[str(reason)].append(job_id)
            reasons = [
                {"job": each.job_id, "after_reason": None if each.is_final else each.reason}
                for each in found
            ]
            if reasons:
                connection.execute(jobs.update().where(jobs.c.id == sa.bindparam("job")), reasons)
            for reason, cancelled in by_reason.items():
                for ids in chunks(cancelled):
                    rows = connection.execute(_SELECT.where(jobs.c.id.in_(ids)))
                    moving = list(map(_job, rows))
                    self._write_transitions(connection, moving, Status.CANCELLED, reason, True)
            changed += [each.job_id for each in found]
            job_ids = _dependents(connection, [each.job_id for each in found if each.is_final])
        return changed

    def _existing(self, job_id: str) -> Job:
        if job := self.get(job_id):
            return job
        raise NotFound("there is no such job")

    def _unseen(self, job: Job, warnings: Iterable[str]) -> list[str]:
        seen = set(job.warnings)
        fresh = [text for text in dict.fromkeys(warnings) if text not in seen]
        if fresh and len(seen) > MAX_WARNINGS:
            seen = {line.message for line in self.log_lines(job.id)}
        return [text for text in fresh if text not in seen]

    def _cache(self, fresh: Iterable[Job]) -> None:
        self._recent.update((job.id, job) for job in fresh)
        while len(self._recent) > _MAX_CACHED:
            self._recent.popitem(last=False)

    def _invalidate(self, job_ids: Iterable[str]) -> None:
        for job_id in job_ids:
            self._recent.pop(job_id, None)

    def _write_transitions(
        self,
        connection: sa.Connection,
        moving: list[Job],
        to: Status,
        reason: str,
        is_error: bool = False,
    ) -> None:
        now, is_error = time.time(), is_error or to == Status.FAILED
        changes = [
            {
                "job": job.id,
                "status": to,
                "change": self._db.next_sequence(),
                "error": reason if is_error else None,
                "progress": 1.0 if to == Status.SUCCEEDED else job.progress,
                "started_at": job.started_at or (now if to == Status.RUNNING else None),
                "finished_at": now if to.ended else None,
            }
            for job in moving
        ]
        connection.execute(jobs.update().where(jobs.c.id == sa.bindparam("job")), changes)
        message = f"{to.capitalize()}: {reason}" if reason else to.capitalize()
        level = "error" if is_error else "info"
        self._write_log(connection, [(job.id, message) for job in moving], level)
        if to.ended:
            enqueue_webhooks(connection, moving, to, reason, now)

    def _write_log(
        self, connection: sa.Connection, lines: list[tuple[str, str]], level: str
    ) -> None:
        shared = {"time": time.time(), "level": level}
        rows = [
            shared | {"job_id": i, "seq": self._db.next_sequence(), "message": m} for i, m in lines
        ]
        if rows:
            connection.execute(logs.insert(), rows)


def chunks(values: Iterable[str]) -> list[list[str]]:
    """Split `values` into lists short enough for one IN clause."""
    values = list(values)
    return [values[start : start + 1000] for start in range(0, len(values), 1000)]


def _dependents(connection: sa.Connection, job_ids: Collection[str]) -> set[str]:
    return {each for ids in chunks(job_ids) for each in prerequisites.dependents(connection, ids)}


def _job(row: Any) -> Job:
    fields: Json = row._asdict() | {"status": Status(row.status)}
    return Job(**fields)


def _capped(warnings: list[str]) -> list[str]:
    if len(warnings) <= MAX_WARNINGS:
        return warnings
    return [*warnings[:MAX_WARNINGS], "There are more warnings in the job's log."]
