"""Trace caustic photons, and the importons that show where they are wanted.

An importon is a path from the camera that is stored as a photon is (Peter and Pietrek 1998).
"""

from typing import Any

import numpy as np

from ...backend.entry import kernel
from ...backend.jit import inline, noinline
from ...backend.lanes import WIDTH, Floats, Mask
from ...backend.memory import Ptr, pointer_to
from ...backend.simd import any_true, broadcast, iota, sqrt, where
from ...backend.structs import compress_store, gather, lanes_struct, replace, store_structs
from ...bsdfs.interaction import has_flag
from ...camera import generate_ray
from ...caustics.aim import is_in_own_target, leave_sphere, sample_exit, select_source_light
from ...caustics.grid import cell_key, cell_size
from ...caustics.layout import (
    AIM,
    CAUSTIC_PHOTON,
    DIRECTION_BITS,
    GRID_SPACING,
    CausticPhoton,
    PhotonDetails,
    pack_details,
    pack_direction,
)
from ...lights import sample_light
from ...lights.interface import FAR
from ...math.vec import INF, dot, max_component, mean
from ...sampling.dimensions import EMITTER_CHOICE, EMITTER_DIRECTION, EMITTER_POSITION, sample_2d
from ...scene import SCENE
from ...shapes.motion import FRAME_TIME
from ...shapes.ray import NO_PRIMITIVE, Ray
from ...textures.shader import GLOSSY_CASTER, TAKES_PHOTONS
from ..light_groups import group_of_light
from ..light_path import (
    continue_light_path,
    light_path_loop,
    numbered_paths,
    sample_light_bounce,
    stored_power,
)
from ..medium import camera_medium
from ..state import DIFFUSE_ANCESTOR, WAVEFRONT, vacuum
from ..task import LIGHT_PATH_FIELDS, TASK_FIELDS
from ..transparency import is_straight, skip_false_hits
from ..wavefront import PathVertex, enqueue, load_vertex
from .weights import is_focused, is_sharp, photon_share

PHOTONS, IMPORTONS = range(2)  # The modes of the entry point.
EMITTED = np.dtype(
    [("aim_cell", "i4"), ("light_size", "f4"), ("light_group", "i4"), ("padding", "i4")]
)
LABEL = np.dtype([("key", "i4"), ("cell_size", "f4"), ("path", "i4"), ("aim_cell", "i4")])
CAUSTIC_TASK = np.dtype(
    [
        *TASK_FIELDS,
        *LIGHT_PATH_FIELDS,
        ("aim", AIM),
        ("spacing", GRID_SPACING),
        ("emitted", pointer_to(EMITTED)),  # For each of the task's paths.
        ("photons", pointer_to(CAUSTIC_PHOTON)),
        ("labels", pointer_to(LABEL)),  # In step with `photons`.
    ]
)
_Emitted, _Label = lanes_struct(EMITTED), lanes_struct(LABEL)
_MIN_COSINE = 0.01  # At which a photon arrives. It bounds the photon's weight.
_INDIRECT_IMPORTANCE = 0.25  # Noise in light that is seen indirectly is spread over many pixels.


@inline
def _start_photons(scene: Ptr, wave: Ptr, task: Ptr, path: Any, first: int, wanted: Mask) -> None:
    u_light, u_fine = sample_2d(path, EMITTER_CHOICE)
    u, v = sample_2d(path, EMITTER_DIRECTION)
    leaves = sample_exit(task.aim, u, v, u_fine)
    index, pmf = select_source_light(task.aim, leaves.cell, u_light)
    u, v = sample_2d(path, EMITTER_POSITION)
    light = sample_light(scene, index, leaves.point, u, v, broadcast(FRAME_TIME))
    cosine, span = -dot(light.direction, leaves.normal), light.target - leaves.point
    share = photon_share(scene, index, light.radiance)
    power = light.radiance * (share * cosine / (light.pdf * pmf * leaves.pdf))
    wanted &= (light.pdf > 0) & (cosine > 0) & (max_component(power) > 0)

    outside = leave_sphere(
        broadcast(scene.center), scene.radius * 1.01, leaves.point, light.direction
    )
    origin = where(dot(span, span) > 0.25 * FAR * FAR, outside, light.target)
    ray = Ray(origin=origin, direction=-light.direction, t_max=INF, self_primitive=NO_PRIMITIVE)
    path = replace(replace(path, "throughput", power), "rr_scale", 1 / max_component(power))
    size = gather(scene.caustics.light_sizes, index)
    emitted = _Emitted(
        aim_cell=leaves.cell, light_size=size, light_group=group_of_light(scene, index)
    )
    store_structs(task.emitted, first, emitted)
    enqueue(scene, wave, wanted, path, ray, vacuum())


