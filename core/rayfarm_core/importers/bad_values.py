"""Leaves stray bad values out of a model's geometry, with a warning that says where they are."""

from collections.abc import Callable

import numpy as np

from rayfarm_core.geometry import polygons
from rayfarm_core.geometry.outliers import stray_vertices
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices, is_stray
from rayfarm_core.importers.limits import MAX_VALUE

Locate = Callable[[int], str]  # From a row's index to its place in the file, such as "line 7".
Selection = np.ndarray | slice


def bad_rows(values: np.ndarray) -> np.ndarray | None:
    """Mark the rows that hold NaN, infinity or an enormous number. Return None if none does."""
    if not values.size or -MAX_VALUE < float(values.min()) <= float(values.max()) < MAX_VALUE:
        return None
    return ~np.all(abs(values.reshape(len(values), -1)) < MAX_VALUE, axis=1)


def first_place(bad: np.ndarray, locate: Locate) -> str:
    """Name the first marked row, and count the others."""
    others = int(np.count_nonzero(bad)) - 1
    return locate(int(bad.argmax())) + (f" (and {others:,} more)" if others else "")


def replace_bad_rows(
    builder: ModelBuilder, values: np.ndarray, what: str, locate: Locate, fill: float = 0
) -> np.ndarray:
    """Return an attribute's table with its bad rows set to `fill`. A zero normal is not used."""
    bad = bad_rows(values)
    if bad is None:
        return values
    builder.warn(f"{first_place(bad, locate)}: {what} is not a finite number, so it was left out")
    values = values.copy()
    values[bad] = fill
    return values


def white_level(builder: ModelBuilder, colors: np.ndarray, locate: Locate) -> int:
    """Tell whether colours run to 1, 255 or 65535. A few stray large ones do not decide it."""
    if not (colors[:, :3] >= 2).any():
        return 1
    peaks = np.where(abs(colors[:, :3]) < MAX_VALUE, colors[:, :3], 0).max(axis=1)
    for white in 1, 255:
        too_bright = peaks >= 2 * white
        if is_stray(np.count_nonzero(too_bright), int(np.count_nonzero(peaks))):
            if too_bright.any():
                place = first_place(too_bright, locate)
                builder.warn(f"{place}: a colour is far above the rest, so it was clamped")
            return white
    return 65535


def faces_in_range(
    builder: ModelBuilder, faces: np.ndarray, count: int, locate_face: Locate
) -> Selection:
    """Select the triangles whose vertices exist. Raises AssetError unless nearly all do."""
    if not faces.size or 0 <= faces.min() <= faces.max() < count:
        return slice(None)
    bad = np.any((faces < 0) | (faces >= count), axis=1)
    if not is_stray(np.count_nonzero(bad), len(faces)):
        check_indices(faces, count)
    place = first_place(bad, locate_face)
    builder.leave_out(f"{place}: refers to a vertex that does not exist", "the face was left out")
    return ~bad


def usable_faces(
    builder: ModelBuilder, positions: np.ndarray, faces: np.ndarray, locate_vertex: Locate
) -> Selection:
    """Select the triangles whose vertices have finite positions, and are not strays far away."""
    kept: Selection = slice(None)

    def leave_out(bad: np.ndarray, problem: str) -> np.ndarray:
        is_lost = bad[faces].any(axis=1)
        lost = int(np.count_nonzero(is_lost))
        triangles = {0: "it was", 1: "its 1 triangle was"}.get(lost, f"{lost:,} triangles were")
        error = f"{first_place(bad, locate_vertex)}: a position is {problem}"
        builder.leave_out(error, f"{triangles} left out")
        return ~is_lost if isinstance(kept, slice) else kept & ~is_lost

    if (bad := bad_rows(positions)) is not None:
        kept = leave_out(bad, "not a finite number")
        positions = np.where(bad[:, None], positions[bad.argmin()], positions)
    strays = stray_vertices(positions, faces[kept])
    if strays is not None and strays.any() and is_stray(np.count_nonzero(strays), len(strays)):
        kept = leave_out(strays, "very far from all the others")
    return kept


def triangulate_usable(
    builder: ModelBuilder,
    sizes: np.ndarray,
    indices: np.ndarray,
    positions: np.ndarray,
    place: str = "",
) -> tuple[np.ndarray, np.ndarray]:
    """Triangulate polygons, leaving out bad ones. Return the triangles and the polygon of each."""
    builder.ignore_count(np.count_nonzero(sizes < 3), "faces with fewer than three corners")
    if not len(positions):
        check_indices(indices, 0)
    triangles = polygons.triangulate(sizes, indices.clip(0, len(positions) - 1), positions)
    polygon = np.repeat(np.arange(len(sizes)), polygons.triangle_counts(sizes))
    faces = indices[triangles]
    kept = faces_in_range(builder, faces, len(positions), lambda n: f"{place}face {polygon[n]}")
    usable = usable_faces(builder, positions, faces[kept], lambda n: f"{place}vertex {n}")
    return triangles[kept][usable], polygon[kept][usable]
