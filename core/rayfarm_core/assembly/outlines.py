"""A few points that stand for a shape, so that bounds and framing cost little at any size."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.library import Library
from rayfarm_core.assembly.staging import Piece
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.resources import Mesh
from rayfarm_core.scene import Box, Model, Quad

_GRID = 40
_MOST_POINTS = 100_000  # For one piece; past it, each copy counts as its box.
_CHUNK = 1 << 15
_CORNERS = np.array(list(itertools.product((False, True), repeat=3)))
_CUBE = np.array(list(itertools.product(range(-2, 3), repeat=3)), np.float64)
_SPHERE = deterministic_math.unit(_CUBE[abs(_CUBE).max(axis=1) == 2])


class Survey(NamedTuple):
    outline: Floats
    degenerate_faces: int


def _outermost(points: NDArray[Any]) -> NDArray[Any]:
    """The first and last vertex in each column of a grid, along each of the three axes."""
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


def _count_degenerate(mesh: Mesh) -> int:
    count = 0
    columns = np.ascontiguousarray(mesh.positions.T, np.float64)
    for start in range(0, len(mesh.faces), _CHUNK):
        a, b, c = (columns.take(corner, axis=1) for corner in mesh.faces[start : start + _CHUNK].T)
        (x, y, z), (p, q, r) = b - a, c - a
        count += int(np.count_nonzero((y * r == z * q) & (z * p == x * r) & (x * q == y * p)))
    return count


def _survey(mesh: Mesh) -> Survey:
    used = np.zeros(len(mesh.positions), bool)
    used[mesh.faces.ravel()] = True
    points = mesh.positions if used.all() else mesh.positions[used]
    outline = _outermost(points) if len(points) > 3 * _GRID * _GRID else points
    return Survey(outline.astype(np.float64), _count_degenerate(mesh))


def survey(piece: Piece, library: Library) -> Survey:
    mesh, item = piece.mesh, piece.leaf.item
    if mesh is None:
        return Survey(_SPHERE, 0)
    if isinstance(item, Quad | Box):
        return Survey(np.asarray(mesh.positions, np.float64), 0)
    return library.cache.get(
        ("survey", mesh.key),
        lambda: _survey(mesh),
        lambda found: found.outline.nbytes + 1000,
        library.models[item.file].sources if isinstance(item, Model) else (),
    )


def _local_points(piece: Piece, library: Library) -> Floats:
    """(copies or 1, n, 3)."""
    points, copies = survey(piece, library).outline, len(piece.to_world)
    crowded = copies * len(points) > _MOST_POINTS
    if piece.mesh is None:
        # The points that end up furthest along the world's axes make the bounds exact.
        poles = deterministic_math.unit(piece.to_world[:, :3, :3])
        others = [] if crowded else [np.broadcast_to(points, (copies, *points.shape))]
        return np.concatenate([poles, -poles, *others], axis=1)
    if crowded and len(points) > len(_CORNERS):
        points = np.where(_CORNERS, points.max(axis=0), points.min(axis=0))
    return points[None]


def outline(pieces: Iterable[Piece], library: Library) -> Floats:
    """Points in world space, (n, 3), whose hull is very nearly that of the pieces."""
    clouds = []
    for piece in pieces:
        linear = piece.to_world[:, :3, :3].transpose(0, 2, 1)
        placed = deterministic_math.matmul(_local_points(piece, library), linear)
        clouds.append((placed + piece.to_world[:, None, :3, 3]).reshape(-1, 3))
    return joined(clouds)


def joined(clouds: Sequence[Floats]) -> Floats:
    return np.concatenate([np.empty((0, 3)), *clouds])


def thinned(points: Floats) -> Floats:
    return _outermost(points) if len(points) > 6 * _GRID * _GRID else points
