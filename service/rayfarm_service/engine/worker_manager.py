"""Keeps a healthy actor on every node, and tells the scheduler which workers take work."""

import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from math import inf
from typing import Any

import structlog

from rayfarm_service.engine.active_frame import ActiveFrame
from rayfarm_service.engine.background_io import BackgroundIO
from rayfarm_service.engine.timing import Clock, Timing
from rayfarm_service.engine.worker_registry import WorkerRecord, WorkerRegistry
from rayfarm_service.farm import Worker
from rayfarm_service.scheduling import FailureTracker, Machine, Scheduler
from rayfarm_service.store import NotFound, Store, asset_key
from rayfarm_worker.cluster.client import NodeInfo, Pool, WorkerClient
from rayfarm_worker.cluster.messages import Failure, Heartbeat
from rayfarm_worker.cluster.versions import mismatch, versions

_MAX_FAILED_STARTS = 3  # Consecutive failures, after which a worker's status is `set_aside`.
_MAX_BACKOFF_SECONDS = 60.0  # Between attempts to start an actor.
_STALE_NODE_SECONDS = 20.0  # Ray lists a killed node as alive for up to this long.
_MAX_HEARTBEATS_PER_SECOND = 25  # Over the whole farm. Each costs the server as much as a task.
_FREE_SPACE_SECONDS = 1.0  # The longest wait for workers to free space.

log = structlog.get_logger()


@dataclass(eq=False)
class WorkerHandle:
    """One node, and its current actor."""

    node: NodeInfo
    record: WorkerRecord
    machine: Machine[ActiveFrame]
    client: WorkerClient | None = None
    heartbeat: Heartbeat | None = None  # The current actor's latest.
    heartbeat_sent_at: float | None = None  # Set while a heartbeat call is unanswered.
    alive_at: float = -inf  # When the latest answered heartbeat call was sent.
    next_heartbeat: float = 0.0
    warm: bool = False  # The actor's kernels are loaded.
    unconfirmed: bool = False  # An actor was lost on this node, and no other has answered since.
    failed_starts: int = 0
    start_error: str | None = None  # Why no usable actor can be started on this node.
    rejection: str | None = None  # Why the current actor gets no work, although it runs.
    missed_heartbeats: int = 0  # In a row. Each doubles the timeout, in case of mere overload.
    cached_scenes: set[str] = field(default_factory=set)  # Ids of jobs.

    @property
    def name(self) -> str:
        return self.machine.name

    @property
    def draining(self) -> bool:
        return self.record.history.draining or bool(self.heartbeat and self.heartbeat.leaving)


class _StoredAssets:
    def __init__(self, store: Store) -> None:
        self._blobs, self._table = store.blobs, store.assets

    def size(self, sha256: str) -> int:
        try:
            return self._blobs.size(asset_key(sha256))
        except NotFound:
            raise FileNotFoundError(sha256) from None

    def read(self, sha256: str, start: int, length: int) -> bytes:
        try:
            return self._blobs.read(asset_key(sha256), start, length)
        except NotFound:
            raise FileNotFoundError(sha256) from None

    def discard_if_damaged(self, sha256: str) -> bool:
        return self._table.discard_if_damaged(sha256)


def _busy_cores(machine: Machine[ActiveFrame]) -> int:
    """Count the cores that have a task. A load counts as one."""
    return min(sum(max(each.cores, 1) for each in machine.assignments), machine.cores)


