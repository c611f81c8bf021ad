"""Decide what is baked and what is instanced, and build the two levels of the BVH."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet, World
from rayfarm_core.cache import Cache
from rayfarm_core.errors import InputError
from rayfarm_core.kernel.accel.layout import (
    BVH_WIDTH,
    IS_INSTANCE,
    IS_NODE,
    NO_BVH,
    NODE,
    SINGLE_LEVEL,
    TWO_LEVEL,
)
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.shapes.layout import INSTANCE
from rayfarm_core.scene.render import Accelerator

from .bvh import BVH, bvh_over_boxes
from .instances import InstanceRows, list_objects, make_instances
from .meshes import CompiledMesh, MeshCopies, merge_meshes, sphere_face, tessellated_sphere
from .motion import MovingInstances, add_motion, describe_moving, matrix_keys
from .render_space import EXTENT_EXPONENT, RenderSpace, mesh_box
from .shaders import ShaderTable
from .struct import Array, KernelStruct
from .visibility import is_same_on_both_faces

MAX_REPEATED_TRIANGLES = (
    4096  # That a mesh's copies may add to the baked geometry, which is faster.
)
MAX_BAKED_TRIANGLES = 200_000_000  # What a node reference's 28 bits can address.
_MAX_UNINDEXED_SPHERES = 32
_CACHE_BYTES = 1 << 19


class Geometry(NamedTuple):
    baked: CompiledMesh
    baked_sets: list[InstanceSet]  # In the order of their faces: the emissive ones come first.
    instances: Array
    instanced_sets: list[InstanceSet]  # In the order of the instances from 1 on: spheres first.
    moving: dict[InstanceSet, MovingInstances]  # The last of those.

    def moving_sets(self) -> Iterator[tuple[InstanceSet, MovingInstances, Array]]:
        """Yield each set that moves, with the numbers of its instances."""
        first = len(self.instances) - sum(len(each.to_world) for each in self.moving)
        for each, instances in self.moving.items():
            yield each, instances, np.arange(first, first := first + len(each.to_world))


def tessellate_spheres(world: World, shaders: ShaderTable) -> list[InstanceSet]:
    """List what is drawn. A sphere becomes a mesh if the hit filter or its light needs faces."""

    def needs_mesh(spheres: InstanceSet) -> bool:
        shader = spheres.shader
        if shaders.is_alpha_tested(shader) or not is_same_on_both_faces(
            shaders.filtered_rays(shader)
        ):
            return True
        if not shaders.is_light(shader):
            return False
        axes = spheres.to_world[:, :3, :3]
        gram = deterministic_math.matmul(axes.transpose(0, 2, 1), axes)
        is_round = abs(gram / gram[:, :1, :1] - np.eye(3)).max() < 1e-6
        return not is_round or shaders.emission_varies(shader) or shader.emits_both_sides

    return [
        each
        if each.mesh or not needs_mesh(each)
        else dataclasses.replace(each, mesh=tessellated_sphere())
        for each in world.instance_sets
        if len(each.to_world) and (not each.mesh or len(each.mesh.faces))
    ]


def build_geometry(
    scene: KernelStruct,
    world: World,
    instance_sets: list[InstanceSet],
    shaders: ShaderTable,
    space: RenderSpace,
    object_fields: Mapping[str, Mapping[InstanceSet, int]],
    cache: Cache,
) -> Geometry:
    options = world.render.accelerator
    baked_sets, instanced_sets = _partition(instance_sets, shaders)
    baked, filtered_rays = _bake(world, baked_sets, shaders, space, cache)
    groups = [make_instances(scene, baked, np.eye(4)[None], 0, filtered_rays)]
    groups[0].rows["ray_offset"] = 0
    to_shape, moving = [], {}
    for each in instanced_sets:
        mesh, to_mesh = _normalized_mesh(world, each, cache)
        to_shape.append(deterministic_math.inverse(to_mesh))
        keys = space.matrices(matrix_keys(each))
        if each.mesh:
            keys = deterministic_math.matmul(keys, to_shape[-1])
        shader, filtered_rays = shaders.index(each.shader), shaders.filtered_rays(each.shader)
        groups.append(make_instances(scene, mesh, keys[len(keys) // 2], shader, filtered_rays))
        if each.motion:
            moving[each] = add_motion(scene, world, each, groups[-1], (mesh, to_mesh), keys, cache)
        if each.mesh and not mesh.bvh:
            groups[-1].rows["root"] = IS_NODE  # Anything but SPHERE_ROOT.
    instances = aligned_zeros(sum(len(group.rows) for group in groups), INSTANCE)
    np.concatenate([group.rows for group in groups], out=instances)
    face_counts = instances["face_count"].astype(np.int64)
    instances["first_primitive"][1:] = face_counts.cumsum()[:-1] % 2**32
    instances["root"][0] = baked.bvh.root if baked.bvh else IS_NODE

    spheres = sum(len(each.to_world) for each in instanced_sets if not (each.mesh or each.motion))
    are_filtered = instances["filtered_rays"][1 : 1 + spheres].any()
    if options != Accelerator() or spheres > _MAX_UNINDEXED_SPHERES or are_filtered:
        spheres = 0
    if options.type != "none":
        scene.set(geometry=_top_level(baked, groups[: len(groups) - len(moving)], spheres, options))
    if moving or world.camera_keys or world.light_keys:
        _store_motion(scene, list(moving.values()), len(instances), options)
    scene.set(has_brute_force=options.type == "none", geometry=baked.unindexed)
    objects = list_objects(baked_sets, instanced_sets, to_shape, instances, space, object_fields)
    scene.set(geometry=objects)
    filtered_rays = int(np.bitwise_or.reduce(instances["filtered_rays"]))
    scene.set(geometry={"instances": instances, "instance_count": len(instances)})
    scene.set(geometry={"unindexed_sphere_count": spheres, "filtered_rays": filtered_rays})
    scene.set(geometry={"exceeds_cache": scene.nbytes > _CACHE_BYTES})
    return Geometry(baked, baked_sets, instances, instanced_sets, moving)


def _store_motion(
    scene: KernelStruct, groups: list[MovingInstances], instance_count: int, options: Accelerator
) -> None:
    first = instance_count - sum(len(group.rows) for group in groups)
    fields, depth = describe_moving(groups, first, options)
    stack_size = max(_stack_size(depth), int(scene["geometry"]["stack_size"]))
    scene.set(has_motion=True, geometry={"moving": fields, "stack_size": stack_size})


def _partition(
    instance_sets: Sequence[InstanceSet], shaders: ShaderTable
) -> tuple[list[InstanceSet], list[InstanceSet]]:
    """Return the sets to bake and those to instance.

    Emissive meshes are baked, since each of their triangles is a light of its own anyway. What
    moves within the shutter is always instanced.
    """
    moving = [each for each in instance_sets if each.motion]
    instance_sets = [each for each in instance_sets if not each.motion]
    repeated: dict[str, int] = {}
    for each in instance_sets:
        if each.mesh and not shaders.is_light(each.shader):
            size, copies = len(each.mesh.faces), len(each.to_world) + each.moves
            repeated[each.mesh.key] = repeated.get(each.mesh.key, -size) + size * copies
    emissive, baked, spheres, instanced = [], [], [], []
    for each in instance_sets:
        if not each.mesh:
            spheres.append(each)
        elif shaders.is_light(each.shader):
            emissive.append(each)
        elif repeated[each.mesh.key] > MAX_REPEATED_TRIANGLES:
            instanced.append(each)
        else:
            baked.append(each)
    return emissive + baked, spheres + instanced + moving


def _bake(
    world: World, sets: list[InstanceSet], shaders: ShaderTable, space: RenderSpace, cache: Cache
) -> tuple[CompiledMesh, int]:
    """Merge meshes in render space. Also return the union of their `filtered_rays`."""
    copies, filtered_rays = [], 0
    for each in sets:
        assert each.mesh
        matrices, mask = space.matrices(each.to_world), shaders.filtered_rays(each.shader)
        copies.append(MeshCopies(each.mesh, matrices, shaders.index(each.shader), bool(mask)))
        filtered_rays |= mask
    count = sum(len(each.mesh.faces) * len(each.matrices) for each in copies)
    if count > MAX_BAKED_TRIANGLES:
        limit = f"the limit is {MAX_BAKED_TRIANGLES:,}"
        raise InputError(f"{count:,} triangles are emissive or are used once; {limit}")
    options, extent = world.render.accelerator, 2.0**EXTENT_EXPONENT
    return merge_meshes(copies, options, cache, world.sources, extent), filtered_rays


def _normalized_mesh(world: World, shape: InstanceSet, cache: Cache) -> tuple[CompiledMesh, Array]:
    """Compile a mesh centered and at about unit size. Also return the matrix that moved it so."""
    matrix = np.eye(4)
    if not shape.mesh:
        return sphere_face(), matrix
    center, half_size = mesh_box(shape.mesh, cache)
    matrix[:3, 3] = -center
    matrix[:3] *= np.ldexp(1, -np.frexp(half_size.max())[1])
    copies = [MeshCopies(shape.mesh, matrix[None], 0)]
    options = world.render.accelerator
    if shape.motion and options.type == "none":  # What moves is only found through a BVH.
        options = Accelerator()
    return merge_meshes(copies, options, cache, world.sources), matrix


def _top_level(
    baked: CompiledMesh, groups: list[InstanceRows], unindexed_spheres: int, options: Accelerator
) -> dict[str, Any]:
    """The fields of GEOMETRY that describe the BVH at which rays start."""
    count = sum(len(group.rows) for group in groups)
    members = np.r_[0 : bool(baked.bvh), 1 + unindexed_spheres : count].astype(int)
    if not len(members):
        return {"bvh_type": NO_BVH}
    if baked.bvh and len(members) == 1:
        return _bvh_fields(baked.bvh, SINGLE_LEVEL, 0)
    low = np.concatenate([group.low for group in groups])
    high = np.concatenate([group.high for group in groups])
    tlas = bvh_over_boxes(low[members], high[members], options)
    children = tlas.memory.view(NODE)["children"]
    leaves = children & IS_INSTANCE != 0
    children[leaves] = members[children[leaves] >> 3] * 8 + IS_INSTANCE
    return _bvh_fields(tlas, TWO_LEVEL, max(group.bvh_depth for group in groups))


def _stack_size(depth: int) -> int:
    entries = (BVH_WIDTH - 1) * depth + 2 * BVH_WIDTH
    return 16 * (entries // 16 + 1 | 1)  # An odd count of cache lines shares no sets.


def _bvh_fields(bvh: BVH, bvh_type: int, depth_below: int) -> dict[str, Any]:
    return {
        "bvh_type": bvh_type,
        "bvh": bvh.memory,
        "root": bvh.root,
        "stack_size": _stack_size(bvh.depth + depth_below),
        "low": bvh.low.min(axis=0),
        "high": bvh.high.max(axis=0),
    }
