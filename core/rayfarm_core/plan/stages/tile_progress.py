"""Each tile's sample count and cost, with running totals over the frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.plan.grid import TileGrid
from rayfarm_core.plan.stage import DEFAULT_PATH_SECONDS

ALL_TILES = slice(None)
_TILE = np.dtype(
    [("samples_done", "<i8"), ("paths", "<i8"), ("active_pixels", "<i8"), ("path_seconds", "<f8")]
)


class Totals(NamedTuple):
    unfinished_tiles: float
    paths: float
    paths_left: float  # An upper bound: adaptive pixels may stop sooner.
    seconds_left: float
    sample_seconds: float  # What one more sample over the whole frame would take.


class TileProgress:
    """The columns are those of `TileSums`. Change them, or `samples`, only inside `updating`."""

    def __init__(self, grid: TileGrid, first_sample: int, samples: int) -> None:
        self.samples = samples
        self.tiles = np.zeros(grid.count, _TILE)
        self.samples_done, self.paths = self.tiles["samples_done"], self.tiles["paths"]
        self.active_pixels, self.path_seconds = (
            self.tiles["active_pixels"],
            self.tiles["path_seconds"],
        )
        self.active_pixels[:] = grid.areas()
        self.samples_done[:], self.paths[:] = first_sample, self.active_pixels * first_sample
        self.path_seconds[:] = DEFAULT_PATH_SECONDS
        self.totals = Totals(*self._totals_of(ALL_TILES).tolist())

    def sample_seconds(self, tiles: slice) -> NDArray[np.float64]:
        seconds: NDArray[np.float64] = self.active_pixels[tiles] * self.path_seconds[tiles]
        return seconds

    def samples_needed(self, tiles: slice, target: int) -> NDArray[np.int64]:
        """The samples that each tile needs to reach the target: 0 if all its pixels converged."""
        samples_needed: NDArray[np.int64] = np.maximum(target - self.samples_done[tiles], 0)
        return samples_needed * (self.active_pixels[tiles] > 0)

    @contextmanager
    def updating(self, tiles: slice) -> Iterator[None]:
        """Keep `totals` up to date with what the block changes in these tiles."""
        rest = 0 if tiles == ALL_TILES else np.array(self.totals) - self._totals_of(tiles)
        yield
        self.totals = Totals(*np.maximum(rest + self._totals_of(tiles), 0).tolist())

    def _totals_of(self, tiles: slice) -> NDArray[np.float64]:
        samples_needed, seconds = (
            self.samples_needed(tiles, self.samples),
            self.sample_seconds(tiles),
        )
        paths_left = samples_needed * self.active_pixels[tiles].astype(np.float64)
        columns = (
            samples_needed > 0,
            self.paths[tiles],
            paths_left,
            samples_needed * seconds,
            seconds,
        )
        return np.array([column.sum() for column in columns], np.float64)
