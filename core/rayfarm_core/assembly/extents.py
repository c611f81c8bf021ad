"""How far instances reach along given axes, measured on their vertices."""

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.hull import mesh_stats
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.deterministic_math import Floats

_MAX_PRODUCTS = 50_000_000  # Of vertices and instances. Past it, the hull's points stand for all.
_CHUNK = 1 << 18


def extents(instances: ObjectInstances, rows: Floats, assets: FrameAssets) -> tuple[Floats, Floats]:
    """Return the least and the greatest coordinates, under (instances, axes, 4) matrix rows."""
    linear, offsets, mesh = rows[..., :3], rows[..., 3], instances.mesh
    if mesh is None:
        half = deterministic_math.length(linear)
        return offsets - half, offsets + half
    points = mesh_stats(instances, assets).hull_points
    is_oblique = abs(linear) > 1e-12 * abs(linear).max(axis=-1, keepdims=True)
    if is_oblique.sum(axis=-1).max() == 1:
        points = np.array([points.min(axis=0), points.max(axis=0)])
    elif len(rows) * len(mesh.positions) <= _MAX_PRODUCTS:
        is_used = np.zeros(len(mesh.positions), bool)
        is_used[mesh.faces] = True
        points = mesh.positions[is_used].astype(float)
    low, high, step = offsets.copy(), offsets.copy(), max(_CHUNK // len(points), 1)
    for first in range(0, len(rows), step):
        heights = deterministic_math.dot(linear[first : first + step, :, None], points)
        low[first : first + step] += heights.min(axis=-1)
        high[first : first + step] += heights.max(axis=-1)
    return low, high
