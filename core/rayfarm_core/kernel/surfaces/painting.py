"""Apply a look's textures and vertex colours at one point of a triangle.

Fetching texels is a matter of one address after another, so this code takes one hit at a time.
"""

from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.lanes import WIDTH, Floats, Vec3
from ..math.memory import Ptr, copy, floats_at, load_some, pointer_to, prefetch
from ..math.simd import fma, lane, spread_over
from ..math.vec import ONE, ZERO, f32
from .looks import BUMPY, CUT_OUT, LOOK
from .textures import ALL_COLORS, HALF, NORMAL, TEXTURE, fetch, locate, read_texture

DAB = np.dtype(  # Texels on their way from memory, and what they will multiply.
    [
        ("texture", pointer_to(TEXTURE)),
        ("target", pointer_to("f4")),
        ("at", "i8", 4),
        ("x", "f4"),
        ("y", "f4"),
    ]
)
MOST_TEXTURES = 32  # More than a look has parameters.
CANVAS = np.dtype([("looks", LOOK, WIDTH), ("dabs", DAB, WIDTH * MOST_TEXTURES)])


@inline
def _blend(a: Ptr, b: Ptr, c: Ptr, weights: Vec3) -> Floats:
    """Interpolate four numbers."""
    last = load_some(c, 0, 4) * weights.z
    return fma(load_some(a, 0, 4), weights.x, fma(load_some(b, 0, 4), weights.y, last))


@inline
def _extras(instance: Ptr, face: Ptr) -> tuple[Ptr, Ptr, Ptr]:
    corners = face.corners
    return instance.extras[corners[0]], instance.extras[corners[1]], instance.extras[corners[2]]


@inline
def _corner_uvs(instance: Ptr, face: Ptr, uv_set: int) -> tuple[Ptr, Ptr, Ptr]:
    if uv_set and instance.has_extras:
        first, second, third = _extras(instance, face)
        return first.uv, second.uv, third.uv
    vertices, corners = instance.vertices, face.corners
    return vertices[corners[0]].uv, vertices[corners[1]].uv, vertices[corners[2]].uv


@inline
def _uv(texture: Ptr, instance: Ptr, face: Ptr, weights: Vec3) -> tuple[f32, f32]:
    a, b, c = _corner_uvs(instance, face, texture.uv_set)
    u = a[0] * weights.x + b[0] * weights.y + c[0] * weights.z
    return u, a[1] * weights.x + b[1] * weights.y + c[1] * weights.z


@inline
def _texel(texture: Ptr, instance: Ptr, face: Ptr, weights: Vec3) -> Floats:
    return read_texture(texture, *_uv(texture, instance, face, weights))


@inline
def _vertex_color(look: Ptr, instance: Ptr, face: Ptr, weights: Vec3) -> Floats:
    if look.tinted_word < 0 or not instance.has_extras:
        return spread_over(ONE, 4)
    a, b, c = _extras(instance, face)
    return _blend(a.color, b.color, c.color, weights)


@inline
def _multiply_color(target: Ptr, color: Floats) -> None:
    for channel in range(3):
        target[channel] *= lane(color, channel)


@inline
def _write_normal(target: Ptr, texture: Ptr, texel: Floats) -> None:
    """A normal map that is rotated or mirrored takes its slopes along."""
    x, y, turn = lane(texel, 0) - HALF, lane(texel, 1) - HALF, texture.turn
    target[0] = turn[0] * x + turn[1] * y + HALF
    target[1] = turn[2] * x + turn[3] * y + HALF
    target[2] = lane(texel, 2)


@outline
def opacity_at(scene: Ptr, look: Ptr, instance: Ptr, face: Ptr, weights: Vec3) -> f32:
    opacity = look.header.opacity * lane(_vertex_color(look, instance, face, weights), 3)
    if look.opacity_texture >= 0:
        texture = scene.textures[look.opacity_texture]
        opacity *= lane(_texel(texture, instance, face, weights), texture.channel)
    if look.alpha_cutoff < ZERO:
        return opacity
    return ONE if opacity >= look.alpha_cutoff else ZERO


@outline
def emission_at(scene: Ptr, triangle: int, weights: Vec3) -> Vec3:
    """The share of its look's emission that a flat triangle gives off at a point."""
    instance = scene.geometry.instances[0]
    face = instance.faces[triangle]
    look, share = scene.looks[face.look], spread_over(ONE, 4)
    if look.emission_texture >= 0:
        share = _texel(scene.textures[look.emission_texture], instance, face, weights)
    if look.header.flags & CUT_OUT:
        share *= min(opacity_at(scene, look, instance, face, weights), ONE)
    return Vec3(lane(share, 0), lane(share, 1), lane(share, 2))


@inline
def _tangent(look: Ptr, instance: Ptr, face: Ptr, weights: Vec3) -> Any:
    """The way that u grows, and on which side of it v does."""
    if instance.has_extras:
        first, second, third = _extras(instance, face)
        given = _blend(first.tangent, second.tangent, third.tangent, weights)
        if lane(given, 3) != ZERO:
            sign = ONE if lane(given, 3) > ZERO else -ONE
            return Vec3(lane(given, 0), lane(given, 1), lane(given, 2)), sign
    a, b, c = _corner_uvs(instance, face, look.bump_uv_set)
    corner = instance.vertices[face.corners[0]].position
    to_b = instance.vertices[face.corners[1]].position - corner
    to_c = instance.vertices[face.corners[2]].position - corner
    sign = ONE if (b[0] - a[0]) * (c[1] - a[1]) >= (c[0] - a[0]) * (b[1] - a[1]) else -ONE
    return (to_b * (c[1] - a[1]) - to_c * (b[1] - a[1])) * sign, sign


@inline
def begin_painting(scene: Ptr, look: Ptr, place: Any, painted: Ptr, dabs: Ptr) -> None:
    """Copy the look, with all but its textures applied. List those, and prefetch their texels."""
    instance, face, weights = place
    copy(painted, look)
    words = floats_at(painted, 0)
    for index in range(look.texture_count):
        dab, texture = dabs[index], scene.textures[look.first_texture + index]
        at, dab.x, dab.y = locate(texture, *_uv(texture, instance, face, weights))
        dab.at[0], dab.at[1], dab.at[2], dab.at[3] = at
        dab.texture, dab.target = texture, words + texture.target_word
        prefetch(texture.texels + at[0] * 4 * texture.channel_bytes)
        prefetch(texture.texels + at[2] * 4 * texture.channel_bytes)
    if look.tinted_word >= 0:
        _multiply_color(words + look.tinted_word, _vertex_color(look, instance, face, weights))
    if look.header.flags & BUMPY:
        painted.bumps.tangent, painted.bumps.handedness = _tangent(look, instance, face, weights)


@inline
def finish_painting(dab: Ptr) -> None:
    texture = dab.texture
    texel = fetch(texture, (dab.at[0], dab.at[1], dab.at[2], dab.at[3]), dab.x, dab.y)
    if texture.channel == ALL_COLORS:
        _multiply_color(dab.target, texel)
    elif texture.channel == NORMAL:
        _write_normal(dab.target, texture, texel)
    else:
        dab.target[0] *= min(lane(texel, texture.channel), ONE)
