"""One ray through the centre of each pixel and of the lens, for depth and ids."""

from ..accel.layout import STREAM_SIZE
from ..accel.trace import find_closest
from ..camera import camera_ray
from ..compiler.jit import outline
from ..math.lanes import WIDTH
from ..math.memory import Ptr
from ..math.simd import spread, to_floats
from ..math.structs import read_run, write_run
from ..math.vec import dot


@outline
def trace_centres(scene: Ptr, wave: Ptr, task: Ptr) -> None:
    """`task.pixels` and `task.centre_hits` have room for WIDTH more than `task.count`."""
    camera, rays, lens = scene.camera, wave.rays[0], (spread(0.0), spread(0.0))
    wave.stream.half_is_solid = True
    for start in range(0, task.count, STREAM_SIZE):
        count = min(STREAM_SIZE, task.count - start)
        for first in range(0, count, WIDTH):
            x, y, _, _ = read_run(task.pixels, start + first)
            write_run(rays, first, camera_ray(camera, to_floats(x) + 0.5, to_floats(y) + 0.5, lens))
        find_closest(scene, wave.stream, rays, count, wave.hits)
        for first in range(0, count, WIDTH):
            hit, cosine = (
                read_run(wave.hits, first),
                dot(read_run(rays, first).direction, camera.forward),
            )
            distance = hit.t + camera.near / cosine
            found = hit.instance, hit.primitive, distance * cosine, distance
            write_run(task.centre_hits, start + first, found)
