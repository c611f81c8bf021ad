"""Evaluate the textures and vertex colors of a batch of hits, into private copies of their shaders.

Texel fetches are scalar and miss the cache. So all of a batch's are listed and prefetched first,
and filtered afterwards.
"""

from typing import Any

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Mask, Vec3
from ..backend.memory import Ptr, copy, floats_at, load_n, pointer_to, prefetch, store
from ..backend.simd import lane, lowest_bit, to_bits
from ..math.vec import INF, ONE, f32
from ..shapes.layout import VERTEX
from .attributes import FacePoint, face_point, tangent_at, uv_at, uv_tangent_at, vertex_color_at
from .image import ALL_COLORS, AS_NORMAL, HALF, TEXTURE, filter_texels, locate_texels, tile_at
from .shader import NEEDS_TANGENT, SHADER

TEXEL_FETCH = np.dtype(
    [
        ("texture", pointer_to(TEXTURE)),
        ("target", pointer_to("f4")),  # What the texel multiplies.
        ("at", "i8", 4),
        ("x", "f4"),
        ("y", "f4"),
    ]
)
_COPY_WORDS = 8


def texture_scratch(max_parameter_words: int) -> np.dtype[Any]:
    """The layout of the working memory, for BSDFs with up to this many words of parameters."""
    words = -(-max_parameter_words // _COPY_WORDS) * _COPY_WORDS
    copies = np.dtype([("shader", SHADER), ("parameters", "f4", words)])
    # Each word may have a texture, and so may the emission and the two normal maps.
    fetches = "fetches", TEXEL_FETCH, WIDTH * (words + 4)
    corners = "corners", VERTEX, 3 * WIDTH  # Of the triangles of deforming meshes.
    return np.dtype([("copies", copies, WIDTH), fetches, corners])


@inline
def _multiply_color(target: Ptr, color: Floats, max_value: f32) -> None:
    for channel in range(3):
        target[channel] = min(target[channel] * lane(color, channel), max_value)


@inline
def _write_normal(target: Ptr, texture: Ptr, texel: Floats) -> None:
    """Store a normal map's texel, with its slopes rotated or mirrored as the map itself is."""
    x, y, rotation = lane(texel, 0) - HALF, lane(texel, 1) - HALF, texture.uv_rotation
    target[0] = rotation[0] * x + rotation[1] * y + HALF
    target[1] = rotation[2] * x + rotation[3] * y + HALF
    target[2] = lane(texel, 2)


@inline
def _write_tangents(shader: Ptr, point: FacePoint) -> None:
    """A mesh's own tangents belong to the uv set of the base's normal map, as in glTF."""
    base, coat = shader.normal_map, shader.coat_normal_map
    base.tangent, base.handedness = tangent_at(point, shader.normal_uv_set)
    coat.tangent, coat.handedness = base.tangent, base.handedness
    if shader.coat_normal_uv_set != shader.normal_uv_set:
        coat.tangent, coat.handedness = uv_tangent_at(point, shader.coat_normal_uv_set)


@inline
def _begin(scene: Ptr, shader: Ptr, point: FacePoint, private: Ptr, fetches: Ptr) -> None:
    """Copy the shader, apply all but its textures, and list and prefetch their texels."""
    copy(private.shader, shader)
    for first in range(0, shader.parameter_count, _COPY_WORDS):
        store(private.parameters, first, load_n(shader.parameters, first, _COPY_WORDS))
    words = floats_at(private, 0)
    for index in range(shader.texture_count):
        fetch, texture = fetches[index], scene.textures[shader.first_texture + index]
        u, v = uv_at(point, texture.uv_set)
        texture = tile_at(scene, texture, u, v)
        at, fetch.x, fetch.y = locate_texels(texture, u, v)
        fetch.at[0], fetch.at[1], fetch.at[2], fetch.at[3] = at
        fetch.texture, fetch.target = texture, words + texture.target_offset
        prefetch(texture.texels + at[0] * 4 * texture.channel_bytes)
        prefetch(texture.texels + at[2] * 4 * texture.channel_bytes)
    if shader.vertex_color_offset >= 0:
        _multiply_color(words + shader.vertex_color_offset, vertex_color_at(shader, point), INF)
    if shader.header.flags & NEEDS_TANGENT:
        _write_tangents(private.shader, point)


@inline
def _finish(fetch: Ptr) -> None:
    texture, at = fetch.texture, fetch.at
    texel = filter_texels(texture, (at[0], at[1], at[2], at[3]), fetch.x, fetch.y)
    if texture.channel == ALL_COLORS:
        _multiply_color(fetch.target, texel, texture.max_value)
    elif texture.channel == AS_NORMAL:
        _write_normal(fetch.target, texture, texel)
    else:
        value = fetch.target[0] * min(lane(texel, texture.channel), ONE)
        fetch.target[0] = min(value, texture.max_value)


@noinline
def evaluate_textures(
    scene: Ptr, data: Ptr, hit: Any, barycentrics: Vec3, wanted: Mask, scratch: Ptr
) -> None:
    """Point the HIT_DATA of each wanted lane to a shader with its textures applied."""
    bits, count = to_bits(wanted), 0
    while bits:
        slot = lowest_bit(bits)
        shader, private = data[slot].shader, scratch.copies[slot]
        point = face_point(scene, hit, barycentrics, slot)
        _begin(scene, shader, point, private, scratch.fetches + count)
        data[slot].shader, data[slot].parameters = private.shader, private.parameters
        count, bits = count + shader.texture_count, bits & (bits - 1)
    for index in range(count):
        _finish(scratch.fetches[index])
