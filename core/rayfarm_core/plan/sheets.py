"""Where the tiles of a frame in progress are kept, so that no crash can tear a saved one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Buffer, Rect
from rayfarm_core.plan.grid import Grid

UNTOUCHED = -1


class Sheet(Buffer, Protocol):
    def write(self, rect: Rect, values: NDArray[Any]) -> None: ...


class Sheets:
    """Three film-sized sheets, and a table of which one holds each tile: shadow paging.

    A tile is never written where the last checkpoint has it, nor where the one being written
    has it. So a checkpoint copies no pixels, only the table. Until the first one, everything goes
    to the first sheet; the others are holes in a file until they are needed.
    """

    def __init__(
        self, grid: Grid, dtype: np.dtype[np.void], sheets: Sequence[Sheet], parent: Buffer | None
    ) -> None:
        self.grid, self.dtype = grid, dtype
        self._sheets, self._parent = sheets, parent
        self.table = np.full(grid.count, UNTOUCHED, np.int8)
        self._saved = self._saving = self.table.copy()

    def is_blank(self, tiles: slice) -> bool:
        return self._parent is None and bool((self.table[tiles] == UNTOUCHED).all())

    def read(self, rect: Rect, stride: int = 1) -> NDArray[Any]:
        grid = self.grid
        rows = np.arange(rect.y, rect.y + rect.height, stride) // grid.size
        columns = np.arange(rect.x, rect.x + rect.width, stride) // grid.size
        table = self.table.reshape(grid.rows, grid.columns)
        table = table[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
        first, *others = np.unique(table).tolist()
        pixels = self._read_sheet(first, rect, stride)
        for sheet in others:
            held = (table == sheet)[rows - rows[0]][:, columns - columns[0]]
            np.copyto(pixels, self._read_sheet(sheet, rect, stride), where=held)
        return pixels

    def write(self, tiles: slice, pixels: NDArray[np.void]) -> None:
        saved, saving = self._saved[tiles], self._saving[tiles]
        free = [(saved != sheet) & (saving != sheet) for sheet in range(3)]
        chosen = np.argmax(free, axis=0)
        whole = self.grid.rect(tiles)
        edges = [0, *(np.flatnonzero(np.diff(chosen)) + 1).tolist(), len(chosen)]
        for start, stop in pairwise(edges):
            first, end = tiles.start + start, tiles.start + stop
            while first < end:
                run = self.grid.run(first, end - first)
                rect = self.grid.rect(run)
                part = pixels[rect.moved(-whole.x, -whole.y).slices]
                self._sheets[chosen[start]].write(rect, part)
                first = run.stop
        self.table[tiles] = chosen

    def freeze(self) -> NDArray[np.int8]:
        """Return the table for a checkpoint, and leave its tiles alone from now on."""
        self._saving = self.table.copy()
        return self._saving

    def thaw(self) -> None:
        """The checkpoint is on disk, so the places that only its forerunner used are free."""
        self._saved = self._saving

    def _read_sheet(self, sheet: int, rect: Rect, stride: int) -> NDArray[Any]:
        plane = self._parent if sheet == UNTOUCHED else self._sheets[sheet]
        return plane.read(rect, stride) if plane else np.zeros(rect.strided(stride), self.dtype)
