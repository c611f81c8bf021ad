"""Gather the tables that `kernel.bsdfs.energy_tables` reads."""

import functools

import numpy as np

from rayfarm_core.kernel.bsdfs.energy_tables import ENERGY_CELL, NO_TABLE, SLICE_CELLS, TABLE_SIZE

from .albedo import INTEGRATORS, STEPS
from .struct import Array


@functools.cache
def _cells(name: str) -> Array:
    """Integrate a table, and turn the values at the corners of its cells into coefficients."""
    table = INTEGRATORS[name]().astype(float)
    cells = np.zeros((len(table), TABLE_SIZE, TABLE_SIZE), ENERGY_CELL)
    areas = np.diff(STEPS * STEPS * STEPS * STEPS)
    for term, field in enumerate(["first", "second"]):
        values = table[:, term]
        a, b, c, d = values[:, :-1, :-1], values[:, :-1, 1:], values[:, 1:, :-1], values[:, 1:, 1:]
        cells[field] = np.stack([a, b - a, c - a, a - b - c + d], axis=-1)
        averaged = table[:, term + 2] if table.shape[1] > 2 else values
        mean = ((averaged[..., :-1] + averaged[..., 1:]) / 2 * areas).sum(axis=-1)
        cells["averages"][..., term, :] = np.stack([mean[:, :-1], np.diff(mean)], -1)[:, :, None]
    return cells.ravel()


class EnergyTables:
    """The tables that a scene's BSDFs declare, one after another."""

    def __init__(self) -> None:
        self._tables = [np.zeros(SLICE_CELLS, ENERGY_CELL)]
        self._starts: dict[str | None, int] = {None: NO_TABLE}

    def start_of(self, name: str | None) -> int:
        """Return a table's first cell, adding the table if it is new."""
        if name and name not in self._starts:
            self._starts[name] = sum(map(len, self._tables))
            self._tables.append(_cells(name))
        return self._starts[name]

    def last_slice(self) -> int:
        return sum(map(len, self._tables)) - SLICE_CELLS

    def cells(self) -> Array:
        return np.concatenate(self._tables)
