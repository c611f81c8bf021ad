"""A worker's side of the tile stage: adding samples to a rectangle of tiles."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.checkpoint.tile_store import tiles_are_intact
from rayfarm_core.plan.grid import TileGrid
from rayfarm_core.plan.stages.tile_steps import STEP_SECONDS, TileSteps
from rayfarm_core.plan.tasks import Task, TaskRunner
from rayfarm_core.prepass import Prepass


class NoSums(Enum):
    """Why a task could not start from its tiles' earlier sums."""

    DAMAGED = auto()  # Those that it was sent do not match their checksums.
    NOT_KEPT = auto()  # Its machine no longer has them.


class TileSums(NamedTuple):
    pixels: NDArray[np.void]
    # For each tile, row by row:
    checksums: NDArray[np.int64]
    samples_done: NDArray[np.int64]
    paths: NDArray[np.int64]  # The sum of its pixels' counts.
    active_pixels: NDArray[np.int64]  # Those that adaptive sampling has not stopped.
    path_seconds: NDArray[np.float64]  # 0 where no path was traced.
    # For the whole task:
    traced: int
    discarded: int
    is_kept: bool  # The machine has kept a copy of `pixels`.


@dataclass(frozen=True, eq=False, kw_only=True)
class TileTask(Task):
    """Bring a rectangle of tiles to `samples`, or as far as `time_budget` allows."""

    rect: Rect
    stride: int
    tile_size: int
    samples: int
    dtype: np.dtype[np.void]
    pixels: NDArray[np.void] | None = None  # None if they are kept, or no tile has samples yet.
    is_kept: bool  # The machine has the tiles' sums from an earlier task.
    keep: bool  # The machine should keep them for a later one.
    time_budget: float  # For each of its cores.
    safety_factor: float  # How many times their estimate the first samples might cost.
    # For each tile, row by row:
    checksums: NDArray[np.int64]  # Workers compute and check these, to spare the one server.
    samples_done: NDArray[np.int64]
    sample_seconds: NDArray[np.float64]  # The expected cost of one more sample.
    prepasses: tuple[Prepass, ...] = ()  # Those that its samples use. `shared` names them too.

    def run(self, runner: TaskRunner) -> TileSums | NoSums:
        rows, columns = self.rect.strided(self.stride)
        grid = TileGrid(columns, rows, self.tile_size)
        pixels = (
            np.zeros((rows, columns), self.dtype) if self.pixels is None else self.pixels.copy()
        )
        if self.is_kept:
            runner.kept.take(self.rect, self.tile_size, pixels)
        is_blank = self.pixels is None and not self.is_kept
        if not is_blank and not tiles_are_intact(grid, pixels, self.checksums):
            return NoSums.NOT_KEPT if self.is_kept else NoSums.DAMAGED
        paths_before = 0 if is_blank else grid.sums(pixels["count"])
        steps = TileSteps(grid, self.samples_done, self.sample_seconds, self.samples, self.cores)
        discarded = sum(runner.map(partial(self._take_steps, pixels), [steps] * self.cores))
        samples_done, seconds = steps.by_tile()

        paths, render = grid.sums(pixels["count"]), runner.scene.world.render
        active_pixels = grid.areas()
        if render.adaptive:
            active_pixels -= grid.sums(runner.launch.converged(render, pixels))
        traced = paths - paths_before
        return TileSums(
            pixels=pixels,
            checksums=grid.checksums(pixels),
            samples_done=samples_done,
            paths=paths,
            active_pixels=active_pixels,
            path_seconds=np.divide(seconds, traced, out=np.zeros(grid.count), where=traced > 0),
            traced=int(traced.sum()),
            discarded=discarded,
            is_kept=self.keep and runner.kept.keep(self.rect, self.tile_size, pixels),
        )

    def _take_steps(self, pixels: NDArray[np.void], runner: TaskRunner, steps: TileSteps) -> int:
        """Do one core's share of the steps, and return the number of samples discarded."""
        cells, discarded, correction = None, 0, self.safety_factor
        while runner.seconds < self.time_budget:
            budget = STEP_SECONDS / correction
            if not (cells := cells or steps.claim(budget)):
                break
            target, cost_ratio = steps.target(cells, budget), 0.0
            if (expected := steps.expected_seconds(cells, target)).any():
                start = runner.seconds
                discarded += self._render_step(runner, pixels, steps.rect(cells), target)
                cost_ratio = (runner.seconds - start) / expected.sum()
                correction = max(cost_ratio, correction / 8)
            steps.record(cells, target, expected * cost_ratio)
            cells = None if target == self.samples else cells
        return discarded

    def _render_step(
        self, runner: TaskRunner, pixels: NDArray[np.void], rect: Rect, samples: int
    ) -> int:
        """Bring a part of `pixels` to `samples`, and return the number of samples discarded."""
        view = pixels[rect.slices]
        part = np.ascontiguousarray(view)
        x, y = self.rect.x + rect.x * self.stride, self.rect.y + rect.y * self.stride
        options: dict[str, Any] = {"stride": self.stride, "stop": runner.stop, **runner.shared}
        if self.prepasses:
            options["prepasses"] = [(each, options.pop(each.name)) for each in self.prepasses]
        discarded = runner.timed(
            runner.launch.render_tile, runner.scene, x, y, part, samples, **options
        )
        if part is not view:
            view[...] = part
        return int(discarded)
