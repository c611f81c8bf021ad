"""The record that a film keeps for each pixel, and how its sums resolve to images.

A pixel's record depends only on the scene, the frame and its own `count`. So any pixel can be
resumed from its current count, and rendering it twice changes nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.aovs import AOVS, MISS_DEPTH, Resolve, stored_aovs

if TYPE_CHECKING:
    from rayfarm_core.scene import Render

__all__ = ["LUMINANCE", "MISS_DEPTH", "AOVImages", "pixel_dtype", "resolve"]

LUMINANCE = (0.2126, 0.7152, 0.0722)  # Of linear Rec. 709.

AOVImages = dict[str, NDArray[Any]]  # `color`, `alpha` and the other AOVs, by name.


def pixel_dtype(render: Render, *, shadow_catcher: bool) -> np.dtype[np.void]:
    """The record of one pixel. A new film is all zeros."""
    fields: list[tuple[Any, ...]] = [("count", "<u4"), ("radiance", "<f8", 3)]
    if render.adaptive:
        fields += [("luminance_squared", "<f8")]
    if render.transparent_background:
        fields += [("coverage", "<f8")]
    if shadow_catcher:
        # Coverage, light with shadows, light without them, and the background's RGB.
        fields += [("catcher", "<f8", 6)]
    fields += [(aov.field, aov.dtype) for aov in stored_aovs(render.passes, denoise=render.denoise)]
    return np.dtype(fields)


def resolve(pixels: NDArray[np.void]) -> AOVImages:
    """Turn sums into `color` (premultiplied), `alpha` if there is coverage, and the stored AOVs."""
    fields = pixels.dtype.names or ()
    count = np.maximum(pixels["count"], 1).astype(np.float64)
    color = pixels["radiance"] / count[..., None]
    alpha = pixels["coverage"] / count if "coverage" in fields else None
    if "catcher" in fields:
        covered, lit, unshadowed = (pixels["catcher"][..., index] for index in range(3))
        visibility = np.divide(lit, unshadowed, out=np.ones_like(lit), where=unshadowed > 0)
        visibility = visibility.clip(0, 1)
        color += pixels["catcher"][..., 3:] * (visibility / count)[..., None]
        alpha = None if alpha is None else alpha + covered * (1 - visibility) / count
    images = {"color": color.astype(np.float32)}
    if alpha is not None:
        images["alpha"] = alpha.astype(np.float32)
    stored = (aov for aov in AOVS.values() if aov.field in fields)
    return images | {aov.name: _resolved(aov.resolve, pixels[aov.field], count) for aov in stored}


def _resolved(how: Resolve, values: NDArray[Any], count: NDArray[np.float64]) -> NDArray[Any]:
    match how:
        case Resolve.UNCHANGED:
            return values
        case Resolve.MEAN:
            divisor = count if values.ndim == count.ndim else count[..., None]
            return (values / divisor).astype(np.float32)
        case Resolve.NORMALIZED:
            length = np.sqrt((values * values).sum(axis=-1, keepdims=True))
            return np.divide(values, length, out=np.zeros_like(values), where=length > 0)
