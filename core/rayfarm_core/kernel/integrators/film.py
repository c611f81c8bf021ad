"""Camera paths finish out of order, so each collects its radiance in a slot of a reorder buffer.

Slots are added to their pixels strictly by path id, which makes the sums repeatable.
"""

from ..backend.jit import inline, noinline
from ..backend.lanes import Ints, Mask, Vec3
from ..backend.memory import Ptr, doubles_at, floats_at
from ..backend.simd import where
from ..backend.structs import gather, replace, scatter
from ..math.vec import INF, ZERO, max_component
from .aovs import FIRST_HIT
from .light_groups import accumulate_groups, add_to_groups
from .state import REORDER_SIZE, reorder_slots
from .task import ABSENT

_FIRST_HIT_WORDS = FIRST_HIT.itemsize // 4
_LUMINANCE = 0.2126, 0.7152, 0.0722


@inline
def clamp_indirect(scene: Ptr, radiance: Vec3, bounces: Ints) -> Vec3:
    limit = scene.settings.clamp_indirect
    if limit == ZERO:
        return radiance
    peak = max_component(radiance)
    return where((bounces >= 2) & (peak > limit), radiance * (limit / peak), radiance)


@noinline
def _add_to_total(wave: Ptr, wanted: Mask, path_ids: Ints, radiance: Vec3) -> None:
    slots = reorder_slots(path_ids, wanted)
    so_far = gather(wave.radiances, slots)
    scatter(wave.radiances, slots, replace(so_far, "radiance", so_far.radiance + radiance))


@inline
def add_radiance(
    scene: Ptr, wave: Ptr, wanted: Mask, path_ids: Ints, radiance: Vec3, light_groups: Ints
) -> None:
    _add_to_total(wave, wanted, path_ids, radiance)
    if scene.has_light_groups:
        add_to_groups(scene, wave, wanted, path_ids, radiance, light_groups)


@inline
def _accumulate_aovs(film: Ptr, pixel: Ptr, first_hit: Ptr) -> None:
    words, catcher = floats_at(first_hit, 0), first_hit.catcher
    if not catcher.unshadowed < INF:
        catcher.coverage = catcher.lit = catcher.unshadowed = ZERO
        catcher.background = Vec3(ZERO, ZERO, ZERO)
    for index in range(film.float32_sums):
        floats_at(pixel, film.aov_sums[index].offset)[0] += words[film.aov_sums[index].word]
    for index in range(film.float32_sums, film.aov_sum_count):
        doubles_at(pixel, film.aov_sums[index].offset)[0] += words[film.aov_sums[index].word]
    for word in range(_FIRST_HIT_WORDS):
        words[word] = ZERO


@inline
def _accumulate_pixel(scene: Ptr, wave: Ptr, task: Ptr, path_id: int, end: int) -> int:
    """Add samples for as long as they are one pixel's, and return the id of the next."""
    film, index = task.film, wave.radiances[path_id & (REORDER_SIZE - 1)].pixel
    pixel, squares = film.pixels + index * film.stride, film.luminance_squared
    sums = doubles_at(pixel, film.radiance)
    red, green, blue = sums[0], sums[1], sums[2]  # In registers, no sum waits for a store.
    while path_id < end and wave.radiances[path_id & (REORDER_SIZE - 1)].pixel == index:
        r, g, b = wave.radiances[path_id & (REORDER_SIZE - 1)].radiance
        if scene.has_light_groups:
            accumulate_groups(scene, wave, film, pixel, path_id, r + g + b < INF)
        if not r + g + b < INF:
            r = g = b = ZERO
            task.discarded += 1
        red, green, blue = red + r, green + g, blue + b
        if squares != ABSENT:
            y = _LUMINANCE[0] * r + _LUMINANCE[1] * g + _LUMINANCE[2] * b
            doubles_at(pixel, squares)[0] += y * y
        if film.aov_sum_count:
            _accumulate_aovs(film, pixel, wave.first_hits[path_id & (REORDER_SIZE - 1)])
        path_id += 1
    sums[0], sums[1], sums[2] = red, green, blue
    return path_id


@noinline
def accumulate(scene: Ptr, wave: Ptr, task: Ptr, first_id: int, end_id: int) -> None:
    """Add finished paths to the film."""
    while first_id < end_id:
        first_id = _accumulate_pixel(scene, wave, task, first_id, end_id)
