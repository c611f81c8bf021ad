"""Choose the flat triangles that stay out of the tree, and pair triangles into parallelograms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.kernel.accel.layout import LOOSE_GROUP, LOOSE_PATCH, LOOSE_TRIANGLE

from .struct import Array

MOST_IF_ALL = 80  # Triangles for which it pays to have no tree at all.
MOST_BESIDE_A_TREE = 24
FEWEST_IN_A_BALL = 3  # Patches. Testing the ball costs about half as much as testing one.
LARGEST_BALL = 0.5  # Of the extent. Nearly every batch has a ray that touches a larger one.
LARGE = 0.05  # Of the extent squared: so large a face would be visited by most rays.


def choose_loose(vertices: Array, faces: Array, may_be: Sequence[range], extent: float) -> Array:
    """Return face numbers, in rising order. `may_be` lists those of the small, solid objects."""
    numbers = np.array([number for span in may_be for number in span], np.int32)
    if len(numbers) == len(faces) <= MOST_IF_ALL:
        return numbers
    a, b, c = vertices["position"][faces["corners"][numbers].T].astype(float)
    areas = deterministic_math.length(deterministic_math.cross(b - a, c - a))
    largest = np.argsort(-areas, kind="stable")[:MOST_BESIDE_A_TREE]
    return np.sort(numbers[largest[areas[largest] > LARGE * extent * extent]])


def pair_up(a: Array, b: Array, c: Array, may_pair: Array) -> tuple[Array, Array, Array]:
    """Return each face's edges, and whether it stands for the next too, as a parallelogram."""
    u, v, is_whole = b - a, c - a, np.zeros(len(a), bool)
    tolerance = 2.0**-22 * np.maximum(abs(b), abs(c)).max(axis=1, initial=0)[:-1]
    may_pair = may_pair & (a[1:] == a[:-1]).all(axis=1)
    for diagonal, side, edge in (c, b, v), (b, c, u):  # The second order is a mirrored quad's.
        gap = abs(side[:-1] + diagonal[1:] - a[:-1] - diagonal[:-1]).max(axis=1, initial=0)
        pairs = np.flatnonzero(
            may_pair & (gap <= tolerance) & (side[1:] == diagonal[:-1]).all(axis=1)
        )
        pairs = pairs[np.diff(pairs, prepend=-2) > 1]
        pairs = pairs[~(is_whole[pairs - 1] | is_whole[pairs] | is_whole[pairs + 1])]
        edge[pairs], is_whole[pairs] = diagonal[pairs + 1] - a[pairs], True
    return u, v, is_whole


def _group(triangles: Array, objects: Sequence[range], extent: float) -> Array:
    """Put a ball around each small object of several patches."""
    corners = np.stack([triangles[name] for name in "abc"], axis=1).reshape(-1, 6, 3).astype(float)
    groups: list[tuple[Any, float, int, int]] = []
    for span in objects:
        first, end = np.searchsorted(triangles["number"][::2], [span.start, span.stop])
        if first == end:
            continue
        points = corners[first:end].reshape(-1, 3)
        center = ((points.min(axis=0) + points.max(axis=0)) / 2).astype(np.float32)
        radius = deterministic_math.length(points - center).max()
        if end - first < FEWEST_IN_A_BALL or radius > LARGEST_BALL * extent:
            radius = np.inf
        if groups and radius == groups[-1][1] == np.inf:
            first = groups.pop()[2]
        groups.append((center, radius, first, end))
    return np.array(groups, LOOSE_GROUP)


def describe_loose(
    vertices: Array, faces: Array, numbers: Array, objects: Sequence[range], extent: float
) -> dict[str, Any]:
    """The fields of GEOMETRY. A patch's first triangle is where its u exceeds its v."""
    corners = a, b, c = vertices["position"][faces["corners"][numbers].T].astype(float)
    u, v, is_whole = pair_up(a, b, c, np.diff(numbers) == 1)
    is_mirrored = (is_whole & (u != b - a).any(axis=1))[:, None]
    u, v = (
        np.where(is_mirrored, v, u),
        np.where(is_mirrored, u, np.where(is_whole[:, None], v, c - b)),
    )
    area = deterministic_math.length(deterministic_math.cross(u, v))
    first = np.flatnonzero(~np.roll(is_whole, 1) & (area > 0))
    a, u, v, area, second = a[first], u[first], v[first], area[first], first + is_whole[first]

    patches, normal = (
        np.zeros(len(first), LOOSE_PATCH),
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
        patches[name]["direction"] = row
        patches[name]["offset"] = -deterministic_math.dot(
            patches[name]["direction"].astype(float), a + (u + v) / 2
        )
    patches["against"], patches["half_width"] = -normal, width / 2
    patches["first"], patches["second"] = numbers[first], numbers[second]

    both = np.stack([first, second], axis=1).ravel()
    triangles = np.zeros(len(both), LOOSE_TRIANGLE)
    triangles["a"], triangles["b"], triangles["c"] = corners[:, both]
    triangles["number"] = numbers[both]
    groups = _group(triangles, objects, extent)
    fields = {
        "loose_groups": groups,
        "loose_group_count": len(groups),
        "loose_patches": patches,
        "loose_triangles": triangles,
        "loose_patch_count": len(first),
    }
    return fields | {"loose_reach": abs(corners).max(initial=0)}
