"""The unfinished jobs: taking them from the store, saving their frames, and ending them."""

import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from rayfarm_core.errors import InputError
from rayfarm_core.plan import FramePlan, renderer_version
from rayfarm_service.engine.errands import Errands, passing_trouble
from rayfarm_service.engine.frames import FrameRun
from rayfarm_service.engine.runs import Run, Ticket
from rayfarm_service.engine.stills import find_still
from rayfarm_service.engine.timing import Clock, Timing
from rayfarm_service.scheduling import Blame, Scheduler
from rayfarm_service.store import DiskFull, Job, NotFound, Status, Store, StoreUnavailable
from rayfarm_worker.messages import Loaded

_JOBS_AT_ONCE = 60  # Reading them competes with polls for the GIL.
_MOST_FRAMES_STORING = 16  # Past this, rendering waits for the blob store.

log = structlog.get_logger()


class Agenda:
    def __init__(
        self,
        store: Store,
        folder: Path,
        scheduler: Scheduler[FrameRun],
        blame: Blame,
        errands: Errands,
        clock: Clock,
        timing: Timing,
    ) -> None:
        self.runs: dict[str, Run] = {}
        self.started: dict[str, Run] = {}  # Those whose scene has been read.
        self.stale: dict[str, None] = {}  # Jobs to read from the store again, in order.
        self.on_end: Callable[[Run], None] = lambda _: None
        self._cleanups: dict[str, Future[Any]] = {}
        self._storing: set[FrameRun] = set()
        self._store = store
        self._folder = folder
        self._scheduler = scheduler
        self._blame = blame
        self._errands = errands
        self._clock = clock
        self._timing = timing
        for job in store.jobs.unfinished():
            self._follow(job)
        for left in folder.glob("*"):
            owner = store.jobs.get(left.name)
            if owner is None or (owner.status.ended and owner.status != Status.FAILED):
                shutil.rmtree(left, ignore_errors=True)
            elif owner.status == Status.PAUSED:
                self.runs[owner.id].still = find_still(left)

    def refresh(self) -> None:
        """Follow what the API has changed. A job that we are ending is read once that is done."""
        remembered = self._store.jobs.remembered
        due = [i for i in self.stale if i not in self._cleanups and not self._is_ending(i)]
        # A large batch comes in bit by bit, and no cancel or urgent job waits behind it.
        due.sort(key=lambda i: not (i in self.started or remembered(i)))
        ids = due[:_JOBS_AT_ONCE]
        jobs = {i: job for i in ids if (job := remembered(i))}
        jobs |= {job.id: job for job in self._store.jobs.many(set(ids) - jobs.keys())}
        for job_id in ids:
            del self.stale[job_id]
            if (job := jobs.get(job_id)) and not job.status.ended:
                self._follow(job)
            elif run := self.runs.get(job_id):
                self._drop(run, keep_checkpoints=bool(job and job.status == Status.FAILED))

    def release(self, job_ids: Iterable[str]) -> list[Future[Any]]:
        """Let go of ended jobs. Nothing more is written for them once the futures are done."""
        for job_id in job_ids:
            if run := self.runs.get(job_id):
                self._drop(run, keep_checkpoints=False)
        return [self._cleanups[job_id] for job_id in job_ids if job_id in self._cleanups]

    def tick(self) -> None:
        for run in list(self.started.values()):
            for frame in list(run.frames.values()):
                self.advance(frame)
            self._save(run)

    def loaded(self, frame: FrameRun, loaded: Loaded) -> None:
        frame.mended()
        if frame.loaded:
            return
        run = frame.run
        frame.loaded = loaded
        run.load_seconds += loaded.seconds
        run.triangles = max(run.triangles, loaded.report.triangles)
        run.warn(loaded.warnings)
        if not run.has_report:
            run.has_report, run.unsaved["report"] = True, loaded.report.model_dump(mode="json")
        self.advance(frame)

    def advance(self, frame: FrameRun) -> None:
        """Start whichever errand is due: making the plan, a checkpoint, or storing the film."""
        now = self._clock.now
        if frame.busy or frame.closed or frame.run.ending or not frame.loaded:
            return
        if now < frame.retry_at:
            return
        frame.heed_finish_now()
        if not frame.plan:
            self._errand(frame, partial(frame.make_plan, self._store), self._planned)
        elif frame.plan.done:
            self._unschedule_frame(frame)
            self._note_storing(frame, True)
            self._errand(frame, partial(frame.store, self._store), self._stored)
        elif frame.commits != frame.saved_commits and (
            frame.stuck or not frame.run.ticket or now - frame.saved_at >= self._timing.checkpoint
        ):
            frame.saved_at = now
            self._errand(frame, frame.checkpoint, lambda frame, _: frame.run.note_progress())

    def mark_running(self, run: Run) -> None:
        if not run.marked_running:
            run.marked_running = True
            self._errands.write(partial(self._store.jobs.move, run.id, Status.RUNNING))

    def note(self, run: Run, message: str, level: str = "info") -> None:
        self._errands.write(partial(self._store.jobs.log, run.id, message, level))

    def stumble(self, frame: FrameRun, error: BaseException) -> None:
        """Something on the server failed: wait if that can help, or else fail the job."""
        if not (trouble := passing_trouble(error)):
            self._errands.post(self._fail_on, frame.run, error)
            trouble = "Failing."
        elif trouble != frame.trouble:
            log.error("A job is held up", job=frame.run.id, reason=str(error))
            self.note(frame.run, trouble, "warning")
        frame.trouble, frame.retry_at = trouble, self._clock.now + self._timing.retry

    def end(self, run: Run, status: Status, reason: str = "") -> None:
        if run.ending or self.runs.get(run.id) is not run:
            return
        run.ending = True
        self._unschedule(run)
        self._blame.close(run.id, job_at_fault=status == Status.FAILED)
        if run.scene is not None:
            run.note_progress()
        self._save(run)

        def ended(move: Future[Any]) -> None:
            move.result()
            if self.runs.get(run.id) is run:
                self._drop(run, keep_checkpoints=status == Status.FAILED)
            self.stale[run.id] = None

        self._errands.write(partial(self._store.jobs.move, run.id, status, reason), ended)

    def close(self) -> None:
        """Save everything, for the next server to go on from."""
        for run in self.started.values():
            for frame in run.frames.values():
                try:
                    if not frame.storing:
                        frame.checkpoint()
                except OSError as error:
                    log.error("A checkpoint was not saved", job=run.id, reason=str(error))
            run.note_progress()
            self._save(run)

    def _is_ending(self, job_id: str) -> bool:
        return job_id in self.runs and self.runs[job_id].ending

    def _follow(self, job: Job) -> None:
        if not (run := self.runs.get(job.id)):
            run = self.runs[job.id] = Run(job, self._folder / job.id, self._clock, self.stumble)
        run.job = job
        run.marked_running = job.status == Status.RUNNING
        if run.ticket and (job.status == Status.PAUSED or job.priority != run.ticket.priority):
            self._unschedule(run)
            if job.status == Status.PAUSED and (shown := run.shown_frame):
                self._errands.run(shown.save_still)
        if run.stored == job.frames_total:
            self.end(run, Status.SUCCEEDED)
        elif not run.ticket and job.status != Status.PAUSED:
            run.ticket = Ticket(job.id, job.owner, job.priority, job.seq, partial(self._open, run))
            run.ticket.barred = self._blame.barred(job.id)
            self._scheduler.add_job(run.ticket)
        for frame in run.frames.values():
            self.advance(frame)

    def _open(self, run: Run) -> FrameRun | None:
        if run.scene is None:
            try:
                run.read(self._store)
            except (StoreUnavailable, DiskFull):
                raise
            except NotFound:
                self.stale[run.id] = None
                return None
            except Exception as error:
                self._errands.post(self._fail_on, run, error)
                return None
            self.started[run.id] = run
            if (before := run.job.renderer_version) != (current := renderer_version()):
                mixed = f"Its first frames come from renderer {before}, the rest from {current}."
                run.warn([mixed] if run.stored else [])
                run.unsaved["renderer_version"] = current
        return run.next_frame()

    def _errand(
        self, frame: FrameRun, work: Callable[[], Any], then: Callable[[FrameRun, Any], None]
    ) -> None:
        def done(outcome: Future[Any]) -> None:
            frame.busy = False
            if frame.closed:
                return
            error = outcome.exception()
            frame.stuck = error is not None
            if error:
                self.stumble(frame, error)
                return
            frame.mended()
            then(frame, outcome.result())
            self.advance(frame)

        frame.busy = True
        self._errands.run(work, done)

    def _planned(self, frame: FrameRun, plan: FramePlan) -> None:
        frame.plan, frame.saved_progress = plan, plan.progress
        frame.spent_seconds = plan.stats.cpu_seconds
        frame.run.warn(plan.warnings)
        if plan.progress:
            frame.has_picture = True
            frame.run.preview_version += 1
            self.note(frame.run, f"Frame {frame.number} goes on from {plan.progress:.0%}")

    def _stored(self, frame: FrameRun, _: None) -> None:
        run = frame.run
        run.frame_stored(frame)
        frame.closed = True
        self._note_storing(frame, False)
        self._errands.run(partial(frame.close, keep_checkpoint=False))
        if run.stored == run.job.frames_total:
            self.end(run, Status.SUCCEEDED)
        else:
            run.note_progress()

    def _note_storing(self, frame: FrameRun, storing: bool) -> None:
        frame.storing = storing
        (self._storing.add if storing else self._storing.discard)(frame)
        self._scheduler.may_open_frames = len(self._storing) < _MOST_FRAMES_STORING

    def _fail_on(self, run: Run, error: BaseException) -> None:
        if isinstance(error, InputError):
            self.end(run, Status.FAILED, str(error))
        else:
            log.error("A job failed on the server", job=run.id, exc_info=error)
            self.end(run, Status.FAILED, f"The server failed: {type(error).__name__}: {error}")

    def _save(self, run: Run) -> None:
        """Changes gather between ticks, so that a small job costs few transactions."""
        if changes := run.unsaved:
            run.unsaved = {}
            self._errands.write(partial(self._store.jobs.update, run.id, **changes))

    def _unschedule_frame(self, frame: FrameRun) -> None:
        for scheduled in list(frame.run.ticket.frames if frame.run.ticket else ()):
            if scheduled.work is frame:
                self._scheduler.close_frame(scheduled)
        frame.leave_workers()

    def _unschedule(self, run: Run) -> None:
        if run.ticket:
            self._scheduler.remove_job(run.ticket)
            run.ticket = None
        for frame in run.frames.values():
            frame.leave_workers()

    def _drop(self, run: Run, *, keep_checkpoints: bool) -> None:
        self._unschedule(run)
        self._blame.close(run.id, job_at_fault=False)
        del self.runs[run.id]
        if not self.started.pop(run.id, None) and not run.job.started_at:
            return
        if run.scene is not None and not run.ending:  # Cancelled: what it cost stays on record.
            run.note_progress()
            self._save(run)
        frames = list(run.frames.values())
        for frame in frames:
            frame.closed = True
            self._note_storing(frame, False)
        self.on_end(run)

        def clean_up() -> None:
            for frame in frames:
                frame.close(keep_checkpoint=keep_checkpoints)
            if not keep_checkpoints:
                shutil.rmtree(run.folder, ignore_errors=True)

        self._cleanups[run.id] = self._errands.run(clean_up, lambda _: self._cleanups.pop(run.id))
