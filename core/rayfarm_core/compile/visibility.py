"""Which rays pass through a shader's surfaces: culling, `visible`, and transparent shadows."""

from rayfarm_core.assembly.world import Shader
from rayfarm_core.kernel.bsdfs.interface import BSDFProperties
from rayfarm_core.kernel.shapes.ray import (
    ALL_RAYS,
    BACK_FACE_SHIFT,
    CAMERA_RAY,
    CENTER_RAY,
    INDIRECT_RAY,
    SHADOW_RAY,
    TINT_RAY,
    TO_CAMERA_RAY,
)
from rayfarm_core.kernel.textures.shader import (
    ATTENUATES,
    CULL_FOR_ALL,
    CULL_FOR_CAMERA,
    MISMATCHED,
    THIN_TRANSPARENT,
    TRANSPARENT_SHADOWS,
)

from .struct import Array

_CULLING = {
    "none": 0,
    "camera": CULL_FOR_CAMERA,
    "all": CULL_FOR_ALL,
    "outline": CULL_FOR_ALL | INDIRECT_RAY | SHADOW_RAY | TINT_RAY,
}


def _both_faces(ray_types: int) -> int:
    return ray_types | ray_types << BACK_FACE_SHIFT


def transparency_flags(shader: Shader, properties: BSDFProperties) -> int:
    """The shader flags that say how shadow rays treat what a path transmits through it."""
    if not shader.visible.shadow:
        transmits = properties.is_solid or properties.is_thin_transparent or properties.transmissive
        return TRANSPARENT_SHADOWS * bool(transmits)
    flags = THIN_TRANSPARENT * bool(properties.is_thin_transparent)
    return flags | TRANSPARENT_SHADOWS * bool(properties.transparent_shadows)


def pack_visibility(shader: Shader, row: Array) -> None:
    """Fill in `hidden_from` and `crossing`, once the row has its flags and sort keys."""
    visible, flags = shader.visible, int(row["header"]["flags"])
    attenuates = visible.shadow and bool(flags & (THIN_TRANSPARENT | TRANSPARENT_SHADOWS))
    refracts_paths = attenuates and bool(flags & TRANSPARENT_SHADOWS)
    hidden = (CAMERA_RAY | TO_CAMERA_RAY) * (not visible.camera)
    hidden |= CENTER_RAY * (shader.material.type == "invisible")
    hidden |= INDIRECT_RAY * (not visible.indirect)
    hidden |= (SHADOW_RAY | TINT_RAY) * (not visible.shadow) | SHADOW_RAY * attenuates
    row["hidden_from"] = _CULLING[shader.culling] | _both_faces(hidden)
    is_mismatched = visible.shadow != visible.indirect or refracts_paths
    row["crossing"] = ATTENUATES * attenuates | MISMATCHED * is_mismatched
    if flags & THIN_TRANSPARENT:  # A path that only looks for emission still passes through.
        row["sort_keys"][1] = row["sort_keys"][0]


def is_same_on_both_faces(mask: int) -> bool:
    return mask == _both_faces(mask & ALL_RAYS)
