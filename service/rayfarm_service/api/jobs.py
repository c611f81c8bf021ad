"""Finding and following jobs."""

import time
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from rayfarm_service.api import models
from rayfarm_service.api.context import (
    MAX_WAIT_SECONDS,
    Cursor,
    Limit,
    TheCaller,
    TheJob,
    TheServer,
    Wait,
    page,
)
from rayfarm_service.api.views import job_view, live
from rayfarm_service.store import Conflict, NotFound, Status

router = APIRouter(prefix="/v1", tags=["jobs"])
_EVENT_SECONDS = 0.25
_CHECK_SECONDS = 0.5  # How soon a held answer notices that the client or the server is leaving.


@router.get("/jobs")
def list_jobs(
    server: TheServer,
    caller: TheCaller,
    status: Annotated[list[Status] | None, Query()] = None,
    search: Annotated[
        str, Query(max_length=1000, description="Part of a name, or the start of an id.")
    ] = "",
    batch: str | None = None,
    batched: Annotated[bool | None, Query(description="Whether it is part of a batch.")] = None,
    owner: str | None = None,
    order: Literal["newest", "oldest"] = "newest",
    cursor: Cursor = None,
    limit: Limit = 50,
) -> models.JobPage:
    """Your jobs; everyone's for the administrator."""
    if owner and not caller.may_see(owner):
        return models.JobPage(items=[], next_cursor=None)
    found = server.store.ledger.page(
        owner or caller.scope,
        statuses=status or (),
        batch=batch,
        batched=batched,
        search=search.strip(),
        cursor=int(cursor) if cursor else None,
        oldest_first=order == "oldest",
        limit=limit + 1,
    )
    jobs, next_cursor = page(found, limit, lambda job: job.seq)
    return models.JobPage(items=[job_view(server, job) for job in jobs], next_cursor=next_cursor)


@router.get("/jobs/{id}")
async def get_job(request: Request, server: TheServer, job: TheJob, wait: Wait = 0) -> models.Job:
    """Poll a job."""
    if not wait or job.status.ended:
        return job_view(server, job)
    deadline = time.monotonic() + min(wait, MAX_WAIT_SECONDS)
    with server.watchers.of(job.id) as alarm:
        while latest := await server.job(job.id):
            left = 0 if server.closing.is_set() else deadline - time.monotonic()
            if latest.status.ended or left <= 0 or await request.is_disconnected():
                return job_view(server, latest)
            await alarm.sleep(min(left, _CHECK_SECONDS))
    raise NotFound("the job was deleted")


@router.get("/jobs/{id}/events", response_class=EventSourceResponse)
async def watch_job(server: TheServer, job: TheJob) -> AsyncIterator[ServerSentEvent]:
    """A `job` event at once and at every change, and `tiles` events. It ends with the job."""
    sent = {"tiles": models.Tiles(items=[]).model_dump_json()}
    with server.watchers.of(job.id) as alarm:
        while latest := await server.job(job.id):
            tiles = models.Tiles(items=list(live(server, latest).tiles))
            for event, state in (("tiles", tiles), ("job", job_view(server, latest))):
                if (data := state.model_dump_json()) != sent.get(event):
                    sent[event] = data
                    yield ServerSentEvent(event=event, raw_data=data)
            if latest.status.ended or server.closing.is_set():
                return
            await alarm.sleep(_EVENT_SECONDS)


@router.get("/jobs/{id}/tiles")
async def list_tiles(server: TheServer, job: TheJob) -> models.Tiles:
    """The tiles being rendered now."""
    return models.Tiles(items=list(live(server, job).tiles))


@router.get("/jobs/{id}/logs")
def get_log(
    server: TheServer, job: TheJob, cursor: Cursor = None, limit: Limit = 1000
) -> models.Log:
    """The job's log, oldest line first."""
    found = server.store.jobs.log_lines(job.id, int(cursor or 0), limit + 1)
    lines = found[:limit]
    return models.Log(
        items=[models.LogLine.model_validate(line._asdict()) for line in lines],
        next_cursor=str(lines[-1].seq) if lines else cursor or "0",
        more=len(found) > limit,
    )


@router.get("/jobs/{id}/report")
def get_report(server: TheServer, job: TheJob) -> models.Document:
    """What was imported, and what was ignored."""
    report = server.store.jobs.report(job.id)
    if report is None:
        raise Conflict(f"the job is {job.status}, and its scene has not been loaded")
    return report


@router.get("/changes")
def list_changes(
    server: TheServer,
    caller: TheCaller,
    cursor: Cursor = None,
    batch: str | None = None,
    limit: Limit = 100,
) -> models.Changes:
    """The jobs whose status changed since the cursor, as they are now: for missed webhooks."""
    found = server.store.ledger.changed_since(caller.scope, int(cursor or 0), limit + 1, batch)
    jobs = found[:limit]
    return models.Changes(
        items=[job_view(server, job) for job in jobs],
        next_cursor=str(jobs[-1].change) if jobs else cursor or "0",
        more=len(found) > limit,
    )
