"""What a path is inside of: absorption, nested solids, and the wavelength for dispersion.

Nested solids follow Schmidt and Budge (2002). A path lists the solids that it has entered, and the
one of the highest rank fills the space. A boundary that does not change that one is a false hit.
"""

from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, clamp, fma, sqrt, where
from ..backend.structs import gather, replace
from ..bsdfs.interaction import SurfaceInteraction
from ..lights.interface import FAR
from ..math.functions import exp3
from ..math.vec import dot, max_component
from ..sampling.dimensions import WAVELENGTH, sample_2d
from ..shapes.instance import object_of
from ..textures.shader import shader_reader
from .ranked_list import find_entry, with_entry, without_entry
from .state import vacuum

# An entry of the list is a rank, above the index of a SOLID. So the greatest entry fills the space.
SOLID_INDEX_BITS = 12
_INDEX_MASK = (1 << SOLID_INDEX_BITS) - 1
_VIOLET, _RED = 0.42, 0.67  # Micrometers. Each of the three channels takes a third of this range.

_read_absorption, _read_solid = shader_reader("absorption"), shader_reader("solid")


class Boundary(NamedTuple):
    """A surface, as the media on its two sides make it."""

    medium: Any  # Along the ray that arrives.
    beyond: Any  # For a ray that crosses.
    ior: Floats  # Inside over outside.
    is_false: Mask
    weight: Vec3  # The transmittance along the ray, times the color of a new wavelength.


@inline
def _ior_at(solid: Any, wavelength: Floats) -> Floats:
    """Cauchy's equation, as KHR_materials_dispersion fits it to the Abbe number."""
    shift = (solid.ior - 1) * solid.dispersion * (0.523655 / (wavelength * wavelength) - 1.5168)
    return where(wavelength > 0, max(solid.ior + shift * 0.05, 1e-2), solid.ior)


@inline
def _sample_wavelength(path: Any) -> tuple[Floats, Vec3]:
    """Return a wavelength and its color, whose mean is white."""
    u = sample_2d(path, WAVELENGTH)[0]
    blue, red = clamp((0.5 - u) * 3, 0, 1), clamp((u - 0.5) * 3, 0, 1)
    return fma(u, _RED - _VIOLET, _VIOLET), Vec3(red, 1 - red - blue, blue) * 3


class _Crossing(NamedTuple):
    near: Any  # The SOLID that fills the space before the surface,
    far: Any  # and the one behind it.
    after: Any  # The list of solids behind it.
    is_true: Mask
    is_false: Mask


@inline
def _cross(scene: Ptr, before: Any, hit: Any, surface: SurfaceInteraction) -> _Crossing:
    index, enters = _read_solid(surface.data), surface.cos_ng > 0
    entry = where(index > 0, object_of(scene.geometry, hit).rank << SOLID_INDEX_BITS | index, 0)
    found = find_entry(before, entry, _INDEX_MASK)
    # A ray that leaves a solid which it never entered started inside it.
    before = where(~enters & (found == 0), with_entry(before, entry), before)
    entry = where(enters | (found == 0), entry, found)
    after = where(enters, with_entry(before, entry), without_entry(before, entry))
    is_false = (index > 0) & (((before[0] ^ after[0]) & _INDEX_MASK) == 0)
    return _Crossing(
        near=gather(scene.solids, before[0] & _INDEX_MASK),
        far=gather(scene.solids, after[0] & _INDEX_MASK),
        after=after,
        is_true=(index > 0) & ~is_false,
        is_false=is_false,
    )


@inline
def _relative_ior(crossing: _Crossing, surface: SurfaceInteraction, wavelength: Floats) -> Floats:
    near, far = crossing.near, crossing.far
    own, other = where(surface.cos_ng > 0, (far, near), (near, far))
    # The sides of a mix share a SOLID, but each has its own index.
    inside = _ior_at(replace(own, "ior", surface.shader.ior), wavelength)
    # An index below 1 describes a bubble, and is already relative to what surrounds it.
    ior = where(inside < 1, inside, inside / max(_ior_at(other, wavelength), 1))
    return where(crossing.is_true, ior, surface.shader.ior)


