"""Render space: coordinates centered on the scene's detail, and scaled by a power of two.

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


class RenderSpace(NamedTuple):
    origin: Array
    scale: float
    center: Array  # The geometry's bounding sphere, in render space.
    radius: float

    def point(self, position: Sequence[float] | Array) -> Array:
        return (np.asarray(position, float) - self.origin) * self.scale

    def matrices(self, to_world: Array) -> Array:
        moved = to_world.copy()
        moved[..., :3, 3] -= self.origin
        moved[..., :3, :] *= self.scale
        return moved


def mesh_box(mesh: Mesh | None, cache: Cache) -> Array:
    """Return the center of a mesh's bounding box, and half its size."""

    def measure(mesh: Mesh) -> Array:
        is_used = np.zeros(len(mesh.positions), bool)
        is_used[mesh.faces] = True
        positions = mesh.positions if is_used.all() else mesh.positions[is_used]
        ends = [(float(column.min()), float(column.max())) for column in positions.T]
        return np.array([(high + low, high - low) for low, high in ends]).T / 2

    if mesh is None:
        return np.array([np.zeros(3), np.ones(3)])
    if len(mesh.positions) < _SMALL_MESH:
        return measure(mesh)
    return cache.get(("box", mesh.key), lambda: measure(mesh), lambda _: 500)


def transform_boxes(matrices: Array, centers: Array, halves: Array) -> tuple[Array, Array]:
    linear = matrices[..., :3, :3]
    moved = deterministic_math.dot(linear, centers[..., None, :]) + matrices[..., :3, 3]
    return moved, deterministic_math.dot(abs(linear), halves[..., None, :])


def choose_render_space(instance_sets: Sequence[InstanceSet], cache: Cache) -> RenderSpace:
    if not instance_sets:
        return RenderSpace(np.zeros(3), 1.0, np.zeros(3), 1.0)
    copies = [len(each.to_world) for each in instance_sets]
    boxes = np.repeat([mesh_box(each.mesh, cache) for each in instance_sets], copies, axis=0)
    matrices = np.concatenate([each.to_world for each in instance_sets])
    centers, halves = transform_boxes(matrices, boxes[:, 0], boxes[:, 1])
    # Static geometry decides, so that its BVH serves every frame.
    still = np.repeat([not each.moves for each in instance_sets], copies)
    chosen = still if still.any() else ~still
    sizes = halves[chosen].max(axis=1)
    # A shape that has collapsed to a point cannot be seen, so it must not draw the origin to it.
    weights = (sizes > 0) / np.maximum(sizes, halves.max() * 1e-9 + 1e-300)
    origin = np.array([_weighted_median(column, weights) for column in centers[chosen].T])
    low, high = (centers - halves).min(axis=0) - origin, (centers + halves).max(axis=0) - origin
    scale = math.ldexp(1, EXTENT_EXPONENT - math.frexp(max(-low.min(), high.max(), 1e-30))[1])
    return RenderSpace(
        origin, scale, (low + high) / 2 * scale, deterministic_math.length(high - low) / 2 * scale
    )


def _weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values, kind="stable")
    sums = weights[order].cumsum()
    return values[order[np.searchsorted(sums, sums[-1] / 2)]]
