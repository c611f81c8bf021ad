"""Choose the baked triangles that stay out of the BVH, and pair triangles into parallelograms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.kernel.accel.layout import UNINDEXED_GROUP, UNINDEXED_QUAD, UNINDEXED_TRIANGLE

from .struct import Array

MAX_TRIANGLES_WITHOUT_BVH = 80
_MAX_TRIANGLES_BESIDE_BVH = 24
_MIN_QUADS_IN_SPHERE = 3  # Testing a bounding sphere costs about half as much as testing a quad.
_MAX_SPHERE_RADIUS = 0.5  # Of the extent. Nearly every batch has a ray that touches a larger one.
_MIN_AREA = 0.05  # Of the extent squared: so large a face would be visited by most rays.


def choose_unindexed(
    vertices: Array, faces: Array, candidates: Sequence[range], extent: float
) -> Array:
    """Return face indices, in rising order. `candidates` are those of small, opaque objects."""
    numbers = np.array([number for span in candidates for number in span], np.int32)
    if len(numbers) == len(faces) <= MAX_TRIANGLES_WITHOUT_BVH:
        return numbers
    a, b, c = vertices["position"][faces["indices"][numbers].T].astype(float)
    areas = deterministic_math.length(deterministic_math.cross(b - a, c - a))
    largest = np.argsort(-areas, kind="stable")[:_MAX_TRIANGLES_BESIDE_BVH]
    return np.sort(numbers[largest[areas[largest] > _MIN_AREA * extent * extent]])


def pair_triangles(a: Array, b: Array, c: Array, may_pair: Array) -> tuple[Array, Array, Array]:
    """Return each face's edges, and whether it forms a parallelogram with the next."""
    u, v, is_quad = b - a, c - a, np.zeros(len(a), bool)
    tolerance = 2.0**-22 * np.maximum(abs(b), abs(c)).max(axis=1, initial=0)[:-1]
    may_pair = may_pair & (a[1:] == a[:-1]).all(axis=1)
    for diagonal, side, edge in (c, b, v), (b, c, u):  # The second order is a mirrored quad's.
        gap = abs(side[:-1] + diagonal[1:] - a[:-1] - diagonal[:-1]).max(axis=1, initial=0)
        pairs = np.flatnonzero(
            may_pair & (gap <= tolerance) & (side[1:] == diagonal[:-1]).all(axis=1)
        )
        pairs = pairs[np.diff(pairs, prepend=-2) > 1]
        pairs = pairs[~(is_quad[pairs - 1] | is_quad[pairs] | is_quad[pairs + 1])]
        edge[pairs], is_quad[pairs] = diagonal[pairs + 1] - a[pairs], True
    return u, v, is_quad


def _group(triangles: Array, objects: Sequence[range], extent: float) -> Array:
    """Put a bounding sphere around each small object of several quads."""
    corners = np.stack([triangles[name] for name in "abc"], axis=1).reshape(-1, 6, 3).astype(float)
    groups: list[tuple[Any, float, int, int]] = []
    for span in objects:
        first, end = np.searchsorted(triangles["primitive"][::2], [span.start, span.stop])
        if first == end:
            continue
        points = corners[first:end].reshape(-1, 3)
        center = ((points.min(axis=0) + points.max(axis=0)) / 2).astype(np.float32)
        radius = deterministic_math.length(points - center).max()
        if end - first < _MIN_QUADS_IN_SPHERE or radius > _MAX_SPHERE_RADIUS * extent:
            radius = np.inf
        if groups and radius == groups[-1][1] == np.inf:
            first = groups.pop()[2]
        groups.append((center, radius, first, end))
    return np.array(groups, UNINDEXED_GROUP)


def describe_unindexed(
    vertices: Array, faces: Array, numbers: Array, objects: Sequence[range], extent: float
) -> dict[str, Any]:
    """The fields of GEOMETRY. A quad's first triangle is where its u exceeds its v."""
    corners = a, b, c = vertices["position"][faces["indices"][numbers].T].astype(float)
    u, v, is_quad = pair_triangles(a, b, c, np.diff(numbers) == 1)
    is_mirrored = (is_quad & (u != b - a).any(axis=1))[:, None]
    u, v = (
        np.where(is_mirrored, v, u),
        np.where(is_mirrored, u, np.where(is_quad[:, None], v, c - b)),
    )
    area = deterministic_math.length(deterministic_math.cross(u, v))
    first = np.flatnonzero(~np.roll(is_quad, 1) & (area > 0))
    a, u, v, area, second = a[first], u[first], v[first], area[first], first + is_quad[first]

    quads, normal = (
        np.zeros(len(first), UNINDEXED_QUAD),
        deterministic_math.unit(deterministic_math.cross(u, v)),
    )
    width = area / np.maximum(deterministic_math.length(u), deterministic_math.length(v))
    across = (width / area)[:, None]
    rows = {
        "plane": normal,
        "u": deterministic_math.cross(v, normal) * across,
        "v": deterministic_math.cross(normal, u) * across,
    }
    for name, row in rows.items():
        quads[name]["normal"] = row
        quads[name]["offset"] = -deterministic_math.dot(
            quads[name]["normal"].astype(float), a + (u + v) / 2
        )
    quads["negated_normal"], quads["half_width"] = -normal, width / 2
    quads["first"], quads["second"] = numbers[first], numbers[second]

    both = np.stack([first, second], axis=1).ravel()
    triangles = np.zeros(len(both), UNINDEXED_TRIANGLE)
    triangles["a"], triangles["b"], triangles["c"] = corners[:, both]
    triangles["primitive"] = numbers[both]
    groups = _group(triangles, objects, extent)
    fields = {
        "unindexed_groups": groups,
        "unindexed_group_count": len(groups),
        "unindexed_quads": quads,
        "unindexed_triangles": triangles,
        "unindexed_quad_count": len(first),
    }
    return fields | {"unindexed_max_coordinate": abs(corners).max(initial=0)}
