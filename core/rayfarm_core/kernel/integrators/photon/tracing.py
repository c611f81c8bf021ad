"""The first pass: trace light paths, and store a photon at each diffuse surface."""

from typing import Any

import numpy as np

from ...backend.jit import inline, noinline
from ...backend.lanes import Mask
from ...backend.memory import VEC3, Ptr
from ...backend.simd import iota, where
from ...backend.structs import compress_store, lanes_struct, replace
from ...bsdfs.interaction import has_flag
from ...bsdfs.interface import BSDFSample
from ...math.vec import INF, dot, max_component, mean
from ...sampling.dimensions import DIFFUSE_SPLIT, sample_1d
from ...textures.shader import DIFFUSE
from ..light_path import continue_light_path, light_path_loop, sample_light_bounce, stored_power
from ..state import DIFFUSE_ANCESTOR, SCATTERED
from ..transparency import skip_false_hits
from ..wavefront import PathVertex, load_vertex
from .estimate import Photon, pack_photon

GATHER, GLOBAL_PHOTONS, CAUSTIC_PHOTONS, PATH_SEGMENTS = range(4)  # The modes of the entry point.
SEGMENT = np.dtype(  # Of a light path, for the picture of the photons' paths.
    [("start", VEC3), ("end", VEC3), ("flags", "i4"), ("bounces", "i4"), ("path_id", "i4")]
)
_Segment = lanes_struct(SEGMENT)


@inline
def split_diffuse(path: Any, bsdf: BSDFSample) -> tuple[Mask, BSDFSample]:
    """Decide at random whether a bounce counts as diffuse, and keep that part of its weight."""
    probability = mean(bsdf.diffuse) / mean(bsdf.weight)
    is_diffuse = sample_1d(path, DIFFUSE_SPLIT) < probability
    glossy = where(probability < 1, max(bsdf.weight - bsdf.diffuse, 0) / (1 - probability), 0.0)
    weight = where(is_diffuse, bsdf.diffuse / probability, glossy)
    return is_diffuse, replace(bsdf, "weight", weight)


@inline
def _store_photon(scene: Ptr, task: Ptr, vertex: PathVertex, active: Mask) -> None:
    path, surface = vertex.path, vertex.surface
    power = stored_power(scene, vertex)
    power *= surface.wo.z / max(dot(-vertex.ray.direction, surface.normal), 0.1 * surface.wo.z)
    is_indirect = (path.flags & SCATTERED) != 0  # Next-event estimation finds the direct light.
    active &= has_flag(surface, DIFFUSE) & is_indirect & (max_component(power) < INF)
    packed = pack_photon(surface.normal, path.bounces, (path.flags & DIFFUSE_ANCESTOR) == 0)
    photon = Photon(position=surface.position, power=power, packed=packed, path_id=path.id)
    task.stored = compress_store(task.photons, task.stored, active, photon)


@inline
def _store_segment(task: Ptr, vertex: PathVertex, active: Mask) -> None:
    path, start, end = vertex.path, vertex.ray.origin, vertex.surface.position
    segment = _Segment(
        start=start, end=end, flags=path.flags, bounces=path.bounces, path_id=path.id
    )
    task.stored = compress_store(task.segments, task.stored, active, segment)


@noinline
def _shade_surface(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    vertex = load_vertex(scene, wave, indices)
    active = skip_false_hits(scene, wave, vertex, iota() < count)
    if task.mode == PATH_SEGMENTS:
        _store_segment(task, vertex, active)
    else:
        _store_photon(scene, task, vertex, active)
    bsdf, u_rr = sample_light_bounce(scene, vertex)
    is_diffuse, bsdf = split_diffuse(vertex.path, bsdf)
    if task.mode == CAUSTIC_PHOTONS:
        active &= ~is_diffuse
    continue_light_path(scene, wave, vertex, bsdf, is_diffuse, u_rr, active)


trace_photon_paths = light_path_loop(_shade_surface)
