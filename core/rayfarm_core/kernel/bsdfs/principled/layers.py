"""How the principled material shares the light from `wo` among its lobes, and samples them."""

from typing import NamedTuple

from ...backend.jit import inline
from ...backend.lanes import Floats, Vec3
from ...backend.memory import Ptr
from ...backend.simd import any_true, broadcast, sqrt, where
from ...backend.structs import replace
from ...math.vec import broadcast3, dot, lerp, max_component, mean
from ..energy_tables import NO_TABLE, lookup_energy
from ..interaction import SurfaceInteraction
from ..multiple_scattering import (
    MEAN_COSINE,
    MIN_MEAN_LOSS,
    Compensation,
    RoughSolid,
    conductor_tint,
    solid_compensation,
)
from .coating import Coating, coating_at, is_coated, passed_by, uncoated
from .parameters import read_optional, read_subsurface
from .remainder import coated_remainders, film_gain, mean_uncoated_remainder, uncoated_remainder
from .specular import (
    Material,
    dielectric_albedo,
    f0_and_f90,
    material_at,
    reflectances,
    transmission_color,
)

_MEAN_SCHLICK_WEIGHT = 1 / 21
# Light leaves a rough solid less obliquely than diffuse light, so its coating turns back less than
# its mean albedo. The share is fitted to the mean energy at an index of 1.5.
_RETURNED_SHARE = 0.8


class BroadLobes(NamedTuple):
    """The colors of two lobes on one side, each times its factor that depends on `wo`."""

    diffuse: Vec3
    multiple: Vec3  # The multiple scattering of metal above, and of a thin wall below.


class Glass(NamedTuple):
    """The lobes of the clear share, but for GGX."""

    solid: RoughSolid
    compensation: Compensation
    straight: Vec3  # The expected weight of the delta lobe, were there one.


class Probabilities(NamedTuple):
    straight: Floats
    coat: Floats  # This and the next are shares of what the straight lobe leaves.
    ggx: Floats
    below: Floats  # That a direction of the rest, which goes by the cosine, is a transmission.


class Layers(NamedTuple):
    """All that does not depend on `wi`."""

    material: Material
    coating: Coating  # Toward `wo`.
    escaping: Floats  # The share of the light from inside a solid that its coating lets out.
    above: BroadLobes
    below: BroadLobes
    glass: Glass
    probabilities: Probabilities
    entering: Vec3  # The share of the light that starts a subsurface walk,
    albedo: Floats  # and about the share that all the lobes scatter.


@inline
def _no_glass(material: Material) -> Glass:
    zero = broadcast(0.0)
    solid = RoughSolid(material.tables.loss, material.roughness, material.eta, zero, zero)
    return Glass(solid, Compensation(zero, zero), broadcast3(0.0))


@inline
def solid_toward(scene: Ptr, material: Material, solid: RoughSolid, cosine: Floats) -> RoughSolid:
    """A film changes the reflectance by a smaller factor at grazing angles, where it is high."""
    if scene.has_optional_lobes and any_true(material.film.weight > 0):
        f0, f90 = f0_and_f90(material.eta)
        scale, bias = lookup_energy(scene, material.tables.ggx, abs(cosine), material.roughness)[0]
        share = (f0 + f90 * _MEAN_SCHLICK_WEIGHT) / max(f0 + f90 * bias / (scale + bias), 1e-12)
        specular = lerp(material.p.specular, solid.specular, min(share, 1))
        is_outer = (material.eta > 1) ^ (cosine < 0)
        specular = where(is_outer & (material.film.weight > 0), specular, solid.specular)
        return replace(solid, "specular", specular)
    return solid


@inline
def _glass(scene: Ptr, material: Material, cosine: Floats, passed: Floats) -> Glass:
    solid, shares, _ = _no_glass(material)
    refracts = material.is_solid & ~material.is_straight & (material.tables.loss != NO_TABLE)
    if any_true(refracts):
        f0, f90 = f0_and_f90(material.eta)
        own = max_component(material.f0) + material.f90 * _MEAN_SCHLICK_WEIGHT
        if scene.has_optional_lobes and any_true(material.film.weight > 0):
            own -= mean(film_gain(scene, material, broadcast(MEAN_COSINE)))
        specular = own / max(f0 + f90 * _MEAN_SCHLICK_WEIGHT, 1e-12)
        solid = RoughSolid(solid.table, solid.roughness, solid.eta, specular, specular)
        toward = solid_toward(scene, material, solid, cosine)
        reflected, transmitted = solid_compensation(scene, toward, cosine)
        weight = material.clear * where(material.is_inside, 1.0, passed)
        shares = where(refracts, Compensation(reflected * weight, transmitted * weight), shares)
    entering = reflectances(scene, material, cosine)[1] * (material.clear * passed)
    return Glass(solid, shares, transmission_color(material) * entering)


