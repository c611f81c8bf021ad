"""The cost of a frame's camera paths, from a sparse grid of its pixels."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import launch
from rayfarm_core.estimation.timing import timed
from rayfarm_core.film.buffers import Rect
from rayfarm_core.scene import Render

_PROBED_PIXELS = 64
_MIN_PIXELS, _MAX_PIXELS = 400, 1 << 15
# A pixel's samples are traced together, which is as coherent as a real tile. One alone is not.
_MIN_SAMPLES, _USUAL_SAMPLES = 16, 64
_GROWTH = 1.2  # Between the sample counts at which convergence is predicted.


class PixelSample(NamedTuple):
    cpu_seconds: float  # For the whole region, at all its samples.
    records: NDArray[np.void]


def region_of(render: Render) -> Rect:
    if crop := render.crop:
        return Rect(crop.x, crop.y, crop.width, crop.height)
    return Rect(0, 0, render.width, render.height)


class _Grid:
    def __init__(self, scene: launch.CompiledScene, dtype: np.dtype[np.void], count: float) -> None:
        region = region_of(scene.world.render)
        stride = max(int(math.sqrt(region.area / count)), 1)
        columns, rows = max(region.width // stride, 1), max(region.height // stride, 1)
        self._x = region.x + (region.width - (columns - 1) * stride) // 2
        self._y = region.y + (region.height - (rows - 1) * stride) // 2
        self._scene, self._stride = scene, stride
        self.records = np.zeros((rows, columns), dtype)

    def render(self, samples: int, shared: dict[str, Any]) -> tuple[int, float]:
        """Bring the pixels to `samples`, and return the paths and the CPU seconds that took."""
        before = int(self.records["count"].sum())
        arguments = self._scene, self._x, self._y, self.records, samples
        _, seconds = timed(launch.render_tile, *arguments, stride=self._stride, **shared)
        return int(self.records["count"].sum()) - before, seconds


def sample_pixels(
    scene: launch.CompiledScene, dtype: np.dtype[np.void], seconds: float, shared: dict[str, Any]
) -> PixelSample:
    """Render for about `seconds`. `shared` has more arguments for `launch.render_tile`."""
    render = scene.world.render
    probed_paths, probed_seconds = _Grid(scene, dtype, _PROBED_PIXELS).render(_MIN_SAMPLES, shared)
    paths = seconds * probed_paths / probed_seconds
    wanted = render.samples if render.adaptive else min(render.samples, _USUAL_SAMPLES)
    grid = _Grid(scene, dtype, np.clip(paths / max(wanted, _MIN_SAMPLES), _MIN_PIXELS, _MAX_PIXELS))
    samples = max(min(int(paths / grid.records.size), wanted), _MIN_SAMPLES)
    if render.adaptive and samples <= render.samples:
        # The pixels that go on longest have their own cost, which the second half shows.
        spent = grid.render(samples // 2, shared)[1]
        traced, last = grid.render(samples, shared)
        spent += last + _paths_to_converge(render, grid.records, samples) * last / max(traced, 1)
    else:
        spent = grid.render(samples, shared)[1] * render.samples / samples
    return PixelSample(spent * region_of(render).area / grid.records.size, grid.records)


def _paths_to_converge(render: Render, records: NDArray[np.void], samples: int) -> int:
    """Count the paths after the first `samples`, if each pixel keeps its mean and variance."""
    assert render.adaptive
    active, batch, paths = records[records["count"] == samples], render.adaptive.batch_size, 0
    while samples < render.samples and len(active := active[~launch.converged(render, active)]):
        target = min(math.ceil(samples * _GROWTH / batch) * batch, render.samples)
        for name in "radiance", "luminance_squared":
            active[name] *= target / samples
        paths += len(active) * (target - samples)
        active["count"] = samples = target
    return paths
