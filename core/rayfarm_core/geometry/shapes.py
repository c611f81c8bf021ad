"""Tessellated shapes, for the scene format's objects and for importers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math

MeshArrays = dict[str, Any]  # positions and faces, and optionally normals and uvs.

_SIDES = 128  # The outline is then within 0.03% of the radius.
_TURN = np.arange(_SIDES + 1) / _SIDES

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


def quad(corner: ArrayLike, u: ArrayLike, v: ArrayLike) -> MeshArrays:
    """Make a parallelogram with the edges `u` and `v`, facing along their cross product."""
    origin, a, b = np.array([corner, u, v], np.float64)
    positions = np.array([origin, origin + a, origin + a + b, origin + b])
    return {"positions": positions, "faces": _QUAD_FACES, "uvs": _QUAD_UVS}


def box(low: ArrayLike, high: ArrayLike) -> MeshArrays:
    """Make an axis-aligned box, with a whole texture on each side."""
    return {"positions": np.where(_BOX_CORNERS, high, low), "faces": _BOX_FACES, "uvs": _BOX_UVS}


def square() -> MeshArrays:
    """Make a square of side 1 about the origin, facing -Z."""
    uvs = np.array([[0, 0], [0, 1], [1, 1], [1, 0]], np.float64)
    positions = np.column_stack([uvs - 0.5, np.zeros(4)])
    return {"positions": positions, "faces": np.array([[0, 1, 2], [0, 2, 3]]), "uvs": uvs}


def unit_box() -> MeshArrays:
    """Make a cube of side 1 about the origin."""
    sides = []
    for axis in range(3):
        for sign in (-1, 1):
            side = square()
            positions = (side["positions"] + [0, 0, -0.5]) * [sign, 1, sign]
            sides.append(side | {"positions": np.roll(positions, axis, axis=1)})
    return _concatenate(sides)


def disk() -> MeshArrays:
    """Make a disk of radius 1 about the origin, facing -Z."""
    band = _revolve((0, 0), (1, 0))
    positions = band["positions"][:, [0, 2, 1]] * [-1, 1, 1]
    return {"positions": positions, "faces": band["faces"], "uvs": positions[:, :2] / 2 + 0.5}


def upright_disk() -> MeshArrays:
    """Make a disk of radius 1 about the origin, facing +Z, that shows a texture upright."""
    arrays = disk()
    return arrays | {"faces": arrays["faces"][:, ::-1]}


def cylinder() -> MeshArrays:
    """Make a cylinder of radius 1 and height 1, along Y about the origin."""
    return _concatenate(
        [
            _revolve((0, -0.5), (1, -0.5)),
            _revolve((1, -0.5), (1, 0.5)),
            _revolve((1, 0.5), (0, 0.5)),
        ]
    )


def cone() -> MeshArrays:
    return _concatenate([_revolve((0, -0.5), (1, -0.5)), _revolve((1, -0.5), (0, 0.5))])


def _revolve(start: tuple[float, float], end: tuple[float, float]) -> MeshArrays:
    """Revolve the line between two (radius, height) points about Y."""

    def ring(radius: float, height: float) -> np.ndarray:
        x, z = (
            deterministic_math.sin_degrees(360 * _TURN),
            deterministic_math.cos_degrees(360 * _TURN),
        )
        return np.column_stack([radius * x, np.full(len(x), height), radius * z])

    lower = np.arange(_SIDES)
    upper = lower + _SIDES + 1
    faces = [np.column_stack([lower, lower + 1, upper])] if start[0] else []
    faces += [np.column_stack([lower + 1, upper + 1, upper])] if end[0] else []
    return {
        "positions": np.concatenate([ring(*start), ring(*end)]),
        "faces": np.concatenate(faces),
        "normals": np.tile(ring(end[1] - start[1], start[0] - end[0]), (2, 1)),
        "uvs": np.column_stack([np.tile(_TURN, 2), np.repeat([0, 1], _SIDES + 1)]),
    }


def _concatenate(meshes: list[MeshArrays]) -> MeshArrays:
    first = 0
    for mesh in meshes:
        mesh["faces"] = mesh["faces"] + first
        first += len(mesh["positions"])
    return {name: np.concatenate([mesh[name] for mesh in meshes]) for name in meshes[0]}
