"""The kernel's coordinates: centred on the scene's detail, and scaled by a power of two.

So float32 spends its digits where they are needed, and nothing depends on a scene's size or place.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet
from rayfarm_core.cache import Cache
from rayfarm_core.resources import Mesh

from .struct import Array

EXTENT_EXPONENT = 10  # Fourth powers of lengths, large and small, then fit a float32.
_SMALL_MESH = 1000  # Vertices that are quicker to bound than to look up.


class Units(NamedTuple):
    origin: Array
    scale: float
    center: Array  # A sphere around the geometry, in the kernel's coordinates.
    radius: float

    def point(self, position: Sequence[float] | Array) -> Array:
        return (np.asarray(position, float) - self.origin) * self.scale

    def matrices(self, to_world: Array) -> Array:
        moved = to_world.copy()
        moved[..., :3, 3] -= self.origin
        moved[..., :3, :] *= self.scale
        return moved


def mesh_box(mesh: Mesh | None, cache: Cache) -> Array:
    """Its centre, and half its size."""

    def measure(positions: Array) -> Array:
        ends = [(float(column.min()), float(column.max())) for column in positions.T]
        return np.array([(high + low, high - low) for low, high in ends]).T / 2

    if mesh is None:
        return np.array([np.zeros(3), np.ones(3)])
    if len(mesh.positions) < _SMALL_MESH:
        return measure(mesh.positions)
    return cache.get(("box", mesh.key), lambda: measure(mesh.positions), lambda _: 500)


def move_boxes(matrices: Array, centers: Array, halves: Array) -> tuple[Array, Array]:
    linear = matrices[..., :3, :3]
    moved = deterministic_math.dot(linear, centers[..., None, :]) + matrices[..., :3, 3]
    return moved, deterministic_math.dot(abs(linear), halves[..., None, :])


def choose_units(instance_sets: Sequence[InstanceSet], cache: Cache) -> Units:
    if not instance_sets:
        return Units(np.zeros(3), 1.0, np.zeros(3), 1.0)
    copies = [len(placement.to_world) for placement in instance_sets]
    boxes = np.repeat(
        [mesh_box(placement.mesh, cache) for placement in instance_sets], copies, axis=0
    )
    matrices = np.concatenate([placement.to_world for placement in instance_sets])
    centers, halves = move_boxes(matrices, boxes[:, 0], boxes[:, 1])
    # What stands still decides, so that its tree serves every frame.
    still = np.repeat([not placement.moves for placement in instance_sets], copies)
    chosen = still if still.any() else ~still
    weights = 1 / np.maximum(halves[chosen].max(axis=1), halves.max() * 1e-9 + 1e-300)
    origin = np.array([_weighted_median(column, weights) for column in centers[chosen].T])
    low, high = (centers - halves).min(axis=0) - origin, (centers + halves).max(axis=0) - origin
    scale = math.ldexp(1, EXTENT_EXPONENT - math.frexp(max(-low.min(), high.max(), 1e-30))[1])
    return Units(
        origin, scale, (low + high) / 2 * scale, deterministic_math.length(high - low) / 2 * scale
    )


def _weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values, kind="stable")
    sums = weights[order].cumsum()
    return values[order[np.searchsorted(sums, sums[-1] / 2)]]
