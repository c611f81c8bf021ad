"""Photon maps: kd-trees with sixteen photons in a leaf, and the irradiance that they estimate.

A tree is implicit. A run of leaves splits in its middle, by the plane stored at that index.
"""

import math
from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.lanes import Ints, Mask, Vec3
from ..math.memory import VEC3, Ptr, load_some, pointer_to, store
from ..math.simd import (
    as_floats,
    as_ints,
    count_bits,
    lane,
    lane_numbers,
    lowest_bit,
    spread_over,
    to_bits,
    to_ints,
    where,
)
from ..math.vec import INF, ONE, ZERO, dot, f32, grey

# `facts` holds the surface's normal (7 bits an axis), whether it is a caustic, and its bounces.
PHOTON = np.dtype([("position", VEC3), ("power", VEC3), ("facts", "u4"), ("number", "i4")])
CAUSTIC_BIT, BOUNCES_SHIFT = 1 << 21, 22
FACES_AWAY_BELOW = f32(-0.3 * 63)  # Photons round a corner make up for the half disk that it hides.

LEAF_SIZE = 16
LEAF = np.dtype([(axis, "f4", LEAF_SIZE) for axis in "xyz"])  # Spare places are infinitely far.
PLANE = np.dtype([("axis", "i4"), ("at", "f4")])
PHOTON_MAP = np.dtype(
    [
        ("photons", pointer_to(PHOTON)),
        ("leaves", pointer_to(LEAF)),
        ("planes", pointer_to(PLANE)),
        ("count", "i4"),
        ("reach", "f4"),  # The fixed radius, or the most that a search for neighbours may take.
        ("per_path", "f4"),  # 1 over the photons that were emitted.
    ]
)
PHOTON_MAPS = np.dtype(
    [
        ("overall", PHOTON_MAP),
        ("caustic", PHOTON_MAP),
        *((name, "i4") for name in ("in_use", "final_gather", "neighbors")),  # 0: by radius.
    ]
)
MOST_NEIGHBORS = 2048
NEIGHBORHOOD = np.dtype(
    [
        ("distances2", "f4", 2 * MOST_NEIGHBORS + 4 * LEAF_SIZE),
        ("indices", "i4", 2 * MOST_NEIGHBORS + 4 * LEAF_SIZE),
        ("pending", [("low", "i4"), ("high", "i4"), ("distance2", "f4")], 32),
    ]
)


@inline
def describe_photon(normal: Vec3, bounces: Ints, is_caustic: Mask) -> Ints:
    x, y, z = normal * 63 + 64.5
    packed = to_ints(x) | to_ints(y) << 7 | to_ints(z) << 14
    return packed | where(is_caustic, CAUSTIC_BIT, 0) | bounces << BOUNCES_SHIFT


@inline
def _count_below(near: Ptr, count: int, limit: f32) -> int:
    total = 0
    for first in range(0, count, LEAF_SIZE):
        total += count_bits(to_bits(load_some(near.distances2, first, LEAF_SIZE) < limit))
    return total


