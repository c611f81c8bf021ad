"""The engine's thread, and the implementation of `farm.Farm` that the API calls."""

import math
import queue
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import structlog
from prometheus_client import Metric

from rayfarm_core.film import Film
from rayfarm_service.engine import inspection, views
from rayfarm_service.engine.active_frame import ActiveFrame
from rayfarm_service.engine.background_io import DISK_FULL, BackgroundIO, transient_error
from rayfarm_service.engine.dispatch import Dispatcher
from rayfarm_service.engine.job_manager import JobManager
from rayfarm_service.engine.preview_snapshot import open_snapshot
from rayfarm_service.engine.timing import Clock, Timing
from rayfarm_service.engine.worker_manager import WorkerManager
from rayfarm_service.farm import Backlog, LiveStatus, Worker
from rayfarm_service.scheduling import FailureTracker, Scheduler
from rayfarm_service.settings import Settings
from rayfarm_service.store import DiskFull, Job, Status, Store, StoreUnavailable
from rayfarm_worker.cluster.client import NodeInfo, Pool

T = TypeVar("T")

_MAX_ACTIONS_PER_ITERATION = 64
_WORK_SECONDS_PER_CORE = 120.0  # The autoscaler is asked for one core for this much work.
_JOBS_SAMPLED = 50
_JOIN_SECONDS = 2.0  # The thread can hang in a call to a dead head, and checkpoints cannot wait.

log = structlog.get_logger()


