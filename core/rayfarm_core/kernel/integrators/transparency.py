"""Paths that go straight through a surface, and surfaces that shadow rays see differently.

Shadow rays and sampled paths both cross thin glass in a straight line, so MIS weighs the two as
usual. They disagree about a mismatched surface: a solid with transparent shadows, or an object
that is hidden from only one of them. Light from behind one is then counted as shadow rays see it.
Only lobes too sharp for light sampling count it as paths see it, by their `caustic_weight`.
"""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Mask
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, clamp, where
from ..backend.structs import replace
from ..bsdfs.interaction import SurfaceInteraction, has_flag, spawn_ray
from ..bsdfs.interface import BSDFSample
from ..math.vec import ZERO, max_component
from ..sampling.dimensions import passthrough_seed
from ..shapes.ray import FROM_CAMERA
from ..textures.shader import INVISIBLE, THIN_TRANSPARENT, TRANSPARENT_SHADOWS
from .state import PAST_MISMATCH
from .wavefront import PathVertex, enqueue

_SHARP_FROM, _SHARP_AT = 2.0, 10.0  # BSDF pdfs, per steradian. A diffuse lobe's is at most 1 / pi.


@inline
def caustic_weight_of(bsdf_pdf: Floats) -> Floats:
    """The share of the light from behind a mismatched surface that a BSDF sample counts."""
    return clamp((bsdf_pdf - _SHARP_FROM) * (1 / (_SHARP_AT - _SHARP_FROM)), 0, 1)


@inline
def emission_weight(scene: Ptr, path: Any) -> Floats:
    """The factor on any light that a path finds, beside its MIS weight."""
    if scene.has_transparent_shadows:
        return where((path.flags & PAST_MISMATCH) != 0, path.caustic_weight, 1)
    return broadcast(1.0)


@inline
def crosses_mismatch(surface: SurfaceInteraction, is_transmission: Mask) -> Mask:
    """Whether a direction leads into, out of or through glass that casts no opaque shadow."""
    return has_flag(surface, TRANSPARENT_SHADOWS) & (is_transmission | (surface.cos_ng < 0))


@inline
def is_straight(surface: SurfaceInteraction, bsdf: BSDFSample) -> Mask:
    """Whether a sample is from the delta lobe of thin glass that shadow rays also follow."""
    return has_flag(surface, THIN_TRANSPARENT) & (bsdf.pdf == 0) & (bsdf.wi.z < 0)


@inline
def past_mismatch(path: Any) -> Any:
    """The state of a path whose ray has gone through an object that casts a shadow."""
    return replace(replace(path, "pdf", 0.0), "flags", path.flags | PAST_MISMATCH)


@noinline
def note_mismatches(wave: Ptr, count: int) -> None:
    """Apply `past_mismatch` to the paths of a wave that has just been traced."""
    paths, batch = wave.paths[wave.current], wave.ray_batch
    for index in range(count):
        if batch.crossings[index].t < wave.hits[index].t:
            paths[index].flags |= PAST_MISMATCH
            paths[index].pdf = ZERO


@noinline
def pass_through(scene: Ptr, wave: Ptr, vertex: PathVertex, path: Any, wanted: Mask) -> None:
    """Enqueue paths that go on along their rays, beyond the surface. It counts as no bounce."""
    arriving, distance = vertex.ray, vertex.hit.t
    ray = spawn_ray(vertex.surface, arriving.direction, broadcast(True))
    ray = replace(ray, "t_max", arriving.t_max - distance)
    origin_kind = where(arriving.self_primitive == FROM_CAMERA, FROM_CAMERA, ray.self_primitive)
    path = replace(path, "skipped_distance", path.skipped_distance + distance)
    path = replace(path, "seed", passthrough_seed(path))
    wanted &= max_component(path.throughput) > 0
    enqueue(scene, wave, wanted, path, replace(ray, "self_primitive", origin_kind), vertex.beyond)


@inline
def skip_false_hits(scene: Ptr, wave: Ptr, vertex: PathVertex, active: Mask) -> Mask:
    """Pass through the boundaries that lie within a higher solid. Return the paths to shade."""
    if scene.has_nested_solids and any_true(vertex.is_false_hit):
        flags = where(has_flag(vertex.surface, TRANSPARENT_SHADOWS), PAST_MISMATCH, 0)
        # Shadow rays do not skip the boundary, so MIS no longer applies.
        path = replace(replace(vertex.path, "pdf", 0.0), "flags", vertex.path.flags | flags)
        pass_through(scene, wave, vertex, path, active & vertex.is_false_hit)
        return active & ~vertex.is_false_hit
    return active


@inline
def skip_invisible(scene: Ptr, wave: Ptr, vertex: PathVertex, active: Mask) -> Mask:
    """Pass through the surfaces that only bound a volume. Return the paths to shade."""
    if scene.has_volumes and any_true(has_flag(vertex.surface, INVISIBLE)):
        is_invisible = has_flag(vertex.surface, INVISIBLE)
        pass_through(scene, wave, vertex, vertex.path, active & is_invisible)
        return active & ~is_invisible
    return active
