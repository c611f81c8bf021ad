"""Meshes, instances and objects as they lie in memory."""

import numpy as np

from ..backend.memory import VEC3, pointer_to

VERTEX = np.dtype([("position", VEC3), ("normal", VEC3), ("uv", "f4", 2)])  # Normal 0: flat.
# Attributes that few meshes have. A tangent of 0 is derived from the uvs.
VERTEX_ATTRIBUTES = np.dtype([("color", "f4", 4), ("tangent", "f4", 4), ("uv", "f4", 2)])
FACE = np.dtype([("indices", "i4", 3), ("shader", "i4")])  # The instance's shader is added to it.

SPHERE_ROOT = 0  # The `root` of an instance of the unit sphere, which has no BVH.
# One placed copy of a mesh or of the unit sphere. Instance 0 holds all the baked geometry: the
# meshes that are merged in render space.
INSTANCE = np.dtype(
    [
        ("to_object", VEC3, 3),  # Columns.
        ("object_offset", VEC3),
        ("bvh", pointer_to("u1")),
        ("root", "i4"),
        ("first_primitive", "u4"),  # Primitives are numbered through the scene, modulo 2 ** 32.
        ("to_world", VEC3, 3),
        ("world_offset", VEC3),
        ("handedness", "f4"),  # -1 if it mirrors.
        ("ray_offset", "f4"),  # Covers the rounding error of the two transforms.
        ("light", "i4"),  # Of an emissive sphere, or of a moving emissive mesh's first face.
        ("shader", "i4"),
        ("faces", pointer_to(FACE)),
        ("vertices", pointer_to(VERTEX)),
        ("attributes", pointer_to(VERTEX_ATTRIBUTES)),
        ("face_count", "i4"),
        ("has_attributes", "i4"),
        ("filtered_rays", "i4"),  # A visibility mask of the hits that must pass the hit filter.
        ("radius", "f4"),  # Of a sphere's bounding sphere, around `world_offset`.
        ("is_stretched", "i4"),  # Its scale is not uniform.
        ("object", "i4"),
        ("padding", "i4", 4),
    ]
)

# What a shape had before it was baked or instanced. Each baked copy has a row, and these come
# first, in the order of their faces. The instances of one shape share a row, unless a texture
# reads the position in the object.
OBJECT = np.dtype(
    [
        ("from_instance", VEC3, 3),  # Columns, from the instance's space to the shape's own.
        ("offset", VEC3),
        ("object_id", "i4"),
        ("class_id", "i4"),
        ("is_shadow_catcher", "i4"),
        ("rank", "i4"),  # Where solids overlap, the higher one fills the space.
        ("volume", "i4"),  # What a ray that enters adds to its volume stack, or 0.
        ("padding", "i4", 3),
    ]
)

MISS = -1  # The `instance` of a ray that has hit nothing.
