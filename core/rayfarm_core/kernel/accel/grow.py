"""Build an 8-wide BVH: a binary tree by binned SAH (Wald 2007), then an optimal collapse."""

import numpy as np

from ..compiler.entry import kernel
from ..compiler.jit import inline
from ..math.lanes import Floats
from ..math.memory import CACHE_LINE, Ptr, floats_at, load_some, pointer_to, store, viewer
from ..math.simd import lane, spread_over, swap_lanes
from ..math.vec import INF, ZERO, f32
from .layout import BRANCHING, FACE, IS_INSTANCE, IS_NODE, IS_PACK, NODE, PACK, VERTEX

BINS = 16
BOX_PADDING = f32(2**-21)  # Covers the triangle test's rounding (Woop et al. 2013, section 3.3).
SMALL_LEAF = f32(1e-3)  # A pack with more than this share of the tree's area may yet be split,
SPLIT_GAIN = f32(0.9)  # if that brings its cost below this share of what it was.
HALVE_BELOW = 48  # Deeper branches are cut in the middle of their list, which bounds the depth.
LEAF = 0  # The root is nobody's child, so its index is free.

# A box is eight lanes, (low x, y, z, 0, -high x, y, z, 0), so that `min` is the union of two.
BOX = np.dtype([("box", "f4", 8)])
BRANCH = np.dtype(
    [
        ("box", "f4", 8),
        ("start", "i4"),
        ("count", "i4"),
        ("left", "i4"),  # The right child follows it.
        ("cost", "f4", BRANCHING + 1),  # [n]: of this subtree if it may fill n slots of a node.
        ("left_slots", "i1", BRANCHING + 1),  # [n]: how many of those its left child gets, or 0.
        ("depth", "u1"),
        ("padding", "u1", 6),
    ]
)
BIN = np.dtype([("box", "f4", 8), ("count", "i4"), ("cost_above", "f4"), ("padding", "i4", 6)])
WORK = np.dtype(
    [
        ("bins", BIN, 3 * BINS),
        ("vertices", pointer_to(VERTEX)),
        ("faces", pointer_to(FACE)),
        ("boxes", pointer_to(BOX)),  # Given for instances. Partitioned in step with `order`.
        ("order", pointer_to("i4")),
        ("branches", pointer_to(BRANCH)),  # The binary tree. Children come after their parent.
        ("pending", pointer_to("i4")),
        ("tree", pointer_to("u1")),  # The result: packs, then nodes.
        ("count", "i4"),
        ("of_triangles", "i4"),
        ("by_midpoint", "i4"),
        ("max_leaf_size", "i4"),
        ("pack_count", "i4"),
        ("node_count", "i4"),
        ("depth", "i4"),
    ]
)

_node_at, _pack_at = viewer(NODE), viewer(PACK)


@inline
def _box(holder: Ptr) -> Floats:
    return load_some(holder.box, 0, 8)


@inline
def _position(work: Ptr, triangle: int, corner: int) -> Ptr:
    return floats_at(work.vertices[work.faces[triangle].corners[corner]], 0)


@inline
def _bound_triangle(work: Ptr, place: int) -> None:
    triangle = work.order[place]
    a, b, c = (
        _position(work, triangle, 0),
        _position(work, triangle, 1),
        _position(work, triangle, 2),
    )
    box, size = work.boxes[place].box, ZERO
    for axis in range(3):
        box[axis], box[axis + 4] = min(a[axis], b[axis], c[axis]), -max(a[axis], b[axis], c[axis])
        size = max(size, -box[axis + 4] - box[axis])
    exact = load_some(box, 0, 8)
    store(box, 0, exact - (abs(exact) + size) * BOX_PADDING)


@inline
def _half_area(box: Floats) -> f32:
    sides = box + swap_lanes(box, 4)  # Negated, which the products undo.
    x, y, z = lane(sides, 0), lane(sides, 1), lane(sides, 2)
    return x * y + y * z + z * x


@inline
def _center(box: Floats) -> Floats:
    """Twice the centre, itself in the form of a box."""
    return box - swap_lanes(box, 4)