class WorkerManager:
    def __init__(
        self,
        store: Store,
        scheduler: Scheduler[ActiveFrame],
        failures: FailureTracker,
        io: BackgroundIO,
        clock: Clock,
        timing: Timing,
    ) -> None:
        self.pool: Pool | None = None
        self.registry = WorkerRegistry(store, io)
        self.handles: dict[str, WorkerHandle] = {}  # By name.
        self.idle = False  # No actors run, since an autoscaler removes only nodes without one.
        self.on_loss: Callable[[WorkerHandle, str], None] = lambda *_: None
        self._stale_nodes: dict[str, float] = {}  # Replaced nodes, and until when to ignore them.
        self._first_seen: dict[str, float] = {}  # For each node that has no handle yet.
        self._assets = _StoredAssets(store)
        self._freeing_space = threading.Lock()
        self._freeing: dict[WorkerClient, Future[Any]] = {}
        self._versions = versions()
        self._scheduler = scheduler
        self._failures = failures
        self._io = io
        self._clock = clock
        self._timing = timing

    def sync_nodes(self, nodes: Sequence[NodeInfo]) -> None:
        """Add and remove workers to match the cluster's list of nodes."""
        now, unmatched = self._clock.now, {node.id: node for node in nodes}
        for worker in list(self.handles.values()):
            if not unmatched.pop(worker.node.id, None):
                self.mark_lost(worker, "it left the cluster, or was cut off")
                del self.handles[worker.name]
                log.info("A worker left", worker=worker.name)
        self._stale_nodes = {i: until for i, until in self._stale_nodes.items() if until > now}
        self._first_seen = {i: self._first_seen.get(i, now) for i in unmatched}
        for node in unmatched.values():
            if node.id not in self._stale_nodes:
                self._add_node(node)

    def tick(self) -> None:
        for worker in self.handles.values():
            self._health_check(worker)
        self.registry.tick(self._clock.now, set(self.handles))

    def mark_lost(self, worker: WorkerHandle, reason: str) -> None:
        """Kill the worker's actor and requeue its tasks. The next tick starts another actor."""
        if not worker.client:
            return
        self._stop_actor(worker)
        worker.unconfirmed = True
        if worker.machine.assignments:
            self.record_failure(worker, reason)
            self.on_loss(worker, reason)

    def record_failure(self, worker: WorkerHandle, reason: str, details: str = "") -> None:
        log.warning("A worker failed", worker=worker.name, reason=details or reason)
        self.registry.record_failure(worker.record, reason)

    def quarantine(self, worker: WorkerHandle, reason: str, seconds: float) -> None:
        self._failures.quarantine(worker.name, reason, self._clock.now + seconds)
        self._update_scheduler(worker)

    def reject(self, worker: WorkerHandle, reason: str) -> None:
        """Give a worker no work until its actor is replaced, or an administrator resumes it."""
        worker.rejection = reason
        self._update_scheduler(worker)

    def drain(self, name: str, draining: bool) -> None:
        if record := self.registry.records.get(name):
            self.registry.set_draining(record, draining)
        if not draining:
            self._failures.reinstate(name)
        if worker := self.handles.get(name):
            worker.next_heartbeat = 0.0
            if not draining:
                worker.rejection = None
            self._update_scheduler(worker)

    def evict_assets(self, sha256s: Collection[str]) -> None:
        """Tell the running actors. No other needs to know, since caches end with their actor."""
        for worker in self.handles.values():
            if worker.client:
                worker.client.evict_sources(sha256s)

    def free_disk_space(self, min_free_bytes: int) -> None:
        """Empty the asset caches that may share the server's disk. Any thread may call this."""
        with self._freeing_space:
            clients = {
                client for worker in list(self.handles.values()) if (client := worker.client)
            }
            # A frozen worker is waited for only once.
            unanswered = {c: r for c, r in self._freeing.items() if c in clients and not r.done()}
            asked = {c: c.free_disk_space(min_free_bytes) for c in clients - unanswered.keys()}
            self._freeing = unanswered | asked
            wait(asked.values(), timeout=_FREE_SPACE_SECONDS)

    def evict_jobs(self, job_ids: Collection[str]) -> None:
        for worker in self.handles.values():
            if worker.client:
                worker.client.evict_jobs(job_ids)

    def evict_parsed_scene(self, job_id: str) -> None:
        for worker in self.handles.values():
            if worker.client and job_id in worker.cached_scenes:
                worker.cached_scenes.remove(job_id)
                worker.client.evict_sources([job_id])

    def status(self, worker: WorkerHandle) -> str:
        if worker.draining:
            return "draining" if worker.machine.assignments else "drained"
        if self._quarantine_reason(worker):
            return "set_aside"
        if worker.warm or self.idle:
            return "ready"
        return "offline" if worker.unconfirmed else "starting"

    def inspection_client(self) -> WorkerClient | None:
        """Choose the same usable worker each time, since it has the files of the last request."""
        for _, worker in sorted(self.handles.items()):
            if worker.heartbeat and self.status(worker) in ("ready", "starting"):
                return worker.client
        return None

    def views(self) -> list[Worker]:
        views = []
        for name, record in sorted(self.registry.records.items()):
            worker = self.handles.get(name)
            busy = _busy_cores(worker.machine) if worker else 0
            views.append(record.view(self.status(worker) if worker else "offline", busy))
        return views

    def waiting_reason(self) -> str | None:
        """Say why no worker takes work, or return None if one does."""
        if self._scheduler.machines:
            return None
        workers = [(self.status(worker), worker) for worker in self.handles.values()]
        if any(worker.heartbeat and worker.heartbeat.compiling for _, worker in workers):
            return "Compiling the renderer's kernels, which takes about a minute, once."
        if not self.pool or any(status in ("starting", "ready") for status, _ in workers):
            return "Waiting for a worker to start."
        for status, worker in workers:
            if status == "set_aside":
                # A task's error may quote another owner's scene.
                by_a_job = self._failures.is_quarantined_by_a_job(worker.name)
                is_private = by_a_job and not (worker.start_error or worker.rejection)
                why = "it keeps failing" if is_private else self._quarantine_reason(worker)
                return f"No worker can take work. {worker.name} is set aside: {why}"
        if any(status != "offline" for status, _ in workers):
            return "Every worker is drained."
        return "No worker is connected. Add one with `rayfarm worker`."

    def _quarantine_reason(self, worker: WorkerHandle) -> str | None:
        quarantine = self._failures.quarantine_reason(worker.name, self._clock.now)
        return worker.start_error or worker.rejection or quarantine

    def _update_scheduler(self, worker: WorkerHandle) -> None:
        if worker.warm and self.status(worker) == "ready":
            self._scheduler.add_machine(worker.machine)
        else:
            self._scheduler.remove_machine(worker.machine)

    def _add_node(self, node: NodeInfo) -> None:
        """Register a node. A restarted worker keeps its name; a duplicate name gets a number."""
        names = chain([node.name], (f"{node.name}-{number}" for number in count(2)))
        for name in names:
            previous = self.handles.get(name)
            if not previous or previous.unconfirmed:
                break
            if previous.alive_at < self._first_seen[node.id] and not self.idle:
                return  # `previous` may be this worker's dead node. Its next heartbeat decides.
        if previous:
            self._stop_actor(previous)
            self._stale_nodes[previous.node.id] = self._clock.now + _STALE_NODE_SECONDS
        record = self.registry.register(name, node.cpus)
        self.handles[name] = WorkerHandle(node, record, Machine(name, node.cpus))
        log.info("A worker joined", worker=name, cpus=node.cpus)
        self._health_check(self.handles[name])

    def _health_check(self, worker: WorkerHandle) -> None:
        now = self._clock.now
        if self.idle:
            if not worker.machine.assignments:
                self._stop_actor(worker)
        elif worker.heartbeat_sent_at is not None:
            # Compiling on a busy machine can keep the actor from answering for a long time.
            timeout = self._timing.start
            if worker.heartbeat and not worker.heartbeat.compiling:
                timeout = self._timing.heartbeat_timeout * 2**worker.missed_heartbeats
            if now - worker.heartbeat_sent_at > timeout:
                worker.missed_heartbeats = min(worker.missed_heartbeats + 1, 2)
                self._on_actor_failed(worker, f"it gave no answer for {timeout:.0f} s")
        elif now >= worker.next_heartbeat:
            assert self.pool
            if not worker.client:
                worker.client = WorkerClient(self.pool.start_actor(worker.node), self._assets)
            worker.heartbeat_sent_at = now
            worker.client.heartbeat(self._callback(worker, self._on_heartbeat))
        self._update_scheduler(worker)

    def _callback(
        self, worker: WorkerHandle, on_success: Callable[[WorkerHandle, Any], None]
    ) -> Callable[[Any], None]:
        """Make a reply handler that runs on the engine's thread, and ignores a replaced actor."""

        def on_reply(client: WorkerClient | None, reply: Any) -> None:
            if client is not worker.client:
                return
            if isinstance(reply, Failure):
                log.debug("An actor failed", worker=worker.name, details=reply.traceback)
                self._on_actor_failed(worker, reply.message)
            else:
                on_success(worker, reply)

        return partial(self._io.post, on_reply, worker.client)

    def _on_heartbeat(self, worker: WorkerHandle, heartbeat: Heartbeat) -> None:
        assert worker.client
        is_first = worker.heartbeat is None
        worker.heartbeat, worker.unconfirmed = heartbeat, False
        if worker.heartbeat_sent_at is not None:
            worker.alive_at = worker.heartbeat_sent_at
        worker.heartbeat_sent_at = None
        worker.next_heartbeat = self._clock.now + max(
            self._timing.heartbeat, len(self.handles) / _MAX_HEARTBEATS_PER_SECOND
        )
        worker.record.version = heartbeat.versions.get("rayfarm")
        if is_first and (error := mismatch(heartbeat.versions, self._versions)):
            worker.failed_starts = max(worker.failed_starts, _MAX_FAILED_STARTS)
            self._on_actor_failed(worker, error)
        elif is_first:
            if heartbeat.compiling:
                log.info("Compiling the kernels: about a minute, once", worker=worker.name)
            worker.client.warm_up(self._callback(worker, self._on_warm))
        elif heartbeat.leaving and not worker.machine.assignments:
            self._update_scheduler(worker)
            worker.client.confirm_drained()

    def _on_warm(self, worker: WorkerHandle, _: None) -> None:
        worker.warm, worker.failed_starts, worker.start_error = True, 0, None
        self._failures.clear_exclusions(worker.name)  # The new actor may have new libraries.
        self._update_scheduler(worker)
        log.info("A worker is ready", worker=worker.name)

    def _on_actor_failed(self, worker: WorkerHandle, reason: str) -> None:
        worker.failed_starts += not worker.warm
        self.mark_lost(worker, reason)
        worker.next_heartbeat = self._clock.now + min(worker.failed_starts**2, _MAX_BACKOFF_SECONDS)
        if worker.failed_starts >= _MAX_FAILED_STARTS:
            worker.start_error = f"it cannot start: {reason}"
            self.record_failure(worker, worker.start_error)

    def _stop_actor(self, worker: WorkerHandle) -> None:
        if worker.client:
            worker.client.close()
        worker.client = worker.heartbeat = worker.heartbeat_sent_at = worker.rejection = None
        worker.warm, worker.next_heartbeat = False, 0.0
        worker.cached_scenes.clear()
        self._scheduler.remove_machine(worker.machine)
