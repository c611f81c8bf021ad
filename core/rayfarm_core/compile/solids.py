"""The table of transmissive solids, their ranks where they overlap, and those round the camera."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet, World
from rayfarm_core.cache import Cache
from rayfarm_core.errors import InputError
from rayfarm_core.geometry.normals import area_vectors
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.bsdfs.interface import BSDFProperties
from rayfarm_core.kernel.integrators.medium import SOLID_INDEX_BITS
from rayfarm_core.kernel.textures.shader import MAX_NESTED_SOLIDS, SOLID
from rayfarm_core.resources import Mesh

from .render_space import mesh_box, transform_boxes
from .shaders import ShaderTable
from .struct import Array, KernelStruct

_MAX_SOLIDS = (1 << SOLID_INDEX_BITS) - 1
_MAX_RANK = (1 << 31 - SOLID_INDEX_BITS) - 1
MAX_PAIRWISE = 2000  # With more instances of solids than this, some are taken to overlap.
MAX_GAP = 0.02  # The share of its area that a surface may lack and still count as closed.
# The direction in which crossings are counted. Modelled edges are unlikely to lie along it.
_PROBE = np.array([0.3713, 0.5571, 0.7428])


def _solid_key(properties: BSDFProperties) -> tuple[float, ...]:
    absorption = np.broadcast_to(properties.absorption, 3).tolist()
    return *absorption, float(properties.ior), float(properties.dispersion), properties.priority


def number_solids(
    instance_sets: Sequence[InstanceSet], shaders: ShaderTable, scale: float
) -> Array:
    """Return the SOLIDs, after the vacuum, and give each shader the index of its own.

    Shaders with the same interior share one, so a frosted part and a clear part bound one solid.
    So do the sides of a mix, since a ray may enter by one and leave by the other.
    """
    indices: dict[tuple[float, ...], int] = {(0, 0, 0, 1, 0, -math.inf): 0}
    for row in dict.fromkeys(shaders.index(each.shader) for each in instance_sets):
        if rows := shaders.solid_rows(row):
            key = _solid_key(shaders.properties[rows[0]])
            shaders.table["solid"][[row, *rows]] = indices.setdefault(key, len(indices))
    keys, solids = np.array(list(indices)), aligned_zeros(len(indices), SOLID)
    solids["absorption"] = np.minimum(keys[:, :3] / scale, 1e30)
    solids["ior"], solids["dispersion"] = keys[:, 3], keys[:, 4]
    return solids


def area_vector(mesh: Mesh | None, cache: Cache) -> Array:
    """Return the sum of a mesh's area vectors, which is 0 if it is closed, and then its area."""

    def measure(mesh: Mesh) -> Array:
        vectors = area_vectors(mesh.positions.astype(float), mesh.faces)
        return np.array(
            [math.fsum(part) for part in (*vectors.T, deterministic_math.length(vectors))]
        )

    if mesh is None:
        return np.array([0, 0, 0, 4 * math.pi])
    return cache.get(("area vector", mesh.key), lambda: measure(mesh), lambda _: 200)


def _open_solids(sets: Sequence[InstanceSet], indices: Sequence[int], cache: Cache) -> set[int]:
    """Find the SOLIDs whose surfaces, all taken together, enclose no volume."""
    totals = {index: np.zeros(4) for index in indices}
    for each, index in zip(sets, indices, strict=True):
        *vector, area = area_vector(each.mesh, cache)
        linear = each.to_world[:, :3, :3]
        normal_matrices = deterministic_math.inverse(linear).transpose(0, 2, 1)
        cofactors = normal_matrices * abs(deterministic_math.determinant(linear))[:, None, None]
        moved = deterministic_math.dot(cofactors, np.array(vector))
        totals[index] += [
            *map(math.fsum, moved.T),
            area * math.fsum(abs(cofactors).max(axis=(1, 2))),
        ]
    return {
        i
        for i, total in totals.items()
        if deterministic_math.length(total[:3]) > MAX_GAP * total[3]
    }


def _are_nested(centers: Array, halves: Array, indices: Array, is_open: Array) -> bool:
    """Test whether any closed solid's box overlaps another's. Boxes that only touch do not count.

    Open surfaces of different solids that overlap are the interfaces of one object, such as a glass
    of water modelled as three sheets. Their indices are relative already, so they are not nested.
    """
    if len(centers) > MAX_PAIRWISE:
        return not is_open.all()
    overlaps = ~np.eye(len(centers), dtype=bool)
    for center, half in zip(centers.T, halves.T, strict=True):
        overlaps &= abs(center[:, None] - center) < (half[:, None] + half) * (1 - 1e-6)
    both_open = is_open[:, None] & is_open
    if (overlaps & both_open & (indices[:, None] != indices)).any():
        return False
    return bool((overlaps & ~both_open).any())