@inline
def _diffuse_colors(scene: Ptr, surface: SurfaceInteraction, material: Material) -> Vec3:
    """Return the colors of the diffuse reflection and of the diffuse transmission."""
    p = material.p
    weight = (1 - p.metallic) * (1 - p.transmission)
    if scene.has_subsurface:
        weight *= 1 - read_subsurface(surface.data).subsurface
    if scene.has_optional_lobes:
        more = read_optional(surface.data)
        # Less leaves a denser medium than enters it, as with refraction. The rest is reflected.
        share = more.diffuse_transmission * min(material.eta * material.eta, 1)
        below = more.diffuse_transmission_color * (weight * share)
        return p.base_color * (weight * (1 - share)), below
    return p.base_color * weight, broadcast3(0.0)


@inline
def _probabilities(
    ggx: Floats, coat: Floats, above: Floats, below: Floats, straight: Floats
) -> Probabilities:
    """The arguments are the albedos of the lobes."""
    broad = above + below
    straight /= max(straight + ggx + broad + coat, 1e-20)
    # Highlights are where the noise is, so square roots give a faint lobe more than its share.
    ggx, coat = sqrt(ggx), min(sqrt(coat), 0.7)
    ggx = (1 - coat) * ggx / max(ggx + 1.5 * sqrt(broad), 1e-20)
    return Probabilities(straight, coat, ggx, below / max(broad, 1e-20))


@inline
def coating_weight(material: Material) -> Floats:
    """A solid's glass is coated on its outside only."""
    return where(material.is_inside, 1 - material.clear, 1)


@inline
def layers_at(scene: Ptr, surface: SurfaceInteraction) -> Layers:
    material, wo = material_at(scene, surface), surface.wo
    p, clear = material.p, material.clear
    left, albedo, mean_albedo = uncoated_remainder(scene, material, wo)
    mean_left = mean_uncoated_remainder(scene, material, mean_albedo)
    metal = conductor_tint(p.base_color, mean_albedo[0] + mean_albedo[1]) * p.metallic

    coating, escaping, sheen = uncoated(), broadcast(1.0), broadcast(0.0)
    if any_true(is_coated(p)):
        coatings = coating_at(scene, material, wo.z, dot(wo, surface.coat_normal))
        coated = coated_remainders(scene, material, wo.z, coatings, (left, mean_left))
        coating, (left, mean_left) = coatings[0], where(is_coated(p), coated, (left, mean_left))
        sheen = max(coating.sheen, 0.2 * max_component(p.sheen_color)) * coating_weight(material)
        escaping = where(material.is_inside, passed_by(coatings[1]), 1)
        # What the coating turns back into a solid is reflected, and so scatters many times too.
        metal += _RETURNED_SHARE * clear * (1 - escaping) * min(material.eta * material.eta, 1)

    diffuse_above, diffuse_below = _diffuse_colors(scene, surface, material)
    diffuse, thin = left.dielectric / max(mean_left.dielectric, 1e-3), broadcast3(0.0)
    multiple = left.white / max(mean_left.white, MIN_MEAN_LOSS)
    specular, glass = dielectric_albedo(material, albedo), _no_glass(material)
    ggx = p.metallic * (mean(p.base_color) * albedo[0] + albedo[1]) + (1 - p.metallic) * specular
    if scene.has_optional_lobes:  # A film may reflect much more than its base.
        ggx += 0.1 * material.film.weight
    above = mean(diffuse_above * left.dielectric + metal * left.white) + sheen
    below, straight = mean(diffuse_below * left.dielectric), broadcast(0.0)
    if any_true(clear > 0):
        glass = _glass(scene, material, wo.z, passed_by(coating))
        thin = where(material.is_solid | material.is_straight, 0.0, p.base_color * clear)
        above += glass.compensation.reflected
        below += glass.compensation.transmitted + mean(thin) * left.white
        ggx += clear * where(material.is_straight, 1 - escaping, 1 - specular)
        straight = where(material.is_straight, mean(glass.straight), 0)
    coat, entering = coating.coat * coating_weight(material), broadcast3(0.0)
    if scene.has_subsurface:
        share = (1 - p.metallic) * (1 - p.transmission) * read_subsurface(surface.data).subsurface
        entering = left.dielectric * share
    return Layers(
        material=material,
        coating=coating,
        escaping=escaping,
        above=BroadLobes(diffuse_above * diffuse, metal * multiple),
        below=BroadLobes(diffuse_below * diffuse, thin * multiple),
        glass=glass,
        probabilities=_probabilities(ggx, coat, above, below, straight),
        entering=entering,
        albedo=ggx + coat + above + below + straight,
    )
