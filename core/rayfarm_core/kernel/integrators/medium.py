"""Absorption inside solids, by the Beer-Lambert law."""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import sqrt, where
from ..bsdfs.interaction import SurfaceInteraction
from ..lights.interface import FAR
from ..math.functions import exp3
from ..math.vec import dot, max_component
from ..textures.shader import shader_reader
from .state import Medium

_read_absorption = shader_reader("absorption")


@inline
def transmittance_to_hit(medium: Any, surface: SurfaceInteraction, distance: Floats) -> Vec3:
    """A ray that meets an absorbing solid from behind was inside it, wherever it started."""
    own = _read_absorption(surface.data)
    absorption = where((surface.cos_ng < 0) & (max_component(own) > 0), own, medium.absorption)
    return exp3(absorption * -distance)


@noinline
def transmittance_to_light(medium: Any, span: Vec3) -> Vec3:
    """To a light within the same solid. Distant light is not dimmed, as for a ray that escapes."""
    distance = sqrt(dot(span, span))
    return exp3(medium.absorption * where(distance < 0.5 * FAR, -distance, 0))


@inline
def next_medium(scene: Ptr, medium: Any, surface: SurfaceInteraction, is_transmission: Mask) -> Any:
    """The medium in which a ray leaves the surface."""
    if not scene.has_absorption:
        return medium
    own = _read_absorption(surface.data)
    is_solid = (surface.shader.ior != 1) | (max_component(own) > 0)
    beyond = where(surface.cos_ng > 0, own, 0.0)
    return Medium(absorption=where(is_transmission & is_solid, beyond, medium.absorption))


@inline
def radiance_eta_scale(surface: SurfaceInteraction, is_transmission: Mask) -> Floats:
    """The factor 1 / eta ** 2 by which refraction scales radiance."""
    square = surface.shader.ior * surface.shader.ior
    return where(is_transmission, where(surface.cos_ng > 0, 1 / square, square), 1)
