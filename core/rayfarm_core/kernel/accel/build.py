"""Build an 8-wide BVH: a binary tree by binned SAH (Wald 2007), then an optimal collapse."""

import numpy as np

from ..backend.entry import kernel
from ..backend.jit import inline
from ..backend.lanes import Floats
from ..backend.memory import (
    CACHE_LINE,
    Ptr,
    atomic_load,
    floats_at,
    load_n,
    pointer_cast,
    pointer_to,
    store,
)
from ..backend.simd import broadcast_n, lane, swap_lanes
from ..math.vec import INF, ZERO, f32
from ..shapes.layout import FACE, VERTEX
from .layout import BVH_WIDTH, IS_INSTANCE, IS_LEAF, IS_NODE, NODE, TRIANGLE8

BINS = 16
BOX_PADDING = f32(2**-21)  # Covers the triangle test's rounding (Woop et al. 2013, section 3.3).
SMALL_LEAF = f32(1e-3)  # A leaf with more than this share of the tree's area may yet be split,
SPLIT_GAIN = f32(0.9)  # if that brings its cost below this share of what it was.
MAX_SAH_DEPTH = 48  # Deeper nodes are split at the middle of their list, which bounds the depth.
NO_CHILD = 0  # The root is no node's child, so its index is free.

# A box is eight lanes, (low x, y, z, 0, -high x, y, z, 0), so that `min` is the union of two.
BOX = np.dtype([("box", "f4", 8)])
BINARY_NODE = np.dtype(
    [
        ("box", "f4", 8),
        ("start", "i4"),
        ("count", "i4"),
        ("left", "i4"),  # The right child follows it.
        ("cost", "f4", BVH_WIDTH + 1),  # [n]: of this subtree if it may fill n slots of a node.
        ("left_slots", "i1", BVH_WIDTH + 1),  # [n]: how many of those its left child gets, or 0.
        ("depth", "u1"),
        ("padding", "u1", 6),
    ]
)
BIN = np.dtype([("box", "f4", 8), ("count", "i4"), ("cost_above", "f4"), ("padding", "i4", 6)])
BUILD_STATE = np.dtype(
    [
        ("bins", BIN, 3 * BINS),
        ("vertices", pointer_to(VERTEX)),
        ("faces", pointer_to(FACE)),
        ("boxes", pointer_to(BOX)),  # Given for instances. Partitioned in step with `order`.
        ("order", pointer_to("i4")),
        ("binary_nodes", pointer_to(BINARY_NODE)),  # Children come after their parent.
        ("stack", pointer_to("i4")),
        ("bvh", pointer_to("u1")),  # The result: leaves, then nodes.
        ("stop", pointer_to("i4")),  # Once it is set, the binary tree is left unfinished.
        ("count", "i4"),
        ("of_triangles", "i4"),
        ("by_midpoint", "i4"),
        ("max_leaf_size", "i4"),
        ("leaf_count", "i4"),
        ("node_count", "i4"),
        ("depth", "i4"),
    ]
)

_node_at, _leaf_at = pointer_cast(NODE), pointer_cast(TRIANGLE8)


@inline
def _box(holder: Ptr) -> Floats:
    return load_n(holder.box, 0, 8)


@inline
def _position(state: Ptr, triangle: int, corner: int) -> Ptr:
    return floats_at(state.vertices[state.faces[triangle].indices[corner]], 0)


@inline
def _bound_triangle(state: Ptr, index: int) -> None:
    triangle = state.order[index]
    a, b, c = (
        _position(state, triangle, 0),
        _position(state, triangle, 1),
        _position(state, triangle, 2),
    )
    box, size = state.boxes[index].box, ZERO
    for axis in range(3):
        box[axis], box[axis + 4] = min(a[axis], b[axis], c[axis]), -max(a[axis], b[axis], c[axis])
        size = max(size, -box[axis + 4] - box[axis])
    exact = load_n(box, 0, 8)
    store(box, 0, exact - (abs(exact) + size) * BOX_PADDING)


@inline
def _half_area(box: Floats) -> f32:
    sides = box + swap_lanes(box, 4)  # Negated, which the products undo.
    x, y, z = lane(sides, 0), lane(sides, 1), lane(sides, 2)
    return x * y + y * z + z * x


@inline
def _center(box: Floats) -> Floats:
    """Twice the center, itself in the form of a box."""
    return box - swap_lanes(box, 4)


