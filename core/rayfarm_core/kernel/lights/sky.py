"""The environment: an equirectangular image, read and sampled bilinearly.

Its texels' centres are the corners of a grid of cells. One more column repeats the first, and one
more row at each end reaches past the pole. Running sums choose a cell, then a point in it.
"""

import math
from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.functions import atan2, on_circle
from ..math.lanes import Floats, Ints, Vec3
from ..math.memory import VEC3, Ptr, pointer_to
from ..math.simd import clamp, floor, fma, spread, sqrt, to_floats, to_ints, where
from ..math.structs import gather
from ..sampling.warps import along_ramp, pick
from .interface import FAR, Aim, Emission, Kind, from_afar

CORNER = np.dtype([("color", VEC3), ("density", "f4")])  # Per cell, of being sampled.
SKY = np.dtype(
    [
        ("corners", pointer_to(CORNER)),  # (height + 2, width + 1)
        ("row_sums", pointer_to("f4")),  # (height + 2,)
        ("column_sums", pointer_to("f4")),  # (height + 1, width + 1)
        ("width", "i4"),
        ("height", "i4"),
        ("color", VEC3),
        ("cosine", "f4"),  # Of its turn about +Y.
        ("sine", "f4"),
        ("chance", "f4"),  # That its group of lights picks it.
        ("is_plain", "i4"),  # One colour, and never sampled.
        ("backdrop", VEC3),
        ("has_backdrop", "i4"),
    ]
)


@inline
def _cell(sky: Ptr, column: Ints, row: Ints) -> Any:
    index, stride = row * (sky.width + 1) + column, sky.width + 1
    corners = sky.corners
    upper = gather(corners, index), gather(corners, index + 1)
    return (*upper, gather(corners, index + stride), gather(corners, index + stride + 1))


@inline
def _mix(a: Any, b: Any, weight: Floats) -> Any:
    return fma(b, weight, a * (1 - weight))


@inline
def _within(sky: Ptr, cell: Any, x: Floats, y: Floats, sine: Floats) -> tuple[Vec3, Floats]:
    a, b, c, d = cell
    color = _mix(_mix(a.color, b.color, x), _mix(c.color, d.color, x), y)
    density = _mix(_mix(a.density, b.density, x), _mix(c.density, d.density, x), y)
    cells_per_area = sky.width * sky.height / (2 * math.pi * math.pi)
    return color * sky.color, density * cells_per_area / max(sine, 1e-9)


@outline
def look_toward(sky: Ptr, direction: Vec3) -> tuple[Vec3, Floats]:
    """Return the radiance, and the density per solid angle with which `aim` picks the direction."""
    if sky.is_plain:
        return spread(sky.color), spread(0.0)
    x = direction.x * sky.cosine - direction.z * sky.sine
    z = direction.x * sky.sine + direction.z * sky.cosine
    sine = sqrt(x * x + z * z)
    across = fma(atan2(x, -z), 0.5 / math.pi, 0.5) * sky.width - 0.5
    across = where(across < 0, across + sky.width, across)
    down = fma(atan2(sine, direction.y), sky.height / math.pi, 0.5)
    column, row = clamp(floor(across), 0, sky.width - 1), clamp(floor(down), 0, sky.height)
    cell = _cell(sky, to_ints(column), to_ints(row))
    return _within(sky, cell, clamp(across - column, 0, 1), clamp(down - row, 0, 1), sine)


@outline
def _draw(sky: Ptr, u: Floats, v: Floats) -> tuple[Vec3, Vec3, Floats]:
    row, _, u = pick(sky.row_sums, spread(0), sky.height + 1, u)
    column, _, v = pick(sky.column_sums, row * (sky.width + 1), sky.width, v)
    cell = a, b, c, d = _cell(sky, column, row)
    y = along_ramp(a.density + b.density, c.density + d.density, u)
    x = along_ramp(_mix(a.density, c.density, y), _mix(b.density, d.density, y), v)
    across, down = (
        (to_floats(column) + x + 0.5) / sky.width,
        (to_floats(row) + y - 0.5) / sky.height,
    )
    forward, right = on_circle(across - floor(across))
    up, sine = on_circle(0.5 + 0.5 * clamp(down, 0, 1))
    radiance, pdf = _within(sky, cell, x, y, sine)
    x, z = sine * right, -sine * forward
    direction = Vec3(x * sky.cosine + z * sky.sine, up, z * sky.cosine - x * sky.sine)
    return direction, radiance, where((down > 0) & (down < 1), pdf, 0)


@inline
def aim(scene: Ptr, light: Any, position: Vec3, u: Floats, v: Floats) -> Aim:
    direction, radiance, pdf = _draw(scene.sky, u, v)
    return Aim(direction, fma(direction, FAR, position), radiance, pdf, spread(True))


@inline
def emit(scene: Ptr, light: Any, place: Any, way: Any) -> Emission:
    direction, radiance, pdf = _draw(scene.sky, *way)
    return from_afar(scene, direction, where(pdf > 0, radiance / pdf, 0.0), place)


KIND = Kind(aim, emit)
