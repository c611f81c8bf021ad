"""How far each tile has come and what it costs, with running totals over the frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.plan.grid import Grid
from rayfarm_core.plan.stage import PATH_SECONDS

EVERY_TILE = slice(None)
_TILE = np.dtype([("reached", "<i8"), ("paths", "<i8"), ("live", "<i8"), ("path_seconds", "<f8")])


class Totals(NamedTuple):
    unfinished_tiles: float
    paths: float
    paths_left: float  # At most: adaptive pixels may stop sooner.
    seconds_left: float
    sample_seconds: float  # What one more sample over the whole frame would take.


class Ledger:
    """The columns are as in TileSums. Change them, or `samples`, only inside `changing`."""

    def __init__(self, grid: Grid, first_sample: int, samples: int) -> None:
        self.samples = samples
        self.tiles = np.zeros(grid.count, _TILE)
        self.reached, self.paths = self.tiles["reached"], self.tiles["paths"]
        self.live, self.path_seconds = self.tiles["live"], self.tiles["path_seconds"]
        self.live[:] = grid.areas()
        self.reached[:], self.paths[:] = first_sample, self.live * first_sample
        self.path_seconds[:] = PATH_SECONDS
        self.totals = Totals(*self._add_up(EVERY_TILE).tolist())

    def sample_seconds(self, tiles: slice) -> NDArray[np.float64]:
        seconds: NDArray[np.float64] = self.live[tiles] * self.path_seconds[tiles]
        return seconds

    def lacking(self, tiles: slice, target: int) -> NDArray[np.int64]:
        """How many samples each tile needs to reach the target; none, once it has stopped."""
        lacking: NDArray[np.int64] = np.maximum(target - self.reached[tiles], 0)
        return lacking * (self.live[tiles] > 0)

    @contextmanager
    def changing(self, tiles: slice) -> Iterator[None]:
        rest = 0 if tiles == EVERY_TILE else np.array(self.totals) - self._add_up(tiles)
        yield
        self.totals = Totals(*np.maximum(rest + self._add_up(tiles), 0).tolist())

    def _add_up(self, tiles: slice) -> NDArray[np.float64]:
        lacking, seconds = self.lacking(tiles, self.samples), self.sample_seconds(tiles)
        paths_left = lacking * self.live[tiles].astype(np.float64)
        columns = (lacking > 0, self.paths[tiles], paths_left, lacking * seconds, seconds)
        return np.array([column.sum() for column in columns], np.float64)
