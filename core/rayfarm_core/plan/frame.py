"""One frame as a supply of tasks, for a scheduler that knows nothing of rendering."""

from __future__ import annotations

import itertools
import math
import os
import secrets
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rayfarm_core.film.stored import Film
from rayfarm_core.plan.photons import MAPS
from rayfarm_core.plan.pipeline import Pipeline
from rayfarm_core.plan.stage import Demand, Stage
from rayfarm_core.plan.stats import Stats
from rayfarm_core.plan.tasks import Broadcast, Result, Task
from rayfarm_core.plan.workspace import UnusableCheckpoint

if TYPE_CHECKING:
    from rayfarm_core.scene import Render


class FramePlan:
    """It has no threads or clock of its own, and any thread may call it.

        while not plan.done:
            if task := plan.next_task(cores):
                shared = plan.shared(task.shared) if task.shared else None
                plan.commit(run_task(frame, task, shared))  # Or plan.release(task).
        store(plan.finish())
        plan.close()

    The film is the same, bit for bit, however the tasks were cut, ordered, lost or repeated.
    """

    def __init__(
        self,
        render: Render,
        folder: str | os.PathLike[str],
        *,
        shadow_catcher: bool = False,
        tile_size: int | None = None,
        parent: Film | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        """Start the frame in `folder`, or resume it if that holds a checkpoint.

        The folder is this frame's alone, and the caller deletes it. `parent` is a finished film
        to carry on to `render.samples`: it must stay open, and be given again on resuming.
        `metadata` is JSON, kept in the film. Raises InputError if the parent does not fit.
        """
        self._pipeline = Pipeline(
            render, Path(folder), shadow_catcher, tile_size, parent, metadata or {}
        )
        self.warnings = self._pipeline.lights.warnings if self._pipeline.lights else []
        first_sample = parent.info.samples if parent else 0
        self._settings = f"{render.model_dump_json()} {shadow_catcher} {tile_size} {first_sample}"
        # Ids start anywhere, so that no result is mistaken for one of a plan that came later.
        self._ids = itertools.count(secrets.randbits(48))
        self._claims: dict[int, tuple[Task, Stage]] = {}
        self._cpu_seconds = self._seconds = self._progress = 0.0
        self._unsaved = self._closed = False
        self._lock = threading.RLock()
        self._saving = threading.Lock()  # This and the next are taken before the lock, if at all.
        self._previewing = threading.Lock()
        try:
            self._resume()
        except UnusableCheckpoint as reason:
            self._pipeline.workspace.discard_checkpoint()
            self.warnings.append(f"A frame started again, because {reason}.")

    def next_task(
        self, cores: int = 1, seconds_left: float = math.inf, farm_cores: int = 1
    ) -> Task | None:
        """Work for one of the `cores` that serve this frame, or None until a result comes in.

        `seconds_left` is what remains of a time limit: the frame lowers its sample count to end
        by then. That can end it here and now, so look at `done` after getting None.
        """
        with self._lock:
            if seconds_left <= 0:
                self.finish_now()
            demand = Demand(next(self._ids), max(cores, 1), max(cores, farm_cores), seconds_left)
            while stage := self._pipeline.current():
                if task := stage.next_task(demand):
                    self._claims[task.id] = task, stage
                    return task
                if not stage.done:
                    break
            return None

    def shared(self, name: str) -> Broadcast:
        """The large arrays that a task in flight names. A name keeps its value for the frame."""
        with self._lock:
            photons = self._pipeline.photons
            assert photons
            return (photons.maps or {}) if name == MAPS else photons.photons()

    def commit(self, result: Result) -> bool:
        """Add a result to the film, unless its task was already committed or released.

        On OSError, such as a full disk, the task is released and the plan can carry on later.
        """
        with self._lock:
            if result.task_id not in self._claims:
                return False
            task, stage = self._claims.pop(result.task_id)
            self._unsaved = True
            try:
                stage.commit(task, result)
            except OSError:
                stage.release(task)
                raise
            self._cpu_seconds += result.cpu_seconds
            if stage is not self._pipeline.draft:
                self._seconds += result.seconds
            return True

    def release(self, task: Task) -> None:
        """Give up on a task. Its work will be handed out again, and its result ignored."""
        with self._lock:
            if claim := self._claims.pop(task.id, None):
                claim[1].release(claim[0])

    def finish_now(self) -> None:
        """Lower `samples` to the most that any tile has been given, and bring the rest to that."""
        with self._lock:
            before = self.samples
            self._pipeline.finish_now()
            self._unsaved |= self.samples != before

    @property
    def done(self) -> bool:
        with self._lock:
            return self._pipeline.current() is None

    @property
    def samples(self) -> int:
        """What the frame will end with. Asking for this many reproduces it."""
        return self._pipeline.tiles.samples

    @property
    def in_flight(self) -> list[Task]:
        with self._lock:
            return [task for task, _ in self._claims.values()]

    @property
    def progress(self) -> float:
        """From 0 to 1. It never falls, and is 1 only when the frame is done."""
        with self._lock:
            if self.done:
                return 1.0
            done, left = self._work()
            self._progress = max(self._progress, min(done / max(done + left, 1), 0.999))
            return self._progress

    @property
    def remaining_cpu_seconds(self) -> float | None:
        """What one core would need, the tasks in flight included; None until it is measured."""
        with self._lock:
            self._pipeline.current()
            work_done, total = self._work()[0], 0.0
            for stage in self._pipeline.stages.values():
                if stage.done:
                    continue
                if (seconds := stage.remaining_seconds) is None:
                    if not work_done:
                        return None
                    seconds = stage.work[1] * self._seconds / work_done
                total += seconds
            return total

    @property
    def stats(self) -> Stats:
        """Paths, CPU seconds and discarded samples. The caller knows the rest."""
        with self._lock:
            paths, discarded = self._pipeline.paths, self._pipeline.tiles.discarded
            return Stats(paths=paths, cpu_seconds=self._cpu_seconds, discarded_samples=discarded)

    def preview(self, max_size: int = 1024) -> Film | None:
        """The image so far, thinned out to fit; None once closed. It holds up no other call."""
        with self._previewing:
            return None if self._closed else self._pipeline.preview(max_size)

    def checkpoint(self) -> None:
        """Make what is committed survive a crash or a power cut. Call it every few seconds.

        Other threads go on while it waits for the disk. After OSError the last one still holds.
        """
        with self._saving:
            with self._lock:
                if self._closed or not self._unsaved:
                    return
                pipeline = self._pipeline
                state = {"seconds": [self._cpu_seconds, self._seconds]} | {
                    f"{name}.{key}": value
                    for name, stage in self._saved_stages().items()
                    for key, value in stage.snapshot().items()
                }
                maps = pipeline.photons.maps if pipeline.photons else None
                self._unsaved = False
            try:
                pipeline.workspace.save(state, self._settings, maps)
            except OSError:
                self._unsaved = True
                raise
            with self._lock:
                pipeline.tiles.sheets.thaw()

    def finish(self) -> Path:
        """Once `done`, return the film's file, which is in the folder and not yet synced."""
        if not self.done:
            raise RuntimeError("The frame is not done")
        with self._saving:
            in_place = not self._pipeline.tiles.sheets.table.any()
            self._unsaved = False  # The caller may now move the file away.
            return self._pipeline.workspace.finish(self._pipeline.film(), in_place=in_place)

    def close(self) -> None:
        """Let go of the folder's files. Results that still arrive are ignored."""
        with self._saving, self._previewing, self._lock:
            self._closed = True
            self._claims.clear()
            self._pipeline.workspace.close()

    def _work(self) -> tuple[float, float]:
        done, left = zip(*(stage.work for stage in self._pipeline.stages.values()), strict=True)
        return sum(done), sum(left)

    def _saved_stages(self) -> dict[str, Stage]:
        return {name: stage for name, stage in self._pipeline.stages.items() if name != "draft"}

    def _resume(self) -> None:
        pipeline = self._pipeline
        if not (saved := pipeline.workspace.load(self._settings)):
            return
        state, maps = saved
        self._cpu_seconds, self._seconds = state["seconds"].tolist()
        for name, stage in self._saved_stages().items():
            prefix = f"{name}."
            stage.restore({k.removeprefix(prefix): v for k, v in state.items() if prefix in k})
        if pipeline.photons:
            pipeline.photons.maps = maps
