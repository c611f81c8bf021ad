"""Sends the scheduler's assignments to workers, and accepts each reply once."""

import math
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from rayfarm_core.plan import FramePlan, Result
from rayfarm_service import scheduling
from rayfarm_service.engine.active_frame import ActiveFrame, FrameState
from rayfarm_service.engine.active_job import ActiveJob
from rayfarm_service.engine.background_io import BackgroundIO
from rayfarm_service.engine.build_check import BuildCheck
from rayfarm_service.engine.job_manager import JobManager
from rayfarm_service.engine.scene_builds import SceneBuild
from rayfarm_service.engine.timing import Clock, Timing
from rayfarm_service.engine.worker_manager import WorkerHandle, WorkerManager
from rayfarm_service.scheduling import FailureTracker, Scheduler
from rayfarm_service.store import Status, StoreUnavailable
from rayfarm_worker.cluster.client import WorkerClient
from rayfarm_worker.cluster.messages import Failure, FailureKind, LoadRequest, LoadResult, TaskDone

Assignment = scheduling.Assignment[ActiveFrame]

_LARGE_SCENE_BYTES = 256 << 10  # Larger JSON goes to each machine once, and not with every frame.
_MIN_LOGGED_SECONDS = 0.5  # A shorter job names its workers in its manifest, and not in its log.
_MAX_OVERRUN = 20  # A task's deadline grows by this many times its estimate.
_FILL_SECONDS_PER_WORKER = 0.0005  # The least time between two passes over all the workers.


@dataclass(frozen=True)
class Attempt:
    job: ActiveJob
    worker: WorkerHandle
    client: WorkerClient
    key: str
    sent_at: float

    @property
    def is_compiling(self) -> bool:
        return bool(self.worker.heartbeat and self.key in self.worker.heartbeat.compiling_for)


