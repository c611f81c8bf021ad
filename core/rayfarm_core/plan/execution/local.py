"""Rendering and checking a scene in this process, with no farm."""

from __future__ import annotations

import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.assembly.report import Report
from rayfarm_core.cache import Cache, LruCache
from rayfarm_core.cpus import usable_cpus
from rayfarm_core.film.storage import kept_part
from rayfarm_core.film.stored import Film
from rayfarm_core.plan.execution.thread_driver import ThreadDriver
from rayfarm_core.plan.frame import FramePlan
from rayfarm_core.plan.stages.denoiser import require_denoiser
from rayfarm_core.plan.stats import Stats
from rayfarm_core.plan.tasks import Broadcast, Result, Task
from rayfarm_core.resources import Assets
from rayfarm_core.scene import Scene

_CACHE_BYTES = 4 << 30
_FILM_IN_MEMORY_BYTES = 4 << 20  # So that thousands of small frames hold no open files.


class Progress(NamedTuple):
    stage: Literal["compiling", "loading", "rendering"]
    fraction: float  # Of all the frames.
    eta_seconds: float | None
    frame: int


class CheckResult(NamedTuple):
    report: Report
    stats: Stats
    warnings: list[str]


def check(scene: Scene, assets: Assets) -> CheckResult:
    """Open the scene's files and assemble its first frame. Raises InputError; loads no numba."""
    if scene.render.denoise:
        require_denoiser()
    start = time.perf_counter()
    _, report = assemble(scene, scene.frames[0], assets, LruCache(_CACHE_BYTES))
    stats = Stats(triangles=report.triangles, load_seconds=time.perf_counter() - start)
    return CheckResult(report, stats, list(report.warnings))


def render_frames(
    scene: Scene,
    assets: Assets,
    *,
    cpus: int | None = None,
    tile_size: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    scratch: str | os.PathLike[str] | None = None,
) -> LocalRender:
    """Render frames as the result is iterated. `on_progress` runs on the iterating thread.

    The film of the frame in progress is kept under `scratch`, or in the temporary folder.
    """
    if scene.render.denoise:
        require_denoiser()
    cores = cpus or usable_cpus()
    tile_size = tile_size or scene.tile_size
    return LocalRender(scene, assets, cores, tile_size, on_progress or (lambda _: None), scratch)


@dataclass
class LocalRender:
    """Yields each frame's number and film. `stats` and `warnings` cover the frames so far."""

    scene: Scene
    assets: Assets
    cores: int
    tile_size: int | None
    on_progress: Callable[[Progress], None]
    scratch: str | os.PathLike[str] | None

    def __post_init__(self) -> None:
        self.stats = Stats()
        self.warnings: list[str] = []
        self.samples: list[int] = []  # Of each frame. A time limit can lower them.
        self._frames = self.scene.frames

    def __iter__(self) -> Iterator[tuple[int, Film]]:
        cache = LruCache(_CACHE_BYTES)
        for index, frame in enumerate(self._frames):
            with tempfile.TemporaryDirectory(prefix=".rayfarm-", dir=self.scratch) as folder:
                path = self._render(index, cache, Path(folder))
                if path.stat().st_size <= _FILM_IN_MEMORY_BYTES:
                    film = Film.open(path.read_bytes())
                else:  # Windows cannot remove a folder that holds an open file.
                    film = Film.open(path.replace(f"{folder}.film"), temporary=True)
            yield frame, kept_part(film, self.scene.render.storage)

    def _render(self, index: int, cache: Cache, folder: Path) -> Path:
        frame, fraction = self._frames[index], index / len(self._frames)
        self.on_progress(Progress("loading", fraction, self._eta(index, None, 0), frame))
        start = time.perf_counter()
        world, report = assemble(self.scene, frame, self.assets, cache, self.cores)
        load_seconds = time.perf_counter() - start

        # Imported late, so that an error in a model is reported without waiting for numba.
        from rayfarm_core import launch
        from rayfarm_core.plan.execution.run import run_task

        start = time.perf_counter()
        compiled = launch.compile_scene(world, cache)
        load_seconds += time.perf_counter() - start
        if not launch.kernels_are_compiled(compiled):
            self.on_progress(Progress("compiling", fraction, None, frame))
        launch.warm_up(compiled)

        plan = FramePlan(
            world.render,
            folder,
            shadow_catcher=self.scene.has_shadow_catcher,
            tile_size=self.tile_size,
            metadata=launch.with_visible_shares(compiled, report).film_metadata(),
            prepasses=launch.list_prepasses(compiled),
            lut=report.lut,
            compositing=report.compositing,
        )
        found = [*report.warnings, *plan.warnings]
        self.warnings[:] = dict.fromkeys([*self.warnings, *found])
        stop, start = launch.StopFlag(), time.perf_counter()

        def run(task: Task, shared: list[Broadcast]) -> Result:
            return run_task(compiled, task, shared, stop, threads=self.cores)

        def report_progress() -> None:
            elapsed = time.perf_counter() - start
            time_used = (self.stats.render_seconds + elapsed) / (self.scene.time_limit or math.inf)
            done = max((index + plan.progress) / len(self._frames), min(time_used, 0.999))
            eta = self._eta(index, plan.remaining_cpu_seconds, elapsed)
            self.on_progress(Progress("rendering", done, eta, frame))

        with closing(plan):
            ThreadDriver(plan, run, self.cores, self._time_limit(index)).run(
                report_progress, stop.set
            )
            self.stats += replace(
                plan.stats,
                triangles=report.triangles,
                load_seconds=load_seconds,
                render_seconds=time.perf_counter() - start,
            )
            if (black := plan.black_warning(report.black_cause)) and black not in self.warnings:
                self.warnings.append(black)
            self.samples.append(plan.samples)
            return plan.finish()

    def _time_limit(self, index: int) -> float:
        """The frame's equal share of the job's time limit, plus what earlier frames left over."""
        limit = self.scene.time_limit or math.inf
        return limit * (index + 1) / len(self._frames) - self.stats.render_seconds

    def _eta(self, index: int, cpu_seconds_left: float | None, elapsed: float) -> float | None:
        later_frames = len(self._frames) - index - 1
        mean_seconds = self.stats.render_seconds / index if index else None
        if cpu_seconds_left is not None:
            left = cpu_seconds_left / self.cores
        elif mean_seconds is not None:
            left = max(mean_seconds - elapsed, 0)
        else:
            return None
        rendering = left + later_frames * (elapsed + left if mean_seconds is None else mean_seconds)
        allowed = max(self._time_limit(len(self._frames) - 1) - elapsed, 0)
        loading = later_frames * self.stats.load_seconds / index if index else 0
        return min(rendering, allowed) + loading
