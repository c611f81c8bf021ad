"""glTF's metallic-roughness material, with transmission, sheen and a clear coat.

From the top: the coat, the sheen, one GGX lobe that metal and dielectric share, and the matte base.
Each layer passes on what it does not reflect, by the tables in `albedos`, in a form that is the
same in both directions. Rough metal gets back what single scattering loses (Kulla and Conty 2017).
"""

from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline, outline
from ..math.functions import exp, log
from ..math.lanes import Floats, Mask, Vec3
from ..math.memory import VEC3, Ptr
from ..math.simd import any_true, clamp, spread, sqrt, where
from ..math.vec import (
    ONE,
    combine,
    dot,
    frame_around,
    grey,
    largest,
    mean,
    normalize,
    reflect,
    to_local,
)
from ..sampling.warps import INVERSE_PI, cosine_hemisphere
from ..surfaces.surface import Surface
from .albedos import GGX_TABLE, LEAST_ALPHA, LEAST_SHEEN_ALPHA, SHEEN_TABLE, read_albedo
from .frosting import Frost, frost_of, frost_toward
from .interface import Kind, Response, Scatter, Traits, only_if, parameter_reader, weighted
from .microfacets import (
    UNBENDING_WITHIN,
    half_vector,
    reflection_pdf,
    refract,
    refracted_cosine,
    unmasked,
    visible_normal,
)

PARAMETERS = np.dtype(
    [
        ("base_color", VEC3),
        *((name, "f4") for name in ("metallic", "roughness", "ior", "specular", "transmission")),
        ("specular_color", VEC3),
        ("sheen_color", VEC3),
        *((name, "f4") for name in ("clearcoat", "thin_walled")),
        *((name, "f4") for name in ("clearcoat_roughness", "sheen_roughness")),
    ]
)
COAT_F0 = 0.04
_read = parameter_reader(PARAMETERS)


class Layers(NamedTuple):
    """All that does not depend on `wi`."""

    p: Any  # The PARAMETERS.
    alpha: Floats
    eta: Floats  # 1 for a thin wall.
    f0: Vec3  # Of the dielectric.
    f90: Floats
    matte: Vec3  # The matte lobes' colours, each with what the GGX lobe leaves it from `wo`.
    rescattered: Vec3
    frost: Frost
    sheen_albedo: Floats
    coat_albedo: Floats
    coat_chance: Floats
    ggx_chance: Floats
    below_share: Floats  # Of the directions that are drawn by their cosine.


def traits(p: Any) -> Traits:
    bends = not p["thin_walled"] and abs(p["ior"] - ONE) > UNBENDING_WITHIN
    return Traits(transmits=p["transmission"] > 0, ior=p["ior"] if bends else 1, matte=True)


@inline
def _grazing(cosine: Floats) -> Floats:
    """Schlick's weight."""
    x = max(1 - cosine, 0)
    return x * x * x * x * x


@inline
def _coat_albedo(scene: Ptr, p: Any, cosine: Floats) -> Floats:
    (head_on, grazing), _ = read_albedo(scene.albedos + GGX_TABLE, cosine, p.clearcoat_roughness)
    return p.clearcoat * (COAT_F0 * head_on + grazing)


@inline
def _sheen_albedo(scene: Ptr, p: Any, cosine: Floats) -> Floats:
    albedo = read_albedo(scene.albedos + SHEEN_TABLE, cosine, p.sheen_roughness)[0][0]
    return where(largest(p.sheen_color) > 0, albedo, 0)


