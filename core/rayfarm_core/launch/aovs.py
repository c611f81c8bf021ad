"""Connect the kernel's AOV records to the film's fields of the same names."""

import functools
from typing import Any

import numpy as np

from rayfarm_core.aovs import Source, film_fields
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.kernel.backend.lanes import WIDTH
from rayfarm_core.kernel.integrators.aovs import CENTER_HIT, FIRST_HIT
from rayfarm_core.kernel.integrators.path import CENTER_RAYS
from rayfarm_core.kernel.integrators.task import ABSENT, AOV_SUM

from .kernels import StopFlag, path_kernel, run_kernel


def fill_center_aovs(
    scene: CompiledScene, samples: Array, pixels: Array, stop: StopFlag | None
) -> None:
    """Trace the center rays of the pixels that `samples` lists, if the film has any such AOV."""
    names = [name for name in film_fields(Source.CENTER_RAY) if name in (pixels.dtype.names or ())]
    if not (names and (count := len(samples))):
        return
    hits, padded = np.zeros(count + WIDTH, CENTER_HIT), np.resize(samples, count + WIDTH)
    task = {"mode": CENTER_RAYS, "pixels": padded, "count": count, "center_hits": hits}
    run_kernel(path_kernel(scene.struct), scene.struct, stop, **task)
    for name in names:
        pixels[name][samples["pixel"]] = hits[name][:count]


@functools.cache
def _aov_sums(pixel: Any) -> tuple[Array, int]:
    """List an AOV_SUM for each number that the film takes from FIRST_HIT. Count the float32s."""
    sums: dict[int, list[tuple[int, int]]] = {4: [], 8: []}
    first_hit: Any = FIRST_HIT
    for name in (name for name in first_hit.names if name in pixel.names):
        (source, start), (target, offset) = first_hit.fields[name], pixel.fields[name]
        size = target.base.itemsize
        sums[size] += [(start // 4 + i, offset + i * size) for i in range(source.itemsize // 4)]
    return np.array(sums[4] + sums[8], AOV_SUM), len(sums[4])


def describe_film(pixels: Array) -> dict[str, Any]:
    """The fields of FILM."""
    layout: Any = pixels.dtype.fields
    sums, float32_sums = _aov_sums(pixels.dtype)
    return {
        "pixels": pixels,
        "stride": pixels.itemsize,
        "radiance": layout["radiance"][1],
        "luminance_squared": layout.get("luminance_squared", (None, ABSENT))[1],
        "light_groups": layout.get("light_groups", (None, ABSENT))[1],
        "group_catchers": layout.get("group_catchers", (None, ABSENT))[1],
        "aov_sums": sums,
        "float32_sums": float32_sums,
        "aov_sum_count": len(sums),
    }
