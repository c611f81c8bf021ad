"""One frame in progress: its plan, its folder, and the slow things that are done to them."""

from __future__ import annotations

import secrets
import shutil
import threading
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from rayfarm_core.film import Film
from rayfarm_core.plan import FramePlan, Stats, Task
from rayfarm_service.engine.stills import STILL_SIZE, save_still
from rayfarm_service.store import NotFound, Store
from rayfarm_worker.link import Link
from rayfarm_worker.messages import Loaded

if TYPE_CHECKING:
    from rayfarm_service.engine.runs import Run

_IN_THE_MANIFEST = {"camera", "objects", "classes"}
_PLAN_STATS = ("paths", "cpu_seconds", "discarded_samples")


class FrameRun:
    def __init__(self, run: Run, number: int) -> None:
        self.run = run
        self.number = number
        self.folder = run.folder / str(number)
        self.key = secrets.token_hex(8)
        self.links: set[Link] = set()  # Those that were asked to load it.
        self.workers: set[str] = set()  # Those that rendered some of it.
        self.shared: dict[str, Any] = {}
        self.loaded: Loaded | None = None
        self.plan: FramePlan | None = None
        self.has_picture = False
        self.commits = 0
        self.spent_seconds = 0.0  # By the clock, summed over cores.
        self.saved_commits = 0
        self.saved_progress = 0.0
        self.saved_at = run.clock.now
        self.busy = False  # An errand is under way.
        self.storing = False
        self.closed = False
        self.trouble: str | None = None
        self.stuck = False  # Its last errand failed, so it gets no tasks until one succeeds.
        self.retry_at = 0.0
        self._is_finishing = False
        self._files = threading.Lock()
        self._open = ExitStack()

    @property
    def measured(self) -> bool:
        return self.plan is not None and self.plan.remaining_cpu_seconds is not None

    @property
    def remaining_seconds(self) -> float:
        measure = self.plan.remaining_cpu_seconds if self.plan else None
        return self.run.frame_seconds if measure is None else measure

    @property
    def progress(self) -> float:
        return self.plan.progress if self.plan else 0.0

    @property
    def stats(self) -> dict[str, float]:
        stats = self.plan.stats if self.plan else Stats()
        return {name: getattr(stats, name) for name in _PLAN_STATS}

    def next_task(self, cores: int, farm_cores: int) -> Task | None:
        if not self.plan or self.stuck or self.run.clock.now < self.retry_at:
            return None
        try:
            return self.plan.next_task(cores, self.run.seconds_left(self.number), farm_cores)
        except Exception as error:
            self.run.on_error(self, error)
            return None

    def heed_finish_now(self) -> None:
        if self.plan and self.run.job.finish_now and not self._is_finishing:
            try:
                self.plan.finish_now()
                self._is_finishing = True
            except Exception as error:
                self.run.on_error(self, error)

    def mended(self) -> None:
        if not self.stuck:
            self.trouble = None

    def leave_workers(self) -> None:
        """Stop its tasks. Under a new key, no late call can disturb it if it is loaded again."""
        for link in self.links:
            link.release(self.key)
        self.links.clear()
        self.shared.clear()
        self.key = secrets.token_hex(8)

    # The rest runs on other threads.

    def make_plan(self, store: Store) -> FramePlan | None:
        """It resumes from the folder's checkpoint, or carries on the parent job's film."""
        job, loaded = self.run.job, self.loaded
        assert loaded
        with self._files, ExitStack() as stack:
            if self.closed:
                return None
            parent = None
            if job.parent and (stored := store.frames.get(job.parent, self.number)):
                with suppress(NotFound):  # Then it starts from nothing, and gives the same bits.
                    path = stack.enter_context(store.blobs.local(stored.key))
                    parent = stack.enter_context(Film.open(path))
            self.folder.mkdir(parents=True, exist_ok=True)
            plan = FramePlan(
                loaded.render,
                self.folder,
                shadow_catcher=loaded.shadow_catcher,
                tile_size=job.tile_size,
                parent=parent,
                metadata=self._manifest(),
            )
            stack.callback(plan.close)
            self._open = stack.pop_all()
            return plan

    def checkpoint(self) -> None:
        with self._files:
            if self.plan and not self.closed:
                commits, progress = self.commits, self.plan.progress
                self.plan.checkpoint()
                self.saved_commits, self.saved_progress = commits, progress

    def store(self, store: Store) -> None:
        assert self.plan
        with self._files:
            if self.closed:
                return
            film = self.plan.finish()
            report = self._manifest() | {"workers": sorted(self.workers), "stats": self.stats}
            # The store takes a second name of the file: no byte is copied, and ours outlives a
            # failure to record it.
            second_name = self.folder / "storing"
            second_name.unlink(missing_ok=True)
            with suppress(OSError):
                second_name.hardlink_to(film)
                film = second_name
            store.frames.add(
                self.run.id,
                self.number,
                film,
                samples=self.plan.samples,
                report=report,
                move=film == second_name,
            )

    def preview(self, max_size: int) -> Film | None:
        try:
            return self.plan.preview(max_size) if self.plan and not self.closed else None
        except (OSError, ValueError):
            if self.closed:  # Meanwhile.
                return None
            raise

    def save_still(self) -> None:
        with self._files, suppress(OSError):  # A full disk has better uses.
            if film := self.preview(STILL_SIZE):
                save_still(film, self.folder)

    def close(self, *, keep_checkpoint: bool) -> None:
        with self._files:
            self._open.close()
            if not keep_checkpoint:
                shutil.rmtree(self.folder, ignore_errors=True)

    def _manifest(self) -> dict[str, Any]:
        assert self.loaded
        return self.loaded.report.model_dump(mode="json", include=_IN_THE_MANIFEST)
