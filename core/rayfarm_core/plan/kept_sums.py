"""The tiles that a machine has rendered, which it keeps so that the next round need not send them.

This is only a cache. The plan has every result too, and a task checks the tiles' checksums.
"""

import threading
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect

MAX_KEPT_BYTES = 256 << 20  # For one frame on one machine.


class KeptSums:
    """One frame's. Its rectangles are made of whole tiles. Safe to share between threads."""

    def __init__(self, max_bytes: int = MAX_KEPT_BYTES) -> None:
        self._free_bytes = max_bytes
        self._tiles: dict[tuple[int, int], NDArray[np.void]] = {}  # By their corners in the frame.
        self._lock = threading.Lock()

    def keep(self, rect: Rect, tile_size: int, pixels: NDArray[np.void]) -> bool:
        """Keep a copy of the pixels, or return False if there is no room."""
        with self._lock:
            if pixels.nbytes > self._free_bytes:
                return False
            for corner, part in _tiles_of(rect, tile_size, pixels):
                self._free_bytes -= 0 if corner in self._tiles else part.nbytes
                self._tiles[corner] = part.copy()
            return True

    def take(self, rect: Rect, tile_size: int, pixels: NDArray[np.void]) -> None:
        """Move the kept tiles into `pixels`, and leave the rest of `pixels` as it is."""
        with self._lock:
            for corner, part in _tiles_of(rect, tile_size, pixels):
                if (tile := self._tiles.pop(corner, None)) is not None:
                    part[...] = tile
                    self._free_bytes += tile.nbytes


def _tiles_of(
    rect: Rect, size: int, pixels: NDArray[np.void]
) -> Iterator[tuple[tuple[int, int], NDArray[np.void]]]:
    raw = pixels.view(f"V{pixels.itemsize}")  # NumPy copies records field by field, which is slow.
    for y in range(0, rect.height, size):
        for x in range(0, rect.width, size):
            yield (rect.x + x, rect.y + y), raw[y : y + size, x : x + size]
