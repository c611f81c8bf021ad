"""Approximates shapes by a few hull points, so that bounds and framing are cheap at any size."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.adjacency import opposite_half_edges, position_keys
from rayfarm_core.resources import Mesh
from rayfarm_core.scene import Model

_GRID = 40
_MIN_CLOSED_SHARE = 0.95  # Of the edges. The rest allows for degenerate faces at the poles.
_MAX_POINTS = 100_000  # For one instance set. Past it, each instance counts as its bounding box.
# Of the mean area of a face. Smaller faces, even all together, are too small to see.
_MIN_AREA_SHARE = 1e-6
_MAX_SLIVER_ASPECT = 1e-3
_CHUNK = 1 << 15
_CORNERS = np.array(list(itertools.product((False, True), repeat=3)))
_CUBE = np.array(list(itertools.product(range(-2, 3), repeat=3)), np.float64)
_SPHERE = deterministic_math.unit(_CUBE[abs(_CUBE).max(axis=1) == 2])


class MeshStats(NamedTuple):
    hull_points: Floats  # Of the faces that are large enough to see.
    degenerate_faces: int
    area: float  # Not measured, and infinite, for the scene's own quads and boxes.
    signed_volume: float = 0.0  # Negative if a mesh is inside out.


def _outermost(points: NDArray[Any]) -> NDArray[Any]:
    """Keep the first and last point in each column of a grid, along each of the three axes."""
    columns = [points[:, axis].astype(np.float64) for axis in range(3)]
    cells = [((c - c.min()) / (np.ptp(c) or 1) * (_GRID - 0.5)).astype(np.intp) for c in columns]
    chosen = np.zeros((3, 2, _GRID * _GRID), np.intp)
    for axis, column in enumerate(columns):
        cell = cells[axis - 1] * _GRID + cells[axis - 2]
        for end, height in enumerate((column, -column)):
            top = np.full(_GRID * _GRID, -np.inf)
            np.maximum.at(top, cell, height)
            winners = np.flatnonzero(height == top[cell])
            np.maximum.at(chosen[axis, end], cell[winners], winners)
    return points[np.unique(chosen)]


def _areas_and_volume(mesh: Mesh) -> tuple[Floats, float]:
    """Return each face's area, and the volume between the faces and the middle of their box.

    The area is 0 if the corners are in a line, but for the rounding of their positions.
    """
    areas, volume = np.empty(len(mesh.faces)), 0.0
    rounding = float(np.finfo(mesh.positions.dtype).eps)
    columns = np.ascontiguousarray(mesh.positions.T, np.float64)
    middle = (columns.min(axis=1, keepdims=True) + columns.max(axis=1, keepdims=True)) / 2
    for start in range(0, len(mesh.faces), _CHUNK):
        a, b, c = (columns.take(corner, axis=1) for corner in mesh.faces[start : start + _CHUNK].T)
        (x, y, z), (p, q, r), (i, j, k) = b - a, c - a, a - middle
        u, v, w = y * r - z * q, z * p - x * r, x * q - y * p
        doubled = np.sqrt(u * u + v * v + w * w)
        edge = np.sqrt(np.maximum(x * x + y * y + z * z, p * p + q * q + r * r))
        # Only a thin face counts as a line: a tiny one may be as small as the rounding.
        min_height = np.minimum(rounding * (abs(a).max(axis=0) + edge), _MAX_SLIVER_ASPECT * edge)
        areas[start : start + _CHUNK] = np.where(doubled > min_height * edge, doubled / 2, 0)
        volume += _ordered_sum(u * i + v * j + w * k) / 6
    return areas, volume


def _ordered_sum(values: Floats) -> float:
    """Add from first to last, which gives the same bits on every CPU."""
    return float(np.cumsum(values)[-1])


def _measure_mesh(mesh: Mesh) -> MeshStats:
    areas, volume = _areas_and_volume(mesh)
    area = _ordered_sum(areas)
    seen = areas >= _MIN_AREA_SHARE * area / len(areas)
    used = np.zeros(len(mesh.positions), bool)
    used[(mesh.faces if seen.all() else mesh.faces[seen]).ravel()] = True
    points = mesh.positions if used.all() else mesh.positions[used]
    hull = _outermost(points) if len(points) > 3 * _GRID * _GRID else points
    return MeshStats(hull.astype(np.float64), int(np.count_nonzero(areas == 0)), area, volume)


def mesh_stats(instances: ObjectInstances, assets: FrameAssets) -> MeshStats:
    mesh, item = instances.mesh, instances.source.item
    if mesh is None:
        return MeshStats(_SPHERE, 0, 4 * math.pi)
    if not (instances.authored or isinstance(item, Model)):  # Tessellated here, and small.
        return MeshStats(np.asarray(mesh.positions, np.float64), 0, math.inf)
    return assets.cache.get(
        ("mesh stats", mesh.key),
        lambda: _measure_mesh(mesh),
        lambda found: found.hull_points.nbytes + 1000,
        assets.models[item.file].sources if isinstance(item, Model) else (),
    )


def _local_points(instances: ObjectInstances, assets: FrameAssets) -> Floats:
    """Return hull points in object space, of shape (instances or 1, n, 3)."""
    points, instance_count = mesh_stats(instances, assets).hull_points, len(instances.to_world)
    too_many = instance_count * len(points) > _MAX_POINTS
    if instances.mesh is None:
        # The points that end up furthest along the world's axes make the bounds exact.
        poles = deterministic_math.unit(instances.to_world[:, :3, :3])
        others = [] if too_many else [np.broadcast_to(points, (instance_count, *points.shape))]
        return np.concatenate([poles, -poles, *others], axis=1)
    if too_many and len(points) > len(_CORNERS):
        points = box_corners(points)
    return points[None]


def hull_points(instance_sets: Iterable[ObjectInstances], assets: FrameAssets) -> Floats:
    """Return (n, 3) points in world space, whose convex hull is nearly that of the instances."""
    clouds = []
    for instances in instance_sets:
        linear = instances.to_world[:, :3, :3].transpose(0, 2, 1)
        placed = deterministic_math.matmul(_local_points(instances, assets), linear)
        clouds.append((placed + instances.to_world[:, None, :3, 3]).reshape(-1, 3))
    return concatenate_points(clouds)


def encloses(instances: ObjectInstances, point: Any, assets: FrameAssets) -> NDArray[np.bool_]:
    """Test for each instance whether its sphere, or the box around its mesh, holds a point."""
    inverse = deterministic_math.inverse(instances.to_world)
    local = deterministic_math.dot(inverse[:, :3, :3], np.array(point)) + inverse[:, :3, 3]
    if instances.mesh is None:
        return deterministic_math.length(local) < 1
    hull = mesh_stats(instances, assets).hull_points
    low, high = hull.min(axis=0, initial=np.inf), hull.max(axis=0, initial=-np.inf)
    return np.all((low < local) & (local < high), axis=1)


def box_corners(points: Floats) -> Floats:
    return np.where(_CORNERS, points.max(axis=0), points.min(axis=0))


def concatenate_points(clouds: Sequence[Floats]) -> Floats:
    return np.concatenate([np.empty((0, 3)), *clouds])


def thin_points(points: Floats) -> Floats:
    return _outermost(points) if len(points) > 6 * _GRID * _GRID else points


def is_closed(mesh: Mesh) -> bool:
    """Test whether nearly every edge has two faces, whichever vertices the faces share."""
    paired = np.concatenate(opposite_half_edges(position_keys(mesh.positions)[mesh.faces]))
    return len(np.unique(paired)) >= _MIN_CLOSED_SHARE * mesh.faces.size
