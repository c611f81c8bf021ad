"""Reject hits during traversal, by visibility, face culling and the alpha test."""

from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Ints, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast_n, lane, where
from ..math.vec import ONE, f32
from ..sampling.sobol import hash32, to_unit
from ..shapes.ray import (
    ALL_RAYS,
    BACK_FACE_SHIFT,
    CAMERA_RAY,
    CENTER_RAY,
    FROM_CAMERA,
    INDIRECT_RAY,
    SHADOW_RAY,
)
from ..shapes.triangle import is_back_face
from ..textures.alpha import opacity_at
from ..textures.attributes import FacePoint
from ..textures.image import HALF
from ..textures.shader import ALPHA_TESTED, ATTENUATES


class Candidate(NamedTuple):
    """One hit on a triangle, before it is filtered."""

    triangle: Any
    face_bit: int
    t: f32
    weights: Vec3  # Unnormalized barycentrics.


@inline
def visibility_bits(batch: Ptr, ray: Any) -> Ints:
    """The bits of a visibility mask that stand for each ray's type, front and back."""
    from_camera = CAMERA_RAY | batch.ray_type & CENTER_RAY
    ray_type = where(ray.self_primitive == FROM_CAMERA, from_camera, batch.ray_type)
    return ray_type | ray_type << BACK_FACE_SHIFT


@inline
def face_bits(precalc: Ptr, barycentrics: Vec3) -> Ints:
    """The ray's bit for the side of each triangle that it meets; 0 if no shader filters it."""
    sides = where(is_back_face(barycentrics, precalc.shear), ALL_RAYS << BACK_FACE_SHIFT, ALL_RAYS)
    return sides & precalc.filtered_faces


@inline
def note_crossing(batch: Ptr, index: int, shader: Ptr, bits: int, t: f32) -> None:
    """Record that a ray passes through a surface that is hidden from its type, not just culled."""
    ray_type = (bits | bits >> BACK_FACE_SHIFT) & (INDIRECT_RAY | SHADOW_RAY)
    if shader.crossing and shader.hidden_from & ray_type:
        crossing = batch.crossings[index]
        crossing.flags, crossing.t = crossing.flags | shader.crossing, min(crossing.t, t)


@inline
def _fails_alpha_test(
    scene: Ptr, batch: Ptr, index: int, shader: Ptr, point: FacePoint, primitive: int
) -> bool:
    opacity = opacity_at(scene, shader, point)
    if batch.thresholds_alpha:
        return opacity < HALF
    key = hash32(broadcast_n(primitive, 1)) + batch.alpha_seeds[index]
    return opacity <= lane(to_unit(hash32(key)), 0)


@noinline
def rejects_hit(scene: Ptr, batch: Ptr, index: int, precalc: Ptr, candidate: Candidate) -> bool:
    """Test one hit of the ray `index`. The result does not depend on the order of the tests."""
    triangle, face_bit, t, weights = candidate
    instance = scene.geometry.instances[precalc.instance]
    face = instance.faces[triangle]
    shader = scene.shaders[instance.shader + face.shader]
    is_hidden = (shader.hidden_from & face_bit) != 0
    if is_hidden and not shader.crossing:
        return True
    # The alpha test of glass is left to the ray that finds its tint.
    if shader.header.flags & ALPHA_TESTED and not (is_hidden and shader.crossing & ATTENUATES):
        point = FacePoint(instance, face, weights * (ONE / (weights.x + weights.y + weights.z)))
        primitive = triangle + precalc.first_primitive
        if _fails_alpha_test(scene, batch, index, shader, point, primitive):
            return True
    if scene.has_transparent_shadows and is_hidden:
        note_crossing(batch, index, shader, face_bit, t)
    return is_hidden