@inline
def _leaf_cost(box: Floats, count: int, shift: int) -> f32:
    """A leaf holds up to 2 ** shift primitives, and costs the same, full or not."""
    return _half_area(box) * f32(((count - 1) >> shift) + 1)


@inline
def _cheapest_plane(bins: Ptr, shift: int) -> tuple[f32, int]:
    """Return the cost of the best split along one axis, and the first bin above it."""
    box, count = broadcast_n(INF, 8), 0
    for plane in range(BINS - 1, 0, -1):
        box, count = min(box, _box(bins[plane])), count + bins[plane].count
        bins[plane].cost_above = _leaf_cost(box, count, shift)
    box, count, best_cost, best_plane = broadcast_n(INF, 8), 0, INF, 0
    for plane in range(1, BINS):
        box, count = min(box, _box(bins[plane - 1])), count + bins[plane - 1].count
        cost = _leaf_cost(box, count, shift) + bins[plane].cost_above  # NaN if a side is empty.
        if cost < best_cost:
            best_cost, best_plane = cost, plane
    return best_cost, best_plane


@inline
def _cheapest_split(
    state: Ptr, binary: Ptr, centers: Floats, scale: Floats
) -> tuple[f32, int, int]:
    """Return the cost, the axis and the plane. The cost is inf if all the centers coincide."""
    bins = state.bins
    for i in range(3 * BINS):
        store(bins[i].box, 0, broadcast_n(INF, 8))
        bins[i].count = 0
    for i in range(binary.start, binary.start + binary.count):
        box = _box(state.boxes[i])
        position = (_center(box) - centers) * scale
        for axis in range(3):
            target = bins[axis * BINS + int(lane(position, axis))]
            store(target.box, 0, min(_box(target), box))
            target.count += 1
    best_cost, best_axis, best_plane = INF, 0, 0
    for axis in range(3):
        cost, plane = _cheapest_plane(bins + axis * BINS, 3 * (state.max_leaf_size >= BVH_WIDTH))
        if cost < best_cost:
            best_cost, best_axis, best_plane = cost, axis, plane
    return best_cost, best_axis, best_plane


@inline
def _split(state: Ptr, binary: Ptr) -> int:
    """Bound a node and partition its primitives. Return how many go left: 0 for a leaf."""
    boxes, order, count = state.boxes, state.order, binary.count
    span = range(binary.start, binary.start + count)
    bounds = centers = broadcast_n(INF, 8)
    for i in span:
        bounds, centers = min(bounds, _box(boxes[i])), min(centers, _center(_box(boxes[i])))
    store(binary.box, 0, bounds)
    fits = count <= state.max_leaf_size
    is_small = _half_area(bounds) <= SMALL_LEAF * _half_area(_box(state.binary_nodes[0]))
    if count <= 1 or (fits and (is_small or state.by_midpoint)):
        return 0 if count <= BVH_WIDTH else BVH_WIDTH  # A large leaf becomes several TRIANGLE8s.
    if binary.depth >= MAX_SAH_DEPTH:
        return count // 2

    extent = -(centers + swap_lanes(centers, 4))
    scale = BINS * 0.999 / max(extent, 1e-30)
    if state.by_midpoint:
        axis = 0 if lane(extent, 0) >= lane(extent, 1) else 1
        axis, plane = axis if lane(extent, axis) >= lane(extent, 2) else 2, BINS // 2
    else:
        cost, axis, plane = _cheapest_split(state, binary, centers, scale)
        if fits and count <= BVH_WIDTH and cost >= SPLIT_GAIN * _half_area(bounds):
            return 0

    middle = binary.start
    for i in span:  # Swapping every time spares a branch that cannot be predicted.
        box = _box(boxes[i])
        store(boxes[i].box, 0, _box(boxes[middle]))
        store(boxes[middle].box, 0, box)
        order[i], order[middle] = order[middle], order[i]
        middle += lane((_center(box) - centers) * scale, axis) < f32(plane)
    return middle - binary.start if 0 < middle - binary.start < count else count // 2


@inline
def _plan_collapse(binary: Ptr, left: Ptr, right: Ptr) -> None:
    """Share each number of slots between the children at least cost (Ylitie et al. 2017, 3.1)."""
    for slots in range(2, BVH_WIDTH + 1):
        binary.cost[slots] = INF
        for share in range(1, slots):
            cost = left.cost[share] + right.cost[slots - share]
            if cost < binary.cost[slots]:
                binary.cost[slots], binary.left_slots[slots] = cost, share
    binary.cost[1] = _half_area(_box(binary)) + binary.cost[BVH_WIDTH]  # As a node of its own.
    for slots in range(2, BVH_WIDTH):
        if binary.cost[1] < binary.cost[slots]:
            binary.cost[slots], binary.left_slots[slots] = binary.cost[1], 0


