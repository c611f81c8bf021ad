"""Reject hits during traversal, by face culling and by the alpha test. Neither is a bounce."""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import Ints, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast_n, lane, where
from ..math.vec import ONE
from ..sampling.sobol import hash32, to_unit
from ..shapes.ray import ALL_RAYS, BACK_FACE_SHIFT, CAMERA_RAY, FROM_CAMERA
from ..shapes.triangle import is_back_face
from ..textures.alpha import opacity_at
from ..textures.attributes import FacePoint
from ..textures.image import HALF
from ..textures.shader import ALPHA_TESTED


@inline
def visibility_bits(batch: Ptr, ray: Any) -> Ints:
    """The bits of a visibility mask that stand for each ray's type, front and back."""
    ray_type = where(ray.self_primitive == FROM_CAMERA, CAMERA_RAY, batch.ray_type)
    return ray_type | ray_type << BACK_FACE_SHIFT


@inline
def face_bits(precalc: Ptr, barycentrics: Vec3) -> Ints:
    """The ray's bit for the side of each triangle that it meets; 0 if no shader filters it."""
    sides = where(is_back_face(barycentrics, precalc.shear), ALL_RAYS << BACK_FACE_SHIFT, ALL_RAYS)
    return sides & precalc.filtered_faces


@noinline
def rejects_hit(
    scene: Ptr, batch: Ptr, index: int, precalc: Ptr, triangle: int, face_bit: int, weights: Vec3
) -> bool:
    """Test one hit of the ray `index`. The result does not depend on the order of the tests."""
    instance = scene.geometry.instances[precalc.instance]
    face = instance.faces[triangle]
    shader = scene.shaders[instance.shader + face.shader]
    if shader.hidden_from & face_bit:
        return True
    if not shader.header.flags & ALPHA_TESTED:
        return False
    barycentrics = weights * (ONE / (weights.x + weights.y + weights.z))
    opacity = opacity_at(scene, shader, FacePoint(instance, face, barycentrics))
    if batch.thresholds_alpha:
        return opacity < HALF
    key = hash32(broadcast_n(triangle + precalc.first_primitive, 1)) + batch.alpha_seeds[index]
    return opacity <= lane(to_unit(hash32(key)), 0)
