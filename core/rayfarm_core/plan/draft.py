"""One sample of a thinned-out frame: an early whole preview, and a map of what pixels cost."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import ArrayBuffer, Rect
from rayfarm_core.plan.grid import Grid
from rayfarm_core.plan.sheets import Sheets
from rayfarm_core.plan.tiles import Tiles

DRAFT_PIXELS = 1 << 17  # Every fourth row and column of 1080p.
_TILE_SIZE = 4


class Draft(Tiles):
    """It is no part of the film, so it counts as no progress and is in no checkpoint."""

    def __init__(self, region: Rect, dtype: np.dtype[np.void]) -> None:
        stride = math.ceil(math.sqrt(region.area / DRAFT_PIXELS))
        rows, columns = region.strided(stride)
        self._pixels = np.zeros((rows, columns), dtype)
        sheets = Sheets(Grid(columns, rows, _TILE_SIZE), dtype, [ArrayBuffer(self._pixels)], None)
        super().__init__(sheets, region, 1, stride=stride, in_passes=False, path_weight=0)

    def enlarged(self, rect: Rect, stride: int) -> NDArray[Any]:
        """What the draft has in place of the film's `read(rect, stride)`."""
        rows = np.arange(rect.y, rect.y + rect.height, stride) // self._stride
        columns = np.arange(rect.x, rect.x + rect.width, stride) // self._stride
        return self._pixels.take(rows, 0).take(columns, 1)

    def path_seconds_on(self, grid: Grid) -> NDArray[np.float64]:
        """What a path cost at the corner of each of the film's tiles."""
        costs = self.ledger.path_seconds.reshape(self.grid.rows, self.grid.columns)
        span = self._stride * _TILE_SIZE
        rows, columns = (np.arange(n) * grid.size // span for n in (grid.rows, grid.columns))
        return costs[np.ix_(rows, columns)].ravel()
