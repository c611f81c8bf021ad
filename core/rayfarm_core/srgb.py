"""The sRGB transfer function (IEC 61966-2-1), with the same bits on every CPU."""

import numpy as np

from rayfarm_core.deterministic_math import Floats, power


def srgb_to_linear(encoded: Floats) -> Floats:
    curve = power((encoded + 0.055).clip(min=0) / 1.055, 2.4)
    return np.where(encoded <= 0.04045, encoded / 12.92, curve)


def linear_to_srgb(linear: Floats) -> Floats:
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * power(linear, 1 / 2.4) - 0.055)
