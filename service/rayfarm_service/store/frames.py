"""Finished frames. A film is in the blob store before its row says so."""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from rayfarm_core.checksums import has_sha256, sha256_of
from rayfarm_service.store.blobs import BlobStore
from rayfarm_service.store.database import Database
from rayfarm_service.store.errors import DamagedData, NotFound, StoreError
from rayfarm_service.store.jobs import JobTable
from rayfarm_service.store.records import Frame, Json, film_key
from rayfarm_service.store.tables import frames, jobs, storable_json
from rayfarm_service.store.usage import add_usage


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
        sha256: str | None = None,
        move: bool = False,
    ) -> Frame:
        """Store the film and record its checksum. A frame that is already stored stays as it is.

        Slow for a large film. With `move` the file is taken, not copied, and may be gone even if
        the database then fails.
        """
        if stored := self.get(job_id, number):
            return stored
        size, checksum = film.stat().st_size, sha256 or sha256_of(film)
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
            self._jobs.byte_totals.add(size)
            owner = connection.scalar(counted.where(jobs.c.id == job_id).returning(jobs.c.owner))
            if owner is not None:
                connection.execute(frames.insert(), dataclasses.asdict(frame))
                add_usage(connection, owner, frames=1)
        if owner is None:
            self._blobs.delete(frame.key)  # Not under the write lock, since S3 can take a minute.
            raise NotFound("there is no such job")
        return frame

    @contextmanager
    def film(self, frame: Frame) -> Iterator[Path]:
        """Give the frame's film as a read-only file that matches its checksum.

        Raises DamagedData, or NotFound if the job has been deleted.
        """
        with ExitStack() as stack:
            try:
                path = stack.enter_context(self._blobs.local(frame.key))
            except NotFound:
                raise self._damage(frame, "is missing") from None
            if not has_sha256(path, frame.sha256):
                self._blobs.cache.evict(frame.key)  # So that a repair on S3 is noticed.
                raise self._damage(frame, "does not match its checksum")
            yield path

    def verify(self, frame: Frame) -> None:
        with self.film(frame):
            pass

    def copy_film(self, frame: Frame, job_id: str) -> None:
        """Give another job a copy of this film. Raises DamagedData unless the copy is intact."""
        key = film_key(job_id, frame.number)
        try:
            self._blobs.copy(frame.key, key)
        except NotFound:
            raise self._damage(frame, "is missing") from None
        if self._blobs.sha256(key) != frame.sha256:
            raise self._damage(frame, "does not match its checksum")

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
        """List a batch's frames, in the order of its variants."""
        query = frames.select().join(jobs).where(jobs.c.batch == batch_id)
        return [Frame(*row) for row in self._db.rows(query.order_by(jobs.c.seq, frames.c.number))]

    def _damage(self, frame: Frame, what: str) -> StoreError:
        if not self.get(frame.job_id, frame.number):
            return NotFound("the job was deleted")
        return DamagedData(
            f"frame {frame.number} of job {frame.job_id} is damaged: its stored film {what}. "
            "Rerun the job, or restore the farm from a backup"
        )
