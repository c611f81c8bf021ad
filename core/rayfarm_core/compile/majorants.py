"""The voxels of a scene's grids, and over each a coarse grid of its greatest densities."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from rayfarm_core.cache import Cache
from rayfarm_core.errors import InputError
from rayfarm_core.resources import Grid

from .struct import Array

MAX_SCENE_VOXELS = 2**31 - 1
_MAX_CELLS = 64  # Along the longest axis.
_COLLISION_COST = 2.0  # In steps from one cell to the next.


def _cell_maxima(values: Array, block: int) -> Array:
    """The greatest of each block of voxels, and of those next to it, which interpolation reads."""
    for axis in range(3):
        layers = np.moveaxis(values, axis, 0)
        starts = range(0, len(layers), block)
        maxima = [layers[max(start - 1, 0) : start + block + 1].max(axis=0) for start in starts]
        values = np.moveaxis(np.array(maxima), 0, axis)
    return np.ascontiguousarray(values)


def _coarser(maxima: Array) -> Array:
    for axis in range(3):
        maxima = np.maximum.reduceat(maxima, np.arange(0, maxima.shape[axis], 2), axis)
    return maxima


def _pyramid(values: Array) -> list[tuple[int, Array, float]]:
    """List majorant grids from fine to coarse, each with its block size and its mean."""
    block = max(2, 1 << ((max(values.shape) - 1) // _MAX_CELLS).bit_length())
    levels = [(block, _cell_maxima(values, block))]
    while levels[-1][1].size > 1:
        levels.append((2 * levels[-1][0], _coarser(levels[-1][1])))
    return [(size, cells, math.fsum(cells.ravel().tolist()) / cells.size) for size, cells in levels]


class GridPool:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._voxels: list[Array] = []
        self._majorants: list[Array] = []
        self._starts: dict[object, int] = {}

    def add(self, grid: Grid, depth: float, sources: Collection[str]) -> dict[str, Any]:
        """Return a VOLUME's fields for a grid whose side has this optical depth at a density of 1.

        Fine cells save null collisions and cost steps, so the level of least cost is used.
        """
        levels = self._cache.get(
            ("majorants", grid.key),
            lambda: _pyramid(grid.values),
            lambda made: 2 * made[0][1].nbytes,
            sources,
        )
        block, cells, _ = min(
            levels, key=lambda level: sum(level[1].shape) / 2 + _COLLISION_COST * depth * level[2]
        )
        resolution = np.array(grid.values.shape[::-1])
        return {
            "resolution": resolution,
            "first_voxel": self._start(self._voxels, grid.key, grid.values),
            "cells": resolution / block,
            "first_cell": self._start(self._majorants, (grid.key, block), cells),
        }

    def _start(self, pool: list[Array], key: object, values: Array) -> int:
        if key not in self._starts:
            self._starts[key] = sum(map(len, pool))
            pool.append(values.ravel())
            if (count := self._starts[key] + values.size) > MAX_SCENE_VOXELS:
                raise InputError(f"grids have {count:,} voxels; the limit is {MAX_SCENE_VOXELS:,}")
        return self._starts[key]

    def voxels(self) -> Array:
        return _joined(self._voxels)

    def majorants(self) -> Array:
        return _joined(self._majorants)


def _joined(pool: list[Array]) -> Array:
    """A lone grid is not copied. Lanes with no grid read the first number."""
    return pool[0] if len(pool) == 1 else np.concatenate([*pool, np.zeros(1, np.float32)])
