"""One frame as a supply of tasks, for a scheduler that knows nothing of rendering."""

from __future__ import annotations

import itertools
import math
import os
import secrets
import threading
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rayfarm_core.compositing import Compositing
from rayfarm_core.film.black import black_film_warning
from rayfarm_core.film.stored import Film
from rayfarm_core.lut import Lut
from rayfarm_core.plan.checkpoint.checksums import UnusableCheckpoint
from rayfarm_core.plan.pipeline import Pipeline
from rayfarm_core.plan.stage import Requester, Stage, TaskRequest
from rayfarm_core.plan.stats import Stats
from rayfarm_core.plan.tasks import Broadcast, Result, Task
from rayfarm_core.prepass import Prepass

if TYPE_CHECKING:
    from rayfarm_core.scene import Render

_ONE_THREAD = Requester()


class FramePlan:
    """A plan has no threads or clock of its own, and any thread may call it.

        while not plan.done:
            if task := plan.next_task(cores):
                shared = [plan.shared(name) for name in task.shared]
                result = run_task(scene, plan.prepare(task), shared)
                plan.commit(result)  # Or plan.release(task).
        store(plan.finish())
        plan.close()

    The film is the same, bit for bit, however the tasks were cut, ordered, lost or repeated. If
    the frame's files turn out to be damaged, the frame starts again, with a line in `warnings`.

    `prepare`, `shared` and `commit` move pixels. `next_task` and the properties do not wait for
    them, so a scheduler that calls those three on other threads never waits for the disk.
    """

    def __init__(
        self,
        render: Render,
        folder: str | os.PathLike[str],
        *,
        name: str = "A frame",
        shadow_catcher: bool = False,
        tile_size: int | None = None,
        parent: Film | None = None,
        metadata: dict[str, Any] | None = None,
        prepasses: Sequence[Prepass] = (),
        lut: Lut | None = None,
        compositing: Compositing | None = None,
    ) -> None:
        """Start the frame in `folder`, or resume it from a checkpoint with the same `name`.

        The folder is this frame's alone, and the caller deletes it. `parent` is a finished film
        to extend to `render.samples`: it must stay open, and be given again on resuming.
        The film keeps `metadata` (JSON), `lut` and `compositing`. `prepasses` are from
        `launch.list_prepasses`. Raises InputError if the parent does not fit.
        """
        self._render, self._name = render, name
        self._new_pipeline = partial(
            Pipeline,
            folder=Path(folder),
            shadow_catcher=shadow_catcher,
            tile_size=tile_size,
            parent=parent,
            metadata=metadata or {},
            prepasses=prepasses,
            lut=lut,
            compositing=compositing or Compositing(),
        )
        self._pipeline = self._new_pipeline(render)
        self._directories = [self._pipeline.directory]  # A preview may read one after a restart.
        self.warnings = [text for stage in self._pipeline.stages for text in stage.warnings]
        first_sample = parent.info.samples if parent else 0
        settings = name, render.model_dump_json(), shadow_catcher, tile_size, first_sample
        self._settings = " ".join(map(str, settings))
        # Ids start at random, so that a later plan cannot take this plan's results for its own.
        self._ids = itertools.count(secrets.randbits(48))
        self._claims: dict[int, tuple[Task, Stage]] = {}
        self._cpu_seconds = self._seconds = self._progress = 0.0
        self._unsaved = self._closed = False
        # Locks are taken in this order.
        self._saving = threading.Lock()
        self._previewing = threading.Lock()
        self._film_lock = threading.Lock()
        self._lock = threading.RLock()
        try:
            self._resume()
        except UnusableCheckpoint as reason:
            self._directories.pop().close()
            self._restart(reason)

    def next_task(
        self, cores: int = 1, seconds_left: float = math.inf, machine: Requester = _ONE_THREAD
    ) -> Task | None:
        """Claim work for a machine among the frame's `cores`, or return None until results come.

        `seconds_left` is what remains of a time limit: the frame lowers its sample count to end
        by then. That can finish the frame during this call, so check `done` after getting None.
        """
        with self._lock:
            if seconds_left <= 0:
                self.finish_now()
            request = TaskRequest(next(self._ids), max(cores, machine.cores), seconds_left, machine)
            while stage := self._pipeline.current():
                if task := stage.next_task(request):
                    self._claims[task.id] = task, stage
                    return task
                if not stage.done:
                    break
            return None

    def prepare(self, task: Task) -> Task | None:
        """Return the task as it is to be run, or None if it is no longer claimed."""
        with self._film_lock:
            claim = self._claims.get(task.id)
            return claim[1].prepare(task) if claim else None

    def shared(self, name: str) -> Broadcast:
        """The data that a task in flight names. A name has one value for the whole frame."""
        with self._film_lock:
            return self._pipeline.shared(name)

    def superseded(self, names: Iterable[str]) -> set[str]:
        """Those of some shared names whose data is no longer needed, so that copies can go."""
        with self._lock:
            return self._pipeline.tiles.superseded(set(names))

    def commit(self, result: Result) -> bool:
        """Add a result to the film, unless its task was already committed or released.

        On OSError, such as a full disk, the task is released and the plan can continue later.
        """
        with self._film_lock:
            if result.task_id not in self._claims:
                return False
            task, stage = self._claims[result.task_id]
            try:
                stage.write(task, result)
                with self._lock:
                    stage.commit(task, result)
                    self._cpu_seconds += result.cpu_seconds
                    self._seconds += result.seconds if stage in self._pipeline.film_stages else 0
            except OSError:
                with self._lock:
                    stage.abort(task)
                raise
            except UnusableCheckpoint as reason:
                with self._lock:
                    self._restart(reason)
                return False
            finally:
                with self._lock:
                    self._claims.pop(task.id, None)
                    self._unsaved = True
            return True

    def release(self, task: Task) -> bool:
        """Give up on a task, and return whether it was still claimed.

        Its work will be handed out again, and its result ignored.
        """
        with self._film_lock, self._lock:
            if claim := self._claims.pop(task.id, None):
                claim[1].release(claim[0])
            return claim is not None

    def finish_now(self) -> None:
        """Lower `samples` to the highest count that any tile was given. The rest catch up."""
        with self._lock:
            before = self.samples
            for stage in self._pipeline.stages:
                stage.finish_now()
            self._unsaved |= self.samples != before

    @property
    def done(self) -> bool:
        with self._lock:
            return self._pipeline.current() is None

    @property
    def samples(self) -> int:
        """The sample count that the frame will end with. Asking for it reproduces the frame."""
        return self._pipeline.tiles.samples

    @property
    def in_flight(self) -> list[Task]:
        with self._lock:
            return [task for task, _ in self._claims.values()]

    @property
    def progress(self) -> float:
        """From 0 to 1, and 1 only when the frame is done. It falls only if the frame restarts."""
        with self._lock:
            if self.done:
                return 1.0
            done, left = self._work()
            self._progress = max(self._progress, min(done / max(done + left, 1), 0.999))
            return self._progress

    @property
    def remaining_cpu_seconds(self) -> float | None:
        """The time that one core would need, tasks in flight included; None until measured."""
        with self._lock:
            work_done, total = self._work()[0], 0.0
            for stage in self._pipeline.stages:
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
        """Paths, CPU seconds and discarded samples. The caller fills in the other fields."""
        with self._lock:
            paths, discarded = self._pipeline.info.paths, self._pipeline.tiles.discarded
            return Stats(paths=paths, cpu_seconds=self._cpu_seconds, discarded_samples=discarded)

    def preview(self, max_size: int = 1024) -> Film | None:
        """The image so far, subsampled to fit; None once closed. Rendering goes on meanwhile."""
        with self._previewing:
            return None if self._closed else self._pipeline.preview(max_size)

    def checkpoint(self) -> None:
        """Make what is committed survive a crash or a power cut. Call it every few seconds.

        Other threads are not blocked by the disk. After OSError the previous checkpoint is intact.
        """
        with self._saving:
            with self._film_lock, self._lock:
                if self._closed or not self._unsaved:
                    return
                pipeline = self._pipeline
                state, published = pipeline.snapshot()
                state = {"seconds": [self._cpu_seconds, self._seconds], **state}
                self._unsaved = False
            try:
                pipeline.directory.save(self._settings, state, published)
            except OSError:
                self._unsaved = True
                raise
            with self._lock:
                pipeline.tiles.store.commit_checkpoint()

    def verify(self) -> bool:
        """Once `done`, read the film back. If it is damaged, restart the frame and return False."""
        with self._saving:
            try:
                self._pipeline.verify()
            except UnusableCheckpoint as reason:
                with self._film_lock, self._lock:
                    self._restart(reason)
                return False
            return True

    @property
    def bytes_to_finish(self) -> int:
        """The disk space that `finish` needs: none, unless it has to copy the film."""
        in_place = self._pipeline.tiles.store.is_all_in_first_slot
        return 0 if in_place else self._pipeline.directory.film_bytes

    def film(self) -> Film:
        """Once `done`, return a view of the film, which is valid until `close`."""
        return self._pipeline.film()

    def finish(self) -> Path:
        """Once `done`, return the film's file, which is in the folder and not yet synced."""
        if not self.done:
            raise RuntimeError("The frame is not done")
        with self._saving:
            in_place = not self.bytes_to_finish
            self._unsaved = False  # The caller may now move the file away.
            return self._pipeline.directory.finish(self._pipeline.film(), in_place=in_place)

    def black_warning(self, cause: str | None) -> str | None:
        """Once `done`, warn if the film is black. `cause` comes from the frame's report."""
        return black_film_warning(self._pipeline.film(), cause) if cause else None

    def close(self) -> None:
        """Close the folder's files. Results that still arrive are ignored."""
        with self._saving, self._previewing, self._film_lock, self._lock:
            self._closed = True
            self._claims.clear()
            for directory in self._directories:
                directory.close()

    def _work(self) -> tuple[float, float]:
        done, left = zip(*(stage.work for stage in self._pipeline.stages), strict=True)
        return sum(done), sum(left)

    def _resume(self) -> None:
        if saved := self._pipeline.directory.load(self._settings):
            state, published = saved
            self._cpu_seconds, self._seconds = state["seconds"].tolist()
            self._pipeline.restore(state, published)
            self._pipeline.verify()

    def _restart(self, reason: UnusableCheckpoint) -> None:
        """Start from nothing, but keep a sample count that `finish_now` or a time limit lowered."""
        self._pipeline.directory.clear()
        render = self._render.model_copy(update={"samples": self.samples})
        self._pipeline = self._new_pipeline(render)
        self._directories.append(self._pipeline.directory)
        self._claims.clear()
        self._seconds = self._progress = 0.0
        self.warnings.append(f"{self._name} started again, because {reason}.")
