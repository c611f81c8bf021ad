"""An image's texels as linear colors."""

import functools

import numpy as np

from rayfarm_core import deterministic_math

from .struct import Array


@functools.cache
def _from_srgb(levels: int) -> Array:
    encoded = np.arange(levels) / (levels - 1)
    curve = deterministic_math.power((encoded + 0.055) / 1.055, 2.4)
    return np.where(encoded > 0.04045, curve, encoded / 12.92).astype(np.float32)


def linear_colors(texels: Array) -> Array:
    if texels.dtype.kind == "f":
        return np.maximum(texels[..., :3], 0)
    return _from_srgb(256**texels.itemsize)[texels[..., :3]]
