"""What passes straight through a surface: sampled paths and shadow rays agree on it."""

import numpy as np
import pytest

from support.bsdfs import INSIDE, OUTSIDE, SOLID, frame_with, principled, scatter, view
from support.probes import uniform

STRATA = uniform(4000) | {"w": (np.arange(4000) + 0.5) / 4000}
SHEETS = [
    {"type": "glass", "thin": True},
    {"type": "glass", "thin": True, "ior": 2.4, "transmittance": [0.9, 0.5, 0.1]},
    principled(transmission=1, roughness=0),
    principled(transmission=0.6, roughness=0.02, metallic=0.3, specular_color=[1, 2, 3]),
    principled(transmission=1, roughness=0, clearcoat=1, sheen_color=0.5, sheen_roughness=0.6),
]


def fresnel(degrees, ior):
    incident = np.radians(degrees)
    refracted = np.arcsin(np.sin(incident) / ior)
    less, more = incident - refracted, incident + refracted
    return ((np.sin(less) / np.sin(more)) ** 2 + (np.tan(less) / np.tan(more)) ** 2) / 2


@pytest.mark.parametrize("side", [OUTSIDE, INSIDE])
@pytest.mark.parametrize("material", SHEETS, ids=str)
def test_a_sheets_transparency_is_the_mean_weight_of_its_straight_samples(material, side):
    frame = frame_with(material)
    for angle in 5, 50, 80:
        drawn = scatter(frame, a=view(angle), i=side, **STRATA)
        straight = drawn[(drawn["wi"][:, 2] < 0) & drawn["weight"].any(axis=1)]
        assert (straight["wi"] == -view(angle).astype("f4")).all()
        assert not straight["drawn_pdf"].any()
        passed = straight["weight"].sum(axis=0, dtype=float) / len(drawn)
        np.testing.assert_allclose(drawn["transparency"][0], passed, atol=1e-3)
        is_delta = (drawn["drawn_pdf"] == 0) & drawn["weight"].any(axis=1)
        assert (is_delta == (STRATA["w"] < drawn["specular_probability"])).all()


@pytest.mark.parametrize("angle", [5, 50, 80])
def test_thin_glass_has_the_reflections_of_both_its_faces(angle):
    passed = scatter(frame_with(SHEETS[0]), a=view(angle), i=INSIDE)["transparency"]
    face = fresnel(angle, 1.5)
    series = (1 - face) ** 2 * sum(face ** (2 * bounces) for bounces in range(50))
    np.testing.assert_allclose(passed, series, rtol=1e-5)


@pytest.mark.parametrize("side", [OUTSIDE, INSIDE])
@pytest.mark.parametrize("ior", [1.33, 1 / 1.33])
def test_a_shadow_ray_crosses_a_solids_face_as_from_outside(side, ior):
    frame = frame_with({"type": "glass", "roughness": 0.5, "transparent_shadows": True})
    passed = scatter(frame, a=view(70), i=side, j=round(ior * 1e6))["transparency"]
    np.testing.assert_allclose(passed, 1 - fresnel(70, 1.33), rtol=1e-4)
    frame = frame_with(principled(transparent_shadows=True, **SOLID))
    passed = scatter(frame, a=view(0), i=side, j=round(ior * 1e6))["transparency"][0]
    np.testing.assert_allclose(passed, np.sqrt([0.9, 0.5, 0.2]) * (1 - fresnel(0.01, 1.33)), 1e-4)


@pytest.mark.parametrize(
    "material",
    [
        {"type": "diffuse"},
        {"type": "glass"},
        {"type": "glass", "thin": True, "roughness": 0.3},
        principled(roughness=0),
        principled(roughness=0, **SOLID),
        principled(roughness=0.03, transmission=1),
    ],
    ids=str,
)
def test_other_surfaces_stop_shadow_rays(material):
    assert not scatter(frame_with(material), a=view(30), i=OUTSIDE)["transparency"].any()


@pytest.mark.parametrize(
    "material",
    [{"type": "glass", "roughness": 0.5}, principled(base_color=1, **SOLID)],
    ids=str,
)
def test_a_rough_solid_in_one_of_the_same_index_lets_all_light_straight_through(material):
    drawn = scatter(frame_with(material), a=view(60), i=INSIDE, j=1_000_000, **STRATA)
    assert (drawn["wi"] == -view(60).astype("f4")).all()
    assert not drawn["drawn_pdf"].any()
    np.testing.assert_allclose(drawn["weight"], 1, rtol=1e-5)
