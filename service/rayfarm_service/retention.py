"""Deleting jobs and assets, when their owner asks and when they expire."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

import structlog

from rayfarm_service.farm import Farm
from rayfarm_service.settings import DAY, Settings
from rayfarm_service.store import Conflict, DiskFull, Job, NotFound, Status, Store

log = structlog.get_logger()
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Retention:
    def __init__(self, settings: Settings, store: Store, farm: Farm) -> None:
        self._store = store
        self._farm = farm
        self._job_life = settings.retention_days * DAY
        self._asset_life = settings.asset_retention_days * DAY

    def job_expiry(self, job: Job) -> float | None:
        return job.finished_at + self._job_life if job.finished_at and self._job_life else None

    def asset_expiry(self, used_at: float) -> float | None:
        return used_at + self._asset_life if self._asset_life else None

    def delete_jobs(self, jobs: Sequence[Job]) -> None:
        store, ids = self._store, [job.id for job in jobs]
        self._farm.wake(self._even_if_full(store.jobs.move_all, jobs, Status.CANCELLED, "deleted"))
        self._farm.release(ids)
        self._even_if_full(store.ledger.delete, ids)

    def delete_asset(self, owner: str, sha256: str) -> None:
        if self._even_if_full(self._store.assets.delete, owner, sha256):
            self._farm.forget_assets([sha256])

    def sweep(self, now: float) -> None:
        self._store.ledger.finish_deleting()
        while self._job_life and (
            old := self._store.ledger.ended_before(now - self._job_life, 500)
        ):
            self.delete_jobs(old)
            log.info("jobs expired", count=len(old))
        if self._asset_life:
            for owner, sha256 in self._store.assets.unused_since(now - self._asset_life):
                with suppress(Conflict, NotFound):  # A request came in between.
                    self.delete_asset(owner, sha256)
        self._store.database.tidy()

    async def run(self) -> None:
        lives = [life for life in (self._job_life, self._asset_life) if life]
        pause = max(1.0, min([60.0, *lives]))
        while True:
            try:
                await asyncio.to_thread(self.sweep, time.time())
            except Exception:
                log.exception("expired jobs and assets could not be deleted; trying again")
            await asyncio.sleep(pause)

    def _even_if_full(self, change: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Deleting is the way out of a full disk, so it may use the database's reserve."""
        try:
            return change(*arguments)
        except DiskFull:
            self._store.database.free_reserve()
            return change(*arguments)
