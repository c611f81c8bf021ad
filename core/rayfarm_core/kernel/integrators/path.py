"""The path tracer, with next-event estimation and multiple importance sampling."""

import numpy as np

from ..backend.entry import kernel
from ..backend.jit import noinline
from ..backend.memory import Ptr, pointer_to
from ..backend.simd import any_true, broadcast, iota
from ..backend.structs import replace
from ..bsdfs.interaction import has_flag
from ..scene import SCENE
from ..textures.shader import EMISSIVE, SUBSURFACE
from .aovs import CENTER_HIT
from .camera_loop import camera_path_loop
from .camera_path import (
    continue_path,
    is_held_out,
    may_continue,
    may_scatter,
    record_aovs,
    sample_bounce,
    takes_direct_light,
)
from .caustics.merging import merge_photons
from .center_rays import trace_center_rays
from .direct import sample_direct_light
from .emission import add_emission, add_environment
from .guiding import look_up_guide
from .state import WAVEFRONT
from .subsurface import enter_subsurface
from .task import CAMERA_PATH_FIELDS, TASK_FIELDS
from .training import TRAINING_FIELDS, close_records, record_vertex
from .transparency import skip_false_hits, skip_invisible
from .wavefront import load_paths, load_vertex

CAMERA_PATHS, CENTER_RAYS = range(2)
PATH_TASK = np.dtype(
    [*TASK_FIELDS, *CAMERA_PATH_FIELDS, *TRAINING_FIELDS, ("center_hits", pointer_to(CENTER_HIT))]
)


@noinline
def _shade_surface(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    vertex = load_vertex(scene, wave, indices)
    active = skip_false_hits(scene, wave, vertex, iota() < count)
    record_aovs(scene, wave, task, vertex)
    active &= ~is_held_out(scene, vertex)
    if any_true(has_flag(vertex.surface, EMISSIVE)):
        add_emission(scene, wave, vertex, active)
    active = skip_invisible(scene, wave, vertex, active)
    if scene.has_caustics:
        merge_photons(scene, wave, vertex, active & may_scatter(scene, vertex))
    if scene.has_guiding:
        guide = look_up_guide(scene, wave, vertex, active & may_scatter(scene, vertex))
        vertex = replace(vertex, "guide", guide)
    is_lit = active & takes_direct_light(scene, vertex)
    if any_true(is_lit):
        sample_direct_light(scene, wave, vertex, is_lit, broadcast(False))
    active &= may_continue(scene, vertex)
    if scene.has_subsurface and any_true(has_flag(vertex.surface, SUBSURFACE)):
        path, goes_on = enter_subsurface(scene, wave, vertex, active & may_scatter(scene, vertex))
        vertex, active = replace(vertex, "path", path), active & goes_on
    if any_true(active):
        bounce = sample_bounce(scene, vertex)
        if scene.guiding.is_training:
            record_vertex(wave, task, vertex, bounce.bsdf, active)
        continue_path(scene, wave, vertex, bounce, active)


@noinline
def _shade_background(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    path, ray = load_paths(wave, indices)
    add_environment(scene, wave, task, path, ray, iota() < count)


_trace_paths = camera_path_loop(_shade_surface, _shade_background, end_wave=close_records)


@kernel(SCENE, WAVEFRONT, PATH_TASK)
def path_tracing(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    if task.mode == CAMERA_PATHS:
        _trace_paths(scene, wave, task)
    else:
        trace_center_rays(scene, wave, task)
