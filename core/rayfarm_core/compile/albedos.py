"""Integrate the tables that `kernel.materials.albedos` reads."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.kernel.materials.albedos import CELL, CELLS, LEAST_ALPHA, LEAST_SHEEN_ALPHA
from rayfarm_core.kernel.materials.principled import traits
from rayfarm_core.scene import Texture

from .struct import Array

_STEPS = np.arange(CELLS + 1) / CELLS
_ALPHAS = np.maximum(_STEPS * _STEPS, LEAST_ALPHA)
_COSINE = np.maximum(_STEPS * _STEPS, 1e-4)[:, None, None]
_SINE = np.sqrt(1 - _COSINE * _COSINE)
_TURN = (np.arange(12) + 0.5) * (180 / 12)  # Half a circle, as the lobes are symmetric.
_X, _Y = deterministic_math.cos_degrees(_TURN), deterministic_math.sin_degrees(_TURN)
_MIDPOINTS = (np.arange(40)[:, None] + 0.5) / 40
_CONTRASTS = 100  # Steps of (ior - 1) / (ior + 1) that have tables of their own.
_CLEAR_BELOW = 0.1  # A solid of a lower roughness loses too little to need a table.


def _visible_normals(alpha: float) -> tuple[Array, Array]:
    """Their cosines with the view and with the normal. There are more in the long tail."""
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
    """Over the visible normals."""
    return (2 * _MIDPOINTS * values).mean(axis=(1, 2))


def _unmasked(alpha: float, height: Array) -> Array:
    up = np.clip(height, 0, 1)
    return 2 * up / (up + np.sqrt(alpha * alpha * (1 - up * up) + up * up))


def _grazing(cosine: Array) -> Array:
    slant = 1 - cosine
    return slant * slant * slant * slant * slant


def _ggx(alpha: float) -> list[Array]:
    cosine, z = _visible_normals(alpha)
    kept, grazing = _unmasked(alpha, 2 * cosine * z - _COSINE), _grazing(cosine)
    return [_average(kept * (1 - grazing)), _average(kept * grazing)]


def _lost(alpha: float, contrast: float) -> Array:
    """At a clear surface. It errs low, so that no setting of `specular` gains light."""
    (cosine, z), eta = _visible_normals(alpha), (1 + contrast) / (1 - contrast)
    beyond = np.sqrt(np.maximum(1 - (1 - cosine * cosine) / (eta * eta), 0))
    reflected = _unmasked(alpha, 2 * cosine * z - _COSINE)
    refracted = _unmasked(alpha, _COSINE / eta - z * (cosine / eta - beyond))
    f0 = contrast * contrast
    fresnel = f0 + (min(50 * f0, 1) - f0) * _grazing(np.minimum(cosine, beyond))
    kept = refracted + fresnel * np.maximum(reflected - refracted, 0)
    return _average(1 - np.where(beyond > 0, kept, reflected))


def _sheen_table() -> Array:
    up = _MIDPOINTS * _MIDPOINTS  # More points near the horizon, where the lobe lies.
    ring = np.sqrt(1 - up * up)
    across2 = (_SINE + ring * _X) * (_SINE + ring * _X) + ring * ring * _Y * _Y
    log_sine = deterministic_math.log(across2 / (across2 + (_COSINE + up) * (_COSINE + up))) / 2
    weight = _MIDPOINTS * up / (2 * (up + _COSINE - up * _COSINE))
    rows = []
    for sharpness in 1 / np.maximum(_STEPS * _STEPS, LEAST_SHEEN_ALPHA):
        albedo = (deterministic_math.exp(sharpness * log_sine) * (2 + sharpness) * weight).mean(
            axis=(1, 2)
        )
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
def _shared_tables() -> list[Array]:
    return [_cells(np.array([_ggx(alpha) for alpha in _ALPHAS])), _cells(_sheen_table())]


@functools.cache
def _loss_table(step: int) -> Array:
    sides = step / _CONTRASTS, -step / _CONTRASTS
    return _cells(np.array([[_lost(alpha, side) for side in sides] for alpha in _ALPHAS]))


def _contrast_step(material: Any) -> int | None:
    """Which loss table a material needs, if any."""
    if material.type != "principled" or material.thin_walled or not material.transmission:
        return None
    is_clear = not isinstance(material.roughness, Texture) and material.roughness < _CLEAR_BELOW
    if is_clear or traits(dict(material, transmission=1)).ior == 1:
        return None
    return round(_CONTRASTS * (material.ior - 1) / (material.ior + 1))


def tables_for(materials: Sequence[Any]) -> tuple[Array, list[int]]:
    """Also return the cell at which each material's loss table starts, or 0."""
    steps, tables = list(map(_contrast_step, materials)), list(_shared_tables())
    starts: dict[int | None, int] = {None: 0}
    for step in steps:
        if step is not None and step not in starts:
            starts[step] = len(tables) * CELLS * CELLS
            tables.append(_loss_table(step))
    return np.array(tables), [starts[step] for step in steps]
