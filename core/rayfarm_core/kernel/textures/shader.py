"""The shader record: what all materials have in common, and a pointer to the BSDF's parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..backend.jit import inline
from ..backend.memory import VEC3, Ptr, pointer_to
from ..backend.structs import field_gather
from ..shapes.layout import VERTEX
from ..shapes.ray import (
    BACK_FACE_SHIFT,
    CAMERA_RAY,
    INDIRECT_RAY,
    SHADOW_RAY,
    TINT_RAY,
    TO_CAMERA_RAY,
)

# Flags.
NON_SPECULAR = 1  # Some lobe is not a delta distribution, so lights are worth sampling.
TRANSMISSIVE = 2  # Some such lobe crosses the surface.
EMISSIVE = 4
EMISSIVE_BACK = 8
UNLIT = 16  # Its emission is seen, but lights nothing.
TEXTURED = 32  # It has textures or vertex colors.
NEEDS_TANGENT = 64
ALPHA_TESTED = 128
SHADOW_CATCHER = 256
DIFFUSE = 512  # Some lobe is diffuse, so photons are stored on it.
HOLDOUT = 1 << 10  # A camera ray ends on it, with no light and no coverage.
INVISIBLE = 1 << 11  # It only bounds a volume.
SUBSURFACE = 1 << 12
POLISHED = 1 << 13  # So smooth that transparent glass takes its whole lobe for see-through.
THIN_TRANSPARENT = 1 << 16  # Paths and shadow rays may both go straight through it.
TRANSPARENT_SHADOWS = 1 << 17  # Shadow rays go straight through it, though paths refract.
# The next five bits hold its light group.
# For the path tracer's caustics. See `integrators.caustics.weights`.
CASTS_CAUSTICS = 1 << 24  # Photons follow its lobes, but for the diffuse ones.
GLOSSY_CASTER = 1 << 25  # Those lobes are wide enough to merge in.
TAKES_PHOTONS = 1 << 26  # It has other lobes, which receive caustics.

# What the hit filter notes of a surface that a shadow ray or an indirect ray passes through.
ATTENUATES = 1
MISMATCHED = 2  # The two types of ray see it differently.

# Visibility masks that cull back faces. A ray toward the camera meets the camera's back as a front.
CULL_FOR_CAMERA = CAMERA_RAY << BACK_FACE_SHIFT | TO_CAMERA_RAY
CULL_FOR_ALL = CULL_FOR_CAMERA | (INDIRECT_RAY | SHADOW_RAY | TINT_RAY) << BACK_FACE_SHIFT

SHADER_HEADER = np.dtype(  # Read at every hit.
    [
        ("bsdf_type", "i4"),
        ("flags", "i4"),
        ("specular_probability", "f4"),  # That a sampled direction is from a delta lobe.
        ("ior", "f4"),  # Inside over outside. 1 if transmission does not refract.
        ("emission", VEC3),
        ("opacity", "f4"),
    ]
)
NORMAL_MAP = np.dtype(
    [
        ("texel", VEC3),
        ("strength", "f4"),  # 0 if there is no map.
        ("tangent", VEC3),  # In the instance's space.
        ("handedness", "f4"),
    ]
)
MAX_ENERGY_TABLES = 4
SHADER = np.dtype(
    [
        ("header", SHADER_HEADER),
        ("normal_map", NORMAL_MAP),
        ("coat_normal_map", NORMAL_MAP),
        ("absorption", VEC3),
        ("alpha_cutoff", "f4"),  # Negative blends.
        ("energy_tables", "i4", MAX_ENERGY_TABLES),  # The first cells of those its BSDF declares.
        ("parameters", pointer_to("f4")),  # In the layout of its BSDF type.
        ("parameter_count", "i4"),
        ("hidden_from", "i4"),  # A visibility mask.
        ("first_texture", "i4"),
        ("texture_count", "i4"),
        ("opacity_texture", "i4"),  # Or -1.
        ("emission_texture", "i4"),  # Or -1.
        ("vertex_color_offset", "i4"),  # Of the color that vertex colors multiply, or -1.
        ("normal_uv_set", "i4"),
        ("coat_normal_uv_set", "i4"),
        ("sort_keys", "i4", 2),  # For ordinary paths, and for those that only look for emission.
        ("programs", "i4"),  # Its SHADER_PROGRAMS, or -1.
        ("crossing", "i4"),  # ATTENUATES and MISMATCHED.
        ("solid", "i4"),  # The index of the SOLID that it bounds, or 0.
    ]
)
SOLID = np.dtype([("absorption", VEC3), ("ior", "f4"), ("dispersion", "f4"), ("padding", "i4", 3)])
MAX_NESTED_SOLIDS = 4

# An offset counts the words of a shader, and then those of its parameters.
PARAMETERS_OFFSET = SHADER.itemsize // 4

# Where the data of a hit lies. Texture evaluation points the last two to a private copy.
HIT_DATA = np.dtype(
    [
        *((corner, pointer_to(VERTEX)) for corner in "abc"),
        ("shader", pointer_to(SHADER)),
        ("parameters", pointer_to("f4")),
    ]
)


def shader_reader(field: str) -> Callable[..., Any]:
    """Make `read(hit_data)`, which reads one field of a batch's shaders into lanes."""
    dtype, offset = SHADER.fields[field][:2]  # type: ignore[index]
    return field_gather(HIT_DATA, "shader", dtype, offset)


_read_a, _read_b, _read_c = (field_gather(HIT_DATA, corner, VERTEX) for corner in "abc")


@inline
def read_vertices(data: Ptr) -> tuple[Any, Any, Any]:
    return _read_a(data), _read_b(data), _read_c(data)
