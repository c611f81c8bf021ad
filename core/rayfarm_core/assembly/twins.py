"""Separates twin faces, which are stored back to back, so that rays can skip their backs.

Otherwise the two sides lie at the same distance, and each ray meets one of them at random.
"""

import dataclasses
import hashlib
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.cache import Cache
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import transform_points
from rayfarm_core.geometry.twins import has_twin
from rayfarm_core.resources import Mesh

_GRID_CELLS = 2**16  # Across a shape. Vertices in one cell coincide, in spite of rounding errors.
_GRID_OFFSET = 0.318  # Keeps round numbers away from the borders between cells.
_MAX_TRANSFORMED_FACES = 2_000_000


class _Shape(NamedTuple):
    mesh: Mesh
    matrices: Floats  # (instances, 4, 4)


class TwinMask(NamedTuple):
    faces: np.ndarray
    key: str  # Equal keys mean equal masks.


class _Group(NamedTuple):
    """Shapes that may hold each other's twins."""

    members: list[int]
    box: Floats | None  # The (2, 3) box that they share. None if they share their transforms.


def find_twins(
    given: Sequence[tuple[Mesh | None, Floats]], cache: Cache, sources: Iterable[str]
) -> list[TwinMask | None]:
    """Mark the faces of each mesh whose twin is in any of them. Each comes with its matrices."""
    rows = [row for row, (mesh, _) in enumerate(given) if mesh]
    shapes = [_Shape(mesh, matrices) for mesh, matrices in given if mesh]
    if not shapes:
        return [None] * len(given)
    groups: dict[Hashable, list[_Group]] = {}  # Those with one key have the same twins.
    for group in _groups(shapes, cache, sources):
        members = [shapes[index] for index in group.members]
        placement = b"" if group.box is None else b"".join(m.matrices.tobytes() for m in members)
        groups.setdefault((placement, *(m.mesh.key for m in members)), []).append(group)
    digest = hashlib.sha256(repr(list(groups)).encode()).hexdigest()
    found = cache.get(
        ("twins", digest),
        lambda: _search(shapes, [alike[0] for alike in groups.values()]),
        lambda masks: sum(100 + (m.nbytes if m is not None else 0) for ms in masks for m in ms),
        sources,
    )
    masks: dict[int, np.ndarray] = {}
    for alike, group_masks in zip(groups.values(), found, strict=True):
        for group in alike:
            for index, mask in zip(group.members, group_masks, strict=True):
                if mask is not None:
                    masks[rows[index]] = mask | masks.get(rows[index], False)
    return [
        TwinMask(masks[index], hashlib.sha256(masks[index].tobytes()).hexdigest()[:16])
        if index in masks
        else None
        for index in range(len(given))
    ]


def split_twins(mesh: Mesh, mask: TwinMask) -> tuple[Mesh | None, Mesh]:
    """Return a mesh of the single faces, if there are any, and one of the twin faces."""
    if mask.faces.all():
        return None, mesh
    single, twins = (
        dataclasses.replace(mesh, key=f"{mesh.key}:{name}:{mask.key}", faces=mesh.faces[chosen])
        for name, chosen in (("single", ~mask.faces), ("twins", mask.faces))
    )
    return single, twins


def _groups(shapes: Sequence[_Shape], cache: Cache, sources: Iterable[str]) -> list[_Group]:
    """Group the shapes that have equal transforms, and those that fill the same box without."""
    by_transform: dict[bytes, list[int]] = {}
    for index, shape in enumerate(shapes):
        by_transform.setdefault(shape.matrices.tobytes(), []).append(index)
    groups = [_Group(members, None) for members in by_transform.values()]
    single = [index for index, shape in enumerate(shapes) if len(shape.matrices) == 1]
    if len(groups) == 1 or len(single) < 2:
        return groups
    matrices = np.concatenate([shapes[index].matrices for index in single])
    local = np.array([_box(shapes[index].mesh, cache, sources) for index in single])
    centers = deterministic_math.dot(matrices[:, :3, :3], local.mean(axis=1)[:, None])
    halves = deterministic_math.dot(abs(matrices[:, :3, :3]), np.diff(local, axis=1) / 2)
    boxes = (centers + matrices[:, :3, 3])[:, None] + halves[:, None] * [[-1], [1]]
    exponents = np.frexp(halves.max(axis=1) * (1 + _GRID_OFFSET))[1]
    cells = np.floor(np.ldexp(boxes, 10 - exponents[:, None, None]) + _GRID_OFFSET)
    by_box: dict[tuple[float, ...], list[int]] = {}
    for row, key in enumerate(np.column_stack([exponents, cells.reshape(-1, 6)]).tolist()):
        by_box.setdefault(tuple(key), []).append(row)
    budget = _MAX_TRANSFORMED_FACES
    for rows in by_box.values():
        if len(rows) > 1 and (matrices[rows] != matrices[rows[0]]).any():
            members = [single[row] for row in rows]
            budget -= sum(len(shapes[index].mesh.faces) for index in members)
            if budget >= 0:
                groups.append(_Group(members, boxes[rows[0]]))
    return groups


def _box(mesh: Mesh, cache: Cache, sources: Iterable[str]) -> Floats:
    def measure() -> Floats:
        return np.array([(axis.min(), axis.max()) for axis in mesh.positions.T], np.float64).T

    return cache.get(("vertex box", mesh.key), measure, lambda _: 300, sources)


def _search(shapes: Sequence[_Shape], groups: list[_Group]) -> list[list[np.ndarray | None]]:
    """Return a mask, or None, for each member of each group. All groups are searched at once."""
    positions, faces, numbers = [], [], []
    first_vertex = 0
    for number, group in enumerate(groups):
        for mesh, matrices in (shapes[index] for index in group.members):
            points, corners = mesh.positions, mesh.faces
            if group.box is not None:
                cell = (float(np.ptp(group.box, axis=0).max()) or math.inf) / _GRID_CELLS
                moved = transform_points(matrices[0], points) - group.box[0]
                points = np.floor(moved / cell + _GRID_OFFSET)
                if deterministic_math.determinant(matrices[0]) < 0:
                    corners = corners[:, ::-1]
            positions.append(points)
            faces.append(corners + first_vertex if first_vertex else corners)
            numbers.append(number)
            first_vertex += len(points)
    salts = np.repeat(numbers, [len(points) for points in positions])
    twins = has_twin(np.concatenate(positions), np.concatenate(faces), salts)
    masks = iter(np.split(twins, np.cumsum([len(corners) for corners in faces[:-1]], dtype=int)))
    return [
        [mask.copy() if (mask := next(masks)).any() else None for _ in group.members]
        for group in groups
    ]