@inline
def _layers(scene: Ptr, surface: Surface) -> Layers:
    p, wo, ior = _read(surface.found), surface.wo, surface.look.ior
    amplitude = (p.ior - 1) / (p.ior + 1)
    f0 = min(p.specular_color * (amplitude * amplitude), 1) * p.specular
    f90 = min(50 * amplitude * amplitude, 1) * p.specular  # An index of 1 reflects nothing at all.
    (head_on, grazing), (mean_head_on, mean_grazing) = read_albedo(scene.albedos, wo.z, p.roughness)
    shine = largest(f0) * head_on + f90 * grazing
    mean_shine = largest(f0) * mean_head_on + f90 * mean_grazing
    matte = p.base_color * ((1 - p.metallic) * (1 - p.transmission) * max(1 - shine, 0))
    kept, fresnel = mean_head_on + mean_grazing, (p.base_color * 20 + 1) * (1 / 21)
    rescattered = fresnel * fresnel * kept / (1 - fresnel * (1 - kept))
    rescattered *= p.metallic * max(1 - head_on - grazing, 0)

    sheen = coat = back = through = spread(0.0)
    eta, clear = where(surface.cos_front > 0, ior, 1 / ior), (1 - p.metallic) * p.transmission
    if any_true(clear > 0):
        back, through = frost_of(scene, surface, p.roughness, eta)
        back, through = where(clear > 0, (back * clear, through * clear), (0.0, 0.0))
    if any_true(largest(p.sheen_color) > 0):
        sheen = _sheen_albedo(scene, p, wo.z)
    if any_true(p.clearcoat > 0):
        coat = where(p.clearcoat > 0, _coat_albedo(scene, p, dot(wo, surface.coat_normal)), 0)
    ggx = p.metallic * (mean(p.base_color) * head_on + grazing)
    ggx += (1 - p.metallic) * (shine + p.transmission * (1 - shine))
    cosine = mean(matte + rescattered) + largest(p.sheen_color) * max(sheen, 0.2) + back + through
    # Highlights are where the noise is, so a faint lobe gets more than its share.
    ggx, coat_chance = sqrt(ggx), min(sqrt(coat), 0.7)
    ggx_chance = (1 - coat_chance) * ggx / max(ggx + 1.5 * sqrt(cosine), 1e-20)
    return Layers(
        p,
        max(p.roughness * p.roughness, LEAST_ALPHA),
        eta,
        f0,
        f90,
        matte / max(1 - mean_shine, 1e-3),
        rescattered / max(1 - kept, 1e-3),
        Frost(back, through),
        sheen,
        coat,
        coat_chance,
        ggx_chance,
        through / max(cosine, 1e-20),
    )


@inline
def _fresnel(layers: Layers, cosine: Floats) -> tuple[Vec3, Floats, Floats]:
    """What a microfacet reflects, what it lets through, and the chance of following the latter."""
    p, f0, weight = layers.p, layers.f0, _grazing(cosine)
    opaque, metal = f0 + (layers.f90 - f0) * weight, p.base_color + (1 - p.base_color) * weight
    beyond = refracted_cosine(cosine, layers.eta)
    clear = f0 + (layers.f90 - f0) * _grazing(where(layers.eta < 1, beyond, cosine))
    clear = where(beyond > 0, clear, 1.0)
    reflected = metal * p.metallic + (opaque + (clear - opaque) * p.transmission) * (1 - p.metallic)
    crossing = (1 - p.metallic) * p.transmission * (1 - largest(clear))
    return reflected, crossing, crossing / max(crossing + mean(reflected), 1e-20)


@inline
def _tint(layers: Layers) -> Vec3:
    """Light crosses a solid's surface twice."""
    return where(layers.eta != 1, sqrt(layers.p.base_color), layers.p.base_color)


@inline
def _ggx(layers: Layers, wo: Vec3, wi: Vec3) -> Response:
    """A thin wall transmits the mirror image of its reflection."""
    crosses, is_solid = wi.z < 0, layers.eta != 1
    seen = Vec3(wi.x, wi.y, where(is_solid, wi.z, abs(wi.z)))
    half, stretch, possible = half_vector(wo, seen, where(crosses, layers.eta, 1))
    reflected, crossing, crossing_chance = _fresnel(layers, dot(wo, half))
    density = reflection_pdf(layers.alpha, wo, half) * stretch
    color = where(crosses, _tint(layers) * crossing, reflected)
    value = color * (density * unmasked(layers.alpha, wi))
    pdf = density * layers.ggx_chance * where(crosses, crossing_chance, 1 - crossing_chance)
    return only_if(possible, Response(value, grey(0.0), pdf))


@inline
def _under_sheen(scene: Ptr, layers: Layers, wo: Vec3, wi: Vec3, base: Response) -> Response:
    """Estevez and Kulla's fibres, with Neubelt and Pettineo's visibility."""
    p, half = layers.p, normalize(wo + wi)
    sharpness = 1 / max(p.sheen_roughness * p.sheen_roughness, LEAST_SHEEN_ALPHA)
    fibres = exp(0.5 * sharpness * log(half.x * half.x + half.y * half.y)) * (2 + sharpness)
    albedo = max(layers.sheen_albedo, _sheen_albedo(scene, p, abs(wi.z)))
    lobe = fibres * wi.z * (INVERSE_PI / 8) / ((wi.z + wo.z - wi.z * wo.z) * max(albedo, 1))
    passed = 1 - largest(p.sheen_color) * min(albedo, 1)
    value = base.value * passed + where(wi.z > 0, p.sheen_color * lobe, 0.0)
    return Response(value, base.diffuse * passed, base.pdf)


@inline
def _coat_alpha(p: Any) -> Floats:
    return max(p.clearcoat_roughness * p.clearcoat_roughness, LEAST_ALPHA)


