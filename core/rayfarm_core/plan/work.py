"""Doing a task, given the kernel's functions. `run` supplies the real ones."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.denoiser import denoise
from rayfarm_core.plan.grid import Grid
from rayfarm_core.plan.tasks import (
    Broadcast,
    DenoiseTask,
    IndexTask,
    LightTask,
    PhotonTask,
    Result,
    Splats,
    Task,
    TileSums,
    TileTask,
)

T = TypeVar("T")

# A tile task calls the kernel in steps of about this long, and looks at the clock between them.
# That keeps it short whatever its estimate was worth, and shows which tiles are the dear ones.
STEP_SECONDS = 0.1


class TaskRunner:
    """One task's run. `kernel` has the functions of `rayfarm_core.launch`."""

    def __init__(
        self,
        kernel: Any,
        frame: Any,
        shared: Broadcast | None,
        stop: Any,
        threads: int = 1,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._kernel, self._frame, self._shared = kernel, frame, shared or {}
        self._stop, self._threads, self._clock = stop, threads, clock
        self._seconds = self._cpu_seconds = 0.0

    def do(self, task: Task) -> Result:
        kernel, frame, shared = self._kernel, self._frame, self._shared
        value: object
        match task:
            case TileTask():
                value = self._render_tiles(task)
            case LightTask():
                value = self._trace_light(task)
            case PhotonTask(caustic=caustic, paths=paths):
                arguments = frame, caustic, paths.start, len(paths)
                value = self._timed(kernel.trace_photons, *arguments, stop=self._stop)
            case IndexTask():
                value = self._timed(
                    kernel.index_photons, frame, shared["global"], shared["caustic"]
                )
            case DenoiseTask():
                value = self._timed(denoise, task, self._threads, self._check_stop)
                self._cpu_seconds = self._seconds  # Its threads are its own: count this core.
            case _:
                raise TypeError(f"No such task: {type(task).__name__}")
        return Result(task.id, self._seconds, self._cpu_seconds, value)

    def _render_tiles(self, task: TileTask) -> TileSums:
        rows, columns = task.rect.strided(task.stride)
        grid = Grid(columns, rows, task.tile_size)
        blank = task.pixels is None
        pixels = (
            np.zeros((rows, columns), task.dtype) if task.pixels is None else task.pixels.copy()
        )
        before = 0 if blank else grid.sums(pixels["count"])
        reached, seconds = task.reached.copy(), np.zeros(grid.count)
        first, discarded, correction = 0, 0, task.caution
        while first < grid.count and self._seconds < task.max_seconds:
            tiles, target = _next_step(task, grid, reached, first, STEP_SECONDS / correction)
            expected = task.sample_seconds[tiles] * np.maximum(target - reached[tiles], 0)
            if expected.any():
                start = self._seconds
                discarded += self._render_step(task, pixels, grid.rect(tiles), target)
                slowness = (self._seconds - start) / expected.sum()
                seconds[tiles] += expected * slowness
                correction = max(slowness, correction / 8)
            reached[tiles] = np.maximum(reached[tiles], target)
            first = tiles.stop if target == task.samples else first

        paths, render = grid.sums(pixels["count"]), self._frame.world.render
        live = grid.areas()
        if render.adaptive:
            live -= grid.sums(self._kernel.converged(render, pixels))
        traced = paths - before
        path_seconds = np.divide(seconds, traced, out=np.zeros(grid.count), where=traced > 0)
        return TileSums(pixels, reached, paths, live, path_seconds, int(traced.sum()), discarded)

    def _render_step(self, task: TileTask, pixels: Any, rect: Rect, target: int) -> int:
        view = pixels[rect.slices]
        part = np.ascontiguousarray(view)
        x, y = task.rect.x + rect.x * task.stride, task.rect.y + rect.y * task.stride
        options = {"stride": task.stride, "photon_maps": self._shared or None, "stop": self._stop}
        discarded = self._timed(
            self._kernel.render_tile, self._frame, x, y, part, target, **options
        )
        if part is not view:
            view[...] = part
        return int(discarded)

    def _trace_light(self, task: LightTask) -> Splats:
        arguments = self._frame, task.paths.start, len(task.paths), tuple(task.band)
        sums = self._timed(self._kernel.trace_light_paths, *arguments, stop=self._stop)
        sums = sums.reshape(-1, 3)
        lit = np.flatnonzero(sums[:, 0] | sums[:, 1] | sums[:, 2])
        where = lit.astype(np.int32) if len(lit) < len(sums) // 2 else None
        sums = sums if where is None else sums[lit]
        if sums.min(initial=0) >= -(2**31) and sums.max(initial=0) < 2**31:
            sums = sums.astype(np.int32)
        return Splats(where, sums, self._frame.splat_unit)

    def _timed(self, function: Callable[..., T], *arguments: Any, **options: Any) -> T:
        self._check_stop()
        start, cpu_start = self._clock(), time.thread_time()
        value = function(*arguments, **options)
        self._seconds += self._clock() - start
        self._cpu_seconds += time.thread_time() - cpu_start
        return value

    def _check_stop(self) -> None:
        if self._stop is not None and self._stop.array[0]:
            raise self._kernel.Cancelled


def _next_step(
    task: TileTask, grid: Grid, reached: Any, first: int, budget: float
) -> tuple[slice, int]:
    """As many tiles as fit the budget, or else as many samples of one tile."""
    seconds = (task.sample_seconds[first:] * np.maximum(task.samples - reached[first:], 0)).cumsum()
    if fitting := int(seconds.searchsorted(budget, "right")):
        return grid.run(first, fitting), task.samples
    affordable = max(1, int(budget / task.sample_seconds[first]))
    return grid.run(first, 1), min(int(reached[first]) + affordable, task.samples)
