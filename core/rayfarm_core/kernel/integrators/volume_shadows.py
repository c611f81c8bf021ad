"""Attenuate the unoccluded rays of the shadow queue, one stretch within one volume at a time."""

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH
from ..backend.memory import Ptr, copy, load
from ..backend.simd import iota, where
from ..backend.structs import load_structs
from ..math.vec import f32, vec3_lane
from ..shapes.layout import MISS
from ..textures.shader import ATTENUATES
from ..volumes.layout import CASTS_SHADOW, VOLUME_INDEX_MASK
from ..volumes.transmittance import volume_transmittance
from .times import shadow_time


@inline
def _list_segment(scene: Ptr, wave: Ptr, listed: int, index: int, ray: Ptr, t_max: f32) -> int:
    """List a stretch of the shadow ray `index`, unless it is in no volume."""
    entry = wave.shadow_volumes[index].stack[0]
    if not scene.volumes.table[entry & VOLUME_INDEX_MASK].flags & CASTS_SHADOW:
        return listed
    copy(wave.segment_rays[listed], ray)
    wave.segment_rays[listed].t_max = t_max
    wave.segment_indices[listed], wave.segment_entries[listed] = index, entry
    if scene.has_motion:
        wave.ray_batch.times[listed] = shadow_time(wave, index)
    return listed + 1


@noinline
def _attenuate(scene: Ptr, wave: Ptr, count: int) -> None:
    for first in range(0, count, WIDTH):
        ray, wanted = load_structs(wave.segment_rays, first), first + iota() < count
        entry = where(wanted, load(wave.segment_entries, first), 0)
        time = load(wave.ray_batch.times, first)
        transmittance = volume_transmittance(scene, entry, ray, time, CASTS_SHADOW, wanted)
        for slot in range(min(WIDTH, count - first)):
            shadow = wave.shadow_volumes[wave.segment_indices[first + slot]]
            shadow.transmittance *= vec3_lane(transmittance, slot)


@inline
def attenuate_tint_rays(scene: Ptr, wave: Ptr, count: int) -> None:
    """Attenuate the rays that cross surfaces, each up to its next hit."""
    listed = 0
    for entry in range(count):
        ray, hit = wave.tint_rays[entry], wave.tint_hits[entry]
        t_max = ray.t_max if hit.instance == MISS else hit.t
        listed = _list_segment(scene, wave, listed, wave.tint_indices[entry], ray, t_max)
    _attenuate(scene, wave, listed)


@inline
def attenuate_shadow_rays(scene: Ptr, wave: Ptr, count: int) -> None:
    """Attenuate the rays that stay in the volume in which they start."""
    listed = 0
    for index in range(count):
        crosses = scene.has_transparent_shadows and wave.shadow_states[index].crossed & ATTENUATES
        if wave.shadow_hits[index].instance == MISS and not crosses:
            ray = wave.shadow_rays[index]
            listed = _list_segment(scene, wave, listed, index, ray, ray.t_max)
    _attenuate(scene, wave, listed)
