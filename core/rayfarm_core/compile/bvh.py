"""Bounding volume hierarchies, over triangles or over boxes."""

from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.cancellation import current_stop_flag
from rayfarm_core.kernel.accel.build import (
    BINARY_NODE,
    BOX,
    BUILD_STATE,
    build_binary,
    collapse_to_wide,
)
from rayfarm_core.kernel.accel.layout import IS_NODE, NODE, TRIANGLE8
from rayfarm_core.kernel.accel.refit import REFIT_STATE, refit
from rayfarm_core.kernel.backend.memory import CACHE_LINE, aligned_zeros
from rayfarm_core.scene.render import Accelerator

from .struct import Array, KernelStruct


class BVH(NamedTuple):
    memory: Array
    root: int  # A node reference.
    depth: int
    low: Array  # The boxes of the root's children, which bound it better than one box would.
    high: Array

    @property
    def first_node(self) -> int:
        """Where the root lies, in bytes. The other nodes follow it."""
        return (self.root >> 3) * CACHE_LINE


def bvh_over_triangles(vertices: Array, faces: Array, left_out: Array, options: Accelerator) -> BVH:
    state, _, order = _build_state(aligned_zeros(len(faces) - len(left_out), BOX))
    if len(left_out):
        order[:] = np.delete(np.arange(len(faces), dtype=np.int32), left_out)
    state.set(vertices=vertices, faces=faces, of_triangles=True)
    state.set(max_leaf_size=options.max_leaf_size, by_midpoint=options.split == "midpoint")
    leaves = _build_binary(state)
    return _collapse(state, leaves, triangle_leaves=leaves)


def bvh_over_boxes(low: Array, high: Array, options: Accelerator) -> BVH:
    state, _, _ = _build_state(_boxes(low, high))
    state.set(by_midpoint=options.split == "midpoint")
    return _collapse(state, _build_binary(state), triangle_leaves=0)


def binary_tree_over_boxes(low: Array, high: Array) -> tuple[Array, Array]:
    """Return the BINARY_NODEs of a tree with one box in each leaf, and the boxes' order."""
    state, nodes, order = _build_state(_boxes(low, high))
    _build_binary(state)
    return nodes, order


def refit_to_vertices(bvh: BVH, vertices: Array, faces: Array, margin: float) -> Array:
    """Return a BVH's memory once for each row of `vertices`."""
    return _refit(bvh, [{"vertices": row, "faces": faces, "margin": margin} for row in vertices])


def refit_to_boxes(bvh: BVH, low: Array, high: Array) -> Array:
    """Return a BVH's memory once for each row of the (rows, boxes, 3) corners."""
    return _refit(bvh, [{"boxes": _boxes(*corners)} for corners in zip(low, high, strict=True)])


def _refit(bvh: BVH, poses: list[dict[str, Any]]) -> Array:
    memory = aligned_zeros(len(poses) * len(bvh.memory), np.uint8).reshape(len(poses), -1)
    memory[:] = bvh.memory
    count = (len(bvh.memory) - bvh.first_node) // NODE.itemsize
    for row, pose in zip(memory, poses, strict=True):
        state = KernelStruct(
            REFIT_STATE, bvh=row, first_node=bvh.first_node, node_count=count, **pose
        )
        refit(state.array)
    return memory


def _boxes(low: Array, high: Array) -> Array:
    boxes = aligned_zeros(len(low), BOX)
    boxes["box"][:, :3], boxes["box"][:, 4:7] = low, -high
    return boxes


def _build_state(boxes: Array) -> tuple[KernelStruct, Array, Array]:
    """Allocate for the worst case. The pages that are never touched cost nothing."""
    count = len(boxes)
    nodes, order = aligned_zeros(2 * count, BINARY_NODE), np.arange(count, dtype=np.int32)
    state = KernelStruct(BUILD_STATE, boxes=boxes, order=order, binary_nodes=nodes, count=count)
    state.set(
        stack=np.zeros(2 * count + 1, np.int32), stop=current_stop_flag().array, max_leaf_size=1
    )
    return state, nodes, order


def _build_binary(state: KernelStruct) -> int:
    leaves: int = build_binary(state.array)
    current_stop_flag().raise_if_set()
    return leaves


def _collapse(state: KernelStruct, leaves: int, triangle_leaves: int) -> BVH:
    first_node = triangle_leaves * TRIANGLE8.itemsize
    memory = aligned_zeros(first_node + leaves * NODE.itemsize, np.uint8)
    state.set(bvh=memory, leaf_count=triangle_leaves)
    collapse_to_wide(state.array)
    memory = memory[: first_node + int(state["node_count"]) * NODE.itemsize]
    low, high = memory[first_node:].view(NODE)["bounds"][0].reshape(3, 2, -1).transpose(1, 2, 0)
    used, root = low[:, 0] < np.inf, first_node // CACHE_LINE * 8 + IS_NODE
    return BVH(memory, root, int(state["depth"]), low[used].astype(float), high[used].astype(float))
