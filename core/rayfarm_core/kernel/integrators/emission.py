"""The radiance that a camera path finds by hitting an emitter or escaping to the environment.

Next-event estimation finds the same light, so each of the two is weighted by how likely the other
was to find it (multiple importance sampling; Veach 1997, chapter 9).
"""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, fma, where
from ..backend.structs import gather
from ..bsdfs.interaction import has_flag
from ..lights import light_pdf
from ..lights.environment import evaluate_environment
from ..math.vec import broadcast3
from ..scene import NO_MIS, POWER_HEURISTIC
from ..shapes.motion import hit_time
from ..textures.shader import EMISSIVE, EMISSIVE_BACK, UNLIT
from .caustics.weights import is_on_photon_path, unmerged_hit_share
from .film import add_radiance, clamp_indirect
from .light_groups import group_in, group_of_background
from .see_through import sees_through, show_background
from .state import DIFFUSE_ANCESTOR
from .transparency import emission_weight
from .wavefront import PathVertex


@inline
def mis_weight(scene: Ptr, pdf: Floats, other_pdf: Floats) -> Floats:
    ratio = other_pdf / pdf  # Squaring the ratio, not the pdfs, cannot give inf / inf.
    return 1 / (1 + (ratio * ratio if scene.settings.mis == POWER_HEURISTIC else ratio))


@inline
def bsdf_mis_weight(scene: Ptr, path: Any, nee_pdf: Floats) -> Floats:
    without_mis = scene.settings.mis == NO_MIS
    weight = broadcast(0.0) if without_mis else mis_weight(scene, path.pdf, nee_pdf)
    return where((path.pdf > 0) & (nee_pdf > 0), weight, 1)


@inline
def _light_of_hit(scene: Ptr, hit: Any, wanted: Mask) -> Ints:
    is_baked = hit.instance == 0
    of_face = gather(scene.light_of_face, where(wanted & is_baked, hit.primitive, 0))
    instance = gather(scene.geometry.instances, hit.instance)
    light = instance.light
    if scene.has_motion:  # Only a mesh that moves is both emissive and instanced.
        light += hit.primitive - instance.first_primitive
    return where(wanted & ~is_baked, light, of_face)


@noinline
def add_emission(scene: Ptr, wave: Ptr, vertex: PathVertex, active: Mask) -> None:
    path, hit, surface = vertex.path, vertex.hit, vertex.surface
    emits = (surface.shader.flags & where(surface.cos_ng > 0, EMISSIVE, EMISSIVE_BACK)) != 0
    is_light = ~has_flag(surface, UNLIT)
    emits &= active & (path.bounces >= scene.settings.min_bounces)
    emits &= is_light | ((path.flags & DIFFUSE_ANCESTOR) == 0)
    weight, needs_mis = broadcast(1.0), emits & is_light & (path.pdf > 0)
    if any_true(needs_mis):
        light, origin, distance = _light_of_hit(scene, hit, needs_mis), vertex.ray.origin, hit.t
        if scene.has_transparent_shadows:
            origin = fma(vertex.ray.direction, -path.skipped_distance, origin)
            distance += path.skipped_distance
        normal, cosine = path.light_tree_normal, abs(surface.cos_ng)
        pdf = light_pdf(scene, light, origin, normal, distance, cosine, hit_time(hit))
        weight = where(needs_mis, bsdf_mis_weight(scene, path, pdf), 1)
    if scene.has_caustics and any_true(is_on_photon_path(path)):
        light = _light_of_hit(scene, hit, emits & is_light)
        share = unmerged_hit_share(scene, path, light, surface.shader.emission)
        weight *= where(is_light, share, 1)
    radiance = path.throughput * surface.shader.emission * (weight * emission_weight(scene, path))
    radiance = clamp_indirect(scene, radiance, path.bounces)
    add_radiance(scene, wave, emits, path.id, radiance, group_in(surface.shader.flags))


@inline
def camera_background(scene: Ptr, task: Ptr, environment_radiance: Vec3) -> Vec3:
    """What a camera ray sees where it hits nothing."""
    if task.transparent_background:
        return broadcast3(0.0)
    if scene.environment.has_background:
        return broadcast(scene.environment.background)
    return environment_radiance


@inline
def add_environment(scene: Ptr, wave: Ptr, task: Ptr, path: Any, ray: Any, active: Mask) -> None:
    radiance, pdf = evaluate_environment(scene.environment, ray.direction)
    if scene.has_caustics:
        radiance *= unmerged_hit_share(scene, path, broadcast(scene.light_count - 1), radiance)
    if scene.has_transparent_glass and any_true(sees_through(path)):
        weighted = radiance * bsdf_mis_weight(scene, path, pdf * scene.environment.pmf)
        if scene.has_caustics:
            weighted *= unmerged_hit_share(scene, path, broadcast(scene.light_count - 1), radiance)
        show_background(scene, wave, task, path, weighted, False, active & sees_through(path))
        active &= ~sees_through(path)
    radiance = where(path.bounces == 0, camera_background(scene, task, radiance), radiance)
    radiance *= path.throughput * bsdf_mis_weight(scene, path, pdf * scene.environment.pmf)
    radiance *= emission_weight(scene, path)
    active &= path.bounces >= scene.settings.min_bounces
    radiance = clamp_indirect(scene, radiance, path.bounces)
    group = group_of_background(scene, path.bounces == 0)
    add_radiance(scene, wave, active, path.id, radiance, group)
