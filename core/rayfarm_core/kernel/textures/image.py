"""Look up an image texture at one point. A result is four lanes: red, green, blue and alpha."""

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats
from ..backend.memory import Ptr, floats_at, load_n, pointer_cast, pointer_to
from ..backend.simd import concat, floor, fma, slice_lanes, sqrt, to_floats, where
from ..math.functions import polynomial
from ..math.vec import ONE, ZERO, f32

REPEAT, CLAMP, MIRROR = range(3)
ALL_COLORS, AS_NORMAL = -1, -2
MISSING_TILE = -1
TEXTURE = np.dtype(
    [
        ("texels", pointer_to("u1")),  # RGBA, top row first.
        ("width", "i4"),
        ("height", "i4"),
        ("matrix", "f4", 6),  # Two rows, from (u, v, 1) to fractions across and down the image.
        ("uv_rotation", "f4", 4),  # Two rows, from a slope in the image to one along u and v.
        ("max_value", "f4"),  # The top of the range of the parameter that it gives.
        ("target_offset", "i4"),  # Of that parameter.
        ("channel_bytes", "u1"),  # 1 or 2 for integers, 4 for floats.
        ("is_srgb", "u1"),
        ("wrap", "u1", 2),
        ("is_nearest", "u1"),
        ("uv_set", "u1"),
        ("channel", "i1"),  # The one that is used, or ALL_COLORS, or AS_NORMAL.
        ("padding", "u1"),
        # A UDIM set has no texels. Its tiles are rows of their own, and one more is for all others.
        ("first_tile", "i4"),
        ("tile_count", "i4"),  # 0 for an image; MISSING_TILE for a tile that its set lacks.
    ]
)

HALF = f32(0.5)
_TILES_IN_ROW = 10
_TILE_MARGIN = f32(
    1 / 64
)  # A tile reaches this far into a missing one, for rounding and for bumps.
# s ** 0.8 for s from 0.3 to 1, fitted at Chebyshev's nodes.
_POWER_FOUR_FIFTHS = tuple(
    map(f32, [0.0882842, -0.3735647, 0.6798696, -0.7545444, 1.3227256, 0.0372337])
)

_shorts_at = pointer_cast("u2")


@inline
def _from_srgb(encoded: Floats) -> Floats:
    y = (encoded + 0.055) * (1 / 1.055)
    curve = min(y * y * polynomial(_POWER_FOUR_FIFTHS, sqrt(y)), 1)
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
def _load_four(texels: Ptr, a: int, b: int, c: int, d: int) -> Floats:
    upper = concat(load_n(texels, 4 * a, 4), load_n(texels, 4 * b, 4))
    return concat(upper, concat(load_n(texels, 4 * c, 4), load_n(texels, 4 * d, 4)))


@inline
def locate_texels(texture: Ptr, u: f32, v: f32) -> tuple[tuple[int, int, int, int], f32, f32]:
    """Return the four texels around a point, and its bilinear weights across and down."""
    m, width = texture.matrix, texture.width
    across, down = m[0] * u + m[1] * v + m[2], m[3] * u + m[4] * v + m[5]
    left, right, x = _neighbors(across, width, texture.wrap[0], texture.is_nearest)
    top, bottom, y = _neighbors(down, texture.height, texture.wrap[1], texture.is_nearest)
    at = top * width + left, top * width + right, bottom * width + left, bottom * width + right
    return at, x, y


@inline
def filter_texels(texture: Ptr, at: tuple[int, int, int, int], x: f32, y: f32) -> Floats:
    if texture.channel_bytes == 1:
        texels = to_floats(_load_four(texture.texels, *at)) * (1 / 255)
    elif texture.channel_bytes == 2:
        texels = to_floats(_load_four(_shorts_at(texture.texels, 0), *at)) / 65535
    else:
        texels = max(_load_four(floats_at(texture.texels, 0), *at), 0)
    if texture.is_srgb:
        texels = _from_srgb(texels)
    upper = slice_lanes(texels, 0, 8)
    pair = fma(slice_lanes(texels, 8, 8) - upper, y, upper)
    return fma(slice_lanes(pair, 4, 4) - slice_lanes(pair, 0, 4), x, slice_lanes(pair, 0, 4))


@noinline
def lookup_image(texture: Ptr, u: f32, v: f32) -> Floats:
    return filter_texels(texture, *locate_texels(texture, u, v))


@inline
def _tile(scene: Ptr, udim: Ptr, u: f32, v: f32) -> Ptr:
    index = int(udim.tile_count)
    if ZERO <= u < _TILES_IN_ROW and ZERO <= v < udim.tile_count:
        index = min(int(u) + _TILES_IN_ROW * int(v), index)
    return scene.textures[udim.first_tile + index]


@noinline
def _nearest_tile(scene: Ptr, udim: Ptr, u: f32, v: f32) -> Ptr:
    m = udim.matrix
    across, up = m[0] * u + m[1] * v + m[2], ONE - (m[3] * u + m[4] * v + m[5])
    tile = _tile(scene, udim, across, up)
    for corner in range(4):
        if tile.tile_count == MISSING_TILE:
            right = _TILE_MARGIN if corner & 1 else -_TILE_MARGIN
            above = _TILE_MARGIN if corner & 2 else -_TILE_MARGIN
            tile = _tile(scene, udim, across + right, up + above)
    return tile


@inline
def tile_at(scene: Ptr, texture: Ptr, u: f32, v: f32) -> Ptr:
    """Return the tile of a UDIM set that holds a point, or any other texture itself."""
    if scene.has_udim:  # noqa: SIM102 - the basic variant drops only a branch on the flag alone.
        if texture.tile_count:
            return _nearest_tile(scene, texture, u, v)
    return texture
