"""Cut the samples into regions, by a k-d tree over position and normal."""

import numpy as np

from ..backend.entry import kernel
from ..backend.jit import inline
from ..backend.memory import Ptr, copy, floats_at, load_n, pointer_to, select, stack_array
from ..backend.simd import broadcast_n, lane
from ..math.vec import INF, ZERO, f32
from .layout import REGION_NODE

KEY = np.dtype([("values", "f4", 6), ("sample", "i4"), ("padding", "i4")])
NODE_RANGE = np.dtype([("first", "i4"), ("end", "i4")])
REGION_BUILD = np.dtype(
    [
        ("keys", pointer_to(KEY)),  # They end up region after region.
        ("nodes", pointer_to(REGION_NODE)),
        ("ranges", pointer_to(NODE_RANGE)),  # Of each node's keys. The root's is given.
        ("max_nodes", "i4"),
        ("max_region_size", "i4"),
        ("normal_weight", "f4"),  # A normal's variance counts as this times all the position's.
        ("node_count", "i4"),  # The result.
    ]
)
_MAX_MEASURED_KEYS = 256

_spare_key = stack_array(KEY, 1)


@inline
def _choose_split(build: Ptr, first: int, end: int) -> tuple[int, float]:
    """Return the axis along which the keys vary most, and their mean along it."""
    origin, count = load_n(floats_at(build.keys[first], 0), 0, 8), 0
    sums = squares = broadcast_n(0.0, 8)
    for index in range(first, end, (end - first) // _MAX_MEASURED_KEYS + 1):
        values = load_n(floats_at(build.keys[index], 0), 0, 8) - origin
        sums, squares, count = sums + values, squares + values * values, count + 1
    means = sums / f32(count)
    variances = squares / f32(count) - means * means
    spread = lane(variances, 0) + lane(variances, 1) + lane(variances, 2)
    best, largest = 0, ZERO
    for axis in range(6):
        variance = lane(variances, axis)
        if axis >= 3:
            variance *= build.normal_weight * spread
        if variance > largest:
            best, largest = axis, variance
    return best, lane(origin + means, best)


@inline
def _partition(keys: Ptr, first: int, end: int, axis: int, split: float) -> int:
    middle, spare = first, _spare_key()
    for index in range(first, end):  # Swapping every time spares an unpredictable branch.
        copy(spare, keys[index])
        copy(keys[index], keys[middle])
        copy(keys[middle], spare)
        middle += select(spare.values[axis] > split, 0, 1)
    return middle


@kernel(REGION_BUILD)
def build_regions(build: Ptr) -> None:
    """Split breadth first. The leaves are left without their regions' numbers."""
    index, count = 0, 1
    while index < count:
        node, first, end = build.nodes[index], build.ranges[index].first, build.ranges[index].end
        middle = first
        if end - first > build.max_region_size and count + 2 <= build.max_nodes:
            node.axis, node.split = _choose_split(build, first, end)
            middle = _partition(build.keys, first, end, node.axis, node.split)
        if first < middle < end:
            node.child = count
            build.ranges[count].first, build.ranges[count].end = first, middle
            build.ranges[count + 1].first, build.ranges[count + 1].end = middle, end
            count += 2
        else:
            node.split, node.child = INF, index
        index += 1
    build.node_count = count
