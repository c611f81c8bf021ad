"""An estimate, the choice of the frames and variants to sample, and the sum over a batch."""

import math
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

MAX_SAMPLED_FRAMES = MAX_SAMPLED_VARIANTS = 15
_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


class Cost(NamedTuple):
    cpu_seconds: float  # As a finished job's `stats` count them: in kernels and the denoiser.
    load_seconds: float  # Importing and compiling, summed over the frames.
    memory_bytes: int  # The peak on each machine.
    stored_bytes: int  # Of all the finished films.


class JobSize(NamedTuple):
    frame_pixels: int
    frames: int
    samples: int
    time_limit: float | None

    @property
    def pixels(self) -> int:
        return self.frame_pixels * self.frames


def spread_indices(count: int, limit: int) -> list[int]:
    """Choose up to `limit` of `count` indices: the middle, then pairs that halve the gaps."""
    offsets = (odd / 2**level for level in range(2, 7) for odd in range(1, 2 ** (level - 1), 2))
    fractions = [0.5, *(0.5 + sign * offset for offset in offsets for sign in (-1, 1))]
    return list(dict.fromkeys(int(each * count) for each in fractions))[:limit]


def sampled_frames(frames: Sequence[int]) -> list[int]:
    return [frames[index] for index in spread_indices(len(frames), MAX_SAMPLED_FRAMES)]


def sampled_variants(count: int) -> list[int]:
    """Choose a batch's variants, of which any first few are evenly spread.

    The step shares no factor with `count`, so a grid, such as colours by views, is sampled in
    every row and column alike.
    """
    steps = (each for each in range(1, count + 1) if math.gcd(each, count) == 1)
    step = min(steps, key=lambda each: abs(each - count * _GOLDEN_SECTION))
    return [(count // 2 + n * step) % count for n in range(min(count, MAX_SAMPLED_VARIANTS))]


def total_cost(sampled: Mapping[int, Cost], sizes: Sequence[JobSize], cores: int) -> Cost:
    """Add up some jobs. Those that were not sampled cost the others' mean, scaled to their size."""
    costs, known = sampled.values(), [sizes[index] for index in sampled]
    path_seconds = sum(c.cpu_seconds for c in costs) / sum(s.pixels * s.samples for s in known)
    pixel_bytes = sum(c.stored_bytes for c in costs) / sum(s.pixels for s in known)
    # Not the mean: where variants share their files, only the first one had to read them.
    frame_load = median_low(c.load_seconds / s.frames for c, s in zip(costs, known, strict=True))
    cpu_seconds = load_seconds = stored_bytes = 0.0
    for index, size in enumerate(sizes):
        cost = sampled.get(index)
        unlimited = cost.cpu_seconds if cost else path_seconds * size.pixels * size.samples
        cpu_seconds += min(unlimited, (size.time_limit or math.inf) * cores)
        load_seconds += cost.load_seconds if cost else frame_load * size.frames
        stored_bytes += cost.stored_bytes if cost else pixel_bytes * size.pixels
    return Cost(cpu_seconds, load_seconds, max(c.memory_bytes for c in costs), round(stored_bytes))


def finishing_seconds(cost: Cost, frames: int, cores: int, other_seconds: float = 0) -> float:
    """Return the wall time, if the cores also do `other_seconds` of work meanwhile."""
    first_load = cost.load_seconds / frames  # Later loads run beside other frames' tasks.
    return first_load + (cost.cpu_seconds + cost.load_seconds - first_load + other_seconds) / cores
