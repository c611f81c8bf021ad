"""Lambertian reflection."""

from typing import Any

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.memory import VEC3, Ptr
from ..sampling.warps import INV_PI, sample_cosine_hemisphere
from .interaction import SurfaceInteraction
from .interface import BSDFEval, BSDFProperties, BSDFSample, BSDFType, parameter_reader

PARAMETERS = np.dtype([("color", VEC3)])
_read = parameter_reader(PARAMETERS)


def properties(diffuse: Any) -> BSDFProperties:
    return BSDFProperties(non_specular=diffuse["color"].any(), diffuse=diffuse["color"].any())


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    return _read(surface.data).color


@inline
def evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    pdf = max(wi.z, 0) * INV_PI
    value = albedo(scene, surface) * pdf
    return BSDFEval(value, value, pdf)


@inline
def sample(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    """Sample by the cosine, which reduces f * cos / pdf to the color."""
    wi, color = sample_cosine_hemisphere(u, v), albedo(scene, surface)
    return BSDFSample(wi, color, color, wi.z * INV_PI)


BSDF = BSDFType(PARAMETERS, "color", properties, evaluate, sample, albedo)
