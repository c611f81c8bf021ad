"""Photon maps, as kd-trees with sixteen photons in a leaf, and their density estimate.

A tree is implicit. A range of leaves splits in its middle, by the plane stored at that index.
"""

import math

import numpy as np

from ...backend.jit import inline, noinline
from ...backend.lanes import Ints, Mask, Vec3
from ...backend.memory import VEC3, Ptr, load_n, pointer_to, store
from ...backend.simd import (
    as_floats,
    as_ints,
    broadcast_n,
    count_bits,
    iota,
    lane,
    lowest_bit,
    to_bits,
    to_ints,
    where,
)
from ...backend.structs import lanes_struct
from ...bsdfs.interaction import SurfaceInteraction
from ...math.vec import INF, ONE, ZERO, broadcast3, dot, f32, vec3_lane

# `packed` holds the surface's normal (7 bits an axis), whether it is a caustic, and its bounces.
PHOTON = np.dtype([("position", VEC3), ("power", VEC3), ("packed", "u4"), ("path_id", "i4")])
Photon = lanes_struct(PHOTON)
CAUSTIC_BIT, BOUNCES_SHIFT = 1 << 21, 22
# Photons on a perpendicular wall are accepted: they offset the darkening at an inside edge.
MIN_NORMAL_DOT = f32(-0.3 * 63)

LEAF_SIZE = 16
PHOTON_LEAF = np.dtype(
    [(axis, "f4", LEAF_SIZE) for axis in "xyz"]
)  # Unused slots are infinitely far.
PLANE = np.dtype([("axis", "i4"), ("at", "f4")])
PHOTON_MAP = np.dtype(
    [
        ("photons", pointer_to(PHOTON)),
        ("leaves", pointer_to(PHOTON_LEAF)),
        ("planes", pointer_to(PLANE)),
        ("count", "i4"),
        ("radius", "f4"),  # The fixed radius, or the limit of a search for neighbors.
        ("per_path", "f4"),  # 1 over the photons that were emitted.
    ]
)
PHOTON_MAPS = np.dtype(
    [
        ("global_map", PHOTON_MAP),
        ("caustic_map", PHOTON_MAP),
        *((name, "i4") for name in ("final_gather", "neighbors")),  # 0 neighbors: by radius.
    ]
)
MAX_NEIGHBORS = 2048
NEIGHBORHOOD = np.dtype(
    [
        ("distances2", "f4", 2 * MAX_NEIGHBORS + 4 * LEAF_SIZE),
        ("indices", "i4", 2 * MAX_NEIGHBORS + 4 * LEAF_SIZE),
        ("stack", [("low", "i4"), ("high", "i4"), ("distance2", "f4")], 32),
    ]
)


@inline
def pack_photon(normal: Vec3, bounces: Ints, is_caustic: Mask) -> Ints:
    x, y, z = normal * 63 + 64.5
    packed = to_ints(x) | to_ints(y) << 7 | to_ints(z) << 14
    return packed | where(is_caustic, CAUSTIC_BIT, 0) | bounces << BOUNCES_SHIFT


@inline
def _count_below(near: Ptr, count: int, limit: f32) -> int:
    total = 0
    for first in range(0, count, LEAF_SIZE):
        total += count_bits(to_bits(load_n(near.distances2, first, LEAF_SIZE) < limit))
    return total


@inline
def _keep_nearest(near: Ptr, count: int, wanted: int, radius2: f32) -> tuple[int, f32]:
    """Keep at most `wanted`, and return the squared distance of the nearest that is left out."""
    store(near.distances2, count, broadcast_n(INF, LEAF_SIZE))
    low, high = np.int32(0), as_ints(radius2)  # Bisecting the bits bounds the number of steps.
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
        radius2 = min(radius2, distance2 if distance2 >= limit else INF)
    return kept, radius2


