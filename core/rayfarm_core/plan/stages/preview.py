"""One sample of a subsampled frame: an early preview, and an estimate of each tile's cost."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import ArrayBuffer, Rect
from rayfarm_core.plan.checkpoint.tile_store import TileStore
from rayfarm_core.plan.grid import TileGrid
from rayfarm_core.plan.stages.tile_task import TileTask
from rayfarm_core.plan.stages.tiles import TileStage
from rayfarm_core.plan.tasks import Result

PREVIEW_PIXELS = 1 << 17  # Every fourth row and column of 1080p.
_TILE_SIZE = 4


class PreviewStage(TileStage):
    """Its pixels are not part of the film, so it counts as no progress and is in no checkpoint."""

    def __init__(self, region: Rect, tiles: TileStage) -> None:
        stride = max(2, math.ceil(math.sqrt(region.area / PREVIEW_PIXELS)))
        rows, columns = region.strided(stride)
        self._tiles, self._pixels = tiles, np.zeros((rows, columns), tiles.store.dtype)
        grid = TileGrid(columns, rows, _TILE_SIZE)
        store = TileStore(grid, tiles.store.dtype, [ArrayBuffer(self._pixels)], None)
        super().__init__(store, region, 1, stride=stride, in_rounds=False, path_weight=0)

    def commit(self, task: TileTask, result: Result) -> None:
        super().commit(task, result)
        # The preview is plainly path traced, which says little about tiles that use shared data.
        if self.done and not self._tiles.measured and not self._tiles.shared_names:
            self._tiles.set_cost_estimate(self._path_seconds_on(self._tiles.grid))

    def film_info(self) -> dict[str, Any]:
        return {}

    def add_to_preview(self, pixels: NDArray[np.void], rect: Rect, stride: int) -> None:
        if (blank := pixels["count"] == 0).any():
            rows = np.arange(rect.y, rect.y + rect.height, stride) // self._stride
            columns = np.arange(rect.x, rect.x + rect.width, stride) // self._stride
            np.copyto(pixels, self._pixels.take(rows, 0).take(columns, 1), where=blank)

    def _path_seconds_on(self, grid: TileGrid) -> NDArray[np.float64]:
        """The measured cost of a path at the top left corner of each of the film's tiles."""
        costs = self.progress.path_seconds.reshape(self.grid.rows, self.grid.columns)
        span = self._stride * _TILE_SIZE
        rows, columns = (np.arange(n) * grid.size // span for n in (grid.rows, grid.columns))
        return costs[np.ix_(rows, columns)].ravel()
