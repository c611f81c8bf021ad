"""The cost of what is traced for a whole frame: photon maps, prepasses and light tracing."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import launch
from rayfarm_core.estimation.pixels import region_of
from rayfarm_core.estimation.timing import sample_paths, timed
from rayfarm_core.film.stored import SPLATS
from rayfarm_core.plan.stages.light_tracing import MAX_STRIP_PIXELS
from rayfarm_core.prepass import Prepass

_COPIES_OF_RESULT = 3  # At the peak, the parts, their join and the result are all in memory.
_SPLATTED_PIXELS = 4096
_PREPASS_PIXELS_PER_SECOND = 20_000  # Of the smaller frame whose prepasses are built.
_MIN_PREPASS_PIXELS = 2000
_MAX_SCHEDULED_SAMPLES = 4096

Arrays = dict[str, Any]


class LightSample(NamedTuple):
    cpu_seconds: float
    memory_bytes: float
    shared: dict[str, Any]  # For `launch.render_tile`: like the real data, but smaller.
    first_sample: int = 0  # The samples before it do without `shared`.
    splats: NDArray[np.int64] | None = None  # Of a smaller film.


def with_fewer_pixels(scene: launch.CompiledScene, pixels: float) -> launch.CompiledScene:
    """Return the same view, uncropped, with at most about so many pixels."""
    render, camera = scene.world.render, scene.struct["camera"]
    factor = min(math.sqrt(pixels / (render.width * render.height)), 1)
    size = {side: math.ceil(getattr(render, side) * factor) for side in ("width", "height")}
    intrinsics = {name: camera[name] * factor for name in ("fx", "fy", "cx", "cy")}
    return replace(
        scene,
        world=replace(scene.world, render=render.model_copy(update=size | {"crop": None})),
        struct=scene.struct.with_fields(camera=size | intrinsics | {"steps": 0}),
    )


def sample_light_tracing(scene: launch.CompiledScene, seconds: float, cores: int) -> LightSample:
    render, small = scene.world.render, with_fewer_pixels(scene, _SPLATTED_PIXELS)
    paths, region = render.width * render.height * render.samples, region_of(render)
    whole = region_of(small.world.render)
    trace = partial(launch.trace_light_paths, small, 0, region=whole)
    path_seconds, traced, sums = sample_paths(trace, paths, seconds)
    splats = (sums * (render.samples * whole.area / traced)).astype(np.int64)
    strips = math.ceil(region.height / max(MAX_STRIP_PIXELS // region.width, 1))
    memory_bytes = (cores + 1) * SPLATS.itemsize * region.area / strips
    return LightSample(path_seconds * paths * strips, memory_bytes, {}, splats=splats)


def sample_photon_maps(scene: launch.CompiledScene, seconds: float) -> LightSample:
    """Build maps from one share of each kind of photon."""
    settings: Any = scene.world.render.integrator
    total = settings.photons + settings.caustic_photons

    def build(paths: int) -> Arrays:
        counts = (
            math.ceil(n * paths / total) for n in (settings.photons, settings.caustic_photons)
        )
        photons = (launch.trace_photons(scene, bool(i), 0, n) for i, n in enumerate(counts))
        return launch.index_photons(scene, *photons)

    path_seconds, paths, maps = sample_paths(build, total, seconds)
    # A lookup is to find as many photons as it will. The radius limits one for `neighbors` too.
    if "radius" in maps:
        maps["radius"] = maps["radius"] * math.sqrt(total / paths)
    memory_bytes = _COPIES_OF_RESULT * _bytes_of(maps) * total / paths
    return LightSample(path_seconds * total, memory_bytes, {"photon_maps": maps})


class _Built(NamedTuple):
    prepass: Prepass
    result: Arrays
    finishing_ratio: float  # The time to finish it, over the time to trace it.
    path_seconds: float


def sample_prepasses(scene: launch.CompiledScene, seconds: float) -> LightSample:
    """Build the first prepasses of a smaller frame, and with those time a part of the real ones.

    Prepasses follow a frame's size, so the smaller frame's results cost as much to look up.
    """
    schedule = launch.list_prepasses(scene)
    if not (for_tiles := [each for each in schedule if each.is_for_tiles]):
        return LightSample(0, 0, {})
    small = with_fewer_pixels(scene, max(seconds * _PREPASS_PIXELS_PER_SECOND, _MIN_PREPASS_PIXELS))
    built = _build_first(small, _matching_schedule(small, schedule), seconds)
    cpu_seconds = memory_bytes = 0.0
    for kind, latest in built.items():
        own = [each for each in schedule if each.kind == kind]
        typical = _median_by_paths(own)
        trace = partial(_trace_part, scene, typical, _inputs(typical, built))
        path_seconds = sample_paths(trace, typical.paths, seconds / 4).path_seconds
        cpu_seconds += path_seconds * sum(each.paths for each in own) * (1 + latest.finishing_ratio)
        # What a prepass stores grows with the time that it is traced for.
        growth = path_seconds * typical.paths / (latest.path_seconds * latest.prepass.paths)
        stored = _bytes_of(latest.result) * (1 if typical.is_summed else max(growth, 1))
        memory_bytes += _COPIES_OF_RESULT * stored
    used = {each.kind for each in for_tiles}
    results = [
        (replace(each.prepass, first_sample=0), each.result)
        for kind, each in built.items()
        if kind in used
    ]
    return LightSample(cpu_seconds, memory_bytes, {"prepasses": results}, for_tiles[0].first_sample)


def _matching_schedule(small: launch.CompiledScene, schedule: Sequence[Prepass]) -> list[Prepass]:
    """List as many of each kind as `schedule` has. A smaller frame may reach them later."""
    render = small.world.render.model_copy(update={"samples": _MAX_SCHEDULED_SAMPLES})
    left, chosen = Counter(each.kind for each in schedule), []
    for prepass in launch.list_prepasses(replace(small, world=replace(small.world, render=render))):
        if left[prepass.kind]:
            left[prepass.kind] -= 1
            chosen.append(prepass)
    return chosen


def _build_first(
    scene: launch.CompiledScene, schedule: Sequence[Prepass], seconds: float
) -> dict[str, _Built]:
    """Return the latest of each kind: its first, or a later one if the time allows."""
    built: dict[str, _Built] = {}
    for prepass in schedule:
        earlier = built.get(prepass.kind)
        if earlier and earlier.path_seconds * prepass.paths > seconds:
            continue
        inputs = _inputs(prepass, built)
        launch.trace_prepass(scene, prepass, range(1), inputs)  # It may load a kernel.
        parts, tracing = timed(launch.trace_prepass, scene, prepass, range(prepass.paths), inputs)
        result, finishing = timed(launch.finish_prepass, scene, prepass, parts, inputs)
        if not earlier and finishing > tracing / 4:  # So may the first of a kind to be finished.
            result, finishing = timed(launch.finish_prepass, scene, prepass, parts, inputs)
        built[prepass.kind] = _Built(prepass, result, finishing / tracing, tracing / prepass.paths)
        seconds -= tracing + finishing
    return built


def _inputs(prepass: Prepass, built: dict[str, _Built]) -> dict[str, Arrays]:
    return {kind: built[kind].result for kind in prepass.reads if kind in built}


def _median_by_paths(prepasses: Sequence[Prepass]) -> Prepass:
    totals = np.cumsum([each.paths for each in prepasses])
    return prepasses[int(totals.searchsorted(totals[-1] / 2))]


def _trace_part(
    scene: launch.CompiledScene, prepass: Prepass, inputs: dict[str, Arrays], paths: int
) -> None:
    first = (prepass.paths - paths) // 2
    launch.trace_prepass(scene, prepass, range(first, first + paths), inputs)


def _bytes_of(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())
