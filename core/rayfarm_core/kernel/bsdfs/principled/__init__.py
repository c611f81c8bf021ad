"""glTF's metallic-roughness material, with its extensions.

From the top: the coat and the sheen (`coating`), one GGX lobe that metal, dielectric and
transmission share (`specular`), and broad lobes that take up all the light that those leave
(`remainder`): the diffuse base, and multiple scattering. Every lobe is reciprocal.
"""

from typing import Any, NamedTuple

from ...backend.jit import inline, noinline
from ...backend.lanes import Floats, Vec3
from ...backend.memory import Ptr
from ...backend.simd import any_true, broadcast, clamp, sqrt, where
from ...math.vec import broadcast3, dot, mean
from ...sampling.warps import INV_PI, sample_cosine_hemisphere
from ..interaction import SurfaceInteraction
from ..interface import BSDFEval, BSDFSample, BSDFType, specular_sample, to_sample
from ..multiple_scattering import solid_lobe
from .coating import (
    blocked_light,
    coating_at,
    evaluate_coating,
    greater_of,
    is_coated,
    passed_by,
    sample_coat,
)
from .layers import Layers, coating_weight, layers_at, solid_toward
from .parameters import PARAMETERS, properties, read_common, read_subsurface
from .remainder import Remainder, uncoated_remainder, under_coating
from .specular import (
    Fresnel,
    fresnel_at,
    microfacet_between,
    sample_specular,
    transmission_color,
    transmission_probability,
)


@inline
def _apply_coating(
    scene: Ptr,
    layers: Layers,
    surface: SurfaceInteraction,
    wi: Vec3,
    fresnel: Fresnel,
    left: Remainder,
) -> Any:
    """Return five things that the coating decides for `wi`.

    They are the color of the GGX lobe, the remainder, the share of a solid's multiple scattering
    that passes, and the two results of `evaluate_coating`.
    """
    material, cosine, is_inside = layers.material, abs(wi.z), layers.material.is_inside
    coatings = coating_at(scene, material, cosine, abs(dot(wi, surface.coat_normal)))
    greater, passed = greater_of(layers.coating, coatings[0]), passed_by(coatings[0])
    blocked = blocked_light(scene, material, cosine, coatings)[0]
    both = passed_by(greater)
    reflected = (fresnel.opaque + fresnel.clear) * both
    if any_true(is_inside):  # The coating sends back what it does not let out.
        outward = fresnel.cos_theta_t
        returned = 1 - passed_by(coating_at(scene, material, outward, outward)[0])
        inner = fresnel.opaque * both + fresnel.clear + fresnel.transmitted * returned
        reflected = where(is_inside, inner, reflected)
    outer = where(is_inside, passed, passed_by(layers.coating))
    transmitted = fresnel.transmitted * where(material.is_solid, outer, both)
    relative = both / max(passed_by(layers.coating), 1e-6)  # The lobe is dimmed for `wo` already.
    value, pdf = evaluate_coating(material.p, surface, wi, greater)
    return (
        where(wi.z < 0, transmitted, reflected),
        under_coating(left, (passed, passed), blocked),
        where(is_inside ^ (wi.z < 0), 1.0, where(is_inside, passed, relative)),
        value * coating_weight(material),
        pdf,
    )


