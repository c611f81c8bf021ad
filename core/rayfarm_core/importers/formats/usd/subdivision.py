"""Reads how a mesh is to be subdivided, and chooses how finely."""

from collections.abc import Collection
from typing import Any

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons
from rayfarm_core.geometry.subdivision import INFINITELY_SHARP, ControlMesh, Scheme
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.formats.usd.primvars import find_primvar
from rayfarm_core.importers.formats.usd.timeline import Timeline

MAX_LEVELS = 5
MAX_MESH_FACES = 2**17  # That subdivision makes of one mesh.
MAX_STAGE_FACES = 2**20  # That it makes of all.
_MAX_BILINEAR_LEVELS = 2
_SCHEMES: dict[str, Scheme] = {
    "catmullClark": "catmull_clark",
    "loop": "loop",
    "bilinear": "bilinear",
}


def scheme_of(prim: Any) -> Scheme | None:
    """Return a mesh's scheme, or None for plain polygons.

    USD's default is Catmull-Clark, but an exporter that writes normals and no scheme has forgotten
    that: a subdivision surface has no use for them.
    """
    scheme = prim.GetAttribute("subdivisionScheme")
    has_normals = prim.GetAttribute("normals").HasAuthoredValue() or find_primvar(prim, "normals")
    return (
        None if has_normals and not scheme.HasAuthoredValue() else _SCHEMES.get(str(scheme.Get()))
    )


def levels_for(corner_count: int, max_faces: int, scheme: Scheme = "catmull_clark") -> int:
    """Return the most levels that stay within `max_faces`. Level 1 has a face at each corner."""
    levels = sum(corner_count * 4**level <= max_faces for level in range(MAX_LEVELS))
    return min(levels, _MAX_BILINEAR_LEVELS) if scheme == "bilinear" else levels


def faces_per_mesh(corner_counts: Collection[int]) -> int:
    """Choose the limit on each mesh's faces at which all of them stay within the stage's."""

    def total(max_faces: int) -> int:
        levels = ((count, levels_for(count, max_faces)) for count in corner_counts)
        return sum(count * 4 ** (level - 1) for count, level in levels if level)

    max_faces = MAX_MESH_FACES
    while total(max_faces) > MAX_STAGE_FACES:
        max_faces //= 2
    return max_faces


def read_control_mesh(
    prim: Any,
    timeline: Timeline,
    scheme: Scheme,
    sizes: np.ndarray,
    vertices: np.ndarray,
    count: int,
) -> ControlMesh:
    if scheme == "loop" and (sizes != 3).any():
        raise AssetError("its loop scheme needs triangles")
    corners, sharpness = timeline.integers(prim, "cornerIndices"), np.zeros(count)
    check_indices(corners, count, "the corner point")
    if len(given := _sharpness(prim, timeline, "cornerSharpnesses")) != len(corners):
        raise AssetError(f"has {len(corners):,} cornerIndices but {len(given):,} sharpnesses")
    np.maximum.at(sharpness, corners, given)
    return ControlMesh(
        scheme,
        sizes,
        vertices,
        count,
        *_creases(prim, timeline, count),
        sharpness,
        sharp_corners=timeline.token(prim, "interpolateBoundary") == "edgeAndCorner",
        smooth_triangles=timeline.token(prim, "triangleSubdivisionRule") == "smooth",
    )


def _creases(prim: Any, timeline: Timeline, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the creased edges and their sharpness, which is given by crease or by edge."""
    points = timeline.integers(prim, "creaseIndices")
    lengths = timeline.integers(prim, "creaseLengths")
    check_indices(points, count, "the crease point")
    if lengths.min(initial=1) < 1 or lengths.sum() != len(points):
        raise AssetError("its creaseLengths do not add up to its creaseIndices")
    firsts = np.repeat(polygons.starts_of(lengths), lengths - 1) + polygons.ranks(lengths - 1)
    sharpness = _sharpness(prim, timeline, "creaseSharpnesses")
    if len(sharpness) == len(lengths):
        sharpness = sharpness.repeat(lengths - 1)
    elif len(sharpness) != len(firsts):
        raise AssetError(f"has {len(lengths):,} creases but {len(sharpness):,} sharpnesses")
    return np.stack([points[firsts], points[firsts + 1]], axis=1), sharpness


def _sharpness(prim: Any, timeline: Timeline, name: str) -> np.ndarray:
    return np.nan_to_num(timeline.rows(prim, name).ravel().astype(float)).clip(0, INFINITELY_SHARP)
