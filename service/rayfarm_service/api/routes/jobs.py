"""Listing, polling and streaming jobs."""

import time
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from rayfarm_service.api.dependencies import (
    MAX_WAIT_SECONDS,
    CallerDep,
    Cursor,
    JobDep,
    Limit,
    StateDep,
    Wait,
    page,
)
from rayfarm_service.api.ids import batch_filter
from rayfarm_service.api.job_filters import JobFilterDep
from rayfarm_service.api.schemas import responses
from rayfarm_service.api.views import job_view, live
from rayfarm_service.store import Conflict, NotFound, Status

router = APIRouter(prefix="/v1", tags=["jobs"])
_EVENT_SECONDS = 0.25
_CHECK_SECONDS = 0.5  # How soon a long poll notices a disconnect or a shutdown.


@router.get("/jobs")
def list_jobs(
    state: StateDep,
    chosen: JobFilterDep,
    order: Literal["newest", "oldest"] = "newest",
    cursor: Cursor = None,
    limit: Limit = 50,
    counts: Annotated[bool, Query(description="Also count the matches, by status.")] = False,
) -> responses.JobPage:
    """Your jobs; everyone's for the administrator."""
    if not chosen.is_permitted:
        zeros = responses.Counts.model_validate(dict.fromkeys(Status, 0))
        return responses.JobPage(items=[], next_cursor=None, counts=zeros if counts else None)
    found = state.store.job_repository.page(
        chosen.owner,
        statuses=chosen.statuses,
        **chosen.others,
        cursor=int(cursor) if cursor else None,
        oldest_first=order == "oldest",
        limit=limit + 1,
    )
    jobs, next_cursor = page(found, limit, lambda job: job.seq)
    items = [job_view(state, job) for job in jobs]
    response = responses.JobPage(items=items, next_cursor=next_cursor, counts=None)
    if counts:
        by_status = state.store.job_repository.counts(chosen.owner, **chosen.others)
        response.counts = responses.Counts.model_validate(by_status)
    return response


@router.get("/jobs/{id}")
async def get_job(request: Request, state: StateDep, job: JobDep, wait: Wait = 0) -> responses.Job:
    """Poll a job."""
    if not wait or job.status.ended:
        return job_view(state, job)
    deadline = time.monotonic() + min(wait, MAX_WAIT_SECONDS)
    with state.notifier.subscribe(job.id) as subscription:
        while latest := await state.job(job.id):
            left = 0 if state.closing.is_set() else deadline - time.monotonic()
            if latest.status.ended or left <= 0 or await request.is_disconnected():
                return job_view(state, latest)
            await subscription.wait(min(left, _CHECK_SECONDS))
    raise NotFound("the job was deleted")


@router.get("/jobs/{id}/events", response_class=EventSourceResponse)
async def watch_job(state: StateDep, job: JobDep) -> AsyncIterator[ServerSentEvent]:
    """A `job` event at once and at every change, and `tiles` events. It ends with the job."""
    sent = {"tiles": responses.Tiles(items=[]).model_dump_json()}
    with state.notifier.subscribe(job.id) as subscription:
        while latest := await state.job(job.id):
            tiles = responses.Tiles(items=list(live(state, latest).tiles))
            for event, payload in (("tiles", tiles), ("job", job_view(state, latest))):
                if (data := payload.model_dump_json()) != sent.get(event):
                    sent[event] = data
                    yield ServerSentEvent(event=event, raw_data=data)
            if latest.status.ended or state.closing.is_set():
                return
            await subscription.wait(_EVENT_SECONDS)


@router.get("/jobs/{id}/tiles")
async def list_tiles(state: StateDep, job: JobDep) -> responses.Tiles:
    """The tiles being rendered now."""
    return responses.Tiles(items=list(live(state, job).tiles))


@router.get("/jobs/{id}/logs")
def get_log(
    state: StateDep, job: JobDep, cursor: Cursor = None, limit: Limit = 1000
) -> responses.Log:
    """The job's log, oldest line first."""
    found = state.store.jobs.log_lines(job.id, int(cursor or 0), limit + 1)
    lines = found[:limit]
    return responses.Log(
        items=[responses.LogLine.model_validate(line._asdict()) for line in lines],
        next_cursor=str(lines[-1].seq) if lines else cursor or "0",
        more=len(found) > limit,
    )


@router.get("/jobs/{id}/report")
def get_report(state: StateDep, job: JobDep) -> responses.Document:
    """What was imported, and what was ignored."""
    report = state.store.jobs.report(job.id)
    if report is None:
        raise Conflict(f"the job is {job.status}, and its scene has not been loaded")
    return report


@router.get("/changes")
def list_changes(
    state: StateDep,
    caller: CallerDep,
    cursor: Cursor = None,
    batch: str | None = None,
    limit: Limit = 100,
) -> responses.Changes:
    """The jobs whose status changed since the cursor, as they are now: for missed webhooks."""
    found = state.store.job_repository.changed_since(
        caller.scope, int(cursor or 0), limit + 1, batch_filter(state.store, caller, batch)
    )
    jobs = found[:limit]
    return responses.Changes(
        items=[job_view(state, job) for job in jobs],
        next_cursor=str(jobs[-1].change) if jobs else cursor or "0",
        more=len(found) > limit,
    )
