"""Normalised Phong gloss over a matte base (Lafortune and Willems 1994), and perfect refraction."""

from typing import Any

import numpy as np

from ..compiler.jit import inline, outline
from ..math.functions import exp, log
from ..math.lanes import Floats, Vec3
from ..math.memory import VEC3, Ptr
from ..math.simd import spread, where
from ..math.vec import combine, dot, frame_around, mean
from ..sampling.warps import INVERSE_PI, cosine_hemisphere, in_cone
from ..surfaces.surface import Surface
from .interface import (
    Kind,
    Response,
    Scatter,
    Traits,
    mirrored,
    only_if,
    parameter_reader,
    specular,
    weighted,
)
from .microfacets import refract, refracted_cosine

PARAMETERS = np.dtype(
    [
        ("diffuse", VEC3),
        ("specular", VEC3),
        ("transmission", VEC3),
        ("exponent", "f4"),
        ("ior", "f4"),
    ]
)
MOST_EXPONENT = 1e8  # Float32 cannot resolve a narrower lobe.
SERIES_BELOW = 0.02  # Near the lobe's axis a cosine rounds to 1, so its drop is used instead.
_read = parameter_reader(PARAMETERS)


def traits(phong: Any) -> Traits:
    reflected, crossing = (phong["diffuse"] + phong["specular"]).sum(), phong["transmission"].sum()
    chance = crossing / max(reflected + crossing, 1e-20)
    return Traits(
        reflected > 0, specular_chance=chance, ior=phong["ior"], matte=phong["diffuse"].any()
    )


@inline
def _gloss_chance(phong: Any, surface: Surface) -> Floats:
    share = mean(phong.specular) / max(mean(phong.specular + phong.diffuse), 1e-20)
    return share * (1 - surface.look.specular_chance)


@inline
def albedo(scene: Ptr, surface: Surface) -> Vec3:
    phong = _read(surface.found)
    return phong.diffuse + phong.specular + phong.transmission


@outline
def evaluate(scene: Ptr, surface: Surface, wi: Vec3) -> Response:
    phong, off_axis = _read(surface.found), wi - mirrored(surface.wo)
    exponent, drop = min(phong.exponent, MOST_EXPONENT), 0.5 * dot(off_axis, off_axis)
    series = -drop * (1 + drop * (1 / 2 + drop * (1 / 3 + drop * (1 / 4))))
    log_cosine = where(drop < SERIES_BELOW, series, log(max(1 - drop, 0)))
    lobe = where(drop < 1, exp(exponent * log_cosine) * (0.5 * INVERSE_PI), 0)
    gloss_chance, matte_pdf = _gloss_chance(phong, surface), wi.z * INVERSE_PI
    matte_chance = max(1 - surface.look.specular_chance - gloss_chance, 0)
    diffuse = phong.diffuse * matte_pdf
    value = diffuse + phong.specular * ((exponent + 2) * lobe * wi.z)
    pdf = gloss_chance * (exponent + 1) * lobe + matte_chance * matte_pdf
    return only_if(wi.z > 0, Response(value, diffuse, pdf))


@outline
def sample(scene: Ptr, surface: Surface, u: Floats, v: Floats, lobe: Floats) -> Scatter:
    phong, wo, crossing_chance = _read(surface.found), surface.wo, surface.look.specular_chance
    x = log(1 - u) / (min(phong.exponent, MOST_EXPONENT) + 1)
    drop = where(-x < SERIES_BELOW, -x * (1 + x * (1 / 2 + x * (1 / 6))), 1 - exp(x))
    glossy = combine(frame_around(mirrored(wo)), in_cone(drop, spread(1.0), v))
    is_glossy = lobe < crossing_chance + _gloss_chance(phong, surface)
    wi = where(is_glossy, glossy, cosine_hemisphere(u, v))
    reflected = weighted(wi, evaluate(scene, surface, wi), wi.z > 0)

    eta = where(surface.cos_front > 0, phong.ior, 1 / phong.ior)
    through = refract(wo, Vec3(spread(0.0), spread(0.0), spread(1.0)), eta)
    through = where(refracted_cosine(wo.z, eta) > 0, through, mirrored(wo))
    return where(
        lobe < crossing_chance, specular(through, phong.transmission / crossing_chance), reflected
    )


KIND = Kind(PARAMETERS, traits, evaluate, sample, albedo)
