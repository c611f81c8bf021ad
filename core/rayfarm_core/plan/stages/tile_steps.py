"""A tile task's work, cut into short steps that its cores claim one after another."""

import threading

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.grid import TileGrid

# A task calls the kernel in steps of about this long, and reads the clock between them. That
# keeps it within its time budget however poor the estimate, and shows which tiles are costly.
STEP_SECONDS = 0.1


class TileSteps:
    """Steps are made of cells: the tiles themselves, or equal parts if several cores share them.

    A cell is claimed once, and only the core that claimed it touches its entries.
    """

    def __init__(
        self,
        tiles: TileGrid,
        samples_done: NDArray[np.int64],
        sample_seconds: NDArray[np.float64],
        samples: int,
        cores: int,
    ) -> None:
        size = tiles.size
        if cores > 1:
            size = _cell_size(size, float((sample_seconds * (samples - samples_done)).max()))
        self._cells, self._tile_count = TileGrid(tiles.width, tiles.height, size), tiles.count
        rows, columns = (
            np.arange(count) * size // tiles.size
            for count in (self._cells.rows, self._cells.columns)
        )
        self._tile = (rows[:, None] * tiles.columns + columns).ravel()  # Of each cell.
        self._samples, self._samples_done = samples, samples_done[self._tile]
        self._sample_seconds = (sample_seconds / tiles.areas())[self._tile] * self._cells.areas()
        self._seconds = np.zeros(self._cells.count)
        self._seconds_before = np.append(0, self.expected_seconds(slice(None), samples).cumsum())
        self._next = 0
        self._lock = threading.Lock()

    def claim(self, budget: float) -> slice | None:
        """Take as many cells as fit the budget, and at least one. None once all are taken."""
        with self._lock:
            if (first := self._next) == self._cells.count:
                return None
            end = self._seconds_before.searchsorted(self._seconds_before[first] + budget, "right")
            cells = self._cells.span(first, max(1, int(end) - 1 - first))
            self._next = cells.stop
            return cells

    def rect(self, cells: slice) -> Rect:
        return self._cells.rect(cells)

    def target(self, cells: slice, budget: float) -> int:
        """The sample count of the next step. A cell that overruns the budget takes several."""
        if cells.stop - cells.start > 1 or not (seconds := self._sample_seconds[cells.start]):
            return self._samples
        affordable = max(1, int(budget / seconds))
        return min(int(self._samples_done[cells.start]) + affordable, self._samples)

    def expected_seconds(self, cells: slice, target: int) -> NDArray[np.float64]:
        needed = np.maximum(target - self._samples_done[cells], 0)
        seconds: NDArray[np.float64] = self._sample_seconds[cells] * needed
        return seconds

    def record(self, cells: slice, target: int, seconds: NDArray[np.float64]) -> None:
        self._seconds[cells] += seconds
        self._samples_done[cells] = np.maximum(self._samples_done[cells], target)

    def by_tile(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The samples that the whole of each tile has reached, and the time spent on the tile."""
        samples_done = np.full(self._tile_count, self._samples_done.max())
        np.minimum.at(samples_done, self._tile, self._samples_done)
        return samples_done, np.bincount(self._tile, self._seconds).astype(np.float64)


def _cell_size(tile_size: int, tile_seconds: float) -> int:
    """The largest divisor of the tile's size at which a cell takes no more than a step."""
    sizes = (size for size in range(tile_size, 0, -1) if tile_size % size == 0)
    return next((s for s in sizes if tile_seconds * (s / tile_size) ** 2 <= STEP_SECONDS), 1)
