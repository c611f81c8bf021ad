"""Photon mapping agrees with path tracing, and finds what that cannot."""

import functools

import numpy as np
import pytest

from rayfarm_core import launch
from support.kernel_scenes import (
    EVERY_LIGHT,
    WHITE,
    assert_alike,
    ball,
    floor,
    from_above,
    quad,
    room,
    settings,
)
from support.rendering import build, picture

PHOTON = {"type": "photon", "photons": 100_000, "caustic_photons": 200_000, "neighbors": 30}


@functools.cache
def path_traced(lights):
    return picture(room(lights, samples=512))


@pytest.mark.parametrize("final_gather", [True, False])
@pytest.mark.parametrize("caustic_photons", [0, 200_000])
@pytest.mark.parametrize("search", [{}, {"neighbors": None, "radius": 0.05}], ids=str)
def test_each_way_of_gathering_agrees_with_path_tracing(search, caustic_photons, final_gather):
    way = search | {"caustic_photons": caustic_photons, "final_gather": final_gather}
    image = picture(room(["quad", "spot"], samples=64, **PHOTON | way))
    assert_alike(image, path_traced(("quad", "spot")), mean=0.025, block=0.1)


@pytest.mark.parametrize("light", EVERY_LIGHT)
def test_photons_of_each_light_agree_with_path_tracing(light):
    image = picture(room([light], samples=128, **PHOTON))
    assert_alike(image, path_traced((light,)), mean=0.025, block=0.1)


@pytest.mark.parametrize("bounces", [0, 1, 2, 3])
def test_photon_mapping_honours_the_limit_on_bounces(bounces):
    image = picture(room(samples=64, max_bounces=bounces, **PHOTON))
    assert_alike(image, picture(room(max_bounces=bounces)), mean=0.02, block=0.08)


@pytest.mark.parametrize(
    "method",
    [PHOTON, PHOTON | {"caustic_photons": 0}, {"type": "light_tracing"}],
    ids=["two maps", "one map", "light tracing"],
)
def test_a_point_light_in_a_mirror_shines_as_its_image_would(method):
    mirror = quad([1, 0, -3], [0, 0, 6], [0, 4, 0], material={"type": "mirror"})
    scene = {"camera": from_above(1), "objects": [floor(1, material=WHITE)]}
    light = {"type": "point", "position": [0.5, 1, 0]}
    twins = {"lights": [light, light | {"position": [1.5, 1, 0]}], "render": settings(12, 16)}
    real = {"objects": [*scene["objects"], mirror], "lights": [light]}
    samples = 16 if method["type"] == "photon" else 4096
    image = picture(scene | real | {"render": settings(12, samples, integrator=method)})
    assert_alike(image, picture(scene | twins), mean=0.02, block=0.04)


def test_no_photon_is_gathered_through_a_thin_wall():
    below = [floor(1, -1, material=WHITE), floor(3, material=WHITE)]
    scene = {"objects": below, "lights": [{"type": "point", "position": [0, -0.5, 0]}]}
    scene["render"] = settings(8, 4, integrator=PHOTON | {"final_gather": False})
    assert picture(scene | {"camera": from_above(1)}).max() == 0
    assert picture(scene | {"camera": from_above(1, -0.2)}).min() > 0


@pytest.mark.parametrize("search", [{"neighbors": 5}, {"neighbors": 200}, {"radius": 0.9}], ids=str)
def test_the_kd_tree_finds_the_photons_that_brute_force_does(search):
    method = {"type": "photon", "photons": 40_000, "caustic_photons": 0, "final_gather": False}
    scene = {
        "camera": from_above(1e-6),
        "objects": [floor(1, material=WHITE), floor(1, 1, material={"type": "mirror"})],
        "lights": [{"type": "spot", "position": [0, 0.7, 0], "direction": [0, 1, 0]}],
        "render": settings(1, 1, integrator=method | search),
    }
    frame = build(scene)
    photons = launch.trace_photons(frame, False, 0, 40_000)
    positions = photons["position"] / frame.space.scale + frame.space.origin
    for x, z in np.random.default_rng(2).uniform(-0.5, 0.5, (4, 2)):
        distance2 = ((positions - (x, 0, z)) ** 2).sum(axis=1)
        reach2 = search.get("radius", 0) ** 2 or np.sort(distance2)[search["neighbors"]]
        weights = 2 * np.maximum(1 - distance2 / reach2, 0) / (np.pi * reach2)
        expected = weights @ photons["power"] / 40_000 / frame.space.scale**2 / np.pi
        view = {"camera.position": [x, 0.5, z], "camera.look_at": [x, 0, z]}
        np.testing.assert_allclose(picture(scene, ".", view)[0, 0], expected, rtol=2e-3)


def lens(view):
    method = PHOTON | {"view": view}
    return {
        "camera": from_above(4, 0.3) if view == "density" else {"position": [0, 2, 6]},
        "objects": [floor(2), ball([1, 0.9, -1], 0.5, material={"type": "glass"})],
        "lights": [{"type": "directional"}],
        "render": settings(32, 2, integrator=method),
    }


def test_the_density_view_is_brightest_in_the_caustic():
    image = picture(lens("density"))
    assert image[6:10, 22:26].sum() > 0.5 * image.sum() > 0


def test_the_paths_view_colors_segments_by_their_bounce():
    image = picture(lens("paths"), ".", {"render.width": 128, "render.height": 128})
    colors = np.unique(image.reshape(-1, 3).round(3), axis=0).tolist()
    assert [1, 0.8, 0.2] in colors  # Emitted.
    assert [0.1, 0.4, 1] in colors  # Transmitted.


def test_a_half_transparent_surface_gathers_all_the_light_that_reaches_it():
    screen = floor(2, material={"type": "principled", "opacity": 0.4})
    scene = {
        "camera": from_above(1),
        "objects": [screen, floor(2, 1, material=WHITE)],
        "lights": [{"type": "spot", "position": [0, 0.6, 0], "direction": [0, 1, 0]}],
    }
    method = PHOTON | {"final_gather": False, "photons": 500_000, "neighbors": 100}
    image = picture(scene | {"render": settings(12, 256, integrator=method)})
    assert_alike(image, picture(scene | {"render": settings(12, 1024)}), mean=0.03, block=0.06)
