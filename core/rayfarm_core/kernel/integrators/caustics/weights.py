"""Which paths photons carry, and how merging and path tracing share them.

A scattering is *sharp* if it is on a caster and not mostly diffuse, and *focused* if it is also as
good as a delta lobe. Photons follow sharp scatterings only. A path from the camera to a light has
at most one *merge vertex*:

- its last scattering that is not sharp, if sharp ones follow;
- or, if all are sharp, the last that is not focused, if focused ones follow.

Merging there and path tracing are weighted by the power heuristic, on estimates of their pdfs that
both can compute: the light's solid angle, and the BSDF's value at the merge vertex.
"""

from typing import Any

from ...backend.jit import inline
from ...backend.lanes import Floats, Ints, Mask, Vec3
from ...backend.memory import Ptr
from ...backend.simd import any_true, as_floats, as_ints, broadcast, clamp, where
from ...backend.structs import gather
from ...bsdfs.interaction import SurfaceInteraction, has_flag
from ...bsdfs.interface import BSDFSample
from ...math.vec import mean
from ...textures.shader import CASTS_CAUSTICS, GLOSSY_CASTER, TAKES_PHOTONS
from ..transparency import is_straight

# The bits of a camera path's `merge_state`, which is 0 while it has no merge vertex in prospect.
HAS_RECEIVER = 1  # That vertex is not sharp.
_ON_PHOTON_PATH = 2  # Photons also carry any light that the path's ray finds.
_MERGE_VALUE = ~3  # A float: f * cos at that vertex.


@inline
def is_sharp(surface: SurfaceInteraction, value: Vec3, diffuse: Vec3) -> Mask:
    """The same from both ends of a path, since the BSDF's parts are reciprocal."""
    return has_flag(surface, CASTS_CAUSTICS) & (2 * mean(diffuse) <= mean(value))


@inline
def is_focused(surface: SurfaceInteraction, pdf: Floats) -> Mask:
    """Of a sharp scattering."""
    return (pdf == 0) | ~has_flag(surface, GLOSSY_CASTER)


@inline
def merge_value_bits(value: Vec3) -> Ints:
    """f * cos, cut to the bits that a merge state has for it. It is never 0."""
    return as_ints(clamp(mean(value), 1e-6, 1e12)) & _MERGE_VALUE


@inline
def merge_weight(light_size: Floats, value_bits: Ints) -> Floats:
    ratio = light_size * as_floats(value_bits)
    return 1 / (1 + ratio * ratio)


@inline
def photon_share(scene: Ptr, light: Ints, radiance: Vec3) -> Floats:
    """The part of a light's radiance that photons carry: of the environment, only its sun."""
    above = clamp(1 - scene.caustics.environment_threshold / mean(radiance), 0, 1)
    return where(light == scene.light_count - 1, above, 1)


@inline
def _follows_merge_vertex(path: Any, surface: SurfaceInteraction, sharp: Mask, pdf: Floats) -> Mask:
    has_receiver, has_vertex = (path.merge_state & HAS_RECEIVER) != 0, path.merge_state != 0
    return sharp & has_vertex & (has_receiver | is_focused(surface, pdf))


@inline
def next_merge_state(scene: Ptr, path: Any, surface: SurfaceInteraction, bsdf: BSDFSample) -> Ints:
    if not scene.has_caustics:
        return broadcast(0)
    sharp = is_sharp(surface, bsdf.weight, bsdf.diffuse)
    value = merge_value_bits(bsdf.weight * bsdf.pdf)
    state = where((bsdf.pdf > 0) & has_flag(surface, TAKES_PHOTONS), HAS_RECEIVER | value, 0)
    state = where(sharp, where(is_focused(surface, bsdf.pdf), 0, value), state)
    follows = _follows_merge_vertex(path, surface, sharp, bsdf.pdf)
    state = where(follows, path.merge_state | _ON_PHOTON_PATH, state)
    return where(is_straight(surface, bsdf), path.merge_state, state)


@inline
def _unmerged_share(scene: Ptr, path: Any, light: Ints, radiance: Vec3, wanted: Mask) -> Floats:
    if not any_true(wanted):
        return broadcast(1.0)
    size = gather(scene.caustics.light_sizes, where(wanted, light, 0))
    merged = merge_weight(size, path.merge_state & _MERGE_VALUE)
    return where(wanted, 1 - merged * photon_share(scene, light, radiance), 1)


@inline
def is_on_photon_path(path: Any) -> Mask:
    return (path.merge_state & _ON_PHOTON_PATH) != 0


@inline
def unmerged_hit_share(scene: Ptr, path: Any, light: Ints, radiance: Vec3) -> Floats:
    """The share of a light that a ray has found which is left to path tracing."""
    return _unmerged_share(scene, path, light, radiance, is_on_photon_path(path))


@inline
def unmerged_sample_share(
    scene: Ptr, path: Any, surface: SurfaceInteraction, bsdf: Any, light: Ints, radiance: Vec3
) -> Floats:
    """The same for a sampled light, toward which the BSDF evaluates to `bsdf`."""
    sharp = is_sharp(surface, bsdf.value, bsdf.diffuse)
    wanted = _follows_merge_vertex(path, surface, sharp, broadcast(1.0))
    return _unmerged_share(scene, path, light, radiance, wanted)
