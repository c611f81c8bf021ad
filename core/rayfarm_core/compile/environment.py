"""The environment map's texels, and the CDFs by which it is sampled."""

import math
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import World
from rayfarm_core.cache import Cache
from rayfarm_core.kernel.lights.environment import ENVIRONMENT_TEXEL
from rayfarm_core.kernel.sampling.discrete import pad_cdf
from rayfarm_core.resources import Image

from .struct import Array, KernelStruct
from .texels import linear_colors

_WHITE = Image("white sky", np.ones((16, 4, 4), np.float32))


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
    distribution = cache.get(
        ("environment", image.key, compensated),
        lambda: _distribution(image, compensated),
        lambda made: made.texels.nbytes + made.column_cdfs.nbytes,
        world.sources,
    )
    scene.set(
        environment={
            "texels": distribution.texels,
            "row_cdf": distribution.row_cdf,
            "column_cdfs": distribution.column_cdfs,
            "width": image.texels.shape[1],
            "height": image.texels.shape[0],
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


def _distribution(image: Image, compensated: bool) -> _Distribution:
    height, width = image.texels.shape[:2]
    texels = np.empty((height + 2, width + 1), ENVIRONMENT_TEXEL)
    color = texels["color"]
    color[1:-1, :-1] = linear_colors(image.texels)
    color[0], color[-1] = color[1], color[-2]
    color[:, -1] = color[:, 0]

    polar_angles = (np.arange(-1, height + 1).clip(0, height - 1) + 0.5) * 180 / height
    sines = deterministic_math.sin_degrees(polar_angles)
    brightness = (color[..., 0].astype(float) + color[..., 1] + color[..., 2]) / 3
    average = math.fsum(brightness[1:-1, :-1].mean(axis=1) * sines[1:-1]) / math.fsum(sines[1:-1])
    if compensated and brightness.max() > 1.5 * average:  # Karlik et al. 2019.
        brightness = np.maximum(brightness - average, 0)
    density = (brightness if average else brightness + 1) * sines[:, None]

    columns = np.zeros((height + 1, width + 1))
    edges = density[:-1] + density[1:]
    np.cumsum((edges[:, :-1] + edges[:, 1:]) / 4, axis=1, out=columns[:, 1:])
    rows = np.r_[0, columns[:, -1].cumsum()]
    texels["pdf"] = density / rows[-1]
    columns /= np.maximum(columns[:, -1:], 1e-300)
    return _Distribution(texels, pad_cdf(rows / rows[-1]), pad_cdf(columns), average)
