"""A mix converges to the weighted mean of its sides."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.kernel_scenes import BLACK, assert_alike, floor, from_above, quad, settings
from support.pictures import FACING, card, matte, sun, unlit
from support.rendering import picture, render

RED, BLUE = matte([0.8, 0.1, 0.1]), {"type": "diffuse", "color": [0.1, 0.2, 0.9]}
METHODS = {
    "path": {},
    "light_tracing": {},
    "photon": {"photons": 100_000, "caustic_photons": 0, "final_gather": False},
}


def mix(a, b, factor=0.5):
    return {"type": "mix", "a": a, "b": b, "factor": factor}


def mean_layers(thing, **scene):
    options = settings(8, 1024, passes=["albedo"], transparent_background=True)
    layers = render({"camera": FACING, "objects": [thing], "render": options} | scene)
    return {name: np.mean(layers[name], axis=(0, 1)) for name in ("color", "albedo", "alpha")}


def test_nested_and_named_sides_get_their_shares():
    named = {"red": RED, "purple": mix("red", BLUE, 0.25)}
    layers = mean_layers(card(mix("purple", BLACK, 0.2)), materials=named, lights=sun(0, 0, -1))
    expected = 0.8 * (0.75 * np.array(RED["base_color"]) + 0.25 * np.array(BLUE["color"]))
    assert_allclose(layers["color"], expected, atol=0.006)
    assert_allclose(layers["albedo"], expected, atol=0.006)


def test_each_side_shows_by_its_share_times_its_opacity():
    cut_out = unlit([0, 0, 1], opacity=0.3, alpha_cutoff=0.5)
    material = mix(mix(unlit([1, 0, 0], opacity=0.2), unlit([0, 1, 0]), 0.25), cut_out, 0.2)
    layers = mean_layers(card(material))
    assert_allclose(layers["color"], [0.8 * 0.75 * 0.2, 0.8 * 0.25, 0], atol=0.006)
    assert layers["alpha"] == pytest.approx(0.8 * (0.75 * 0.2 + 0.25), abs=0.006)


@pytest.mark.parametrize(
    ("material", "share"),
    [
        (mix(BLACK, matte(0)), 1),
        (mix(BLACK, matte(0, opacity=0.5), 0.6), 0.7),
        (mix(matte(0, opacity=0.5), unlit(0), 0.2), 0.4),
    ],
)
def test_a_lamp_shines_from_the_sides_that_are_there_and_not_unlit(material, share):
    def lit_floor(material, emission):
        lamp = quad([-1, 0.5, -1], [2, 0, 0], [0, 0, 2], emission=emission, material=material)
        scene = {"camera": from_above(0.1, 0.4), "objects": [floor(1), lamp]}
        return picture(scene | {"render": settings(8, 1024)}).mean()

    assert lit_floor(material, 1) == pytest.approx(lit_floor(mix(BLACK, BLACK), share), rel=0.015)


@pytest.mark.parametrize("method", METHODS)
def test_every_integrator_finds_the_mean_of_the_sides(method):
    """The floor is lit only by way of the ceiling, so that photons carry its light."""

    def view(material, method):
        ceiling = floor(1, height=1, material={"type": "diffuse", "color": 0.8})
        lamp = {"type": "spot", "position": [0, 0.6, 0], "direction": [0, 1, 0], "intensity": 5}
        integrator = {"type": method, "max_bounces": 2} | METHODS[method]
        scene = {"camera": from_above(1.2), "lights": [lamp]}
        scene["objects"] = [floor(1, material=material), ceiling]
        return picture(scene | {"render": settings(12, 4096, integrator=integrator)})

    gloss = {"type": "metal", "roughness": 0.7}
    gauze = RED | {"opacity": 0.5}
    expected = 0.7 * view(gauze, method) + 0.3 * view(gloss, method)
    assert_alike(view(mix(gauze, gloss, 0.3), method), expected, mean=0.03, block=0.06)


@pytest.mark.parametrize(
    ("other", "share"),
    [(BLACK, 0.25), (matte(0, opacity=0.4), 0.25 + 0.75 * 0.6)],
    ids=["opaque", "translucent"],
)
def test_sunlight_passes_through_the_share_that_is_thin_glass(other, share):
    clear = {"type": "glass", "thin": True, "ior": 1}
    pane = floor(2, height=1, material=mix(other, clear, 0.25))
    scene = {"camera": from_above(1), "objects": [floor(1, material=matte()), pane]}
    image = picture(scene | {"lights": sun(0, -1, 0), "render": settings(8, 1024)})
    assert image.mean() == pytest.approx(share, abs=0.006)
