"""Merge a camera path with a caustic photon that landed near its vertex (Georgiev et al. 2012)."""

from ...backend.jit import inline, noinline
from ...backend.lanes import Mask
from ...backend.memory import Ptr
from ...backend.simd import any_true, where
from ...bsdfs import evaluate_bsdf
from ...bsdfs.interaction import SurfaceInteraction, has_flag
from ...caustics.grid import find_photon
from ...caustics.layout import DIRECTION_BITS, PhotonDetails, unpack_details, unpack_direction
from ...math.vec import dot, mean, to_local
from ...sampling.dimensions import MERGE_CHOICE, MERGE_JITTER, sample_1d, sample_2d
from ...textures.shader import GLOSSY_CASTER, TAKES_PHOTONS
from ..film import add_radiance, clamp_indirect
from ..medium import radiance_eta_scale
from ..scatter import count_bounce
from ..state import DIFFUSE_COUNT
from ..wavefront import PathVertex
from .weights import HAS_RECEIVER, is_sharp, merge_value_bits, merge_weight

_MIN_NORMAL_COSINE = 0.5


@inline
def _is_on_surface(surface: SurfaceInteraction, photon: PhotonDetails, is_behind: Mask) -> Mask:
    """A photon from behind must be on this very face, and not on the far side of a thin wall."""
    cosine = dot(photon.normal, surface.normal)
    on_back = (cosine < -_MIN_NORMAL_COSINE) & (photon.is_front ^ (surface.cos_ng > 0))
    return (is_behind & on_back) | (~is_behind & (cosine > _MIN_NORMAL_COSINE))


@noinline
def merge_photons(scene: Ptr, wave: Ptr, vertex: PathVertex, active: Mask) -> None:
    path, surface, settings = vertex.path, vertex.surface, scene.settings
    may_merge_sharp = has_flag(surface, GLOSSY_CASTER) & ((path.merge_state & HAS_RECEIVER) == 0)
    active &= has_flag(surface, TAKES_PHOTONS) | may_merge_sharp
    if not any_true(active):
        return
    jitter, u = sample_2d(path, MERGE_JITTER), sample_1d(path, MERGE_CHOICE)
    grid, camera = scene.caustics.grid, scene.camera.position
    photon, active = find_photon(grid, camera, surface.position, surface.normal, jitter, u, active)
    if not any_true(active):
        return
    details = unpack_details(photon.details)
    wi = to_local(surface.frame, unpack_direction(photon.direction, DIRECTION_BITS))
    bounces = path.bounces + 1 + details.bounces
    active &= (bounces >= settings.min_bounces) & (bounces <= settings.max_bounces)
    value, diffuse, _ = evaluate_bsdf(scene, surface, wi)
    sharp = is_sharp(surface, value, diffuse)
    active &= (sharp & may_merge_sharp & details.is_focused) | (
        ~sharp & has_flag(surface, TAKES_PHOTONS)
    )
    if scene.has_bounce_limits:
        is_diffuse = 2 * mean(diffuse) > mean(value)
        active &= ~count_bounce(path, DIFFUSE_COUNT, settings.max_diffuse_bounces, is_diffuse)[1]
    active &= _is_on_surface(surface, details, wi.z < 0)
    weight = merge_weight(details.light_size, merge_value_bits(value))
    weight *= radiance_eta_scale(surface, wi.z < 0)
    radiance = where(active, path.throughput * value * photon.power * weight, 0.0)
    radiance = clamp_indirect(scene, radiance, bounces)
    add_radiance(scene, wave, active, path.id, radiance, details.light_group)
