"""Stopping, pausing and deleting jobs. The store changes first; then the farm is woken."""

from fastapi import APIRouter

from rayfarm_service.api import models, requests
from rayfarm_service.api.bodies import Body, takes
from rayfarm_service.api.context import Server, TheJob, TheServer
from rayfarm_service.api.views import job_view
from rayfarm_service.store import Conflict, Job, Status

router = APIRouter(prefix="/v1/jobs/{id}", tags=["jobs"])


@router.post("/cancel")
def cancel_job(server: TheServer, job: TheJob) -> models.Job:
    """Stop for good. Finished frames stay."""
    return _woken(server, server.store.jobs.move(job.id, Status.CANCELLED))


@router.post("/pause")
def pause_job(server: TheServer, job: TheJob) -> models.Job:
    """Give up the job's cores, and keep its samples."""
    return _woken(server, server.store.jobs.move(job.id, Status.PAUSED))


@router.post("/resume")
def resume_job(server: TheServer, job: TheJob) -> models.Job:
    """Carry on with a paused job."""
    return _woken(server, _resumed(server, job))


@router.post("/finish")
def finish_job(server: TheServer, job: TheJob) -> models.Job:
    """Bring all tiles to one sample count, which the frame records, and succeed."""
    if job.status == Status.SUCCEEDED and job.finish_now:
        return job_view(server, job)
    _require_unfinished(job)
    return _woken(server, _resumed(server, server.store.jobs.update(job.id, finish_now=True)))


@router.patch("", openapi_extra=takes(requests.JobChange))
def change_job(server: TheServer, job: TheJob, body: Body) -> models.Job:
    """Give an unfinished job another priority."""
    change = body.parsed(requests.JobChange)
    _require_unfinished(job)
    return _woken(server, server.store.jobs.update(job.id, priority=change.priority))


@router.delete("", status_code=204)
def delete_job(server: TheServer, job: TheJob) -> None:
    """Cancel the job, and delete it with its frames and its log."""
    server.retention.delete_jobs([job])


def _resumed(server: Server, job: Job) -> Job:
    _require_unfinished(job)
    return server.store.jobs.move(job.id, Status.QUEUED) if job.status == Status.PAUSED else job


def _require_unfinished(job: Job) -> None:
    if job.status.ended:
        raise Conflict(f"the job has already ended as {job.status}")


def _woken(server: Server, job: Job) -> models.Job:
    server.farm.wake([job.id])
    return job_view(server, job)
