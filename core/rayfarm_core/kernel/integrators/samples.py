"""Camera paths finish out of order, so each collects its light in its own slot of a ring.

Slots join their pixels strictly by number, which is what makes the sums repeatable.
"""

import numpy as np

from ..accel.layout import MISS
from ..accel.trace import find_any
from ..compiler.jit import inline, outline
from ..math.lanes import Ints, Mask, Vec3
from ..math.memory import Ptr, choose, doubles_at, floats_at
from ..math.simd import where
from ..math.structs import gather, scatter
from ..math.vec import INF, ZERO, largest
from .task import ABSENT
from .wave import GUIDE, RING_SIZE

GUIDE_WORDS = GUIDE.itemsize // 4
LUMINANCE = 0.2126, 0.7152, 0.0722


@inline
def clamped(scene: Ptr, radiance: Vec3, bounces: Ints) -> Vec3:
    most = scene.settings.clamp_indirect
    if most == ZERO:
        return radiance
    peak = largest(radiance)
    return where((bounces >= 2) & (peak > most), radiance * (most / peak), radiance)


@inline
def slots_of(numbers: Ints, wanted: Mask) -> Ints:
    return where(wanted, numbers & (RING_SIZE - 1), RING_SIZE)


@outline
def gain(wave: Ptr, wanted: Mask, numbers: Ints, radiance: Vec3) -> None:
    slots = slots_of(numbers, wanted)
    so_far, record = gather(wave.samples, slots)
    scatter(wave.samples, slots, (so_far + radiance, record))


@outline
def settle_shadows(scene: Ptr, wave: Ptr) -> None:
    """Trace the waiting shadow rays. The complement of a number stands for a shadow catcher."""
    find_any(scene, wave.stream, wave.shadow_rays, wave.shadow_count, wave.shadow_hits)
    for index in range(wave.shadow_count):
        offer, lit = wave.if_lit[index], wave.shadow_hits[index].instance == MISS
        if offer.number >= 0:
            slot = choose(lit, offer.number & (RING_SIZE - 1), RING_SIZE)
            wave.samples[slot].radiance += offer.radiance
        else:
            guide = wave.guides[~offer.number & (RING_SIZE - 1)]
            guide.lit += offer.radiance.x * np.float32(lit)
            guide.unshadowed += offer.radiance.x
    wave.shadow_count = 0


@inline
def _add(sums: Ptr, value: Vec3) -> None:
    sums[0] += value.x
    sums[1] += value.y
    sums[2] += value.z


@inline
def _add_guide(film: Ptr, record: Ptr, guide: Ptr) -> None:
    if film.coverage != ABSENT:
        doubles_at(record, film.coverage)[0] += guide.coverage
    if film.albedo != ABSENT:
        _add(floats_at(record, film.albedo), guide.albedo)
        _add(floats_at(record, film.normal), guide.normal)
    if film.catcher != ABSENT and guide.unshadowed < INF:
        _add(doubles_at(record, film.catcher), Vec3(guide.caught, guide.lit, guide.unshadowed))
        _add(doubles_at(record, film.catcher) + 3, guide.behind)
    for word in range(GUIDE_WORDS):
        floats_at(guide, 0)[word] = ZERO


@inline
def _retire_pixel(wave: Ptr, task: Ptr, number: int, end: int) -> int:
    """Add samples for as long as they are one pixel's, and return the number of the next."""
    film, pixel = task.film, wave.samples[number & (RING_SIZE - 1)].record
    record, squares = film.records + pixel * film.stride, film.luminance_squared
    sums = doubles_at(record, film.radiance)
    red, green, blue = sums[0], sums[1], sums[2]  # In registers, no sum waits for a store.
    while number < end and wave.samples[number & (RING_SIZE - 1)].record == pixel:
        r, g, b = wave.samples[number & (RING_SIZE - 1)].radiance
        if not r + g + b < INF:
            r = g = b = ZERO
            task.discarded += 1
        red, green, blue = red + r, green + g, blue + b
        if squares != ABSENT:
            y = LUMINANCE[0] * r + LUMINANCE[1] * g + LUMINANCE[2] * b
            doubles_at(record, squares)[0] += y * y
        if task.has_guides:
            _add_guide(film, record, wave.guides[number & (RING_SIZE - 1)])
        number += 1
    sums[0], sums[1], sums[2] = red, green, blue
    return number


@outline
def retire(wave: Ptr, task: Ptr, first: int, end: int) -> None:
    while first < end:
        first = _retire_pixel(wave, task, first, end)
