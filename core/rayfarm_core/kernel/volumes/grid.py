"""Null-collision tracking through a grid of densities, under a coarse grid of majorants.

The three channels share one majorant. At each collision, scattering is chosen against a null
collision by all the channels' throughputs, which is their balance heuristic (Kutz et al. 2017;
Miller, Georgiev and Jarosz 2019).
"""

from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import (
    any_true,
    broadcast,
    clamp,
    copysign,
    floor,
    fma,
    to_floats,
    to_ints,
    where,
)
from ..backend.structs import gather, replace
from ..math.functions import log
from ..math.vec import broadcast3, max_component, total
from ..sampling.sobol import hash32, to_unit
from .homogeneous import Flight
from .layout import Segment, safe_inverse, to_box

_GOLDEN = 0x9E3779B9
_ROULETTE_BELOW = 0.05  # Of the throughput with which a path or a shadow ray enters.


class _Traversal(NamedTuple):
    """A ray's walk through the majorant grid (Amanatides and Woo 1987)."""

    t: Floats
    cell: Vec3
    next_crossing: Vec3
    depth: Floats  # The majorant's optical depth that is left until the next collision.
    key: Ints  # Of its hashed random numbers.


class _BoxRay(NamedTuple):
    origin: Vec3
    direction: Vec3
    spacing: Vec3  # Between two crossings of each axis's planes.
    last_cell: Vec3
    length: Floats


@inline
def _index(position: Vec3, last: Vec3) -> Ints:
    x, y, z = clamp(position, 0, last)
    return (to_ints(z) * (to_ints(last.y) + 1) + to_ints(y)) * (to_ints(last.x) + 1) + to_ints(x)


@inline
def _start(volume: Any, segment: Segment, u: Floats, key: Ints) -> tuple[_BoxRay, _Traversal]:
    origin, direction = to_box(volume, segment.origin, segment.direction)
    position, inverse = origin * volume.cells, safe_inverse(direction * volume.cells)
    last_cell = -floor(-volume.cells) - 1
    cell = clamp(floor(position), 0, last_cell)
    far_side = cell + max(copysign(broadcast3(1.0), inverse), 0)
    walk = _Traversal(broadcast(0.0), cell, (far_side - position) * inverse, -log(1 - u), key)
    return _BoxRay(origin, direction, inverse, last_cell, segment.length), walk


@inline
def _advance(volumes: Ptr, volume: Any, ray: _BoxRay, walk: _Traversal) -> Any:
    """Go to the next collision or the next cell. Also return which, and the majorant there."""
    majorant = gather(volumes.majorants, volume.first_cell + _index(walk.cell, ray.last_cell))
    (x, y, z), rate = walk.next_crossing, majorant * volume.collision_rate
    crossing = min(min(x, y), z)
    end = min(crossing, ray.length)
    depth = rate * max(end - walk.t, 0)
    collides = walk.depth < depth
    is_x, is_y = ~collides & (x == crossing), ~collides & (y == crossing)
    is_z = ~collides & ~is_x & ~is_y
    step = Vec3(where(is_x, 1.0, 0.0), where(is_y, 1.0, 0.0), where(is_z, 1.0, 0.0))
    moved = _Traversal(
        t=where(collides, walk.t + walk.depth / rate, end),
        cell=walk.cell + copysign(step, ray.spacing),
        next_crossing=fma(step, abs(ray.spacing), walk.next_crossing),
        depth=walk.depth - depth,
        key=walk.key,
    )
    return moved, collides, majorant


