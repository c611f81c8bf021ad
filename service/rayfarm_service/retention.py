"""Cancelling and deleting jobs and assets, when their owner asks and when they expire."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import structlog

from rayfarm_service.farm import Farm
from rayfarm_service.settings import DAY, Settings
from rayfarm_service.store import Conflict, DiskFull, Job, NotFound, Status, Store, job_prefix
from rayfarm_service.store.records import DELETED

TOMBSTONE_DAYS = 90  # For this long, the 404 of a deleted job says that it was deleted.

log = structlog.get_logger()


class Retention:
    def __init__(self, settings: Settings, store: Store, farm: Farm) -> None:
        self._store = store
        self._farm = farm
        self._job_ttl = settings.retention_days * DAY
        self._asset_ttl = settings.asset_retention_days * DAY
        self._blob_deleter = ThreadPoolExecutor(1, thread_name_prefix="blob-deleter")

    def job_expiry(self, job: Job) -> float | None:
        return job.finished_at + self._job_ttl if job.finished_at and self._job_ttl else None

    def asset_expiry(self, used_at: float) -> float | None:
        return used_at + self._asset_ttl if self._asset_ttl else None

    def cancel_jobs(self, jobs: Sequence[Job], reason: str = "") -> None:
        cancel = partial(self._store.jobs.transition_all, jobs, Status.CANCELLED, reason)
        try:
            cancel()
        except DiskFull:  # Even the database's reserve is gone, so the checkpoints go first.
            self._farm.release([job.id for job in jobs if not job.status.ended])
            cancel()
        finally:
            self._farm.wake([job.id for job in jobs])

    def delete_jobs(self, jobs: Sequence[Job], *, expired: bool = False) -> None:
        try:
            self._delete_jobs(jobs, expired)
        except DiskFull:  # Even the database's reserve is gone, so the films go before their rows.
            for job in jobs if self._store.blobs.is_local else ():
                self._store.blobs.delete_under(job_prefix(job.id))
            self._delete_jobs(jobs, expired)

    def delete_asset(self, owner: str, sha256: str) -> None:
        if self._store.assets.delete(owner, sha256):
            self._farm.evict_assets([sha256])
            self._delete_remote_blobs_soon()

    def sweep(self, now: float) -> None:
        self._delete_blobs()
        while self._job_ttl and (
            old := self._store.job_repository.ended_before(now - self._job_ttl, 500)
        ):
            self.delete_jobs(old, expired=True)
            log.info("jobs expired", count=len(old))
        if self._asset_ttl:
            for owner, sha256 in self._store.assets.unused_since(now - self._asset_ttl):
                with suppress(Conflict, NotFound):  # A request came in between.
                    self.delete_asset(owner, sha256)
        self._store.tombstones.delete_before(now - TOMBSTONE_DAYS * DAY)
        self._store.database.vacuum()

    async def run(self) -> None:
        ttls = [ttl for ttl in (self._job_ttl, self._asset_ttl) if ttl]
        pause = max(1.0, min([60.0, *ttls]))
        while True:
            try:
                await asyncio.to_thread(self.sweep, time.time())
            except Exception:
                log.exception("expired jobs and assets could not be deleted; trying again")
            await asyncio.sleep(pause)

    def _delete_jobs(self, jobs: Sequence[Job], expired: bool) -> None:
        ids = [job.id for job in jobs]
        self.cancel_jobs(jobs, DELETED)
        self._farm.release(ids)
        self._store.job_repository.delete(ids, expired)
        self._delete_remote_blobs_soon()

    def _delete_blobs(self) -> None:
        self._store.job_repository.finish_deleting()
        self._store.assets.finish_deleting()

    def _delete_remote_blobs_soon(self) -> None:
        """Delete in the background, so that no request waits for S3. The next sweep retries."""
        if not self._store.blobs.is_local:
            self._blob_deleter.submit(self._delete_blobs)
