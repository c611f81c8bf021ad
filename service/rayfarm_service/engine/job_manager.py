"""The lifecycle of unfinished jobs: reading them from the store, saving frames, and ending."""

import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from rayfarm_core.errors import InputError
from rayfarm_core.interpreter import gc_disabled
from rayfarm_core.plan import FramePlan, renderer_version
from rayfarm_service.engine.active_frame import ActiveFrame, FrameState
from rayfarm_service.engine.active_job import ActiveJob
from rayfarm_service.engine.background_io import BackgroundIO, transient_error
from rayfarm_service.engine.preview_snapshot import find_snapshot
from rayfarm_service.engine.scene_builds import SceneBuild
from rayfarm_service.engine.stale_jobs import StaleJobs
from rayfarm_service.engine.timing import Clock, Timing
from rayfarm_service.packed_specs import SceneText
from rayfarm_service.scheduling import FailureTracker, QueueEntry, Scheduler
from rayfarm_service.store import DiskFull, Job, NotFound, Status, Store, StoreUnavailable
from rayfarm_worker.cluster.messages import LoadResult

_MAX_JOBS_PER_REFRESH = 60  # Reading rows competes with polls for the GIL.
_MAX_FRAMES_STORING = 16  # Past this, no new frame opens until the blob store catches up.

log = structlog.get_logger()


