"""How bright the image is without photons, which says whether a caustic would show."""

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.kernel.integrators.path import CAMERA_PATHS
from rayfarm_core.kernel.integrators.state import PIXEL_SAMPLE

from ..aovs import describe_film
from ..kernels import path_kernel, run_kernel

_SIDE, _SAMPLES = 16, 4


def median_radiance(scene: CompiledScene) -> float:
    """Path trace a few pixels from all over the frame."""
    render, todo = scene.world.render, np.zeros(_SIDE * _SIDE, PIXEL_SAMPLE)
    todo["pixel"] = np.arange(len(todo))
    todo["x"] = (2 * (todo["pixel"] % _SIDE) + 1) * render.width // (2 * _SIDE)
    todo["y"] = (2 * (todo["pixel"] // _SIDE) + 1) * render.height // (2 * _SIDE)
    sums = np.zeros(len(todo), [("radiance", "<f8", 3)])
    task = {"mode": CAMERA_PATHS, "pixels": todo, "count": len(todo), "samples": _SAMPLES}
    run_kernel(path_kernel(scene.struct), scene.struct, None, film=describe_film(sums), **task)
    red, green, blue = sums["radiance"].T
    return float(np.median(red + green + blue)) / (3 * _SAMPLES)
