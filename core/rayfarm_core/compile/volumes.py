"""The table of volumes, their ranks where they overlap, and those round the camera."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet, Interior, World
from rayfarm_core.cache import Cache
from rayfarm_core.errors import InputError
from rayfarm_core.geometry.transforms import to_unit_cube
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.textures.shader import INVISIBLE, MAX_NESTED_SOLIDS, SUBSURFACE
from rayfarm_core.kernel.volumes.layout import (
    ATMOSPHERE,
    CASTS_SHADOW,
    GRID,
    HOMOGENEOUS,
    VACUUM,
    VOLUME,
    VOLUME_INDEX_BITS,
    VOLUME_MOTION,
)
from rayfarm_core.scene import DensityGrid
from rayfarm_core.scene.limits import MAX_GRID_DEPTH, MAX_VOLUMES

from .light_groups import light_group_flags
from .majorants import GridPool
from .motion import matrix_keys, swept_boxes, transform_keys
from .render_space import RenderSpace, mesh_box, transform_boxes
from .shaders import ShaderTable
from .solids import copies_round_camera, rank_solids
from .struct import Array, KernelStruct

_MAX_COEFFICIENT = 1e12  # In render space, so that products of them fit a float32.
_MIN_EMISSIVE_DEPTH = 16  # Collisions across a grid at its greatest density, to find its emission.
_MARGIN = 1e-3  # Of a homogeneous volume's box, so that only its own surface bounds it.


class VolumeLayout(NamedTuple):
    entries: dict[InstanceSet, int]  # What a ray that enters each adds to its volume stack.
    rows: list[list[InstanceSet]]  # The shapes that bound each volume, from the third row on.


def _key(interior: Interior, light_group: str | None) -> Hashable:
    glowing_group = light_group if any(interior.medium.emission) else None
    return interior.medium, interior.casts_shadow, interior.owner, glowing_group


def lay_out_volumes(
    world: World, instance_sets: Sequence[InstanceSet], shaders: ShaderTable, cache: Cache
) -> VolumeLayout:
    """Rank volumes among the solids, which keep the medium around them out."""
    by_key: dict[Hashable, list[InstanceSet]] = {}
    for each in instance_sets:
        if each.shader.interior:
            by_key.setdefault(_key(each.shader.interior, each.shader.light_group), []).append(each)
    if not (by_key or world.atmosphere):
        return VolumeLayout({}, [])
    if (count := len(by_key)) > MAX_VOLUMES:
        raise InputError(f"{count:,} objects have different media; the limit is {MAX_VOLUMES:,}")
    rows = {each: row for row, sets in enumerate(by_key.values(), VACUUM + 1) for each in sets}
    sets = [s for s in instance_sets if s in rows or shaders.solid_rows(shaders.index(s.shader))]
    ranks = rank_solids(sets, shaders, cache)
    entries = {each: ranks[each] << VOLUME_INDEX_BITS | rows.get(each, VACUUM) for each in sets}
    return VolumeLayout(entries, list(by_key.values()))


def store_volumes(
    scene: KernelStruct,
    world: World,
    layout: VolumeLayout,
    shaders: ShaderTable,
    space: RenderSpace,
    cache: Cache,
) -> bool:
    """Turn on volumes, if the scene has any. Return whether one emits."""
    if not (layout.rows or world.atmosphere or shaders.any_has(INVISIBLE)):
        return False
    table, grids = aligned_zeros(VACUUM + 1 + len(layout.rows), VOLUME), GridPool(cache)
    table["resolution"] = table["cells"] = table["collision_rate"] = 1
    if world.atmosphere and world.atmosphere.to_grid is not None:
        to_box = deterministic_math.matmul(world.atmosphere.to_grid, _to_world(space))
        _pack(table[ATMOSPHERE], world.atmosphere, to_box, world, space, grids)
    for row, sets in zip(table[VACUUM + 1 :], layout.rows, strict=True):
        interior = sets[0].shader.interior
        assert interior
        _pack(row, interior, _to_box(sets, interior, space, cache), world, space, grids)
        if row["emission"].any():
            row["flags"] |= light_group_flags(world, sets[0].shader.light_group)
    around = [
        entry
        for each, entry in layout.entries.items()
        for _ in range(copies_round_camera(world, each, cache))
    ]
    around = [*sorted(around, reverse=True), *[0] * MAX_NESTED_SOLIDS][:MAX_NESTED_SOLIDS]
    scene.set(volumes={"table": table, "voxels": grids.voxels(), "majorants": grids.majorants()})
    scene.set(volumes=_grid_motions(layout, space))
    scene.set(camera_volumes=around, has_volumes=True, has_media=True)
    return bool(table["emission"].any())


def store_subsurface(
    scene: KernelStruct,
    instance_sets: Sequence[InstanceSet],
    shaders: ShaderTable,
    space: RenderSpace,
    cache: Cache,
) -> None:
    """Turn on random walks. One that strays further than any object is wide has left its mesh."""
    sizes = [
        deterministic_math.length(transform_boxes(each.to_world, *mesh_box(each.mesh, cache))[1])
        for each in instance_sets
        if shaders.has(each.shader, SUBSURFACE)
    ]
    if sizes:
        reach = 2 * space.scale * max(size.max() for size in sizes)
        scene.set(has_subsurface=True, subsurface_reach_squared=reach * reach)
        scene.set(white_parameters=np.ones(shaders.parameter_words_read, np.float32))


def _to_world(space: RenderSpace) -> Array:
    return deterministic_math.inverse(space.matrices(np.eye(4)))


def _grid_motions(layout: VolumeLayout, space: RenderSpace) -> dict[str, Array]:
    """Return the fields of VOLUMES by which a grid follows its object within the shutter."""
    motions, keys = np.zeros(VACUUM + 1 + len(layout.rows), VOLUME_MOTION), list[Array]()
    for row, (shape, *_) in enumerate(layout.rows, VACUUM + 1):
        if shape.motion and (interior := shape.shader.interior) and interior.to_grid is not None:
            with np.errstate(all="ignore"):
                to_mesh = deterministic_math.inverse(space.matrices(matrix_keys(shape)[:, 0]))
            motions[row] = sum(map(len, keys)), len(to_mesh) - 1
            keys.append(deterministic_math.matmul(interior.to_grid, to_mesh))
    return {"motions": motions, "keys": transform_keys(keys)}


def _to_box(
    sets: Sequence[InstanceSet], interior: Interior, space: RenderSpace, cache: Cache
) -> Array:
    if interior.to_grid is not None:
        to_mesh = deterministic_math.inverse(space.matrices(sets[0].to_world[0]))
        return deterministic_math.matmul(interior.to_grid, to_mesh)
    boxes = [swept_boxes(each, space, cache) for each in sets]
    centers, halves = (np.concatenate(part) for part in zip(*boxes, strict=True))
    low, high = (centers - halves).min(axis=0), (centers + halves).max(axis=0)
    margin = (high - low).max() * _MARGIN
    return to_unit_cube(low - margin, high + margin)


def _pack(
    row: Array, interior: Interior, to_box: Array, world: World, space: RenderSpace, grids: GridPool
) -> None:
    medium = interior.medium
    row["to_box"], row["box_offset"] = to_box[:3, :3].T, to_box[:3, 3]
    colors = np.array([medium.absorption, medium.scattering, medium.emission]) / space.scale
    if not isinstance(medium.density, DensityGrid):
        colors *= medium.density
    colors *= _MAX_COEFFICIENT / max(colors.max(), _MAX_COEFFICIENT)
    if not colors.any():
        return
    row["extinction"], row["scattering"], row["emission"] = (
        colors[0] + colors[1],
        colors[1],
        colors[2],
    )
    row["anisotropy"] = np.clip(medium.anisotropy, -0.999, 0.999)
    row["flags"] = HOMOGENEOUS | CASTS_SHADOW * interior.casts_shadow
    if not isinstance(medium.density, DensityGrid):
        return
    grid = world.grids[medium.density.file]
    sides = deterministic_math.length(deterministic_math.inverse(to_box)[:3, :3].T)
    depth_per_rate = math.sqrt(math.fsum(sides * sides)) * (grid.peak or 1)
    rate = float(row["extinction"].max())
    if rate * depth_per_rate > MAX_GRID_DEPTH:
        raise InputError(
            f"{medium.density.file}: the medium is {rate * depth_per_rate:.3g} mean free paths"
            f" across at its greatest density, past the limit of {MAX_GRID_DEPTH:,.0f}; lower its"
            " `scattering` and `absorption`"
        )
    rate = max(rate, _MIN_EMISSIVE_DEPTH / depth_per_rate * colors[2].any())
    row["flags"], row["collision_rate"] = GRID | CASTS_SHADOW * interior.casts_shadow, rate
    for name, value in grids.add(grid, rate * math.fsum(sides) / 3, world.sources).items():
        row[name] = value
