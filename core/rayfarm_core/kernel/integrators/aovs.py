"""The values of the AOVs. A film takes from these records the fields that it has, by name."""

from typing import Any

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import broadcast, where
from ..backend.structs import lanes_struct, replace
from ..bsdfs import bsdf_albedo
from ..bsdfs.interaction import SurfaceInteraction, has_flag
from ..math.vec import dot, mean
from ..shapes.instance import object_of
from ..shapes.layout import MISS
from ..textures.shader import SHADOW_CATCHER

FIRST_HIT = np.dtype(  # Summed over a pixel's samples. All 0 for a path that hits nothing.
    [
        ("albedo", VEC3),
        ("normal", VEC3),
        ("coverage", "f4"),
        ("see_through", "f4"),
        (
            "catcher",
            [
                ("coverage", "f4"),
                ("lit", "f4"),  # The irradiance that reaches a shadow catcher,
                ("unshadowed", "f4"),  # the irradiance that would with no shadows,
                ("background", VEC3),  # and what the camera would see behind it.
            ],
        ),
    ]
)
_FirstHit, _Catcher = lanes_struct(FIRST_HIT), lanes_struct(FIRST_HIT["catcher"])

CENTER_HIT = np.dtype(  # From one ray through the pixel's center. All 0 if it hits nothing.
    [("depth", "f4"), ("distance", "f4"), ("object_id", "i4"), ("class_id", "i4")]
)
_CenterHit = lanes_struct(CENTER_HIT)


@inline
def first_hit_aovs(scene: Ptr, surface: SurfaceInteraction, background: Vec3) -> Any:
    is_catcher = has_flag(surface, SHADOW_CATCHER)
    albedo = min(bsdf_albedo(scene, surface) + surface.shader.emission, 1)
    caught, zero = where(is_catcher, 1.0, 0.0), broadcast(0.0)
    background = where(is_catcher, background, 0.0)
    return _FirstHit(
        albedo=where(is_catcher, 0.0, albedo),
        normal=where(is_catcher, 0.0, surface.frame[2]),
        coverage=1 - caught,
        see_through=zero,
        catcher=_Catcher(coverage=caught, lit=zero, unshadowed=zero, background=background),
    )


@inline
def volume_aovs(albedo: Vec3, coverage: Floats) -> Any:
    """A volume has no normal, so the normalized pass shows the surfaces behind it."""
    none = _Catcher(coverage=0.0, lit=0.0, unshadowed=0.0, background=0.0)
    return _FirstHit(albedo=albedo, normal=0.0, coverage=coverage, see_through=0.0, catcher=none)


@inline
def behind_volumes(aovs: Any, is_held_out: Mask, transmittance: Vec3) -> Any:
    """Volumes cover a shadow catcher or a holdout as they would the background."""
    aovs = where(~is_held_out, aovs, 0.0)
    clear = where(is_held_out, 1.0, aovs.catcher.coverage) * mean(transmittance)
    catcher = replace(aovs.catcher, "coverage", aovs.catcher.coverage * mean(transmittance))
    catcher = replace(catcher, "background", catcher.background * transmittance)
    return replace(replace(aovs, "catcher", catcher), "coverage", 1 - clear)


@inline
def center_hit_aovs(scene: Ptr, ray: Any, hit: Any) -> Any:
    owner, cosine = object_of(scene.geometry, hit), dot(ray.direction, scene.camera.forward)
    if scene.camera.panorama:  # It has no image plane, so its depth is the distance.
        cosine = broadcast(1.0)
    distance = hit.t + scene.camera.near / cosine
    values = _CenterHit(
        depth=distance * cosine * scene.unit_length,
        distance=distance * scene.unit_length,
        object_id=owner.object_id,
        class_id=owner.class_id,
    )
    return where((hit.instance != MISS) & (owner.is_shadow_catcher == 0), values, 0)
