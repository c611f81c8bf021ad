"""What every kind of light provides. Values are in lanes, each with a light of its own."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..compiler.jit import inline
from ..math.lanes import Floats, Mask, Vec3
from ..math.memory import VEC3, Ptr
from ..math.simd import spread
from ..math.vec import combine, frame_around
from ..sampling.warps import in_disk

FAR = 2.0**16  # Beyond all geometry, which the build scales to lie within 2 ** 10 of the origin.
LIGHT = np.dtype(  # Each kind says what it keeps in the fields that it uses.
    [
        ("position", VEC3),
        ("kind", "i4"),
        ("emission", VEC3),
        ("chance", "f4"),  # That its group picks it, unless that is by the tree.
        ("edge_u", VEC3),
        ("edge_v", VEC3),
        ("flags", "i4"),
        ("size", "f4"),
        ("axis", VEC3),
        ("clearance", "f4"),
        ("face", "i4"),
        ("rank", "i4"),  # Among the tree's leaves, or -1.
        ("padding", "i4", 2),
    ]
)


class Aim(NamedTuple):
    """A point on a light, as seen from a point that it may light."""

    direction: Vec3
    target: Vec3  # Where the shadow ray ends: just short of the light.
    radiance: Vec3  # Of a light that no ray can hit, the irradiance, with a density of 1.
    pdf: Floats  # Per solid angle. 0 if the sample is of no use.
    can_be_hit: Mask


class Emission(NamedTuple):
    origin: Vec3
    direction: Vec3
    power: Vec3  # On average, all that the light sends into the scene.


class Kind(NamedTuple):
    aim: Callable[..., Aim]  # (scene, light, position, u, v)
    emit: Callable[..., Emission]  # (scene, light, place, way): two pairs of uniform numbers.


@inline
def from_afar(scene: Ptr, toward: Vec3, irradiance: Vec3, place: tuple[Floats, Floats]) -> Emission:
    """Send distant light through a disk that covers the scene."""
    x, y = in_disk(*place)
    offset = combine(frame_around(toward), Vec3(x, y, spread(1.01))) * scene.radius
    area = math.pi * scene.radius * scene.radius
    return Emission(offset + scene.center, -toward, irradiance * area)
