"""Gives each shape the medium inside it, and places that medium's grid."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.world import Interior, Shader
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import to_unit_cube
from rayfarm_core.scene import DensityGrid, Visibility


def with_interiors(
    instance_sets: Sequence[ObjectInstances], object_matrices: Floats
) -> list[ObjectInstances]:
    """Put each `interior` in its shapes' shaders. An object with a grid gets shaders of its own."""
    done, by_object = [], dict[int, list[ObjectInstances]]()
    shaders: dict[tuple[object, ...], Shader] = {}
    for each in instance_sets:
        if (medium := each.source.inherited.interior) is None:
            done.append(each)
        elif isinstance(medium.density, DensityGrid):
            for index, own in _split_by_object(each):
                by_object.setdefault(index, []).append(own)
        else:
            shader = shaders.setdefault((each.shader, medium), _bounding(each, None, None))
            done.append(replace(each, shader=shader))
    for index, parts in by_object.items():
        done += _with_grid(parts, index, object_matrices[index])
    return done


def _split_by_object(each: ObjectInstances) -> Iterator[tuple[int, ObjectInstances]]:
    indices = each.object_indices
    for rows in np.split(np.arange(len(indices)), np.flatnonzero(np.diff(indices)) + 1):
        to_object = None if each.to_object is None else each.to_object[rows]
        own = replace(
            each, to_world=each.to_world[rows], object_indices=indices[rows], to_object=to_object
        )
        yield int(indices[rows[0]]), own


def _with_grid(
    parts: Sequence[ObjectInstances], index: int, object_matrix: Floats
) -> list[ObjectInstances]:
    inverse = deterministic_math.inverse(object_matrix)
    to_object = [deterministic_math.matmul(inverse, part.to_world) for part in parts]
    corners = np.concatenate([_box(*each) for each in zip(parts, to_object, strict=True)])
    to_grid = to_unit_cube(corners.min(axis=0), corners.max(axis=0))
    return [
        replace(part, shader=_bounding(part, index, deterministic_math.matmul(to_grid, own[0])))
        for part, own in zip(parts, to_object, strict=True)
    ]


def _box(part: ObjectInstances, matrices: Floats) -> Floats:
    """Return two opposite corners of the box around each instance."""
    corners = []
    for matrix in matrices:
        if part.mesh is None:
            half = deterministic_math.length(matrix[:3, :3])
            low, high = -half, half
        else:
            points = deterministic_math.matmul(part.mesh.positions.astype(float), matrix[:3, :3].T)
            low, high = points.min(axis=0), points.max(axis=0)
        corners += [low + matrix[:3, 3], high + matrix[:3, 3]]
    return np.array(corners)


def _bounding(each: ObjectInstances, owner: int | None, to_grid: Floats | None) -> Shader:
    """Return the shader with its interior. A ray that enters must meet the way out too."""
    shader, medium = each.shader, each.source.inherited.interior
    assert medium is not None
    interior = Interior(medium, shader.visible.shadow, owner, to_grid)
    if shader.material.type == "invisible":
        shader = replace(shader, visible=Visibility(camera=shader.visible.camera))
    culling = "none" if shader.culling == "camera" else shader.culling
    return replace(shader, interior=interior, culling=culling)
