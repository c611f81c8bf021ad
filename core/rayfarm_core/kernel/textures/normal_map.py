"""Tangent frames, and the normal maps of the base and of the coat."""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import Vec3
from ..backend.memory import Ptr
from ..backend.simd import any_true, where
from ..math.vec import (
    Basis,
    cross,
    dot,
    normalize_or,
    orthonormal_basis,
    to_world,
    transform_vector,
)
from ..shapes.layout import SPHERE_ROOT
from ..shapes.motion import instance_at
from ..shapes.sphere import sphere_tangent
from ..shapes.triangle import HitGeometry
from .shader import shader_reader

_MIN_TEXEL_Z = 0.2  # A normal in the surface's own plane would reflect rays into the surface.

_read_base, _read_coat = shader_reader("normal_map"), shader_reader("coat_normal_map")


@inline
def _tangent_frame(instance: Any, normal_map: Any, geometry: HitGeometry) -> Basis:
    is_sphere, normal = instance.root == SPHERE_ROOT, geometry.smooth_normal
    dpdu = where(is_sphere, sphere_tangent(instance, geometry.position), normal_map.tangent)
    dpdu = transform_vector(instance.to_world, dpdu)
    tangent = normalize_or(dpdu - normal * dot(dpdu, normal), orthonormal_basis(normal)[0])
    sign = where(is_sphere, 1.0, normal_map.handedness) * instance.handedness
    return tangent, cross(normal, tangent) * sign, normal


@inline
def _mapped_normal(frame: Basis, normal_map: Any) -> Vec3:
    (x, y, z), strength = normal_map.texel * 2 - 1, normal_map.strength
    local = Vec3(x * strength, y * strength, max(z, _MIN_TEXEL_Z))
    return where(strength != 0, normalize_or(to_world(frame, local), frame[2]), frame[2])


@noinline
def apply_normal_maps(
    scene: Ptr, data: Ptr, hit: Any, geometry: HitGeometry
) -> tuple[Vec3, Vec3, Vec3, Vec3]:
    """Return the base's normal, the coat's normal, and the base's tangent and bitangent."""
    instance = instance_at(scene, hit)
    base, coat, coat_normal = _read_base(data), _read_coat(data), geometry.smooth_normal
    frame = _tangent_frame(instance, base, geometry)
    if any_true(coat.strength != 0):
        coat_normal = _mapped_normal(_tangent_frame(instance, coat, geometry), coat)
    return _mapped_normal(frame, base), coat_normal, frame[0], frame[1]
