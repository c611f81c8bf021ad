"""What a film keeps for each pixel, and how those sums become the picture's layers.

A pixel's record depends only on the scene, the frame and its own `count`. So any pixel can be
carried on from wherever it stands, and rendering it twice changes nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from rayfarm_core.scene import Render

LUMINANCE = (0.2126, 0.7152, 0.0722)  # Of linear Rec. 709.
CENTRE_PASSES = frozenset({"depth", "distance", "object_id", "class_id"})
MISS_DEPTH = 0.0  # Of `depth` and `distance` where the centre ray hits nothing. The ids are 0.


def pixel_dtype(render: Render, *, shadow_catcher: bool) -> np.dtype[np.void]:
    """The record of one pixel. A new film is all zeros."""
    fields: list[tuple[Any, ...]] = [("count", "<u4"), ("radiance", "<f8", 3)]
    if render.adaptive:
        fields += [("luminance_squared", "<f8")]
    if render.transparent_background:
        fields += [("coverage", "<f8")]
    if shadow_catcher:
        fields += [("catcher", "<f8", 6)]  # Coverage, lit, unshadowed, and the sky behind it.
    if render.denoise or {"albedo", "normal"} & set(render.passes):
        fields += [("albedo", "<f4", 3), ("normal", "<f4", 3)]
    if CENTRE_PASSES & set(render.passes):
        fields += [("depth", "<f4"), ("distance", "<f4"), ("object_id", "<i4"), ("class_id", "<i4")]
    return np.dtype(fields)


def resolve(pixels: NDArray[np.void]) -> dict[str, NDArray[Any]]:
    """Return `color` (premultiplied), `sample_count`, and whichever other layers the film has.

    Those are `alpha`, `albedo`, `normal` (world space, facing the camera) and the centre passes.
    """
    names = pixels.dtype.names or ()
    count = np.maximum(pixels["count"], 1).astype(np.float64)
    color = pixels["radiance"] / count[..., None]
    alpha = pixels["coverage"] / count if "coverage" in names else None
    if "catcher" in names:
        covered, lit, unshadowed = (pixels["catcher"][..., index] for index in range(3))
        passed = np.divide(lit, unshadowed, out=np.ones_like(lit), where=unshadowed > 0).clip(0, 1)
        color += pixels["catcher"][..., 3:] * (passed / count)[..., None]
        alpha = None if alpha is None else alpha + covered * (1 - passed) / count
    layers = {"color": color.astype(np.float32), "sample_count": pixels["count"]}
    if alpha is not None:
        layers["alpha"] = alpha.astype(np.float32)
    if "albedo" in names:
        layers["albedo"] = (pixels["albedo"] / count[..., None]).astype(np.float32)
        normal = pixels["normal"]
        length = np.sqrt((normal * normal).sum(axis=-1, keepdims=True))
        layers["normal"] = np.divide(normal, length, out=np.zeros_like(normal), where=length > 0)
    return layers | {name: pixels[name] for name in CENTRE_PASSES if name in names}
