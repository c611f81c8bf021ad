"""Read a texture at one point. A result is four lanes: red, green, blue and alpha."""

import numpy as np

from ..compiler.jit import inline, outline
from ..math.functions import polynomial
from ..math.lanes import Floats
from ..math.memory import Ptr, floats_at, load_some, pointer_to, viewer
from ..math.simd import floor, fma, join, part, sqrt, to_floats, where
from ..math.vec import ONE, ZERO, f32

REPEAT, CLAMP, MIRROR = range(3)
ALL_COLORS, NORMAL = -1, -2
TEXTURE = np.dtype(
    [
        ("texels", pointer_to("u1")),  # RGBA, top row first.
        ("width", "i4"),
        ("height", "i4"),
        ("matrix", "f4", 6),  # Two rows, from (u, v, 1) to fractions across and down the image.
        ("turn", "f4", 4),  # Two rows, from a slope in the image to one along u and v.
        ("channel_bytes", "u1"),  # 1 or 2 for integers, 4 for floats.
        ("is_srgb", "u1"),
        ("wrap", "u1", 2),
        ("is_nearest", "u1"),
        ("uv_set", "u1"),
        ("channel", "i1"),  # The one that is used, or ALL_COLORS, or NORMAL.
        ("target_word", "u1"),  # What it multiplies, in a LOOK.
    ]
)

HALF = f32(0.5)
# s ** 0.8 for s from 0.3 to 1, fitted at Chebyshev's nodes.
POWER_FOUR_FIFTHS = tuple(
    map(f32, [0.0882842, -0.3735647, 0.6798696, -0.7545444, 1.3227256, 0.0372337])
)

_shorts_at = viewer("u2")


@inline
def _from_srgb(encoded: Floats) -> Floats:
    y = (encoded + 0.055) * (1 / 1.055)
    curve = min(y * y * polynomial(POWER_FOUR_FIFTHS, sqrt(y)), 1)
    return where(encoded > 0.04045, curve, encoded * (1 / 12.92))


@inline
def _neighbors(along: f32, size: int, wrap: int, is_nearest: int) -> tuple[int, int, f32]:
    """Return the two texels that a coordinate lies between, and the weight of the second."""
    if wrap == REPEAT:
        along -= floor(along)
    elif wrap == MIRROR:
        along = abs(along - f32(2) * floor(along * HALF + HALF))
    along = (along if along < ONE else ONE) if along > ZERO else ZERO
    position = along * f32(size) - HALF
    below = floor(position)
    first, weight = int(below), position - below
    low = first if first >= 0 else (size - 1 if wrap == REPEAT else 0)
    high = first + 1 if first + 1 < size else (0 if wrap == REPEAT else size - 1)
    return low, high, floor(weight + HALF) if is_nearest else weight


@inline
def _four(texels: Ptr, a: int, b: int, c: int, d: int) -> Floats:
    upper = join(load_some(texels, 4 * a, 4), load_some(texels, 4 * b, 4))
    return join(upper, join(load_some(texels, 4 * c, 4), load_some(texels, 4 * d, 4)))


@inline
def locate(texture: Ptr, u: f32, v: f32) -> tuple[tuple[int, int, int, int], f32, f32]:
    """Return the four texels around a point, and how far it lies across and down between them."""
    m, width = texture.matrix, texture.width
    across, down = m[0] * u + m[1] * v + m[2], m[3] * u + m[4] * v + m[5]
    left, right, x = _neighbors(across, width, texture.wrap[0], texture.is_nearest)
    top, bottom, y = _neighbors(down, texture.height, texture.wrap[1], texture.is_nearest)
    at = top * width + left, top * width + right, bottom * width + left, bottom * width + right
    return at, x, y


@inline
def fetch(texture: Ptr, at: tuple[int, int, int, int], x: f32, y: f32) -> Floats:
    if texture.channel_bytes == 1:
        texels = to_floats(_four(texture.texels, *at)) * (1 / 255)
    elif texture.channel_bytes == 2:
        texels = to_floats(_four(_shorts_at(texture.texels, 0), *at)) / 65535
    else:
        texels = max(_four(floats_at(texture.texels, 0), *at), 0)
    if texture.is_srgb:
        texels = _from_srgb(texels)
    pair = fma(part(texels, 8, 8) - part(texels, 0, 8), y, part(texels, 0, 8))
    return fma(part(pair, 4, 4) - part(pair, 0, 4), x, part(pair, 0, 4))


@outline
def read_texture(texture: Ptr, u: f32, v: f32) -> Floats:
    return fetch(texture, *locate(texture, u, v))
