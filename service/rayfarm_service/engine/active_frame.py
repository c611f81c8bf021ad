"""One frame in progress: its state, its plan, and the file work on its folder."""

from __future__ import annotations

import secrets
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any, Protocol

from rayfarm_core.film import Film
from rayfarm_core.film.files import atomic_write
from rayfarm_core.film.storage import kept_part, write_compressed
from rayfarm_core.plan import FramePlan, Requester, Stats, Task
from rayfarm_service.engine.preview_snapshot import SNAPSHOT_SIZE, save_snapshot
from rayfarm_service.engine.scene_builds import SceneBuild, checkpoint_build, stored_build
from rayfarm_service.engine.shared_values import SharedValues
from rayfarm_service.engine.timing import Clock
from rayfarm_service.scheduling import Machine
from rayfarm_service.store import DamagedData, Frame, Job, NotFound, Store
from rayfarm_service.store.disk import reporting_full_disk
from rayfarm_service.store.records import BUILD_KEY
from rayfarm_worker.cluster.client import WorkerClient
from rayfarm_worker.cluster.messages import LoadResult

_PLAN_STATS = ("paths", "cpu_seconds", "discarded_samples")


class FrameState(Enum):
    LOADING = auto()  # Waiting for a worker's first load, and then for the plan.
    PREVIEWING = auto()  # Tasks run, but the first preview does not cover the image yet.
    RENDERING = auto()
    BLOCKED = auto()  # The last checkpoint failed. No task goes out until one is saved.
    STORING = auto()  # Every task is committed, and the film is on its way to the blob store.
    CLOSED = auto()  # Stored, or dropped with its job.


class JobContext(Protocol):
    """What a frame needs from its job."""

    id: str
    row: Job
    folder: Path
    clock: Clock
    on_error: Callable[[ActiveFrame, BaseException], None]

    @property
    def frame_seconds(self) -> float: ...

    @property
    def has_unopened_frames(self) -> bool: ...

    def seconds_left(self, number: int) -> float: ...


