"""The environment map's texels, and the CDFs by which it is sampled."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.memory import sampling_grid_shape
from rayfarm_core.assembly.world import World
from rayfarm_core.cache import Cache
from rayfarm_core.kernel.lights.environment import ENVIRONMENT_TEXEL
from rayfarm_core.kernel.sampling.discrete import pad_cdf
from rayfarm_core.kernel.textures.image import CLAMP, REPEAT, TEXTURE
from rayfarm_core.resources import Image

from .struct import Array, KernelStruct
from .texels import linear_colors

_WHITE = Image("white sky", np.ones((16, 4, 4), np.float32))
_STRIP_TEXELS = 1 << 16  # Worked on at a time, so that no float64 copy of a whole map is made.


class _Distribution(NamedTuple):
    texels: Array
    row_cdf: Array
    column_cdfs: Array
    mean: float


def build_environment(
    scene: KernelStruct, world: World, *, compensated: bool, cache: Cache
) -> float:
    """Return the mean radiance. MIS compensation leaves the dim parts to BSDF sampling."""
    light, image = world.environment, world.environment.image or _WHITE
    distribution = _cached_distribution(world, compensated, cache)
    height, width = sampling_grid_shape(image)
    if (height, width) != image.texels.shape[:2]:
        scene.set(environment={"image": _texture(scene, image, height, width), "has_image": True})
    scene.set(
        environment={
            "texels": distribution.texels,
            "row_cdf": distribution.row_cdf,
            "column_cdfs": distribution.column_cdfs,
            "width": width,
            "height": height,
            "color": light.color,
            "cosine": deterministic_math.cos_degrees(light.rotation),
            "sine": deterministic_math.sin_degrees(light.rotation),
            "background": light.backdrop or 0,
            "has_background": light.backdrop is not None,
        }
    )
    mean_radiance = distribution.mean * sum(light.color) / 3
    scene.set(has_environment=mean_radiance > 0 or light.backdrop is not None)
    return mean_radiance


def sampled_brightness(world: World, compensated: bool, cache: Cache) -> tuple[Array, float]:
    """The brightness of the map's texels at the size at which it is sampled, and their mean."""
    distribution = _cached_distribution(world, compensated, cache)
    color = distribution.texels["color"][1:-1, :-1]
    return (color[..., 0] + color[..., 1] + color[..., 2]) / 3, distribution.mean


def row_sines(height: int) -> Array:
    """The sine of each row's polar angle, with one more row at each end."""
    polar_angles = (np.arange(-1, height + 1).clip(0, height - 1) + 0.5) * 180 / height
    return deterministic_math.sin_degrees(polar_angles)


def _cached_distribution(world: World, compensated: bool, cache: Cache) -> _Distribution:
    image = world.environment.image or _WHITE
    return cache.get(
        ("environment", image.key, compensated),
        lambda: _distribution(image, compensated),
        lambda made: made.texels.nbytes + made.column_cdfs.nbytes,
        world.sources,
    )


def _texture(scene: KernelStruct, image: Image, grid_height: int, grid_width: int) -> Array:
    """Describe the map as a texture whose coordinates are a column and a row of the grid."""
    texels, texture = np.ascontiguousarray(image.texels), np.zeros(1, TEXTURE)
    texture["texels"] = scene.keep(texels)
    texture["height"], texture["width"] = texels.shape[:2]
    texture["channel_bytes"], texture["is_srgb"] = texels.itemsize, texels.dtype.kind != "f"
    texture["wrap"] = REPEAT, CLAMP
    across, down = 1 / grid_width, 1 / grid_height
    texture["matrix"] = across, 0, across / 2, 0, down, -down / 2
    return texture


def _strips(height: int, width: int) -> list[slice]:
    rows = max(1, _STRIP_TEXELS // width)
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]


def _resample(texels: Array, out: Array) -> None:
    """Fill `out` with linear colors, each the mean of a block of texels if `out` is smaller."""
    if out.shape[:2] == texels.shape[:2]:
        for strip in _strips(*out.shape[:2]):
            out[strip] = linear_colors(texels[strip])
        return
    rows, columns = (
        (np.arange(count + 1) * size + count // 2) // count
        for size, count in zip(texels.shape[:2], out.shape[:2], strict=True)
    )
    widths = np.diff(columns)[:, None]
    for row, (top, bottom) in enumerate(itertools.pairwise(rows)):
        sums = linear_colors(texels[top:bottom]).sum(axis=0, dtype=float)
        out[row] = np.add.reduceat(sums, columns[:-1]) / (widths * (bottom - top))


def _brightness(colors: Array) -> Array:
    return (colors[..., 0].astype(float) + colors[..., 1] + colors[..., 2]) / 3


def _distribution(image: Image, compensated: bool) -> _Distribution:
    height, width = sampling_grid_shape(image)
    texels = np.empty((height + 2, width + 1), ENVIRONMENT_TEXEL)
    color = texels["color"]
    _resample(image.texels, color[1:-1, :-1])
    color[0], color[-1] = color[1], color[-2]
    color[:, -1] = color[:, 0]

    sines = row_sines(height)
    row_means, brightest = np.empty(height + 2), 0.0
    for strip in _strips(height + 2, width):
        brightness = _brightness(color[strip])
        row_means[strip] = brightness[:, :-1].mean(axis=1)
        brightest = max(brightest, brightness.max())
    average = math.fsum((row_means * sines)[1:-1]) / math.fsum(sines[1:-1])
    offset = average if compensated and brightest > 1.5 * average else 0  # Karlik et al. 2019.

    def density(strip: slice) -> Array:
        brightness = np.maximum(_brightness(color[strip]) - offset, 0)
        return (brightness if average else brightness + 1) * sines[strip, None]

    size = (height + 1) * (width + 1)
    column_cdfs, row_sums = pad_cdf(np.zeros(size, np.float32)), np.empty(height + 1)
    for strip in _strips(height + 1, width):
        corners = density(slice(strip.start, strip.stop + 1))
        edges = corners[:-1] + corners[1:]
        sums = np.cumsum((edges[:, :-1] + edges[:, 1:]) / 4, axis=1)
        row_sums[strip] = sums[:, -1]
        cdfs = column_cdfs[:size].reshape(height + 1, width + 1)[strip]
        cdfs[:, 1:] = sums / np.maximum(sums[:, -1:], 1e-300)
    rows = np.r_[0, row_sums.cumsum()]
    for strip in _strips(height + 2, width):
        texels["pdf"][strip] = density(strip) / rows[-1]
    return _Distribution(texels, pad_cdf(rows / rows[-1]), column_cdfs, average)
