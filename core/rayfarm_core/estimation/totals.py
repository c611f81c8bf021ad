"""An estimate, the choice of the frames and variants to sample, and the sum over a batch."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

MAX_SAMPLED_FRAMES = 15
MAX_SAMPLED_VARIANTS = 3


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


def spread_indices(count: int, limit: int) -> list[int]:
    """Choose up to `limit` of `count` indices: the middle, then pairs that halve the gaps."""
    offsets = (odd / 2**level for level in range(2, 7) for odd in range(1, 2 ** (level - 1), 2))
    fractions = [0.5, *(0.5 + sign * offset for offset in offsets for sign in (-1, 1))]
    return list(dict.fromkeys(int(each * count) for each in fractions))[:limit]


def sampled_frames(frames: Sequence[int]) -> list[int]:
    return [frames[index] for index in spread_indices(len(frames), MAX_SAMPLED_FRAMES)]


def total_cost(sampled: Mapping[int, Cost], sizes: Sequence[JobSize], cores: int) -> Cost:
    """Add up some jobs. Each costs what the nearest sampled one does, scaled to its size."""
    cpu_seconds = load_seconds = stored_bytes = 0.0
    for index, size in enumerate(sizes):
        nearest = min(sampled, key=lambda each: abs(each - index))
        cost, known = sampled[nearest], sizes[nearest]
        frames = size.frames / known.frames
        pixels = frames * size.frame_pixels / known.frame_pixels
        allowed = (size.time_limit or math.inf) * cores
        cpu_seconds += min(cost.cpu_seconds * pixels * size.samples / known.samples, allowed)
        stored_bytes += cost.stored_bytes * pixels
        # Variants share their files, so only the first one that was sampled had to read them.
        cheapest = min(each.load_seconds / sizes[key].frames for key, each in sampled.items())
        load_seconds += cost.load_seconds if index == nearest else cheapest * size.frames
    memory_bytes = max(cost.memory_bytes for cost in sampled.values())
    return Cost(cpu_seconds, load_seconds, memory_bytes, round(stored_bytes))


def finishing_seconds(cost: Cost, frames: int, cores: int, other_seconds: float = 0) -> float:
    """Return the wall time, if the cores also do `other_seconds` of work meanwhile."""
    first_load = cost.load_seconds / frames  # Later loads run beside other frames' tasks.
    return first_load + (cost.cpu_seconds + cost.load_seconds - first_load + other_seconds) / cores
