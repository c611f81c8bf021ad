"""The record that a film keeps for each pixel, and how its sums resolve to images.

A pixel's record depends only on the scene, the frame and its own `count`. So any pixel can be
resumed from its current count, and rendering it twice changes nothing.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.aovs import AOVS, MISS_DEPTH, Resolve, stored_aovs
from rayfarm_core.compositing import LIGHT_LAYER_PREFIX, Compositing
from rayfarm_core.film.shadows import visibility

if TYPE_CHECKING:
    from rayfarm_core.scene import Render

__all__ = ["LUMINANCE", "MISS_DEPTH", "AOVImages", "pixel_dtype", "resolve"]

LUMINANCE = (0.2126, 0.7152, 0.0722)  # Of linear Rec. 709.

AOVImages = dict[str, NDArray[Any]]  # `color`, `alpha` and the other AOVs, by name.
Sums = dict[str, NDArray[Any]]  # The fields of pixels' records.
_PLAIN = Compositing()


def pixel_dtype(
    render: Render, *, shadow_catcher: bool, compositing: Compositing = _PLAIN
) -> np.dtype[np.void]:
    """The record of one pixel. A new film is all zeros."""
    fields: list[tuple[Any, ...]] = [("count", "<u4"), ("radiance", "<f8", 3)]
    if render.adaptive:
        fields += [("luminance_squared", "<f8")]
    if render.transparent_background or render.transparent_glass or compositing.backdrop:
        fields += [("coverage", "<f8")]
    if render.transparent_glass:
        fields += [("see_through", "<f8")]  # The part of `coverage` that glass lets through.
    if shadow_catcher:
        # Coverage, light with shadows, light without them, and the background's RGB.
        fields += [("catcher", "<f8", 6)]
    if groups := len(compositing.light_groups):
        fields += [("light_groups", "<f8", (groups, 3))]
    if groups and shadow_catcher:
        fields += [("group_catchers", "<f8", (groups, 2))]  # Light with shadows, and without.
    fields += [(aov.field, aov.dtype) for aov in stored_aovs(render.passes, denoise=render.denoise)]
    return np.dtype(fields)


def resolve(
    pixels: NDArray[np.void],
    compositing: Compositing = _PLAIN,
    *,
    denoised: NDArray[np.void] | None = None,
    gains: NDArray[np.float64] | None = None,
    shadow_strength: NDArray[Any] | float = 1.0,
) -> AOVImages:
    """Turn sums into `color` (premultiplied), `alpha` if there is any, and the stored passes.

    `denoised` replaces some of the sums, and `gains` has a row for each light group. For pictures
    there may also be `coverage`, which is alpha without the shadows, `see_through`, and the
    color's two parts: `foreground`, and `backdrop`, on which no gain acts.
    """
    fields = pixels.dtype.names or ()
    sums = {name: pixels[name] for name in fields}
    if denoised is not None:
        sums |= {name: denoised[name].astype(np.float64) for name in denoised.dtype.names or ()}
    count = np.maximum(pixels["count"], 1).astype(np.float64)
    images = _composited(sums, count, compositing, gains, shadow_strength)
    images = {name: image.astype(np.float32) for name, image in images.items()}
    stored = (aov for aov in AOVS.values() if aov.field in fields)
    return images | {aov.name: _resolved(aov.resolve, pixels[aov.field], count) for aov in stored}


def direct_backdrop(sums: Sums, compositing: Compositing) -> NDArray[np.float64]:
    """The part of the radiance's sums that is the backdrop, seen with no catcher before it."""
    if not compositing.backdrop:
        return np.zeros_like(sums["radiance"])
    clear = sums["count"] - sums["coverage"] + sums.get("see_through", 0)
    clear = clear - (sums["catcher"][..., 0] if "catcher" in sums else 0)
    radiance = sums["light_groups"][..., 0, :] if "light_groups" in sums else sums["radiance"]
    # A holdout has no coverage, and yet hides the backdrop.
    return np.minimum(
        clear.clip(0)[..., None] * np.array(compositing.backdrop, np.float32), radiance
    )


def _composited(
    sums: Sums,
    count: NDArray[np.float64],
    compositing: Compositing,
    gains: NDArray[np.float64] | None,
    shadow_strength: NDArray[Any] | float,
) -> AOVImages:
    color, names = sums["radiance"] / count[..., None], compositing.light_groups
    layers = [sums["light_groups"][..., n, :] / count[..., None] for n in range(len(names))]
    shadow: Any = 0
    caught: Any = 0
    if "catcher" in sums:
        visible = _catcher_visibility(sums, gains, shadow_strength)
        caught = sums["catcher"][..., 3:] * (visible / count)[..., None]
        shadow = sums["catcher"][..., 0] * (1 - visible) / count
        color += caught
        if layers:
            layers[compositing.background_group] += caught
    if gains is not None:
        layers = [layer * gain for layer, gain in zip(layers, gains, strict=True)]
        color = sum(layers[1:], layers[0])
    images = {"color": color}
    if "coverage" in sums:
        images["coverage"] = (sums["coverage"] - sums.get("see_through", 0)) / count
        if "see_through" in sums:
            images["see_through"] = sums["see_through"] / count
        if not compositing.is_opaque:
            images["alpha"] = images["coverage"] + shadow
            if "see_through" in sums:  # Roulette may give one sample more than it can hold.
                images["alpha"] = images["alpha"].clip(0, 1)
    if compositing.backdrop:
        images["backdrop"] = direct_backdrop(sums, compositing) / count[..., None] + caught
        images["foreground"] = color - images["backdrop"] * (1 if gains is None else gains[0])
    return images | {LIGHT_LAYER_PREFIX + n: each for n, each in zip(names, layers, strict=True)}


def _catcher_visibility(
    sums: Sums, gains: NDArray[np.float64] | None, strength: NDArray[Any] | float
) -> NDArray[np.float64]:
    light: Any = sums["catcher"][..., 1:3]
    if gains is not None:  # A shadow goes with the light that casts it.
        by_group = np.moveaxis(sums["group_catchers"], -2, 0)
        light = sum(each * math.fsum(gain) for each, gain in zip(by_group, gains, strict=True))
    visible = visibility(light[..., 0], light[..., 1])
    return np.where(strength == 1, visible, (1 - strength * (1 - visible)).clip(0))


def _resolved(how: Resolve, values: NDArray[Any], count: NDArray[np.float64]) -> NDArray[Any]:
    match how:
        case Resolve.UNCHANGED:
            return values
        case Resolve.MEAN:
            divisor = count if values.ndim == count.ndim else count[..., None]
            return (values / divisor).astype(np.float32)
        case Resolve.COVERAGE:
            pairs = values.copy()
            pairs[..., 1] /= count[..., None, None]
            return pairs
        case Resolve.NORMALIZED:
            length = np.sqrt((values * values).sum(axis=-1, keepdims=True))
            return np.divide(values, length, out=np.zeros_like(values), where=length > 0)