class Engine:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        on_crash: Callable[[], object],
        timing: Timing | None = None,
    ) -> None:
        """Start the engine. `on_crash` is called while an unrecoverable exception is handled."""
        self._timing = timing = timing or Timing()
        self._folder = settings.data_dir / "work"
        self._autoscaled = bool(settings.ray_address)
        self._max_cores_requested = settings.autoscale_max_cores
        self._cores_requested: int | None = None  # None until the first request replaces any other.
        self._nodes_thread: threading.Thread | None = None
        self._max_triangles = settings.max_triangles
        self._on_crash = on_crash
        self._clock = clock = Clock()
        self._io = io = BackgroundIO(timing.retry)
        self._scheduler: Scheduler[ActiveFrame] = Scheduler()
        shared = (self._scheduler, FailureTracker(), io, clock, timing)
        self._workers = WorkerManager(store, *shared)
        self._jobs = JobManager(store, self._folder, *shared)
        self._dispatcher = Dispatcher(self._jobs, self._workers, *shared, settings.max_triangles)
        self._jobs.on_end = self._dispatcher.on_job_ended
        store.jobs.on_dependents_changed = self.wake

        self._join_info: Mapping[str, Any] | None = None
        self._node_ids: Collection[str] = ()
        self._worker_views: Sequence[Worker] = ()
        self._waiting_reason: str | None = None  # Why no job runs.
        self._backoff: tuple[str, float] | None = None  # A storage error, and when to retry.
        self._blocked = self._disk_is_full = False
        self._require_space = partial(store.disk.require, settings.data_dir)
        store.disk.evictors.append(self._workers.free_disk_space)
        self._cores = self._cores_wanted = 0
        self._last_work = self._next_tick = self._next_disk_check = 0.0
        self._stopping = threading.Event()
        self._thread = self._spawn(self._run_once, "engine")

    def connect(self, pool: Pool, join_info: Mapping[str, Any]) -> None:
        """Start using the cluster. Until then jobs are accepted, and wait."""

        def list_nodes() -> Sequence[NodeInfo]:
            nodes = pool.nodes()
            self._node_ids = {node.id for node in nodes}
            return nodes

        first_nodes = list_nodes()

        def attach() -> None:
            self._workers.pool = pool
            self._workers.sync_nodes(first_nodes)
            self._tick()

        def poll_nodes() -> None:
            self._io.post(self._workers.sync_nodes, list_nodes())
            self._request_cores(pool, min(self._cores_wanted, self._max_cores_requested))
            self._stopping.wait(self._timing.nodes)

        def withdraw_request() -> None:  # Ray keeps a request for ever, even after its driver ends.
            try:
                self._request_cores(pool, 0)
            except Exception as error:  # A crash now would cut the last checkpoints short.
                log.warning("The autoscaler's request was not withdrawn", reason=str(error))

        self._call_sync(attach)
        self._join_info = join_info
        self._nodes_thread = self._spawn(poll_nodes, "nodes", on_stop=withdraw_request)

    def stop(self) -> None:
        self._stopping.set()
        self._io.post(lambda: None)
        self._thread.join(_JOIN_SECONDS)
        self._io.finish_commits()
        self._jobs.close()
        self._io.close()
        if self._nodes_thread:
            self._nodes_thread.join(_JOIN_SECONDS)

    def wake(self, job_ids: Collection[str]) -> None:
        self._io.post(self._jobs.stale.add, list(job_ids))

    def release(self, job_ids: Collection[str]) -> None:
        wait(self._call_sync(lambda: self._jobs.release(job_ids)))
        self._io.post(self._workers.evict_jobs, job_ids)
        for job_id in job_ids:
            shutil.rmtree(self._folder / job_id, ignore_errors=True)

    def live(self, job: Job) -> LiveStatus:
        if started := self._jobs.started.get(job.id):
            return started.live
        active = self._jobs.active.get(job.id)
        if job.status == Status.PAUSED:
            if active and active.preview_snapshot:
                frame = int(active.preview_snapshot.parent.name)
                return LiveStatus(waiting=views.PAUSED, frame=frame, preview_version=1)
            return LiveStatus(waiting=views.PAUSED)
        entry = active.entry if active else None
        in_queue = self._scheduler.waiting_reason(entry) if entry else "Waiting for a free core."
        return LiveStatus(waiting=self._waiting_reason or in_queue)

    def preview(self, job_id: str, max_size: int) -> Film | None:
        if not (job := self._jobs.active.get(job_id)):
            return None
        if frame := job.preview_frame:
            return frame.preview(max_size)
        return open_snapshot(job.preview_snapshot) if job.preview_snapshot else None

    def list_references(
        self, assets: Mapping[str, str], models: Sequence[str]
    ) -> Future[Any] | None:
        client = self._call_sync(self._workers.inspection_client)
        return inspection.list_references(client, assets, models) if client else None

    def check(
        self, sha256s: Collection[str], scene_json: bytes, variants: Sequence[Mapping[str, Any]]
    ) -> Future[Any] | None:
        if not (client := self._call_sync(self._workers.inspection_client)):
            return None
        return inspection.check(client, sha256s, scene_json, variants, self._max_triangles)

    def convert(self, file: str, assets: Mapping[str, str]) -> Future[Any] | None:
        client = self._call_sync(self._workers.inspection_client)
        return inspection.convert(client, file, assets) if client else None

    def estimate(
        self,
        sha256s: Collection[str],
        scene_json: bytes,
        variants: Sequence[Mapping[str, Any]],
        total: int,
    ) -> Future[Any] | None:
        if not (client := self._call_sync(self._workers.inspection_client)):
            return None
        return inspection.estimate(
            client, sha256s, scene_json, variants, self._max_triangles, total
        )

    def backlog(self) -> Backlog:
        return self._call_sync(lambda: views.backlog(self._jobs.active.values(), self._cores))

    def workers(self) -> Sequence[Worker]:
        return self._worker_views

    def drain(self, name: str, draining: bool) -> None:
        def change() -> None:
            self._workers.drain(name, draining)
            self._worker_views = self._workers.views()

        self._call_sync(change)

    def join_info(self) -> Mapping[str, Any] | None:
        return self._join_info

    def has_node(self, node_id: str) -> bool:
        return node_id in self._node_ids

    def evict_assets(self, sha256s: Collection[str]) -> None:
        self._io.post(self._workers.evict_assets, list(sha256s))

    def metrics(self) -> Iterable[Metric]:
        tasks, cpu_seconds = self._dispatcher.task_counts, self._dispatcher.cpu_seconds
        return views.metric_families(
            tasks, cpu_seconds, self._cores, self._cores_wanted, self._blocked
        )

    def _request_cores(self, pool: Pool, cores: int) -> None:
        if self._autoscaled and cores != self._cores_requested:
            pool.request_cores(cores)
            self._cores_requested = cores

    def _spawn(
        self, step: Callable[[], None], name: str, on_stop: Callable[[], None] = lambda: None
    ) -> threading.Thread:
        def repeat() -> None:
            try:
                while not self._stopping.is_set():
                    step()
                on_stop()
            except Exception:
                if self._stopping.is_set():  # A crash would cut the last checkpoints short.
                    log.exception("A thread failed while the server stopped", thread=name)
                else:
                    self._on_crash()

        thread = threading.Thread(target=repeat, name=name, daemon=True)
        thread.start()
        return thread

    def _call_sync(self, function: Callable[[], T]) -> T:
        """Call `function` on the engine's thread, and wait for its result."""
        result: Future[T] = Future()

        def call() -> None:
            try:
                result.set_result(function())
            except Exception as error:
                result.set_exception(error)
                raise  # The loop backs off or stops, as for any other action.

        self._io.post(call)
        while not wait([result], timeout=0.5).done:
            if self._stopping.is_set():
                raise StoreUnavailable("the server is stopping")
        return result.result()

    def _run_once(self) -> None:
        actions, wake_at = [], min(self._next_tick, self._dispatcher.take_next_fill())
        with suppress(queue.Empty):
            timeout = max(wake_at - self._clock.advance(), 0)
            actions.append(self._io.inbox.get(timeout=timeout))
            while len(actions) < _MAX_ACTIONS_PER_ITERATION:
                actions.append(self._io.inbox.get_nowait())
        now = self._clock.advance()
        for action in actions:
            self._call_guarded(action)
        if self._backoff and now >= self._backoff[1]:
            self._backoff = None
        if not self._backoff and self._jobs.stale:
            self._call_guarded(self._jobs.refresh)
        if not (self._backoff or self._io.write_error or self._disk_is_full):
            self._call_guarded(self._dispatcher.fill)
        if now >= self._next_tick:
            self._next_tick = now + self._timing.tick
            self._tick()

    def _call_guarded(self, action: Callable[[], object]) -> None:
        try:
            action()
        except (StoreUnavailable, DiskFull) as error:
            log.error("Work is blocked by storage", reason=str(error))
            self._backoff = (str(transient_error(error)), self._clock.now + self._timing.retry)

    def _tick(self) -> None:
        started = list(self._jobs.started.values())
        self._cores_wanted = self._count_cores_wanted()
        if self._cores_wanted:
            self._last_work = self._clock.now
        is_idle = self._clock.now - self._last_work > self._timing.scale_down
        self._workers.idle = self._autoscaled and is_idle
        self._workers.tick()
        self._dispatcher.tick()
        self._jobs.tick()
        self._check_disk()

        storage = self._io.write_error or (self._backoff[0] if self._backoff else None)
        frame_errors = (frame.error for job in started for frame in job.frames.values())
        error = (
            DISK_FULL if self._disk_is_full else storage or next(filter(None, frame_errors), None)
        )
        self._blocked = error is not None
        self._waiting_reason = error or self._workers.waiting_reason()
        self._cores = self._scheduler.cores
        self._worker_views = self._workers.views()
        views.publish(started, self._dispatcher.attempts, self._scheduler, self._waiting_reason)

    def _check_disk(self) -> None:
        """Send no tasks while the disk is full: their results would take what a delete frees."""
        if self._clock.now < self._next_disk_check:
            return
        was_full, self._disk_is_full = self._disk_is_full, False
        try:
            if self._scheduler.has_jobs:
                self._require_space()
        except DiskFull as error:
            self._disk_is_full, self._next_disk_check = True, self._clock.now + self._timing.retry
            if not was_full:
                log.error("Work is blocked by storage", reason=str(error))

    def _count_cores_wanted(self) -> int:
        active, started = self._jobs.active, self._jobs.started
        if not self._scheduler.has_jobs:
            return 0
        seconds = sum(job.remaining_seconds for job in started.values() if job.entry)
        # Extrapolate from the newest jobs, so that the cost does not grow with the queue.
        sample = [
            r for r in islice(reversed(active.values()), _JOBS_SAMPLED) if r.id not in started
        ]
        queued = sum(
            r.frame_seconds * (r.row.frames_total - r.frames_stored) for r in sample if r.entry
        )
        seconds += queued * (len(active) - len(started)) / max(len(sample), 1)
        return max(1, math.ceil(seconds / _WORK_SECONDS_PER_CORE))
