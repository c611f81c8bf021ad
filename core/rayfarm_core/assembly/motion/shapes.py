"""The Motion of each set of instances: how it is displaced, and how its mesh deforms."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.hull import box_corners, mesh_stats
from rayfarm_core.assembly.motion.models import ModelMotion, max_steps_for, vertex_rows
from rayfarm_core.assembly.motion.shutter import MAX_STEPS, Shutter, offsets_of
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.shapes import SHAPE_TYPES, make_mesh
from rayfarm_core.assembly.world import Motion
from rayfarm_core.deterministic_math import Floats, matmul

AtOffset = Callable[[float], Floats]

_MAX_MATRICES = 4_000_000  # Of one set, summed over the steps, unless there are only two.
# How far a chord may lie from the true path: 5 degrees of an arc, at this share of its radius.
_TOLERANCE = 1e-3
_DEFORMATION_TOLERANCE = 2e-3


def _shape_at(shutter: Shutter, object_index: int, offset: float) -> Any:
    source = shutter.evaluated.objects[object_index]
    return shutter.value_at(source.item, source.path, offset)


def _shape_matrices(shutter: Shutter, instances: ObjectInstances, offset: float) -> Floats:
    indices = instances.object_indices.tolist()
    matrices, shape = shutter.matrices(indices, offset), SHAPE_TYPES[type(instances.source.item)]
    if not shape.to_object:
        return matrices
    return matmul(matrices, shape.to_object([_shape_at(shutter, i, offset) for i in indices]))


def _shape_vertices(shutter: Shutter, instances: ObjectInstances) -> AtOffset | None:
    """A quad or a box deforms when its own corners are keyed."""
    source = instances.source
    shape = SHAPE_TYPES[type(source.item)]
    if shape.to_object or not (tessellate := shape.tessellate) or not shutter.changes(source.path):
        return None
    index = instances.object_indices[0]
    return lambda offset: vertex_rows(make_mesh(tessellate(_shape_at(shutter, index, offset))))


def _displacements(
    shutter: Shutter, instances: ObjectInstances, matrices_at: AtOffset, max_steps: int
) -> Floats | None:
    matrices_at = functools.cache(matrices_at)
    hull = mesh_stats(instances, shutter.evaluated.assets).hull_points
    box = box_corners(hull)[[0, 3, 5, 6]]  # A tetrahedron, which fixes an affine map.
    corners = np.vstack([box.T, np.ones(len(box))])

    def corners_at(offset: float) -> Floats:
        return matmul(matrices_at(offset)[:, :3], corners)

    def tolerance(reach: Floats) -> Floats:
        radius = np.ptp(corners_at(0.0), axis=2).max(axis=1) / 2
        return _TOLERANCE * (radius + reach.max(axis=(1, 2)) / 2)[:, None, None]

    max_steps = min(max_steps, _MAX_MATRICES // len(instances.to_world))
    if not (steps := shutter.count_steps(instances.label, corners_at, tolerance, max_steps)):
        return None
    poses = np.array([matrices_at(offset) for offset in offsets_of(steps)])
    displacements = matmul(poses, deterministic_math.inverse(matrices_at(0.0)))
    displacements[steps // 2] = np.eye(4)
    return displacements


def _deformation(
    shutter: Shutter, instances: ObjectInstances, rows_at: AtOffset, max_steps: int
) -> tuple[Any, Any]:
    """Return Motion's `vertex_offsets` and `normals`."""
    assert instances.mesh
    own = rows_at(0.0)[:, :3]

    @functools.cache
    def changes_at(offset: float) -> Any:
        rows = rows_at(offset)
        return np.hstack([rows[:, :3] - own, rows[:, 3:]], dtype=np.float32)

    radius = np.ptp(own, axis=0).max() / 2
    steps = shutter.count_steps(
        instances.label,
        lambda offset: changes_at(offset)[:, :3],
        lambda reach: _DEFORMATION_TOLERANCE * (radius + reach.max() / 2),
        min(max_steps, max_steps_for(len(instances.mesh.faces))),
    )
    if not steps:
        return None, None
    changes = np.array([changes_at(offset) for offset in offsets_of(steps)])
    return changes[..., :3], None if instances.mesh.normals is None else changes[..., 3:]


def shape_motion(
    shutter: Shutter, instances: ObjectInstances, model: ModelMotion | None, turn: AtOffset | None
) -> Motion | None:
    """Sample the motion of some instances. `turn` gives the turntable's matrix, if they spin."""
    rows_at: AtOffset | None = None
    if model:
        is_moved, max_steps = model.is_moved or model.changes, model.max_steps
        if instances.mesh and model.may_deform(instances.part):
            rows_at = functools.partial(
                model.part_vertices, instances.part, own=vertex_rows(instances.mesh)
            )
    else:
        is_moved, max_steps = any(map(shutter.moves, instances.object_indices)), MAX_STEPS
        rows_at = _shape_vertices(shutter, instances)

    def matrices_at(offset: float) -> Floats:
        if not is_moved:
            matrices = instances.to_world
        elif model:
            part = model.part_matrices(instances.part, offset)
            copies = model.copies_of(instances.object_indices, offset)
            matrices = matmul(copies[:, None], part).reshape(-1, 4, 4)
        else:
            matrices = _shape_matrices(shutter, instances, offset)
        return matmul(turn(offset), matrices) if turn else matrices

    displacements = None
    if is_moved or turn:
        displacements = _displacements(shutter, instances, matrices_at, max_steps)
    offsets, normals = (
        _deformation(shutter, instances, rows_at, max_steps) if rows_at else (None, None)
    )
    if displacements is None and offsets is None:
        return None
    return Motion(displacements, offsets, normals)
