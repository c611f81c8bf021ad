"""Decide what is flat and what is instanced, and build the two levels of trees."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet, World
from rayfarm_core.cache import Cache
from rayfarm_core.errors import InputError
from rayfarm_core.kernel.accel import layout
from rayfarm_core.kernel.math.memory import aligned_zeros
from rayfarm_core.scene.render import Accelerator

from .looks import LookTable
from .meshes import Part, Solid, join, sphere_face, tessellated_sphere
from .struct import Array, KernelStruct
from .trees import Tree, over_boxes
from .units import EXTENT_EXPONENT, Units, mesh_box, move_boxes

MOST_REPEATED = (
    4096  # Triangles that a mesh's copies may add to the flat geometry, which is faster.
)
MOST_FLAT = 200_000_000  # What an item's 28 bits can address.
MOST_LOOSE_SPHERES = 32
CLEARANCE = 2.0**-20  # Of an instance, as a share of its reach from the origin.
CACHED_BYTES = 1 << 19


class Geometry(NamedTuple):
    flat: Solid
    flat_placements: list[InstanceSet]  # In the order of their faces: those that glow come first.
    instances: Array
    instanced: list[InstanceSet]  # In the order of the instances from 1 on: spheres come first.


def drawable(world: World, looks: LookTable) -> list[InstanceSet]:
    """Give a mesh to the spheres whose light or holes the exact one cannot model."""

    def needs_mesh(placement: InstanceSet) -> bool:
        if looks.has_holes(placement.shader):
            return True
        if not looks.is_lamp(placement.shader):
            return False
        axes = placement.to_world[:, :3, :3]
        gram = deterministic_math.matmul(axes.transpose(0, 2, 1), axes)
        is_round = abs(gram / gram[:, :1, :1] - np.eye(3)).max() < 1e-6
        return (
            not is_round or looks.is_uneven(placement.shader) or placement.shader.emits_both_sides
        )

    return [
        dataclasses.replace(p, mesh=tessellated_sphere()) if not p.mesh and needs_mesh(p) else p
        for p in world.instance_sets
        if len(p.to_world) and (not p.mesh or len(p.mesh.faces))
    ]


def build_geometry(
    scene: KernelStruct,
    world: World,
    instance_sets: list[InstanceSet],
    looks: LookTable,
    units: Units,
    cache: Cache,
) -> Geometry:
    options = world.render.accelerator
    flat_placements, instanced = _sort(instance_sets, looks)
    parts = [
        Part(p.mesh, units.matrices(p.to_world), looks.row(p.shader), looks.has_holes(p.shader))
        for p in flat_placements
        if p.mesh
    ]
    count = sum(len(part.mesh.faces) * len(part.matrices) for part in parts)
    if count > MOST_FLAT:
        raise InputError(f"{count:,} triangles glow or are used once; the limit is {MOST_FLAT:,}")
    has_holes, is_exhaustive = any(part.has_holes for part in parts), options.type == "none"
    flat = join(parts, options, cache, world.sources, extent=2.0**EXTENT_EXPONENT)

    copies = [_describe(scene, flat, np.eye(4)[None], 0, has_holes)]
    copies[0][0]["clearance"] = 0
    for p in instanced:
        matrices, solid = units.matrices(p.to_world), sphere_face()
        if p.mesh:
            centring = np.eye(4)
            centring[:3, 3] = -mesh_box(p.mesh, cache)[0]
            centring[:3] *= np.ldexp(1, -np.frexp(mesh_box(p.mesh, cache)[1].max())[1])
            solid = join([Part(p.mesh, centring[None], 0)], options, cache, world.sources)
            matrices = deterministic_math.matmul(matrices, deterministic_math.inverse(centring))
        copies.append(
            _describe(scene, solid, matrices, looks.row(p.shader), looks.has_holes(p.shader))
        )
        if p.mesh and is_exhaustive:
            copies[-1][0]["root"] = layout.IS_NODE
    instances = aligned_zeros(sum(len(rows) for rows, *_ in copies), layout.INSTANCE)
    np.concatenate([rows for rows, *_ in copies], out=instances)
    instances["first_id"][1:] = instances["face_count"].astype(np.int64).cumsum()[:-1] % 2**32
    instances["root"][0] = flat.tree.root if flat.tree else layout.IS_NODE

    spheres = sum(len(p.to_world) for p in instanced if not p.mesh)
    loose_spheres = spheres if options == Accelerator() and spheres <= MOST_LOOSE_SPHERES else 0
    fields: dict[str, Any] = {"method": layout.EXHAUSTIVE if is_exhaustive else layout.NO_TREE}
    members = np.r_[0 : bool(flat.tree), 1 + loose_spheres : len(instances)].astype(int)
    if flat.tree and len(members) == 1 and not has_holes:
        fields = _tree_fields(flat.tree, layout.FLAT_TREE, 0)
    elif len(members) and not is_exhaustive:
        low, high = (np.concatenate([each[side] for each in copies]) for side in (1, 2))
        top = over_boxes(low[members], high[members], options)
        children = top.memory.view(layout.NODE)["children"]
        leaves = children & layout.IS_INSTANCE != 0
        children[leaves] = members[children[leaves] >> 3] * 8 + layout.IS_INSTANCE
        fields = _tree_fields(top, layout.INSTANCE_TREE, max(depth for *_, depth in copies))
    fields |= flat.loose
    fields |= {"instances": instances, "instance_count": len(instances)}
    fields |= {"loose_sphere_count": loose_spheres, "has_holes": instances["has_holes"].any()}
    scene.set(geometry=fields | {"is_large": scene.nbytes > CACHED_BYTES})
    return Geometry(flat, flat_placements, instances, instanced)


def _sort(
    instance_sets: Sequence[InstanceSet], looks: LookTable
) -> tuple[list[InstanceSet], list[InstanceSet]]:
    """Lamps are always flat, since each of their triangles is a light of its own anyway."""
    repeated: dict[str, int] = {}
    for p in instance_sets:
        if p.mesh and not looks.is_lamp(p.shader):
            size = len(p.mesh.faces)
            repeated[p.mesh.key] = repeated.get(p.mesh.key, -size) + size * (
                len(p.to_world) + p.moves
            )
    lamps, flat, spheres, instanced = [], [], [], []
    for p in instance_sets:
        if not p.mesh:
            spheres.append(p)
        elif looks.is_lamp(p.shader):
            lamps.append(p)
        elif repeated[p.mesh.key] > MOST_REPEATED:
            instanced.append(p)
        else:
            flat.append(p)
    return lamps + flat, spheres + instanced


def _describe(
    scene: KernelStruct, solid: Solid, matrices: Array, look: int, has_holes: int
) -> tuple[Array, Array, Array, int]:
    """Return the INSTANCE of each copy, the low and high corners of their boxes, and a depth."""
    rows, inverse = np.zeros(len(matrices), layout.INSTANCE), deterministic_math.inverse(matrices)
    rows["to_world"], rows["world_offset"] = (
        matrices[:, :3, :3].transpose(0, 2, 1),
        matrices[:, :3, 3],
    )
    rows["to_object"], rows["object_offset"] = (
        inverse[:, :3, :3].transpose(0, 2, 1),
        inverse[:, :3, 3],
    )
    rows["handedness"] = np.sign(deterministic_math.determinant(matrices))
    rows["look"], rows["face_count"], rows["has_holes"] = look, solid.face_count, bool(has_holes)
    rows["vertices"], rows["faces"] = scene.keep(solid.vertices), scene.keep(solid.faces)
    if solid.extras is not None:
        rows["extras"], rows["has_extras"] = scene.keep(solid.extras), True
    low, high, depth = -np.ones((1, 3)), np.ones((1, 3)), 0
    if tree := solid.tree:
        rows["tree"], rows["root"] = scene.keep(tree.memory), tree.root
        low, high, depth = tree.low, tree.high, tree.depth
    centers, halves = move_boxes(matrices[:, None], (high + low) / 2, (high - low) / 2)
    low, high = (centers - halves).min(axis=1), (centers + halves).max(axis=1)
    rows["clearance"] = np.maximum(-low, high).max(axis=1) * CLEARANCE
    stretch = deterministic_math.matmul(matrices[:, :3, :3].transpose(0, 2, 1), matrices[:, :3, :3])
    rows["radius"] = (
        np.sqrt(abs(stretch).sum(axis=2).max(axis=1)) + rows["clearance"]
    )  # Gershgorin.
    rows["is_stretched"] = abs(stretch / stretch[:, :1, :1] - np.eye(3)).max(axis=(1, 2)) > 1e-4
    margin = 2 * rows["clearance"][:, None]
    return rows, low - margin, high + margin, depth


def _tree_fields(tree: Tree, method: int, depth_below: int) -> dict[str, Any]:
    entries = (layout.BRANCHING - 1) * (tree.depth + depth_below) + 2 * layout.BRANCHING
    stack_size = 16 * (entries // 16 + 1 | 1)  # An odd number of cache lines, which share no sets.
    bounds = {"low": tree.low.min(axis=0), "high": tree.high.max(axis=0)}
    return {
        "method": method,
        "tree": tree.memory,
        "root": tree.root,
        "stack_size": stack_size,
    } | bounds