@noinline
def _nested_boundary(
    scene: Ptr, path: Any, medium: Any, hit: Any, surface: SurfaceInteraction
) -> Boundary:
    crossing = _cross(scene, medium.solids, hit, surface)
    near, far = crossing.near, crossing.far
    wavelength, weight = medium.wavelength, exp3(near.absorption * -hit.t)
    disperses = crossing.is_true & (wavelength == 0) & (near.dispersion + far.dispersion > 0)
    if any_true(disperses):
        sampled, color = _sample_wavelength(path)
        wavelength, weight = where(disperses, (sampled, weight * color), (wavelength, weight))
    medium = replace(medium, "wavelength", wavelength)
    return Boundary(
        medium=replace(medium, "absorption", near.absorption),
        beyond=replace(replace(medium, "absorption", far.absorption), "solids", crossing.after),
        ior=_relative_ior(crossing, surface, wavelength),
        is_false=crossing.is_false,
        weight=weight,
    )


@noinline
def nested_shadow_boundary(
    scene: Ptr, solids: Any, hit: Any, surface: SurfaceInteraction
) -> tuple[Any, Floats, Mask]:
    """Return the medium beyond a shadow ray's hit, the relative index, and whether it is false."""
    crossing, no_wavelength = _cross(scene, solids, hit, surface), broadcast(0.0)
    beyond = replace(vacuum(), "absorption", crossing.far.absorption)
    beyond = replace(beyond, "solids", crossing.after)
    return beyond, _relative_ior(crossing, surface, no_wavelength), crossing.is_false


@inline
def _lone_boundary(medium: Any, hit: Any, surface: SurfaceInteraction) -> Boundary:
    """The boundary in a scene whose solids lie apart, each in a vacuum."""
    own = _read_absorption(surface.data)
    absorbs, enters = max_component(own) > 0, surface.cos_ng > 0
    along_ray = where((surface.cos_ng < 0) & absorbs, own, medium.absorption)
    is_solid = (surface.shader.ior != 1) | absorbs
    beyond = where(is_solid, where(enters, own, 0.0), medium.absorption)
    return Boundary(
        medium=medium,
        beyond=replace(medium, "absorption", beyond),
        ior=surface.shader.ior,
        is_false=broadcast(False),
        weight=exp3(along_ray * -hit.t),
    )


@inline
def boundary_at(
    scene: Ptr, path: Any, medium: Any, hit: Any, surface: SurfaceInteraction
) -> Boundary:
    if scene.has_nested_solids:
        return _nested_boundary(scene, path, medium, hit, surface)
    return _lone_boundary(medium, hit, surface)


@inline
def _listed(entries: Ptr) -> Any:
    return entries[0], entries[1], entries[2], entries[3]


@inline
def camera_medium(scene: Ptr) -> Any:
    medium = replace(vacuum(), "solids", _listed(scene.camera_solids))
    if scene.has_nested_solids:
        solid = gather(scene.solids, medium.solids[0] & _INDEX_MASK)
        medium = replace(medium, "absorption", solid.absorption)
    return replace(medium, "volumes", _listed(scene.camera_volumes))


@noinline
def transmittance_to_light(medium: Any, span: Vec3) -> Vec3:
    """Absorb along a shadow ray within one solid. Distant light is not dimmed."""
    distance = sqrt(dot(span, span))
    return exp3(medium.absorption * where(distance < 0.5 * FAR, -distance, 0))


@inline
def radiance_eta_scale(surface: SurfaceInteraction, is_transmission: Mask) -> Floats:
    """The factor 1 / eta ** 2 by which refraction scales radiance."""
    square = surface.shader.ior * surface.shader.ior
    return where(is_transmission, where(surface.cos_ng > 0, 1 / square, square), 1)
