"""One ray through the center of each pixel and of the lens, for depth and ids."""

from ..accel.layout import BATCH_SIZE
from ..accel.queries import intersect
from ..backend.jit import noinline
from ..backend.lanes import WIDTH
from ..backend.memory import Ptr, store
from ..backend.simd import broadcast, to_floats
from ..backend.structs import load_structs, store_structs
from ..camera import generate_ray
from ..shapes.motion import FRAME_TIME
from ..shapes.ray import CENTER_RAY
from .aovs import center_hit_aovs


@noinline
def trace_center_rays(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    """`task.pixels` and `task.center_hits` must have room for WIDTH more than `task.count`."""
    rays, lens = wave.rays[0], (broadcast(0.0), broadcast(0.0))
    wave.ray_batch.thresholds_alpha = True
    for start in range(0, task.count, BATCH_SIZE):
        count = min(BATCH_SIZE, task.count - start)
        for first in range(0, count, WIDTH):
            pixel = load_structs(task.pixels, start + first)
            x, y = to_floats(pixel.x) + 0.5, to_floats(pixel.y) + 0.5
            store_structs(rays, first, generate_ray(scene, x, y, lens))
            if scene.has_motion:
                store(wave.ray_batch.times, first, broadcast(FRAME_TIME))
        intersect(scene, wave.ray_batch, rays, count, wave.hits, CENTER_RAY)
        for first in range(0, count, WIDTH):
            ray, hit = load_structs(rays, first), load_structs(wave.hits, first)
            store_structs(task.center_hits, start + first, center_hit_aovs(scene, ray, hit))
