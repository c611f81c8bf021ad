"""The light that the coating and the GGX lobe leave to the principled material's broad lobes.

A broad lobe is the remainder toward `wo` times that toward `wi`, over their average (Kelemen and
Szirmay-Kalos 2001). That is reciprocal, and takes up exactly the remainder.
"""

from typing import Any, NamedTuple

from ...backend.jit import inline, noinline
from ...backend.lanes import Floats, Vec3
from ...backend.memory import Ptr
from ...backend.simd import any_true, broadcast, clamp, where
from ...math.vec import broadcast3, f32, max_component
from ..energy_tables import GGX_COSINES, GGX_WEIGHTS, lookup_energy, slice_of
from ..microfacet import schlick_weight
from .coating import blocked_light, coating_at, passed_by
from .specular import Material, dielectric_albedo, reflectances, split_sum

# Cosines and weights that average over the cosine-weighted hemisphere: Gauss's rule in their root.
_QUADRATURE = tuple(
    (f32(root * root), f32(weight))
    for root, weight in [(0.3632646, 0.0659162), (0.6988113, 0.4183996), (0.9379241, 0.5156842)]
)


class Remainder(NamedTuple):
    dielectric: Vec3  # For the diffuse lobe.
    white: Floats  # Of microfacets that absorb nothing: for multiple scattering.


@inline
def _left_by(material: Material, scale_and_bias: Any) -> Remainder:
    dielectric = max(1 - dielectric_albedo(material, scale_and_bias), 0)
    return Remainder(broadcast3(dielectric), max(1 - scale_and_bias[0] - scale_and_bias[1], 0))


@noinline
def film_gain(scene: Ptr, material: Material, cosine: Floats) -> Vec3:
    """How much more light a microfacet lets in for having a film."""
    f0 = max_component(material.f0)
    bare = 1 - f0 - (material.f90 - f0) * schlick_weight(cosine)
    return where(material.film.weight > 0, reflectances(scene, material, cosine)[1] - bare, 0.0)


@noinline
def _mean_film_gain(scene: Ptr, material: Material, cosine: Floats) -> Vec3:
    """Average `film_gain` over the microfacets that reflect toward a direction, by two of them."""
    table, roughness = material.tables.ggx, material.roughness
    low, high = lookup_energy(scene, slice_of(scene, table, GGX_COSINES), cosine, roughness)[0]
    weights = lookup_energy(scene, slice_of(scene, table, GGX_WEIGHTS), cosine, roughness)[0]
    first = film_gain(scene, material, clamp(low, 0, 1)) * weights[0]
    return first + film_gain(scene, material, clamp(high, 0, 1)) * weights[1]


@inline
def _add_film(remainder: Remainder, gain: Vec3) -> Remainder:
    return Remainder(max(remainder.dielectric + gain, 0), remainder.white)


@inline
def uncoated_remainder(scene: Ptr, material: Material, w: Vec3) -> Any:
    """Return the remainder toward `w`, and the two results of `split_sum`."""
    albedo, mean_albedo = split_sum(scene, material, w)
    remainder = _left_by(material, albedo)
    if scene.has_optional_lobes and any_true(material.film.weight > 0):
        gain = _mean_film_gain(scene, material, abs(w.z)) * (1 - remainder.white)
        remainder = _add_film(remainder, gain)
    return remainder, albedo, mean_albedo


@inline
def mean_uncoated_remainder(scene: Ptr, material: Material, mean_albedo: Any) -> Remainder:
    remainder = _left_by(material, mean_albedo)
    if scene.has_optional_lobes and any_true(material.film.weight > 0):
        gain, total = broadcast3(0.0), broadcast(0.0)
        for node, weight in _QUADRATURE:
            cosine = broadcast(node)
            scale, bias = lookup_energy(scene, material.tables.ggx, cosine, material.roughness)[0]
            gain += _mean_film_gain(scene, material, cosine) * ((scale + bias) * weight)
            total += (scale + bias) * weight
        remainder = _add_film(remainder, gain * ((1 - remainder.white) / total))
    return remainder


@inline
def under_coating(remainder: Remainder, passed: Any, blocked: Any) -> Remainder:
    """Each argument has a value for the dielectric, and one for white microfacets."""
    dielectric = remainder.dielectric * passed[0] + blocked[0]
    return Remainder(dielectric, remainder.white * passed[1] + blocked[1])


@noinline
def _integrate_coated(scene: Ptr, material: Material, uncoated: Remainder) -> Remainder:
    """Put the average remainder under the coating, by quadrature halfway between the axes."""
    (x, y), zero = material.ggx.axis, broadcast(0.0)
    total = passed = blocked = Vec3(zero, zero, zero)  # For the dielectric, for white, and unused.
    for node, weight in _QUADRATURE:
        cosine = broadcast(node)
        left = _left_by(material, split_sum(scene, material, Vec3(x - y, x + y, cosine))[0])
        coatings = coating_at(scene, material, cosine, cosine)
        share = max(Vec3(left.dielectric.x, left.white, zero), 1e-6) * weight
        total, passed = total + share, passed + share * passed_by(coatings[0])
        dielectric, white = blocked_light(scene, material, cosine, coatings)[0]
        blocked = blocked + Vec3(dielectric, white, zero) * weight
    return under_coating(uncoated, passed / total, blocked)


@inline
def coated_remainders(
    scene: Ptr, material: Material, cosine: Floats, coatings: Any, uncoated: Any
) -> tuple[Remainder, Remainder]:
    """Put the remainder toward a direction, and its average, under the coating."""
    blocked, taken = blocked_light(scene, material, cosine, coatings)
    p, passed = material.p, passed_by(coatings[0])
    average = Remainder(uncoated[1].dielectric - taken[0], uncoated[1].white - taken[1])
    has_no_table = p.clearcoat * max_component(p.sheen_color) > 0
    has_no_table |= (material.ggx.amount > 0) | (material.film.weight > 0)
    if any_true(has_no_table):
        average = where(has_no_table, _integrate_coated(scene, material, uncoated[1]), average)
    return under_coating(uncoated[0], (passed, passed), blocked), average
