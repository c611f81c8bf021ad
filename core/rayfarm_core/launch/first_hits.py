"""Calls of the kernel that finds only what camera rays hit."""

from typing import Any

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.kernel.backend.lanes import WIDTH
from rayfarm_core.kernel.integrators.first_hits import (
    IMAGE_POINT,
    IMAGE_POINTS,
    MATTE_SAMPLES,
    PLACEMENT_HIT,
)
from rayfarm_core.kernel.shapes.ray import RAY

from .kernels import StopFlag, first_hits_kernel, run_kernel


def trace_pixel_centers(
    scene: CompiledScene, x: Array, y: Array, skip: Array | float = 0, stop: StopFlag | None = None
) -> tuple[Array, Array]:
    """Return the RAY of each pixel, which may lie outside the image, and its PLACEMENT_HIT."""
    count = len(x)
    points, rays, hits = (np.zeros(count + WIDTH, t) for t in (IMAGE_POINT, RAY, PLACEMENT_HIT))
    points["x"][:count], points["y"][:count], points["skip"][:count] = x + 0.5, y + 0.5, skip
    task = {"mode": IMAGE_POINTS, "count": count, "points": points, "rays": rays, "hits": hits}
    run_kernel(first_hits_kernel(scene.struct), scene.struct, stop, **task)
    return rays[:count], hits[:count]


def add_matte_samples(
    scene: CompiledScene, pixels: Array, samples: int, records: Array, stop: StopFlag | None
) -> None:
    """Bring the Cryptomatte of some PIXEL_SAMPLEs up to `samples`, if the film has that pass."""
    fields: Any = records.dtype.fields
    if "cryptomatte" in fields:
        (layers, ranks, _), offset = fields["cryptomatte"][0].shape, fields["cryptomatte"][1]
        task = {"mode": MATTE_SAMPLES, "pixels": pixels, "count": len(pixels), "samples": samples}
        task |= {"records": records, "stride": records.itemsize, "mattes": offset}
        task |= {"matte_ids": scene.placements.matte_ids, "layers": layers, "ranks": ranks}
        run_kernel(first_hits_kernel(scene.struct), scene.struct, stop, **task)
