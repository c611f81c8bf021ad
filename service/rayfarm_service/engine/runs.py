"""One unfinished job, as the engine holds it. Far down the queue, that is little but its row."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from rayfarm_core.scene import Animation, Scene
from rayfarm_service import scheduling
from rayfarm_service.engine.frames import FrameRun
from rayfarm_service.engine.timing import Clock
from rayfarm_service.farm import Live
from rayfarm_service.store import Job, Store
from rayfarm_worker.processes import without_collecting

Ticket = scheduling.Job[FrameRun]

_GUESSED_PATHS_PER_SECOND = 2e6  # Of one core, until a task has been timed.


class Run:
    def __init__(
        self,
        job: Job,
        folder: Path,
        clock: Clock,
        on_error: Callable[[FrameRun, BaseException], None],
    ) -> None:
        self.id = job.id
        self.job = job
        self.folder = folder
        self.clock = clock
        self.on_error = on_error
        self.ticket: Ticket | None = None  # None while it is paused, or ending.
        self.ending = False
        self.marked_running = False
        self.live = Live()
        self.preview_version = 0
        self.still: Path | None = None  # Its picture when an earlier server paused it.
        self.timeouts = 0
        self.workers: set[str] = set()  # Those that its log has named.

        self.scene: Any = None  # JSON, or the pool's stand-in for it. None until `read`.
        self.assets: dict[str, str] = {}
        self.frames: dict[int, FrameRun] = {}  # Open or being stored, in turn.
        self.stored = job.frames_done
        self.unsaved: dict[str, Any] = {}  # Arguments for `Jobs.update`.
        self._warnings: set[str] = set()
        self.has_report = False
        self.load_seconds = float(job.stats.get("load_seconds", 0.0))
        self.triangles = job.stats.get("triangles", 0)
        self._numbers: list[int] = []
        self._unopened: deque[int] = deque()
        self._stored_stats: Counter[str] = Counter()
        self._first_progress = job.progress
        self._rendered_seconds = float(job.stats.get("render_seconds", 0.0))
        self._tasks_in_flight = 0
        self._busy_since = 0.0
        self._timed_frame_seconds: float | None = None

    @without_collecting()
    def read(self, store: Store) -> None:
        """Fetch the scene. Only workers parse it, since a large one takes seconds."""
        recipe = store.jobs.recipe(self.id)
        stored = store.frames.of(self.id) if self.job.frames_done else []
        animation = recipe.scene.get("animation")
        timeline = animation and Animation.model_validate(animation)
        numbers = Scene.model_construct(animation=timeline).frames
        for frame in stored:
            self._stored_stats.update(frame.report.get("stats", {}))
        self.stored, done = len(stored), {frame.number for frame in stored}
        self._numbers = numbers
        self._unopened = deque(number for number in numbers if number not in done)
        self.assets = recipe.assets
        self.scene = to_json(recipe.scene)

    def next_frame(self) -> FrameRun | None:
        assert self.ticket
        scheduled = {frame.work for frame in self.ticket.frames}
        for frame in self.frames.values():  # Left open by a pause.
            if frame not in scheduled and not frame.storing:
                return frame
        if not self._unopened:
            return None
        frame = FrameRun(self, self._unopened.popleft())
        self.frames[frame.number] = frame
        return frame

    def frame_stored(self, frame: FrameRun) -> None:
        del self.frames[frame.number]
        self.stored += 1
        self._stored_stats.update(frame.stats)
        self._timed_frame_seconds = frame.spent_seconds

    @property
    def shown_frame(self) -> FrameRun | None:
        return next((frame for frame in list(self.frames.values()) if frame.has_picture), None)

    def warn(self, warnings: Iterable[str]) -> None:
        if fresh := [warning for warning in warnings if warning not in self._warnings]:
            self._warnings.update(fresh)
            self.unsaved.setdefault("warnings", []).extend(fresh)

    def note_progress(self) -> None:
        self.unsaved |= {"progress": self.progress(saved=True), "stats": self.stats()}

    def task_sent(self) -> None:
        if not self._tasks_in_flight:
            self._busy_since = self.clock.now
        self._tasks_in_flight += 1

    def task_ended(self) -> None:
        self._rendered_seconds, self._busy_since = self.render_seconds, self.clock.now
        self._tasks_in_flight -= 1

    @property
    def is_rendering(self) -> bool:
        return self._tasks_in_flight > 0

    @property
    def render_seconds(self) -> float:
        running = self.clock.now - self._busy_since if self._tasks_in_flight else 0.0
        return self._rendered_seconds + running

    def seconds_left(self, number: int) -> float:
        """Of the frame's part of the time limit. What one frame leaves over, the next may use."""
        if self.job.time_limit is None:
            return math.inf
        part = bisect_right(self._numbers, number) / len(self._numbers)
        return self.job.time_limit * part - self.render_seconds

    @property
    def frame_seconds(self) -> float:
        """What a frame that has not been timed is likely to take, on one core."""
        job = self.job
        guess = job.width * job.height * job.samples / _GUESSED_PATHS_PER_SECOND
        return self._timed_frame_seconds or guess

    @property
    def remaining_seconds(self) -> float:
        """On one core."""
        started = sum(frame.remaining_seconds for frame in self.frames.values())
        return started + len(self._unopened) * self.frame_seconds

    def eta_seconds(self, cores: float) -> float | None:
        """None until something has been timed."""
        if first := next((frame for frame in self.frames.values() if frame.measured), None):
            self._timed_frame_seconds = first.spent_seconds + first.remaining_seconds
        if not (cores and self._timed_frame_seconds):
            return None
        eta = self.remaining_seconds / cores
        if self.job.time_limit is not None:
            eta = min(eta, max(self.job.time_limit - self.render_seconds, 0.0))
        loads = self.stored + len(self.frames)
        return eta + len(self._unopened) * self.load_seconds / max(loads, 1) / cores

    def progress(self, *, saved: bool = False) -> float:
        """With `saved`, as far as a restart would find it."""
        parts = (f.saved_progress if saved else f.progress for f in self.frames.values())
        progress = (self.stored + sum(parts)) / self.job.frames_total
        # After a restart, frames find their checkpoints only as they are opened.
        return min(max(progress, self._first_progress), 0.999)

    def stats(self) -> dict[str, float]:
        total = self._stored_stats.copy()
        for frame in self.frames.values():
            total.update(frame.stats)
        return {
            **total,
            "triangles": self.triangles,
            "load_seconds": self.load_seconds,
            "render_seconds": self.render_seconds,
        }
