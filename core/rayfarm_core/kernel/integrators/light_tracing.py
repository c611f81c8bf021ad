"""Light tracing: each vertex of a light path is connected to the camera, and splatted."""

import numpy as np

from ..accel.layout import QUEUE_CAPACITY
from ..accel.queries import occluded
from ..backend.entry import kernel
from ..backend.jit import inline, noinline
from ..backend.lanes import Mask, Vec3
from ..backend.memory import VEC3, Ptr, pointer_to
from ..backend.simd import (
    any_true,
    broadcast,
    broadcast_n,
    floor,
    iota,
    iota_like,
    lane,
    lowest_bit,
    to_bits,
    to_floats,
    where,
)
from ..backend.structs import compress_store, lanes_struct
from ..bsdfs import evaluate_bsdf
from ..bsdfs.interaction import SurfaceInteraction, has_flag, spawn_ray_to
from ..camera import filter_pdf, sample_wi, wrap_pixel
from ..math.vec import INF, f32, to_local
from ..sampling.dimensions import CAMERA_CONNECTION, sample_2d
from ..sampling.warps import sample_disk
from ..scene import SCENE
from ..shapes.layout import MISS
from ..shapes.ray import BACK_FACE_SHIFT, CAMERA_RAY, TO_CAMERA_RAY
from ..textures.shader import CULL_FOR_ALL, NON_SPECULAR, shader_reader
from .light_path import (
    continue_light_path,
    light_path_loop,
    sample_light_bounce,
    shading_normal_correction,
)
from .state import WAVEFRONT
from .task import LIGHT_PATH_FIELDS, TASK_FIELDS
from .transparency import skip_false_hits
from .wavefront import PathVertex, load_vertex

SPLAT = np.dtype([("radiance", VEC3), ("x", "f4"), ("y", "f4")])
_Splat = lanes_struct(SPLAT)
LIGHT_TRACING_TASK = np.dtype(
    [
        *TASK_FIELDS,
        *LIGHT_PATH_FIELDS,
        ("sums", pointer_to("i8")),  # Red, green and blue of each pixel of the region.
        *((name, "i4") for name in ("x", "y", "width", "height")),
        ("splat_scale", "f4"),
        ("splats", SPLAT, QUEUE_CAPACITY),  # In step with the wavefront's shadow rays.
    ]
)
_MAX_SPLAT = 2.0**52  # In fixed point, so that sums stay within 64 bits.

_read_hidden_from = shader_reader("hidden_from")


@inline
def _splat(camera: Ptr, task: Ptr, splat: Ptr) -> None:
    """Share a contribution among the 4 x 4 pixels around it. Integers add up in any order."""
    left, top = floor(splat.x - f32(1.5)), floor(splat.y - f32(1.5))
    pixel = iota_like(broadcast_n(0, 16))
    dx = splat.x - left - to_floats(pixel & 3) - 0.5
    dy = splat.y - top - to_floats(pixel >> 2) - 0.5
    weights = filter_pdf(camera, dx, dy) * task.splat_scale
    bits = to_bits(weights > 0)
    while bits:
        slot = lowest_bit(bits)
        x, y = wrap_pixel(camera, int(left) + (slot & 3), int(top) + (slot >> 2))
        x, y = x - task.x, y - task.y
        if 0 <= x < task.width and 0 <= y < task.height:
            weighted = splat.radiance * lane(weights, slot)
            for channel in range(3):
                amount = min(np.float64(weighted[channel]), _MAX_SPLAT)
                task.sums[3 * (y * task.width + x) + channel] += int(amount + 0.5)
        bits &= bits - 1


@noinline
def _flush_splats(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    count = wave.shadow_count
    occluded(scene, wave.ray_batch, wave.shadow_rays, count, wave.shadow_hits, TO_CAMERA_RAY)
    for index in range(count):
        if wave.shadow_hits[index].instance == MISS:
            _splat(scene.camera, task, task.splats[index])
    wave.shadow_count = 0


@inline
def _is_visible_to_camera(surface: SurfaceInteraction, wi: Vec3) -> Mask:
    face_bit = where(surface.cos_ng * wi.z > 0, CAMERA_RAY, CAMERA_RAY << BACK_FACE_SHIFT)
    mask = _read_hidden_from(surface.data)
    # A second face covers the back of one that is culled for all rays, so its front decides.
    face_bit = where((mask & CULL_FOR_ALL) == CULL_FOR_ALL, CAMERA_RAY, face_bit)
    return (mask & face_bit) == 0


@inline
def _connect_to_camera(scene: Ptr, wave: Ptr, task: Ptr, vertex: PathVertex, active: Mask) -> None:
    path, surface, camera = vertex.path, vertex.surface, scene.camera
    seen = sample_wi(scene, surface.position, sample_disk(*sample_2d(path, CAMERA_CONNECTION)))
    wi = to_local(surface.frame, seen.direction)
    scale = seen.importance * shading_normal_correction(vertex, seen.direction, wi)
    scale /= camera.width * camera.height
    radiance = path.throughput * evaluate_bsdf(scene, surface, wi).value * scale
    total = radiance.x + radiance.y + radiance.z
    active &= (total > 0) & (total < INF) & _is_visible_to_camera(surface, wi)
    if not camera.panorama:  # There, the filter reaches across the seam.
        active &= (seen.x > task.x - 2) & (seen.x < task.x + task.width + 2)
    active &= (seen.y > task.y - 2) & (seen.y < task.y + task.height + 2)
    splat = _Splat(radiance=radiance, x=seen.x, y=seen.y)
    compress_store(task.splats, wave.shadow_count, active, splat)
    ray = spawn_ray_to(surface, seen.direction, seen.target, wi.z < 0)
    wave.shadow_count = compress_store(wave.shadow_rays, wave.shadow_count, active, ray)


@noinline
def _shade_surface(scene: Ptr, wave: Ptr, task: Ptr, indices: Ptr, count: int) -> None:
    vertex = load_vertex(scene, wave, indices)
    active = skip_false_hits(scene, wave, vertex, iota() < count)
    if any_true(has_flag(vertex.surface, NON_SPECULAR)):
        _connect_to_camera(scene, wave, task, vertex, active)
    bsdf, u_rr = sample_light_bounce(scene, vertex)
    continue_light_path(scene, wave, vertex, bsdf, broadcast(False), u_rr, active)


_trace_paths = light_path_loop(_shade_surface, _flush_splats)


@kernel(SCENE, WAVEFRONT, LIGHT_TRACING_TASK)
def light_tracing(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    _trace_paths(scene, wave, task)
