"""The rows that the stores hand out. Times are seconds since the Unix epoch."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

Json = dict[str, Any]
DELETED = "deleted"  # The reason with which a job is cancelled just before it is deleted.
BUILD_KEY = "build"  # In a frame's report: the engine's record of it, which no manifest shows.
TAKEN_FROM_KEY = "taken_from"  # In a frame's report: the job that rendered it, if it is a rerun's.


class Status(StrEnum):
    QUEUED = "queued"  # Waiting for its first task, or resumed and waiting for its next.
    RUNNING = "running"
    PAUSED = "paused"  # By its owner. A job blocked by a full disk keeps its status.
    SUCCEEDED = "succeeded"  # Every frame is stored, and its checksum recorded.
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self not in UNFINISHED


UNFINISHED = (Status.QUEUED, Status.RUNNING, Status.PAUSED)
_TERMINAL = {Status.SUCCEEDED, Status.FAILED, Status.CANCELLED}
NEXT_STATES: Mapping[Status, set[Status]] = {
    Status.QUEUED: {Status.RUNNING, Status.PAUSED, *_TERMINAL},
    Status.RUNNING: {Status.QUEUED, Status.PAUSED, *_TERMINAL},
    Status.PAUSED: {Status.QUEUED, *_TERMINAL},
    Status.SUCCEEDED: set(),
    Status.FAILED: {Status.QUEUED},
    Status.CANCELLED: set(),
}


def new_id() -> str:
    return secrets.token_hex(10)


@dataclass(frozen=True)
class Job:
    id: str
    seq: int  # Grows in the order of submission.
    change: int  # Grows in the order of status changes.
    owner: str
    name: str
    status: Status
    priority: int
    tile_size: int | None
    time_limit: float | None  # Seconds of rendering for the whole job.
    finish_now: bool  # Bring the tiles to one sample count and end.
    parent: str | None  # The job that this one extends.
    rerun_of: str | None  # The job whose scene, and perhaps some of whose frames, it took.
    after: list[str]  # The jobs that must succeed first.
    after_reason: str | None  # While one of them has not: why this job waits.
    batch: str | None
    webhook: str | None
    renderer_version: str
    width: int  # Of the image, after any crop.
    height: int
    samples: int
    frames_total: int
    frames_done: int
    min_frame_samples: int | None  # Over the finished frames; None while there is none.
    max_frame_samples: int | None
    progress: float
    stats: Json
    warnings: list[str]
    error: str | None
    stored_bytes: int
    charged_cpu_seconds: float  # What `usage` has counted. After a restart, `stats` can have less.
    created_at: float
    started_at: float | None
    finished_at: float | None


class Period(NamedTuple):
    start: float | None = None
    end: float | None = None  # Excluded.


ALL_TIME = Period()


@dataclass(frozen=True)
class Frame:
    """A finished frame, whose film is a blob."""

    job_id: str
    number: int
    sha256: str
    size: int
    samples: int
    report: Json  # Shown in the frame's manifest: the camera, ids and the like.
    finished_at: float

    @property
    def key(self) -> str:
        return film_key(self.job_id, self.number)


def job_prefix(job_id: str) -> str:
    """Return the prefix of a job's blobs, all of which are deleted with the job."""
    return f"jobs/{job_id}"


def film_key(job_id: str, number: int) -> str:
    return f"{job_prefix(job_id)}/films/{number}"


def asset_key(sha256: str) -> str:
    return f"assets/{sha256}"


@dataclass(frozen=True)
class NewJob:
    name: str
    width: int
    height: int
    samples: int
    frames_total: int = 1
    expected_bytes: int = 0  # What its films will take, which counts as stored until it ends.
    priority: int = 50
    tile_size: int | None = None
    time_limit: float | None = None
    parent: str | None = None
    rerun_of: str | None = None
    after: Sequence[str] = ()
    webhook: str | None = None
    patch: Sequence[Any] = ()  # How its spec differs from the shared one: see `patches`.
    other_assets: Collection[str] = ()  # The hashes that the patch brings in.
    frames: Sequence[Frame] = ()  # Taken over from `parent` or `rerun_of`.
    id: str = field(default_factory=new_id)


@dataclass(frozen=True)
class NewBatch:
    name: str
    webhook: str | None = None
    id: str = field(default_factory=new_id)


@dataclass(frozen=True)
class Batch:
    id: str
    seq: int
    owner: str
    name: str
    webhook: str | None
    created_at: float
    counts: Mapping[Status, int]
    progress: float
    finished_at: float | None

    @property
    def status(self) -> Status:
        present = {status for status, count in self.counts.items() if count}
        if len(present) == 1:
            return present.pop()
        if present & {Status.QUEUED, Status.RUNNING}:
            return Status.RUNNING
        return next(s for s in (Status.PAUSED, Status.FAILED, Status.CANCELLED) if s in present)


class Tombstone(NamedTuple):
    """All that is kept of a deleted job or batch."""

    id: str
    kind: str  # "job" or "batch".
    owner: str
    deleted_at: float
    expired: bool  # Retention deleted it, and not a request.


class IdempotencyKey(NamedTuple):
    owner: str
    key: str
    fingerprint: str  # Of the request that it came with.


class LogLine(NamedTuple):
    seq: int
    time: float
    level: str
    message: str


class Asset(NamedTuple):
    sha256: str
    size: int
    used_at: float


class Usage(NamedTuple):
    owner: str
    day: str
    cpu_seconds: float
    frames: int


class Budget(NamedTuple):
    owner: str
    cpu_hours: float  # For each calendar month.
    used_cpu_hours: float  # In this month.

    @property
    def exhausted(self) -> bool:
        return self.used_cpu_hours >= self.cpu_hours


class Token(NamedTuple):
    id: str
    owner: str
    created_at: float


class WorkerHistory(NamedTuple):
    name: str
    failures: int = 0
    last_failure: str | None = None
    draining: bool = False
    last_seen: float = 0.0


class Delivery(NamedTuple):
    id: str
    owner: str
    subject: str  # The id of a job or a batch.
    url: str
    body: str
    attempts: int
    due_at: float
