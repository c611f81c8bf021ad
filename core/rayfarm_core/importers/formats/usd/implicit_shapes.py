"""USD's Sphere, Cube, Cylinder, Cone, Capsule and Plane: unit shapes, and steps to size them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.geometry import shapes
from rayfarm_core.geometry.shapes import MeshArrays
from rayfarm_core.importers.animation.stage.placement import Placement, TransformOp, extended
from rayfarm_core.importers.formats.usd.timeline import Timeline

TYPES = {"Sphere", "Cube", "Plane", "Cone", "Cylinder", "Cylinder_1", "Capsule", "Capsule_1"}
_SIZES = "radius", "size", "height", "width", "length"
_SIDES, _CAP_RINGS = 128, 32
# The rotations that take Y to a shape's `axis`.
_FROM_Y = {"X": [1, 2, 0, 3], "Y": [0, 1, 2, 3], "Z": [2, 0, 1, 3]}


def describe(prim: Any, timeline: Timeline) -> tuple[tuple[Hashable, ...], Placement]:
    """Return what `tessellate` needs to make a prim's shape, and the steps that then size it."""
    kind, axis = prim.GetTypeName(), timeline.token(prim, "axis", "Y")
    turn = np.eye(4)[None, _FROM_Y.get(axis, _FROM_Y["Z"])]
    if kind in ("Capsule", "Capsule_1", "Cylinder_1"):  # No scale turns one into another.
        names = ["radius"] * 2 if kind == "Capsule" else ["radiusBottom", "radiusTop"]
        sizes = [abs(timeline.number(prim, name)) for name in (*names, "height")]
        return (kind.removesuffix("_1") + " of radii", *sizes), (turn,)

    def scale(at: Timeline) -> dict[str, Any]:
        radius, size, height, width, length = (at.number(prim, name) for name in _SIZES)
        if kind == "Plane":  # Its width is along X, or along Z if it faces X.
            return {"scale": (length, 1, width) if axis == "Z" else (width, 1, length)}
        return {
            "scale": {"Sphere": [radius] * 3, "Cube": [size] * 3}.get(
                kind, [radius, height, radius]
            )
        }

    track = timeline.bake(map(prim.GetAttribute, _SIZES), scale)["scale"]
    return (kind,), extended((turn,), [TransformOp("scale", track)])


def tessellate(kind: Any, *sizes: Any) -> MeshArrays | None:
    """Make a shape along Y. Return None for the exact sphere."""
    if kind == "Plane":
        return shapes.quad((-0.5, 0, 0.5), (1, 0, 0), (0, 0, -1))
    if not sizes:
        makers = {"Cube": shapes.unit_box, "Cone": shapes.cone, "Cylinder": shapes.cylinder}
        return makers[kind]() if kind in makers else None
    bottom, top, height = sizes
    if kind == "Cylinder of radii":
        side = deterministic_math.unit([height, bottom - top, 0])[:2]
        radii, heights = (
            np.array([0, bottom, bottom, top, top, 0]),
            np.repeat([-height / 2, height / 2], 3),
        )
        normals = np.array([(0, -1), (0, -1), side, side, (0, 1), (0, 1)])
        return _revolved(np.column_stack([radii, heights]), normals)
    # The side touches both spheres, where their normals have the same latitude.
    meeting = 90 - np.degrees(deterministic_math.acos((bottom - top) / max(height, 1e-30)))
    steps = np.arange(_CAP_RINGS + 1) / _CAP_RINGS
    latitudes = np.concatenate([-90 + (meeting + 90) * steps, meeting + (90 - meeting) * steps])
    normals = deterministic_math.sin_degrees([90 - abs(latitudes), latitudes]).T
    radii = np.repeat([bottom, top], len(steps))[:, None]
    centers = np.repeat([(0, -height / 2), (0, height / 2)], len(steps), axis=0)
    return _revolved(centers + radii * normals, normals)


def _revolved(profile: np.ndarray, normals: np.ndarray) -> MeshArrays:
    """Revolve (radius, height) points, which run from the bottom up, about Y."""
    turns = np.arange(_SIDES + 1) / _SIDES
    x, z = deterministic_math.sin_degrees([360 * turns, 90 - 360 * turns])

    def rings(points: np.ndarray) -> np.ndarray:
        radii, heights = points[:, :1], points[:, 1:]
        return np.stack(np.broadcast_arrays(radii * x, heights, radii * z), axis=2).reshape(-1, 3)

    bands = np.flatnonzero(np.diff(profile, axis=0).any(axis=1))
    lower = (bands[:, None] * len(turns) + np.arange(_SIDES)).reshape(-1, 1)
    corners = np.array([0, 1, len(turns), 1, len(turns) + 1, len(turns)])
    uvs = np.broadcast_arrays(turns, np.arange(len(profile))[:, None] / (len(profile) - 1))
    return {
        "positions": rings(profile),
        "faces": (lower + corners).reshape(-1, 3),
        "normals": rings(normals),
        "uvs": np.stack(uvs, axis=2).reshape(-1, 2),
    }
