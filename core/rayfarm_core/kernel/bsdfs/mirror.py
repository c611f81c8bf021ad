"""Perfect reflection, times a color."""

from typing import Any

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from .interaction import SurfaceInteraction
from .interface import (
    BSDFProperties,
    BSDFSample,
    BSDFType,
    parameter_reader,
    reflect_z,
    specular_sample,
)

PARAMETERS = np.dtype([("color", VEC3)])
_read = parameter_reader(PARAMETERS)


def properties(mirror: Any) -> BSDFProperties:
    return BSDFProperties(non_specular=False, specular_probability=1, roughness=0)


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    return _read(surface.data).color


@inline
def sample(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    return specular_sample(reflect_z(surface.wo), albedo(scene, surface))


BSDF = BSDFType(PARAMETERS, "color", properties, None, sample, albedo)