def _net_exits(mesh: Mesh, point: Array) -> tuple[int, int]:
    """Count the exits less the entries of the two rays from a point along ±_PROBE."""
    a, b, c = mesh.positions[mesh.faces.T].astype(float) - point
    cross, dot = deterministic_math.cross, deterministic_math.dot
    edges = np.array([dot(cross(p, q), _PROBE) for p, q in ((a, b), (b, c), (c, a))])
    facing = (edges > 0).all(axis=0).astype(int) - (edges < 0).all(axis=0)
    sides = np.sign(dot(cross(a, b), c)).astype(int)  # Positive where the point is behind a face.
    return int(sides[facing == sides].sum()), int(sides[facing == -sides].sum())


def _contains(mesh: Mesh | None, to_world: Array, point: Array) -> bool:
    inverse = deterministic_math.inverse(to_world)
    local = deterministic_math.dot(inverse[:3, :3], point) + inverse[:3, 3]
    if mesh is None:
        return bool(deterministic_math.length(local) < 1)
    return min(_net_exits(mesh, local)) > 0


def _ray_origins(world: World) -> Array:
    """Points that span where the camera's rays start."""
    camera, render = world.camera, world.render
    if not (camera.orthographic or camera.near):
        return camera.to_world[None, :3, 3]
    size = 1 if camera.orthographic else camera.near
    local = [
        ((x - camera.cx) / camera.fx * size, (camera.cy - y) / camera.fy * size, -camera.near)
        for x in (0, render.width)
        for y in (0, render.height)
    ]
    return (
        deterministic_math.matmul(np.array(local), camera.to_world[:3, :3].T)
        + camera.to_world[:3, 3]
    )


class SolidLayout(NamedTuple):
    ranks: dict[InstanceSet, int]
    around_camera: list[int]  # Entries of a path's list of solids, in falling order.
    are_nested: bool


def rank_solids(
    sets: Sequence[InstanceSet], shaders: ShaderTable, cache: Cache
) -> dict[InstanceSet, int]:
    """Rank by priority. Among equals the smaller wins, as ice does over a drink."""
    order = []
    for each in sets:
        half, rows = mesh_box(each.mesh, cache)[1], shaders.solid_rows(shaders.index(each.shader))
        volume = abs(deterministic_math.determinant(each.to_world)).max() * math.prod(half)
        priority = shaders.properties[rows[0]].priority if rows else 0
        order.append((priority, -float(np.float32(volume))))  # Rounded, so rotation cannot reorder.
    levels = sorted(set(order))
    steps = {
        key: 1 + n * min(len(levels), _MAX_RANK - 1) // len(levels) for n, key in enumerate(levels)
    }
    return {each: steps[key] for each, key in zip(sets, order, strict=True)}


def copies_round_camera(world: World, solid: InstanceSet, cache: Cache) -> int:
    """Count the instances that all the camera's rays start in."""
    origins = _ray_origins(world)
    centers, halves = transform_boxes(solid.to_world, *mesh_box(solid.mesh, cache))
    near = (abs(origins[:, None] - centers) < halves).all(axis=(0, 2))
    return sum(
        all(_contains(solid.mesh, to_world, origin) for origin in origins)
        for to_world in (solid.to_world[near] if solid.shader.visible.camera else ())
    )


def lay_out_solids(
    world: World, instance_sets: Sequence[InstanceSet], shaders: ShaderTable, cache: Cache
) -> SolidLayout:
    sets = [each for each in instance_sets if shaders.solid_rows(shaders.index(each.shader))]
    if not sets:
        return SolidLayout({}, [], False)
    ranks = rank_solids(sets, shaders, cache)
    indices = [int(shaders.table["solid"][shaders.index(each.shader)]) for each in sets]
    entries = [
        ranks[each] << SOLID_INDEX_BITS | index
        for each, index in zip(sets, indices, strict=True)
        for _ in range(copies_round_camera(world, each, cache))
    ]
    boxes = [transform_boxes(each.to_world, *mesh_box(each.mesh, cache)) for each in sets]
    centers, halves = (np.concatenate(part) for part in zip(*boxes, strict=True))
    of_instances = np.repeat(indices, [len(each.to_world) for each in sets])
    is_open = np.isin(of_instances, list(_open_solids(sets, indices, cache)))
    are_nested = _are_nested(centers, halves, of_instances, is_open)
    return SolidLayout(ranks, sorted(entries, reverse=True), are_nested)


def store_solids(scene: KernelStruct, solids: Array, layout: SolidLayout) -> None:
    """Turn on the list of nested solids, if the scene needs it."""
    if not (layout.are_nested or layout.around_camera or solids["dispersion"].any()):
        return
    if len(solids) - 1 > _MAX_SOLIDS:
        count = f"{len(solids) - 1:,} transmissive solids have different interiors"
        raise InputError(f"{count}; where any overlap or disperse, the limit is {_MAX_SOLIDS:,}")
    around_camera = [*layout.around_camera, *[0] * MAX_NESTED_SOLIDS][:MAX_NESTED_SOLIDS]
    scene.set(solids=solids, camera_solids=around_camera, has_nested_solids=True, has_media=True)
