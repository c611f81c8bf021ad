"""The finished frames of a job or a batch, under the names that their files get."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Query

from rayfarm_core.file_names import distinct_names, frame_stem
from rayfarm_service.store import Conflict, Frame, Job, Store
from rayfarm_service.store.records import Batch

FirstFrame = Annotated[int | None, Query(description="The first frame to include.")]
LastFrame = Annotated[int | None, Query(description="The last frame to include.")]
FirstVariant = Annotated[int | None, Query(description="The first variant, counted from 0.")]
LastVariant = Annotated[int | None, Query(description="The last variant to include.")]


@dataclass(frozen=True)
class NamedFrame:
    stem: str
    job: Job
    frame: Frame


@dataclass(frozen=True)
class FrameSet:
    id: str
    name: str
    entries: list[NamedFrame]
    missing: list[dict[str, Any]]

    def __post_init__(self) -> None:
        if not self.entries:
            raise Conflict("none of those frames is finished")

    @property
    def identity(self) -> object:
        """Equal identities give equal files."""
        return self.id, [(entry.stem, entry.frame.sha256) for entry in self.entries], self.missing


def job_frames(store: Store, job: Job, first: int | None, last: int | None) -> FrameSet:
    chosen = [frame for frame in store.frames.of(job.id) if _within(frame.number, first, last)]
    entries = [NamedFrame(frame_stem(frame.number), job, frame) for frame in chosen]
    return FrameSet(job.id, job.name, entries, _unfinished([job]))


def batch_frames(store: Store, batch: Batch, first: int | None, last: int | None) -> FrameSet:
    jobs = store.job_repository.page(None, batch=batch.id, oldest_first=True)
    named = zip(distinct_names(job.name for job in jobs), jobs, strict=True)
    chosen = {job.id: (n, job) for i, (n, job) in enumerate(named) if _within(i, first, last)}
    entries = []
    for frame in store.frames.of_batch(batch.id):
        if frame.job_id in chosen:
            name, job = chosen[frame.job_id]
            stem = f"{name}/{frame_stem(frame.number)}" if job.frames_total > 1 else name
            entries.append(NamedFrame(stem, job, frame))
    return FrameSet(batch.id, batch.name, entries, _unfinished(job for _, job in chosen.values()))


def _within(number: int, first: int | None, last: int | None) -> bool:
    return (first is None or first <= number) and (last is None or number <= last)


def _unfinished(jobs: Iterable[Job]) -> list[dict[str, Any]]:
    return [
        {"job": job.id, "name": job.name, "reason": job.error or _count(job)}
        for job in jobs
        if job.frames_done < job.frames_total
    ]


def _count(job: Job) -> str:
    return f"{job.frames_done} of {job.frames_total} frames are finished"
