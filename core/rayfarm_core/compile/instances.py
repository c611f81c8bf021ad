"""The tables of instances and of objects."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.shapes.layout import INSTANCE, OBJECT

from .meshes import CompiledMesh
from .render_space import RenderSpace, transform_boxes
from .struct import Array, KernelStruct

RAY_OFFSET = 2.0**-20  # Of an instance, relative to its largest coordinate.


class InstanceRows(NamedTuple):
    """The instances of one mesh."""

    rows: Array
    low: Array  # The corners of each one's bounding box.
    high: Array
    bvh_depth: int


def _columns_and_offsets(matrices: Array) -> tuple[Array, Array]:
    return matrices[:, :3, :3].transpose(0, 2, 1), matrices[:, :3, 3]


def _gram(matrices: Array) -> Array:
    return deterministic_math.matmul(matrices[:, :3, :3].transpose(0, 2, 1), matrices[:, :3, :3])


def is_stretched(matrices: Array) -> Array:
    gram = _gram(matrices)
    with np.errstate(all="ignore"):  # At another time within the shutter, a scale may be 0.
        return np.asarray(abs(gram / gram[:, :1, :1] - np.eye(3)).max(axis=(1, 2)) > 1e-4)


def make_instances(
    scene: KernelStruct, mesh: CompiledMesh, matrices: Array, shader: int, filtered_rays: int
) -> InstanceRows:
    rows, inverse = np.zeros(len(matrices), INSTANCE), deterministic_math.inverse(matrices)
    rows["to_world"], rows["world_offset"] = _columns_and_offsets(matrices)
    rows["to_object"], rows["object_offset"] = _columns_and_offsets(inverse)
    rows["handedness"] = np.sign(deterministic_math.determinant(matrices))
    rows["shader"], rows["filtered_rays"] = shader, filtered_rays
    rows["vertices"], rows["faces"] = scene.keep(mesh.vertices), scene.keep(mesh.faces)
    rows["face_count"] = mesh.face_count
    if mesh.attributes is not None:
        rows["attributes"], rows["has_attributes"] = scene.keep(mesh.attributes), True
    low, high, depth = -np.ones((1, 3)), np.ones((1, 3)), 0
    if bvh := mesh.bvh:
        rows["bvh"], rows["root"] = scene.keep(bvh.memory), bvh.root
        low, high, depth = bvh.low, bvh.high, bvh.depth
    centers, halves = transform_boxes(matrices[:, None], (high + low) / 2, (high - low) / 2)
    low, high = (centers - halves).min(axis=1), (centers + halves).max(axis=1)
    rows["ray_offset"] = np.maximum(-low, high).max(axis=1) * RAY_OFFSET
    # Gershgorin's theorem bounds the largest scale.
    rows["radius"] = np.sqrt(abs(_gram(matrices)).sum(axis=2).max(axis=1)) + rows["ray_offset"]
    rows["is_stretched"] = is_stretched(matrices)
    margin = 2 * rows["ray_offset"][:, None]
    return InstanceRows(rows, low - margin, high + margin, depth)


def list_objects(
    baked_sets: Sequence[InstanceSet],
    instanced_sets: Sequence[InstanceSet],
    to_shape: Sequence[Array],
    instances: Array,
    space: RenderSpace,
    object_fields: Mapping[str, Mapping[InstanceSet, int]],
) -> dict[str, Any]:
    """Return GEOMETRY's fields for the OBJECTs, and point each instance to its own.

    `to_shape` holds, for each instanced set, the matrix from its instances' space to its shape's.
    """
    copies = [len(each.to_world) for each in baked_sets]
    baked_count = sum(copies)
    to_world = np.concatenate([np.zeros((0, 4, 4)), *(each.to_world for each in baked_sets)])
    from_baked = deterministic_math.inverse(space.matrices(to_world))
    by_set = [
        *np.split(from_baked, np.cumsum(copies, dtype=int))[:-1],
        *(each[None] for each in to_shape),
    ]
    sets = [*baked_sets, *instanced_sets]
    for index, each in enumerate(sets):
        if each.to_object is not None:
            by_set[index] = deterministic_math.matmul(each.to_object, by_set[index])
    matrices, repeats = np.concatenate([*by_set, np.eye(4)[None]]), list(map(len, by_set))

    objects = aligned_zeros(len(matrices), OBJECT)  # The last row keeps an empty table readable.
    with np.errstate(over="ignore"):
        objects["from_instance"], objects["offset"] = _columns_and_offsets(matrices)
    objects["object_id"][:-1] = np.repeat([each.object_id for each in sets], repeats)
    objects["class_id"][:-1] = np.repeat([each.class_id for each in sets], repeats)
    objects["is_shadow_catcher"][:-1] = np.repeat([s.shader.shadow_catcher for s in sets], repeats)
    for name, values in object_fields.items():
        objects[name][:-1] = np.repeat([values.get(each, 0) for each in sets], repeats)

    shares = [
        [len(each.to_world)] if each.to_object is None else [1] * len(each.to_world)
        for each in instanced_sets
    ]
    rows = np.arange(baked_count, len(matrices) - 1)
    instances["object"][1:] = np.repeat(rows, [count for each in shares for count in each])
    sizes = np.repeat([len(each.mesh.faces) for each in baked_sets if each.mesh], copies)
    return {
        "objects": objects,
        "first_faces": np.r_[0, sizes.cumsum()].astype(np.int32),
        "baked_object_count": baked_count,
        "baked_search_steps": max(baked_count - 1, 0).bit_length(),
    }
