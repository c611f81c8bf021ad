"""Lambert's matte surface."""

from typing import Any

import numpy as np

from ..compiler.jit import inline
from ..math.lanes import Floats, Vec3
from ..math.memory import VEC3, Ptr
from ..sampling.warps import INVERSE_PI, cosine_hemisphere
from ..surfaces.surface import Surface
from .interface import Kind, Response, Scatter, Traits, parameter_reader

PARAMETERS = np.dtype([("color", VEC3)])
_read = parameter_reader(PARAMETERS)


def traits(diffuse: Any) -> Traits:
    return Traits(smooth=diffuse["color"].any(), matte=diffuse["color"].any())


@inline
def albedo(scene: Ptr, surface: Surface) -> Vec3:
    return _read(surface.found).color


@inline
def evaluate(scene: Ptr, surface: Surface, wi: Vec3) -> Response:
    pdf = max(wi.z, 0) * INVERSE_PI
    value = albedo(scene, surface) * pdf
    return Response(value, value, pdf)


@inline
def sample(scene: Ptr, surface: Surface, u: Floats, v: Floats, lobe: Floats) -> Scatter:
    """Draw by the cosine, which reduces f * cos / pdf to the colour."""
    wi, color = cosine_hemisphere(u, v), albedo(scene, surface)
    return Scatter(wi, color, color, wi.z * INVERSE_PI)


KIND = Kind(PARAMETERS, traits, evaluate, sample, albedo)
