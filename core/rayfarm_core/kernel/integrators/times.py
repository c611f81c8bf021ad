"""Each camera path has one time within the shutter. It is kept in the path's reorder slot."""

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Ints
from ..backend.memory import Ptr, store
from ..backend.simd import broadcast
from ..backend.structs import gather, load_structs
from ..math.vec import f32
from ..shapes.motion import FRAME_TIME
from .state import REORDER_SIZE


@inline
def path_times(scene: Ptr, wave: Ptr, path_ids: Ints) -> Floats:
    if scene.has_motion:
        return gather(wave.times, path_ids & (REORDER_SIZE - 1))
    return broadcast(FRAME_TIME)


@noinline
def set_path_ray_times(scene: Ptr, wave: Ptr, paths: Ptr, count: int) -> None:
    """Give the rays of the next query the times of these paths."""
    for first in range(0, count, WIDTH):
        store(wave.ray_batch.times, first, path_times(scene, wave, load_structs(paths, first).id))


@inline
def path_time(wave: Ptr, path_id: int) -> f32:
    return wave.times[path_id & (REORDER_SIZE - 1)]


@inline
def shadow_time(wave: Ptr, index: int) -> f32:
    """The time of one entry of the shadow queue."""
    path_id = wave.shadow_payloads[index].path_id
    return path_time(wave, max(path_id, ~path_id))
