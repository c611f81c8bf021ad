"""The shapes of the teaching formats, as arrays for `Draft.mesh`."""

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.importers.draft import Json

_SIDES = 128  # The outline is then within 0.03% of the radius.
_TURN = np.arange(_SIDES + 1) / _SIDES


def square() -> Json:
    """Of side 1 about the origin, facing -Z."""
    uvs = np.array([[0, 0], [0, 1], [1, 1], [1, 0]], np.float64)
    positions = np.column_stack([uvs - 0.5, np.zeros(4)])
    return {"positions": positions, "faces": np.array([[0, 1, 2], [0, 2, 3]]), "uvs": uvs}


def box() -> Json:
    """Of side 1 about the origin."""
    sides = []
    for axis in range(3):
        for sign in (-1, 1):
            side = square()
            positions = (side["positions"] + [0, 0, -0.5]) * [sign, 1, sign]
            sides.append(side | {"positions": np.roll(positions, axis, axis=1)})
    return _joined(sides)


def disc() -> Json:
    """Of radius 1, facing -Z."""
    band = _band((0, 0), (1, 0))
    positions = band["positions"][:, [0, 2, 1]] * [-1, 1, 1]
    return {"positions": positions, "faces": band["faces"], "uvs": positions[:, :2] / 2 + 0.5}


def cylinder() -> Json:
    """Of radius 1 and height 1, along Y about the origin."""
    return _joined(
        [_band((0, -0.5), (1, -0.5)), _band((1, -0.5), (1, 0.5)), _band((1, 0.5), (0, 0.5))]
    )


def cone() -> Json:
    return _joined([_band((0, -0.5), (1, -0.5)), _band((1, -0.5), (0, 0.5))])


def _band(start: tuple[float, float], end: tuple[float, float]) -> Json:
    """The line between two (radius, height), turned about Y."""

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


def _joined(pieces: list[Json]) -> Json:
    first = 0
    for piece in pieces:
        piece["faces"] = piece["faces"] + first
        first += len(piece["positions"])
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
