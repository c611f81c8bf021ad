"""Light tracing: paths from the lights, which land on any pixel."""

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array

from .kernels import LIGHT_TRACING, StopFlag, run_kernel

_MAX_PATHS_PER_CALL = 2**30


def has_light_to_scatter(scene: CompiledScene) -> bool:
    return bool(scene.power > 0 and scene.world.render.integrator.max_bounces > 0)


def trace_light_paths(
    scene: CompiledScene,
    first: int,
    count: int,
    region: tuple[int, int, int, int],
    *,
    stop: StopFlag | None = None,
) -> Array:
    """Return what these paths add to the region (x, y, width, height), in fixed point.

    The first n * W * H paths of a W x H frame make n samples: their total times `splat_unit`
    belongs with the pixels' sums of radiance at that count.
    """
    x, y, width, height = region
    sums = np.zeros((height, width, 3), np.int64)
    task = {"x": x, "y": y, "width": width, "height": height, "sums": sums, "max_stored": 1}
    task |= {"splat_scale": 1 / scene.splat_unit}
    for start in range(0, count if has_light_to_scatter(scene) else 0, _MAX_PATHS_PER_CALL):
        paths = {"first_path": first + start, "count": min(_MAX_PATHS_PER_CALL, count - start)}
        run_kernel(LIGHT_TRACING, scene.struct, stop, **paths, **task)
    return sums