@inline
def _start_importons(scene: Ptr, wave: Ptr, path: Any, wanted: Mask) -> None:
    (u, v), camera = sample_2d(path, EMITTER_DIRECTION), scene.camera
    ray = generate_ray(scene, u * camera.width, v * camera.height, (broadcast(0.0), broadcast(0.0)))
    enqueue(scene, wave, wanted, path, ray, camera_medium(scene))


@noinline
def _start_paths(scene: Ptr, wave: Ptr, task: Ptr, count: int) -> None:
    for first in range(task.started, task.started + count, WIDTH):
        path = replace(numbered_paths(scene, task, first), "id", first + iota())
        wanted = iota() < task.started + count - first
        if task.mode == PHOTONS:
            _start_photons(scene, wave, task, path, first, wanted)
        else:
            _start_importons(scene, wave, path, wanted)
    task.started += count


@inline
def _append(scene: Ptr, task: Ptr, photon: Any, label: Any, size: Floats, wanted: Mask) -> None:
    key = cell_key(task.spacing, photon.position - scene.camera.position, size)
    label = replace(replace(label, "key", key), "cell_size", size)
    compress_store(task.labels, task.stored, wanted, label)
    task.stored = compress_store(task.photons, task.stored, wanted, photon)


@noinline
def _store(scene: Ptr, task: Ptr, vertex: PathVertex, emitted: Any, wanted: Mask) -> None:
    path, surface, arriving = vertex.path, vertex.surface, -vertex.ray.direction
    power, is_unscattered = stored_power(scene, vertex), (path.flags & DIFFUSE_ANCESTOR) == 0
    if task.mode == PHOTONS:
        power *= 1 / max(abs(surface.cos_ng), _MIN_COSINE)
    else:
        power *= where(is_unscattered, 1.0, _INDIRECT_IMPORTANCE)
    details = PhotonDetails(
        surface.normal,
        surface.cos_ng > 0,
        is_unscattered,
        path.bounces,
        emitted.light_size,
        emitted.light_group,
    )
    photon = CausticPhoton(
        position=surface.position,
        power=power,
        direction=pack_direction(arriving, DIRECTION_BITS),
        details=pack_details(details),
    )
    wanted &= (mean(power) > 1e-30) & (mean(power) < 1e30)

    # Near a distance at which the cells' size changes, lookups of both sizes must find the photon.
    from_camera, margin = surface.position - scene.camera.position, task.spacing.margin
    distance = sqrt(dot(from_camera, from_camera))
    small = cell_size(task.spacing, distance * (1 - margin))
    large = cell_size(task.spacing, distance * (1 + margin))
    label = _Label(key=path.id, cell_size=small, path=path.id, aim_cell=emitted.aim_cell)
    _append(scene, task, photon, label, small, wanted)
    if any_true(wanted & (large > small)):
        _append(scene, task, photon, label, large, wanted & (large > small))


@noinline
def _shade_surface(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    """A path has a DIFFUSE_ANCESTOR once a photon is not focused, or an importon not sharp."""
    vertex = load_vertex(scene, wave, indices)
    active = skip_false_hits(scene, wave, vertex, iota() < count)
    path, surface, is_photon = vertex.path, vertex.surface, broadcast(task.mode == PHOTONS)
    emitted, is_emitted = gather(task.emitted, path.id), is_photon & (path.bounces == 0)
    is_glossy_receiver = has_flag(surface, GLOSSY_CASTER) & ((path.flags & DIFFUSE_ANCESTOR) == 0)
    is_stored = active & ~is_emitted & (has_flag(surface, TAKES_PHOTONS) | is_glossy_receiver)
    bsdf, u_rr = sample_light_bounce(scene, vertex)
    sharp, straight = is_sharp(surface, bsdf.weight, bsdf.diffuse), is_straight(surface, bsdf)
    is_stored &= is_photon | ~straight  # So no path stores more than once for each bounce.
    if any_true(is_stored):
        _store(scene, task, vertex, emitted, is_stored)

    if any_true(is_emitted):
        sharp &= ~is_emitted | is_in_own_target(task.aim, emitted.aim_cell, surface.position)
    active &= sharp | straight | ~is_photon
    scatters = ~straight & (~sharp | (is_photon & ~is_focused(surface, bsdf.pdf)))
    if any_true(active):
        continue_light_path(scene, wave, vertex, bsdf, scatters, u_rr, active)


_trace_paths = light_path_loop(_shade_surface, start_paths=_start_paths)


@kernel(SCENE, WAVEFRONT, CAUSTIC_TASK)
def caustic_tracing(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    _trace_paths(scene, wave, task)
