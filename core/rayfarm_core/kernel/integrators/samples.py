"""Camera paths finish out of order, so each collects its light in its own slot of a ring.

Slots join their pixels strictly by number, which is what makes the sums repeatable.
"""

import numpy as np

from ..accel.layout import MISS
from ..accel.trace import find_any
from ..compiler.jit import inline, outline
from ..math.lanes import Ints, Mask, Vec3
from ..math.memory import Ptr, doubles_at, floats_at
from ..math.simd import where
from ..math.structs import append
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


@outline
def gain(wave: Ptr, wanted: Mask, numbers: Ints, radiance: Vec3) -> None:
    for index in range(append(wave.gains, 0, wanted, (radiance, numbers))):
        sample = wave.samples[wave.gains[index].number & (RING_SIZE - 1)]
        sample.radiance += wave.gains[index].radiance


@outline
def settle_shadows(scene: Ptr, wave: Ptr) -> None:
    """Trace the waiting shadow rays. The complement of a number stands for a shadow catcher."""
    find_any(scene, wave.stream, wave.shadow_rays, wave.shadow_count, wave.shadow_hits)
    for index in range(wave.shadow_count):
        offer, lit = wave.if_lit[index], wave.shadow_hits[index].instance == MISS
        radiance = offer.radiance * np.float32(lit)
        if offer.number >= 0:
            wave.samples[offer.number & (RING_SIZE - 1)].radiance += radiance
        else:
            guide = wave.guides[~offer.number & (RING_SIZE - 1)]
            guide.lit += radiance.x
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


@outline
def retire(wave: Ptr, task: Ptr, first: int, end: int) -> None:
    film, nothing = task.film, Vec3(ZERO, ZERO, ZERO)
    records, stride, squares = film.records, film.stride, film.luminance_squared
    for number in range(first, end):
        sample = wave.samples[number & (RING_SIZE - 1)]
        record, radiance = records + sample.record * stride, sample.radiance
        sample.radiance = nothing
        if not radiance.x + radiance.y + radiance.z < INF:
            radiance = nothing
            task.discarded += 1
        _add(doubles_at(record, film.radiance), radiance)
        if squares != ABSENT:
            y = LUMINANCE[0] * radiance.x + LUMINANCE[1] * radiance.y + LUMINANCE[2] * radiance.z
            doubles_at(record, squares)[0] += y * y
        if task.has_guides:
            _add_guide(film, record, wave.guides[number & (RING_SIZE - 1)])
