"""A film cut into square tiles, numbered row by row."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect

_MAX_TILES = 16384  # Enough to share a frame among a thousand cores.


def automatic_tile_size(width: int, height: int) -> int:
    return next((size for size in (4, 8, 16, 32) if width * height <= _MAX_TILES * size**2), 64)


class TileGrid:
    """A task takes a slice of the tiles that makes a rectangle: part of a row, or whole rows."""

    def __init__(self, width: int, height: int, size: int) -> None:
        self.width, self.height, self.size = width, height, size
        self.rows, self.columns = Rect(0, 0, width, height).strided(size)
        self.count = self.rows * self.columns

    def areas(self) -> NDArray[np.int64]:
        heights = np.diff(np.arange(0, self.height, self.size), append=self.height)
        widths = np.diff(np.arange(0, self.width, self.size), append=self.width)
        return np.outer(heights, widths).ravel()

    def span(self, first: int, max_tiles: int) -> slice:
        """The longest rectangle of tiles from `first` on that has at most `max_tiles` of them."""
        column = first % self.columns
        if column == 0 and max_tiles >= self.columns:
            return slice(first, min(first + max_tiles - max_tiles % self.columns, self.count))
        return slice(first, first + min(max_tiles, self.columns - column))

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

    def checksums(self, pixels: NDArray[np.void]) -> NDArray[np.int64]:
        """The CRC-32 of each tile's pixel records."""
        raw, row_bytes = np.ascontiguousarray(pixels).view(np.uint8), self.size * pixels.itemsize
        checksums = (
            zlib.crc32(raw[y : y + self.size, x : x + row_bytes].tobytes())
            for y in range(0, self.height, self.size)
            for x in range(0, raw.shape[1], row_bytes)
        )
        return np.fromiter(checksums, np.int64, self.count)