class Dispatcher:
    def __init__(
        self,
        jobs: JobManager,
        workers: WorkerManager,
        scheduler: Scheduler[ActiveFrame],
        failures: FailureTracker,
        io: BackgroundIO,
        clock: Clock,
        timing: Timing,
        max_triangles: int,
    ) -> None:
        self.attempts: dict[Assignment, Attempt] = {}
        self.task_counts: Counter[str] = Counter()  # By outcome.
        self.cpu_seconds = 0.0
        self._jobs_with_failures: set[str] = set()
        self._freed: dict[WorkerHandle, None] = {}  # Those with a reply since the last `fill`.
        self._next_pass, self._next_fill = 0.0, math.inf
        self._build_check = BuildCheck(jobs, workers, failures)
        self._jobs = jobs
        self._workers = workers
        self._scheduler = scheduler
        self._failures = failures
        self._io = io
        self._clock = clock
        self._timing = timing
        self._max_triangles = max_triangles
        workers.on_loss = self._on_worker_lost

    def fill(self) -> None:
        """Fill the free slots round-robin, so that a few tasks do not pile up on one machine.

        Asking every worker after every event would cost the square of the farm's size. So between
        such passes, only the workers that have just replied are asked.
        """
        workers, self._freed = list(self._freed), {}
        if (now := self._clock.now) >= self._next_pass:
            workers = list(self._workers.handles.values())
            self._next_pass = now + _FILL_SECONDS_PER_WORKER * len(workers)
        else:
            self._next_fill = self._next_pass
        while workers:
            workers = [worker for worker in workers if self._send_next(worker)]

    def take_next_fill(self) -> float:
        """Return when `fill` is due again even if nothing happens, and forget that time."""
        due, self._next_fill = self._next_fill, math.inf
        return due

    def tick(self) -> None:
        now = self._clock.now
        for assignment, attempt in list(self.attempts.items()):
            base = self._timing.task if assignment.task else self._timing.load
            estimate = assignment.seconds / max(assignment.cores, 1)
            allowed = base * 2 ** min(attempt.job.timeouts, 2) + _MAX_OVERRUN * estimate
            if now - attempt.sent_at > allowed and assignment in self.attempts:
                attempt.job.timeouts += 1
                reason = f"a task was still running after {allowed:.0f} s"
                self._workers.mark_lost(attempt.worker, reason)
        for job_id in list(self._jobs_with_failures):
            if job := self._jobs.active.get(job_id):
                self._apply_blocklist(job)
            else:
                self._jobs_with_failures.remove(job_id)

    def on_job_ended(self, job: ActiveJob) -> None:
        """Stop the loads of a job that was cut short. After a success, they warm the caches."""
        self._workers.evict_parsed_scene(job.id)
        if job.frames_stored < job.row.frames_total:
            for assignment, attempt in self.attempts.items():
                if attempt.job is job and assignment.task is None:
                    attempt.client.cancel_load(attempt.key)

    def _send_next(self, worker: WorkerHandle) -> bool:
        if not (assignment := self._scheduler.assign(worker.machine, self._clock.now)):
            return False
        frame, task = assignment.frame.work, assignment.task
        job, client, pool = self._jobs.active[frame.job_id], worker.client, self._workers.pool
        assert client and pool
        self.attempts[assignment] = Attempt(job, worker, client, frame.key, self._clock.now)
        reply = partial(self._io.post, self._on_reply, assignment)
        self._jobs.mark_running(job)
        if task is None:
            if isinstance(job.scene, bytes) and len(job.scene) > _LARGE_SCENE_BYTES:
                job.scene = pool.share(job.scene)
            frame.clients.add(client)
            if cache_scene := job.row.frames_total > 1:
                worker.cached_scenes.add(job.id)
            request = LoadRequest(
                frame.key, job.id, frame.number, cache_scene, job.assets, self._max_triangles
            )
            client.load(request, job.scene, reply)
            return True
        plan, key, shared = frame.plan, frame.key, frame.shared
        assert plan

        def send() -> None:
            try:
                if ready := plan.prepare(task):
                    values = shared.references(plan, task, pool)
                    client.run(key, ready, values, assignment.oversubscribe, reply)
                else:
                    self._io.post(self._on_unsent, assignment, None)
            except Exception as error:
                self._io.post(self._on_unsent, assignment, error)

        job.on_task_sent()
        self._io.send(send)
        return True

    def _on_unsent(self, assignment: Assignment, error: Exception | None) -> None:
        """Take back a task. An error is the frame's only if its plan still wanted the task."""
        frame = assignment.frame.work
        if assignment in self.attempts:
            self._complete(assignment, 0.0)
            if frame.plan and not frame.closed and frame.plan.release(assignment.task) and error:
                self._jobs.on_error(frame, error)

    def _on_reply(self, assignment: Assignment, reply: Any) -> None:
        if not (attempt := self.attempts.get(assignment)):
            return  # A late or repeated reply: the work has been handed out again.
        if isinstance(reply, Failure) and reply.kind is FailureKind.CRASH:
            self._workers.mark_lost(attempt.worker, reply.message)
            return
        frame = assignment.frame.work
        is_current = attempt.key == frame.key and not frame.closed
        if is_current and isinstance(reply, TaskDone):
            # The task keeps its slot until it is in the film, so a slow disk slows the workers.
            assert frame.plan
            frame.pending_commits += 1
            on_done = partial(self._on_committed, assignment, attempt, reply)
            self._io.commit(partial(_commit, frame.plan, reply.result), on_done)
            return
        self._complete(assignment, getattr(reply, "seconds", 0.0))
        if is_current and isinstance(reply, LoadResult):
            self._on_loaded(assignment, attempt, reply)
        else:
            self._requeue(assignment)
            if is_current:
                self._on_failure(assignment, attempt, reply)
            elif assignment.task is None:
                attempt.client.release(attempt.key)  # The load may have ended after the release.
                if frame.job_id not in self._jobs.active:
                    attempt.client.evict_sources([frame.job_id])

    def _on_loaded(self, assignment: Assignment, attempt: Attempt, loaded: LoadResult) -> None:
        job, worker = attempt.job, attempt.worker
        assert worker.heartbeat
        build = SceneBuild(worker.name, worker.heartbeat.libraries, loaded.digests)
        if self._build_check.accept(job, build):
            self._scheduler.loaded(assignment, loaded.seconds)
            self._jobs.on_loaded(assignment.frame.work, loaded, build)
        else:
            self._requeue(assignment)
            self._jobs_with_failures.add(job.id)
            self._apply_blocklist(job)

    def _complete(self, assignment: Assignment, seconds: float) -> None:
        attempt = self.attempts.pop(assignment)
        self._scheduler.complete(assignment, seconds)
        self._freed[attempt.worker] = None
        if assignment.task is not None:
            attempt.job.on_task_ended()

    def _requeue(self, assignment: Assignment) -> None:
        frame = assignment.frame.work
        if assignment.task is None:
            self._scheduler.unload(assignment.machine, assignment.frame)
        elif frame.plan and not frame.closed:
            frame.plan.release(assignment.task)

    def _on_committed(
        self, assignment: Assignment, attempt: Attempt, done: TaskDone, commit: Future[int | None]
    ) -> None:
        frame = assignment.frame.work
        frame.pending_commits -= 1
        if assignment in self.attempts:
            self._complete(assignment, done.seconds)
        if frame.closed:
            return
        if error := commit.exception():
            self._jobs.on_error(frame, error)
        elif (paths := commit.result()) is not None:
            self._count_success(assignment, attempt, done, paths)
        self._jobs.advance(frame)

    def _count_success(
        self, assignment: Assignment, attempt: Attempt, done: TaskDone, paths: int
    ) -> None:
        frame, job, worker = assignment.frame.work, attempt.job, attempt.worker
        frame.commits += 1
        if frame.state is FrameState.PREVIEWING:
            frame.start_rendering()
        frame.clear_error()
        if worker.name not in job.logged_workers and job.render_seconds > _MIN_LOGGED_SECONDS:
            job.logged_workers.add(worker.name)
            self._jobs.log(job, f"Rendering on {worker.name}")
        frame.workers.add(worker.name)
        job.preview_version += 1
        frame.spent_seconds += done.seconds
        worker.record.tasks_done += 1
        worker.record.paths += paths
        worker.missed_heartbeats = 0
        self.task_counts["done"] += 1
        self.cpu_seconds += done.result.cpu_seconds
        assignment.frame.job.isolate = False
        for name in self._failures.succeeded(job.id, worker.name, self._clock.now):
            self._jobs.log(job, f"{name} keeps failing, and is set aside", "warning")

    def _on_failure(self, assignment: Assignment, attempt: Attempt, failure: Failure) -> None:
        job, worker = attempt.job, attempt.worker
        match failure.kind:
            case FailureKind.NOT_LOADED:
                if assignment.frame.machines.get(worker.machine):
                    self._scheduler.unload(worker.machine, assignment.frame)
            case FailureKind.INPUT:
                self._jobs.end(job, Status.FAILED, failure.message)
            case FailureKind.SERVER:
                self._jobs.on_error(assignment.frame.work, StoreUnavailable(failure.message))
            case FailureKind.WORKER_DISK:
                self._workers.record_failure(worker, failure.message)
                self._workers.quarantine(worker, failure.message, self._timing.worker_disk)
                self._jobs.log(job, f"{worker.name}: {failure.message}", "warning")
            case _:
                self.task_counts["failed"] += 1
                self._workers.record_failure(worker, failure.message, failure.traceback)
                self._count_failure(job, worker, failure.message)

    def _on_worker_lost(self, worker: WorkerHandle, reason: str) -> None:
        """Requeue the worker's tasks, and isolate their jobs, any of which may be the cause.

        The failure counts against a job only if that job was alone on the worker.
        """
        jobs = set()
        for assignment in list(worker.machine.assignments):
            jobs.add(self.attempts[assignment].job)
            self.task_counts["lost"] += 1
            self._complete(assignment, 0.0)
            self._requeue(assignment)
        for job in jobs:
            if not job.entry:
                continue
            job.entry.isolate = True
            if len(jobs) == 1:
                self._count_failure(job, worker, reason)
            else:
                self._jobs.log(job, f"A task failed on {worker.name}: {reason}", "warning")

    def _count_failure(self, job: ActiveJob, worker: WorkerHandle, reason: str) -> None:
        self._jobs.log(job, f"A task failed on {worker.name}: {reason}", "warning")
        self._failures.failed(job.id, worker.name, reason)
        self._jobs_with_failures.add(job.id)
        self._apply_blocklist(job)

    def _apply_blocklist(self, job: ActiveJob) -> None:
        """Take the job off the workers that keep failing it, and fail the job if none is left."""
        if not job.entry:
            return
        job.entry.blocklist = self._failures.blocklist(job.id)
        for frame in job.entry.frames:
            for machine in [m for m in frame.machines if m.name in job.entry.blocklist]:
                self._scheduler.unload(machine, frame)
        usable = [
            worker.name
            for worker in self._workers.handles.values()
            if self._workers.status(worker) in ("ready", "starting", "offline")
        ]
        if self._failures.retries_exhausted(job.id, usable):
            reason = f"It failed on every worker that tried: {self._failures.last_reason(job.id)}"
            self._jobs.end(job, Status.FAILED, reason)


def _commit(plan: FramePlan, result: Result) -> int | None:
    """Add a result to its film. Return the paths that it adds, or None if it is not wanted."""
    before = plan.stats.paths
    return max(plan.stats.paths - before, 0) if plan.commit(result) else None
