"""The GGX lobe that the principled material's metal, dielectric and transmission share."""

from typing import Any, NamedTuple

from ...backend.jit import inline
from ...backend.lanes import Floats, Ints, Mask, Vec3
from ...backend.memory import Ptr
from ...backend.simd import any_true, broadcast, sqrt, where
from ...math.vec import broadcast3, dot, lerp, max_component, mean, reflect
from ..anisotropy import (
    Anisotropy,
    anisotropic_albedo,
    anisotropic_pdf_and_g1,
    anisotropy_at,
    isotropic,
    sample_anisotropic_vndf,
)
from ..energy_tables import MIN_ALPHA, lookup_energy, read_energy_tables
from ..interaction import SurfaceInteraction
from ..microfacet import (
    cos_refracted,
    half_vector,
    is_index_matched,
    refract,
    sample_vndf,
    schlick_weight,
    smith_g1,
    vndf_reflection_pdf,
)
from ..thin_film import ThinFilm, film_reflectances, no_film
from .parameters import read_common, read_optional


class Tables(NamedTuple):
    ggx: Ints
    coating: Ints
    loss: Ints
    anisotropic: Ints


class Material(NamedTuple):
    """The parameters at a hit, and what follows from them for every direction."""

    p: Any
    tables: Tables
    ggx: Anisotropy
    roughness: Floats  # Of the isotropic lobe that is most like it.
    film: ThinFilm
    f0: Vec3  # Of the dielectric.
    f90: Floats
    eta: Floats  # The far index over the near one; 1 if nothing is bent.
    clear: Floats  # The share of the base that is glass.
    is_solid: Mask  # That share is above 0, and bounds a solid.
    is_inside: Mask  # Of that solid.
    is_straight: Mask  # Its transmission is a delta lobe, with wi == -wo.


class Fresnel(NamedTuple):
    """What a microfacet does with light. The colors include their parts' shares of the base."""

    opaque: Vec3  # Reflected by the metal and by the opaque dielectric.
    clear: Vec3  # Reflected by the glass.
    transmitted: Vec3  # Before its tint.
    cos_theta_t: Floats


@inline
def f0_and_f90(ior: Floats) -> tuple[Floats, Floats]:
    sqrt_f0 = (ior - 1) / (ior + 1)
    return sqrt_f0 * sqrt_f0, min(50 * sqrt_f0 * sqrt_f0, 1)  # An index of 1 reflects nothing.


@inline
def material_at(scene: Ptr, surface: SurfaceInteraction) -> Material:
    p, ior = read_common(surface.data), surface.shader.ior
    is_thin, clear = p.thin_walled > 0, (1 - p.metallic) * p.transmission
    is_solid = ~is_thin & (clear > 0)
    f0, f90 = f0_and_f90(where(is_thin, p.ior, ior))
    roughness, film = p.roughness, no_film()
    ggx = isotropic(max(roughness * roughness, MIN_ALPHA))
    if scene.has_optional_lobes:
        more = read_optional(surface.data)
        weight = where(more.iridescence_thickness > 0, more.iridescence, 0)
        film = ThinFilm(weight, more.iridescence_ior, more.iridescence_thickness)
        is_anisotropic = (more.anisotropy > 0) & ~is_solid  # The table of losses is isotropic.
        if any_true(is_anisotropic):
            turn, texel = more.anisotropy_rotation, more.anisotropy_direction
            brushed = anisotropy_at(surface, ggx.alpha_y, more.anisotropy, turn, texel)
            ggx = where(is_anisotropic, brushed, ggx)
            roughness = where(is_anisotropic, sqrt(0.5 * (ggx.alpha_x + ggx.alpha_y)), roughness)
    is_smooth = (p.roughness * p.roughness < MIN_ALPHA) & (ggx.amount == 0)
    ggx_table, coating_table, loss_table, anisotropic_table = read_energy_tables(surface.data)
    return Material(
        p=p,
        tables=Tables(ggx_table, coating_table, loss_table, anisotropic_table),
        ggx=ggx,
        roughness=roughness,
        film=film,
        f0=min(p.specular_color * f0, 1) * p.specular,
        f90=f90 * p.specular,
        eta=where(is_index_matched(ior), 1.0, where(surface.cos_ng > 0, ior, 1 / ior)),
        clear=clear,
        is_solid=is_solid,
        is_inside=is_solid & (surface.cos_ng <= 0),
        is_straight=where(is_thin, is_smooth, is_index_matched(ior)) & (clear > 0),
    )


@inline
def transmission_color(material: Material) -> Vec3:
    """Light crosses a solid's surface twice, so each crossing takes the root of the color."""
    return where(material.is_solid, sqrt(material.p.base_color), material.p.base_color)


@inline
def split_sum(scene: Ptr, material: Material, w: Vec3) -> tuple[Any, Any]:
    """Return the scale and the bias of the lobe's albedo toward `w`, and their averages."""
    result = lookup_energy(scene, material.tables.ggx, abs(w.z), material.roughness)
    if scene.has_optional_lobes and any_true(material.ggx.amount > 0):
        brushed = anisotropic_albedo(scene, material.tables.anisotropic, material.ggx, w)
        result = where(material.ggx.amount > 0, brushed, result)
    return result


