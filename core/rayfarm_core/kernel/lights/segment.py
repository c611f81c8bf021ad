"""Select a local light for a whole segment of a ray, and a point on the segment to light.

Seen from a light, equal angles of the segment gather equal light. So points are sampled by angle
(equiangular sampling; Kulla and Fajardo 2012), within the part that the light's cone reaches.
"""

import math
from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, clamp, fma, sqrt, where
from ..backend.structs import gather, gather_uniform
from ..math.functions import atan2, sincos_turns
from ..math.vec import ZERO, dot, normalize_or
from .tree import choose_sibling

_MIN_COSINE = 0.01  # The bound on a node's cone is an estimate, so no light is ruled out by it.
_MIN_ANGLE = 1e-3  # Over less, rounding would show, and there is nothing to gain.


class _View(NamedTuple):
    """A segment as a node sees it. Angles are from the point of its line that is nearest."""

    nearest: Floats  # How far along the segment that point is,
    height: Floats  # and how far from the node, which is never less than a part of its radius.
    axis_across: Floats  # The node's axis: toward that point, and along the segment.
    axis_along: Floats


class Equiangular(NamedTuple):
    nearest: Floats
    height: Floats
    first_angle: Floats
    last_angle: Floats


@inline
def _view(node: Any, origin: Vec3, direction: Vec3) -> _View:
    span = node.center - origin
    nearest = dot(span, direction)
    across = fma(direction, nearest, -span)
    height = sqrt(fma(node.radius * node.radius, 0.3, max(dot(across, across), 1e-12)))
    axis_across = dot(node.axis, normalize_or(across, across))
    return _View(nearest, height, axis_across, dot(node.axis, direction))


@inline
def _toward(view: _View, t: Floats) -> tuple[Floats, Floats]:
    """The cosine and the sine of a point's angle."""
    along = t - view.nearest
    inverse = 1 / sqrt(fma(along, along, view.height * view.height))
    return view.height * inverse, along * inverse


@inline
def _importance(node: Any, origin: Vec3, direction: Vec3, length: Floats) -> Floats:
    view = _view(node, origin, direction)
    (x0, y0), (x1, y1) = _toward(view, broadcast(0.0)), _toward(view, length)
    chord = sqrt((x1 - x0) * (x1 - x0) + (y1 - y0) * (y1 - y0) + 1e-12)
    a, b = view.axis_across, view.axis_along
    peaks_within = (b * x0 > a * y0) & (b * x1 < a * y1)
    cosine = where(peaks_within, sqrt(a * a + b * b), max(a * x0 + b * y0, a * x1 + b * y1))
    slack = node.radius * max(x0, x1) / view.height
    emitted = clamp((cosine + node.spread + slack) * node.falloff, _MIN_COSINE, 1)
    return node.intensity * emitted * chord / view.height


@noinline
def sample_light_tree_along(
    nodes: Ptr, origin: Vec3, direction: Vec3, length: Floats, u: Floats
) -> tuple[Ints, Floats, Floats]:
    """Return a leaf of the light tree, its pmf, and `u` remapped to [0, 1)."""
    node, pmf = broadcast(0), broadcast(1.0)
    child, descending = broadcast(0), broadcast(nodes[1].intensity > ZERO)
    while any_true(descending):
        first = max(child, 0)
        a = _importance(gather_uniform(nodes, first), origin, direction, length)
        b = a + _importance(gather_uniform(nodes, first + 1), origin, direction, length)
        c = b + _importance(gather_uniform(nodes, first + 2), origin, direction, length)
        d = c + _importance(gather_uniform(nodes, first + 3), origin, direction, length)
        choice, size, remapped = choose_sibling((a, b, c, d), u)
        step = where(size > 0, first + choice, 0), where(size > 0, pmf * size / d, 0), remapped
        node, pmf, u = where(descending, step, (node, pmf, u))
        child = gather(nodes, node).child
        descending &= (child >= 0) & (pmf > 0)
    return node, pmf, u


@inline
def equiangular_toward(node: Any, origin: Vec3, direction: Vec3, length: Floats) -> Equiangular:
    view = _view(node, origin, direction)
    first, last = atan2(-view.nearest, view.height), atan2(length - view.nearest, view.height)
    a, b, cos_outer = view.axis_across, view.axis_along, max(-node.spread, 0)
    has_cone = node.spread < 1e-3
    if any_true(has_cone):
        half = atan2(sqrt(max(a * a + b * b - cos_outer * cos_outer, 0)), cos_outer)
        middle, half = atan2(b, a), half + node.radius / view.height
        within = max(first, middle - half), min(last, middle + half)
        first, last = where(has_cone & (half < 0.501 * math.pi), within, (first, last))
    return Equiangular(view.nearest, view.height, first, last)


@inline
def is_usable(angles: Equiangular) -> Mask:
    return angles.last_angle - angles.first_angle > _MIN_ANGLE


@inline
def sample_equiangular(angles: Equiangular, u: Floats) -> Floats:
    angle = fma(u, angles.last_angle - angles.first_angle, angles.first_angle)
    cosine, sine = sincos_turns(fma(angle, 0.5 / math.pi, 0.5))
    return fma(angles.height, sine / cosine, angles.nearest)


@inline
def equiangular_pdf(angles: Equiangular, t: Floats, is_sampled: Mask) -> Floats:
    """The pdf per unit length. A point that `is_sampled` by angle is in range, however rounded."""
    along, height = t - angles.nearest, angles.height
    angle = atan2(along, height)
    is_within = is_sampled | ((angle >= angles.first_angle) & (angle <= angles.last_angle))
    pdf = height / ((angles.last_angle - angles.first_angle) * fma(along, along, height * height))
    return where(is_within & is_usable(angles), pdf, 0)
