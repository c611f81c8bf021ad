"""Meshes for the scene's own shapes, and new normals for a model's."""

import dataclasses
import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import scene
from rayfarm_core.geometry.vertices import smooth_normals
from rayfarm_core.resources import Mesh

_QUAD_FACES = np.array([(0, 1, 2), (0, 2, 3)], np.int32)
_QUAD_UVS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
# Whether each corner of each side takes `max` along x, y and z. Seen from outside, a side's
# corners run counter-clockwise from its bottom left, so a texture stands upright on the walls.
_BOX_SIDES = [
    "001 101 111 011",
    "101 100 110 111",
    "100 000 010 110",
    "000 001 011 010",
    "011 111 110 010",
    "000 100 101 001",
]
_BOX_CORNERS = np.array([[bit == "1" for bit in code] for code in " ".join(_BOX_SIDES).split()])
_BOX_FACES = np.concatenate([_QUAD_FACES + 4 * side for side in range(6)])
_BOX_UVS = np.tile(_QUAD_UVS, (6, 1))


def _key(kind: str, *arrays: NDArray[Any] | None) -> str:
    digest = hashlib.sha256(repr([a if a is None else a.shape for a in arrays]).encode())
    for array in arrays:
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return f"{kind}:{digest.hexdigest()}"


def quad_mesh(corner: Any, u: Any, v: Any) -> Mesh:
    columns = [(c, c + a, c + a + b, c + b) for c, a, b in zip(corner, u, v, strict=True)]
    positions = np.array(columns, np.float64).T.copy()
    return Mesh(_key("quad", positions), positions, _QUAD_FACES, uvs=(_QUAD_UVS,))


def box_mesh(box: scene.Box) -> Mesh:
    positions = np.where(_BOX_CORNERS, box.max, box.min)
    return Mesh(_key("box", positions), positions, _BOX_FACES, uvs=(_BOX_UVS,))


def inline_mesh(given: scene.Mesh) -> Mesh:
    key = _key("mesh", given.vertices, given.faces, given.normals, given.uvs)
    normals = None if given.normals is None else given.normals.astype(np.float32)
    uvs = () if given.uvs is None else (given.uvs.astype(np.float32),)
    return Mesh(key, given.vertices, given.faces, normals, uvs)


def flat(mesh: Mesh) -> Mesh:
    if mesh.normals is None:
        return mesh
    return dataclasses.replace(mesh, key=f"{mesh.key}:flat", normals=None, tangents=None)


def _places(positions: NDArray[Any]) -> NDArray[np.intp]:
    """A number for each vertex, shared by those at the same position."""
    order = np.lexsort(positions.T)
    ordered = positions[order]
    places = np.zeros(len(positions), np.intp)
    places[order[1:]] = np.cumsum((ordered[1:] != ordered[:-1]).any(axis=1))
    return places


def smoothed(mesh: Mesh, *, weld: bool) -> Mesh:
    """Each vertex averages its faces by their area. `weld` mends vertices split along seams."""
    places = _places(mesh.positions) if weld else np.arange(len(mesh.positions))
    sums = smooth_normals(mesh.positions, mesh.faces, places[mesh.faces])
    # Vertices that no face uses may lie past the end; any normal will do for them.
    normals = sums.astype(np.float32).take(places, axis=0, mode="clip")
    key = f"{mesh.key}:{'welded' if weld else 'smooth'}"
    return dataclasses.replace(mesh, key=key, normals=normals)
