"""What a render will cost, before it is started."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from rayfarm._errors import public_errors
from rayfarm._local import require_renderer
from rayfarm._prepare import PreparedRequest, prepare_job
from rayfarm._scenes import SceneLike, asked_size, read_source, sorted_frames
from rayfarm_core.cache import LruCache
from rayfarm_core.cpus import usable_cpus
from rayfarm_core.estimation.totals import (
    MAX_SAMPLED_VARIANTS,
    Cost,
    JobSize,
    spread_indices,
    total_cost,
)
from rayfarm_core.scene import Scene

log = logging.getLogger("rayfarm")

_CACHE_BYTES = 4 << 30


@dataclass(frozen=True)
class Estimate:
    """A job's cost, from a small sample of its frames and pixels."""

    cpu_seconds: float  # What its `stats["cpu_seconds"]` will be.
    load_seconds: float  # For opening files and building each frame, in all.
    memory_bytes: int  # The peak on each machine.
    stored_bytes: int  # Of its films on a farm.
    eta_seconds: float | None = None  # On a farm: until it would end, behind the present jobs.


def estimate(
    scene: SceneLike, *, set: Mapping[str, Any] | None = None, frames: Iterable[int] | None = None
) -> Estimate:
    """Estimate a render on this machine, with no server. See `Client.submit`."""
    with public_errors():
        require_renderer()
        numbers = sorted_frames(frames)
        source = read_source(scene, numbers, **asked_size(set))
        prepared = prepare_job(source, set, frames=numbers, for_farm=False)
        for message in source.warnings:
            log.warning("%s", message)
        return Estimate(*local_cost(prepared, usable_cpus()))


def local_cost(prepared: PreparedRequest, cores: int) -> Cost:
    # Imported here, since an estimate from a farm needs no renderer.
    from rayfarm_core import launch
    from rayfarm_core.estimation.scenes import estimate_scene

    def load_kernels(compiled: launch.CompiledScene) -> None:
        if not launch.kernels_are_compiled(compiled):
            log.warning("compiling a kernel for this kind of scene: it takes up to a minute, once")
        launch.warm_up(compiled)

    scenes, cache = prepared.scenes, LruCache(_CACHE_BYTES)
    sampled = {
        index: estimate_scene(
            scenes[index], prepared.assets, cache, cores, load_kernels=load_kernels
        )
        for index in spread_indices(len(scenes), MAX_SAMPLED_VARIANTS)
    }
    return total_cost(sampled, list(map(_size_of, scenes)), cores)


def _size_of(scene: Scene) -> JobSize:
    image = scene.render.crop or scene.render
    pixels = image.width * image.height
    return JobSize(pixels, len(scene.frames), scene.render.samples, scene.time_limit)
