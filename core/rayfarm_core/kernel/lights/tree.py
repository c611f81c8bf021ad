"""The light tree: select a light by its estimated contribution (Conty and Kulla 2018).

A node bounds its lights' positions by a box and their normals by a sphere, which spares the
trigonometry of cones. An importance is 0 only where none of the lights can be seen.
"""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import any_true, broadcast, clamp, fma, lane, sqrt, where
from ..backend.structs import gather
from ..math.vec import dot
from ..sampling.warps import ONE_MINUS_EPSILON

LIGHT_TREE_WIDTH = 4
LIGHT_TREE_NODE = np.dtype(  # Siblings follow one another. Unused ones have no intensity.
    [
        ("center", VEC3),
        ("half_size", VEC3),
        ("radius", "f4"),
        ("intensity", "f4"),
        ("axis", VEC3),
        ("spread", "f4"),  # No light's normal is further from the axis.
        ("falloff", "f4"),  # 1, except in the leaf of a spot light.
        ("child", "i4"),  # The first of its children, or the complement (~) of its light.
        ("leaf_end", "i4"),  # The leaf indices of its lights end here.
        ("padding", "i4"),
    ]
)


@inline
def _importance(node: Any, position: Vec3, normal: Vec3) -> Floats:
    """Estimate a node's light at a point. `normal` is 0 where both sides take light."""
    span, half, radius = node.center - position, node.half_size, broadcast(node.radius)
    gap = max(abs(span) - half, 0)
    nearest = max(sqrt(dot(gap, gap)), fma(radius, 0.1, 1e-9))
    # Bounds on the cosines at the surface and at the light, each times `nearest`.
    incident = where(dot(normal, normal) > 0, dot(normal, span) + dot(abs(normal), half), nearest)
    emitted = dot(abs(node.axis), half) - dot(node.axis, span)
    distance = where(broadcast(node.spread) < 0, nearest, fma(radius, 2, nearest))
    emitted = fma(node.spread, distance, emitted) * node.falloff
    cosines = clamp(incident, 0, nearest) * clamp(emitted, 0, nearest)
    distance2 = fma(radius * radius, 0.3, max(dot(span, span), 1e-12))
    return node.intensity * (cosines / (nearest * nearest * distance2))


@noinline
def _sibling_cdf(nodes: Ptr, first: Ints, position: Vec3, normal: Vec3) -> Any:
    """The unnormalized CDF of four siblings' importances."""
    if not any_true(first != lane(first, 0)):  # As at the root.
        siblings = nodes + lane(first, 0)
        a = _importance(siblings[0], position, normal)
        b = c = d = a + _importance(siblings[1], position, normal)
        if siblings[2].intensity > 0:
            c = b + _importance(siblings[2], position, normal)
            d = c + _importance(siblings[3], position, normal)
        return a, b, c, d
    a = _importance(gather(nodes, first), position, normal)
    b = a + _importance(gather(nodes, first + 1), position, normal)
    c = b + _importance(gather(nodes, first + 2), position, normal)
    return a, b, c, c + _importance(gather(nodes, first + 3), position, normal)


@inline
def _interval(cdf: Any, choice: Ints) -> tuple[Floats, Floats]:
    """Where a sibling's interval of the CDF starts, and its size."""
    a, b, c, d = cdf
    low = where(choice == 0, 0, where(choice == 1, a, where(choice == 2, b, c)))
    return low, where(choice == 0, a, where(choice == 1, b, where(choice == 2, c, d))) - low


@inline
def choose_sibling(cdf: Any, u: Floats) -> tuple[Ints, Floats, Floats]:
    """Return a sibling, its importance, and `u` remapped to [0, 1)."""
    a, b, c, total = cdf
    scaled = u * total
    choice = where(scaled < a, 0, where(scaled < b, 1, where(scaled < c, 2, 3)))
    low, size = _interval(cdf, choice)
    return choice, size, clamp((scaled - low) / size, 0, ONE_MINUS_EPSILON)


@noinline
def sample_light_tree(nodes: Ptr, position: Vec3, normal: Vec3, u: Floats) -> Any:
    """Return a light, its pmf (0 if none can be seen), and `u` remapped to [0, 1)."""
    child, pmf, descending = broadcast(0), broadcast(1.0), broadcast(True)
    while any_true(descending):
        first = max(child, 0)
        cdf = _sibling_cdf(nodes, first, position, normal)
        choice, size, remapped = choose_sibling(cdf, u)
        step = (
            where(size > 0, gather(nodes, first + choice).child, -1),
            where(size > 0, pmf * size / cdf[3], 0),
            remapped,
        )
        child, pmf, u = where(descending, step, (child, pmf, u))
        descending = child >= 0
    return ~child, pmf, u


@noinline
def light_tree_pmf(nodes: Ptr, position: Vec3, normal: Vec3, leaf_index: Ints) -> Floats:
    """The probability that `sample_light_tree` selects a leaf. Lanes with -1 are ignored."""
    child, pmf, descending = broadcast(0), broadcast(1.0), leaf_index >= 0
    while any_true(descending):
        first, choice = where(descending, child, 0), broadcast(0)
        for sibling in range(LIGHT_TREE_WIDTH - 1):
            is_later = leaf_index >= gather(nodes, first + sibling).leaf_end
            choice = where(is_later, sibling + 1, choice)
        cdf = _sibling_cdf(nodes, first, position, normal)
        size = _interval(cdf, choice)[1]
        pmf = where(descending, where(size > 0, pmf * size / cdf[3], 0), pmf)
        child = gather(nodes, first + choice).child
        descending &= child >= 0
    return pmf