@inline
def _under_coat(scene: Ptr, layers: Layers, surface: Surface, wi: Vec3, base: Response) -> Response:
    p, frame = layers.p, frame_around(surface.coat_normal)
    coat_wo, coat_wi = to_local(frame, surface.wo), to_local(frame, wi)
    half, alpha = normalize(coat_wo + coat_wi), _coat_alpha(p)
    density = where((wi.z > 0) & (coat_wi.z > 0), reflection_pdf(alpha, coat_wo, half), 0)
    fresnel = COAT_F0 + (1 - COAT_F0) * _grazing(dot(coat_wo, half))
    lobe = where(density > 0, p.clearcoat * fresnel * unmasked(alpha, coat_wi) * density, 0)
    passed = 1 - max(layers.coat_albedo, _coat_albedo(scene, p, abs(coat_wi.z)))
    pdf = base.pdf + layers.coat_chance * density
    return Response(base.value * passed + lobe, base.diffuse * passed, pdf)


@outline
def _respond(scene: Ptr, layers: Layers, surface: Surface, wi: Vec3) -> Response:
    p, cosine = layers.p, max(wi.z, 0) * INVERSE_PI
    (head_on, grazing), _ = read_albedo(scene.albedos, wi.z, p.roughness)
    diffuse = layers.matte * max(1 - largest(layers.f0) * head_on - layers.f90 * grazing, 0)
    diffuse = (diffuse + layers.rescattered * max(1 - head_on - grazing, 0)) * cosine
    ggx = _ggx(layers, surface.wo, wi)
    cosine_chance = max(1 - layers.ggx_chance - layers.coat_chance, 0)
    value, is_frosted = ggx.value + diffuse, layers.frost.back + layers.frost.through > 0
    if any_true(is_frosted):
        frost = frost_toward(scene, surface, p.roughness, layers.frost, wi.z)
        value = where(is_frosted, value + _tint(layers) * (frost * abs(wi.z) * INVERSE_PI), value)
    cosine_chance *= where(wi.z < 0, layers.below_share, 1 - layers.below_share)
    response = Response(value, diffuse, ggx.pdf + cosine_chance * abs(wi.z) * INVERSE_PI)
    has_sheen, has_coat = largest(p.sheen_color) > 0, p.clearcoat > 0
    if any_true(has_sheen):
        response = where(has_sheen, _under_sheen(scene, layers, surface.wo, wi, response), response)
    if any_true(has_coat):
        response = where(has_coat, _under_coat(scene, layers, surface, wi, response), response)
    return response


@inline
def _draw_ggx(layers: Layers, wo: Vec3, u: Floats, v: Floats, side: Floats) -> tuple[Vec3, Mask]:
    half = visible_normal(layers.alpha, wo, u, v)
    wi = reflect(wo, half)
    if not any_true(layers.p.transmission > 0):
        return wi, wi.z > 0
    crosses = side < _fresnel(layers, dot(wo, half))[2]
    through = where(layers.eta != 1, refract(wo, half, layers.eta), Vec3(wi.x, wi.y, -wi.z))
    return where(crosses, through, wi), where(crosses, -through.z, wi.z) > 0


@inline
def albedo(scene: Ptr, surface: Surface) -> Vec3:
    return _read(surface.found).base_color


@outline
def evaluate(scene: Ptr, surface: Surface, wi: Vec3) -> Response:
    return _respond(scene, _layers(scene, surface), surface, wi)


@outline
def sample(scene: Ptr, surface: Surface, u: Floats, v: Floats, lobe: Floats) -> Scatter:
    layers, wo = _layers(scene, surface), surface.wo
    wi, valid = _draw_ggx(layers, wo, u, v, clamp(lobe / layers.ggx_chance, 0, 1))
    is_matte = lobe >= layers.ggx_chance
    x, y, z = cosine_hemisphere(u, v)
    below_chance = layers.below_share * (1 - layers.ggx_chance - layers.coat_chance)
    z = where(lobe < layers.ggx_chance + below_chance, -z, z)
    wi, valid = where(is_matte, Vec3(x, y, z), wi), valid | is_matte
    is_coat = lobe >= 1 - layers.coat_chance
    if any_true(is_coat):
        frame = frame_around(surface.coat_normal)
        coat_wo = to_local(frame, wo)
        coat_wi = reflect(coat_wo, visible_normal(_coat_alpha(layers.p), coat_wo, u, v))
        wi = where(is_coat, combine(frame, coat_wi), wi)
        valid = where(is_coat, (coat_wi.z > 0) & (wi.z > 0), valid)
    return weighted(wi, _respond(scene, layers, surface, wi), valid)


KIND = Kind(PARAMETERS, traits, evaluate, sample, albedo)
