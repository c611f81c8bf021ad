"""Many variants of one scene, with one status."""

import asyncio
import time

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from rayfarm_core.interpreter import gc_disabled
from rayfarm_service.api.bodies import body_schema
from rayfarm_service.api.dependencies import (
    MAX_WAIT_SECONDS,
    AppState,
    BatchDep,
    CallerDep,
    Cursor,
    Limit,
    StateDep,
    Wait,
    page,
)
from rayfarm_service.api.schemas import requests, responses
from rayfarm_service.api.submission.submitter import (
    DRY_RUN_RESPONSES,
    DryRun,
    SubmitterDep,
)
from rayfarm_service.api.submission.validation import ValidatedSubmission
from rayfarm_service.api.submission.variants import validate_batch
from rayfarm_service.api.views import batch_fields
from rayfarm_service.store import Job, NotFound, Status
from rayfarm_service.store.records import Batch

router = APIRouter(prefix="/v1/batches", tags=["batches"])
_CHECK_SECONDS = 0.2


@router.post(
    "",
    status_code=202,
    response_model=responses.Batch,
    responses=DRY_RUN_RESPONSES,
    openapi_extra=body_schema(requests.NewBatch),
)
async def submit_batch(
    submitter: SubmitterDep, dry_run: DryRun = False
) -> responses.Batch | Response:
    """Queue a job for every variant, or none if any is invalid."""

    def prepare() -> ValidatedSubmission:
        return submitter.read_body(validate_batch)

    if dry_run:
        return await submitter.check(prepare, bulk=True)
    batch_id = await submitter.submit(prepare, bulk=True)
    submitter.response.headers["Location"] = f"/v1/batches/{batch_id}"
    return await to_thread.run_sync(_view, submitter.state, batch_id)


@router.get("")
def list_batches(
    state: StateDep, caller: CallerDep, cursor: Cursor = None, limit: Limit = 50
) -> responses.BatchPage:
    """Your batches, newest first; everyone's for the administrator."""
    found = state.store.batches.page(caller.scope, int(cursor) if cursor else None, limit + 1)
    batches, next_cursor = page(found, limit, lambda batch: batch.seq)
    items = [responses.BatchSummary.model_validate(batch_fields(state, batch)) for batch in batches]
    return responses.BatchPage(items=items, next_cursor=next_cursor)


@router.get("/{id}")
async def get_batch(
    request: Request, state: StateDep, batch: BatchDep, wait: Wait = 0
) -> responses.Batch:
    """Poll a batch."""
    deadline = time.monotonic() + min(wait, MAX_WAIT_SECONDS)
    while (left := deadline - time.monotonic()) > 0 and not state.closing.is_set():
        busy = await to_thread.run_sync(state.store.batches.is_busy, batch.id)
        if not busy or await request.is_disconnected():
            break
        await asyncio.sleep(min(left, _CHECK_SECONDS))
    return await to_thread.run_sync(_view, state, batch.id)


@router.post("/{id}/cancel")
@gc_disabled()
def cancel_batch(state: StateDep, batch: BatchDep) -> responses.Batch:
    """Cancel the jobs that have not ended."""
    state.retention.cancel_jobs(_jobs(state, batch))
    return _view(state, batch.id)


@router.post("/{id}/pause")
@gc_disabled()
def pause_batch(state: StateDep, batch: BatchDep) -> responses.Batch:
    """Pause the jobs that have not ended."""
    return _transition_all(state, batch, _jobs(state, batch), Status.PAUSED)


@router.post("/{id}/resume")
@gc_disabled()
def resume_batch(state: StateDep, batch: BatchDep) -> responses.Batch:
    """Resume the paused jobs."""
    return _transition_all(state, batch, _jobs(state, batch, Status.PAUSED), Status.QUEUED)


@router.post("/{id}/retry")
@gc_disabled()
def retry_batch(state: StateDep, batch: BatchDep) -> responses.Batch:
    """Queue the failed jobs again, under the same ids."""
    limits = state.settings
    queued = state.store.job_repository.retry(
        batch, max_queued=limits.max_queued_jobs, max_stored_bytes=limits.max_stored_bytes
    )
    state.farm.wake(queued)
    return _view(state, batch.id)


@router.delete("/{id}", status_code=204)
@gc_disabled()
def delete_batch(state: StateDep, batch: BatchDep) -> None:
    """Cancel and delete all its jobs."""
    state.retention.delete_jobs(_jobs(state, batch))


def _jobs(state: AppState, batch: Batch, *statuses: Status) -> list[Job]:
    return state.store.job_repository.page(
        None, batch=batch.id, statuses=statuses, oldest_first=True
    )


def _transition_all(state: AppState, batch: Batch, jobs: list[Job], to: Status) -> responses.Batch:
    state.farm.wake(state.store.jobs.transition_all(jobs, to))
    return _view(state, batch.id)


def _view(state: AppState, batch_id: str) -> responses.Batch:
    if not (batch := state.store.batches.get(batch_id)):
        raise NotFound("the batch was deleted")
    jobs = state.store.batches.job_ids(batch_id)
    return responses.Batch.model_validate(batch_fields(state, batch) | {"jobs": jobs})
