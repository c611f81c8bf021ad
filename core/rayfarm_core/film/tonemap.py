"""Tone mapping from linear radiance to sRGB, with the same bits on every CPU.

NumPy's logarithms and powers differ between CPUs, so each curve is a lookup table that
`deterministic_math` computes. Only `aces`, which is OpenColorIO's, is exempt.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core.film.color_spaces import aces_view
from rayfarm_core.lut import Lut
from rayfarm_core.srgb import linear_to_srgb

Floats = NDArray[np.float32]
Rows = Sequence[Sequence[float]]


class _LookupCurve:
    """A segmentwise linear fit, good to 1e-6. Input is clamped to `low` and `high`, powers of two.

    A float's top bits pick one of 256 segments in each octave.
    """

    _LOW_BITS = 15

    def __init__(self, function: Callable[[Any], Any], low: float, high: float) -> None:
        self._function = function
        self._domain = np.array([low, high], np.float32)

    @cached_property
    def _segments(self) -> tuple[Floats, Floats]:
        first, last = self._domain.view(np.int32) >> self._LOW_BITS
        knots = (np.arange(first, last + 2, dtype=np.int32) << self._LOW_BITS).view(np.float32)
        x = knots.astype(np.float64)
        y = self._function(x)
        slopes, intercepts = np.zeros((2, last + 1), np.float32)
        slopes[first:] = np.diff(y) / np.diff(x)
        intercepts[first:] = y[:-1] - slopes[first:] * x[:-1]
        return slopes, intercepts

    def __call__(self, values: Floats) -> Floats:
        slopes, intercepts = self._segments
        x = np.clip(values, *self._domain)
        segment = (x.view(np.int32) >> self._LOW_BITS).astype(np.intp)
        x *= slopes.take(segment, mode="clip")  # Only NaN falls outside the table.
        x += intercepts.take(segment, mode="clip")
        return x


def _agx_sigmoid(x: Any) -> Any:
    """Wrensch's polynomial fit of Sobotka's curve, from 10 stops below grey to 6.5 above."""
    stops = deterministic_math.log(x / 0.18) / deterministic_math.log(2.0)
    position = np.clip((stops + 10) / 16.5, 0, 1)
    total = np.zeros_like(position)
    for coefficient in (15.5, -40.14, 31.96, -6.868, 0.4298, 0.1191, -0.00232):
        total = total * position + coefficient
    return total


srgb = _LookupCurve(linear_to_srgb, 2.0**-30, 1.0)
_agx_contrast = _LookupCurve(_agx_sigmoid, 2.0**-13, 32.0)
_agx_to_linear = _LookupCurve(lambda x: deterministic_math.power(x, 2.2), 2.0**-14, 2.0)

# AgX works in Rec. 2020 (ITU-R BT.2087 and BT.2407). Its inset and outset are Filament's.
_TO_REC2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
_FROM_REC2020 = [[1.6605, -0.5876, -0.0729], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1188]]
_INSET = [
    [0.8566272, 0.0951212, 0.0482516],
    [0.1373190, 0.7612420, 0.1014390],
    [0.1118982, 0.0767994, 0.8113024],
]
_OUTSET = [
    [1.1271006, -0.1106066, -0.0164939],
    [-0.1413298, 1.1578237, -0.0164939],
    [-0.1413298, -0.1106066, 1.2519364],
]
_TO_AGX = deterministic_math.matmul(_INSET, _TO_REC2020).tolist()


def _apply_matrix(matrix: Rows, rgb: Floats) -> Floats:
    return np.stack([r * rgb[0] + g * rgb[1] + b * rgb[2] for r, g, b in matrix])


def _agx(color: Floats) -> Floats:
    compressed = _agx_contrast(_apply_matrix(_TO_AGX, np.moveaxis(color, -1, 0)))
    display = srgb(_apply_matrix(_FROM_REC2020, _agx_to_linear(_apply_matrix(_OUTSET, compressed))))
    return np.stack(list(display), axis=-1)


def _pbr_neutral(color: Floats) -> Floats:
    """Khronos PBR Neutral: base colours under white light come out as they went in."""
    fresnel, knee, desaturation = 0.04, 0.76, 0.15
    rgb = np.ascontiguousarray(np.moveaxis(color, -1, 0))
    darkest = np.minimum(rgb.min(axis=0), 2 * fresnel)
    rgb = rgb - (darkest - darkest * darkest / (4 * fresnel))
    peak = np.maximum(rgb.max(axis=0), knee)  # Below the knee, the rest changes nothing.
    new_peak = 1 - (1 - knee) * (1 - knee) / (peak + (1 - 2 * knee))
    saturation = 1 / (desaturation * (peak - new_peak) + 1)
    return np.stack(
        list(srgb(rgb * (saturation * new_peak / peak) + new_peak * (1 - saturation))), axis=-1
    )


# A table's nodes are evenly spaced in log2(radiance + 2^-10), from -10 to 10: the first is black.
_LUT_OFFSET, _LUT_RANGE = 2.0**-10, 2.0**20
_lut_shaper = _LookupCurve(
    lambda x: deterministic_math.log(x / _LUT_OFFSET) / deterministic_math.log(_LUT_RANGE),
    _LUT_OFFSET,
    _LUT_OFFSET * _LUT_RANGE,
)


def apply_lut(lut: Lut, color: Floats) -> Floats:
    """Interpolate tetrahedrally, so that a grey reads only the table's greys."""
    table, last = np.frombuffer(lut.data, "<u2").reshape(-1, 3), lut.nodes - 1
    position = _lut_shaper(np.nan_to_num(color).reshape(-1, 3) + _LUT_OFFSET) * last
    cell = position.astype(np.intp).clip(0, last - 1)
    fractions = (position - cell.astype(np.float32)).clip(0, 1)
    strides = np.array([lut.nodes**2, lut.nodes, 1])
    index = (cell * strides).sum(axis=1)
    corner = total = table.take(index, axis=0).astype(np.float32)
    for axis in np.argsort(-fractions, axis=1, kind="stable").T:
        index = index + strides[axis]
        previous, corner = corner, table.take(index, axis=0).astype(np.float32)
        total = total + (corner - previous) * np.take_along_axis(fractions, axis[:, None], 1)
    return (total / np.float32(65535)).clip(0, 1).reshape(color.shape)


# Each takes linear Rec. 709, with colour along the last axis, and gives sRGB from 0 to 1.
TONE_MAPPINGS: dict[str, Callable[[Floats], Floats]] = {
    "srgb": srgb,
    "agx": _agx,
    "pbr_neutral": _pbr_neutral,
    "aces": aces_view,
}
