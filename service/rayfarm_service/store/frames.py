"""Finished frames. A film is in the blob store before its row says so."""

import dataclasses
import time
from pathlib import Path

import sqlalchemy as sa

from rayfarm_service.store.blobs import BlobStore
from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import NotFound
from rayfarm_service.store.files import sha256_of
from rayfarm_service.store.jobs import JobTable
from rayfarm_service.store.records import Frame, Json, film_key
from rayfarm_service.store.tables import frames, jobs, storable_json


class FrameTable:
    def __init__(self, database: Database, jobs: JobTable, blobs: BlobStore) -> None:
        self._db = database
        self._jobs = jobs
        self._blobs = blobs

    def add(
        self,
        job_id: str,
        number: int,
        film: Path,
        *,
        samples: int,
        report: Json,
        move: bool = False,
    ) -> Frame:
        """Store the film and record its checksum. A frame that is already stored stays as it is.

        Slow for a large film. With `move` the file is taken, not copied, and may be gone even if
        the database then fails.
        """
        if stored := self.get(job_id, number):
            return stored
        size, checksum = film.stat().st_size, sha256_of(film)
        self._blobs.put_file(film_key(job_id, number), film, move=move)
        frame = Frame(job_id, number, checksum, size, samples, storable_json(report), time.time())
        lowest, highest = jobs.c.min_frame_samples, jobs.c.max_frame_samples
        counted = jobs.update().values(
            frames_done=jobs.c.frames_done + 1,
            stored_bytes=jobs.c.stored_bytes + size,
            min_frame_samples=sa.case((lowest < samples, lowest), else_=samples),
            max_frame_samples=sa.case((highest > samples, highest), else_=samples),
        )
        with self._jobs.changing([job_id]) as connection:
            if job_exists := connection.execute(counted.where(jobs.c.id == job_id)).rowcount:
                connection.execute(frames.insert(), dataclasses.asdict(frame))
        if not job_exists:
            self._blobs.delete(frame.key)  # Not under the write lock, since S3 can take a minute.
            raise NotFound("there is no such job")
        return frame

    def get(self, job_id: str, number: int) -> Frame | None:
        rows = self._db.rows(
            frames.select().where(frames.c.job_id == job_id, frames.c.number == number)
        )
        return Frame(*rows[0]) if rows else None

    def numbers(self, job_id: str) -> list[int]:
        query = sa.select(frames.c.number).where(frames.c.job_id == job_id)
        return [row.number for row in self._db.rows(query.order_by(frames.c.number))]

    def of(self, job_id: str, after: int | None = None, limit: int | None = None) -> list[Frame]:
        query = frames.select().where(frames.c.job_id == job_id).order_by(frames.c.number)
        if after is not None:
            query = query.where(frames.c.number > after)
        return [Frame(*row) for row in self._db.rows(query.limit(limit))]

    def of_batch(self, batch_id: str) -> list[Frame]:
        """In the order of the variants."""
        query = frames.select().join(jobs).where(jobs.c.batch == batch_id)
        return [Frame(*row) for row in self._db.rows(query.order_by(jobs.c.seq, frames.c.number))]
