"""Converts stored records and the engine's live status to response models."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from rayfarm_service.api.dependencies import AppState
from rayfarm_service.api.schemas import responses
from rayfarm_service.farm import LiveStatus
from rayfarm_service.store import Frame, Job, Status
from rayfarm_service.store.records import BUILD_KEY, Batch

_NO_LIVE_STATUS = LiveStatus()
_PREVIEWS_PER_FRAME = 2**24


def live(state: AppState, job: Job) -> LiveStatus:
    if job.status.ended:
        return _NO_LIVE_STATUS
    now, reason = state.farm.live(job), job.after_reason or _budget_reason(state, job.owner)
    if reason and job.status != Status.PAUSED:
        return replace(now, waiting=reason, eta_seconds=None)
    return now


def _budget_reason(state: AppState, owner: str) -> str | None:
    if not (budget := state.store.usage.exhausted().get(owner)):
        return None
    return (
        f"Held: {owner} has used up the monthly budget of {budget.cpu_hours:,g} CPU hours. "
        "It goes on next month, or when the administrator raises the budget."
    )


def job_view(state: AppState, job: Job) -> responses.Job:
    now = live(state, job)
    samples = {"min": job.min_frame_samples, "max": job.max_frame_samples}
    return responses.Job.model_validate(
        vars(job)
        | {
            "progress": min(job.progress if now.progress is None else now.progress, 1.0),
            "eta_seconds": 0.0 if job.status == Status.SUCCEEDED else now.eta_seconds,
            "waiting": now.waiting or ("It is paused." if job.status == Status.PAUSED else None),
            "stats": ({} if job.parent else {"inherited_paths": 0})
            | job.stats
            | dict(now.stats or {}),
            "samples_rendered": samples if job.frames_done else None,
            "finish_requested": job.finish_now,
            "current_frame": now.frame,
            "preview_version": job.frames_done * _PREVIEWS_PER_FRAME + now.preview_version,
            "expires_at": state.retention.job_expiry(job),
        }
    )


def frame_view(job: Job, frame: Frame) -> responses.Frame:
    own = {
        "frame": frame.number,
        "samples": frame.samples,
        "film_sha256": frame.sha256,
        "finished_at": frame.finished_at,
    }
    report = {key: value for key, value in frame.report.items() if key != BUILD_KEY}
    return responses.Frame.model_validate({"renderer_version": job.renderer_version} | report | own)


def batch_fields(state: AppState, batch: Batch) -> dict[str, Any]:
    waiting = None
    if batch.counts[Status.QUEUED] and not batch.counts[Status.RUNNING]:
        for job in state.store.job_repository.page(
            None, batch=batch.id, statuses=[Status.QUEUED], oldest_first=True, limit=1
        ):
            waiting = live(state, job).waiting
    total = sum(batch.counts.values())
    return vars(batch) | {"status": batch.status, "total": total, "waiting": waiting}


def to_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
