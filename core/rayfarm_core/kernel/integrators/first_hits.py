"""The passes that need only what a camera ray hits: Cryptomatte, optical flow and visible shares.

They have a kernel of their own, so that the path tracer carries none of their code. A hit is named
by its placement, which counts the baked copies of shapes and then the instances.
"""

from typing import Any

import numpy as np

from ..accel.layout import BATCH_SIZE
from ..accel.queries import intersect
from ..backend.entry import kernel
from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Ints
from ..backend.memory import Ptr, atomic_load, floats_at, pointer_to, store
from ..backend.simd import broadcast, fma, where
from ..backend.structs import gather, lanes_struct, load_structs, replace, store_structs
from ..camera import generate_ray
from ..math.vec import ONE, ZERO, f32
from ..scene import SCENE
from ..shapes.instance import baked_index_of
from ..shapes.layout import MISS
from ..shapes.motion import FRAME_TIME
from ..shapes.ray import CENTER_RAY, RAY
from .camera_loop import list_samples, start_paths
from .state import PIXEL_SAMPLE, WAVEFRONT
from .task import TASK_FIELDS
from .times import set_path_ray_times

IMAGE_POINTS, MATTE_SAMPLES = range(2)
# A ray through the lens's center starts `skip` along its way.
IMAGE_POINT = np.dtype([("x", "f4"), ("y", "f4"), ("skip", "f4"), ("padding", "i4")])
PLACEMENT_HIT = np.dtype([("t", "f4"), ("placement", "i4"), ("face", "i4"), ("padding", "i4")])
_PlacementHit = lanes_struct(PLACEMENT_HIT)
FIRST_HITS_TASK = np.dtype(
    [
        *TASK_FIELDS,
        ("points", pointer_to(IMAGE_POINT)),  # These three need room for WIDTH more than `count`.
        ("rays", pointer_to(RAY)),
        ("hits", pointer_to(PLACEMENT_HIT)),
        ("pixels", pointer_to(PIXEL_SAMPLE)),  # Each with its first sample.
        ("matte_ids", pointer_to("f4")),  # For each placement, one for each layer, or 0.
        ("records", pointer_to("u1")),
        ("samples", "i4"),
        ("stride", "i4"),  # Of the records, in bytes, as is the offset of their mattes.
        ("mattes", "i4"),
        ("layers", "i4"),
        ("ranks", "i4"),
    ]
)


@inline
def _placement_hit(geometry: Ptr, hit: Any) -> Any:
    is_baked, index = hit.instance == 0, baked_index_of(geometry, hit)
    placement = where(is_baked, index, hit.instance - 1 + geometry.baked_object_count)
    in_instance = hit.primitive - gather(geometry.instances, max(hit.instance, 0)).first_primitive
    return _PlacementHit(
        t=hit.t,
        placement=where(hit.instance == MISS, MISS, placement),
        face=where(is_baked, hit.primitive - gather(geometry.first_faces, index), in_instance),
    )


@noinline
def _trace_points(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    rays, lens = wave.rays[0], (broadcast(0.0), broadcast(0.0))
    wave.ray_batch.thresholds_alpha = True
    for start in range(0, task.count, BATCH_SIZE):
        count = min(BATCH_SIZE, task.count - start)
        for first in range(0, count, WIDTH):
            point = load_structs(task.points, start + first)
            ray = generate_ray(scene, point.x, point.y, lens)
            ray = replace(ray, "origin", fma(ray.direction, point.skip, ray.origin))
            ray = replace(ray, "t_max", max(ray.t_max - point.skip, 0))
            store_structs(rays, first, ray)
            store_structs(task.rays, start + first, ray)
            if scene.has_motion:
                store(wave.ray_batch.times, first, broadcast(FRAME_TIME))
        intersect(scene, wave.ray_batch, rays, count, wave.hits, CENTER_RAY)
        for first in range(0, count, WIDTH):
            hit = _placement_hit(scene.geometry, load_structs(wave.hits, first))
            store_structs(task.hits, start + first, hit)


@inline
def _count_id(pairs: Ptr, ranks: int, matte_id: f32) -> None:
    """Count a sample in (id, count) pairs that stay sorted. An id that finds no room is dropped."""
    rank = 0
    while rank < ranks and pairs[2 * rank + 1] > ZERO and pairs[2 * rank] != matte_id:
        rank += 1
    if rank < ranks:
        count = pairs[2 * rank + 1] + ONE
        while rank > 0 and pairs[2 * rank - 1] < count:
            pairs[2 * rank], pairs[2 * rank + 1] = pairs[2 * rank - 2], pairs[2 * rank - 1]
            rank -= 1
        pairs[2 * rank], pairs[2 * rank + 1] = matte_id, count


@inline
def _placements(scene: Ptr, wave: Ptr, first: int) -> Ints:
    return _placement_hit(scene.geometry, load_structs(wave.hits, first)).placement


@noinline
def _trace_mattes(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    """The rays are the path tracer's own, so a pixel's mattes add up to its alpha."""
    pixel = sample = 0
    while pixel < task.count and not atomic_load(task.stop):
        count, pixel, sample = list_samples(wave, task, BATCH_SIZE, pixel, sample)
        start_paths(scene, wave, 0, count, 0)
        if scene.has_motion:
            set_path_ray_times(scene, wave, wave.paths[wave.current], count)
        intersect(scene, wave.ray_batch, wave.rays[wave.current], count, wave.hits, CENTER_RAY)
        for first in range(0, count, WIDTH):
            store(wave.sort_keys, first, _placements(scene, wave, first))
        for index in range(count):
            placement = wave.sort_keys[index]
            if placement != MISS and task.matte_ids[placement * task.layers] != ZERO:
                record = task.records + wave.new_samples.pixel[index] * task.stride
                for layer in range(task.layers):
                    pairs = floats_at(record, task.mattes + 8 * task.ranks * layer)
                    _count_id(pairs, task.ranks, task.matte_ids[placement * task.layers + layer])


@kernel(SCENE, WAVEFRONT, FIRST_HITS_TASK)
def first_hits(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    if task.mode == IMAGE_POINTS:
        _trace_points(scene, wave, task)
    else:
        _trace_mattes(scene, wave, task)
