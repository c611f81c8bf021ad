"""Refit a copy of a BVH to another pose: the tree stays, and its leaves and boxes change."""

import numpy as np

from ..backend.entry import kernel
from ..backend.jit import inline
from ..backend.lanes import Floats
from ..backend.memory import Ptr, floats_at, load_n, pointer_to, store
from ..backend.simd import broadcast_n, lane
from ..math.vec import INF
from ..shapes.layout import FACE, VERTEX
from .build import BOX, NODE_BYTES
from .layout import BVH_WIDTH, EMPTY, IS_INSTANCE, IS_LEAF
from .traverse import leaf_at, node_at

REFIT_STATE = np.dtype(
    [
        ("box", "f4", 8),  # Working memory, in the form of a BOX.
        ("bvh", pointer_to("u1")),
        ("first_node", "i8"),  # In bytes.
        ("vertices", pointer_to(VERTEX)),
        ("faces", pointer_to(FACE)),
        ("boxes", pointer_to(BOX)),  # Of the instances.
        ("node_count", "i4"),
        ("margin", "f4"),  # Around each triangle.
    ]
)


@inline
def _refit_corner(state: Ptr, rows: Ptr, slot: int, vertex: int) -> None:
    position, box = floats_at(state.vertices[vertex], 0), state.box
    for axis in range(3):
        rows[axis * BVH_WIDTH + slot] = position[axis]
        box[axis] = min(box[axis], position[axis] - state.margin)
        box[axis + 4] = min(box[axis + 4], -position[axis] - state.margin)


@inline
def _refit_leaf(state: Ptr, leaf: Ptr) -> None:
    for slot in range(BVH_WIDTH):
        if slot and leaf.triangles[slot] <= leaf.triangles[slot - 1]:  # The lanes in use rise.
            break
        indices = state.faces[leaf.triangles[slot]].indices
        _refit_corner(state, leaf.a, slot, indices[0])
        _refit_corner(state, leaf.b, slot, indices[1])
        _refit_corner(state, leaf.c, slot, indices[2])


@inline
def _bound_child(state: Ptr, reference: int) -> Floats:
    if reference & IS_INSTANCE:
        return load_n(state.boxes[reference >> 3].box, 0, 8)
    box, offset = state.box, (reference & ~7) * 8
    store(box, 0, broadcast_n(INF, 8))
    if reference & IS_LEAF:
        _refit_leaf(state, leaf_at(state.bvh, offset))
    elif reference != EMPTY:
        bounds = node_at(state.bvh, offset).bounds
        for axis in range(3):
            for slot in range(BVH_WIDTH):
                box[axis] = min(box[axis], bounds[2 * axis * BVH_WIDTH + slot])
                box[axis + 4] = min(box[axis + 4], -bounds[(2 * axis + 1) * BVH_WIDTH + slot])
    return load_n(box, 0, 8)


@kernel(REFIT_STATE)
def refit(state: Ptr) -> None:
    """Children come after their parent, so one pass backward does."""
    for index in range(state.node_count - 1, -1, -1):
        node = node_at(state.bvh, state.first_node + index * NODE_BYTES)
        for slot in range(BVH_WIDTH):
            box = _bound_child(state, node.children[slot])
            for axis in range(3):
                node.bounds[2 * axis * BVH_WIDTH + slot] = lane(box, axis)
                node.bounds[(2 * axis + 1) * BVH_WIDTH + slot] = -lane(box, axis + 4)
