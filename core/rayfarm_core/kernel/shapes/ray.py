"""Rays, and the types of ray from which a surface can be hidden."""

from typing import Any

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Ints, Vec3
from ..backend.memory import VEC3
from ..backend.simd import as_ints
from ..backend.structs import lanes_struct
from ..math.vec import transform_vector
from ..sampling.sobol import hash32

NO_PRIMITIVE = -1
FROM_CAMERA = -2  # The `self_primitive` of a camera ray.
RAY = np.dtype(
    [
        ("origin", VEC3),
        ("direction", VEC3),
        ("t_max", "f4"),
        ("self_primitive", "i4"),  # The triangle that it leaves, which rounding could let it hit.
    ]
)
Ray = lanes_struct(RAY)

# Ray types, as bits. In a visibility mask they stand for front faces, and shifted for back faces.
CAMERA_RAY, INDIRECT_RAY, SHADOW_RAY = 1, 2, 4
TO_CAMERA_RAY = 8  # Joins a light path to the camera: a camera ray in reverse.
TINT_RAY = 16  # Follows an unoccluded shadow ray again, to find the glass that it crosses.
CENTER_RAY = 32  # A camera ray for depth and ids. It has that type too.
ALL_RAYS, BACK_FACE_SHIFT = 63, 8


@inline
def hash_ray(ray: Any) -> Ints:
    origin, d = ray.origin, ray.direction
    seed = hash32(hash32(hash32(as_ints(d.x)) + as_ints(d.y)) + as_ints(d.z))
    return hash32(hash32(hash32(seed + as_ints(origin.x)) + as_ints(origin.y)) + as_ints(origin.z))


@inline
def transform_ray(to_object: Any, offset: Vec3, ray: Any) -> tuple[Vec3, Vec3]:
    """Return the origin and direction in an instance's space. Distances along the ray are kept."""
    origin = transform_vector(to_object, ray.origin) + offset
    return origin, transform_vector(to_object, ray.direction)