@inline
def _collide(volumes: Ptr, volume: Any, ray: _BoxRay, walk: _Traversal, collides: Mask) -> Any:
    """Return the density at a collision, and the walk with the depth to the next one.

    One voxel is read, at a jittered position. On average that is trilinear interpolation, and
    tracking is linear in each density that it reads (Hofmann et al. 2021).
    """
    bits = hash32(walk.key)
    steps = Vec3(to_floats(bits & 1023), to_floats(bits >> 10 & 1023), to_floats(bits >> 22))
    jitter = fma(steps, 2.0**-10, 2.0**-11 - 0.5)
    voxel = fma(fma(ray.direction, walk.t, ray.origin), volume.resolution, jitter)
    density = gather(volumes.voxels, volume.first_voxel + _index(voxel, volume.resolution - 1))
    depth = -log(1 - to_unit(hash32(walk.key + _GOLDEN)))
    renewed = replace(replace(walk, "depth", depth), "key", walk.key + 2 * _GOLDEN % 2**32)
    return density, where(collides, renewed, walk)


@inline
def _roulette(weight: Vec3, floor_weight: Floats, u: Floats) -> tuple[Vec3, Floats]:
    """Raise a low weight to the floor, or end it. Also return `u`, remapped for the next time."""
    survival = min(max_component(weight) / floor_weight, 1)
    return where(u < survival, weight * (1 / survival), 0.0), u / survival


@noinline
def grid_transmittance(
    volumes: Ptr, volume: Any, segment: Segment, key: Ints, active: Mask
) -> Vec3:
    """Estimate the transmittance by ratio tracking (Novák, Selle and Jarosz 2014)."""
    ray, walk = _start(volume, segment, to_unit(key), hash32(key))
    transmittance, u_rr = broadcast3(1.0), to_unit(hash32(key ^ _GOLDEN))
    extinction = volume.extinction * (1 / volume.collision_rate)
    while any_true(active):
        walk, collides, majorant = _advance(volumes, volume, ray, walk)
        collides &= active
        if any_true(collides):
            density, walk = _collide(volumes, volume, ray, walk, collides)
            passed = transmittance * max(1 - extinction * (density / majorant), 0)
            passed_and_u = _roulette(passed, broadcast(_ROULETTE_BELOW), u_rr)
            transmittance, u_rr = where(collides, passed_and_u, (transmittance, u_rr))
        active &= (walk.t < ray.length) & (max_component(transmittance) > 0)
    return transmittance


@noinline
def sample_grid(
    volumes: Ptr,
    volume: Any,
    scattering: Vec3,
    segment: Segment,
    throughput: Vec3,
    numbers: tuple[Floats, Floats, Ints],
    active: Mask,
) -> Flight:
    """Track until the path scatters. One stratified number decides at which collision."""
    u_scatter, u_first, key = numbers
    ray, walk = _start(volume, segment, u_first, key)
    scatters, distance, emitted = broadcast(False), broadcast(0.0), broadcast3(0.0)
    floor_weight = max_component(throughput) * _ROULETTE_BELOW
    unscattered, u_rr = broadcast(1.0), to_unit(hash32(key ^ _GOLDEN))
    while any_true(active):
        walk, collides, majorant = _advance(volumes, volume, ray, walk)
        collides &= active
        if any_true(collides):
            density, walk = _collide(volumes, volume, ray, walk, collides)
            share = throughput * (min(density / majorant, 1) / volume.collision_rate)
            real, null = share * scattering, max(throughput - share * volume.extinction, 0)
            both = max(total(real) + total(null), 1e-36)
            left = unscattered * (1 - total(real) / both)
            is_real = left <= u_scatter
            carried = where(is_real, real, null)
            carried, u = _roulette(
                carried * (both / max(total(carried), 1e-36)), floor_weight, u_rr
            )
            after = carried, fma(share, volume.emission, emitted), left, u, walk.t
            before = throughput, emitted, unscattered, u_rr, distance
            throughput, emitted, unscattered, u_rr, distance = where(collides, after, before)
            scatters |= collides & is_real
        active &= ~scatters & (walk.t < ray.length) & (max_component(throughput) > 0)
    return Flight(scatters=scatters, distance=distance, throughput=throughput, emitted=emitted)
