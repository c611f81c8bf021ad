"""A directional light: `axis` points to it, and it fills a cap of height `size`."""

from typing import Any

from ..compiler.jit import inline
from ..math.lanes import Floats, Vec3
from ..math.memory import Ptr
from ..math.simd import any_true, fma, spread, where
from ..math.vec import combine, frame_around
from ..sampling.warps import in_cone
from .interface import FAR, Aim, Emission, Kind, from_afar


@inline
def aim(scene: Ptr, light: Any, position: Vec3, u: Floats, v: Floats) -> Aim:
    direction = light.axis
    if any_true(light.size > 0):
        within = combine(frame_around(light.axis), in_cone(light.size, u, v))
        direction = where(light.size > 0, within, direction)
    irradiance = light.emission / (1 - 0.5 * light.size)  # That is the cap's mean cosine.
    return Aim(direction, fma(direction, FAR, position), irradiance, spread(1.0), spread(False))


@inline
def emit(scene: Ptr, light: Any, place: Any, way: Any) -> Emission:
    seen = aim(scene, light, light.position, *way)
    return from_afar(scene, seen.direction, seen.radiance, place)


KIND = Kind(aim, emit)
