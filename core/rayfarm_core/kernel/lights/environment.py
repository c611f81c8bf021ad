"""The environment map: an equirectangular image, evaluated and sampled bilinearly.

Its texels' centers are the corners of a grid of cells. One more column repeats the first, and one
more row at each end reaches past the pole. Two CDFs select a cell, and then a point in it is drawn.
A large map has a coarser grid, which then gives only the pdf: radiance comes from the image itself.
"""

import math
from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Ints, Vec3
from ..backend.memory import VEC3, Ptr, pointer_to
from ..backend.simd import broadcast, clamp, floor, fma, iota, lane, sqrt, to_floats, to_ints, where
from ..backend.structs import gather
from ..math.functions import atan2, sincos_turns
from ..math.vec import lerp
from ..sampling.discrete import sample_discrete
from ..sampling.warps import sample_linear
from ..textures.image import TEXTURE, lookup_image
from .interface import (
    FAR,
    LIGHT,
    EmissionSample,
    LightSample,
    LightType,
    Reach,
    Records,
    sample_le_infinite,
)

ENVIRONMENT_TEXEL = np.dtype([("color", VEC3), ("pdf", "f4")])  # The pdf is per cell.
ENVIRONMENT = np.dtype(
    [
        ("texels", pointer_to(ENVIRONMENT_TEXEL)),  # (height + 2, width + 1)
        ("row_cdf", pointer_to("f4")),  # (height + 2,)
        ("column_cdfs", pointer_to("f4")),  # (height + 1, width + 1)
        ("image", pointer_to(TEXTURE)),  # Its matrix takes a point of the grid.
        ("has_image", "i4"),
        ("width", "i4"),
        ("height", "i4"),
        ("color", VEC3),
        ("cosine", "f4"),  # Of its rotation about +Y.
        ("sine", "f4"),
        ("pmf", "f4"),  # That its light set selects it.
        ("is_constant", "i4"),  # One color, and never sampled as a light.
        ("background", VEC3),  # What camera rays see in its place.
        ("has_background", "i4"),
    ]
)


def _power(lights: Records, scene_radius: float) -> Any:
    return 4 * math.pi * (math.pi * scene_radius * scene_radius)


@inline
def _cell(environment: Ptr, column: Ints, row: Ints) -> Any:
    texels, stride = environment.texels, environment.width + 1
    index = row * stride + column
    upper = gather(texels, index), gather(texels, index + 1)
    return (*upper, gather(texels, index + stride), gather(texels, index + stride + 1))


@noinline
def _image_color(image: Ptr, across: Floats, down: Floats) -> Vec3:
    red, green, blue = broadcast(0.0), broadcast(0.0), broadcast(0.0)
    for slot in range(WIDTH):
        texel, here = lookup_image(image, lane(across, slot), lane(down, slot)), iota() == slot
        red = where(here, lane(texel, 0), red)
        green = where(here, lane(texel, 1), green)
        blue = where(here, lane(texel, 2), blue)
    return Vec3(red, green, blue)


@inline
def _interpolate(
    environment: Ptr, cell: Any, corner: Any, x: Floats, y: Floats, sine: Floats
) -> Any:
    """Return the radiance, and the pdf per solid angle. `corner` is the cell's column and row."""
    a, b, c, d = cell
    cells_per_area = environment.width * environment.height / (2 * math.pi * math.pi)
    pdf = lerp(lerp(a.pdf, b.pdf, x), lerp(c.pdf, d.pdf, x), y) * cells_per_area / max(sine, 1e-9)
    if environment.has_image:
        color = _image_color(environment.image, corner[0] + x, corner[1] + y)
    else:
        color = lerp(lerp(a.color, b.color, x), lerp(c.color, d.color, x), y)
    return color * environment.color, pdf


@noinline
def evaluate_environment(environment: Ptr, direction: Vec3) -> tuple[Vec3, Floats]:
    """Return the radiance, and the pdf per solid angle with which the direction is sampled."""
    if environment.is_constant:
        return broadcast(environment.color), broadcast(0.0)
    width, height = environment.width, environment.height
    x = direction.x * environment.cosine - direction.z * environment.sine
    z = direction.x * environment.sine + direction.z * environment.cosine
    sine = sqrt(x * x + z * z)
    across = fma(atan2(x, -z), 0.5 / math.pi, 0.5) * width - 0.5
    across = where(across < 0, across + width, across)
    down = fma(atan2(sine, direction.y), height / math.pi, 0.5)
    column, row = clamp(floor(across), 0, width - 1), clamp(floor(down), 0, height)
    cell = _cell(environment, to_ints(column), to_ints(row))
    x, y = clamp(across - column, 0, 1), clamp(down - row, 0, 1)
    return _interpolate(environment, cell, (column, row), x, y, sine)


@noinline
def _sample_direction(environment: Ptr, u: Floats, v: Floats) -> tuple[Vec3, Vec3, Floats]:
    width, height = environment.width, environment.height
    row, _, u = sample_discrete(environment.row_cdf, broadcast(0), height + 1, u)
    column, _, v = sample_discrete(environment.column_cdfs, row * (width + 1), width, v)
    cell = a, b, c, d = _cell(environment, column, row)
    y = sample_linear(a.pdf + b.pdf, c.pdf + d.pdf, u)
    x = sample_linear(lerp(a.pdf, c.pdf, y), lerp(b.pdf, d.pdf, y), v)
    across, down = (to_floats(column) + x + 0.5) / width, (to_floats(row) + y - 0.5) / height
    forward, right = sincos_turns(across - floor(across))
    up, sine = sincos_turns(0.5 + 0.5 * clamp(down, 0, 1))
    corner = to_floats(column), to_floats(row)
    radiance, pdf = _interpolate(environment, cell, corner, x, y, sine)
    x, z, cos_turn, sin_turn = sine * right, -sine * forward, environment.cosine, environment.sine
    direction = Vec3(x * cos_turn + z * sin_turn, up, z * cos_turn - x * sin_turn)
    return direction, radiance, where((down > 0) & (down < 1), pdf, 0)


@inline
def _sample_li(scene: Ptr, light: Any, position: Vec3, u: Floats, v: Floats) -> LightSample:
    direction, radiance, pdf = _sample_direction(scene.environment, u, v)
    return LightSample(direction, fma(direction, FAR, position), radiance, pdf, broadcast(False))


@inline
def _sample_le(scene: Ptr, light: Any, u_position: Any, u_direction: Any) -> EmissionSample:
    direction, radiance, pdf = _sample_direction(scene.environment, *u_direction)
    return sample_le_infinite(scene, direction, where(pdf > 0, radiance / pdf, 0.0), u_position)


# A ray that escapes gets its pdf from `evaluate_environment`.
TYPE = LightType(LIGHT, Reach.ENVIRONMENT, _sample_li, _sample_le, pdf_li=None, power=_power)