class ActiveFrame:
    def __init__(self, job: JobContext, number: int) -> None:
        self.job_id = job.id
        self.number = number
        self.state = FrameState.LOADING
        self.folder = job.folder / str(number)
        self.key = secrets.token_hex(8)  # Names the loaded frame on the workers.
        self.clients: set[WorkerClient] = set()  # The workers that were asked to load the frame.
        self.workers: set[str] = set()  # The names of the workers that rendered part of it.
        self.shared = SharedValues()
        self.loaded: LoadResult | None = None
        self.build: SceneBuild | None = None  # That of the first worker to load the frame.
        self.plan: FramePlan | None = None
        self.commits = 0
        self.pending_commits = 0  # Results on their way into the film.
        self.spent_seconds = 0.0  # Wall time, summed over cores.
        self.saved_commits = 0
        self.saved_progress = 0.0
        self.saved_at = job.clock.now
        self.pending_io: Future[Any] | None = None  # At most one file operation runs at a time.
        self.error: str | None = None  # A transient error, which is retried at `retry_at`.
        self.retry_at = 0.0
        self._job = job
        self._finish_now_applied = False
        self._parent: Frame | None = None  # The stored frame that the plan extends.
        self._parent_paths = 0
        self._parent_is_unreadable = threading.Event()
        self._files = threading.Lock()
        self._resources = ExitStack()

    @property
    def closed(self) -> bool:
        return self.state is FrameState.CLOSED

    @property
    def has_preview(self) -> bool:
        return self.state in (FrameState.RENDERING, FrameState.BLOCKED, FrameState.STORING)

    @property
    def measured(self) -> bool:
        return self.plan is not None and self.plan.remaining_cpu_seconds is not None

    @property
    def remaining_seconds(self) -> float:
        estimate = self.plan.remaining_cpu_seconds if self.plan else None
        return self._job.frame_seconds if estimate is None else estimate

    @property
    def progress(self) -> float:
        return self.plan.progress if self.plan else 0.0

    @property
    def stats(self) -> dict[str, float]:
        stats = self.plan.stats if self.plan else Stats()
        own = {name: getattr(stats, name) for name in _PLAN_STATS}
        return own | {"inherited_paths": min(self._parent_paths, stats.paths)}

    def start_rendering(self) -> None:
        """Let tasks go out. The preview is shown once it is whole, which also times the frame."""
        has_pixels = self.progress > 0 or (self.commits > 0 and self.measured)
        self.state = FrameState.RENDERING if has_pixels else FrameState.PREVIEWING

    def next_task(self, cores: int, machine: Machine[Any], farm_machines: int) -> Task | None:
        if not self.plan or self.state is FrameState.BLOCKED or self._job.clock.now < self.retry_at:
            return None
        requester = Requester(
            machine.name, machine.cores, farm_machines, self._job.has_unopened_frames
        )
        try:
            return self.plan.next_task(cores, self._job.seconds_left(self.number), requester)
        except Exception as error:
            self._job.on_error(self, error)
            return None

    def apply_finish_now(self) -> None:
        if self.plan and self._job.row.finish_now and not self._finish_now_applied:
            try:
                self.plan.finish_now()
                self._finish_now_applied = True
            except Exception as error:
                self._job.on_error(self, error)

    def clear_error(self) -> None:
        """Record a success. Only a saved checkpoint clears the error of a blocked frame."""
        if self.state is not FrameState.BLOCKED:
            self.error = None

    def release_on_workers(self) -> None:
        """Stop the frame's tasks. A new key keeps late calls away from a later load."""
        for client in self.clients:
            client.release(self.key)
        self.clients.clear()
        self.shared = SharedValues()
        self.key = secrets.token_hex(8)

    # The methods below run in the file pool or on the API's threads.

    def make_plan(self, store: Store) -> FramePlan | None:
        """Create the plan, resuming from the folder's checkpoint or from the parent job's film."""
        with self._files:
            return None if self.closed else self._make_plan(store)

    def checkpoint(self) -> None:
        with self._files:
            if self.plan and not self.closed:
                commits, progress = self.commits, self.plan.progress
                self.plan.checkpoint()
                self.saved_commits, self.saved_progress = commits, progress

    def store(self, store: Store) -> FramePlan | None:
        """Store the finished film. If it is damaged, return the plan that renders it again."""
        assert self.plan and self.build and self.loaded
        with self._files:
            if self.closed:
                return None
            if self._parent_is_damaged(store):
                self._resources.close()
                shutil.rmtree(self.folder, ignore_errors=True)
                return self._make_plan(store)
            film = self.folder / "storing"
            # Written first: damage before this fails `verify`, and damage after it fails the hash.
            sha256 = store.disk.write(self.folder, lambda: self._write_film(film))
            report = self.loaded.report.manifest()
            report |= {"workers": sorted(self.workers), "stats": self.stats}
            report[BUILD_KEY] = self.build._asdict()
            if not self.plan.verify():
                film.unlink(missing_ok=True)
                return self.plan
            store.frames.add(
                self.job_id,
                self.number,
                film,
                samples=self.plan.samples,
                report=report,
                sha256=sha256,
                move=True,
            )
            if warning := self.plan.black_warning(self.loaded.report.black_cause):
                self.plan.warnings.append(warning)
            return None

    def preview(self, max_size: int) -> Film | None:
        try:
            return self.plan.preview(max_size) if self.plan and not self.closed else None
        except (OSError, ValueError):
            if self.closed:  # Its files were closed during the read.
                return None
            raise

    def save_preview_snapshot(self) -> None:
        with self._files, suppress(OSError):  # The snapshot is optional, so a full disk skips it.
            if film := self.preview(SNAPSHOT_SIZE):
                save_snapshot(film, self.folder)

    def close(self, *, keep_checkpoint: bool) -> None:
        with self._files:
            self._resources.close()
            if not keep_checkpoint:
                shutil.rmtree(self.folder, ignore_errors=True)

    def _make_plan(self, store: Store) -> FramePlan:
        row, loaded = self._job.row, self.loaded
        assert loaded and self.build
        if not self._may_continue(checkpoint_build(self.folder)):
            shutil.rmtree(self.folder)
        with ExitStack() as stack:
            # Without the parent's film, rendering from sample 0 gives the same bits.
            stored = store.frames.get(row.parent, self.number) if row.parent else None
            parent, warnings = None, []
            self._parent_is_unreadable.clear()
            try:
                if stored and self._may_continue(stored_build(stored)):
                    path = stack.enter_context(store.frames.film(stored))
                    parent = stack.enter_context(
                        Film.open(path, on_damage=self._parent_is_unreadable.set)
                    )
            except NotFound:
                pass
            except DamagedData:
                warnings.append(
                    f"Frame {self.number} of job {row.parent} is damaged, so all its samples are "
                    "rendered again."
                )
            if parent and not parent.has_sums:
                parent = None
                warnings.append(
                    f"Job {row.parent} kept only its images (render.storage), so all samples are "
                    "rendered again."
                )
            self.folder.mkdir(parents=True, exist_ok=True)
            plan = FramePlan(
                loaded.render,
                self.folder,
                name=f"Frame {self.number} of job {self.job_id}",
                shadow_catcher=loaded.shadow_catcher,
                tile_size=row.tile_size,
                parent=parent,
                metadata=loaded.report.film_metadata(),
                prepasses=loaded.prepasses,
                lut=loaded.report.lut,
                compositing=loaded.report.compositing,
            )
            plan.warnings += warnings
            stack.callback(plan.close)
            self.build.save(self.folder)
            self._parent_paths = parent.info.paths if parent else 0
            self._resources, self._parent = stack.pop_all(), stored if parent else None
            self._finish_now_applied = False
            return plan

    def _write_film(self, path: Path) -> str:
        assert self.plan and self.loaded
        with reporting_full_disk(), atomic_write(path) as partial:
            return write_compressed(
                kept_part(self.plan.film(), self.loaded.render.storage), partial
            )

    def _parent_is_damaged(self, store: Store) -> bool:
        """Check the parent's film again, since it has been read all through the render."""
        if self._parent_is_unreadable.is_set():
            return True
        try:
            if self._parent:
                store.frames.verify(self._parent)
        except NotFound:
            return False  # It was deleted, and this frame still has it open.
        except DamagedData:
            return True
        return False

    def _may_continue(self, earlier: SceneBuild | None) -> bool:
        """Whether this frame's samples may be added to samples from the `earlier` build."""
        return not (earlier and self.build and self.build.conflicts_with(earlier))
