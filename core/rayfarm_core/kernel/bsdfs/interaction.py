"""Turn a batch of hits into shading points, and spawn rays from them."""

from typing import Any, NamedTuple

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, clamp, copysign, fma, where
from ..backend.structs import replace
from ..math.vec import INF, Basis, dot, f32, normalize, orthonormal_basis, to_local, unit_z
from ..shapes.instance import hit_geometry, object_of, to_object_space
from ..shapes.motion import deform_hits, hit_time, instance_at
from ..shapes.ray import NO_PRIMITIVE, Ray
from ..textures.evaluate import evaluate_textures
from ..textures.normal_map import apply_normal_maps
from ..textures.shader import NEEDS_TANGENT, TEXTURED, read_vertices, shader_reader
from ..textures.shading import apply_programs, bumped_normal, choose_mix_sides

_MIN_COSINE = 0.01  # Between a shading normal and `wo`.
_TERMINATOR_COSINE = 0.1  # Rays that leave at a lower cosine start from the smooth surface.

_read_header = shader_reader("header")


class SurfaceInteraction(NamedTuple):
    """A shading point. All its normals face the side from which the path came.

    LLVM drops the work for any field that a kernel does not read.
    """

    position: Vec3
    normal: Vec3  # The geometric one.
    frame: Basis  # The shading frame. Its last axis is the shading normal.
    wo: Vec3  # In that frame.
    coat_normal: Vec3  # In that frame.
    cos_ng: Floats  # Between `wo` and the geometric normal of the front: negative from behind.
    uv: tuple[Floats, Floats]  # The first set. On a sphere, only if its shader is TEXTURED.
    tangent: Vec3  # Along u if the shader has NEEDS_TANGENT, and otherwise any.
    bitangent: Vec3  # Likewise toward v, on whichever side of the tangent that lies.
    object_position: Vec3
    object_id: Ints
    barycentrics: Vec3
    ray_offset: Floats
    terminator_offset: Floats
    self_primitive: Ints
    data: Ptr  # The batch's HIT_DATA.
    shader: Any  # A SHADER_HEADER, with its textures applied.


@inline
def has_flag(surface: SurfaceInteraction, flag: int) -> Mask:
    return (surface.shader.flags & flag) != 0


@inline
def _ensure_valid_normal(normal: Vec3, wo: Vec3) -> Vec3:
    """Bend a shading normal until `wo` is above it, or the surface would be black.

    `wo` ends as far above as it was below, so a ray that a mirror sends into itself soon gets out.
    """
    cosine = dot(normal, wo)
    shortfall = max(_MIN_COSINE - cosine, -2 * cosine)
    bends = shortfall > 0
    if any_true(bends):
        return where(bends, normalize(fma(wo, shortfall, normal)), normal)
    return normal


@inline
def _interpolate_uv(vertices: Any, barycentrics: Vec3) -> tuple[Floats, Floats]:
    a, b, c = vertices
    u, v = Vec3(a.uv[0], b.uv[0], c.uv[0]), Vec3(a.uv[1], b.uv[1], c.uv[1])
    return dot(u, barycentrics), dot(v, barycentrics)


@inline
def surface_at(scene: Ptr, data: Ptr, ray: Any, hit: Any, scratch: Ptr) -> SurfaceInteraction:
    """Make the shading points of a batch of HIT_DATA. Textured shaders are copied to `scratch`.

    `data` then points to the shaders that apply: for a mix, that of the side that was chosen.
    """
    moving = scene.geometry.moving
    if scene.has_motion and moving.deforms and any_true(hit.instance > moving.last_still):
        deform_hits(moving, data, hit.instance, hit_time(hit), scratch.corners)
    shader, vertices = _read_header(data), read_vertices(data)
    textured = (shader.flags & TEXTURED) != 0
    geometry, self_primitive = hit_geometry(scene, vertices, ray, hit, any_true(textured))
    normal = coat_normal = tangent = bitangent = geometry.smooth_normal
    if scene.has_texture_programs:
        choose_mix_sides(scene, data, ray, hit, geometry)
        shader = _read_header(data)
        textured = (shader.flags & TEXTURED) != 0
    has_tangent = (shader.flags & NEEDS_TANGENT) != 0
    if any_true(textured):
        evaluate_textures(scene, data, hit, geometry.barycentrics, textured, scratch)
        if any_true(has_tangent):
            mapped = apply_normal_maps(scene, data, hit, geometry)
            normal, coat_normal, tangent, bitangent = mapped
        if scene.has_texture_programs:
            gradient = apply_programs(scene, data, hit, geometry)
            normal = bumped_normal(normal, geometry.smooth_normal, gradient)
            coat_normal = bumped_normal(coat_normal, geometry.smooth_normal, gradient)
        shader = _read_header(data)
    wo = -ray.direction
    cos_ng = dot(geometry.normal, wo)
    side = copysign(1, cos_ng)
    frame, local_coat_normal = orthonormal_basis(_ensure_valid_normal(normal * side, wo)), unit_z()
    if any_true(has_tangent):
        coat_normal = to_local(frame, _ensure_valid_normal(coat_normal * side, wo))
        local_coat_normal = where(has_tangent, coat_normal, local_coat_normal)
    owner = object_of(scene.geometry, hit)
    return SurfaceInteraction(
        position=geometry.position,
        normal=geometry.normal * side,
        frame=frame,
        wo=to_local(frame, wo),
        coat_normal=local_coat_normal,
        cos_ng=cos_ng,
        uv=_interpolate_uv(vertices, geometry.barycentrics),
        tangent=where(has_tangent, tangent, frame[0]),
        bitangent=where(has_tangent, bitangent, frame[1]),
        object_position=to_object_space(instance_at(scene, hit), owner, geometry.position),
        object_id=owner.object_id,
        barycentrics=geometry.barycentrics,
        ray_offset=geometry.ray_offset,
        terminator_offset=geometry.terminator_offset,
        self_primitive=self_primitive,
        data=data,
        shader=shader,
    )


@inline
def spawn_ray(surface: SurfaceInteraction, direction: Vec3, is_transmission: Mask) -> Any:
    """Make a ray that starts clear of the surface.

    A shading normal may send a ray into the triangle itself. It then starts from the smooth
    surface, and scatters again if it still hits the triangle, so no light leaks or is lost.
    """
    side = where(is_transmission, -1.0, 1.0)
    cosine = dot(direction, surface.normal) * side
    offset = where(is_transmission, 0.0, surface.terminator_offset)
    offset *= clamp(1 - cosine * (1 / _TERMINATOR_COSINE), 0, 1)
    return Ray(
        origin=fma(surface.normal, (surface.ray_offset + offset) * side, surface.position),
        direction=direction,
        t_max=broadcast(INF),
        self_primitive=where(cosine > 0, surface.self_primitive, NO_PRIMITIVE),
    )


SHADOW_T_MAX = f32(1 - 2**-19)  # Stops short of the target by more than the rounding error of t.


@inline
def spawn_ray_to(
    surface: SurfaceInteraction, direction: Vec3, target: Vec3, is_transmission: Mask
) -> Any:
    """Make a shadow ray, whose t runs from 0 at the surface to 1 at the target."""
    ray = spawn_ray(surface, direction, is_transmission)
    return replace(replace(ray, "direction", target - ray.origin), "t_max", SHADOW_T_MAX)
