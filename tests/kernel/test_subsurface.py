"""Subsurface random walks."""

import numpy as np
import pytest

from support.kernel_scenes import BLACK, ball, floor, globe, mesh, smooth_ball
from support.media_scenes import INVISIBLE, seen_from_above, wax
from support.rendering import picture

COLOR = [0.95, 0.5, 0.1]


def mean_of(objects, samples=2048, **more):
    return picture(seen_from_above(objects, samples, **more)).mean(axis=(0, 1))


@pytest.mark.parametrize("radius", [0.01, [0.05, 0.01, 0.005], [0, 0.01, 1e-9]], ids=str)
def test_a_thick_object_shows_its_base_color_in_one_bounce(radius):
    block = {"type": "box", "min": [-9, -9, -9], "max": [9, 0, 9], "material": wax(COLOR, radius)}
    np.testing.assert_allclose(mean_of([block], 8192, bounces=1), COLOR, rtol=0.02)


@pytest.mark.parametrize(
    "material",
    [wax(1, [1, 0.1, 0.01]), wax(1, 0.2, subsurface=0.5, specular=1, clearcoat=1), wax(1, 100)],
    ids=["colored radius", "half, under gloss", "nearly clear"],
)
@pytest.mark.parametrize("shape", [ball(), smooth_ball(8)], ids=["sphere", "mesh"])
def test_a_white_object_vanishes_in_a_white_furnace(shape, material):
    np.testing.assert_allclose(mean_of([shape | {"material": material}]), 1, rtol=0.02)


@pytest.mark.parametrize("radius", [0.01, 0.3, 30])
def test_an_open_mesh_keeps_about_its_color(radius):
    vertices, faces = globe(8)
    dome = mesh(vertices, faces[vertices[faces, 1].min(axis=1) >= 0], material=wax(0.6, radius))
    for shape in dome, floor(1, material=wax(0.6, radius)):
        assert 0.5 < mean_of([shape], 256).mean() < 0.9


def test_light_crosses_a_slab_as_it_crosses_the_same_medium():
    """Diffuse light from below; a medium seen through a diffuse sheet is the walk's own model."""
    color, radius, box = 0.6, 0.2, {"type": "box", "min": [-50, -0.4, -50], "max": [50, 0, 50]}
    s = min(np.roots([0.139, -1.139 - 1.17 * color, 1 - color]))
    medium = {"scattering": (1 - s * s) / radius, "absorption": s * s / radius}
    sheet = {"type": "principled", "specular": 0, "diffuse_transmission": 1}
    lamp = floor(50, -0.41, emission=1, material=BLACK)
    walked = mean_of([box | {"material": wax(color, radius)}, lamp], 8192, sky=0)
    volume = box | {"material": INVISIBLE, "interior": medium}
    expected = mean_of([floor(50, 0.01, material=sheet), volume, lamp], 8192, sky=0)
    assert 0.1 < expected.mean() < 0.5
    np.testing.assert_allclose(walked, expected, rtol=0.02)


def test_an_object_inside_does_not_end_walks():
    block = {"type": "box", "min": [-9, -9, -9], "max": [9, 0, 9], "material": wax(COLOR, 0.05)}
    buried = [floor(8, -0.02, material=BLACK), ball([0, -0.1, 0], 0.05, material=BLACK)]
    np.testing.assert_allclose(mean_of([block, *buried], 8192), COLOR, rtol=0.02)
