"""Lights. A kind is one file, and one row of KINDS; `interface` says what it provides."""

from typing import Any

import numpy as np

from ..compiler.dispatch import by_kind
from ..compiler.jit import inline
from ..math.lanes import Floats, Ints, Vec3
from ..math.memory import Ptr
from ..math.simd import any_true, spread, where
from ..math.structs import gather, gather_alike
from ..math.vec import grey
from ..sampling.warps import pick
from . import patch, sky, sphere, spot, sun, tree
from .interface import Aim, Emission

KINDS = [patch.KIND, sphere.KIND, spot.KIND, sun.KIND, sky.KIND]
PATCH, SPHERE, SPOT, SUN, SKY = range(len(KINDS))

BY_TREE = -1
GROUP = np.dtype(  # Lights that share one shadow ray at each bounce.
    [
        ("first", "i4"),
        ("count", "i4"),
        ("first_sum", "i4"),  # Where the running sum of their chances starts, or BY_TREE.
    ]
)

_aim, _emit = by_kind([kind.aim for kind in KINDS]), by_kind([kind.emit for kind in KINDS])


@inline
def choose_light(scene: Ptr, group: Ptr, position: Vec3, normal: Vec3, u: Floats) -> Any:
    """Return a light's index, its chance, and `u` stretched back over [0, 1)."""
    if group.count == 1:
        return spread(group.first), spread(1.0), u
    if group.first_sum == BY_TREE:
        return tree.descend(scene.clusters, position, normal, u)
    index, chance, u = pick(scene.light_sums, spread(group.first_sum), group.count, u)
    return index + group.first, chance, u


@inline
def aim(scene: Ptr, index: Ints, position: Vec3, u: Floats, v: Floats) -> Aim:
    light = gather_alike(scene.lights, index)
    nothing = Aim(position, position, grey(0.0), spread(0.0), spread(False))
    return _aim(light.kind, (scene, light, position, u, v), nothing)


@inline
def emit(scene: Ptr, index: Ints, place: Any, way: Any) -> Emission:
    light = gather(scene.lights, index)
    return _emit(light.kind, (scene, light, place, way), Emission(grey(0.0), grey(0.0), grey(0.0)))


@inline
def pdf_of_hit(
    scene: Ptr, index: Ints, ray: Any, t: Floats, cosine: Floats, normal: Vec3
) -> Floats:
    """The density with which light sampling at a ray's origin finds the point that the ray hit."""
    light = gather(scene.lights, index)
    chance = light.chance
    if any_true(light.rank >= 0):
        by_tree = tree.chance_of(scene.clusters, ray.origin, normal, light.rank)
        chance = where(light.rank >= 0, by_tree, chance)
    pdf = where(
        light.kind == SPHERE, sphere.pdf(light, ray.origin), patch.pdf(light, t * t, cosine)
    )
    return where(chance > 0, chance * pdf, 0)
