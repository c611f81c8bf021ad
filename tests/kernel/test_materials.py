"""Each material draws directions with the density that it states, and is reciprocal."""

import numpy as np
import pytest

from rayfarm_core.kernel.bsdfs import BSDF_TYPES
from rayfarm_core.kernel.textures.shader import TRANSMISSIVE
from support import same_bits
from support.bsdfs import INSIDE, OUTSIDE, SOLID, frame_with, principled, scatter, view
from support.derived_materials import DERIVED_MATERIALS
from support.probes import SIGNIFICANCE, fit_on_sphere, shader_of, uniform

OPAQUE = [
    {"type": "diffuse"},
    *({"type": "metal", "roughness": r} for r in (0.3, 0.6, 1)),
    *({"type": "ward", "specular": 0.4, "slope_deviation": a} for a in (0.1, 0.4)),
    {"type": "ward", "diffuse": 0, "specular": 1, "slope_deviation": 0.2},
    *({"type": "phong", "specular": 0.4, "exponent": n} for n in (1, 20, 300)),
    *(principled(metallic=m, roughness=r) for m in (0, 0.5, 1) for r in (0.3, 1)),
    principled(specular=0),
    principled(base_color=0, specular_color=[2, 1, 0], ior=2),
    principled(clearcoat=1, clearcoat_roughness=0.3, metallic=1),
    principled(sheen_color=[1, 0.5, 0], sheen_roughness=0.4),
    principled(clearcoat=0.5, clearcoat_roughness=0.7, sheen_color=0.5),
    principled(metallic=1, roughness=0.3, anisotropy=1, anisotropy_rotation=2),
    principled(roughness=0.4, specular=0, iridescence=1, iridescence_ior=2),
    {"type": "metal", "roughness": 1, "multiple_scattering": True},
]
THIN = [
    principled(diffuse_transmission=1, diffuse_transmission_color=[0, 1, 0.5]),
    principled(transmission=1, roughness=0.4, anisotropy=0.7, iridescence=1),
    principled(transmission=1, roughness=0.4),
    principled(transmission=0.5, roughness=0.9),
    {"type": "glass", "thin": True, "roughness": 0.5},
]
SOLIDS = [
    {"type": "glass", "roughness": 1, "ior": 0.7, "multiple_scattering": True},
    principled(roughness=0.6, specular=0, clearcoat=1, clearcoat_roughness=0.4, **SOLID),
    *({"type": "glass", "roughness": r, "ior": n} for r, n in [(0.5, 1.5), (1, 1.2), (0.6, 2.4)]),
    principled(roughness=0.5, **SOLID),
    principled(roughness=0.9, ior=2, **SOLID),
    principled(**SOLID | {"transmission": 0.6, "metallic": 0.3, "roughness": 0.7}),
    principled(clearcoat=1, clearcoat_roughness=0.5, sheen_color=0.3, **SOLID),
]
PARTLY_SPECULAR = {"type": "phong", "diffuse": 0.2, "specular": 0.3, "transmission": 0.4}
HARD_CASES = [*OPAQUE, *THIN, *SOLIDS, PARTLY_SPECULAR]
WITH_DENSITY = [each for each in DERIVED_MATERIALS if BSDF_TYPES[each["type"]].evaluate]
CASES = [(material, OUTSIDE) for material in [*HARD_CASES, *WITH_DENSITY]]
CASES += [(material, INSIDE) for material in [*SOLIDS, *WITH_DENSITY]]


def test_every_bsdf_is_in_the_scene_that_must_give_the_same_bits():
    objects = same_bits.everything("materials")["objects"]
    assert {each["material"]["type"] for each in objects if "material" in each} >= set(BSDF_TYPES)


@pytest.mark.parametrize(("material", "side"), CASES, ids=str)
def test_directions_follow_the_density_and_weigh_value_over_it(material, side):
    frame = frame_with(material)
    for angle in 10, 50, 78:
        at = {"a": view(angle), "i": side}
        drawn = scatter(frame, **at, **uniform(40_000, angle))
        drawn = drawn[drawn["weight"].any(axis=1) & (drawn["drawn_pdf"] > 0)]
        fit = fit_on_sphere(
            drawn["wi"], lambda wi, at=at: scatter(frame, **at, b=wi)["pdf"], 40_000, steps=16
        )
        assert fit > SIGNIFICANCE, angle

        again = scatter(frame, **at, b=drawn["wi"])
        density = again["pdf"][:, None]
        for ours, theirs in [
            (drawn["drawn_pdf"][:, None], density),
            (drawn["weight"] * density, again["value"]),
            (drawn["drawn_diffuse"] * density, again["diffuse"]),
        ]:
            assert np.isclose(ours, theirs, rtol=2e-3, atol=1e-6).mean() > 0.999


