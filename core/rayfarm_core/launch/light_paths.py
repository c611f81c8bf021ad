"""Light tracing: paths from the lights, which land on any pixel."""

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.kernel.integrators.task import LIGHT_PATHS

from .calls import StopFlag, run_kernel

_MOST_PATHS = 2**30  # In one call.


def has_light_to_scatter(frame: CompiledScene) -> bool:
    return bool(frame.power > 0 and frame.world.render.integrator.max_bounces > 0)


def trace_light_paths(
    frame: CompiledScene,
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
    splats = np.zeros((height, width, 3), np.int64)
    fields = {"x": x, "y": y, "width": width, "height": height, "splats": splats, "enough": 1}
    fields |= {"mode": LIGHT_PATHS, "splat_scale": 1 / frame.splat_unit}
    for start in range(0, count if has_light_to_scatter(frame) else 0, _MOST_PATHS):
        some = min(_MOST_PATHS, count - start)
        run_kernel(frame.scene, stop, first=first + start, count=some, **fields)
    return splats
