"""Make solids that touch overlap, by enlarging the smaller a little.

Of two faces that coincide, a ray meets only one. It would then leave a glass and never enter the
liquid that was modelled to fit it.
"""

import dataclasses

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet
from rayfarm_core.cache import Cache

from .render_space import mesh_box, transform_boxes
from .shaders import ShaderTable
from .solids import MAX_GAP, MAX_PAIRWISE, area_vector
from .struct import Array

_GROWTH = 2.0**-12  # Well over a ray's offset from a surface, and under a pixel at 4K.


def _touches_larger(centers: Array, halves: Array, volumes: Array) -> Array:
    """For each box, test whether it touches or overlaps another that is no smaller."""
    pairs = ~np.eye(len(centers), dtype=bool) & (volumes[:, None] <= volumes)
    for center, half in zip(centers.T, halves.T, strict=True):
        pairs &= abs(center[:, None] - center) <= (half[:, None] + half) * (1 + 1e-6)
    return np.asarray(pairs.any(axis=1))


def _is_closed_mesh(solid: InstanceSet, cache: Cache) -> bool:
    total = area_vector(solid.mesh, cache)
    return bool(solid.mesh and deterministic_math.length(total[:3]) <= MAX_GAP * total[3])


def _enlarged(solid: InstanceSet, chosen: Array, cache: Cache) -> InstanceSet:
    """Scale the chosen instances about the center of their mesh's box."""
    growth = np.diag([*[1 + _GROWTH] * 3, 1])
    growth[:3, 3] = -_GROWTH * mesh_box(solid.mesh, cache)[0]
    grown = deterministic_math.matmul(solid.to_world, growth)
    return dataclasses.replace(
        solid, to_world=np.where(chosen[:, None, None], grown, solid.to_world)
    )


def overlap_touching_solids(
    instance_sets: list[InstanceSet], shaders: ShaderTable, cache: Cache
) -> list[InstanceSet]:
    """Enlarge each closed mesh of a solid whose box meets a larger solid's.

    A volume's invisible boundary always grows, since it often lies on a floor or a wall.
    """
    instance_sets = [
        _enlarged(each, np.ones(len(each.to_world), bool), cache)
        if each.shader.material.type == "invisible" and _is_closed_mesh(each, cache)
        else each
        for each in instance_sets
    ]
    solids = [each for each in instance_sets if shaders.solid_rows(shaders.index(each.shader))]
    counts = [len(each.to_world) for each in solids]
    if not 1 < sum(counts) <= MAX_PAIRWISE:
        return instance_sets
    boxes = np.repeat([mesh_box(each.mesh, cache) for each in solids], counts, axis=0)
    matrices = np.concatenate([each.to_world for each in solids])
    centers, halves = transform_boxes(matrices, boxes[:, 0], boxes[:, 1])
    touches = _touches_larger(centers, halves, halves[:, 0] * halves[:, 1] * halves[:, 2])
    enlarged = {
        each: _enlarged(each, chosen, cache)
        for each, chosen in zip(solids, np.split(touches, np.cumsum(counts)[:-1]), strict=True)
        if chosen.any() and _is_closed_mesh(each, cache)
    }
    return [enlarged.get(each, each) for each in instance_sets]
