"""An image's texels as linear colors."""

import functools

import numpy as np

from rayfarm_core.srgb import srgb_to_linear

from .struct import Array


@functools.cache
def _from_srgb(levels: int) -> Array:
    return srgb_to_linear(np.arange(levels) / (levels - 1)).astype(np.float32)


def linear_colors(texels: Array) -> Array:
    if texels.dtype.kind == "f":
        return np.maximum(texels[..., :3], 0)
    return _from_srgb(256**texels.itemsize)[texels[..., :3]]
