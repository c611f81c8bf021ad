"""Sends the scheduler's assignments to actors, and takes each answer once."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

from rayfarm_service import scheduling
from rayfarm_service.engine.agenda import Agenda
from rayfarm_service.engine.errands import Errands
from rayfarm_service.engine.fleet import Fleet, Seat
from rayfarm_service.engine.frames import FrameRun
from rayfarm_service.engine.runs import Run
from rayfarm_service.engine.timing import Clock, Timing
from rayfarm_service.scheduling import Blame, Scheduler
from rayfarm_service.store import Status, StoreUnavailable
from rayfarm_worker.link import Link
from rayfarm_worker.messages import Done, Failure, Fault, Loaded, Order

Assignment = scheduling.Assignment[FrameRun]

_LARGE_SCENE = 256 << 10  # Bytes of JSON that go to each machine once, and not with every frame.
_WORTH_A_LINE = 0.5  # Seconds. A shorter job names its workers in its manifest alone.
_OVERRUN = 20  # A task may take this many times its estimate, beyond the usual deadline.


@dataclass(frozen=True)
class _Attempt:
    seat: Seat
    link: Link
    key: str
    sent_at: float


class Dispatcher:
    def __init__(
        self,
        agenda: Agenda,
        fleet: Fleet,
        scheduler: Scheduler[FrameRun],
        blame: Blame,
        errands: Errands,
        clock: Clock,
        timing: Timing,
        max_triangles: int,
    ) -> None:
        self.attempts: dict[Assignment, _Attempt] = {}
        self.counts: Counter[str] = Counter()  # Of tasks, by outcome.
        self.cpu_seconds = 0.0
        self._troubled: set[str] = set()  # Jobs that have failed somewhere.
        self._agenda = agenda
        self._fleet = fleet
        self._scheduler = scheduler
        self._blame = blame
        self._errands = errands
        self._clock = clock
        self._timing = timing
        self._max_triangles = max_triangles
        fleet.on_loss = self._lost

    def fill(self) -> None:
        """One assignment to each machine in turn, so that a few tasks do not pile on one."""
        seats = list(self._fleet.seats.values())
        while seats:
            seats = [seat for seat in seats if self._feed(seat)]

    def tick(self) -> None:
        now = self._clock.now
        for assignment, attempt in list(self.attempts.items()):
            run = assignment.frame.work.run
            usual = self._timing.task if assignment.task else self._timing.load
            allowed = usual * 2 ** min(run.timeouts, 2) + _OVERRUN * assignment.seconds
            if now - attempt.sent_at > allowed and assignment in self.attempts:
                run.timeouts += 1
                self._fleet.lose(attempt.seat, f"a task was still running after {allowed:.0f} s")
        for job_id in list(self._troubled):
            if job_id in self._agenda.runs:
                self._judge(self._agenda.runs[job_id])
            else:
                self._troubled.remove(job_id)

    def _feed(self, seat: Seat) -> bool:
        if not (assignment := self._scheduler.assign(seat.machine, self._clock.now)):
            return False
        frame, task, link, pool = (
            assignment.frame.work,
            assignment.task,
            seat.link,
            self._fleet.pool,
        )
        run = frame.run
        assert link and pool
        self.attempts[assignment] = _Attempt(seat, link, frame.key, self._clock.now)
        reply = partial(self._errands.post, self._answered, assignment)
        self._agenda.mark_running(run)
        if task is None:
            if isinstance(run.scene, bytes) and len(run.scene) > _LARGE_SCENE:
                run.scene = pool.share(run.scene)
            frame.links.add(link)
            if many := run.job.frames_total > 1:
                seat.jobs.add(run.id)
            order = Order(frame.key, run.id, frame.number, many, run.assets, self._max_triangles)
            link.load(order, run.scene, reply)
            return True
        if task.shared is not None and task.shared not in frame.shared:
            assert frame.plan
            frame.shared[task.shared] = pool.share(frame.plan.shared(task.shared))
        run.task_sent()
        link.run(frame.key, task, frame.shared.get(task.shared), assignment.express, reply)
        return True

    def _answered(self, assignment: Assignment, answer: Any) -> None:
        if not (attempt := self.attempts.get(assignment)):
            return  # Late or repeated: its work was handed out again.
        if isinstance(answer, Failure) and answer.fault is Fault.CRASH:
            self._fleet.lose(attempt.seat, answer.message)
            return
        frame = assignment.frame.work
        is_wanted = attempt.key == frame.key and not frame.closed
        self._settle(assignment, getattr(answer, "seconds", 0.0))
        if is_wanted and isinstance(answer, Done):
            self._commit(assignment, attempt.seat, answer)
        elif is_wanted and isinstance(answer, Loaded):
            self._scheduler.loaded(assignment, answer.seconds)
            self._agenda.loaded(frame, answer)
        else:
            self._take_back(assignment)
            if is_wanted:
                self._failed(assignment, attempt.seat, answer)
            elif assignment.task is None:
                attempt.link.release(attempt.key)  # The load may have outrun the first release.
                if frame.run.id not in self._agenda.runs:
                    attempt.link.forget([frame.run.id])

    def _settle(self, assignment: Assignment, seconds: float) -> None:
        del self.attempts[assignment]
        self._scheduler.settle(assignment, seconds)
        if assignment.task is not None:
            assignment.frame.work.run.task_ended()

    def _take_back(self, assignment: Assignment) -> None:
        frame = assignment.frame.work
        if assignment.task is None:
            self._scheduler.unload(assignment.machine, assignment.frame)
        elif frame.plan and not frame.closed:
            frame.plan.release(assignment.task)

    def _commit(self, assignment: Assignment, seat: Seat, done: Done) -> None:
        frame = assignment.frame.work
        run, plan = frame.run, frame.plan
        assert plan
        paths = plan.stats.paths
        try:
            if not plan.commit(done.result):
                return
        except Exception as error:
            self._agenda.stumble(frame, error)
            return
        frame.commits += 1
        # A draft is shown only once it is whole, which is when it has measured the frame.
        frame.has_picture = frame.has_picture or frame.measured or frame.progress > 0
        frame.mended()
        if seat.name not in run.workers and run.render_seconds > _WORTH_A_LINE:
            run.workers.add(seat.name)
            self._agenda.note(run, f"Rendering on {seat.name}")
        frame.workers.add(seat.name)
        run.preview_version += 1
        frame.spent_seconds += done.seconds
        seat.record.tasks_done += 1
        seat.record.paths += max(plan.stats.paths - paths, 0)
        seat.freezes = 0
        self.counts["done"] += 1
        self.cpu_seconds += done.result.cpu_seconds
        assignment.frame.job.suspect = False
        for name in self._blame.succeeded(run.id, seat.name, self._clock.now):
            self._agenda.note(run, f"{name} keeps failing, and is set aside", "warning")
        self._agenda.advance(frame)

    def _failed(self, assignment: Assignment, seat: Seat, failure: Failure) -> None:
        frame = assignment.frame.work
        match failure.fault:
            case Fault.NOT_LOADED:
                if assignment.frame.machines.get(seat.machine):
                    self._scheduler.unload(seat.machine, assignment.frame)
            case Fault.INPUT:
                self._agenda.end(frame.run, Status.FAILED, failure.message)
            case Fault.SERVER:
                self._agenda.stumble(frame, StoreUnavailable(failure.message))
            case Fault.WORKER_DISK:
                self._fleet.note_failure(seat, failure.message)
                self._fleet.set_aside(seat, failure.message, self._timing.worker_disk)
                self._agenda.note(frame.run, f"{seat.name}: {failure.message}", "warning")
            case _:
                self.counts["failed"] += 1
                self._fleet.note_failure(seat, failure.message, failure.traceback)
                self._strike(frame.run, seat, failure.message)

    def _lost(self, seat: Seat, reason: str) -> None:
        """Any job that was there may have caused it. One that was alone is held to account."""
        runs = set()
        for assignment in list(seat.machine.assignments):
            runs.add(assignment.frame.work.run)
            self.counts["lost"] += 1
            self._settle(assignment, 0.0)
            self._take_back(assignment)
        for run in runs:
            if not run.ticket:
                continue
            run.ticket.suspect = True
            if len(runs) == 1:
                self._strike(run, seat, reason)
            else:
                self._agenda.note(run, f"A task failed on {seat.name}: {reason}", "warning")

    def _strike(self, run: Run, seat: Seat, reason: str) -> None:
        self._agenda.note(run, f"A task failed on {seat.name}: {reason}", "warning")
        self._blame.failed(run.id, seat.name, reason)
        self._troubled.add(run.id)
        self._judge(run)

    def _judge(self, run: Run) -> None:
        if not run.ticket:
            return
        run.ticket.barred = self._blame.barred(run.id)
        for frame in run.ticket.frames:
            for machine in [m for m in frame.machines if m.name in run.ticket.barred]:
                self._scheduler.unload(machine, frame)
        seats = self._fleet.seats.values()
        usable = [
            s.name for s in seats if self._fleet.status(s) in ("ready", "starting", "offline")
        ]
        if self._blame.is_hopeless(run.id, usable):
            reason = f"It failed on every worker that tried: {self._blame.last_reason(run.id)}"
            self._agenda.end(run, Status.FAILED, reason)
