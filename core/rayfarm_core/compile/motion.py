"""Compile the instances that move while the shutter is open, and the BVH over them."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet, World
from rayfarm_core.cache import Cache
from rayfarm_core.kernel.accel.layout import IS_INSTANCE, NODE
from rayfarm_core.kernel.backend.memory import CACHE_LINE, aligned_zeros
from rayfarm_core.kernel.shapes.layout import VERTEX
from rayfarm_core.kernel.shapes.motion import INSTANCE_MOTION, TRANSFORM_KEY
from rayfarm_core.scene.render import Accelerator

from .bvh import BVH, bvh_over_boxes, refit_to_boxes, refit_to_vertices
from .instances import RAY_OFFSET, InstanceRows, is_stretched
from .meshes import CompiledMesh, place_vertices
from .render_space import RenderSpace, mesh_box, transform_boxes
from .struct import Array, KernelStruct

_MAX_TOP_LEVEL_BOXES = 1 << 20  # Summed over the keys, unless there are only three.
_MAX_TOP_LEVEL_STEPS = 16
_MAX_TIGHT_BOXES = 1 << 14  # Up to so many, instances are bounded by their roots' eight children.
_ROUNDING = 2.0**-20  # Of a blend and a triangle test, relative to the largest coordinate.


class MovingInstances(NamedTuple):
    """The instances of one set."""

    rows: Array  # INSTANCEs, at the frame's own time.
    motions: Array  # INSTANCE_MOTIONs, with keys counted from this set's first.
    matrices: Array  # (keys, instances, 4, 4), with one key if they do not move.
    vertices: Array  # (keys, vertices), with one key if the mesh does not deform.
    low: Array  # (keys, instances, 3). Between keys, the blend of these boxes bounds them.
    high: Array
    bvh_depth: int


def at_steps(keys: Array, steps: int) -> Array:
    """Resample keys, which are linear between them, at another power of two of steps."""
    own = len(keys) - 1
    if not own:
        return np.broadcast_to(keys, (steps + 1, *keys.shape[1:]))
    if steps <= own:
        return keys[:: own // steps]
    before = np.minimum(np.arange(steps + 1) * own // steps, own - 1)
    weights = (np.arange(steps + 1) * own / steps - before).reshape(-1, *[1] * (keys.ndim - 1))
    return keys[before] + (keys[before + 1] - keys[before]) * weights


def _lower_bound(keys: Array, steps: int) -> Array:
    """Resample keys so that the blend of the new ones is nowhere above that of the old."""
    coarse = at_steps(keys, steps)
    if steps >= len(keys) - 1:
        return coarse
    excess = at_steps(coarse, len(keys) - 1) - keys
    by_step = excess[:-1].reshape(steps, -1, *keys.shape[1:]).max(axis=1)
    return coarse - np.maximum(by_step[[0, *range(steps)]], by_step[[*range(steps), -1]])


def _deformed(
    world: World, shape: InstanceSet, mesh: CompiledMesh, to_mesh: Array, cache: Cache
) -> tuple[Array, Array]:
    """Return a mesh's VERTEXes and its BVH's memory, each with a row for every key."""
    motion, source, bvh = shape.motion, shape.mesh, mesh.bvh
    assert motion and motion.vertex_offsets is not None and source and bvh
    offsets, normals = motion.vertex_offsets, motion.normals

    def make() -> tuple[Array, Array]:
        vertices = aligned_zeros(len(offsets) * len(mesh.vertices), VERTEX).reshape(
            len(offsets), -1
        )
        for key, row in enumerate(vertices):
            posed = dataclasses.replace(
                source,
                positions=source.positions + offsets[key].astype(float),
                normals=None if normals is None else normals[key],
            )
            place_vertices(posed, to_mesh[None], row[None, :-1])
        margin = _ROUNDING * abs(vertices["position"]).max()
        return vertices, refit_to_vertices(bvh, vertices, mesh.faces, margin)

    digest = hashlib.sha256(offsets.tobytes() + (b"" if normals is None else normals.tobytes()))
    key = "deformed mesh", source.key, digest.digest(), world.render.accelerator
    return cache.get(key, make, lambda made: sum(a.nbytes for a in made), world.sources)


def _root_boxes(bvh: BVH | None, memory: Array | None) -> tuple[Array, Array]:
    """Return the (keys, children, 3) corners of the boxes of a root's children."""
    if bvh is None:
        return -np.ones((1, 1, 3)), np.ones((1, 1, 3))
    if memory is None:
        return bvh.low[None], bvh.high[None]
    roots = memory[:, bvh.first_node : bvh.first_node + NODE.itemsize].view(NODE)["bounds"]
    low, high = roots.reshape(len(memory), 3, 2, -1).transpose(2, 0, 3, 1).astype(float)
    used = low[0, :, 0] < np.inf
    return low[:, used], high[:, used]


