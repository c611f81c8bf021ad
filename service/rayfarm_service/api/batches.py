"""Many variants of one scene, with one status."""

import asyncio
import time

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from rayfarm_service.api import models, requests
from rayfarm_service.api.bodies import takes
from rayfarm_service.api.context import (
    MAX_WAIT_SECONDS,
    Cursor,
    Limit,
    Server,
    TheBatch,
    TheCaller,
    TheServer,
    Wait,
    page,
)
from rayfarm_service.api.orders import VALID, Desk, DryRun, Order
from rayfarm_service.api.variants import batch_order
from rayfarm_service.api.views import batch_fields
from rayfarm_service.store import Job, NotFound, Status
from rayfarm_service.store.records import Batch

router = APIRouter(prefix="/v1/batches", tags=["batches"])
_CHECK_SECONDS = 0.2


@router.post(
    "",
    status_code=202,
    response_model=models.Batch,
    responses=VALID,
    openapi_extra=takes(requests.NewBatch),
)
async def submit_batch(desk: Desk, dry_run: DryRun = False) -> models.Batch | Response:
    """Queue a job for every variant, or none if any has a mistake."""

    def prepare() -> Order:
        return batch_order(desk.server, desk.caller, desk.body.document())

    if dry_run:
        return await desk.check(prepare, bulk=True)
    batch_id = await desk.place(prepare, bulk=True)
    desk.response.headers["Location"] = f"/v1/batches/{batch_id}"
    return await to_thread.run_sync(_view, desk.server, batch_id)


@router.get("")
def list_batches(
    server: TheServer, caller: TheCaller, cursor: Cursor = None, limit: Limit = 50
) -> models.BatchPage:
    """Your batches, newest first; everyone's for the administrator."""
    found = server.store.batches.page(caller.scope, int(cursor) if cursor else None, limit + 1)
    batches, next_cursor = page(found, limit, lambda batch: batch.seq)
    items = [models.BatchSummary.model_validate(batch_fields(batch)) for batch in batches]
    return models.BatchPage(items=items, next_cursor=next_cursor)


@router.get("/{id}")
async def get_batch(
    request: Request, server: TheServer, batch: TheBatch, wait: Wait = 0
) -> models.Batch:
    """Poll a batch."""
    deadline = time.monotonic() + min(wait, MAX_WAIT_SECONDS)
    while (left := deadline - time.monotonic()) > 0 and not server.closing.is_set():
        busy = await to_thread.run_sync(server.store.batches.is_busy, batch.id)
        if not busy or await request.is_disconnected():
            break
        await asyncio.sleep(min(left, _CHECK_SECONDS))
    return await to_thread.run_sync(_view, server, batch.id)


@router.post("/{id}/cancel")
def cancel_batch(server: TheServer, batch: TheBatch) -> models.Batch:
    """Cancel the jobs that have not ended."""
    return _moved(server, batch, _jobs(server, batch), Status.CANCELLED)


@router.post("/{id}/pause")
def pause_batch(server: TheServer, batch: TheBatch) -> models.Batch:
    """Pause the jobs that have not ended."""
    return _moved(server, batch, _jobs(server, batch), Status.PAUSED)


@router.post("/{id}/resume")
def resume_batch(server: TheServer, batch: TheBatch) -> models.Batch:
    """Carry on with the paused jobs."""
    return _moved(server, batch, _jobs(server, batch, Status.PAUSED), Status.QUEUED)


@router.post("/{id}/retry")
def retry_batch(server: TheServer, batch: TheBatch) -> models.Batch:
    """Queue the failed jobs again, under the same ids."""
    if failed := _jobs(server, batch, Status.FAILED):
        server.store.ledger.check_room(batch.owner, len(failed), server.settings.max_queued_jobs)
    return _moved(server, batch, failed, Status.QUEUED)


@router.delete("/{id}", status_code=204)
def delete_batch(server: TheServer, batch: TheBatch) -> None:
    """Cancel and delete all its jobs."""
    server.retention.delete_jobs(_jobs(server, batch))


def _jobs(server: Server, batch: Batch, *statuses: Status) -> list[Job]:
    return server.store.ledger.page(None, batch=batch.id, statuses=statuses, oldest_first=True)


def _moved(server: Server, batch: Batch, jobs: list[Job], to: Status) -> models.Batch:
    server.farm.wake(server.store.jobs.move_all(jobs, to))
    return _view(server, batch.id)


def _view(server: Server, batch_id: str) -> models.Batch:
    if not (batch := server.store.batches.get(batch_id)):
        raise NotFound("the batch was deleted")
    jobs = server.store.batches.job_ids(batch_id)
    return models.Batch.model_validate(batch_fields(batch) | {"jobs": jobs})
