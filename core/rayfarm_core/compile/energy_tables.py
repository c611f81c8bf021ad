"""Integrate the tables that `kernel.bsdfs.energy_tables` reads."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.kernel.bsdfs.energy_tables import (
    ENERGY_CELL,
    MIN_ALPHA,
    MIN_SHEEN_ALPHA,
    NO_TABLE,
    TABLE_SIZE,
)

from .struct import Array

_STEPS = np.arange(TABLE_SIZE + 1) / TABLE_SIZE
_ALPHAS = np.maximum(_STEPS * _STEPS, MIN_ALPHA)
_COSINE = np.maximum(_STEPS * _STEPS, 1e-4)[:, None, None]
_SINE = np.sqrt(1 - _COSINE * _COSINE)
_AZIMUTHS = (np.arange(12) + 0.5) * (180 / 12)  # Half a circle, as the lobes are symmetric.
_X, _Y = deterministic_math.cos_degrees(_AZIMUTHS), deterministic_math.sin_degrees(_AZIMUTHS)
_MIDPOINTS = (np.arange(40)[:, None] + 0.5) / 40


def _visible_normals(alpha: float) -> tuple[Array, Array]:
    """Return the cosines of sampled normals with the view and with +z. More lie in the tail."""
    length = np.sqrt(alpha * alpha * _SINE * _SINE + _COSINE * _COSINE)
    z = 1 - (1 - _MIDPOINTS * _MIDPOINTS) * (1 + _COSINE / length)
    radius = np.sqrt(1 - z * z)
    x, y, z = (
        alpha * (alpha * _SINE / length + radius * _X),
        alpha * radius * _Y,
        _COSINE / length + z,
    )
    length = np.sqrt(x * x + y * y + z * z)
    return (_SINE * x + _COSINE * z) / length, z / length


def _average(values: Array) -> Array:
    """Average over the visible normals, with the weights that their spacing needs."""
    return (2 * _MIDPOINTS * values).mean(axis=(1, 2))


def _smith_g1(alpha: float, height: Array) -> Array:
    up = np.clip(height, 0, 1)
    return 2 * up / (up + np.sqrt(alpha * alpha * (1 - up * up) + up * up))


def _schlick_weight(cosine: Array) -> Array:
    slant = 1 - cosine
    return slant * slant * slant * slant * slant


def _ggx(alpha: float) -> list[Array]:
    cosine, z = _visible_normals(alpha)
    kept, weight = _smith_g1(alpha, 2 * cosine * z - _COSINE), _schlick_weight(cosine)
    return [_average(kept * (1 - weight)), _average(kept * weight)]


def _dielectric_loss(alpha: float, sqrt_f0: float) -> Array:
    """The loss of single scattering. It errs low, so that no setting of `specular` gains light."""
    (cosine, z), eta = _visible_normals(alpha), (1 + sqrt_f0) / (1 - sqrt_f0)
    cos_theta_t = np.sqrt(np.maximum(1 - (1 - cosine * cosine) / (eta * eta), 0))
    reflected = _smith_g1(alpha, 2 * cosine * z - _COSINE)
    refracted = _smith_g1(alpha, _COSINE / eta - z * (cosine / eta - cos_theta_t))
    f0 = sqrt_f0 * sqrt_f0
    fresnel = f0 + (min(50 * f0, 1) - f0) * _schlick_weight(np.minimum(cosine, cos_theta_t))
    kept = refracted + fresnel * np.maximum(reflected - refracted, 0)
    return _average(1 - np.where(cos_theta_t > 0, kept, reflected))


def _sheen_table() -> Array:
    up = _MIDPOINTS * _MIDPOINTS  # More points near the horizon, where the lobe lies.
    ring = np.sqrt(1 - up * up)
    across2 = (_SINE + ring * _X) * (_SINE + ring * _X) + ring * ring * _Y * _Y
    log_sine = deterministic_math.log(across2 / (across2 + (_COSINE + up) * (_COSINE + up))) / 2
    weight = _MIDPOINTS * up / (2 * (up + _COSINE - up * _COSINE))
    rows = []
    for sharpness in 1 / np.maximum(_STEPS * _STEPS, MIN_SHEEN_ALPHA):
        albedo = (deterministic_math.exp(sharpness * log_sine) * (2 + sharpness) * weight).mean(
            axis=(1, 2)
        )
        rows.append([albedo, 0 * albedo])
    return np.array(rows)


def _cells(table: Array) -> Array:
    """`table` is by roughness, by function, and by the root of the cosine."""
    cells = np.zeros((TABLE_SIZE, TABLE_SIZE), ENERGY_CELL)
    for term, name in enumerate(["first", "second"]):
        values = table[:, term]
        a, b, c, d = values[:-1, :-1], values[:-1, 1:], values[1:, :-1], values[1:, 1:]
        cells[name] = np.stack([a, b - a, c - a, a - b - c + d], axis=-1)
        areas = np.diff(_STEPS * _STEPS * _STEPS * _STEPS)
        mean = ((values[:, :-1] + values[:, 1:]) / 2 * areas).sum(axis=1)
        cells["averages"][:, :, term] = np.stack([mean[:-1], np.diff(mean)], axis=-1)[:, None]
    return cells


def _ggx_table() -> Array:
    return np.array([_ggx(alpha) for alpha in _ALPHAS])


def _dielectric_loss_table(sqrt_f0: float) -> Array:
    return np.array(
        [[_dielectric_loss(alpha, side) for side in (sqrt_f0, -sqrt_f0)] for alpha in _ALPHAS]
    )


INTEGRATORS: dict[str, Callable[..., Array]] = {
    "ggx": _ggx_table,
    "sheen": _sheen_table,
    "dielectric_loss": _dielectric_loss_table,
}


@functools.cache
def _integrate(name: str, *arguments: Any) -> Array:
    return _cells(INTEGRATORS[name](*arguments))


class EnergyTables:
    """The tables that a scene's BSDFs declare, one after another."""

    def __init__(self) -> None:
        self._tables = [np.zeros((TABLE_SIZE, TABLE_SIZE), ENERGY_CELL)]
        self._starts: dict[tuple[Any, ...] | None, int] = {None: NO_TABLE}

    def start_of(self, table: tuple[Any, ...] | None) -> int:
        """Return a table's first cell, adding the table if it is new."""
        if table and table not in self._starts:
            self._starts[table] = len(self._tables) * TABLE_SIZE * TABLE_SIZE
            self._tables.append(_integrate(*table))
        return self._starts[table]

    def cells(self) -> Array:
        return np.array(self._tables)
