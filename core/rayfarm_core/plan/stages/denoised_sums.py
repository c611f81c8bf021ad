"""Denoises a film's sums layer by layer, so that they resolve as the noisy ones do.

The network sees each layer apart from its coverage: the objects' straight color, a shadow's
visibility, and the share that glass lets through. Each is extended past its outline first. So an
edge keeps the coverage that it was rendered with, and no layer bleeds into another.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.compositing import Compositing
from rayfarm_core.film.channels import Sums, direct_backdrop

Image = NDArray[Any]  # (rows, columns, channels)

_LAYER_FIELDS = "radiance", "light_groups", "coverage", "see_through", "catcher", "group_catchers"
_FILL_RADII = 2, 6, 18
_PADDING = 32  # A multiple of 16, by which the network downsamples.
_BIAS_RADIUS = 12
_SOFT_SHARE = 0.8  # Of partly covered pixels around one. An antialiased edge has about half.
_MIN_RADIANCE = 1e-6  # Of the background's; less is the rounding of taking the backdrop away.


class Network(Protocol):
    def __call__(self, color: Image, features: Sequence[Image], scale: float | None) -> Image:
        """Denoise an image. `features` are its albedo and normal."""


def denoised_dtype(pixel: np.dtype[np.void]) -> np.dtype[np.void]:
    """The fields of a pixel's record that denoising replaces."""
    names = [name for name in _LAYER_FIELDS if name in (pixel.names or ())]
    return np.dtype([(name, "<f4", pixel[name].shape) for name in names])


def network_runs(pixel: np.dtype[np.void]) -> int:
    """Count the images that the network denoises. Soft regions add one."""
    names = pixel.names or ()
    groups = pixel["light_groups"].shape[0] if "light_groups" in names else 1
    return groups * (1 + ("catcher" in names)) + ("see_through" in names)


def denoise_sums(
    pixels: NDArray[np.void],
    compositing: Compositing,
    network: Network,
    scales: Sequence[float | None],
) -> NDArray[np.void]:
    """`scales` are the exposures at which the network sees each light group, or the whole image."""
    names, count = pixels.dtype.names or (), np.maximum(pixels["count"], 1)[..., None]
    result = np.zeros(pixels.shape, denoised_dtype(pixels.dtype))

    def mean(name: str) -> Image:
        return (pixels[name].reshape(*pixels.shape, -1) / count).astype(np.float32)

    def store(name: str, means: Image) -> None:
        result[name] = (means * count).reshape(result[name].shape)

    sums: Sums = {name: pixels[name] for name in names}
    backdrop = (direct_backdrop(sums, compositing) / count).astype(np.float32)
    colors = np.split(
        mean("light_groups" if "light_groups" in names else "radiance"), len(scales), -1
    )
    colors[0] = np.where(colors[0] - backdrop > _MIN_RADIANCE * backdrop, colors[0] - backdrop, 0)
    features = [mean("albedo"), mean("normal")]
    covered = mean("coverage") if "coverage" in names else np.ones_like(backdrop[..., :1])
    if "catcher" in names and "coverage" not in names:
        covered -= mean("catcher")[..., :1]
    clear = 1 - covered + (mean("see_through") if "see_through" in names else 0)

    color = sum(colors[1:], colors[0])
    is_soft = _soft_regions(covered, color)
    if compositing.has_media:  # A glow has no coverage, however small it is.
        is_soft |= _dilated((covered <= 0) & color.any(axis=-1, keepdims=True), 2)
    weight, new_covered = np.where(is_soft, np.float32(1), covered), covered
    if is_soft.any():
        new_covered = np.where(is_soft, _denoised_share(covered, features, network), covered)
    features = [_ratio(each, weight) for each in features]
    colors = [
        network(_ratio(color, weight), features, scale) * weight if color.any() else color
        for color, scale in zip(colors, scales, strict=True)
    ]
    new_clear = 1 - new_covered
    if "see_through" in names:
        share = _denoised_share(_ratio(mean("see_through"), covered), features, network)
        store("see_through", share * new_covered)
        new_clear = new_clear + share * new_covered
    if "coverage" in names:
        store("coverage", new_covered)
    colors[0] = colors[0] + _ratio(backdrop, clear) * new_clear
    store("radiance", sum(colors[1:], colors[0]))
    if "light_groups" in names:
        store("light_groups", np.concatenate(colors, axis=-1))
    if "catcher" in names:
        catcher = _ratio(mean("catcher"), clear) * new_clear
        light = mean("group_catchers") if "group_catchers" in names else mean("catcher")[..., 1:3]
        shadows = [_denoised_shadow(each, network) for each in np.split(light, len(scales), -1)]
        catcher[..., 1:3] = sum(shadows)
        store("catcher", catcher)
        if "group_catchers" in names:
            store("group_catchers", np.concatenate(shadows, axis=-1))
    return result


