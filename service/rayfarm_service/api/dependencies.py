"""The routes' dependencies: the app's state, the caller, and the job or batch in the path."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, HTTPException, Query, Request

from rayfarm_service.api.download_queue import FairThreads, WaitingClients
from rayfarm_service.api.ids import full_id
from rayfarm_service.api.middleware.auth import Caller
from rayfarm_service.api.notifier import JobNotifier
from rayfarm_service.farm import Farm
from rayfarm_service.retention import Retention
from rayfarm_service.settings import Settings
from rayfarm_service.store import Job, NotFound, Store
from rayfarm_service.store.records import Batch

T = TypeVar("T")


@dataclass(frozen=True)
class AppState:
    settings: Settings
    store: Store
    farm: Farm
    retention: Retention
    # Each kind of slow work has its own threads, so that it cannot delay other kinds, or polls.
    download_threads: FairThreads  # For one frame at a time.
    sequence_threads: FairThreads  # For videos and resumed archives, which take every frame.
    preview_threads: FairThreads = field(default_factory=lambda: FairThreads(2))
    validation_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    bulk_validation_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(1))
    copy_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(4))
    # More threads for a burst of polls would only fight the event loop for the GIL.
    lookup_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    waiting_clients: WaitingClients = field(default_factory=WaitingClients)
    inspection_locks: defaultdict[tuple[str, str], asyncio.Lock] = field(  # By owner and queue.
        default_factory=lambda: defaultdict(asyncio.Lock)
    )
    notifier: JobNotifier = field(default_factory=JobNotifier)
    closing: threading.Event = field(default_factory=threading.Event)

    async def job(self, job_id: str) -> Job | None:
        jobs = self.store.jobs
        return jobs.cached(job_id) or await to_thread.run_sync(
            jobs.get, job_id, limiter=self.lookup_threads
        )


async def _state(request: Request) -> AppState:
    state: AppState = request.app.state.rayfarm
    return state


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


async def administrator_only(request: Request) -> None:
    if not (await _caller(request)).admin:
        raise HTTPException(403, "this needs the administrator's token")


async def _job(id: str, request: Request) -> Job:
    state, caller = await _state(request), await _caller(request)
    job = await state.job(id)
    if job and caller.may_see(job.owner):
        return job
    found = await to_thread.run_sync(
        full_id, state.store, caller, "job", id, limiter=state.lookup_threads
    )
    if job := await state.job(found):
        return job
    raise NotFound("the job was deleted")


StateDep = Annotated[AppState, Depends(_state)]
CallerDep = Annotated[Caller, Depends(_caller)]
JobDep = Annotated[Job, Depends(_job)]


def _batch(id: str, state: StateDep, caller: CallerDep) -> Batch:
    batch = state.store.batches.get(id)
    if batch and caller.may_see(batch.owner):
        return batch
    if batch := state.store.batches.get(full_id(state.store, caller, "batch", id)):
        return batch
    raise NotFound("the batch was deleted")


BatchDep = Annotated[Batch, Depends(_batch)]

MAX_WAIT_SECONDS = 3600
Wait = Annotated[
    float,
    Query(ge=0, allow_inf_nan=False, description="Seconds to wait for the end; an hour at most."),
]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items in a page.")]
Cursor = Annotated[
    str | None, Query(pattern="^[0-9]{0,18}$", description="An earlier answer's `next_cursor`.")
]


def page(
    found: Sequence[T], limit: int, position: Callable[[T], object]
) -> tuple[Sequence[T], str | None]:
    """Given up to `limit` + 1 items, return a page of them and the cursor of the next."""
    return found[:limit], str(position(found[limit - 1])) if found[limit:] else None
