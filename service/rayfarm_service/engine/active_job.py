"""An unfinished job in the engine. Its scene is read only when its first frame opens."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from rayfarm_core.scene import Animation, Scene
from rayfarm_service.engine.active_frame import ActiveFrame, FrameState
from rayfarm_service.engine.scene_builds import SceneBuild, recorded_builds
from rayfarm_service.engine.timing import Clock
from rayfarm_service.farm import LiveStatus
from rayfarm_service.packed_specs import SceneText
from rayfarm_service.scheduling import QueueEntry
from rayfarm_service.store import Job, Store

_GUESSED_PATHS_PER_SECOND = 2e6  # Of one core, until a task has been timed.


class ActiveJob:
    def __init__(
        self,
        row: Job,
        folder: Path,
        clock: Clock,
        on_error: Callable[[ActiveFrame, BaseException], None],
    ) -> None:
        self.id = row.id
        self.row = row
        self.folder = folder
        self.clock = clock
        self.on_error = on_error
        self.entry: QueueEntry[ActiveFrame] | None = None  # None while paused, held or ending.
        self.ending = False
        self.marked_running = False
        self.live = LiveStatus()
        self.preview_version = 0
        self.preview_snapshot: Path | None = None  # Saved at a pause, before the last restart.
        self.timeouts = 0
        self.logged_workers: set[str] = set()  # Already named in the job's log.

        self.scene: Any = None  # JSON, or the pool's reference to it. None until `start`.
        self.unpacking: Future[SceneText] | None = None  # A large scene, in a subprocess.
        self.assets: dict[str, str] = {}
        self.frames: dict[int, ActiveFrame] = {}  # Not yet stored, in frame order.
        self.frames_stored = row.frames_done
        self.builds: dict[str, SceneBuild] = {}  # The first build with each digest, by its name.
        self.unsaved: dict[str, Any] = {}  # Arguments for `JobTable.update`.
        self._warnings: set[str] = set()
        self.has_report = False
        self.load_seconds = float(row.stats.get("load_seconds", 0.0))
        self.triangles = row.stats.get("triangles", 0)
        self._numbers: list[int] = []
        self._unopened: deque[int] = deque()
        self._stored_stats: Counter[str] = Counter()
        self._initial_progress = row.progress
        self._rendered_seconds = float(row.stats.get("render_seconds", 0.0))
        self._tasks_in_flight = 0
        self._busy_since = 0.0
        self._timed_frame_seconds: float | None = None

    def start(self, text: SceneText, store: Store) -> None:
        """Take the scene, which only workers parse, and find the frames that are left."""
        stored = store.frames.of(self.id) if self.row.frames_done else []
        timeline = Animation.model_validate(text.timeline) if text.timeline else None
        numbers = Scene.model_construct(animation=timeline).frames
        for frame in stored:
            stats = frame.report.get("stats", {})
            if (self.row.parent or self.row.rerun_of) and frame.finished_at < self.row.created_at:
                stats = stats | {"inherited_paths": stats.get("paths", 0), "cpu_seconds": 0.0}
            self._stored_stats.update(stats)
        self.frames_stored, done = len(stored), {frame.number for frame in stored}
        inherited = store.frames.of(self.row.parent) if self.row.parent else []
        for build in recorded_builds([*stored, *inherited], self.folder):
            self.record_build(build)
        self._numbers = numbers
        self._unopened = deque(number for number in numbers if number not in done)
        self.assets, self.scene = text.assets, text.json

    def record_build(self, build: SceneBuild) -> None:
        for name in build.digests:
            self.builds.setdefault(name, build)

    def replace_frame(self, frame: ActiveFrame) -> ActiveFrame:
        """Put a new, unloaded frame in the place of `frame`."""
        self._initial_progress = 0.0
        self.frames[frame.number] = ActiveFrame(self, frame.number)
        return self.frames[frame.number]

    def next_frame(self) -> ActiveFrame | None:
        assert self.entry
        scheduled = {frame.work for frame in self.entry.frames}
        for frame in self.frames.values():  # Left open by a pause.
            if frame not in scheduled and frame.state is not FrameState.STORING:
                return frame
        if not self._unopened:
            return None
        frame = ActiveFrame(self, self._unopened.popleft())
        self.frames[frame.number] = frame
        return frame

    def on_frame_stored(self, frame: ActiveFrame) -> None:
        del self.frames[frame.number]
        self.frames_stored += 1
        self._stored_stats.update(frame.stats)
        self._timed_frame_seconds = frame.spent_seconds

    @property
    def has_unopened_frames(self) -> bool:
        return bool(self._unopened)

    @property
    def is_storing(self) -> bool:
        return any(frame.state is FrameState.STORING for frame in self.frames.values())

    @property
    def preview_frame(self) -> ActiveFrame | None:
        return next((frame for frame in list(self.frames.values()) if frame.has_preview), None)

    def warn(self, warnings: Iterable[str]) -> None:
        if new := [warning for warning in warnings if warning not in self._warnings]:
            self._warnings.update(new)
            self.unsaved.setdefault("warnings", []).extend(new)

    def record_progress(self) -> None:
        self.unsaved |= {"progress": self.progress(saved=True), "stats": self.stats()}

    def on_task_sent(self) -> None:
        if not self._tasks_in_flight:
            self._busy_since = self.clock.now
        self._tasks_in_flight += 1

    def on_task_ended(self) -> None:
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
        """Return the rest of the frame's share of the time limit, with earlier frames' surplus."""
        if self.row.time_limit is None:
            return math.inf
        part = bisect_right(self._numbers, number) / len(self._numbers)
        return self.row.time_limit * part - self.render_seconds

    @property
    def frame_seconds(self) -> float:
        """The estimated core-seconds of a frame that has not been timed."""
        return self._timed_frame_seconds or self.guessed_frame_seconds

    @property
    def guessed_frame_seconds(self) -> float:
        return self.row.width * self.row.height * self.row.samples / _GUESSED_PATHS_PER_SECOND

    @property
    def is_timed(self) -> bool:
        return bool(self._timed_frame_seconds)

    @property
    def remaining_seconds(self) -> float:
        """The estimated core-seconds of the rest of the job."""
        started = sum(frame.remaining_seconds for frame in self.frames.values())
        return started + len(self._unopened) * self.frame_seconds

    def eta_seconds(self, cores: float) -> float | None:
        """Estimate the wall time left on `cores`, or return None until a frame has been timed."""
        if first := next((frame for frame in self.frames.values() if frame.measured), None):
            self._timed_frame_seconds = first.spent_seconds + first.remaining_seconds
        if not (cores and self._timed_frame_seconds):
            return None
        eta = self.remaining_seconds / cores
        if self.row.time_limit is not None:
            eta = min(eta, max(self.row.time_limit - self.render_seconds, 0.0))
        loads = self.frames_stored + len(self.frames)
        return eta + len(self._unopened) * self.load_seconds / max(loads, 1) / cores

    def progress(self, *, saved: bool = False) -> float:
        """Return the fraction done. With `saved`, count only checkpointed samples."""
        parts = (f.saved_progress if saved else f.progress for f in self.frames.values())
        progress = (self.frames_stored + sum(parts)) / self.row.frames_total
        if self.row.time_limit:
            progress = max(progress, self.render_seconds / self.row.time_limit)
        # After a restart, frames find their checkpoints only as they are opened.
        return min(max(progress, self._initial_progress), 0.999)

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
