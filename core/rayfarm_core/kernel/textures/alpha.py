"""Opacity and emission at one point. The hit filter and light sampling need them unshaded."""

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast_n, lane
from ..math.vec import ONE, ZERO, f32
from .attributes import FacePoint, uv_at, vertex_color_at
from .image import lookup_image, tile_at
from .program import run_program_at
from .shader import ALPHA_TESTED


@inline
def _lookup(scene: Ptr, texture: Ptr, point: FacePoint) -> Floats:
    u, v = uv_at(point, texture.uv_set)
    return lookup_image(tile_at(scene, texture, u, v), u, v)


@inline
def _opacity_of_program(scene: Ptr, shader: Ptr, point: FacePoint) -> f32:
    if shader.programs < 0 or not scene.shader_programs[shader.programs].opacity.node_count:
        return ONE
    return run_program_at(scene, scene.shader_programs[shader.programs].opacity, point).x


@inline
def _emission_of_program(scene: Ptr, shader: Ptr, point: FacePoint) -> Vec3:
    if shader.programs < 0 or not scene.shader_programs[shader.programs].emission.node_count:
        return Vec3(ONE, ONE, ONE)
    return run_program_at(scene, scene.shader_programs[shader.programs].emission, point)


@noinline
def opacity_at(scene: Ptr, shader: Ptr, point: FacePoint) -> f32:
    opacity = shader.header.opacity * lane(vertex_color_at(shader, point), 3)
    if shader.opacity_texture >= 0:
        texture = scene.textures[shader.opacity_texture]
        opacity *= lane(_lookup(scene, texture, point), texture.channel)
    if scene.has_texture_programs:
        opacity *= _opacity_of_program(scene, shader, point)
    if shader.alpha_cutoff < ZERO:
        return opacity
    return ONE if opacity >= shader.alpha_cutoff else ZERO


@noinline
def emission_scale_at(scene: Ptr, number: int, triangle: int, barycentrics: Vec3) -> Vec3:
    """The factor by which texture and opacity scale the emission of an instance's triangle."""
    instance = scene.geometry.instances[number]
    point = FacePoint(instance, instance.faces[triangle], barycentrics)
    shader, scale = scene.shaders[instance.shader + point.face.shader], broadcast_n(ONE, 4)
    if shader.emission_texture >= 0:
        scale = _lookup(scene, scene.textures[shader.emission_texture], point)
    if shader.header.flags & ALPHA_TESTED:
        scale *= min(opacity_at(scene, shader, point), ONE)
    color = Vec3(lane(scale, 0), lane(scale, 1), lane(scale, 2))
    if scene.has_texture_programs:
        color *= _emission_of_program(scene, shader, point)
    return color
