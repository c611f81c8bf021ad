"""Integrate the tables that `kernel.materials.albedos` reads."""

import functools

import numpy as np

from rayfarm_core import portable
from rayfarm_core.kernel.materials.albedos import CELL, CELLS, LEAST_ALPHA, LEAST_SHEEN_ALPHA

from .record import Array

_STEPS = np.arange(CELLS + 1) / CELLS
_COSINE = np.maximum(_STEPS * _STEPS, 1e-4)[:, None, None]
_SINE = np.sqrt(1 - _COSINE * _COSINE)
_TURN = (np.arange(12) + 0.5) * (180 / 12)  # Half a circle, as the lobes are symmetric.
_X, _Y = portable.cos_degrees(_TURN), portable.sin_degrees(_TURN)
_MIDPOINTS = (np.arange(40)[:, None] + 0.5) / 40


def _ggx(roughness: float) -> Array:
    """Average over the visible normals, with more points in the long tail."""
    alpha = max(roughness * roughness, LEAST_ALPHA)
    length = np.sqrt(alpha * alpha * _SINE * _SINE + _COSINE * _COSINE)
    z = 1 - (1 - _MIDPOINTS * _MIDPOINTS) * (1 + _COSINE / length)
    radius = np.sqrt(1 - z * z)
    x, y, z = (
        alpha * (alpha * _SINE / length + radius * _X),
        alpha * radius * _Y,
        _COSINE / length + z,
    )
    length = np.sqrt(x * x + y * y + z * z)
    cosine = (_SINE * x + _COSINE * z) / length
    up = np.clip(2 * cosine * z / length - _COSINE, 0, 1)
    kept = 4 * _MIDPOINTS * up / (up + np.sqrt(alpha * alpha * (1 - up * up) + up * up))
    slant = 1 - cosine
    grazing = slant * slant * slant * slant * slant
    return np.array([(kept * (1 - grazing)).mean(axis=(1, 2)), (kept * grazing).mean(axis=(1, 2))])


def _sheen_table() -> Array:
    up = _MIDPOINTS * _MIDPOINTS  # More points near the horizon, where the lobe lies.
    ring = np.sqrt(1 - up * up)
    across2 = (_SINE + ring * _X) * (_SINE + ring * _X) + ring * ring * _Y * _Y
    log_sine = portable.log(across2 / (across2 + (_COSINE + up) * (_COSINE + up))) / 2
    weight = _MIDPOINTS * up / (2 * (up + _COSINE - up * _COSINE))
    rows = []
    for sharpness in 1 / np.maximum(_STEPS * _STEPS, LEAST_SHEEN_ALPHA):
        albedo = (portable.exp(sharpness * log_sine) * (2 + sharpness) * weight).mean(axis=(1, 2))
        rows.append([albedo, 0 * albedo])
    return np.array(rows)


def _cells(table: Array) -> Array:
    """`table` is by roughness, by Fresnel term, and by the root of the cosine."""
    cells = np.zeros((CELLS, CELLS), CELL)
    for term, name in enumerate(["head_on", "grazing"]):
        values = table[:, term]
        a, b, c, d = values[:-1, :-1], values[:-1, 1:], values[1:, :-1], values[1:, 1:]
        cells[name] = np.stack([a, b - a, c - a, a - b - c + d], axis=-1)
        areas = np.diff(_STEPS * _STEPS * _STEPS * _STEPS)
        mean = ((values[:, :-1] + values[:, 1:]) / 2 * areas).sum(axis=1)
        cells["averages"][:, :, term] = np.stack([mean[:-1], np.diff(mean)], axis=-1)[:, None]
    return cells


@functools.cache
def albedo_tables() -> Array:
    return np.array([_cells(np.array([_ggx(step) for step in _STEPS])), _cells(_sheen_table())])
