"""A control mesh, subdivided uniformly: its faces, and any values carried over to them."""

from functools import cached_property
from typing import Literal

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.adjacency import connected_components
from rayfarm_core.geometry.polygons import Indices
from rayfarm_core.geometry.shapes import MeshArrays
from rayfarm_core.geometry.subdivision import rules
from rayfarm_core.geometry.subdivision.topology import (
    INFINITELY_SHARP,
    ControlMesh,
    Level,
    base_level,
    connect,
    next_corners,
    split,
)
from rayfarm_core.geometry.vertices import distinct

# Where face-varying values are interpolated linearly, under OpenSubdiv's and USD's names.
FaceVaryingRule = Literal[
    "none", "cornersOnly", "cornersPlus1", "cornersPlus2", "boundaries", "all"
]


class SubdivisionSurface:
    """The topology of a subdivided mesh. Values are (rows, width), and come out as float64."""

    def __init__(self, mesh: ControlMesh, levels: int) -> None:
        self._mesh = mesh
        self._levels = self._split(base_level(mesh), levels)
        self.sizes = self._levels[-1].sizes  # Of the final faces.
        self.vertices = self._levels[-1].vertices  # Of their corners.

    @cached_property
    def control_faces(self) -> Indices:
        """The face of the control mesh that each final face lies in."""
        faces = np.arange(len(self._mesh.sizes))
        for level in self._levels[:-1]:
            faces = faces.repeat(level.sizes if rules.has_quads(self._mesh.scheme) else 4)
        return faces

    def boundary_faces(self) -> np.ndarray:
        """Mark the faces of the control mesh that touch its boundary."""
        base = self._levels[0]
        on_boundary = np.zeros(base.vertex_count)
        on_boundary[base.ends[base.faces_at_edge == 1]] = 1
        return np.bincount(base.faces, on_boundary[base.vertices]) > 0

    def limit(self, values: np.ndarray) -> Floats:
        """Carry values from the control vertices to the final vertices, on the limit surface."""
        return self._limit(self._levels, values)

    def linear(self, values: np.ndarray) -> Floats:
        """Interpolate values linearly from the control vertices to the final vertices."""
        return self._linear(self._levels, values)

    def face_varying(
        self, values: np.ndarray, rows: Indices, rule: FaceVaryingRule
    ) -> tuple[Floats, Indices]:
        """Subdivide values of which each control corner has a row. Return values and rows again.

        They form a mesh of their own, which is cut open along their seams.
        """
        base = self._levels[0]
        corners, slots = distinct(base.vertices * len(values) + rows)
        vertex = base.vertices[corners]
        level = connect(base.sizes, slots, base.vertex_sharpness[vertex])
        np.maximum.at(level.edge_sharpness, level.edges, base.edge_sharpness[base.edges])
        level.vertex_sharpness[_linear_slots(base, level, vertex, rule)] = INFINITELY_SHARP
        levels = self._split(level, len(self._levels) - 1)
        carry = self._linear if rule == "all" else self._limit
        return carry(levels, values[rows[corners]]), levels[-1].vertices

    @cached_property
    def normal_rows(self) -> Indices:
        """Each final corner's row of `normals`. Corners share one unless a crease parts them."""
        level = self._levels[-1]
        is_sharp = level.edge_sharpness >= 1
        at_crease = np.zeros(level.vertex_count, bool)
        at_crease[level.ends[is_sharp]] = True
        corners = np.flatnonzero(at_crease[level.vertices])
        if not len(corners):
            return level.vertices
        # Two corners at a vertex are joined if they share the end of a smooth edge.
        edges = np.concatenate([level.edges[corners], level.edges[level.previous[corners]]])
        ends = 2 * edges + (level.ends[edges, 0] != np.tile(level.vertices[corners], 2))
        members = np.tile(np.arange(len(corners)), 2)[~is_sharp[edges]]
        ends = ends[~is_sharp[edges]]
        order = np.argsort(ends, kind="stable")
        shared = np.flatnonzero(np.diff(ends[order]) == 0)
        pairs = members[order[shared]], members[order[shared + 1]]
        rows = level.vertices.copy()
        rows[corners] = level.vertex_count + connected_components(len(corners), *pairs)
        return rows

    def normals(self, positions: Floats) -> Floats:
        """Average the faces at each of `normal_rows`, given the final vertices' positions."""
        level = self._levels[-1]
        points = positions[level.vertices]
        after, before = points[next_corners(level.sizes)] - points, points[level.previous] - points
        # Max 1999's weights, which are exact for points on a sphere.
        squares = deterministic_math.dot(after, after) * deterministic_math.dot(before, before)
        weighted = deterministic_math.cross(after, before) / np.maximum(squares, 1e-300)[:, None]
        return deterministic_math.unit(rules.sum_by(self.normal_rows, weighted, 0))

    def _split(self, base: Level, count: int) -> list[Level]:
        levels = [base]
        for _ in range(count):
            levels.append(split(levels[-1], rules.has_quads(self._mesh.scheme)))
        return levels

    def _limit(self, levels: list[Level], values: np.ndarray) -> Floats:
        values = values.astype(np.float64)
        for level in levels[:-1]:
            values = rules.refine(level, values, self._mesh)
        return rules.limit(levels[-1], values, self._mesh.scheme)

    def _linear(self, levels: list[Level], values: np.ndarray) -> Floats:
        values = values.astype(np.float64)
        for level in levels[:-1]:
            values = rules.refine_linearly(level, values, self._mesh.scheme)
        return values


def _linear_slots(base: Level, cut: Level, vertex: Indices, rule: FaceVaryingRule) -> np.ndarray:
    """Mark the face-varying values that stay fixed. `vertex` gives each one's vertex in `base`."""
    on_seam = np.zeros(cut.vertex_count, bool)
    on_seam[cut.ends[cut.faces_at_edge == 1]] = True
    if rule in ("boundaries", "all"):
        return on_seam
    fixed = (cut.faces_at_vertex == 1) & (rule != "none")
    regions = np.bincount(vertex, minlength=base.vertex_count)[vertex]
    if rule in ("cornersPlus1", "cornersPlus2"):
        fixed |= regions > 2
    if rule == "cornersPlus2":  # Also darts, and the concave side of a corner.
        on_boundary = np.zeros(base.vertex_count, bool)
        on_boundary[base.ends[base.faces_at_edge == 1]] = True
        fixed |= on_seam & (regions == 1) & ~on_boundary[vertex]
        fixed |= np.bincount(vertex, fixed)[vertex] > 0
    return fixed


def loop_surface(positions: np.ndarray, faces: np.ndarray, levels: int) -> MeshArrays:
    """Subdivide triangles as pbrt does, into 4^`levels` each, on the limit surface."""
    sizes = np.full(len(faces), 3)
    mesh = ControlMesh("warren_loop", sizes, faces.ravel(), len(positions), sharp_corners=False)
    surface = SubdivisionSurface(mesh, levels)
    points = surface.limit(positions)
    corners, vertices = distinct(surface.normal_rows)
    return {
        "positions": points[surface.vertices[corners]],
        "faces": vertices.reshape(-1, 3),
        "normals": surface.normals(points)[surface.normal_rows[corners]],
    }
