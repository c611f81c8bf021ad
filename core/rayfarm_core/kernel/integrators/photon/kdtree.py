"""Order photons into the kd-tree that `estimate` searches."""

import numpy as np

from ...backend.entry import kernel
from ...backend.jit import inline
from ...backend.memory import Ptr, floats_at, load_n, store
from ...backend.simd import lane
from ...math.vec import INF, f32
from .estimate import LEAF_SIZE, PHOTON_MAP

LEAF_RANGE = np.dtype([("low", "i4"), ("high", "i4")])


@inline
def _longest_axis(photons: Ptr, start: int, end: int) -> int:
    low = high = load_n(floats_at(photons[start], 0), 0, 4)
    for index in range(start, end):
        position = load_n(floats_at(photons[index], 0), 0, 4)
        low, high = min(low, position), max(high, position)
    x, y, z = lane(high - low, 0), lane(high - low, 1), lane(high - low, 2)
    return 0 if x >= max(y, z) else (1 if y >= z else 2)


@inline
def _partition(photons: Ptr, start: int, end: int, axis: int, pivot: f32, or_equal: bool) -> int:
    """Partition about a pivot. Swapping every time spares an unpredictable branch."""
    middle = start
    for index in range(start, end):
        here, there = floats_at(photons[index], 0), floats_at(photons[middle], 0)
        value, photon = here[axis], load_n(here, 0, 8)
        store(here, 0, load_n(there, 0, 8))
        store(there, 0, photon)
        middle += (value < pivot) | (or_equal & (value == pivot))
    return middle


@inline
def _select(photons: Ptr, start: int, end: int, rank: int, axis: int) -> f32:
    """Move the photon of this rank into its place, and return its coordinate (quickselect)."""
    while True:
        a, b = floats_at(photons[start], 0)[axis], floats_at(photons[end - 1], 0)[axis]
        c = floats_at(photons[(start + end) // 2], 0)[axis]
        pivot = max(min(a, b), min(max(a, b), c))
        below = _partition(photons, start, end, axis, pivot, False)
        if below > rank:
            end = below
        elif below > start:
            start = below
        else:  # The pivot is the minimum, which all the photons on a wall may share.
            start = _partition(photons, start, end, axis, pivot, True)
            if start > rank:
                return pivot


@kernel(PHOTON_MAP, LEAF_RANGE)
def build_kdtree(tree: Ptr, stack: Ptr) -> None:
    """Fill in the map's planes and leaves. Positions must be finite; `stack` holds 64 ranges."""
    stack[0].high, stack_size = (tree.count + LEAF_SIZE - 1) // LEAF_SIZE, 1
    while stack_size:
        stack_size -= 1
        low, high = stack[stack_size].low, stack[stack_size].high
        start, end, middle = low * LEAF_SIZE, min(high * LEAF_SIZE, tree.count), (low + high) >> 1
        if high - low > 1:
            plane = tree.planes[middle]
            plane.axis = _longest_axis(tree.photons, start, end)
            plane.at = _select(tree.photons, start, end, middle * LEAF_SIZE, plane.axis)
            stack[stack_size].low = stack[stack_size + 1].high = middle
            stack[stack_size + 1].low, stack_size = low, stack_size + 2
            continue
        leaf = tree.leaves[low]
        for slot in range(LEAF_SIZE):
            leaf.x[slot] = INF
            if start + slot < end:
                leaf.x[slot], leaf.y[slot], leaf.z[slot] = tree.photons[start + slot].position
