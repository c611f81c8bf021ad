"""The weights that take values at one level's vertices to the next level, and to the limit.

Creases follow DeRose, Kass and Truong 1998. Every sum is an `np.bincount`, which adds in order,
so the bits are the same on every machine.
"""

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.polygons import Indices
from rayfarm_core.geometry.subdivision.topology import ControlMesh, Level, Scheme, decayed

_SMOOTH_TRIANGLE_WEIGHT = 0.47  # Of a triangle's center in its edges' points. It is 1/4 otherwise.


def sum_by(slots: Indices, values: Floats, count: int) -> Floats:
    """Add each row of `values` to its slot."""
    return np.stack([np.bincount(slots, column, count) for column in values.T], axis=1)


def has_quads(scheme: Scheme) -> bool:
    return scheme in ("catmull_clark", "bilinear")


def refine_linearly(level: Level, values: Floats, scheme: Scheme) -> Floats:
    centers = [_centers(level, values)] if has_quads(scheme) else []
    return np.concatenate([values, _midpoints(level, values), *centers])


def refine(level: Level, values: Floats, mesh: ControlMesh) -> Floats:
    """Return the values at the vertices of the level after this one."""
    if mesh.scheme == "bilinear":
        return refine_linearly(level, values, mesh.scheme)
    midpoints, edge_count = _midpoints(level, values), len(level.ends)
    neighbors, valence = _neighbors(level.ends, values)
    n = np.maximum(valence, 1)[:, None]
    if mesh.scheme == "catmull_clark":
        centers = _centers(level, values)
        at_corners, weight = centers[level.faces], np.full((1, 1), 0.25)
        if mesh.smooth_triangles:
            weights = np.where(level.sizes == 3, _SMOOTH_TRIANGLE_WEIGHT, 0.25)[level.faces, None]
            weight = sum_by(level.edges, weights, edge_count) / 2
        on_edges = (1 - 2 * weight) * midpoints + weight * sum_by(
            level.edges, at_corners, edge_count
        )
        around = neighbors + sum_by(level.vertices, at_corners, len(values))
        smooth, on_faces = (n - 2) / n * values + around / (n * n), [centers]
    else:
        opposite = sum_by(level.edges, values[level.vertices[level.previous]], edge_count)
        on_edges, beta = 0.75 * midpoints + 0.125 * opposite, _loop_weight(n, mesh.scheme)
        smooth, on_faces = (1 - n * beta) * values + beta * neighbors, []
    creased = np.flatnonzero(level.edge_sharpness)
    share = np.minimum(level.edge_sharpness[creased], 1)[:, None]
    on_edges[creased] = share * midpoints[creased] + (1 - share) * on_edges[creased]
    return np.concatenate([_creased_vertices(level, values, smooth), on_edges, *on_faces])


def limit(level: Level, values: Floats, scheme: Scheme) -> Floats:
    """Move the values at a level's vertices to the limit surface. Any crease left stays sharp."""
    if scheme == "bilinear":
        return values
    neighbors, valence = _neighbors(level.ends, values)
    n = np.maximum(valence, 1)[:, None]
    if scheme == "catmull_clark":  # Halstead, Kass and DeRose 1993, in terms of face centers.
        centers = sum_by(level.vertices, _centers(level, values)[level.faces], len(values))
        smooth = (n * (n - 1) * values + 2 * neighbors + 4 * centers) / (n * (n + 5))
    else:
        weight = 1 / (n + 3 / (8 * _loop_weight(n, scheme)))
        smooth = (1 - n * weight) * values + weight * neighbors
    return _by_rule(level, level.edge_sharpness, level.vertex_sharpness, values, smooth, 1 / 6)


def _centers(level: Level, values: Floats) -> Floats:
    return sum_by(level.faces, values[level.vertices], len(level.sizes)) / level.sizes[:, None]


def _midpoints(level: Level, values: Floats) -> Floats:
    return (values[level.ends[:, 0]] + values[level.ends[:, 1]]) / 2


def _neighbors(ends: Indices, values: Floats) -> tuple[Floats, Indices]:
    """Return, for each vertex, the sum of the values across these edges, and their number."""
    here, there = ends.ravel(), ends[:, ::-1].ravel()
    return sum_by(here, values[there], len(values)), np.bincount(here, minlength=len(values))


def _loop_weight(valence: Indices, scheme: Scheme) -> Floats:
    """Return the weight of each neighbor of a smooth vertex."""
    n = np.arange(1, valence.max() + 1)
    if scheme == "warren_loop":
        return np.where(n == 3, 3 / 16, 3 / (8 * n))[valence - 1]
    root = 3 / 8 + deterministic_math.cos_degrees(360 / n) / 4
    return ((5 / 8 - root * root) / n)[valence - 1]


def _by_rule(
    level: Level,
    edge_sharpness: Floats,
    vertex_sharpness: Floats,
    values: Floats,
    smooth: Floats,
    crease_weight: float,
) -> Floats:
    """Choose for each vertex: smooth, along its two sharp edges, or fixed as a corner."""
    along, count = _neighbors(level.ends[edge_sharpness > 0], values)
    result, on_crease = smooth.copy(), count == 2
    result[on_crease] = (1 - 2 * crease_weight) * values[on_crease] + crease_weight * along[
        on_crease
    ]
    fixed = (count > 2) | (vertex_sharpness > 0) | (level.faces_at_vertex == 0)
    result[fixed] = values[fixed]
    return result


def _creased_vertices(level: Level, values: Floats, smooth: Floats) -> Floats:
    """Apply each vertex's rule. Where sharpness runs out, blend it with the next level's rule."""
    edges, vertices = level.edge_sharpness, level.vertex_sharpness
    result = _by_rule(level, edges, vertices, values, smooth, 1 / 8)
    ending_edges = (edges > 0) & (edges <= 1)
    ending_vertices = (vertices > 0) & (vertices <= 1)
    if ending_edges.any() or ending_vertices.any():
        slots = np.concatenate([level.ends[ending_edges].ravel(), np.flatnonzero(ending_vertices)])
        ending = np.concatenate([edges[ending_edges].repeat(2), vertices[ending_vertices]])
        counts = np.bincount(slots, minlength=len(values))
        chosen = np.flatnonzero(counts)
        share = (np.bincount(slots, ending)[chosen] / counts[chosen])[:, None]
        later = _by_rule(level, decayed(edges), decayed(vertices), values, smooth, 1 / 8)
        result[chosen] = share * result[chosen] + (1 - share) * later[chosen]
    return result
