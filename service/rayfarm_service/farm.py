"""The API's interface to the running farm, for the live state that is not in the database.

The API changes a job in the store first, and then calls `wake`. So no request is lost with a
crash, and no job is ever half paused. Any thread may call these methods. Those marked as cheap
are called on the event loop: they read a snapshot, and wait for nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

from prometheus_client import Metric

from rayfarm_service.store import Job

if TYPE_CHECKING:
    from rayfarm_core.converters.uploads import ConvertedUpload
    from rayfarm_core.estimation.totals import Cost
    from rayfarm_core.film import Film
    from rayfarm_core.importers.asset_references import AssetReference
    from rayfarm_worker.cluster.messages import CheckReply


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
class LiveStatus:
    """The live state of an unfinished job. For a field that is None, the stored value applies."""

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


@dataclass(frozen=True)
class Backlog:
    cores: int  # That take work.
    seconds: Mapping[tuple[str, int], float]  # The core-seconds left, by owner and priority.
    slowdown: float = 1.0  # Core-seconds for one CPU second: more where other programs run too.


class Farm(Protocol):
    def wake(self, job_ids: Collection[str]) -> None:
        """Read these jobs from the store again, because they are new or were changed. Cheap."""

    def release(self, job_ids: Collection[str]) -> None:
        """Prepare to delete ended jobs: stop all writes for them, and remove their checkpoints."""

    def live(self, job: Job) -> LiveStatus:
        """Return the live state of any unfinished job, even one that has not started. Cheap."""

    def preview(self, job_id: str, max_size: int) -> Film | None:
        """Return the frame in progress, at most `max_size` pixels a side, if there is one."""

    def list_references(
        self, assets: Mapping[str, str], models: Sequence[str]
    ) -> Future[list[AssetReference]] | None:
        """Have a worker list the files that the models refer to. None if no worker is up."""

    def check(
        self, sha256s: Collection[str], scene_json: bytes, variants: Sequence[Mapping[str, Any]]
    ) -> Future[CheckReply] | None:
        """Have a worker open the scene's files, with each variant. None if no worker is up."""

    def convert(self, file: str, assets: Mapping[str, str]) -> Future[ConvertedUpload] | None:
        """Have a worker make a scene of an uploaded file. None if no worker is up."""

    def estimate(
        self,
        sha256s: Collection[str],
        scene_json: bytes,
        variants: Sequence[Mapping[str, Any]],
        total: int,
    ) -> Future[list[Cost]] | None:
        """Have a worker sample the first few `variants`, of `total`. None if no worker is up."""

    def backlog(self) -> Backlog:
        """Return the work of the jobs that are queued or running."""

    def workers(self) -> Sequence[Worker]:
        """List the workers, with those that left recently. Cheap."""

    def drain(self, name: str, draining: bool) -> None:
        """Give a listed worker no new tasks, or resume it, which also ends a quarantine."""

    def join_info(self) -> Mapping[str, Any] | None:
        """Return the cluster's address and versions for a new worker, or None until Ray is up."""

    def has_node(self, node_id: str) -> bool:
        """Tell whether the cluster lists a node as alive. Cheap."""

    def evict_assets(self, sha256s: Collection[str]) -> None:
        """Remove deleted assets, and all that was derived from them, from the workers' caches."""

    def metrics(self) -> Iterable[Metric]:
        """Return the engine's own metrics. The API counts jobs, workers and requests itself."""