def _boxes(matrices: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Bound each instance at each key of its transform or, if that is still, of its mesh."""
    if len(matrices) > 1:
        low, high = low.min(axis=0, keepdims=True), high.max(axis=0, keepdims=True)
    if matrices.shape[1] * max(len(matrices), len(low)) > _MAX_TIGHT_BOXES:
        low, high = low.min(axis=1, keepdims=True), high.max(axis=1, keepdims=True)
    local = (high + low)[:, None] / 2, (high - low)[:, None] / 2
    centers, halves = transform_boxes(matrices[:, :, None], *local)
    return (centers - halves).min(axis=2), (centers + halves).max(axis=2)


def add_motion(
    scene: KernelStruct,
    world: World,
    shape: InstanceSet,
    still: InstanceRows,
    compiled: tuple[CompiledMesh, Array],
    matrices: Array,
    cache: Cache,
) -> MovingInstances:
    """Extend instances by their keys. `compiled` is their mesh, and the matrix that moved it."""
    assert shape.motion
    rows, mesh = still.rows, compiled[0]
    motions, vertices, memory = np.zeros(len(rows), INSTANCE_MOTION), mesh.vertices[None], None
    motions["first_key"], motions["steps"] = np.arange(len(rows)) * len(matrices), len(matrices) - 1
    if shape.motion.vertex_offsets is not None:
        vertices, memory = _deformed(world, shape, *compiled, cache)
        steps = motions["mesh_steps"] = len(vertices) - 1
        motions["vertex_count"], motions["bvh_lines"] = (
            vertices.shape[1],
            memory.shape[1] // CACHE_LINE,
        )
        rows["vertices"] = scene.keep(vertices) + steps // 2 * vertices[0].nbytes
        rows["bvh"] = scene.keep(memory) + steps // 2 * memory[0].nbytes
    low, high = _boxes(matrices, *_root_boxes(mesh.bvh, memory))
    # Twice a still instance's, since the kernel inverts the matrix in float32.
    rows["ray_offset"] = 2 * RAY_OFFSET * np.maximum(-low, high).max(axis=(0, 2))
    rows["is_stretched"] |= is_stretched(matrices[0]) | is_stretched(matrices[-1])
    margin = 2 * rows["ray_offset"][:, None]
    return MovingInstances(
        rows, motions, matrices, vertices, low - margin, high + margin, still.bvh_depth
    )


def matrix_keys(shape: InstanceSet) -> Array:
    """Return the (keys, instances, 4, 4) `to_world` of a set, with one key if it is still."""
    if shape.motion is None or shape.motion.displacements is None:
        return shape.to_world[None]
    return deterministic_math.matmul(shape.motion.displacements, shape.to_world)


def transform_keys(matrices: Sequence[Array]) -> Array:
    """Pack runs of (keys, 4, 4) matrices. Two more follow: a still lane reads past its own."""
    joined = np.concatenate([*matrices, np.zeros((2, 4, 4))])
    keys = np.zeros(len(joined), TRANSFORM_KEY)
    keys["columns"], keys["offset"] = joined[:, :3, :3].transpose(0, 2, 1), joined[:, :3, 3]
    return keys


def swept_boxes(shape: InstanceSet, space: RenderSpace, cache: Cache) -> tuple[Array, Array]:
    """Return the centers and halves of boxes that hold a set's instances throughout the shutter."""
    center, half = mesh_box(shape.mesh, cache)
    if shape.motion and shape.motion.vertex_offsets is not None:
        half = half + abs(shape.motion.vertex_offsets).max(axis=(0, 1))
    return transform_boxes(space.matrices(matrix_keys(shape)).reshape(-1, 4, 4), center, half)


def describe_moving(
    groups: Sequence[MovingInstances], first_instance: int, options: Accelerator
) -> tuple[dict[str, Any], int]:
    """Return the fields of MOVING_GEOMETRY, and the depth of its two levels together."""
    tables = [group.matrices.swapaxes(0, 1).reshape(-1, 4, 4) for group in groups]
    motions = np.concatenate([np.zeros(1, INSTANCE_MOTION), *(group.motions for group in groups)])
    starts = np.cumsum([0, *map(len, tables)])[: len(groups)]
    motions["first_key"][1:] += np.repeat(starts, [len(group.rows) for group in groups])
    fields = {
        "instances": motions,
        "keys": transform_keys(tables),
        "last_still": first_instance - 1,
    }
    if not groups:
        return fields, 0
    steps = min(max(len(group.low) for group in groups) - 1, _MAX_TOP_LEVEL_STEPS)
    while steps > 2 and steps * len(motions) > _MAX_TOP_LEVEL_BOXES:
        steps //= 2
    low = np.concatenate([_lower_bound(group.low, steps) for group in groups], axis=1)
    high = -np.concatenate([_lower_bound(-group.high, steps) for group in groups], axis=1)
    margin = _ROUNDING * max(-low.min(), high.max())
    low, high = low - margin, high + margin
    bvh = bvh_over_boxes(low[steps // 2], high[steps // 2], options)
    memory = refit_to_boxes(bvh, low, high)
    children = memory.view(NODE)["children"]
    children[children & IS_INSTANCE != 0] += 8 * first_instance
    fields |= {"bvh": memory, "bvh_bytes": memory.shape[1], "root": bvh.root, "steps": steps}
    fields |= {"low": low.min(axis=(0, 1)), "high": high.max(axis=(0, 1))}
    fields["deforms"] = motions["mesh_steps"].any()
    return fields, bvh.depth + max(group.bvh_depth for group in groups)
