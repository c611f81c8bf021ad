"""The second pass, whose camera paths read the maps at diffuse bounces; and the entry point."""

from typing import Any

import numpy as np

from ...backend.entry import kernel
from ...backend.jit import inline, noinline
from ...backend.lanes import Mask, Vec3
from ...backend.memory import Ptr, pointer_to
from ...backend.simd import any_true, broadcast, iota
from ...backend.structs import replace
from ...bsdfs.interaction import has_flag
from ...sampling.warps import INV_PI
from ...scene import SCENE
from ...textures.shader import EMISSIVE
from ..camera_loop import camera_path_loop
from ..camera_path import (
    continue_path,
    may_continue,
    may_scatter,
    record_aovs,
    sample_bounce,
    takes_direct_light,
)
from ..direct import sample_direct_light
from ..emission import add_emission, add_environment
from ..film import add_radiance
from ..shadows import flush_shadow_queue
from ..state import DIFFUSE_ANCESTOR, LAST_DIFFUSE, WAVEFRONT
from ..task import CAMERA_PATH_FIELDS, LIGHT_PATH_FIELDS, TASK_FIELDS
from ..transparency import skip_false_hits
from ..wavefront import PathVertex, load_paths, load_vertex
from .estimate import NEIGHBORHOOD, PHOTON, PHOTON_MAPS, estimate_irradiance
from .tracing import GATHER, SEGMENT, split_diffuse, trace_photon_paths

PHOTON_TASK = np.dtype(
    [
        *TASK_FIELDS,
        *CAMERA_PATH_FIELDS,
        *LIGHT_PATH_FIELDS,
        ("photons", pointer_to(PHOTON)),
        ("segments", pointer_to(SEGMENT)),
        ("maps", PHOTON_MAPS),
        ("neighborhood", NEIGHBORHOOD),
    ]
)


@inline
def _is_caustic(path: Any) -> Mask:
    """Whether emission found now would be on an L S+ D path, which the maps already count."""
    return (path.flags & (DIFFUSE_ANCESTOR | LAST_DIFFUSE)) == DIFFUSE_ANCESTOR


@inline
def _is_not_caustic(path: Any) -> Mask:
    return ~_is_caustic(path)


@noinline
def _add_photon_radiance(
    scene: Ptr, wave: Ptr, task: Ptr, vertex: PathVertex, weight: Vec3, wanted: Mask
) -> Mask:
    """Read the maps at diffuse bounces. Return the paths that have no more light to find."""
    path, surface, maps = vertex.path, vertex.surface, task.maps
    bounces_left = scene.settings.max_bounces - path.bounces - 1
    is_first = (path.flags & DIFFUSE_ANCESTOR) == 0
    ends = wanted & (~is_first if maps.final_gather else broadcast(True))
    irradiance = estimate_irradiance(
        task, maps.caustic_map, surface, bounces_left, wanted & is_first
    )
    irradiance += estimate_irradiance(task, maps.global_map, surface, bounces_left, ends)
    flush_shadow_queue(scene, wave)  # Or the order of a path's sum would depend on the queue.
    radiance = path.throughput * weight * irradiance * INV_PI
    add_radiance(scene, wave, wanted, path.id, radiance, broadcast(0))
    return ends


@noinline
def _shade_surface(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    vertex = load_vertex(scene, wave, indices)
    active = skip_false_hits(scene, wave, vertex, iota() < count)
    record_aovs(scene, wave, task, vertex)
    if any_true(has_flag(vertex.surface, EMISSIVE)):
        add_emission(scene, wave, vertex, active & ~_is_caustic(vertex.path))
    is_lit = active & takes_direct_light(scene, vertex)
    if any_true(is_lit):
        diffuse_only = (vertex.path.flags & DIFFUSE_ANCESTOR) != 0  # The rest would be caustics.
        sample_direct_light(scene, wave, vertex, is_lit, diffuse_only)
    active &= may_continue(scene, vertex)
    if not any_true(active):
        return
    bounce = sample_bounce(scene, vertex)
    is_diffuse, bsdf = split_diffuse(vertex.path, bounce.bsdf)
    reads_maps = active & is_diffuse & ~bounce.is_last & may_scatter(scene, vertex)
    ends = _add_photon_radiance(scene, wave, task, vertex, bsdf.weight, reads_maps)
    bounce = replace(replace(bounce, "bsdf", bsdf), "is_diffuse", is_diffuse)
    continue_path(scene, wave, vertex, replace(bounce, "is_last", bounce.is_last | ends), active)


@noinline
def _shade_background(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    path, ray = load_paths(wave, indices)
    add_environment(scene, wave, task, path, ray, (iota() < count) & ~_is_caustic(path))


_trace_camera_paths = camera_path_loop(_shade_surface, _shade_background, _is_not_caustic)


@kernel(SCENE, WAVEFRONT, PHOTON_TASK)
def photon_mapping(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    if task.mode == GATHER:
        _trace_camera_paths(scene, wave, task)
    else:
        trace_photon_paths(scene, wave, task)
