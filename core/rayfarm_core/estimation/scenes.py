"""The cost of a job, from as many of its frames as a small share of that cost allows."""

import time
from collections.abc import Callable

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


def estimate_scene(
    scene: Scene,
    assets: Assets,
    cache: Cache,
    cores: int,
    check_world: Callable[[World], None] = lambda world: None,
    load_kernels: Callable[[launch.CompiledScene], None] = launch.warm_up,
) -> Cost:
    """Estimate the job on a machine like this one, with no time limit. Raises InputError."""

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
    costs = {middle: sampler.cost(_FIRST_SECONDS)}
    denoising = sampler.denoising_seconds(0)
    budget = min(
        _SHARE_OF_COST * len(frames) * (costs[middle].cpu_seconds + denoising), _MAX_SECONDS
    )
    if denoising > costs[middle].cpu_seconds / 10:
        denoising = sampler.denoising_seconds(2 * budget)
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
