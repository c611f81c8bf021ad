"""The faces, edges and sharpness of a mesh at each level of subdivision."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.polygons import Indices, starts_of

# "warren_loop" is Loop's scheme with Warren's simpler vertex weights, which pbrt uses.
Scheme = Literal["catmull_clark", "loop", "warren_loop", "bilinear"]
INFINITELY_SHARP = 10.0  # A sharpness from here up never decays.


@dataclass(frozen=True, eq=False)
class ControlMesh:
    """Polygons of three or more corners, and how to subdivide them. Loop needs triangles."""

    scheme: Scheme
    sizes: Indices  # The number of corners of each face.
    vertices: Indices  # The vertex at each corner.
    vertex_count: int
    creases: Indices = field(default_factory=lambda: np.empty((0, 2), np.int64))  # Vertex pairs.
    crease_sharpness: Floats = field(default_factory=lambda: np.empty(0))
    vertex_sharpness: Floats | None = None
    sharp_corners: bool = True  # Whether a vertex of only one face stays where it is.
    smooth_triangles: bool = False  # Catmull-Clark's other weights for the edges of triangles.


@dataclass(frozen=True, eq=False)
class Level:
    """One level's topology. A corner's edge runs from that corner to the next of its face."""

    sizes: Indices
    vertices: Indices  # Of each corner.
    edges: Indices  # Of each corner.
    ends: Indices  # (edges, 2)
    edge_sharpness: Floats
    vertex_sharpness: Floats

    @cached_property
    def faces(self) -> Indices:
        """The face of each corner."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def previous(self) -> Indices:
        """The corner before each corner."""
        previous = np.arange(len(self.vertices)) - 1
        previous[starts_of(self.sizes)] += self.sizes
        return previous

    @property
    def vertex_count(self) -> int:
        return len(self.vertex_sharpness)

    @property
    def faces_at_vertex(self) -> Indices:
        return np.bincount(self.vertices, minlength=self.vertex_count)

    @property
    def faces_at_edge(self) -> Indices:
        return np.bincount(self.edges, minlength=len(self.ends))


def next_corners(sizes: Indices) -> Indices:
    following = np.arange(sizes.sum()) + 1
    following[np.cumsum(sizes) - 1] -= sizes
    return following


def connect(sizes: Indices, vertices: Indices, vertex_sharpness: Floats) -> Level:
    """Find the edges of polygons. An edge that does not join two faces is infinitely sharp."""
    count, others = len(vertex_sharpness), vertices[next_corners(sizes)]
    keys = np.minimum(vertices, others) * count + np.maximum(vertices, others)
    keys, edges, uses = np.unique(keys, return_inverse=True, return_counts=True)
    ends = np.stack([keys // count, keys % count], axis=1)
    sharpness = np.where(uses == 2, 0, INFINITELY_SHARP)
    return Level(sizes, vertices, edges, ends, sharpness, vertex_sharpness)


def base_level(mesh: ControlMesh) -> Level:
    count = mesh.vertex_count
    sharpness = np.zeros(count) if mesh.vertex_sharpness is None else mesh.vertex_sharpness.copy()
    level = connect(mesh.sizes.astype(np.int64), mesh.vertices.astype(np.int64), sharpness)
    keys = level.ends[:, 0] * count + level.ends[:, 1]
    wanted = mesh.creases.min(axis=1) * count + mesh.creases.max(axis=1)
    found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    is_edge = keys[found] == wanted
    np.maximum.at(level.edge_sharpness, found[is_edge], mesh.crease_sharpness[is_edge])
    if mesh.sharp_corners:
        sharpness[level.faces_at_vertex == 1] = INFINITELY_SHARP
    if mesh.scheme == "bilinear":
        level.edge_sharpness[:] = sharpness[:] = INFINITELY_SHARP
    return level


def decayed(sharpness: Floats) -> Floats:
    return np.where(sharpness >= INFINITELY_SHARP, sharpness, np.maximum(sharpness - 1, 0))


def split(level: Level, into_quads: bool) -> Level:
    """Make the next level: a quad at each corner, or four triangles for each triangle.

    Its vertices are the old vertices, then one for each edge, then for quads one for each face.
    Its edges are the two halves of each old edge, then one inside the face for each corner.
    """
    vertex_count, edge_count = level.vertex_count, len(level.ends)
    vertices, after, before = level.vertices, level.edges, level.edges[level.previous]
    on_after, on_before = vertex_count + after, vertex_count + before
    half_after = 2 * after + (level.ends[after, 0] != vertices)
    half_before = 2 * before + (level.ends[before, 0] != vertices)
    inner = 2 * edge_count + np.arange(len(vertices))
    if into_quads:
        centers = vertex_count + edge_count + level.faces
        corners = np.stack([vertices, on_after, centers, on_before], axis=1)
        edges = np.stack([half_after, inner, inner[level.previous], half_before], axis=1)
        inner_ends = np.stack([on_after, centers], axis=1)
    else:
        outer = np.stack([vertices, on_after, on_before], axis=1).reshape(-1, 9)
        corners = np.hstack([outer, on_after.reshape(-1, 3)])
        outer = np.stack([half_after, inner, half_before], axis=1).reshape(-1, 9)
        edges = np.hstack([outer, inner.reshape(-1, 3)[:, [1, 2, 0]]])
        inner_ends = np.stack([on_after, on_before], axis=1)
    halves = np.stack([level.ends.ravel(), vertex_count + np.arange(edge_count).repeat(2)], axis=1)
    size, added = (4, edge_count + len(level.sizes)) if into_quads else (3, edge_count)
    return Level(
        np.full(corners.size // size, size),
        corners.ravel(),
        edges.ravel(),
        np.concatenate([halves, inner_ends]),
        np.concatenate([decayed(level.edge_sharpness).repeat(2), np.zeros(len(vertices))]),
        np.concatenate([decayed(level.vertex_sharpness), np.zeros(added)]),
    )
