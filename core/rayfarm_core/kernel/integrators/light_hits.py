"""The radiance that camera paths find on lights that have a size but no surface.

Such lights block nothing, so they are not in the scene's BVH. Each ray is tested against a BVH of
their own, up to its hit, and collects every light that it passes through.
"""

from collections.abc import Callable
from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, copysign, iota, where
from ..backend.structs import load_structs, load_uniform, replace
from ..lights import NO_NODE, intersect_light, light_pmf
from ..lights.interface import HIDDEN_FROM_CAMERA
from ..lights.motion import light_at
from ..math.vec import INF, broadcast3, max_component
from ..shapes.layout import MISS
from ..shapes.motion import hit_time
from ..volumes.transmittance import volume_transmittance
from .caustics.weights import unmerged_hit_share
from .emission import bsdf_mis_weight
from .film import add_radiance, clamp_indirect
from .light_groups import group_of_light
from .medium import transmittance_to_light
from .state import UNBENT
from .transparency import emission_weight, past_mismatch


@inline
def _transmittance(scene: Ptr, wave: Ptr, first: int, span: Vec3) -> Vec3:
    if scene.has_media:
        return transmittance_to_light(load_structs(wave.media[wave.current], first), span)
    return broadcast3(1.0)


@inline
def _inverse(component: Floats) -> Floats:
    return 1 / copysign(max(abs(component), 1e-20), component)


@inline
def _enters(node: Ptr, origin: Vec3, inverse: Vec3, t_max: Floats) -> Mask:
    """A ray that enters a box enters its parent's too, so no lane depends on its neighbors."""
    low, high = (node.low - origin) * inverse, (node.high - origin) * inverse
    return max(max_component(min(low, high)), 0) <= min(-max_component(-max(low, high)), t_max)


@noinline
def _add_light(scene: Ptr, wave: Ptr, first: int, index: int, t_max: Floats, wanted: Mask) -> None:
    ray, light = load_structs(wave.rays[wave.current], first), load_uniform(scene.lights, index)
    time = hit_time(load_structs(wave.hits, first))
    light = light_at(scene, light, broadcast(index), time)
    behind = load_structs(wave.paths[wave.current], first).skipped_distance
    origin = ray.origin - ray.direction * behind
    hit = intersect_light(scene, light, origin, ray.direction)
    distance = hit.distance - behind
    wanted &= (hit.pdf > 0) & (distance > 0) & (distance < t_max)
    if not any_true(wanted):
        return
    path = load_structs(wave.paths[wave.current], first)
    if scene.lights[index].flags & HIDDEN_FROM_CAMERA:
        wanted &= (path.bounces > 0) & ((path.flags & UNBENT) == 0)
    if scene.has_transparent_shadows:
        crossed_at = load_structs(wave.ray_batch.crossings, first).t
        path = where(crossed_at < distance, past_mismatch(path), path)
    pdf = hit.pdf * light_pmf(scene, light, origin, path.light_tree_normal)
    radiance = path.throughput * hit.radiance * bsdf_mis_weight(scene, path, pdf)
    radiance *= emission_weight(scene, path)
    if scene.has_caustics:
        radiance *= unmerged_hit_share(scene, path, broadcast(index), hit.radiance)
    radiance *= _transmittance(scene, wave, first, ray.direction * distance)
    if scene.has_volumes:
        entry = where(wanted, load_structs(wave.media[wave.current], first).volumes[0], 0)
        stretch = replace(ray, "t_max", distance)
        radiance *= volume_transmittance(scene, entry, stretch, time, 0, wanted)
    radiance = clamp_indirect(scene, radiance, path.bounces)
    add_radiance(scene, wave, wanted, path.id, radiance, group_of_light(scene, broadcast(index)))


@inline
def _add_lights(scene: Ptr, wave: Ptr, task: Ptr, first: int, path: Any, active: Mask) -> None:
    ray, hit = load_structs(wave.rays[wave.current], first), load_structs(wave.hits, first)
    escapes, has_bounced, d = hit.instance == MISS, path.bounces > 0, ray.direction
    t_max, inverse = where(escapes, INF, hit.t), Vec3(_inverse(d.x), _inverse(d.y), _inverse(d.z))
    finds_local = active & has_bounced & ((path.flags & UNBENT) == 0)
    finds_distant = active & escapes
    if task.transparent_background or scene.environment.has_background:
        finds_distant &= has_bounced
    index = 0
    while index != NO_NODE:
        node = scene.light_bvh[index]
        index, wanted = node.next, finds_distant
        if not node.is_distant:
            wanted = finds_local & _enters(node, ray.origin, inverse, t_max)
        if any_true(wanted):
            if node.child >= 0:
                index = node.child
            else:
                _add_light(scene, wave, first, ~node.child, t_max, wanted)


def light_hit_pass(counts_emission: Any) -> Callable[..., None]:
    """Make `add(scene, wave, task, count)`, for a wave whose rays have their hits.

    `counts_emission(path)` masks the paths to which the integrator adds emission.
    """

    def add(scene: Ptr, wave: Ptr, task: Ptr, count: int) -> None:
        for first in range(0, count, WIDTH):
            path = load_structs(wave.paths[wave.current], first)
            active = (first + iota() < count) & (path.bounces >= scene.settings.min_bounces)
            _add_lights(scene, wave, task, first, path, active & counts_emission(path))

    return noinline(add)


@inline
def every_path(path: Any) -> Mask:
    return broadcast(True)
