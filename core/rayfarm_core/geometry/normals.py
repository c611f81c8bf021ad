"""Derives vertex normals from faces."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.adjacency import (
    connected_components,
    hash_integers,
    next_corner,
    opposite_half_edges,
)
from rayfarm_core.geometry.vertices import distinct
from rayfarm_core.resources import Mesh

_COSINE_TOLERANCE = 1e-6  # An edge of exactly the given angle is smooth, in spite of rounding.
FOLD_COSINE = -0.9998  # Normals within about a degree of opposite belong to two sides of a sheet.


def area_vectors(positions: np.ndarray, faces: np.ndarray) -> Floats:
    """Return each face's normal times twice its area."""
    a, b, c = (positions[faces[:, corner]].astype(np.float64) for corner in range(3))
    return deterministic_math.cross(b - a, c - a)


def _sum_by_slot(slots: np.ndarray, vectors: Floats) -> Floats:
    """Add each face's vector to the slot of each of its corners."""
    sums = [np.bincount(slots.ravel(), np.repeat(vectors[:, axis], 3)) for axis in range(3)]
    return np.stack(sums, axis=1)


def _fans(slots: np.ndarray, areas: Floats, min_cosine: float) -> np.ndarray:
    """Label each corner by its fan: the faces around a slot that no sharper edge separates."""
    normals = deterministic_math.unit(areas)
    first, second = opposite_half_edges(hash_integers(slots))
    a, b = normals[first // 3], normals[second // 3]
    smooth = (deterministic_math.dot(a, b) >= min_cosine) & a.any(axis=1) & b.any(axis=1)
    first, second = first[smooth], second[smooth]
    pairs = np.hstack([[first, next_corner(second)], [next_corner(first), second]])
    return connected_components(slots.size, *pairs).reshape(-1, 3)


def smooth_normals(
    positions: np.ndarray, faces: np.ndarray, slots: np.ndarray
) -> tuple[Floats, np.ndarray]:
    """Average the faces by their area at each of `slots`, which is (faces, 3).

    Return the normals, and each corner's row among them. That is its slot, unless faces stored in
    both windings would cancel there: each side of those gets a row of its own.
    """
    areas = area_vectors(positions, faces)
    sums = _sum_by_slot(slots, areas)
    totals = np.bincount(slots.ravel(), np.repeat(deterministic_math.length(areas), 3))
    cancelled = deterministic_math.length(sums) < 1e-3 * totals
    if cancelled.any():
        chosen = np.flatnonzero(cancelled[slots].any(axis=1))
        sides = distinct(_fans(slots[chosen], areas[chosen], FOLD_COSINE).ravel())[1].reshape(-1, 3)
        slots = slots.astype(np.int64)
        slots[chosen] = np.where(cancelled[slots[chosen]], len(sums) + sides, slots[chosen])
        sums = _sum_by_slot(slots, areas)
    return deterministic_math.unit(sums), slots


def position_ids(positions: NDArray[Any]) -> NDArray[np.intp]:
    """Number the vertices, giving the same number to those at the same position."""
    order = np.lexsort(positions.T)
    ordered = positions[order]
    ids = np.zeros(len(positions), np.intp)
    ids[order[1:]] = np.cumsum((ordered[1:] != ordered[:-1]).any(axis=1))
    return ids


def flat_shaded(mesh: Mesh) -> Mesh:
    if mesh.normals is None:
        return mesh
    return dataclasses.replace(mesh, key=f"{mesh.key}:flat", normals=None, tangents=None)


def smooth_shaded(mesh: Mesh, *, weld: bool) -> Mesh:
    """Average the faces at each vertex by their area. `weld` also averages across seams."""
    ids = position_ids(mesh.positions) if weld else np.arange(len(mesh.positions))
    slots = ids[mesh.faces]
    normals, rows = smooth_normals(mesh.positions, mesh.faces, slots)
    key = f"{mesh.key}:{'welded' if weld else 'smooth'}"
    if rows is not slots:
        return _with_corner_normals(mesh, key, normals, rows)
    # Vertices that no face uses may lie past the end; any normal will do for them.
    normals = normals.take(ids, axis=0, mode="clip")
    return dataclasses.replace(mesh, key=key, normals=normals.astype(np.float32))


def smooth_by_angle(mesh: Mesh, degrees: float) -> Mesh:
    """Average the faces at each vertex, but not across edges at which they turn by over `degrees`.

    A face counts by its area times its angle there, so that triangulation does not skew a cylinder.
    """
    areas = area_vectors(mesh.positions, mesh.faces)
    min_cosine = max(
        float(deterministic_math.cos_degrees(degrees)) - _COSINE_TOLERANCE, FOLD_COSINE
    )
    fans = _fans(position_ids(mesh.positions)[mesh.faces], areas, min_cosine)
    rows = distinct(fans.ravel())[1].reshape(-1, 3)
    sums = np.zeros((rows.max() + 1, 3))
    for corner in range(3):
        here, *others = (
            mesh.positions[mesh.faces[:, corner - step]].astype(np.float64) for step in range(3)
        )
        edges = (deterministic_math.unit(other - here) for other in others)
        angles = deterministic_math.acos(deterministic_math.dot(*edges))
        for axis in range(3):
            sums[:, axis] += np.bincount(rows[:, corner], areas[:, axis] * angles, len(sums))
    key = f"{mesh.key}:smooth within {degrees}"
    return _with_corner_normals(mesh, key, deterministic_math.unit(sums), rows)


def _with_corner_normals(mesh: Mesh, key: str, normals: Floats, rows: np.ndarray) -> Mesh:
    """Give each corner its row of `normals`, splitting the vertices that get several."""
    vertex_of_corner = mesh.faces.ravel().astype(np.int64)
    corners, faces = distinct(vertex_of_corner * len(normals) + rows.ravel())
    vertices = vertex_of_corner[corners]
    return Mesh(
        key,
        mesh.positions[vertices],
        faces.reshape(-1, 3).astype(np.int32),
        normals[rows.ravel()[corners]].astype(np.float32),
        tuple(uvs[vertices] for uvs in mesh.uvs),
        None if mesh.colors is None else mesh.colors[vertices],
        None if mesh.tangents is None else mesh.tangents[vertices],
    )