class JobManager:
    def __init__(
        self,
        store: Store,
        folder: Path,
        scheduler: Scheduler[ActiveFrame],
        failures: FailureTracker,
        io: BackgroundIO,
        clock: Clock,
        timing: Timing,
    ) -> None:
        self.active: dict[str, ActiveJob] = {}  # Holds the job of every frame that is not closed.
        self.started: dict[str, ActiveJob] = {}  # The active jobs whose scene has been read.
        self.stale = StaleJobs(lambda i: i in self.started or bool(store.jobs.cached(i)))
        self.on_end: Callable[[ActiveJob], None] = lambda _: None
        self._cleanups: dict[str, Future[Any]] = {}
        self._storing: set[ActiveFrame] = set()
        self._store = store
        self._folder = folder
        self._scheduler = scheduler
        self._failures = failures
        self._io = io
        self._clock = clock
        self._timing = timing
        self._over_budget = set(store.usage.exhausted())  # Owners.
        for row in store.jobs.unfinished():
            self._sync(row)
        for job_folder in folder.glob("*"):
            found = store.jobs.get(job_folder.name)
            if found is None or (found.status.ended and found.status != Status.FAILED):
                shutil.rmtree(job_folder, ignore_errors=True)
            elif found.status == Status.PAUSED:
                self.active[found.id].preview_snapshot = find_snapshot(job_folder)

    def refresh(self) -> None:
        """Apply the API's changes. A job that is ending or being cleaned up is read afterwards."""
        cached = self._store.jobs.cached
        ids = self.stale.first(_MAX_JOBS_PER_REFRESH, self._is_settled)
        rows = {i: row for i in ids if (row := cached(i))}
        rows |= {row.id: row for row in self._store.jobs.many(set(ids) - rows.keys())}
        for job_id in ids:
            self.stale.remove(job_id)
            if (row := rows.get(job_id)) and not row.status.ended:
                self._sync(row)
            elif job := self.active.get(job_id):
                self._drop(job, keep_checkpoints=bool(row and row.status == Status.FAILED))

    def release(self, job_ids: Iterable[str]) -> list[Future[Any]]:
        """Drop ended jobs. Nothing more is written for them once the futures are done."""
        for job_id in job_ids:
            if job := self.active.get(job_id):
                self._drop(job, keep_checkpoints=False)
        return [self._cleanups[job_id] for job_id in job_ids if job_id in self._cleanups]

    def tick(self) -> None:
        if changed := self._over_budget ^ self._store.usage.exhausted().keys():
            self._over_budget ^= changed
            for job in list(self.active.values()):
                if job.row.owner in changed and not job.ending:
                    self._sync(job.row)
        for job in list(self.started.values()):
            for frame in list(job.frames.values()):
                self.advance(frame)
            self._save(job)

    def on_loaded(self, frame: ActiveFrame, loaded: LoadResult, build: SceneBuild) -> None:
        frame.clear_error()
        if frame.loaded:
            return
        job = self.active[frame.job_id]
        frame.loaded, frame.build = loaded, build
        job.load_seconds += loaded.seconds
        job.triangles = max(job.triangles, loaded.report.triangles)
        job.warn(loaded.warnings)
        if not job.has_report:
            job.has_report, job.unsaved["report"] = True, loaded.report.model_dump(mode="json")
        self.advance(frame)

    def advance(self, frame: ActiveFrame) -> None:
        """Start the file work that is due: making the plan, a checkpoint, or storing the film."""
        now = self._clock.now
        if frame.pending_io or frame.closed or not frame.loaded or now < frame.retry_at:
            return
        job = self.active[frame.job_id]
        if job.ending:
            return
        frame.apply_finish_now()
        job.warn(frame.plan.warnings if frame.plan else ())  # A restart adds one at any time.
        if not frame.plan:
            self._start_io(frame, partial(frame.make_plan, self._store), self._on_planned)
        elif frame.plan.done:
            if frame.pending_commits:
                return  # The last one has yet to be counted, and then advances the frame.
            self._unschedule_frame(job, frame)
            self._set_state(frame, FrameState.STORING)
            self._start_io(frame, partial(frame.store, self._store), self._on_stored)
        elif frame.commits != frame.saved_commits and (
            frame.state is FrameState.BLOCKED
            or not job.entry
            or now - frame.saved_at >= self._timing.checkpoint
        ):
            frame.saved_at = now
            self._start_io(frame, frame.checkpoint, self._on_checkpointed)

    def reload_frames(self, job: ActiveJob) -> None:
        """Load the open frames again. Each drops its checkpoint if the new build differs."""
        self._unschedule(job)
        for frame in list(job.frames.values()):
            if frame.state is not FrameState.STORING:
                self._set_state(frame, FrameState.CLOSED)
                close = partial(frame.close, keep_checkpoint=True)
                self._start_io(job.replace_frame(frame), close, lambda *_: None)
        self._sync(job.row)

    def mark_running(self, job: ActiveJob) -> None:
        if not job.marked_running:
            job.marked_running = True
            self._io.write(partial(self._store.jobs.transition, job.id, Status.RUNNING))

    def log(self, job: ActiveJob, message: str, level: str = "info") -> None:
        self._io.write(partial(self._store.jobs.log, job.id, message, level))

    def on_error(self, frame: ActiveFrame, error: BaseException) -> None:
        """Handle an error on the server: retry a transient one, and fail the job on any other."""
        job = self.active[frame.job_id]
        if not (message := transient_error(error)):
            self._io.post(self._fail, job, error)
            message = "Failing."
        elif message != frame.error:
            log.error("A job is blocked by storage", job=job.id, reason=str(error))
            self.log(job, message, "warning")
        frame.error, frame.retry_at = message, self._clock.now + self._timing.retry

    def end(self, job: ActiveJob, status: Status, reason: str = "") -> None:
        if job.ending or self.active.get(job.id) is not job:
            return
        job.ending = True
        self._unschedule(job)
        self._failures.close(job.id, job_at_fault=status == Status.FAILED)
        if job.scene is not None:
            job.record_progress()
        self._save(job)

        def on_ended(transition: Future[Any]) -> None:
            transition.result()
            if self.active.get(job.id) is job:
                self._drop(job, keep_checkpoints=status == Status.FAILED)
            self.stale.add([job.id])

        self._io.write(partial(self._store.jobs.transition, job.id, status, reason), on_ended)

    def close(self) -> None:
        """Checkpoint every frame and save every job, for the next server to resume from."""
        for job in self.started.values():
            for frame in job.frames.values():
                try:
                    if frame.state is not FrameState.STORING:
                        frame.checkpoint()
                except OSError as error:
                    log.error("A checkpoint was not saved", job=job.id, reason=str(error))
            job.record_progress()
            self._save(job)

    def _is_settled(self, job_id: str) -> bool:
        is_ending = job_id in self.active and self.active[job_id].ending
        return not is_ending and job_id not in self._cleanups

    def _sync(self, row: Job) -> None:
        """Bring an unfinished job, and its place in the queue, in line with its row."""
        if not (job := self.active.get(row.id)):
            job = ActiveJob(row, self._folder / row.id, self._clock, self.on_error)
            self.active[row.id] = job
        job.row = row
        job.marked_running = row.status == Status.RUNNING
        is_held = row.status == Status.PAUSED or row.after_reason or row.owner in self._over_budget
        if job.entry and (is_held or row.priority != job.entry.priority):
            self._unschedule(job)
            if row.status == Status.PAUSED and (shown := job.preview_frame):
                self._io.run_after_commits(shown.save_preview_snapshot)
        if job.frames_stored == row.frames_total:
            self.end(job, Status.SUCCEEDED)
        elif not (job.entry or is_held):
            open_frame = partial(self._open_frame, job)
            job.entry = QueueEntry(row.id, row.owner, row.priority, row.seq, open_frame)
            job.entry.blocklist = self._failures.blocklist(row.id)
            self._scheduler.add_job(job.entry)
        for frame in job.frames.values():
            self.advance(frame)

    def _open_frame(self, job: ActiveJob) -> ActiveFrame | None:
        if job.scene is None:
            try:
                if not (text := self._read_scene(job)):
                    return None
                job.start(text, self._store)
            except (StoreUnavailable, DiskFull):
                raise
            except NotFound:
                self.stale.add([job.id])
                return None
            except Exception as error:
                self._io.post(self._fail, job, error)
                return None
            self.started[job.id] = job
            if (before := job.row.renderer_version) != (current := renderer_version()):
                mixed = f"Its first frames come from renderer {before}, the rest from {current}."
                job.warn([mixed] if job.frames_stored else [])
                job.unsaved["renderer_version"] = current
        return job.next_frame()

    def _read_scene(self, job: ActiveJob) -> SceneText | None:
        """Return the job's scene, or None while a large one is unpacked in the file pool."""
        assert job.entry
        if not job.unpacking:
            stored = self._store.jobs.stored_spec(job.id)
            if not stored.is_large():
                with gc_disabled():
                    return stored.scene_text()
            job.unpacking = self._io.run(stored.scene_text, lambda _: None)
        job.entry.is_opening = not job.unpacking.done()
        if job.entry.is_opening:
            return None
        unpacked, job.unpacking = job.unpacking, None
        return unpacked.result()

    def _start_io(
        self,
        frame: ActiveFrame,
        work: Callable[[], Any],
        on_success: Callable[[ActiveJob, ActiveFrame, Any], None],
    ) -> None:
        def on_done(outcome: Future[Any]) -> None:
            frame.pending_io = None
            if frame.closed:
                return
            if error := outcome.exception():
                if frame.state in (FrameState.PREVIEWING, FrameState.RENDERING):
                    frame.state = FrameState.BLOCKED
                self.on_error(frame, error)
                return
            frame.error = None
            on_success(self.active[frame.job_id], frame, outcome.result())
            self.advance(frame)

        frame.pending_io = self._io.run(work, on_done)

    def _on_planned(self, job: ActiveJob, frame: ActiveFrame, plan: FramePlan) -> None:
        frame.plan, frame.saved_progress = plan, plan.progress
        frame.spent_seconds = plan.stats.cpu_seconds
        frame.start_rendering()
        if plan.progress:
            job.preview_version += 1
            self.log(job, f"Frame {frame.number} goes on from {plan.progress:.0%}")

    def _on_checkpointed(self, job: ActiveJob, frame: ActiveFrame, _: None) -> None:
        if frame.state is FrameState.BLOCKED:
            frame.start_rendering()
        job.record_progress()

    def _on_stored(self, job: ActiveJob, frame: ActiveFrame, again: FramePlan | None) -> None:
        if again:
            self._set_state(frame, FrameState.LOADING)
            self._on_planned(job, frame, again)
            if job.entry:  # The scheduler has closed the frame, and opens it for a new entry.
                self._unschedule(job)
                self._sync(job.row)
            return
        job.warn(frame.plan.warnings if frame.plan else ())
        job.on_frame_stored(frame)
        self._set_state(frame, FrameState.CLOSED)
        self._io.run(partial(frame.close, keep_checkpoint=False))
        if job.frames_stored == job.row.frames_total:
            self.end(job, Status.SUCCEEDED)
        else:
            job.record_progress()

    def _set_state(self, frame: ActiveFrame, state: FrameState) -> None:
        """Enter or leave STORING, which limits how many new frames may open."""
        frame.state = state
        (self._storing.add if state is FrameState.STORING else self._storing.discard)(frame)
        self._scheduler.may_open_frames = len(self._storing) < _MAX_FRAMES_STORING

    def _fail(self, job: ActiveJob, error: BaseException) -> None:
        if isinstance(error, InputError):
            self.end(job, Status.FAILED, str(error))
        else:
            log.error("A job failed on the server", job=job.id, exc_info=error)
            self.end(job, Status.FAILED, f"The server failed: {type(error).__name__}: {error}")

    def _save(self, job: ActiveJob) -> None:
        """Write the changes gathered since the last tick, in one transaction."""
        if changes := job.unsaved:
            job.unsaved = {}
            self._io.write(partial(self._store.jobs.update, job.id, **changes))

    def _unschedule_frame(self, job: ActiveJob, frame: ActiveFrame) -> None:
        for scheduled in list(job.entry.frames if job.entry else ()):
            if scheduled.work is frame:
                self._scheduler.close_frame(scheduled)
        frame.release_on_workers()

    def _unschedule(self, job: ActiveJob) -> None:
        if job.entry:
            self._scheduler.remove_job(job.entry)
            job.entry = None
        for frame in job.frames.values():
            frame.release_on_workers()

    def _drop(self, job: ActiveJob, *, keep_checkpoints: bool) -> None:
        self._unschedule(job)
        self._failures.close(job.id, job_at_fault=False)
        del self.active[job.id]
        if not self.started.pop(job.id, None) and not job.row.started_at:
            return
        if job.scene is not None and not job.ending:  # A cancelled job keeps its statistics.
            job.record_progress()
            self._save(job)
        frames = list(job.frames.values())
        for frame in frames:
            self._set_state(frame, FrameState.CLOSED)
        self.on_end(job)

        def clean_up() -> None:
            for frame in frames:
                frame.close(keep_checkpoint=keep_checkpoints)
            if not keep_checkpoints:
                shutil.rmtree(job.folder, ignore_errors=True)

        self._cleanups[job.id] = self._io.run(clean_up, lambda _: self._cleanups.pop(job.id))