@inline
def _leaf_cost(box: Floats, count: int, shift: int) -> f32:
    """A leaf holds up to 2 ** shift primitives, and costs the same, full or not."""
    return _half_area(box) * f32(((count - 1) >> shift) + 1)


@inline
def _cheapest_plane(bins: Ptr, shift: int) -> tuple[f32, int]:
    """Return the cost of the best split along one axis, and the first bin above it."""
    box, count = spread_over(INF, 8), 0
    for plane in range(BINS - 1, 0, -1):
        box, count = min(box, _box(bins[plane])), count + bins[plane].count
        bins[plane].cost_above = _leaf_cost(box, count, shift)
    box, count, best_cost, best_plane = spread_over(INF, 8), 0, INF, 0
    for plane in range(1, BINS):
        box, count = min(box, _box(bins[plane - 1])), count + bins[plane - 1].count
        cost = _leaf_cost(box, count, shift) + bins[plane].cost_above  # NaN if a side is empty.
        if cost < best_cost:
            best_cost, best_plane = cost, plane
    return best_cost, best_plane


@inline
def _cheapest_split(work: Ptr, branch: Ptr, centers: Floats, scale: Floats) -> tuple[f32, int, int]:
    """Return the cost, the axis and the plane. The cost is inf if all the centres coincide."""
    bins = work.bins
    for i in range(3 * BINS):
        store(bins[i].box, 0, spread_over(INF, 8))
        bins[i].count = 0
    for i in range(branch.start, branch.start + branch.count):
        box = _box(work.boxes[i])
        position = (_center(box) - centers) * scale
        for axis in range(3):
            target = bins[axis * BINS + int(lane(position, axis))]
            store(target.box, 0, min(_box(target), box))
            target.count += 1
    best_cost, best_axis, best_plane = INF, 0, 0
    for axis in range(3):
        cost, plane = _cheapest_plane(bins + axis * BINS, 3 * (work.max_leaf_size >= BRANCHING))
        if cost < best_cost:
            best_cost, best_axis, best_plane = cost, axis, plane
    return best_cost, best_axis, best_plane


@inline
def _split(work: Ptr, branch: Ptr) -> int:
    """Bound the branch, partition its primitives and return how many go left: 0 for a leaf."""
    boxes, order, count = work.boxes, work.order, branch.count
    span = range(branch.start, branch.start + count)
    bounds = centers = spread_over(INF, 8)
    for i in span:
        bounds, centers = min(bounds, _box(boxes[i])), min(centers, _center(_box(boxes[i])))
    store(branch.box, 0, bounds)
    fits = count <= work.max_leaf_size
    is_small = _half_area(bounds) <= SMALL_LEAF * _half_area(_box(work.branches[0]))
    if count <= 1 or (fits and (is_small or work.by_midpoint)):
        return 0 if count <= BRANCHING else BRANCHING  # A large leaf is a row of packs.
    if branch.depth >= HALVE_BELOW:
        return count // 2

    extent = -(centers + swap_lanes(centers, 4))
    scale = BINS * 0.999 / max(extent, 1e-30)
    if work.by_midpoint:
        axis = 0 if lane(extent, 0) >= lane(extent, 1) else 1
        axis, plane = axis if lane(extent, axis) >= lane(extent, 2) else 2, BINS // 2
    else:
        cost, axis, plane = _cheapest_split(work, branch, centers, scale)
        if fits and count <= BRANCHING and cost >= SPLIT_GAIN * _half_area(bounds):
            return 0

    middle = branch.start
    for i in span:  # Swapping every time spares a branch that cannot be predicted.
        box = _box(boxes[i])
        store(boxes[i].box, 0, _box(boxes[middle]))
        store(boxes[middle].box, 0, box)
        order[i], order[middle] = order[middle], order[i]
        middle += lane((_center(box) - centers) * scale, axis) < f32(plane)
    return middle - branch.start if 0 < middle - branch.start < count else count // 2


