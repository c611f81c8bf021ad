"""Perfect reflection, times a colour."""

import numpy as np

from ..compiler.jit import inline
from ..math.lanes import Floats, Vec3
from ..math.memory import VEC3, Ptr
from ..surfaces.surface import Surface
from .interface import Kind, Scatter, Traits, mirrored, no_response, parameter_reader, specular

PARAMETERS = np.dtype([("color", VEC3)])
_read = parameter_reader(PARAMETERS)


@inline
def albedo(scene: Ptr, surface: Surface) -> Vec3:
    return _read(surface.found).color


@inline
def sample(scene: Ptr, surface: Surface, u: Floats, v: Floats, lobe: Floats) -> Scatter:
    return specular(mirrored(surface.wo), albedo(scene, surface))


KIND = Kind(PARAMETERS, lambda _: Traits(False, specular_chance=1), no_response, sample, albedo)
