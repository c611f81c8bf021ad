"""Batches. Their status is counted from their jobs, so the two can never disagree."""

import sqlalchemy as sa

from rayfarm_service.store.database import Database
from rayfarm_service.store.records import UNFINISHED, Batch, Status
from rayfarm_service.store.tables import batches, jobs


class BatchTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, batch_id: str) -> Batch | None:
        with self._db.read() as connection:
            return read_batch(connection, batch_id)

    def is_busy(self, batch_id: str) -> bool:
        return bool(self._db.rows(sa.select(has_unfinished_jobs(batch_id)))[0][0])

    def job_ids(self, batch_id: str) -> list[str]:
        query = sa.select(jobs.c.id).where(jobs.c.batch == batch_id).order_by(jobs.c.seq)
        return [row.id for row in self._db.rows(query)]

    def page(self, owner: str | None, before: int | None, limit: int) -> list[Batch]:
        """Newest first. An `owner` of None means every owner."""
        query = sa.select(batches.c.id).order_by(batches.c.seq.desc()).limit(limit)
        if owner is not None:
            query = query.where(batches.c.owner == owner)
        if before is not None:
            query = query.where(batches.c.seq < before)
        return [batch for row in self._db.rows(query) if (batch := self.get(row.id))]


def has_unfinished_jobs(batch_id: str) -> sa.Exists:
    return sa.exists().where(jobs.c.batch == batch_id, jobs.c.status.in_(UNFINISHED))


def read_batch(connection: sa.Connection, batch_id: str) -> Batch | None:
    row = connection.execute(batches.select().where(batches.c.id == batch_id)).first()
    query = sa.select(
        jobs.c.status,
        sa.func.count().label("size"),
        sa.func.sum(jobs.c.progress).label("progress"),
        sa.func.max(jobs.c.finished_at).label("finished_at"),
    )
    groups = list(connection.execute(query.where(jobs.c.batch == batch_id).group_by(jobs.c.status)))
    if not row or not groups:
        return None
    counts = dict.fromkeys(Status, 0) | {Status(group.status): group.size for group in groups}
    done = sum(group.size if Status(group.status).ended else group.progress for group in groups)
    ended = all(Status(group.status).ended for group in groups)
    return Batch(
        **row._asdict(),
        counts=counts,
        progress=done / sum(counts.values()),
        finished_at=max(group.finished_at for group in groups) if ended else None,
    )
