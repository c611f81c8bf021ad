"""The cost of a job or a batch, from as many frames and variants as a small share of it allows."""

import time
from collections.abc import Callable, Iterable

import numpy as np

from rayfarm_core import launch
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.assembly.world import World
from rayfarm_core.cache import Cache
from rayfarm_core.estimation.frames import FrameSampler
from rayfarm_core.estimation.totals import Cost, sampled_frames
from rayfarm_core.resources import Assets
from rayfarm_core.scene import Scene

_SHARE_OF_COST = 0.008
_FIRST_SECONDS, _MIN_SECONDS, _MAX_SECONDS = 0.1, 0.025, 4.0
_USUAL_FRAMES = 7  # The sampling time is cut into so many parts.
_MIN_DENOISING_SECONDS = 0.75  # So that a short job's is measured too: machines differ widely.
_MIN_VARIANTS = 3
_MIN_BATCH_SECONDS, _MAX_BATCH_WALL_SECONDS = 0.6, 10.0


def estimate_variants(
    chosen: Iterable[tuple[Scene, Assets]],
    total: int,
    cache: Cache,
    cores: int,
    check_world: Callable[[World], None] = lambda world: None,
    load_kernels: Callable[[launch.CompiledScene], None] = launch.warm_up,
) -> list[Cost]:
    """Estimate the first few of the `chosen` among `total` jobs, with no time limit.

    The costs are for a machine like this one. Raises InputError.
    """
    costs, effort = list[Cost](), 1 / min(total, _FIRST_SECONDS / _MIN_SECONDS)
    start, deadline = time.thread_time(), time.monotonic() + _MAX_BATCH_WALL_SECONDS
    for scene, assets in chosen:
        costs.append(_estimate(scene, assets, effort, cache, cores, check_world, load_kernels))
        whole = total * sum(cost.cpu_seconds for cost in costs) / len(costs)
        is_spent = time.thread_time() - start > max(_SHARE_OF_COST * whole, _MIN_BATCH_SECONDS)
        if len(costs) >= _MIN_VARIANTS and (is_spent or time.monotonic() > deadline):
            break
    return costs


def _estimate(
    scene: Scene,
    assets: Assets,
    effort: float,
    cache: Cache,
    cores: int,
    check_world: Callable[[World], None],
    load_kernels: Callable[[launch.CompiledScene], None],
) -> Cost:
    """Estimate one job. `effort` scales the shortest and the longest sampling time."""

    def load(frame: int) -> tuple[FrameSampler, float]:
        start = time.perf_counter()
        world, report = assemble(scene, frame, assets, cache, cores)
        check_world(world)
        compiled = launch.compile_scene(world, cache)
        seconds = time.perf_counter() - start
        load_kernels(compiled)
        return FrameSampler(compiled, report, scene.has_shadow_catcher, cores), seconds

    frames = scene.frames
    middle, *others = sampled_frames(frames)
    sampler, first_load = load(middle)
    start = time.thread_time()
    costs = {middle: sampler.cost(effort * _FIRST_SECONDS)}
    denoising = sampler.denoising_seconds(0)
    whole = len(frames) * (costs[middle].cpu_seconds + denoising)
    budget = min(_SHARE_OF_COST * whole, effort * _MAX_SECONDS)
    if denoising > costs[middle].cpu_seconds / 10:
        denoising = sampler.denoising_seconds(max(2 * budget, _MIN_DENOISING_SECONDS))
    seconds = max(budget / 2 / min(len(frames), _USUAL_FRAMES), _MIN_SECONDS)
    if seconds > 3 * _FIRST_SECONDS:
        costs[middle] = sampler.cost(seconds)
    loads: list[float] = []
    for frame in others:
        # Frames are added in pairs, one on each side, so that a steady change cancels out.
        if len(costs) % 2 and len(costs) > 1 and time.thread_time() - start > budget * 0.7:
            break
        sampler, load_seconds = load(frame)
        loads.append(load_seconds)
        costs[frame] = sampler.cost(seconds)

    def total(field: str) -> float:
        known = sorted(costs)
        return float(np.interp(frames, known, [getattr(costs[n], field) for n in known]).sum())

    return Cost(
        total("cpu_seconds") + denoising * len(frames),
        first_load + (len(frames) - 1) * float(np.median(loads or 0)),
        max(cost.memory_bytes for cost in costs.values()),
        round(total("stored_bytes")),
    )
