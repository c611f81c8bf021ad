"""Derives vertex normals from faces."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.resources import Mesh


def smooth_normals(positions: np.ndarray, faces: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Add each face's normal, weighted by its area, to the slot of each of its corners."""
    a, b, c = (positions[faces[:, corner]].astype(np.float64) for corner in range(3))
    areas = deterministic_math.cross(b - a, c - a)
    sums = [np.bincount(slots.ravel(), np.repeat(areas[:, axis], 3)) for axis in range(3)]
    return deterministic_math.unit(np.stack(sums, axis=1))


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
    sums = smooth_normals(mesh.positions, mesh.faces, ids[mesh.faces])
    # Vertices that no face uses may lie past the end; any normal will do for them.
    normals = sums.astype(np.float32).take(ids, axis=0, mode="clip")
    key = f"{mesh.key}:{'welded' if weld else 'smooth'}"
    return dataclasses.replace(mesh, key=key, normals=normals)
