"""Aim a photon from a source of light at a target.

A ray that meets a sphere leaves it at exactly one point, even if it starts inside. So a photon is
a point on a sphere around the target, and a sample of the light that arrives there from within.
That works for every type of light, and needs only `sample_li`.
"""

import math
from typing import Any, NamedTuple

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast, clamp, fma, sqrt, to_floats, where
from ..backend.structs import gather
from ..math.vec import dot, lerp, max_component, orthonormal_basis, to_world
from ..sampling.discrete import sample_discrete
from ..sampling.warps import ONE_MINUS_EPSILON, sample_disk


class ExitSample(NamedTuple):
    """Where a photon is to leave a target's sphere."""

    point: Vec3
    normal: Vec3
    pdf: Floats  # Per area.
    cell: Ints


@inline
def pair_of(aim: Ptr, cell: Ints) -> Any:
    return gather(aim.pairs, cell >> 2 * aim.side_bits)


@inline
def _sample_sphere(u: Floats, v: Floats) -> Vec3:
    """Lambert's equal-area map of a disk, which keeps the cells about +z compact."""
    x, y = sample_disk(u, v)
    square = min(x * x + y * y, 1)
    scale = 2 * sqrt(1 - square)
    return Vec3(x * scale, y * scale, 1 - 2 * square)


@inline
def sample_exit(aim: Ptr, u: Floats, v: Floats, u_fine: Floats) -> ExitSample:
    """`u_fine` gives back the bits of `u` that choosing a cell takes."""
    cell, pmf, u = sample_discrete(aim.cell_cdf, broadcast(0), aim.cell_count, u)
    u = min(u + u_fine * 2.0**-24 / pmf, ONE_MINUS_EPSILON)
    pair, side = pair_of(aim, cell), 1 << aim.side_bits
    column, row = to_floats(cell & side - 1), to_floats(cell >> aim.side_bits & side - 1)
    local = _sample_sphere((column + u) / side, (row + v) / side)
    normal = to_world(orthonormal_basis(pair.axis), local)
    pdf = pmf * (side * side / (4 * math.pi)) / (pair.radius * pair.radius)
    return ExitSample(fma(normal, pair.radius, pair.center), normal, pdf, cell)


@inline
def select_source_light(aim: Ptr, cell: Ints, u: Floats) -> tuple[Ints, Floats]:
    """Choose one light of a cell's source by power, and return it with its pmf."""
    pair = pair_of(aim, cell)
    low, high = gather(aim.light_cdf, pair.first), gather(aim.light_cdf, pair.end)
    u = clamp(lerp(low, high, u), low, high - 2.0**-24)
    index, pmf, _ = sample_discrete(aim.light_cdf, broadcast(0), aim.light_count, u)
    return gather(aim.lights, index), pmf / (high - low)


@inline
def leave_sphere(center: Vec3, radius: Floats, point: Vec3, direction: Vec3) -> Vec3:
    """Go from a point along a direction until the sphere lies behind."""
    return fma(direction, max(dot(center - point, direction) + radius, 0), point)


@inline
def is_in_own_target(aim: Ptr, cell: Ints, position: Vec3) -> Mask:
    """Boxes overlap, so a point belongs to the first that holds it."""
    first = broadcast(aim.target_count)
    for index in range(aim.target_count):
        box = aim.targets[index]
        is_inside = max_component(max(box.low - position, position - box.high)) <= 0
        first = where(is_inside, min(first, index), first)
    return first == pair_of(aim, cell).target
