"""The geometry at a hit on any instance, and the object that it belongs to."""

from typing import Any

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, broadcast, sqrt, where
from ..backend.structs import gather, replace
from ..math.vec import Basis, dot, interpolate, transform_normal, transform_vector
from .layout import SPHERE_ROOT
from .motion import instance_at
from .ray import NO_PRIMITIVE
from .sphere import sphere_geometry
from .triangle import HitGeometry, triangle_geometry, with_smooth_normal


@inline
def _instanced_triangle(instance: Any, corners: Basis, ray: Any, t: Floats) -> HitGeometry:
    matrix, offset = instance.to_world, instance.world_offset
    a = transform_vector(matrix, corners[0]) + offset
    b = transform_vector(matrix, corners[1]) + offset
    c = transform_vector(matrix, corners[2]) + offset
    geometry = triangle_geometry((a, b, c), ray, t)
    normal = geometry.normal * instance.handedness
    geometry = replace(replace(geometry, "normal", normal), "smooth_normal", normal)
    return replace(geometry, "ray_offset", geometry.ray_offset + instance.ray_offset)


@inline
def _unit_in_world(instance: Any, normal: Vec3) -> Vec3:
    """Scale a vertex normal to unit length in render space, so that all three weigh the same."""
    moved = transform_normal(instance.to_object, normal)
    return where(instance.is_stretched != 0, normal / sqrt(max(dot(moved, moved), 1e-36)), normal)


@inline
def hit_geometry(
    scene: Ptr, vertices: Any, ray: Any, hit: Any, needs_uv: bool
) -> tuple[HitGeometry, Ints]:
    """Return the geometry at each hit, and the `self_primitive` of the rays that leave it.

    Lanes on baked geometry get the same bits from the fast path as from the general one.
    """
    a, b, c = vertices
    corners, normals = (a.position, b.position, c.position), (a.normal, b.normal, c.normal)
    geometry, is_instanced = triangle_geometry(corners, ray, hit.t), hit.instance > 0
    if not any_true(is_instanced):
        normal = interpolate(normals, geometry.barycentrics)
        if any_true(dot(normal, normal) > 1e-36):
            geometry = with_smooth_normal(geometry, corners, normals, normal, ray)
        return geometry, hit.primitive
    instance = instance_at(scene, hit)
    is_sphere = instance.root == SPHERE_ROOT
    if any_true(is_instanced & ~is_sphere):
        geometry = where(is_instanced, _instanced_triangle(instance, corners, ray, hit.t), geometry)
        if any_true(instance.is_stretched != 0):
            at_a, at_b = _unit_in_world(instance, a.normal), _unit_in_world(instance, b.normal)
            normals = at_a, at_b, _unit_in_world(instance, c.normal)
    normal = interpolate(normals, geometry.barycentrics)
    if any_true(dot(normal, normal) > 1e-36):
        normal = where(is_instanced, transform_normal(instance.to_object, normal), normal)
        geometry = with_smooth_normal(geometry, corners, normals, normal, ray)
    if any_true(is_sphere):
        geometry = where(is_sphere, sphere_geometry(instance, ray, hit.t, needs_uv), geometry)
    return geometry, where(is_sphere, NO_PRIMITIVE, hit.primitive)


@inline
def face_of(instance: Ptr, primitive: int) -> Ptr:
    return instance.faces[(primitive - instance.first_primitive) & 0xFFFFFFFF]


@inline
def baked_index_of(geometry: Ptr, hit: Any) -> Ints:
    """Find the baked object of each hit on the baked geometry, by bisecting their first faces."""
    index, count = broadcast(0), geometry.baked_object_count
    for _ in range(geometry.baked_search_steps):
        half = count >> 1
        is_later = gather(geometry.first_faces, index + half) <= hit.primitive
        index, count = where(is_later, index + half, index), count - half
    return index


@inline
def object_of(geometry: Ptr, hit: Any) -> Any:
    """Gather the OBJECT of each hit."""
    index = baked_index_of(geometry, hit)
    instanced = gather(geometry.instances, max(hit.instance, 0)).object
    return gather(geometry.objects, where(hit.instance > 0, instanced, index))


@inline
def to_object_space(instance: Any, owner: Any, position: Vec3) -> Vec3:
    """Move a point from render space to where it lay before its OBJECT was transformed."""
    local = transform_vector(instance.to_object, position - instance.world_offset)
    return transform_vector(owner.from_instance, local) + owner.offset
