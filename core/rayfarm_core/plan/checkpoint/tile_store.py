"""Copy-on-write storage for the tiles of a frame in progress."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Buffer, Rect, WritableBuffer
from rayfarm_core.plan.checkpoint.checksums import PIXELS_PER_READ, DamagedCheckpoint
from rayfarm_core.plan.grid import TileGrid

SLOTS = 3
UNWRITTEN = -1  # The slot and the checksum of a tile that is blank, or still the parent film's.
_ENTRY = np.dtype([("slot", "i1"), ("checksum", "<i8")])


class TileStore:
    """Three film-sized slots, and an index of the slot that holds each tile: shadow paging.

    A tile is never written to the slot that the last checkpoint names, nor to the slot that a
    checkpoint in progress names. So a checkpoint copies only the index, and no pixels. Until the
    first checkpoint every tile goes to slot 0; the other slots are holes in a sparse file.
    """

    def __init__(
        self,
        grid: TileGrid,
        dtype: np.dtype[np.void],
        slots: Sequence[WritableBuffer],
        parent: Buffer | None,
    ) -> None:
        self.grid, self.dtype = grid, dtype
        self._slots, self._parent = slots, parent
        self.index = np.empty(grid.count, _ENTRY)
        self.index[:] = UNWRITTEN
        self._saved = self._saving = self.index["slot"].copy()

    @property
    def is_all_in_first_slot(self) -> bool:
        return not self.index["slot"].any()

    def is_blank(self, tiles: slice) -> bool:
        return self._parent is None and bool((self.index["slot"][tiles] == UNWRITTEN).all())

    def read(self, rect: Rect, stride: int = 1) -> NDArray[Any]:
        grid = self.grid
        rows = np.arange(rect.y, rect.y + rect.height, stride) // grid.size
        columns = np.arange(rect.x, rect.x + rect.width, stride) // grid.size
        slots = self.index["slot"].reshape(grid.rows, grid.columns)
        slots = slots[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
        first, *others = np.unique(slots).tolist()
        pixels = self._read_slot(first, rect, stride)
        for slot in others:
            in_slot = (slots == slot)[rows - rows[0]][:, columns - columns[0]]
            np.copyto(pixels, self._read_slot(slot, rect, stride), where=in_slot)
        return pixels

    def write(self, tiles: slice, pixels: NDArray[np.void], checksums: NDArray[np.int64]) -> None:
        saved, saving = self._saved[tiles], self._saving[tiles]
        free = [(saved != slot) & (saving != slot) for slot in range(SLOTS)]
        chosen = np.argmax(free, axis=0)
        whole = self.grid.rect(tiles)
        edges = [0, *(np.flatnonzero(np.diff(chosen)) + 1).tolist(), len(chosen)]
        for start, stop in pairwise(edges):
            first, end = tiles.start + start, tiles.start + stop
            while first < end:
                span = self.grid.span(first, end - first)
                rect = self.grid.rect(span)
                part = pixels[rect.moved(-whole.x, -whole.y).slices]
                self._slots[chosen[start]].write(rect, part)
                first = span.stop
        self.index["slot"][tiles], self.index["checksum"][tiles] = chosen, checksums

    def verify(self) -> None:
        """Read every written tile back. Raises DamagedCheckpoint."""
        first, size = 0, self.grid.size
        while first < self.grid.count:
            tiles = self.grid.span(first, max(1, PIXELS_PER_READ // size**2))
            rect, expected = self.grid.rect(tiles), self.index["checksum"][tiles]
            if (expected != UNWRITTEN).any():
                grid = TileGrid(rect.width, rect.height, size)
                if not tiles_are_intact(grid, self.read(rect), expected):
                    raise DamagedCheckpoint
            first = tiles.stop

    def begin_checkpoint(self) -> NDArray[np.void]:
        """Return a copy of the index, and stop overwriting the tiles that the copy names."""
        index = self.index.copy()
        self._saving = index["slot"]
        return index

    def commit_checkpoint(self) -> None:
        """Free the slots that only the previous checkpoint named, as the new one is on disk."""
        self._saved = self._saving

    def _read_slot(self, slot: int, rect: Rect, stride: int) -> NDArray[Any]:
        buffer = self._parent if slot == UNWRITTEN else self._slots[slot]
        return buffer.read(rect, stride) if buffer else np.zeros(rect.strided(stride), self.dtype)


def tiles_are_intact(grid: TileGrid, pixels: NDArray[np.void], expected: NDArray[np.int64]) -> bool:
    return bool(((expected == UNWRITTEN) | (grid.checksums(pixels) == expected)).all())
