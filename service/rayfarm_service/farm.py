"""What the API asks of the running farm: everything that is live, and so not in the database.

The API changes a job in the store first, and then calls `wake`. So no request is lost with a
crash, and no job is ever half paused. Any thread may call these methods. Those marked as cheap
are called on the event loop: they read a snapshot, and wait for nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

from prometheus_client import Metric

from rayfarm_service.store import Job

if TYPE_CHECKING:
    from rayfarm_core.film import Film


@dataclass(frozen=True)
class TileInFlight:
    """In pixels of the job's image, from its top left."""

    frame: int
    x: int
    y: int
    width: int
    height: int
    worker: str


@dataclass(frozen=True)
class Live:
    """How an unfinished job stands. What is None is taken from the store."""

    progress: float | None = None
    eta_seconds: float | None = None
    waiting: str | None = None  # Why nothing of it is being rendered, as a sentence.
    frame: int | None = None  # The frame that `preview` shows.
    preview_version: int = 0  # 0 until there is a preview; grows whenever it changes.
    tiles: Sequence[TileInFlight] = ()
    stats: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Worker:
    """One machine."""

    name: str
    cpus: int
    status: str  # starting, ready, draining, drained, set_aside or offline.
    busy: int = 0  # Cores with a task.
    version: str | None = None
    paths_per_second: float = 0.0
    throughput: list[float] = field(default_factory=list)  # Paths per second, every 5 s, to now.
    tasks_done: int = 0
    failures: int = 0
    last_failure: str | None = None
    last_seen: datetime | None = None


class Farm(Protocol):
    def wake(self, job_ids: Collection[str]) -> None:
        """These jobs are new, or were paused, resumed, cancelled, retried, given another priority
        or told to finish now: read them from the store again. Cheap."""

    def release(self, job_ids: Collection[str]) -> None:
        """These jobs have ended and are about to be deleted. Return once nothing more will be
        written for them, and their scratch files are gone."""

    def live(self, job: Job) -> Live:
        """Asked of every unfinished job that is shown, also of one far down the queue. Cheap."""

    def preview(self, job_id: str, max_size: int) -> Film | None:
        """The frame in progress, at most `max_size` pixels a side, if there is one."""

    def workers(self) -> Sequence[Worker]:
        """Cheap."""

    def drain(self, name: str, draining: bool) -> None:
        """Give a listed worker no new tasks, or take it back (also if it was set aside)."""

    def join_info(self) -> Mapping[str, Any] | None:
        """What a machine that holds the join token needs to join; None while Ray is not up."""

    def forget_assets(self, sha256s: Collection[str]) -> None:
        """These are deleted: remove them, and all made from them, from the workers' caches."""

    def metrics(self) -> Iterable[Metric]:
        """Families beyond the jobs, workers and requests that the API counts itself."""
