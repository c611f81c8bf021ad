"""Pictures of passes, for looking at. Their numbers are in EXR and NPZ."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.aovs import AOVS, MISS_DEPTH, FalseColor
from rayfarm_core.film.stored import Film
from rayfarm_core.film.tones import Floats, srgb

Painter = Callable[[NDArray[Any]], Floats]  # A strip of the pass to sRGB from 0 to 1.

# Cold to hot, and ever lighter, so that it reads in grey too.
_HEAT = np.array(
    [[0.05, 0.03, 0.3], [0.4, 0.05, 0.55], [0.8, 0.2, 0.35], [0.98, 0.55, 0.1], [1.0, 0.95, 0.55]],
    np.float32,
)


def _heat_map(film: Film, name: str, stride: int) -> Painter:
    def paint(counts: NDArray[Any]) -> Floats:
        position = (counts / max(film.info.samples, 1)).clip(0, 1) * (len(_HEAT) - 1)
        colder = np.minimum(position.astype(np.intp), len(_HEAT) - 2)
        share = (position - colder).astype(np.float32)[..., None]
        return _HEAT[colder] * (1 - share) + _HEAT[colder + 1] * share

    return paint


def _depth_map(film: Film, name: str, stride: int) -> Painter:
    """White is nearest, and a miss is black. By inverse depth, or a horizon would flatten all."""
    near, far = np.inf, 0.0
    for layers in film.strips(stride):
        hits = layers[name][layers[name] != MISS_DEPTH]
        near, far = min(near, hits.min(initial=np.inf)), max(far, hits.max(initial=0))

    def paint(depth: NDArray[Any]) -> Floats:
        hit = depth != MISS_DEPTH
        grey = hit.astype(np.float32)
        if near < far:
            grey[hit] = 0.15 + 0.85 * (near / depth[hit]) * (far - depth[hit]) / (far - near)
        return np.repeat(grey[..., None], 3, axis=-1)

    return paint


def _paint_normals(normals: NDArray[Any]) -> Floats:
    return np.where(normals.any(axis=-1, keepdims=True), normals * 0.5 + 0.5, np.float32(0))


def _paint_ids(ids: NDArray[Any]) -> Floats:
    """Steps of the R3 sequence (Roberts 2018) put the colours of nearby ids far apart."""
    steps = np.array([0.8191725134, 0.6710436067, 0.5497004779])
    colors = 0.2 + 0.8 * ((ids[..., None] * steps + [0.1, 0.7, 0.6]) % 1)
    return np.where(ids[..., None] == 0, 0, colors).astype(np.float32)


_VIEWS: dict[FalseColor, Callable[[Film, str, int], Painter]] = {
    FalseColor.SAMPLE_HEAT_MAP: _heat_map,
    FalseColor.INVERSE_DEPTH: _depth_map,
    FalseColor.DIRECTION: lambda *_: _paint_normals,
    FalseColor.SRGB: lambda *_: srgb,
    FalseColor.ID: lambda *_: _paint_ids,
}


def false_color_mapping(film: Film, aov: str, stride: int) -> Painter:
    """The function that colors strips of this AOV, scaled to the range in the whole film."""
    return _VIEWS[AOVS[aov].false_color](film, aov, stride)
