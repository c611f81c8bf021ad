"""Triangulates polygons, strips and fans. Triangles are (m, 3) indices of the input's corners."""

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.geometry.adjacency import is_repeated, position_keys

Indices = NDArray[np.int64]


def starts_of(sizes: Indices) -> Indices:
    return np.cumsum(sizes) - sizes


def ranks(sizes: Indices) -> Indices:
    """Concatenate range(size) for each size."""
    return np.arange(sizes.sum()) - np.repeat(starts_of(sizes), sizes)


def triangle_counts(sizes: Indices) -> Indices:
    return np.maximum(sizes - 2, 0)


def fans(sizes: Indices) -> Indices:
    counts = triangle_counts(sizes)
    first = np.repeat(starts_of(sizes), counts)
    second = first + ranks(counts) + 1
    return np.stack([first, second, second + 1], axis=1)


def strips(sizes: Indices) -> Indices:
    counts = triangle_counts(sizes)
    rank = ranks(counts)
    first = np.repeat(starts_of(sizes), counts) + rank
    return np.stack([first, first + 1 + rank % 2, first + 2 - rank % 2], axis=1)


def triangulate(sizes: Indices, vertex_of_corner: np.ndarray, positions: np.ndarray) -> Indices:
    """Split each polygon of n corners, concave or not, into n - 2 consecutive triangles.

    A polygon that is stored in both windings is split along the same diagonals in each.
    """
    if (sizes == 3).all():
        return np.arange(3 * len(sizes)).reshape(-1, 3)
    if sizes.max() < 4 or not (canonical := _canonical_twins(sizes, vertex_of_corner, positions)):
        return _triangulate(sizes, vertex_of_corner, positions)
    order, is_reversed = canonical
    triangles = order[_triangulate(sizes, vertex_of_corner[order], positions)]
    flipped = np.repeat(is_reversed, triangle_counts(sizes))
    triangles[flipped] = triangles[flipped, ::-1]
    return triangles


def _canonical_twins(
    sizes: Indices, vertex_of_corner: np.ndarray, positions: np.ndarray
) -> tuple[Indices, np.ndarray] | None:
    """Reorder the corners of repeated polygons, so that all copies start and run the same way.

    Return the new order and a mask of the reversed polygons, or None if no polygon is repeated.
    """
    if len(positions) < len(vertex_of_corner):
        keys = position_keys(positions)[vertex_of_corner]
    else:
        keys = position_keys(positions[vertex_of_corner])
    starts, sums = starts_of(sizes), np.concatenate([np.zeros(1, np.uint64), np.cumsum(keys)])
    repeated = is_repeated(sums[starts + sizes] - sums[starts]) & (sizes > 3)
    if not repeated.any():
        return None
    order, is_reversed = np.arange(len(keys)), np.zeros(len(sizes), bool)
    for size in np.unique(sizes[repeated]):
        chosen = np.flatnonzero(repeated & (sizes == size))
        first, steps = starts[chosen, None], np.arange(size)
        lowest = keys[first + steps].argmin(axis=1)[:, None]
        backward = keys[first + (lowest - 1) % size] < keys[first + (lowest + 1) % size]
        order[first + steps] = first + (lowest + np.where(backward, -steps, steps)) % size
        is_reversed[chosen] = backward[:, 0]
    return order, is_reversed


def _triangulate(sizes: Indices, vertex_of_corner: np.ndarray, positions: np.ndarray) -> Indices:
    triangles = fans(sizes)
    first_corner, first_triangle = starts_of(sizes), starts_of(triangle_counts(sizes))
    for size in np.unique(sizes[sizes > 3]):
        chosen = np.flatnonzero(sizes == size)
        corners = first_corner[chosen, None] + np.arange(size)
        points = positions[vertex_of_corner[corners]].astype(np.float64)
        edges_from_first = points[:, 1:] - points[:, :1]
        areas = deterministic_math.cross(edges_from_first[:, :-1], edges_from_first[:, 1:])
        normals = areas.sum(axis=1)
        concave = np.flatnonzero((deterministic_math.dot(areas, normals[:, None]) < 0).any(axis=1))
        if size == 4:  # The other diagonal lies inside.
            rows = first_triangle[chosen[concave], None] + np.arange(2)
            triangles[rows] = corners[concave][:, [[1, 2, 3], [1, 3, 0]]]
            continue
        for index in concave:
            row = first_triangle[chosen[index]]
            ears = _clip_ears(_flatten(points[index], normals[index]))
            triangles[row : row + size - 2] = corners[index][ears]
    return triangles


def bridge(outline: Indices, hole: Indices, outer: np.ndarray, inner: np.ndarray) -> Indices:
    """Merge a hole into a polygon's outline, by an edge between their nearest points."""
    normals = [
        deterministic_math.cross(p - p[0], np.roll(p - p[0], -1, axis=0)).sum(axis=0)
        for p in (outer, inner)
    ]
    if deterministic_math.dot(*normals) > 0:
        hole, inner = hole[::-1], inner[::-1]
    distances = deterministic_math.length(outer[:, None] - inner)
    _, first, repeats = np.unique(outer, axis=0, return_index=True, return_counts=True)
    distances[np.setdiff1d(np.arange(len(outer)), first[repeats == 1])] = np.inf  # Earlier bridges.
    a, b = np.unravel_index(distances.argmin(), distances.shape)
    return np.concatenate([outline[: a + 1], hole[b:], hole[: b + 1], outline[a:]])


def _flatten(points: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Project a polygon to two dimensions, keeping it counter-clockwise."""
    axis = int(np.abs(normal).argmax())
    kept = [(axis + 1) % 3, (axis + 2) % 3]
    return points[:, kept if normal[axis] > 0 else kept[::-1]]


def _clip_ears(points: np.ndarray) -> list[list[int]]:
    ring = list(range(len(points)))
    listed = points.tolist()
    x, y = points.T.copy()
    triangles = []
    at = failures = 0
    while len(ring) > 3:
        at %= len(ring)
        corners = [ring[at - 1], ring[at], ring[(at + 1) % len(ring)]]
        (ax, ay), (bx, by), (cx, cy) = a, b, c = [listed[corner] for corner in corners]
        turn = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        is_ear = turn == 0
        if turn > 0:
            inside = (
                ((bx - ax) * (y - ay) >= (by - ay) * (x - ax))
                & ((cx - bx) * (y - by) >= (cy - by) * (x - bx))
                & ((ax - cx) * (y - cy) >= (ay - cy) * (x - cx))
            )
            # The edge that joins a hole to the outline passes the same points twice.
            is_ear = all(listed[other] in (a, b, c) for other in np.flatnonzero(inside))
        if is_ear or failures > len(ring):  # An outline that crosses itself has no ears.
            triangles.append(corners)
            x[ring.pop(at)] = np.nan  # NaN fails every later inside test.
            failures = 0 if is_ear else failures
        else:
            failures += 1
        at += 1
    return [*triangles, ring]
