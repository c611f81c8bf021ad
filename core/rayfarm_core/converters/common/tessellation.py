"""Tessellates grids, surfaces of revolution about Z, and tubes."""

import math

import numpy as np

from rayfarm_core.converters.common.meshes import TriangleMesh
from rayfarm_core.deterministic_math import Floats, cos_degrees, cross, sin_degrees, unit
from rayfarm_core.geometry.normals import area_vectors

_SIDES = 128  # The outline is then within 0.03% of the radius.
PROFILE_STEPS = np.arange(65) / 64
_TUBE_SIDES = 3
# The radius at which a triangular prism is, on average, as wide as a cylinder of diameter 1.
_TUBE_RADIUS = math.pi / (3 * math.sqrt(3))


def grid(points: Floats, normals: Floats | None = None) -> TriangleMesh:
    """Triangulate (rows, columns, 3) points. Columns follow u, and the front is along du x dv."""
    rows, columns = points.shape[:2]
    first = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1, 1)
    faces = (first + np.array([[0, 1, columns + 1], [0, columns + 1, columns]])).reshape(-1, 3)
    v, u = np.indices((rows, columns)).reshape(2, -1)
    uvs = np.column_stack([u / (columns - 1), v / (rows - 1)])
    flat_normals = None if normals is None else normals.reshape(-1, 3)
    return TriangleMesh(points.reshape(-1, 3), faces, flat_normals, uvs)


def revolved(profile: Floats, degrees: float = 360, normals: Floats | None = None) -> TriangleMesh:
    """Turn (n, 3) points about Z. The angle gives u, and the position in the profile v."""
    angles = np.arange(_SIDES + 1) / _SIDES * degrees
    cosine, sine = cos_degrees(angles), sin_degrees(angles)

    def turned(vectors: Floats) -> Floats:
        x, y, z = vectors.T[..., None]
        return np.stack([x * cosine - y * sine, x * sine + y * cosine, z + 0 * sine], axis=-1)

    if normals is None:
        around = unit(cross(np.array([0.0, 0, 1]), profile))
        around[~around.any(axis=1)] = 0, 1, 0
        normals = unit(cross(around, np.gradient(profile, axis=0)))
    mesh = grid(turned(profile), turned(normals))
    return mesh._replace(faces=mesh.faces[area_vectors(mesh.positions, mesh.faces).any(axis=1)])


def profile_of(radii: Floats | float, heights: Floats | float) -> Floats:
    return np.stack(np.broadcast_arrays(radii, 0.0, heights), axis=1)


def sphere(bottom: float = 180, top: float = 0, degrees: float = 360) -> TriangleMesh:
    """Make a zone of the unit sphere, between two angles from +Z."""
    angles = bottom + (top - bottom) * PROFILE_STEPS
    profile = profile_of(sin_degrees(angles), cos_degrees(angles))
    return revolved(profile, degrees, profile)


def disk(
    outer: float = 1, inner: float = 0, height: float = 0, degrees: float = 360
) -> TriangleMesh:
    """Make a ring that faces +Z, with v = 0 on its outer edge."""
    radii = outer + (inner - outer) * PROFILE_STEPS[::16]
    return revolved(profile_of(radii, height), degrees)._replace(normals=None)


def cylinder(
    radius: float = 1, bottom: float = 0, top: float = 1, degrees: float = 360
) -> TriangleMesh:
    return revolved(profile_of(radius, np.array([bottom, top])), degrees)


def tubes(points: Floats, widths: Floats) -> TriangleMesh:
    """Make an open tube along each of (n, k, 3) polylines, whose widths are (n, k)."""
    count, length = widths.shape
    tangents = unit(np.gradient(points, axis=1))
    chords = points[:, -1] - points[:, 0]
    sideways = unit(cross(tangents, np.eye(3)[abs(chords).argmin(axis=1)][:, None]))[:, :, None]
    angles = (np.arange(_TUBE_SIDES) * (360 / _TUBE_SIDES))[:, None]
    normals = sideways * cos_degrees(angles)
    normals = normals + cross(tangents[:, :, None], sideways) * sin_degrees(angles)
    positions = points[:, :, None] + normals * (widths * _TUBE_RADIUS)[..., None, None]
    side = np.arange(_TUBE_SIDES)
    following = (side + 1) % _TUBE_SIDES
    quads = np.column_stack([side, following, following + _TUBE_SIDES, side + _TUBE_SIDES])
    rings = (np.arange(count)[:, None] * length + np.arange(length - 1)) * _TUBE_SIDES
    faces = rings.reshape(-1, 1, 1) + quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)
    return TriangleMesh(positions.reshape(-1, 3), faces.reshape(-1, 3), normals.reshape(-1, 3))
