"""False-color views of AOVs. Their exact values go to EXR and NPZ."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.aovs import AOVS, MISS_DEPTH, FalseColor
from rayfarm_core.film.stored import Film
from rayfarm_core.film.tonemap import Floats, srgb

ColorMap = Callable[[NDArray[Any]], Floats]  # From a strip of an AOV to sRGB from 0 to 1.

# Cold to hot, with rising luminance, so that it also reads in grayscale.
_HEAT = np.array(
    [[0.05, 0.03, 0.3], [0.4, 0.05, 0.55], [0.8, 0.2, 0.35], [0.98, 0.55, 0.1], [1.0, 0.95, 0.55]],
    np.float32,
)


def _heat_map(film: Film, name: str, stride: int) -> ColorMap:
    def to_color(counts: NDArray[Any]) -> Floats:
        position = (counts / max(film.info.samples, 1)).clip(0, 1) * (len(_HEAT) - 1)
        colder = np.minimum(position.astype(np.intp), len(_HEAT) - 2)
        weight = (position - colder).astype(np.float32)[..., None]
        return _HEAT[colder] * (1 - weight) + _HEAT[colder + 1] * weight

    return to_color


def _depth_map(film: Film, name: str, stride: int) -> ColorMap:
    """Map inverse depth, which a far horizon does not flatten. Near is white; a miss is black."""
    near, far = np.inf, 0.0
    for images in film.strips(stride):
        hits = images[name][images[name] != MISS_DEPTH]
        near, far = min(near, hits.min(initial=np.inf)), max(far, hits.max(initial=0))

    def to_color(depth: NDArray[Any]) -> Floats:
        hit = depth != MISS_DEPTH
        gray = hit.astype(np.float32)
        if near < far:
            gray[hit] = 0.15 + 0.85 * (near / depth[hit]) * (far - depth[hit]) / (far - near)
        return np.repeat(gray[..., None], 3, axis=-1)

    return to_color


def _direction_colors(normals: NDArray[Any]) -> Floats:
    return np.where(normals.any(axis=-1, keepdims=True), normals * 0.5 + 0.5, np.float32(0))


def id_colors(ids: NDArray[Any]) -> Floats:
    """Steps of the R3 sequence (Roberts 2018) put the colours of nearby ids far apart."""
    steps = np.array([0.8191725134, 0.6710436067, 0.5497004779])
    colors = 0.2 + 0.8 * ((ids[..., None] * steps + [0.1, 0.7, 0.6]) % 1)
    return np.where(ids[..., None] == 0, 0, colors).astype(np.float32)


def _matte_colors(mattes: NDArray[Any]) -> Floats:
    """Blend a colour for each id of the first layer, by coverage."""
    pairs = np.ascontiguousarray(mattes[..., 0, :, :])
    weighted = id_colors(1 + pairs.view(np.uint32)[..., 0] % 65521) * pairs[..., 1:]
    return np.cumsum(weighted, axis=-2)[..., -1, :].clip(0, 1)


def _flow_wheel(film: Film, name: str, stride: int) -> ColorMap:
    """The hue is the direction, from red at the right. White is still, and the fastest is pure."""

    def speeds(flow: NDArray[Any]) -> NDArray[np.float64]:
        return np.sqrt(np.square(flow[..., 0], dtype=float) + np.square(flow[..., 1], dtype=float))

    fastest = max(speeds(images[name]).max() for images in film.strips(stride)) or 1

    def to_color(flow: NDArray[Any]) -> Floats:
        sixths = deterministic_math.atan2(flow[..., 1], flow[..., 0]) * (3 / np.pi)
        hue = (abs((sixths[..., None] + [0, 4, 2]) % 6 - 3) - 1).clip(0, 1)
        return np.asarray(1 - (1 - hue) * (speeds(flow) / fastest)[..., None], np.float32)

    return to_color


_VIEWS: dict[FalseColor, Callable[[Film, str, int], ColorMap]] = {
    FalseColor.SAMPLE_HEAT_MAP: _heat_map,
    FalseColor.INVERSE_DEPTH: _depth_map,
    FalseColor.DIRECTION: lambda *_: _direction_colors,
    FalseColor.SRGB: lambda *_: srgb,
    FalseColor.ID: lambda *_: id_colors,
    FalseColor.COLOR_WHEEL: _flow_wheel,
    FalseColor.MATTES: lambda *_: _matte_colors,
}


def false_color_mapping(film: Film, aov: str, stride: int) -> ColorMap:
    """The function that colors strips of this AOV, scaled to the range in the whole film."""
    return _VIEWS[AOVS[aov].false_color](film, aov, stride)
