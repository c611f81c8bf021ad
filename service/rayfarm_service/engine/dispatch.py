"""Sends the scheduler's assignments to workers, and accepts each reply once."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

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
        """Fill the free slots round-robin, so that a few tasks do not pile up on one machine."""
        workers = list(self._workers.handles.values())
        while workers:
            workers = [worker for worker in workers if self._send_next(worker)]

    def tick(self) -> None:
        now = self._clock.now
        for assignment, attempt in list(self.attempts.items()):
            base = self._timing.task if assignment.task else self._timing.load
            allowed = base * 2 ** min(attempt.job.timeouts, 2) + _MAX_OVERRUN * assignment.seconds
            if now - attempt.sent_at > allowed and assignment in self.attempts:
                attempt.job.timeouts += 1
                reason = f"a task was still running after {allowed:.0f} s"
                self._workers.mark_lost(attempt.worker, reason)
        for job_id in list(self._jobs_with_failures):
            if job := self._jobs.active.get(job_id):
                self._apply_blocklist(job)
            else:
                self._jobs_with_failures.remove(job_id)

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
        assert frame.plan
        for name in frame.plan.superseded(frame.shared):
            del frame.shared[name]
        for name in task.shared:
            if name not in frame.shared:
                frame.shared[name] = pool.share(frame.plan.shared(name))
        shared = [frame.shared[name] for name in task.shared]
        job.on_task_sent()
        client.run(frame.key, task, shared, assignment.oversubscribe, reply)
        return True

    def _on_reply(self, assignment: Assignment, reply: Any) -> None:
        if not (attempt := self.attempts.get(assignment)):
            return  # A late or repeated reply: the work has been handed out again.
        if isinstance(reply, Failure) and reply.kind is FailureKind.CRASH:
            self._workers.mark_lost(attempt.worker, reply.message)
            return
        frame = assignment.frame.work
        is_current = attempt.key == frame.key and not frame.closed
        self._complete(assignment, getattr(reply, "seconds", 0.0))
        if is_current and isinstance(reply, TaskDone):
            self._commit(assignment, attempt, reply)
        elif is_current and isinstance(reply, LoadResult):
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
        if assignment.task is not None:
            attempt.job.on_task_ended()

    def _requeue(self, assignment: Assignment) -> None:
        frame = assignment.frame.work
        if assignment.task is None:
            self._scheduler.unload(assignment.machine, assignment.frame)
        elif frame.plan and not frame.closed:
            frame.plan.release(assignment.task)

    def _commit(self, assignment: Assignment, attempt: Attempt, done: TaskDone) -> None:
        frame, job, worker = assignment.frame.work, attempt.job, attempt.worker
        plan = frame.plan
        assert plan
        paths = plan.stats.paths
        try:
            if not plan.commit(done.result):
                return
        except Exception as error:
            self._jobs.on_error(frame, error)
            return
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
        worker.record.paths += max(plan.stats.paths - paths, 0)
        worker.missed_heartbeats = 0
        self.task_counts["done"] += 1
        self.cpu_seconds += done.result.cpu_seconds
        assignment.frame.job.isolate = False
        for name in self._failures.succeeded(job.id, worker.name, self._clock.now):
            self._jobs.log(job, f"{name} keeps failing, and is set aside", "warning")
        self._jobs.advance(frame)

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
