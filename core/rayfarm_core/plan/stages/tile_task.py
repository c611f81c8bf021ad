"""A worker's side of the tile stage: adding samples to a rectangle of tiles."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.checkpoint.tile_store import tiles_are_intact
from rayfarm_core.plan.grid import TileGrid
from rayfarm_core.plan.tasks import Task, TaskRunner
from rayfarm_core.prepass import Prepass

# A task calls the kernel in steps of about this long, and reads the clock between them. That
# keeps it within its time budget however poor the estimate, and shows which tiles are costly.
STEP_SECONDS = 0.1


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


@dataclass(frozen=True, eq=False, kw_only=True)
class TileTask(Task):
    """Bring a rectangle of tiles to `samples`, or as far as `time_budget` allows."""

    rect: Rect
    stride: int
    tile_size: int
    samples: int
    dtype: np.dtype[np.void]
    pixels: NDArray[np.void] | None  # None if no tile has samples yet.
    time_budget: float
    safety_factor: float  # How many times their estimate the first samples might cost.
    # For each tile, row by row:
    checksums: NDArray[np.int64]  # Workers compute and check these, to spare the one server.
    samples_done: NDArray[np.int64]
    sample_seconds: NDArray[np.float64]  # The expected cost of one more sample.
    prepasses: tuple[Prepass, ...] = ()  # Those that its samples use. `shared` names them too.

    def run(self, runner: TaskRunner) -> TileSums | None:
        """Render the tiles, or return None if `pixels` do not match their checksums."""
        rows, columns = self.rect.strided(self.stride)
        grid = TileGrid(columns, rows, self.tile_size)
        if self.pixels is not None and not tiles_are_intact(grid, self.pixels, self.checksums):
            return None
        pixels = (
            np.zeros((rows, columns), self.dtype) if self.pixels is None else self.pixels.copy()
        )
        paths_before = 0 if self.pixels is None else grid.sums(pixels["count"])
        samples_done, seconds = self.samples_done.copy(), np.zeros(grid.count)
        first, discarded, correction = 0, 0, self.safety_factor
        while first < grid.count and runner.seconds < self.time_budget:
            tiles, target = self._next_step(grid, samples_done, first, STEP_SECONDS / correction)
            expected = self.sample_seconds[tiles] * np.maximum(target - samples_done[tiles], 0)
            if expected.any():
                start = runner.seconds
                discarded += self._render_step(runner, pixels, grid.rect(tiles), target)
                cost_ratio = (runner.seconds - start) / expected.sum()
                seconds[tiles] += expected * cost_ratio
                correction = max(cost_ratio, correction / 8)
            samples_done[tiles] = np.maximum(samples_done[tiles], target)
            first = tiles.stop if target == self.samples else first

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
        )

    def _next_step(
        self, grid: TileGrid, samples_done: NDArray[np.int64], first: int, budget: float
    ) -> tuple[slice, int]:
        """Choose as many tiles as fit the budget, or else as many samples of one tile."""
        samples_needed = np.maximum(self.samples - samples_done[first:], 0)
        seconds = (self.sample_seconds[first:] * samples_needed).cumsum()
        if fitting := int(seconds.searchsorted(budget, "right")):
            return grid.span(first, fitting), self.samples
        affordable = max(1, int(budget / self.sample_seconds[first]))
        return grid.span(first, 1), min(int(samples_done[first]) + affordable, self.samples)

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
