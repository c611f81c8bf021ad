"""Lights. Each type is one file and one row of LIGHT_TYPES; `interface` says what it provides."""

from typing import Any

import numpy as np

from ..backend.dispatch import dispatch
from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import any_true, broadcast, where
from ..backend.structs import gather, gather_uniform, replace
from ..math.vec import broadcast3
from ..sampling.discrete import sample_discrete
from . import area, distant, environment, lamp, panel, sphere, spot, sun
from .interface import HIDDEN_FROM_PATHS, EmissionSample, LightHit, LightSample
from .motion import light_at
from .tree import light_tree_pmf, sample_light_tree

_BASIC_TYPES = area.TYPE, sphere.TYPE, spot.TYPE, distant.TYPE, environment.TYPE
_OPTIONAL_TYPES = panel.TYPE, lamp.TYPE, sun.TYPE  # Behind the scene's `has_optional_lights`.
LIGHT_TYPES = *_BASIC_TYPES, *_OPTIONAL_TYPES
FIRST_OPTIONAL_TYPE = len(_BASIC_TYPES)

BY_TREE = -1
LIGHT_SET = np.dtype(  # Lights of which one is sampled at each bounce, with one shadow ray.
    [
        ("first", "i4"),
        ("count", "i4"),
        ("cdf", "i4"),  # Where its CDF starts in the scene's `light_cdfs`, or BY_TREE.
    ]
)

NO_NODE = -1
LIGHT_BVH_NODE = np.dtype(  # Over the lights that have an `intersect`. Traversal needs no stack.
    [
        ("low", VEC3),
        ("high", VEC3),
        ("is_distant", "i4"),  # Then it has no box.
        ("child", "i4"),  # Its first child, or the complement (~) of its light.
        ("next", "i4"),  # The node to visit after all that is below this one, or NO_NODE.
    ]
)

_sample_li = dispatch([each.sample_li for each in _BASIC_TYPES])
_sample_optional_li = dispatch([each.sample_li for each in _OPTIONAL_TYPES])
_intersect = dispatch([each.intersect for each in LIGHT_TYPES])
_sample_le = dispatch([each.sample_le for each in LIGHT_TYPES])
_pdf_li = dispatch([each.pdf_li for each in LIGHT_TYPES])


@inline
def select_light(scene: Ptr, light_set: Ptr, position: Vec3, normal: Vec3, u: Floats) -> Any:
    """Return a light's index, its pmf, and `u` remapped to [0, 1)."""
    if light_set.count == 1:
        return broadcast(light_set.first), broadcast(1.0), u
    if light_set.cdf == BY_TREE:
        return sample_light_tree(scene.light_tree, position, normal, u)
    index, pmf, u = sample_discrete(scene.light_cdfs, broadcast(light_set.cdf), light_set.count, u)
    return index + light_set.first, pmf, u


@inline
def sample_light(
    scene: Ptr, index: Ints, position: Vec3, u: Floats, v: Floats, time: Floats
) -> LightSample:
    """Sample the light that arrives at `position`."""
    light = light_at(scene, gather_uniform(scene.lights, index), index, time)
    default = LightSample(position, position, broadcast3(0.0), broadcast(0.0), broadcast(True))
    arguments = scene, light, position, u, v
    sample = _sample_li(light.type, arguments, default)
    if scene.has_optional_lights:
        sample = _sample_optional_li(light.type - FIRST_OPTIONAL_TYPE, arguments, sample)
    return replace(sample, "is_delta", sample.is_delta | ((light.flags & HIDDEN_FROM_PATHS) != 0))


@inline
def intersect_light(scene: Ptr, light: Any, origin: Vec3, direction: Vec3) -> LightHit:
    missed = LightHit(broadcast(0.0), broadcast3(0.0), broadcast(0.0))
    return _intersect(light.type, (scene, light, origin, direction), missed)


@inline
def sample_emission(scene: Ptr, index: Ints, u_position: Any, u_direction: Any) -> EmissionSample:
    """Sample a ray that leaves the light."""
    light, zero = gather(scene.lights, index), broadcast3(0.0)
    arguments = scene, light, u_position, u_direction
    return _sample_le(light.type, arguments, EmissionSample(zero, zero, zero))


@inline
def light_pmf(scene: Ptr, light: Any, origin: Vec3, normal: Vec3) -> Floats:
    """The probability that its light set selects the light, at `origin`."""
    pmf = light.pmf
    if any_true(light.leaf_index >= 0):
        by_tree = light_tree_pmf(scene.light_tree, origin, normal, light.leaf_index)
        pmf = where(light.leaf_index >= 0, by_tree, pmf)
    return pmf


@inline
def light_pdf(
    scene: Ptr,
    index: Ints,
    origin: Vec3,
    normal: Vec3,
    distance: Floats,
    cosine: Floats,
    time: Floats,
) -> Floats:
    """The pdf per solid angle with which light sampling at `origin` finds a hit on an emitter."""
    light = light_at(scene, gather(scene.lights, index), index, time)
    pmf = light_pmf(scene, light, origin, normal)
    pdf = _pdf_li(light.type, (light, origin, distance, cosine), broadcast(0.0))
    return where(pmf > 0, pmf * pdf, 0)