@inline
def dielectric_albedo(material: Material, scale_and_bias: Any) -> Floats:
    return max_component(material.f0) * scale_and_bias[0] + material.f90 * scale_and_bias[1]


@inline
def reflectances(scene: Ptr, material: Material, cosine: Floats) -> tuple[Vec3, Vec3, Vec3]:
    """Return what the dielectric reflects and what it lets in, and what the metal reflects.

    A tinted dielectric lets in what its brightest channel leaves, as in glTF. A film absorbs
    nothing, so it lets in all that it does not reflect.
    """
    f0, color, film = material.f0, material.p.base_color, material.film
    weight = schlick_weight(cosine)
    dielectric, metal = f0 + (material.f90 - f0) * weight, color + (1 - color) * weight
    result = dielectric, broadcast3(1 - max_component(dielectric)), metal
    if scene.has_optional_lobes and any_true(film.weight > 0):
        on_dielectric, on_metal = film_reflectances(film, cosine, f0, color)
        filmed = (
            lerp(dielectric, on_dielectric, film.weight),
            lerp(result[1], 1 - on_dielectric, film.weight),
            lerp(metal, on_metal, film.weight),
        )
        result = where(film.weight > 0, filmed, result)
    return result


@inline
def fresnel_at(scene: Ptr, material: Material, cosine: Floats) -> Fresnel:
    p, is_clear = material.p, material.clear > 0
    dielectric, entering, metal = reflectances(scene, material, cosine)
    opaque = metal * p.metallic + dielectric * ((1 - p.metallic) * (1 - p.transmission))
    if not any_true(is_clear):
        return Fresnel(opaque, broadcast3(0.0), broadcast3(0.0), broadcast(1.0))
    cos_theta_t, is_denser = cos_refracted(cosine, material.eta), material.eta < 1
    if any_true(is_denser):  # Schlick's formula takes the angle on the side of the lower index.
        outer = reflectances(scene, material, cos_theta_t)
        dielectric, entering = where(is_denser, (outer[0], outer[1]), (dielectric, entering))
    clear, transmitted = where(cos_theta_t > 0, (dielectric, entering), (1.0, 0.0))
    return Fresnel(opaque, clear * material.clear, transmitted * material.clear, cos_theta_t)


@inline
def transmission_probability(material: Material, fresnel: Fresnel, escaping: Floats) -> Floats:
    """`escaping` is the share of transmitted light that the coating does not turn back."""
    total = max(mean(fresnel.opaque + fresnel.clear + fresnel.transmitted), 1e-20)
    return where(material.is_straight, 0.0, mean(fresnel.transmitted) * escaping / total)


@inline
def microfacet_between(scene: Ptr, material: Material, wo: Vec3, wi: Vec3) -> Any:
    """Return the cosine at the microfacet, the pdf of `wi` on its side, and its masking.

    The last two are 0 if no microfacet joins the directions. A thin wall transmits the mirror
    image of its reflection.
    """
    ggx, refracts = material.ggx, (wi.z < 0) & material.is_solid
    folded = Vec3(wi.x, wi.y, where(refracts, wi.z, abs(wi.z)))
    wh, jacobian, valid = half_vector(wo, folded, where(refracts, material.eta, 1))
    terms = vndf_reflection_pdf(ggx.alpha_y, wo, wh) * jacobian, smith_g1(ggx.alpha_y, wi)
    if scene.has_optional_lobes and any_true(ggx.amount > 0):
        terms = where(ggx.amount > 0, anisotropic_pdf_and_g1(ggx, wo, wi, wh), terms)
    valid &= ~(material.is_straight & (wi.z < 0))
    return where(valid, (dot(wo, wh), terms[0], terms[1]), (1.0, 0.0, 0.0))


@inline
def sample_specular(
    scene: Ptr, material: Material, wo: Vec3, escaping: Floats, numbers: Any
) -> tuple[Vec3, Mask]:
    """Return a direction, and whether it lies on the side that it was meant for."""
    (u, v, u_side), ggx = numbers, material.ggx
    wh = sample_vndf(ggx.alpha_y, wo, u, v)
    if scene.has_optional_lobes and any_true(ggx.amount > 0):
        wh = where(ggx.amount > 0, sample_anisotropic_vndf(ggx, wo, u, v), wh)
    wi = reflect(wo, wh)
    if not any_true(material.clear > 0):
        return wi, wi.z > 0
    fresnel = fresnel_at(scene, material, dot(wo, wh))
    is_transmission = u_side < transmission_probability(material, fresnel, escaping)
    wt = where(material.is_solid, refract(wo, wh, material.eta), Vec3(wi.x, wi.y, -wi.z))
    return where(is_transmission, wt, wi), where(is_transmission, -wt.z, wi.z) > 0
