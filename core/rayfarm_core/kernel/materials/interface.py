"""What every material provides.

Materials work in the local frame: the shading normal is +z, and `wo`, the way back along the path,
is above it. Values are in lanes, each with a material of its own; lanes of other kinds hold
nonsense, which must never be used as an index unclamped. Refraction conserves power here: the
factor 1 / eta ** 2 that radiance picks up is left to the integrators that carry radiance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline
from ..math.lanes import Floats, Mask, Vec3
from ..math.simd import spread, where
from ..math.vec import grey
from ..surfaces.looks import look_reader


class Response(NamedTuple):
    """How a material scatters toward one direction, leaving out perfectly specular lobes."""

    value: Vec3  # f * |cos|
    diffuse: Vec3  # The part of the value that is matte.
    pdf: Floats  # Per solid angle, that `sample` draws the direction.


class Scatter(NamedTuple):
    wi: Vec3
    weight: Vec3  # f * |cos| / pdf. Where it is 0 the path ends.
    diffuse: Vec3  # The part of the weight that is matte.
    pdf: Floats  # Per solid angle; 0 for perfectly specular scattering.


class Traits(NamedTuple):
    """What integrators need to know of one material without calling it."""

    smooth: bool = True  # See looks.SMOOTH.
    transmits: bool = False
    specular_chance: float = 0.0
    ior: float = 1.0
    matte: bool = False


class Kind(NamedTuple):
    parameters: np.dtype[Any]  # Named as in the scene format; at most 24 numbers.
    traits: Callable[[Any], Traits]  # In Python, from a record of the parameters.
    evaluate: Callable[..., Response]  # (scene, surface, wi)
    sample: Callable[..., Scatter]  # (scene, surface, u, v, lobe), the last three uniform.
    albedo: Callable[..., Vec3]  # (scene, surface): the surface's colour.


def parameter_reader(parameters: np.dtype[Any]) -> Callable[..., Any]:
    """Make a function that reads the parameters into lanes, given `surface.found`."""
    spare = [(f"spare{word}", "f4") for word in range(-parameters.itemsize // 4 % 4)]
    fields = [(name, parameters[name]) for name in parameters.names or ()]
    return look_reader("parameters", np.dtype(fields + spare))  # Four words are read as one.


@inline
def no_response(scene: Any, surface: Any, wi: Vec3) -> Response:
    return Response(grey(0.0), grey(0.0), spread(0.0))


@inline
def only_if(mask: Mask, response: Response) -> Response:
    return where(mask, response, (0.0, 0.0, 0.0))


@inline
def weighted(wi: Vec3, response: Response, valid: Mask) -> Scatter:
    """The result of having drawn `wi` with the response's density."""
    valid &= response.pdf > 0
    scale = 1 / response.pdf
    weight, diffuse = where(valid, (response.value * scale, response.diffuse * scale), (0.0, 0.0))
    return Scatter(wi, weight, diffuse, response.pdf)


@inline
def specular(wi: Vec3, weight: Vec3) -> Scatter:
    return Scatter(wi, weight, grey(0.0), spread(0.0))


@inline
def mirrored(wo: Vec3) -> Vec3:
    return Vec3(-wo.x, -wo.y, wo.z)