@inline
def _sum_power(
    photons: Ptr, near: Ptr, count: int, radius2: f32, normal: Vec3, max_bounces: int
) -> Vec3:
    """Sum the photons' power, weighted by Epanechnikov's kernel, whose mean over the disk is 1."""
    total, inverse = Vec3(ZERO, ZERO, ZERO), ONE / radius2
    for index in range(count):
        photon = photons[near.indices[index]]
        packed = np.int64(photon.packed)
        facing = Vec3(
            f32((packed & 127) - 64), f32((packed >> 7 & 127) - 64), f32((packed >> 14 & 127) - 64)
        )
        contributes = (dot(facing, normal) > MIN_NORMAL_DOT) & (
            packed >> BOUNCES_SHIFT <= max_bounces
        )
        total += photon.power * (f32(2 * contributes) * (ONE - near.distances2[index] * inverse))
    return total


@noinline
def _estimate(
    tree: Ptr, neighbors: int, near: Ptr, point: Vec3, normal: Vec3, max_bounces: int
) -> Vec3:
    radius2, total, count = tree.radius * tree.radius, Vec3(ZERO, ZERO, ZERO), 0
    full = 2 * (neighbors or MAX_NEIGHBORS) + LEAF_SIZE
    entry, stack_size = near.stack[0], 1
    entry.low, entry.high, entry.distance2 = 0, (tree.count + LEAF_SIZE - 1) // LEAF_SIZE, ZERO
    while stack_size:
        stack_size -= 1
        entry = near.stack[stack_size]
        low, high, distance2 = entry.low, entry.high, entry.distance2
        if distance2 >= radius2:
            continue
        while high - low > 1:  # Down to the nearest leaf, leaving the far sides for later.
            middle, entry = (low + high) >> 1, near.stack[stack_size]
            offset = point[tree.planes[middle].axis] - tree.planes[middle].at
            entry.low, entry.high = (middle, high) if offset < ZERO else (low, middle)
            low, high = (low, middle) if offset < ZERO else (middle, high)
            entry.distance2, stack_size = max(distance2, offset * offset), stack_size + 1
        leaf = tree.leaves[low]
        span = Vec3(load_n(leaf.x, 0, 16), load_n(leaf.y, 0, 16), load_n(leaf.z, 0, 16)) - point
        distances2 = dot(span, span)
        bits = to_bits(distances2 < radius2)
        while bits:
            slot = lowest_bit(bits)
            near.distances2[count], near.indices[count] = (
                lane(distances2, slot),
                low * LEAF_SIZE + slot,
            )
            count, bits = count + 1, bits & (bits - 1)
        if count >= full and neighbors:
            count, radius2 = _keep_nearest(near, count, neighbors, radius2)
        elif count >= full:
            total, count = (
                total + _sum_power(tree.photons, near, count, radius2, normal, max_bounces),
                0,
            )
    if neighbors and count > neighbors:
        count, radius2 = _keep_nearest(near, count, neighbors, radius2)
    total += _sum_power(tree.photons, near, count, radius2, normal, max_bounces)
    return (
        total * (tree.per_path / (f32(math.pi) * radius2))
        if radius2 > ZERO
        else Vec3(ZERO, ZERO, ZERO)
    )


@noinline
def estimate_irradiance(
    task: Ptr, tree: Ptr, surface: SurfaceInteraction, max_bounces: Ints, wanted: Mask
) -> Vec3:
    """Estimate the irradiance from the photons that have made at most `max_bounces`."""
    neighbors, near = task.maps.neighbors, task.neighborhood
    irradiance, bits = broadcast3(0.0), to_bits(wanted) if tree.count else 0
    while bits:
        slot = lowest_bit(bits)
        position, normal = vec3_lane(surface.position, slot), vec3_lane(surface.normal, slot)
        estimate = _estimate(tree, neighbors, near, position, normal, lane(max_bounces, slot))
        irradiance = where(iota() == slot, estimate, irradiance)
        bits &= bits - 1
    return irradiance
