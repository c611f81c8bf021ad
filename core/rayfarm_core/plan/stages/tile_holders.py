"""Which machine keeps a copy of each tile's sums, and so can go on without being sent them."""

import numpy as np
from numpy.typing import NDArray

_NOBODY = -1


class TileHolders:
    def __init__(self, tile_count: int) -> None:
        self._holder = np.full(tile_count, _NOBODY, np.int32)
        self._numbers: dict[str, int] = {}  # By the machine's name.

    def __contains__(self, machine: str | None) -> bool:
        """Whether the machine has ever kept a tile."""
        return machine in self._numbers

    def holds(self, machine: str, tiles: slice) -> NDArray[np.bool_]:
        holds: NDArray[np.bool_] = self._holder[tiles] == self._numbers[machine]
        return holds

    def set(self, tiles: slice, machine: str | None) -> None:
        number = self._numbers.setdefault(machine, len(self._numbers)) if machine else _NOBODY
        self._holder[tiles] = number

    def forget(self, machine: str) -> None:
        """Note that a machine has lost its copies, as after a restart."""
        self._holder[self.holds(machine, slice(None))] = _NOBODY
