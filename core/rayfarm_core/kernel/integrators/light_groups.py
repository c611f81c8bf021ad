"""Light groups: each contribution to a path also joins the sum of its light's group.

A light, an emissive shader and a glowing volume have their group in five bits of their flags.
"""

from ..backend.jit import inline, noinline
from ..backend.lanes import Ints, Mask, Vec3
from ..backend.memory import Ptr, doubles_at
from ..backend.simd import broadcast, where
from ..backend.structs import gather, replace, scatter
from ..math.vec import INF, ZERO
from .state import REORDER_SIZE, reorder_slots
from .task import ABSENT

LIGHT_GROUP_SHIFT = 18
LIGHT_GROUP_BITS = 31 << LIGHT_GROUP_SHIFT


@inline
def group_in(flags: Ints) -> Ints:
    return (flags & LIGHT_GROUP_BITS) >> LIGHT_GROUP_SHIFT


@inline
def group_of_light(scene: Ptr, index: Ints) -> Ints:
    if scene.has_light_groups:
        return group_in(gather(scene.lights, index).flags)
    return broadcast(0)


@inline
def group_of_background(scene: Ptr, is_seen: Mask) -> Ints:
    """The environment's group, but the default one where the camera sees a backdrop instead."""
    if scene.has_light_groups:
        group = group_in(broadcast(scene.lights[scene.light_count - 1].flags))
        return where(is_seen, 0, group) if scene.environment.has_background else group
    return broadcast(0)


@noinline
def add_to_groups(
    scene: Ptr, wave: Ptr, wanted: Mask, path_ids: Ints, radiance: Vec3, groups: Ints
) -> None:
    entries = reorder_slots(path_ids, wanted) * scene.light_group_count + where(wanted, groups, 0)
    so_far = gather(wave.group_sums, entries)
    scatter(wave.group_sums, entries, replace(so_far, "radiance", so_far.radiance + radiance))


@inline
def group_sum(scene: Ptr, wave: Ptr, path_id: int, group: int) -> Ptr:
    return wave.group_sums[(path_id & (REORDER_SIZE - 1)) * scene.light_group_count + group]


@noinline
def accumulate_groups(
    scene: Ptr, wave: Ptr, film: Ptr, pixel: Ptr, path_id: int, is_finite: bool
) -> None:
    """Add a finished path's sums to its pixel's, and clear them."""
    for group in range(scene.light_group_count):
        own = group_sum(scene, wave, path_id, group)
        if is_finite and film.light_groups != ABSENT:
            sums, (red, green, blue) = (
                doubles_at(pixel, film.light_groups + 24 * group),
                own.radiance,
            )
            sums[0], sums[1], sums[2] = sums[0] + red, sums[1] + green, sums[2] + blue
        if film.group_catchers != ABSENT and own.unshadowed < INF:
            sums = doubles_at(pixel, film.group_catchers + 16 * group)
            sums[0], sums[1] = sums[0] + own.lit, sums[1] + own.unshadowed
        own.radiance = Vec3(ZERO, ZERO, ZERO)
        own.lit = own.unshadowed = ZERO