@kernel(BUILD_STATE)
def build_binary(state: Ptr) -> int:
    """Fill `state.binary_nodes` and return how many are leaves."""
    binary_nodes, stack = state.binary_nodes, state.stack
    for index in range(state.count if state.of_triangles else 0):
        _bound_triangle(state, index)
    binary_nodes[0].count = state.count
    total = stack_size = 1
    # Depth first, so that the boxes of a subtree stay in the cache.
    while stack_size and not atomic_load(state.stop):
        stack_size -= 1
        binary = binary_nodes[stack[stack_size]]
        left_count = _split(state, binary)
        if left_count:
            left, right = binary_nodes[total], binary_nodes[total + 1]
            left.start, left.count = binary.start, left_count
            right.start, right.count = binary.start + left_count, binary.count - left_count
            left.depth = right.depth = binary.depth + 1
            binary.left, stack[stack_size], stack[stack_size + 1] = total, total + 1, total
            total, stack_size = total + 2, stack_size + 2
    for index in range(total - 1, -1, -1):
        binary = binary_nodes[index]
        if binary.left != NO_CHILD:
            _plan_collapse(binary, binary_nodes[binary.left], binary_nodes[binary.left + 1])
    return (total + 1) // 2


@inline
def _fill_leaf(state: Ptr, binary: Ptr, leaf: Ptr) -> None:
    members = state.order + binary.start
    for i in range(binary.count):
        triangle, slot = members[i], 0
        for other in range(binary.count):
            slot += members[other] < triangle
        leaf.triangles[slot] = triangle
        for axis in range(3):
            leaf.a[axis * BVH_WIDTH + slot] = _position(state, triangle, 0)[axis]
            leaf.b[axis * BVH_WIDTH + slot] = _position(state, triangle, 1)[axis]
            leaf.c[axis * BVH_WIDTH + slot] = _position(state, triangle, 2)[axis]


@inline
def _binary_in_slot(binary_nodes: Ptr, index: int, slot: int) -> int:
    """Find the binary node that fills one slot of a wide node; -1 if that slot is empty."""
    slots = BVH_WIDTH
    while binary_nodes[index].left_slots[slots]:
        share, left = binary_nodes[index].left_slots[slots], binary_nodes[index].left
        if slot < share:
            index, slots = left, share
        else:
            index, slots, slot = left + 1, slots - share, slot - share
    return index if slot == 0 else -1


LEAF_BYTES, NODE_BYTES = TRIANGLE8.itemsize, NODE.itemsize


@kernel(BUILD_STATE)
def collapse_to_wide(state: Ptr) -> None:
    """Write the wide tree breadth first, and note its node count and depth."""
    binary_of_node, first_node = state.stack, state.leaf_count * LEAF_BYTES
    binary_of_node[0] = index = next_leaf = level_end = 0
    state.node_count = 1
    while index < state.node_count:
        if index == level_end:
            state.depth, level_end = state.depth + 1, state.node_count
        node = _node_at(state.bvh, first_node + index * NODE_BYTES)
        for slot in range(BVH_WIDTH):
            found = _binary_in_slot(state.binary_nodes, binary_of_node[index], slot)
            child = state.binary_nodes[max(found, 0)]
            box = _box(child) if found >= 0 else broadcast_n(INF, 8)  # No ray enters an empty box.
            for axis in range(3):
                node.bounds[2 * axis * BVH_WIDTH + slot] = lane(box, axis)
                node.bounds[(2 * axis + 1) * BVH_WIDTH + slot] = -lane(box, axis + 4)
            if found < 0:
                continue
            if child.left != NO_CHILD:
                line = (first_node + state.node_count * NODE_BYTES) // CACHE_LINE
                binary_of_node[state.node_count], node.children[slot] = found, line * 8 + IS_NODE
                state.node_count += 1
            elif state.of_triangles:
                _fill_leaf(state, child, _leaf_at(state.bvh, next_leaf))
                node.children[slot] = next_leaf // CACHE_LINE * 8 + IS_LEAF
                next_leaf += LEAF_BYTES
            else:
                node.children[slot] = state.order[child.start] * 8 + IS_INSTANCE
        index += 1
