"""What a route is handed: the server's parts, the caller, and the job or batch that it names."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, HTTPException, Query, Request

from rayfarm_service.api.guard import Caller
from rayfarm_service.api.watching import Watchers
from rayfarm_service.farm import Farm
from rayfarm_service.retention import Retention
from rayfarm_service.settings import Settings
from rayfarm_service.store import Job, NotFound, Store
from rayfarm_service.store.records import Batch

T = TypeVar("T")


@dataclass(frozen=True)
class Server:
    settings: Settings
    store: Store
    farm: Farm
    retention: Retention
    # Slow work has threads of its own, so that no kind of it can hold up another, or a poll.
    developing: CapacityLimiter
    previewing: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    validating: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    validating_bulk: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(1))
    # More threads for a burst of polls would only fight the event loop for the GIL.
    looking_up: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(2))
    watchers: Watchers = field(default_factory=Watchers)
    closing: threading.Event = field(default_factory=threading.Event)

    async def job(self, job_id: str) -> Job | None:
        jobs = self.store.jobs
        return jobs.remembered(job_id) or await to_thread.run_sync(
            jobs.get, job_id, limiter=self.looking_up
        )


async def _server(request: Request) -> Server:
    server: Server = request.app.state.server
    return server


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


async def administrator_only(request: Request) -> None:
    if not (await _caller(request)).admin:
        raise HTTPException(403, "this needs the administrator's token")


async def _job(id: str, request: Request) -> Job:
    job = await (await _server(request)).job(id)
    if job and (await _caller(request)).may_see(job.owner):
        return job
    raise NotFound("there is no such job")


TheServer = Annotated[Server, Depends(_server)]
TheCaller = Annotated[Caller, Depends(_caller)]
TheJob = Annotated[Job, Depends(_job)]


def _batch(id: str, server: TheServer, caller: TheCaller) -> Batch:
    batch = server.store.batches.get(id)
    if batch and caller.may_see(batch.owner):
        return batch
    raise NotFound("there is no such batch")


TheBatch = Annotated[Batch, Depends(_batch)]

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