@inline
def _evaluate_layers(scene: Ptr, layers: Layers, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    material, chances, is_below = layers.material, layers.probabilities, wi.z < 0
    cosine, ggx_pdf, masking = microfacet_between(scene, material, surface.wo, wi)
    fresnel = fresnel_at(scene, material, cosine)
    left = uncoated_remainder(scene, material, wi)[0]
    color = where(is_below, fresnel.transmitted, fresnel.opaque + fresnel.clear)
    parts = color, left, broadcast(1.0), broadcast3(0.0), broadcast(0.0)
    if any_true(is_coated(material.p)):
        coated = _apply_coating(scene, layers, surface, wi, fresnel, left)
        parts = where(is_coated(material.p), coated, parts)
    color, left, passed, coating, coat_pdf = parts

    lobes, cosine_pdf = where(is_below, layers.below, layers.above), abs(wi.z) * INV_PI
    broad = (lobes.diffuse * left.dielectric + lobes.multiple * left.white) * cosine_pdf
    value, crossing = broad + coating, broadcast(0.0)
    if any_true(material.clear > 0):
        tint, shares = transmission_color(material), layers.glass.compensation
        color = where(is_below, color * tint, color)
        crossing = transmission_probability(material, fresnel, layers.escaping)
        is_compensated = shares.reflected + shares.transmitted > 0
        if any_true(is_compensated):
            solid = solid_toward(scene, material, layers.glass.solid, wi.z)
            lobe = solid_lobe(scene, solid, shares, wi.z) * passed * cosine_pdf
            value = where(is_compensated, value + tint * lobe, value)
    value += color * (ggx_pdf * masking)

    broad_pdf = where(is_below, chances.below, 1 - chances.below) * cosine_pdf
    pdf = chances.ggx * ggx_pdf * where(is_below, crossing, 1 - crossing) + chances.coat * coat_pdf
    pdf += max(1 - chances.ggx - chances.coat, 0) * broad_pdf
    return BSDFEval(value, where(is_below, 0.0, broad), pdf * (1 - chances.straight))


@inline
def albedo(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    return read_common(surface.data).base_color


@noinline
def evaluate(scene: Ptr, surface: SurfaceInteraction, wi: Vec3) -> BSDFEval:
    return _evaluate_layers(scene, layers_at(scene, surface), surface, wi)


@noinline
def sample(
    scene: Ptr, surface: SurfaceInteraction, u: Floats, v: Floats, u_lobe: Floats
) -> BSDFSample:
    layers, wo = layers_at(scene, surface), surface.wo
    material, chances = layers.material, layers.probabilities
    is_straight = u_lobe < chances.straight
    u_lobe = (u_lobe - chances.straight) / (1 - chances.straight)
    numbers = u, v, clamp(u_lobe / chances.ggx, 0, 1)
    wi, valid = sample_specular(scene, material, wo, layers.escaping, numbers)
    by_cosine = u_lobe >= chances.ggx
    x, y, z = sample_cosine_hemisphere(u, v)
    z = where(u_lobe < chances.ggx + chances.below * (1 - chances.ggx - chances.coat), -z, z)
    wi, valid = where(by_cosine, Vec3(x, y, z), wi), valid | by_cosine
    is_coat = (u_lobe >= 1 - chances.coat) & (chances.coat > 0)
    if any_true(is_coat):
        wi, valid = where(is_coat, sample_coat(material.p, surface, u, v), (wi, valid))
    result = to_sample(wi, _evaluate_layers(scene, layers, surface, wi), valid)
    if any_true(is_straight):
        straight = specular_sample(-wo, layers.glass.straight / chances.straight)
        return where(is_straight, straight, result)
    return result


@noinline
def transparency(scene: Ptr, surface: SurfaceInteraction) -> Vec3:
    layers = layers_at(scene, surface)
    material = layers.material
    is_crossed = where(material.is_solid, material.p.transparent_shadows > 0, material.is_straight)
    return where(is_crossed, layers.glass.straight, 0.0)


@noinline
def specular_probability(scene: Ptr, surface: SurfaceInteraction) -> Floats:
    return layers_at(scene, surface).probabilities.straight


class SubsurfaceLobe(NamedTuple):
    weight: Vec3
    probability: Floats  # With which a path should take it, in place of the BSDF.
    color: Vec3
    radius: Vec3


@noinline
def subsurface_lobe(scene: Ptr, surface: SurfaceInteraction) -> SubsurfaceLobe:
    layers = layers_at(scene, surface)
    color, radius = layers.material.p.base_color, read_subsurface(surface.data).subsurface_radius
    # As among the BSDF's own lobes, square roots give a faint highlight more than its share.
    own = 1.5 * sqrt(mean(layers.entering * max(color, 0.05)))
    probability = own / max(own + sqrt(layers.albedo), 1e-20)
    return SubsurfaceLobe(layers.entering, probability, color, radius)


BSDF = BSDFType(
    PARAMETERS,
    "base_color",
    properties,
    evaluate,
    sample,
    albedo,
    unbounded=("specular_color", "anisotropy_rotation", "iridescence_thickness"),
    transparency=transparency,
    specular_probability=specular_probability,
    directions=("anisotropy_direction",),
)
