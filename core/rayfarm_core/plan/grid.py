"""A film cut into square tiles, numbered row by row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect

_ENOUGH_TILES = 16384  # To share a frame among a thousand cores.


def automatic_tile_size(width: int, height: int) -> int:
    return next((size for size in (4, 8, 16, 32) if width * height <= _ENOUGH_TILES * size**2), 64)


class Grid:
    """A task takes a slice of the tiles that makes a rectangle: part of a row, or whole rows."""

    def __init__(self, width: int, height: int, size: int) -> None:
        self.width, self.height, self.size = width, height, size
        self.rows, self.columns = Rect(0, 0, width, height).strided(size)
        self.count = self.rows * self.columns

    def areas(self) -> NDArray[np.int64]:
        heights = np.diff(np.arange(0, self.height, self.size), append=self.height)
        widths = np.diff(np.arange(0, self.width, self.size), append=self.width)
        return np.outer(heights, widths).ravel()

    def run(self, first: int, most: int) -> slice:
        """The longest rectangle of tiles from `first` on that has at most `most` of them."""
        column = first % self.columns
        if column == 0 and most >= self.columns:
            return slice(first, min(first + most - most % self.columns, self.count))
        return slice(first, first + min(most, self.columns - column))

    def rect(self, tiles: slice) -> Rect:
        top, left = divmod(tiles.start, self.columns)
        bottom, right = divmod(tiles.stop - 1, self.columns)
        x, y = left * self.size, top * self.size
        width = min((right + 1) * self.size, self.width) - x
        return Rect(x, y, width, min((bottom + 1) * self.size, self.height) - y)

    def sums(self, values: NDArray[Any]) -> NDArray[np.int64]:
        """Add up an integer for each pixel into one for each tile."""
        rows = np.add.reduceat(values, np.arange(0, self.width, self.size), 1, np.int64)
        return np.add.reduceat(rows, np.arange(0, self.height, self.size), 0).ravel()
