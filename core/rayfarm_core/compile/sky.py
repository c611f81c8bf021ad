"""The environment's grid, and the running sums by which it is sampled."""

import math
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import World
from rayfarm_core.cache import Cache
from rayfarm_core.kernel.lights.sky import CORNER
from rayfarm_core.kernel.sampling.warps import SCAN
from rayfarm_core.resources import Image

from .struct import Array, KernelStruct
from .texels import linear_colors

_WHITE = Image("white sky", np.ones((16, 4, 4), np.float32))


class _Grid(NamedTuple):
    corners: Array
    row_sums: Array
    column_sums: Array
    mean: float


def padded(sums: Array) -> Array:
    """Running sums as `warps.pick` reads them."""
    return np.concatenate([sums.ravel(), np.ones(SCAN)], dtype=np.float32)


def build_sky(scene: KernelStruct, world: World, *, compensated: bool, cache: Cache) -> float:
    """Return the mean radiance. A compensated sky leaves what is dim to sampled directions."""
    sky, image = world.environment, world.environment.image or _WHITE
    grid = cache.get(
        ("sky", image.key, compensated),
        lambda: _grid(image, compensated),
        lambda made: made.corners.nbytes + made.column_sums.nbytes,
        world.sources,
    )
    height, width = image.texels.shape[:2]
    turn = {
        "cosine": deterministic_math.cos_degrees(sky.rotation),
        "sine": deterministic_math.sin_degrees(sky.rotation),
    }
    scene.set(sky=turn | {"corners": grid.corners, "width": width, "height": height})
    scene.set(sky={"row_sums": grid.row_sums, "column_sums": grid.column_sums, "color": sky.color})
    scene.set(sky={"backdrop": sky.backdrop or 0, "has_backdrop": sky.backdrop is not None})
    mean = grid.mean * sum(sky.color) / 3
    scene.set(has_sky=mean > 0 or sky.backdrop is not None)
    return mean


def _grid(image: Image, compensated: bool) -> _Grid:
    height, width = image.texels.shape[:2]
    corners = np.empty((height + 2, width + 1), CORNER)
    color = corners["color"]
    color[1:-1, :-1] = linear_colors(image.texels)
    color[0], color[-1] = color[1], color[-2]
    color[:, -1] = color[:, 0]

    sines = deterministic_math.sin_degrees(
        (np.arange(-1, height + 1).clip(0, height - 1) + 0.5) * 180 / height
    )
    brightness = (color[..., 0].astype(float) + color[..., 1] + color[..., 2]) / 3
    mean = math.fsum(brightness[1:-1, :-1].mean(axis=1) * sines[1:-1]) / math.fsum(sines[1:-1])
    if compensated and brightness.max() > 1.5 * mean:  # Karlik et al. 2019.
        brightness = np.maximum(brightness - mean, 0)
    density = (brightness if mean else brightness + 1) * sines[:, None]

    sums = np.zeros((height + 1, width + 1))
    edges = density[:-1] + density[1:]
    np.cumsum((edges[:, :-1] + edges[:, 1:]) / 4, axis=1, out=sums[:, 1:])
    rows = np.r_[0, sums[:, -1].cumsum()]
    corners["density"] = density / rows[-1]
    sums /= np.maximum(sums[:, -1:], 1e-300)
    return _Grid(corners, padded(rows / rows[-1]), padded(sums), mean)
