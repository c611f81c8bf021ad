"""Stopping, pausing and deleting jobs. The store changes first; then the farm is woken."""

from fastapi import APIRouter

from rayfarm_service.api.bodies import Body, body_schema
from rayfarm_service.api.dependencies import AppState, JobDep, StateDep
from rayfarm_service.api.schemas import requests, responses
from rayfarm_service.api.views import job_view
from rayfarm_service.store import Conflict, Job, Status

router = APIRouter(prefix="/v1/jobs/{id}", tags=["jobs"])
_ENDS = {Status.SUCCEEDED: "succeeded", Status.CANCELLED: "was cancelled: rerun it instead"}


@router.post("/cancel")
def cancel_job(state: StateDep, job: JobDep) -> responses.Job:
    """Stop permanently. Finished frames stay."""
    state.retention.cancel_jobs([job])
    # This changes nothing more, but it is a 409 if the job had already ended in another way.
    return job_view(state, state.store.jobs.transition(job.id, Status.CANCELLED))


@router.post("/pause")
def pause_job(state: StateDep, job: JobDep) -> responses.Job:
    """Free the job's cores, and keep its samples."""
    return _wake_and_view(state, state.store.jobs.transition(job.id, Status.PAUSED))


@router.post("/resume")
def resume_job(state: StateDep, job: JobDep) -> responses.Job:
    """Resume a paused job."""
    return _wake_and_view(state, _resumed(state, job))


@router.post("/retry")
def retry_job(state: StateDep, job: JobDep) -> responses.Job:
    """Queue a failed job again, under the same id. It keeps its frames and checkpoints."""
    if job.status in (Status.SUCCEEDED, Status.CANCELLED):
        raise Conflict(f"only a failed job can be retried, and this one {_ENDS[job.status]}")
    limits = state.settings
    state.store.job_repository.retry(
        job, max_queued=limits.max_queued_jobs, max_stored_bytes=limits.max_stored_bytes
    )
    return _wake_and_view(state, state.store.jobs.get(job.id) or job)


@router.post("/finish")
def finish_job(state: StateDep, job: JobDep) -> responses.Job:
    """Bring all tiles to one sample count, which the frame records, and succeed."""
    if job.status == Status.SUCCEEDED and job.finish_now:
        return job_view(state, job)
    _require_unfinished(job)
    warnings = [] if job.finish_now else _early_finish_warnings(job)
    job = state.store.jobs.update(job.id, finish_now=True, warnings=warnings)
    return _wake_and_view(state, _resumed(state, job))


@router.patch("", openapi_extra=body_schema(requests.JobChange))
def change_job(state: StateDep, job: JobDep, body: Body) -> responses.Job:
    """Give an unfinished job another priority."""
    change = body.parsed(requests.JobChange)
    _require_unfinished(job)
    return _wake_and_view(state, state.store.jobs.update(job.id, priority=change.priority))


@router.delete("", status_code=204)
def delete_job(state: StateDep, job: JobDep) -> None:
    """Cancel the job, and delete it with its frames and its log."""
    state.retention.delete_jobs([job])


def _early_finish_warnings(job: Job) -> list[str]:
    """Warn if any frame may not have started, since that frame will be almost pure noise."""
    if job.started_at and job.frames_total - job.frames_done <= 1:
        return []
    samples = "no more samples" if job.parent else "only 1 sample per pixel"
    if job.frames_total == 1:
        return [f"The job was told to finish before it had started, so it gets {samples}."]
    return [
        f"The job was told to finish with {job.frames_done:,} of {job.frames_total:,} frames done. "
        f"Frames that had not started get {samples}; extending the job adds samples to them."
    ]


def _resumed(state: AppState, job: Job) -> Job:
    _require_unfinished(job)
    return (
        state.store.jobs.transition(job.id, Status.QUEUED) if job.status == Status.PAUSED else job
    )


def _require_unfinished(job: Job) -> None:
    if job.status.ended:
        raise Conflict(f"the job has already ended as {job.status}")


def _wake_and_view(state: AppState, job: Job) -> responses.Job:
    state.farm.wake([job.id])
    return job_view(state, job)