def _soft_regions(covered: Image, color: Image) -> Image:
    """Find where coverage is partial over more than an edge: blur, smoke and faded surfaces."""
    is_partial = (covered < 1) & ((covered > 0) | color.any(axis=-1, keepdims=True))
    return _dilated(_box_sum(is_partial, 3) > _SOFT_SHARE * 7 * 7, 5)


def _denoised_shadow(light: Image, network: Network) -> Image:
    """Denoise the irradiance on a catcher: with shadows, and without."""
    lit, unshadowed = light[..., :1], light[..., 1:]
    blocked = _ratio(np.maximum(unshadowed - lit, 0), unshadowed)
    # With no features, the network takes some of the noise for a texture.
    flat = [np.ones_like(lit) * np.array(each, np.float32) for each in ((0.8,) * 3, (0, 1, 0))]
    visible = 1 - _denoised_share(blocked, flat, network)
    smooth = _box_sum(unshadowed, 4) / _box_sum(np.ones_like(lit), 4)
    return np.concatenate([smooth * visible, smooth], axis=-1)


def _denoised_share(share: Image, features: Sequence[Image], network: Network) -> Image:
    """Denoise values from 0 to 1. Far from any other value, 0 and 1 stay exact."""
    is_mixed = _dilated(share > 0, 3) & _dilated(share < 1, 3)
    if not is_mixed.any():
        return share
    # To the network, the complement looks like a shadow on a white floor. It pads with black,
    # which would leave stripes along the edges.
    padding, inside = [(_PADDING, _PADDING)] * 2 + [(0, 0)], (slice(_PADDING, -_PADDING),) * 2
    floor, *guides = (np.pad(each, padding, "symmetric") for each in (1 - share, *features))
    smooth = 1 - network(floor.repeat(3, axis=-1), guides, 0.5)[inside].mean(axis=-1, keepdims=True)
    # It also shifts the level a little, which would show as a veil over a white page.
    smooth += _box_sum(share - smooth, _BIAS_RADIUS) / _box_sum(np.ones_like(share), _BIAS_RADIUS)
    return np.where(is_mixed, smooth.clip(0, 1), share)


def _ratio(values: Image, weights: Image) -> Image:
    """Divide. Where a weight is 0, take the ratio of the nearest pixels that have one, or 0."""
    ratio, is_missing = np.zeros(values.shape, np.float32), weights <= 0
    np.divide(values, weights, out=ratio, where=~is_missing)
    for radius in _FILL_RADII if values.any() else ():
        if not is_missing.any():
            break
        is_near = is_missing & _dilated(weights > 0, radius)
        total = np.maximum(_box_sum(weights, radius), np.finfo(np.float32).tiny)
        np.divide(_box_sum(values, radius), total, out=ratio, where=is_near)
        is_missing &= ~is_near
    return ratio


def _dilated(mask: Image, radius: int) -> Image:
    return _box_sum(mask, radius) > 0


def _box_sum(image: Image, radius: int) -> Image:
    """Sum over a square around each pixel."""
    for _ in range(2):
        running = np.pad(image, [(radius + 1, radius), (0, 0), (0, 0)]).cumsum(0, dtype=np.float64)
        image = (running[2 * radius + 1 :] - running[: -2 * radius - 1]).swapaxes(0, 1)
    return image.astype(np.float32)
