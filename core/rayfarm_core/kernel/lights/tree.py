"""Pick a light by its estimated contribution, down a hierarchy (Conty and Kulla 2018).

A cluster bounds its lights' positions by a box and their normals by a ball, which spares the
trigonometry of cones. An estimate is 0 only where none of the lights can be seen.
"""

from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.lanes import Floats, Ints, Vec3
from ..math.memory import VEC3, Ptr
from ..math.simd import any_true, clamp, fma, lane, spread, sqrt, where
from ..math.structs import gather
from ..math.vec import dot
from ..sampling.warps import BELOW_ONE

FANOUT = 4
CLUSTER = np.dtype(  # Siblings follow one another. Spare ones have no intensity.
    [
        ("center", VEC3),
        ("half_size", VEC3),
        ("radius", "f4"),
        ("intensity", "f4"),
        ("axis", VEC3),
        ("spread", "f4"),  # No light's normal is further from the axis.
        ("gain", "f4"),  # 1, but for a lone spot light's falloff.
        ("child", "i4"),  # The first of its children, or the complement (~) of its light.
        ("end_rank", "i4"),  # Its lights' ranks end here.
        ("padding", "i4"),
    ]
)


@inline
def _estimate(cluster: Any, position: Vec3, normal: Vec3) -> Floats:
    """`normal` is 0 where both sides of the surface take light."""
    span, half, radius = cluster.center - position, cluster.half_size, spread(cluster.radius)
    gap = max(abs(span) - half, 0)
    nearest = max(sqrt(dot(gap, gap)), fma(radius, 0.1, 1e-9))
    above = where(dot(normal, normal) > 0, dot(normal, span) + dot(abs(normal), half), nearest)
    before = dot(abs(cluster.axis), half) - dot(cluster.axis, span)
    before = fma(cluster.spread, fma(radius, 2, nearest), before) * cluster.gain
    cosines = clamp(above, 0, nearest) * clamp(before, 0, nearest)
    distance2 = fma(radius * radius, 0.3, max(dot(span, span), 1e-12))
    return cluster.intensity * (cosines / (nearest * nearest * distance2))


@outline
def _siblings(clusters: Ptr, first: Ints, position: Vec3, normal: Vec3) -> Any:
    """The running sums of four clusters' estimates."""
    if not any_true(first != lane(first, 0)):  # As at the root.
        siblings = clusters + lane(first, 0)
        a = _estimate(siblings[0], position, normal)
        b = c = d = a + _estimate(siblings[1], position, normal)
        if siblings[2].intensity > 0:
            c = b + _estimate(siblings[2], position, normal)
            d = c + _estimate(siblings[3], position, normal)
        return a, b, c, d
    a = _estimate(gather(clusters, first), position, normal)
    b = a + _estimate(gather(clusters, first + 1), position, normal)
    c = b + _estimate(gather(clusters, first + 2), position, normal)
    return a, b, c, c + _estimate(gather(clusters, first + 3), position, normal)


@inline
def _share(sums: Any, choice: Ints) -> tuple[Floats, Floats]:
    """Where a sibling's share of the sum starts, and its size."""
    a, b, c, d = sums
    low = where(choice == 0, 0, where(choice == 1, a, where(choice == 2, b, c)))
    return low, where(choice == 0, a, where(choice == 1, b, where(choice == 2, c, d))) - low


@outline
def descend(clusters: Ptr, position: Vec3, normal: Vec3, u: Floats) -> tuple[Ints, Floats, Floats]:
    """Return a light, its chance (0 if none can be seen), and `u` stretched back over [0, 1)."""
    child, chance, going = spread(0), spread(1.0), spread(True)
    while any_true(going):
        first = max(child, 0)
        sums = a, b, c, total = _siblings(clusters, first, position, normal)
        mark = u * total
        choice = where(mark < a, 0, where(mark < b, 1, where(mark < c, 2, 3)))
        low, size = _share(sums, choice)
        next_child = where(size > 0, gather(clusters, first + choice).child, -1)
        step = (
            next_child,
            where(size > 0, chance * size / total, 0),
            clamp((mark - low) / size, 0, BELOW_ONE),
        )
        child, chance, u = where(going, step, (child, chance, u))
        going = child >= 0
    return ~child, chance, u


@outline
def chance_of(clusters: Ptr, position: Vec3, normal: Vec3, rank: Ints) -> Floats:
    """The chance that `descend` picks the light of this rank. Lanes with rank -1 are ignored."""
    child, chance, going = spread(0), spread(1.0), rank >= 0
    while any_true(going):
        first, choice = where(going, child, 0), spread(0)
        for sibling in range(FANOUT - 1):
            choice = where(rank >= gather(clusters, first + sibling).end_rank, sibling + 1, choice)
        sums = _siblings(clusters, first, position, normal)
        size = _share(sums, choice)[1]
        chance = where(going, where(size > 0, chance * size / sums[3], 0), chance)
        child = gather(clusters, first + choice).child
        going &= child >= 0
    return chance
