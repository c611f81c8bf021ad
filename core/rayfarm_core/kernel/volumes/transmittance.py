"""The transmittance along a ray through any one volume."""

from typing import Any

from ..backend.jit import noinline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, sqrt, where
from ..math.functions import exp3
from ..math.vec import dot
from ..shapes.ray import hash_ray
from .grid import grid_transmittance
from .layout import GRID, HOMOGENEOUS, clip_to_box, volume_at


@noinline
def volume_transmittance(
    scene: Ptr, entry: Ints, ray: Any, time: Floats, required: int, wanted: Mask
) -> Vec3:
    """Attenuate up to `ray.t_max`, in the lanes whose volume has the `required` flags."""
    volume, scale = volume_at(scene, entry, time), sqrt(dot(ray.direction, ray.direction))
    segment = clip_to_box(volume, ray.origin, ray.direction * (1 / scale), ray.t_max * scale)
    wanted &= ((volume.flags & required) == required) & (segment.length > 0)
    is_homogeneous = wanted & ((volume.flags & HOMOGENEOUS) != 0)
    transmittance = where(is_homogeneous, exp3(volume.extinction * -segment.length), 1.0)
    is_grid = wanted & ((volume.flags & GRID) != 0)
    if any_true(is_grid):
        transmittance *= grid_transmittance(scene.volumes, volume, segment, hash_ray(ray), is_grid)
    return transmittance
