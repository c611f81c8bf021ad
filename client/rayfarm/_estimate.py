"""What a render will cost, before it is started."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rayfarm._errors import public_errors
from rayfarm._local import require_renderer
from rayfarm._prepare import PreparedRequest, Variants, prepare_batch, prepare_file, variant_list
from rayfarm._scenes import SceneLike, SceneSource, asked_size, read_source, sorted_frames
from rayfarm_core.cache import LruCache
from rayfarm_core.cpus import usable_cpus
from rayfarm_core.estimation.totals import Cost, JobSize, sampled_variants, total_cost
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
    scene: SceneLike,
    *,
    set: Mapping[str, Any] | None = None,
    frames: Iterable[int] | None = None,
    variants: Variants | None = None,
) -> Estimate:
    """Estimate a render on this machine, with no server. See `Client.estimate`."""
    with public_errors():
        require_renderer()
        numbers = sorted_frames(frames)
        source = read_source(scene, numbers, **asked_size(set))
        prepared = prepare_estimate(source, set or {}, numbers, variants, for_farm=False)
        for message in prepared.source.warnings:
            log.warning("%s", message)
        return Estimate(*local_cost(prepared, usable_cpus()))


def prepare_estimate(
    source: SceneSource,
    values: Mapping[str, Any],
    frames: Sequence[int] | None,
    variants: Variants | None,
    *,
    for_farm: bool,
) -> PreparedRequest:
    if variants is None:
        return prepare_file(source, values, frames=frames, for_farm=for_farm)
    base = source.with_overrides(values).with_frames(frames)
    return prepare_batch(base, variant_list(variants), {}, for_farm=for_farm)


def local_cost(prepared: PreparedRequest, cores: int) -> Cost:
    # Imported here, since an estimate from a farm needs no renderer.
    from rayfarm_core import launch
    from rayfarm_core.estimation.scenes import estimate_variants

    def load_kernels(compiled: launch.CompiledScene) -> None:
        if not launch.kernels_are_compiled(compiled):
            log.warning("compiling a kernel for this kind of scene: it takes up to a minute, once")
        launch.warm_up(compiled)

    scenes, cache = prepared.scenes, LruCache(_CACHE_BYTES)
    indices = sampled_variants(len(scenes))
    chosen = ((scenes[index], prepared.assets) for index in indices)
    costs = estimate_variants(chosen, len(scenes), cache, cores, load_kernels=load_kernels)
    sampled = dict(zip(indices, costs, strict=False))
    return total_cost(sampled, list(map(_size_of, scenes)), cores)


def _size_of(scene: Scene) -> JobSize:
    image = scene.render.crop or scene.render
    pixels = image.width * image.height
    return JobSize(pixels, len(scene.frames), scene.render.samples, scene.time_limit)
