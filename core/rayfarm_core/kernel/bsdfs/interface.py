"""What every BSDF provides.

BSDFs work in the shading frame: the normal is +z, and `wo` is above the surface. Values are in
lanes, each with a material of its own. Lanes of other types hold arbitrary numbers, which must
never be used as an index unclamped. Refraction conserves power here: the factor 1 / eta ** 2 that
radiance picks up is left to the integrators that carry radiance.

A solid takes its index from `surface.shader.ior`, which the integrator may change at each hit: for
what lies outside the solid, and for dispersion. An index of about 1 lets light straight through.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.simd import broadcast, where
from ..backend.structs import field_gather
from ..math.vec import broadcast3
from ..textures.shader import HIT_DATA


class BSDFEval(NamedTuple):
    """The BSDF for one pair of directions, without its delta lobes."""

    value: Vec3  # f * |cos|
    diffuse: Vec3  # The part of the value that is from a diffuse lobe.
    pdf: Floats  # Per solid angle, that `sample` draws the direction.


class BSDFSample(NamedTuple):
    wi: Vec3
    weight: Vec3  # f * |cos| / pdf. Where it is 0 the path ends.
    diffuse: Vec3  # The part of the weight that is from a diffuse lobe.
    pdf: Floats  # Per solid angle; 0 for a delta lobe.


class BSDFProperties(NamedTuple):
    """What the scene compiler needs to know of one material. See the flags in `textures.shader`."""

    non_specular: bool = True
    transmissive: bool = False
    diffuse: bool = False
    specular_probability: float = 0.0
    ior: float = 1.0
    absorption: Any = 0.0  # Of the interior, per unit length.
    is_solid: bool = False  # It is the boundary of a volume, and light may cross it.
    priority: int = 0  # Where solids overlap, the higher one fills the space.
    dispersion: float = 0.0  # Of a solid: 20 / Abbe number.
    transparent_shadows: bool = False  # It is a solid that shadow rays cross.
    is_thin_transparent: bool = False  # It is a sheet that may have a delta lobe with wi == -wo.
    has_subsurface: bool = False
    roughness: float = 1.0  # The greatest of the lobes that could cast a caustic.
    has_varying_roughness: bool = False
    has_diffuse_base: bool = False  # Beside those lobes.
    is_mostly_diffuse: bool = False
    needs_tangent: bool = False  # It reads `surface.tangent` or `surface.bitangent`.
    has_optional_lobes: bool = False  # It needs code that stands behind that flag of the scene.
    energy_tables: tuple[str | None, ...] = ()  # Names in `compile.albedo.INTEGRATORS`.


class BSDFType(NamedTuple):
    parameters: np.dtype[Any]  # Float32s, named as in the scene format.
    color: str | None  # The parameter that vertex colors multiply.
    # In Python, from a mapping of the material's fields. A texture is replaced by its scale, and
    # "textured" has the names of those fields.
    properties: Callable[[Any], BSDFProperties]
    evaluate: Callable[..., BSDFEval] | None  # (scene, surface, wi); None if all lobes are delta.
    sample: Callable[..., BSDFSample]  # (scene, surface, u, v, u_lobe)
    albedo: Callable[..., Vec3]  # (scene, surface): the color for AOVs and for roulette.
    unbounded: tuple[str, ...] = ()  # The parameters that a texture may take above 1.
    transparency: Callable[..., Vec3] | None = None  # (scene, surface): see `bsdf_transparency`.
    # (scene, surface), where it varies from hit to hit: see `bsdf_specular_probability`.
    specular_probability: Callable[..., Floats] | None = None
    # The parameters that are None, or an image of directions in tangent space, like a normal map.
    directions: tuple[str, ...] = ()


def parameter_reader(parameters: np.dtype[Any], offset: int = 0) -> Callable[..., Any]:
    """Make `read(surface.data)`, which reads into lanes the parameters from `offset` bytes on."""
    # A load takes four words.
    unused = [(f"unused{word}", "f4") for word in range(-parameters.itemsize // 4 % 4)]
    fields = [(name, parameters[name]) for name in parameters.names or ()]
    return field_gather(HIT_DATA, "parameters", np.dtype(fields + unused), offset)


@inline
def masked(mask: Mask, result: BSDFEval) -> BSDFEval:
    return where(mask, result, (0.0, 0.0, 0.0))


@inline
def to_sample(wi: Vec3, result: BSDFEval, valid: Mask) -> BSDFSample:
    """Make the sample of a direction that was drawn with `result.pdf`."""
    valid &= result.pdf > 0
    scale = 1 / result.pdf
    weight, diffuse = where(valid, (result.value * scale, result.diffuse * scale), (0.0, 0.0))
    return BSDFSample(wi=wi, weight=weight, diffuse=diffuse, pdf=result.pdf)


@inline
def specular_sample(wi: Vec3, weight: Vec3) -> BSDFSample:
    return BSDFSample(wi=wi, weight=weight, diffuse=broadcast3(0.0), pdf=broadcast(0.0))


@inline
def reflect_z(wo: Vec3) -> Vec3:
    return Vec3(-wo.x, -wo.y, wo.z)