@inline
def _keep_nearest(near: Ptr, count: int, wanted: int, reach2: f32) -> tuple[int, f32]:
    """Keep at most `wanted`, and return the squared distance of the nearest that is left out."""
    store(near.distances2, count, spread_over(INF, LEAF_SIZE))
    low, high = np.int32(0), as_ints(reach2)  # Bisecting the bits bounds the number of steps.
    while high - low > 1:
        middle = np.int32(low + (high - low) // 2)
        below = _count_below(near, count, as_floats(middle))
        low, high = (middle, high) if below <= wanted else (low, middle)
        if below == wanted:
            break
    kept, limit = 0, as_floats(low)
    for index in range(count):
        distance2 = near.distances2[index]
        near.distances2[kept], near.indices[kept] = distance2, near.indices[index]
        kept += distance2 < limit
        reach2 = min(reach2, distance2 if distance2 >= limit else INF)
    return kept, reach2


@inline
def _sum_power(photons: Ptr, near: Ptr, count: int, reach2: f32, normal: Vec3, most: int) -> Vec3:
    """Weighted by Epanechnikov's kernel, whose mean over the disk is 1."""
    total, inverse = Vec3(ZERO, ZERO, ZERO), ONE / reach2
    for index in range(count):
        photon = photons[near.indices[index]]
        facts = np.int64(photon.facts)
        facing = Vec3(
            f32((facts & 127) - 64), f32((facts >> 7 & 127) - 64), f32((facts >> 14 & 127) - 64)
        )
        counts = (dot(facing, normal) > FACES_AWAY_BELOW) & (facts >> BOUNCES_SHIFT <= most)
        total += photon.power * (f32(2 * counts) * (ONE - near.distances2[index] * inverse))
    return total


@outline
def _estimate(tree: Ptr, neighbors: int, near: Ptr, point: Vec3, normal: Vec3, most: int) -> Vec3:
    reach2, total, count = tree.reach * tree.reach, Vec3(ZERO, ZERO, ZERO), 0
    full = 2 * (neighbors or MOST_NEIGHBORS) + LEAF_SIZE
    run, waiting = near.pending[0], 1
    run.low, run.high, run.distance2 = 0, (tree.count + LEAF_SIZE - 1) // LEAF_SIZE, ZERO
    while waiting:
        waiting -= 1
        run = near.pending[waiting]
        low, high, distance2 = run.low, run.high, run.distance2
        if distance2 >= reach2:
            continue
        while high - low > 1:  # Down to the nearest leaf, leaving the far sides for later.
            middle, run = (low + high) >> 1, near.pending[waiting]
            offset = point[tree.planes[middle].axis] - tree.planes[middle].at
            run.low, run.high = (middle, high) if offset < ZERO else (low, middle)
            low, high = (low, middle) if offset < ZERO else (middle, high)
            run.distance2, waiting = max(distance2, offset * offset), waiting + 1
        leaf = tree.leaves[low]
        span = (
            Vec3(load_some(leaf.x, 0, 16), load_some(leaf.y, 0, 16), load_some(leaf.z, 0, 16))
            - point
        )
        distances2 = dot(span, span)
        bits = to_bits(distances2 < reach2)
        while bits:
            slot = lowest_bit(bits)
            near.distances2[count], near.indices[count] = (
                lane(distances2, slot),
                low * LEAF_SIZE + slot,
            )
            count, bits = count + 1, bits & (bits - 1)
        if count >= full and neighbors:
            count, reach2 = _keep_nearest(near, count, neighbors, reach2)
        elif count >= full:
            total, count = total + _sum_power(tree.photons, near, count, reach2, normal, most), 0
    if neighbors and count > neighbors:
        count, reach2 = _keep_nearest(near, count, neighbors, reach2)
    total += _sum_power(tree.photons, near, count, reach2, normal, most)
    return (
        total * (tree.per_path / (f32(math.pi) * reach2))
        if reach2 > ZERO
        else Vec3(ZERO, ZERO, ZERO)
    )


@outline
def irradiance_at(maps: Ptr, tree: Ptr, near: Ptr, point: Any, wanted: Mask) -> Vec3:
    """`point` is a position, its normal, and the most bounces that a photon may have made."""
    (p, n, most), irradiance, bits = point, grey(0.0), to_bits(wanted) if tree.count else 0
    while bits:
        slot = lowest_bit(bits)
        position = Vec3(lane(p.x, slot), lane(p.y, slot), lane(p.z, slot))
        normal = Vec3(lane(n.x, slot), lane(n.y, slot), lane(n.z, slot))
        estimate = _estimate(tree, maps.neighbors, near, position, normal, lane(most, slot))
        irradiance = where(lane_numbers() == slot, estimate, irradiance)
        bits &= bits - 1
    return irradiance
