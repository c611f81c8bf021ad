"""Order photons into the kd-tree that `gathering` searches."""

import numpy as np

from ..compiler.entry import kernel
from ..compiler.jit import inline
from ..math.memory import Ptr, floats_at, load_some, store
from ..math.simd import lane
from ..math.vec import INF, f32
from .gathering import LEAF_SIZE, PHOTON_MAP

RUN = np.dtype([("low", "i4"), ("high", "i4")])


@inline
def _longest_axis(photons: Ptr, start: int, end: int) -> int:
    low = high = load_some(floats_at(photons[start], 0), 0, 4)
    for index in range(start, end):
        position = load_some(floats_at(photons[index], 0), 0, 4)
        low, high = min(low, position), max(high, position)
    x, y, z = lane(high - low, 0), lane(high - low, 1), lane(high - low, 2)
    return 0 if x >= max(y, z) else (1 if y >= z else 2)


@inline
def _partition(photons: Ptr, start: int, end: int, axis: int, pivot: f32, or_equal: bool) -> int:
    """Swapping every time spares a branch that cannot be predicted."""
    middle = start
    for index in range(start, end):
        here, there = floats_at(photons[index], 0), floats_at(photons[middle], 0)
        value, photon = here[axis], load_some(here, 0, 8)
        store(here, 0, load_some(there, 0, 8))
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
        else:  # The pivot is the least, and a whole wall of photons may share it.
            start = _partition(photons, start, end, axis, pivot, True)
            if start > rank:
                return pivot


@kernel(PHOTON_MAP, RUN)
def balance(tree: Ptr, pending: Ptr) -> None:
    """Every position must be finite. `pending` has room for 64 runs."""
    pending[0].high, waiting = (tree.count + LEAF_SIZE - 1) // LEAF_SIZE, 1
    while waiting:
        waiting -= 1
        low, high = pending[waiting].low, pending[waiting].high
        start, end, middle = low * LEAF_SIZE, min(high * LEAF_SIZE, tree.count), (low + high) >> 1
        if high - low > 1:
            plane = tree.planes[middle]
            plane.axis = _longest_axis(tree.photons, start, end)
            plane.at = _select(tree.photons, start, end, middle * LEAF_SIZE, plane.axis)
            pending[waiting].low = pending[waiting + 1].high = middle
            pending[waiting + 1].low, waiting = low, waiting + 2
            continue
        leaf = tree.leaves[low]
        for slot in range(LEAF_SIZE):
            leaf.x[slot] = INF
            if start + slot < end:
                leaf.x[slot], leaf.y[slot], leaf.z[slot] = tree.photons[start + slot].position