def upward(seed):
    directions = np.random.default_rng(seed).normal(size=(2000, 3))
    directions[:, 2] = abs(directions[:, 2]) + 0.02
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def brdf(frame, wo, wi, side):
    return scatter(frame, a=wo, b=wi, i=side)["value"] / abs(wi[:, 2:])


@pytest.mark.parametrize(("material", "side"), CASES, ids=str)
def test_reflection_is_the_same_both_ways(material, side):
    frame, a, b = frame_with(material), upward(1), upward(2)
    np.testing.assert_allclose(brdf(frame, a, b, side), brdf(frame, b, a, side), 2e-3, 1e-5)


@pytest.mark.parametrize("material", [*THIN, *SOLIDS, *WITH_DENSITY], ids=str)
def test_transmission_is_the_same_both_ways_but_for_the_indices(material):
    frame, a, b, flip = frame_with(material), upward(1), upward(2), (1, 1, -1)
    index = shader_of(frame)["header"]["ior"]
    inward, outward = brdf(frame, a, b * flip, OUTSIDE), brdf(frame, b, a * flip, INSIDE)
    assert inward.any() == bool(shader_of(frame)["header"]["flags"] & TRANSMISSIVE)
    assert np.isclose(inward, outward * index**2, 5e-3, 1e-5).mean() > 0.995


@pytest.mark.parametrize(
    "material",
    [
        *({"type": "glass", "ior": n, "roughness": r} for n in (0.01, 1, 100) for r in (0, 0.01)),
        {"type": "metal", "eta": 0, "k": 0, "roughness": 0.01},
        *({"type": "ward", "specular": 0.5, "slope_deviation": a} for a in (1e-9, 10)),
        *({"type": "phong", "specular": 0.5, "exponent": n} for n in (0, 1e9)),
        *({"type": kind, "diffuse": 0} for kind in ("ward", "phong")),
        *(principled(roughness=0, ior=n, **SOLID) for n in (0.01, 1, 1.002, 100)),
        principled(base_color=0, specular=0),
        principled(base_color=0, metallic=1, roughness=0),
        principled(roughness=0, transmission=1, clearcoat=1, sheen_color=1),
        principled(roughness=0, transmission=1, specular=0),
        *(principled(roughness=r, anisotropy=a) for r in (0, 1) for a in (1e-9, 1)),
        *(
            principled(base_color=1, metallic=0.5, iridescence=1, iridescence_ior=n) | more
            for n in (1, 100)
            for more in ({"iridescence_thickness": 1e-9}, {"iridescence_thickness": 1e9}, SOLID)
        ),
        *(principled(diffuse_transmission=1, thin_walled=False, ior=n) for n in (0.01, 100)),
        *(
            {"type": "glass", "ior": n, "roughness": r, "multiple_scattering": True}
            for n in (0.01, 1, 1.002, 100)
            for r in (0.01, 1)
        ),
        {"type": "metal", "eta": 0, "k": 0, "roughness": 0.01, "multiple_scattering": True},
    ],
    ids=str,
)
def test_extreme_parameters_give_finite_weights(material):
    frame, numbers = frame_with(material), uniform(2000)
    for index, row in enumerate(numbers.values()):
        row[:8] = [(corner >> index & 1) * (1 - 2**-24) for corner in range(8)]
    for angle in 0, 45, 89.4:
        for side in OUTSIDE, INSIDE:
            answers = scatter(frame, a=view(angle), b=upward(3), i=side, **numbers)
            for name in "weight", "value", "pdf":
                assert (np.isfinite(answers[name]) & (answers[name] >= 0)).all(), name
            going = answers["wi"][answers["weight"].any(axis=1)]
            np.testing.assert_allclose(np.linalg.norm(going, axis=1), 1, atol=2e-3)