@inline
def _plan_collapse(branch: Ptr, left: Ptr, right: Ptr) -> None:
    """Share each number of slots between the children at least cost (Ylitie et al. 2017, 3.1)."""
    for slots in range(2, BRANCHING + 1):
        branch.cost[slots] = INF
        for share in range(1, slots):
            cost = left.cost[share] + right.cost[slots - share]
            if cost < branch.cost[slots]:
                branch.cost[slots], branch.left_slots[slots] = cost, share
    branch.cost[1] = _half_area(_box(branch)) + branch.cost[BRANCHING]  # As a node of its own.
    for slots in range(2, BRANCHING):
        if branch.cost[1] < branch.cost[slots]:
            branch.cost[slots], branch.left_slots[slots] = branch.cost[1], 0


@kernel(WORK)
def grow_binary(work: Ptr) -> int:
    """Fill `work.branches` and return how many are leaves."""
    branches, pending = work.branches, work.pending
    for place in range(work.count if work.of_triangles else 0):
        _bound_triangle(work, place)
    branches[0].count = work.count
    total = waiting = 1
    while waiting:  # Depth first, so that the boxes of a subtree stay in the cache.
        waiting -= 1
        branch = branches[pending[waiting]]
        left_count = _split(work, branch)
        if left_count:
            left, right = branches[total], branches[total + 1]
            left.start, left.count = branch.start, left_count
            right.start, right.count = branch.start + left_count, branch.count - left_count
            left.depth = right.depth = branch.depth + 1
            branch.left, pending[waiting], pending[waiting + 1] = total, total + 1, total
            total, waiting = total + 2, waiting + 2
    for index in range(total - 1, -1, -1):
        branch = branches[index]
        if branch.left != LEAF:
            _plan_collapse(branch, branches[branch.left], branches[branch.left + 1])
    return (total + 1) // 2


@inline
def _fill_pack(work: Ptr, leaf: Ptr, pack: Ptr) -> None:
    members = work.order + leaf.start
    for i in range(leaf.count):
        triangle, slot = members[i], 0
        for other in range(leaf.count):
            slot += members[other] < triangle
        pack.triangles[slot] = triangle
        for axis in range(3):
            pack.a[axis * BRANCHING + slot] = _position(work, triangle, 0)[axis]
            pack.b[axis * BRANCHING + slot] = _position(work, triangle, 1)[axis]
            pack.c[axis * BRANCHING + slot] = _position(work, triangle, 2)[axis]


@inline
def _branch_in_slot(branches: Ptr, index: int, slot: int) -> int:
    """Follow the plan from a node's branch down to one of its slots; -1 if that slot is spare."""
    slots = BRANCHING
    while branches[index].left_slots[slots]:
        share, left = branches[index].left_slots[slots], branches[index].left
        if slot < share:
            index, slots = left, share
        else:
            index, slots, slot = left + 1, slots - share, slot - share
    return index if slot == 0 else -1


PACK_BYTES, NODE_BYTES = PACK.itemsize, NODE.itemsize


@kernel(WORK)
def collapse(work: Ptr) -> None:
    """Write the wide tree breadth first, and note its node count and depth."""
    branch_of_node, first_node = work.pending, work.pack_count * PACK_BYTES
    branch_of_node[0] = index = next_pack = level_end = 0
    work.node_count = 1
    while index < work.node_count:
        if index == level_end:
            work.depth, level_end = work.depth + 1, work.node_count
        node = _node_at(work.tree, first_node + index * NODE_BYTES)
        for slot in range(BRANCHING):
            found = _branch_in_slot(work.branches, branch_of_node[index], slot)
            child = work.branches[max(found, 0)]
            box = _box(child) if found >= 0 else spread_over(INF, 8)  # No ray enters an empty box.
            for axis in range(3):
                node.bounds[2 * axis * BRANCHING + slot] = lane(box, axis)
                node.bounds[(2 * axis + 1) * BRANCHING + slot] = -lane(box, axis + 4)
            if found < 0:
                continue
            if child.left != LEAF:
                place = (first_node + work.node_count * NODE_BYTES) // CACHE_LINE
                branch_of_node[work.node_count], node.children[slot] = found, place * 8 + IS_NODE
                work.node_count += 1
            elif work.of_triangles:
                _fill_pack(work, child, _pack_at(work.tree, next_pack))
                node.children[slot] = next_pack // CACHE_LINE * 8 + IS_PACK
                next_pack += PACK_BYTES
            else:
                node.children[slot] = work.order[child.start] * 8 + IS_INSTANCE
        index += 1
