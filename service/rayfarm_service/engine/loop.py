"""The engine's thread, and its face toward the API (`farm.Farm`)."""

import math
import queue
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

import structlog
from prometheus_client import Metric

from rayfarm_core.film import Film
from rayfarm_service.engine import views
from rayfarm_service.engine.agenda import Agenda
from rayfarm_service.engine.dispatch import Dispatcher
from rayfarm_service.engine.errands import Errands, passing_trouble
from rayfarm_service.engine.fleet import Fleet
from rayfarm_service.engine.frames import FrameRun
from rayfarm_service.engine.timing import Clock, Timing
from rayfarm_service.farm import Live, Worker
from rayfarm_service.scheduling import Blame, Scheduler
from rayfarm_service.settings import Settings
from rayfarm_service.store import DiskFull, Job, Status, Store, StoreUnavailable
from rayfarm_worker.link import Pool

T = TypeVar("T")

_EVENTS_PER_TURN = 64
_WORK_PER_CORE = 120.0  # Seconds. A core that would get less is not worth starting a machine for.
_JOBS_SAMPLED = 200
_STUCK_SECONDS = 2.0  # In a call to a head that has died. The checkpoints cannot wait for that.

log = structlog.get_logger()


class Engine:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        on_crash: Callable[[], object],
        timing: Timing | None = None,
    ) -> None:
        """`on_crash` is called in the handler of an error that leaves the engine unfit to go on."""
        self._timing = timing = timing or Timing()
        self._folder = settings.data_dir / "work"
        self._autoscaled = bool(settings.ray_address)
        self._on_crash = on_crash
        self._clock = clock = Clock()
        self._errands = errands = Errands(timing.retry)
        self._scheduler: Scheduler[FrameRun] = Scheduler()
        shared = (self._scheduler, Blame(), errands, clock, timing)
        self._fleet = Fleet(store, *shared)
        self._agenda = Agenda(store, self._folder, *shared)
        self._dispatcher = Dispatcher(self._agenda, self._fleet, *shared, settings.max_triangles)
        self._agenda.on_end = lambda run: self._fleet.forget_job(run.id)

        self._joining: Mapping[str, Any] | None = None
        self._workers: Sequence[Worker] = ()
        self._reason: str | None = None  # Why no job runs.
        self._hold: tuple[str, float] | None = None  # A reason to send nothing, and until when.
        self._held = False
        self._cores = self._cores_wanted = 0
        self._last_work = self._next_tick = 0.0
        self._stopping = threading.Event()
        self._thread = self._spawn(self._turn, "engine")

    def connect(self, pool: Pool, joining: Mapping[str, Any]) -> None:
        """Start using the cluster. Until then jobs are accepted, and wait."""
        nodes, requested = pool.nodes(), None

        def adopt() -> None:
            self._fleet.pool = pool
            self._fleet.see(nodes)
            self._tick()

        def watch() -> None:
            nonlocal requested
            self._errands.post(self._fleet.see, pool.nodes())
            if self._autoscaled and (wanted := self._cores_wanted) != requested:
                pool.request_cores(requested := wanted)
            self._stopping.wait(self._timing.nodes)

        self._ask(adopt)
        self._joining = joining
        self._spawn(watch, "nodes")

    def stop(self) -> None:
        self._stopping.set()
        self._errands.post(lambda: None)
        self._thread.join(_STUCK_SECONDS)
        self._agenda.close()
        self._errands.close()

    def wake(self, job_ids: Collection[str]) -> None:
        self._errands.post(self._agenda.stale.update, dict.fromkeys(job_ids))

    def release(self, job_ids: Collection[str]) -> None:
        wait(self._ask(lambda: self._agenda.release(job_ids)))
        self._errands.post(self._fleet.erase, job_ids)
        for job_id in job_ids:
            shutil.rmtree(self._folder / job_id, ignore_errors=True)

    def live(self, job: Job) -> Live:
        if run := self._agenda.started.get(job.id):
            return run.live
        run = self._agenda.runs.get(job.id)
        if job.status == Status.PAUSED:
            if run and run.still:
                frame = int(run.still.parent.name)
                return Live(waiting=views.PAUSED, frame=frame, preview_version=1)
            return Live(waiting=views.PAUSED)
        ticket = run.ticket if run else None
        in_line = self._scheduler.waiting_reason(ticket) if ticket else "Waiting for a free core."
        return Live(waiting=self._reason or in_line)

    def preview(self, job_id: str, max_size: int) -> Film | None:
        if not (run := self._agenda.runs.get(job_id)):
            return None
        if frame := run.shown_frame:
            return frame.preview(max_size)
        with suppress(FileNotFoundError):  # Its frame has been stored since.
            return Film.open(run.still) if run.still else None
        return None

    def workers(self) -> Sequence[Worker]:
        return self._workers

    def drain(self, name: str, draining: bool) -> None:
        def change() -> None:
            self._fleet.drain(name, draining)
            self._workers = self._fleet.views()

        self._ask(change)

    def join_info(self) -> Mapping[str, Any] | None:
        return self._joining

    def forget_assets(self, sha256s: Collection[str]) -> None:
        self._errands.post(self._fleet.forget, list(sha256s))

    def metrics(self) -> Iterable[Metric]:
        tasks, cpu_seconds = self._dispatcher.counts, self._dispatcher.cpu_seconds
        return views.metric_families(
            tasks, cpu_seconds, self._cores, self._cores_wanted, self._held
        )

    def _spawn(self, step: Callable[[], None], name: str) -> threading.Thread:
        def repeat() -> None:
            try:
                while not self._stopping.is_set():
                    step()
            except Exception:
                self._on_crash()

        thread = threading.Thread(target=repeat, name=name, daemon=True)
        thread.start()
        return thread

    def _ask(self, question: Callable[[], T]) -> T:
        """Have the engine's thread do something, and wait for it."""
        answer: Future[T] = Future()
        self._errands.post(lambda: answer.set_result(question()))
        while not wait([answer], timeout=0.5).done:
            if self._stopping.is_set():
                raise StoreUnavailable("the server is stopping")
        return answer.result()

    def _turn(self) -> None:
        actions = []
        with suppress(queue.Empty):
            timeout = max(self._next_tick - self._clock.advance(), 0)
            actions.append(self._errands.inbox.get(timeout=timeout))
            while len(actions) < _EVENTS_PER_TURN:
                actions.append(self._errands.inbox.get_nowait())
        now = self._clock.advance()
        for action in actions:
            self._carefully(action)
        if self._hold and now >= self._hold[1]:
            self._hold = None
        if not self._hold and self._agenda.stale:
            self._carefully(self._agenda.refresh)
        if not (self._hold or self._errands.trouble):
            self._carefully(self._dispatcher.fill)
        if now >= self._next_tick:
            self._next_tick = now + self._timing.tick
            self._tick()

    def _carefully(self, action: Callable[[], object]) -> None:
        try:
            action()
        except (StoreUnavailable, DiskFull) as error:
            log.error("Work is held up", reason=str(error))
            self._hold = (str(passing_trouble(error)), self._clock.now + self._timing.retry)

    def _tick(self) -> None:
        started = list(self._agenda.started.values())
        self._cores_wanted = self._count_cores_wanted()
        if self._cores_wanted:
            self._last_work = self._clock.now
        is_idle = self._clock.now - self._last_work > self._timing.rest
        self._fleet.resting = self._autoscaled and is_idle
        self._fleet.tick()
        self._dispatcher.tick()
        self._agenda.tick()

        storage = self._errands.trouble or (self._hold[0] if self._hold else None)
        troubles = (frame.trouble for run in started for frame in run.frames.values())
        trouble = storage or next(filter(None, troubles), None)
        self._held = trouble is not None
        self._reason = trouble or self._fleet.waiting_reason()
        self._cores = self._scheduler.cores
        self._workers = self._fleet.views()
        views.publish(started, self._dispatcher.attempts, self._scheduler, self._reason)

    def _count_cores_wanted(self) -> int:
        runs, started = self._agenda.runs, self._agenda.started
        if not self._scheduler.has_jobs:
            return 0
        seconds = sum(run.remaining_seconds for run in started.values() if run.ticket)
        # A long queue is judged by its newest jobs, so that this costs the same at any length.
        sample = [r for r in islice(reversed(runs.values()), _JOBS_SAMPLED) if r.id not in started]
        queued = sum(r.frame_seconds * (r.job.frames_total - r.stored) for r in sample if r.ticket)
        seconds += queued * (len(runs) - len(started)) / max(len(sample), 1)
        return max(1, math.ceil(seconds / _WORK_PER_CORE))
