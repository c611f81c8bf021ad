"""Bounding volume hierarchies, over triangles or over boxes."""

from typing import NamedTuple

import numpy as np

from rayfarm_core.kernel.accel import grow
from rayfarm_core.kernel.accel.layout import IS_NODE, NODE, PACK
from rayfarm_core.kernel.math.memory import CACHE_LINE, aligned_zeros
from rayfarm_core.scene.render import Accelerator

from .struct import Array, KernelStruct


class Tree(NamedTuple):
    memory: Array
    root: int  # An item.
    depth: int
    low: Array  # The boxes of the root's children, which bound it better than one box would.
    high: Array


def over_triangles(vertices: Array, faces: Array, left_out: Array, options: Accelerator) -> Tree:
    work, _, order = _workspace(aligned_zeros(len(faces) - len(left_out), grow.BOX))
    if len(left_out):
        order[:] = np.delete(np.arange(len(faces), dtype=np.int32), left_out)
    work.set(vertices=vertices, faces=faces, of_triangles=True, max_leaf_size=options.max_leaf_size)
    work.set(by_midpoint=options.split == "midpoint")
    leaves = grow.grow_binary(work.array)
    return _collapse(work, leaves, packs=leaves)


def over_boxes(low: Array, high: Array, options: Accelerator) -> Tree:
    work, _, _ = _workspace(_boxes(low, high))
    work.set(by_midpoint=options.split == "midpoint")
    return _collapse(work, grow.grow_binary(work.array), packs=0)


def binary_over_boxes(low: Array, high: Array) -> tuple[Array, Array]:
    """Return the BRANCHes of a binary tree with one box in each leaf, and the boxes' order."""
    work, branches, order = _workspace(_boxes(low, high))
    grow.grow_binary(work.array)
    return branches, order


def _boxes(low: Array, high: Array) -> Array:
    boxes = aligned_zeros(len(low), grow.BOX)
    boxes["box"][:, :3], boxes["box"][:, 4:7] = low, -high
    return boxes


def _workspace(boxes: Array) -> tuple[KernelStruct, Array, Array]:
    """Room for the worst case. The pages that are never touched cost nothing."""
    count = len(boxes)
    branches, order = aligned_zeros(2 * count, grow.BRANCH), np.arange(count, dtype=np.int32)
    work = KernelStruct(grow.WORK, boxes=boxes, order=order, branches=branches, count=count)
    work.set(pending=np.zeros(2 * count + 1, np.int32), max_leaf_size=1)
    return work, branches, order


def _collapse(work: KernelStruct, leaves: int, packs: int) -> Tree:
    first_node = packs * PACK.itemsize
    memory = aligned_zeros(first_node + leaves * NODE.itemsize, np.uint8)
    work.set(tree=memory, pack_count=packs)
    grow.collapse(work.array)
    memory = memory[: first_node + int(work["node_count"]) * NODE.itemsize]
    low, high = memory[first_node:].view(NODE)["bounds"][0].reshape(3, 2, -1).transpose(1, 2, 0)
    used, root = low[:, 0] < np.inf, first_node // CACHE_LINE * 8 + IS_NODE
    return Tree(memory, root, int(work["depth"]), low[used].astype(float), high[used].astype(float))
