"""Deleting jobs and assets, when their owner asks and when they expire."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

import structlog

from rayfarm_service.farm import Farm
from rayfarm_service.settings import DAY, Settings
from rayfarm_service.store import Conflict, DiskFull, Job, NotFound, Status, Store

TOMBSTONE_DAYS = 90  # For this long, the 404 of a deleted job says that it was deleted.

log = structlog.get_logger()
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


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

    def delete_jobs(self, jobs: Sequence[Job], *, expired: bool = False) -> None:
        store, ids = self._store, [job.id for job in jobs]
        self._farm.wake(
            self._using_reserve(store.jobs.transition_all, jobs, Status.CANCELLED, "deleted")
        )
        self._farm.release(ids)
        self._using_reserve(store.job_repository.delete, ids, expired)
        self._delete_remote_blobs_soon()

    def delete_asset(self, owner: str, sha256: str) -> None:
        if self._using_reserve(self._store.assets.delete, owner, sha256):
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

    def _delete_blobs(self) -> None:
        self._store.job_repository.finish_deleting()
        self._store.assets.finish_deleting()

    def _delete_remote_blobs_soon(self) -> None:
        """No request waits for S3. If this attempt fails, the next sweep tries again and logs."""
        if not self._store.blobs.is_local:
            self._blob_deleter.submit(self._delete_blobs)

    def _using_reserve(self, change: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Call `change`, freeing the database's reserve if the disk is full."""
        try:
            return change(*arguments)
        except DiskFull:
            self._store.database.free_reserve()
            return change(*arguments)
