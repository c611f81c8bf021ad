"""Anisotropy, iridescence and diffuse transmission, against closed forms and against Mitsuba."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rayfarm_core import scene as fmt
from rayfarm_core.errors import SceneError
from support.bsdfs import INSIDE, OUTSIDE, frame_with, principled, scatter, view
from support.kernel_scenes import ball, floor, from_above, mesh, settings
from support.rendering import picture

MITSUBA = json.loads((Path(__file__).parents[1] / "reference/materials/bsdfs.json").read_text())
BRUSHED = principled(base_color=1, metallic=1, roughness=0.2, anisotropy=0.7)


@pytest.mark.parametrize(("ior", "expected"), MITSUBA["thindielectric"])
def test_thin_glass_agrees_with_mitsuba(ior, expected):
    frame = frame_with({"type": "glass", "thin": True, "ior": ior})
    passed = scatter(frame, a=MITSUBA["wo"], i=OUTSIDE)["transparency"]
    np.testing.assert_allclose(passed[:, 0], expected, rtol=1e-4)


@pytest.mark.parametrize(("roughness", "anisotropy", "expected"), MITSUBA["roughconductor"])
def test_the_single_scattering_of_brushed_metal_agrees_with_mitsuba(
    roughness, anisotropy, expected
):
    frame = frame_with(BRUSHED | {"roughness": roughness, "anisotropy": anisotropy})
    result = scatter(frame, a=MITSUBA["wo"], b=MITSUBA["wi"], i=OUTSIDE)
    np.testing.assert_allclose((result["value"] - result["diffuse"])[:, 0], expected, 1e-3, 1e-6)


def highlight_angle(material, folder, uvs=((0, 0), (1, 0), (1, 1), (0, 1)), **more):
    """The degrees by which a floor's highlight is drawn out, counter-clockwise from +X."""
    corners = [[-3, 0, 3], [3, 0, 3], [3, 0, -3], [-3, 0, -3]]
    square = mesh(corners, [[0, 1, 2], [0, 2, 3]], uvs=list(uvs), material=material, **more)
    lamp = {"type": "point", "position": [0, 1, 0], "intensity": 1}
    scene = {"camera": from_above(2), "objects": [square], "lights": [lamp]}
    image = picture(scene | {"render": settings(32, 16)}, folder).mean(axis=-1) ** 2
    down, right = np.indices(image.shape) - 15.5
    second_moment = (image * (right - 1j * down) ** 2).sum() / (image * (right**2 + down**2)).sum()
    assert abs(second_moment) > 0.5
    return np.degrees(np.angle(second_moment)) / 2


@pytest.mark.parametrize("degrees", [0, 30, -70])
def test_the_highlight_turns_from_u_toward_v(degrees, tmp_path):
    material = BRUSHED | {"anisotropy_rotation": np.radians(degrees)}
    assert highlight_angle(material, tmp_path) == pytest.approx(degrees, abs=1)


def test_mirrored_uvs_and_a_mirrored_object_mirror_the_highlight(tmp_path):
    material, uvs = BRUSHED | {"anisotropy_rotation": np.pi / 6}, [(0, 1), (1, 1), (1, 0), (0, 0)]
    assert highlight_angle(material, tmp_path, uvs) == pytest.approx(-30, abs=1)
    mirror = {"scale": [-1, 1, 1]}
    assert highlight_angle(material, tmp_path, transform=mirror) == pytest.approx(-30, abs=1)
    flip = {"rotate": [180, 0, 0]}
    assert highlight_angle(material, tmp_path, transform=flip) == pytest.approx(-30, abs=1)


def test_a_direction_map_is_linear_and_adds_to_the_rotation(tmp_path):
    texel = np.rint(127.5 + 127.5 * np.array([np.cos(0.4), np.sin(0.4), 1])).astype("u1")
    Image.fromarray(texel[None, None]).save(tmp_path / "flow.png")
    material = BRUSHED | {"anisotropy_direction": {"file": "flow.png"}, "anisotropy_rotation": 0.5}
    assert highlight_angle(material, tmp_path) == pytest.approx(np.degrees(0.9), abs=1)


def test_a_rotation_in_degrees_is_refused():
    with pytest.raises(SceneError, match="radians"):
        fmt.parse({"objects": [ball(material=BRUSHED | {"anisotropy_rotation": 90})]})


def head_on_reflectance(**film):
    frame = frame_with(principled(base_color=0, roughness=0, iridescence=1, **film))
    return scatter(frame, a=view(0), i=OUTSIDE, u=0.3, v=0.3, w=0.01)["weight"][0]


def test_a_film_too_thin_to_interfere_reflects_as_the_bare_base():
    np.testing.assert_allclose(head_on_reflectance(iridescence_thickness=0.01), 0.04, atol=2e-4)


def test_a_film_too_thick_to_interfere_sums_the_reflections_of_its_faces():
    top, bottom = (1 / 3) ** 2, (0.5 / 3.5) ** 2
    expected = top + (1 - top) ** 2 * bottom / (1 - top * bottom)
    thick = head_on_reflectance(iridescence_ior=2, iridescence_thickness=20_000)
    np.testing.assert_allclose(thick, expected, rtol=2e-3)


def test_a_quarter_wave_coating_cancels_green_and_a_half_wave_one_restores_it():
    ior = 1.5**0.5
    quarter = head_on_reflectance(iridescence_ior=ior, iridescence_thickness=540 / 4 / ior)
    half = head_on_reflectance(iridescence_ior=ior, iridescence_thickness=540 / 2 / ior)
    assert quarter[1] < 5e-4 < min(quarter[0], quarter[2])
    assert half[1] == pytest.approx(0.04, rel=0.03)
    assert half[1] > max(half[0], half[2])


LEAF = principled(specular=0, diffuse_transmission=0.4, diffuse_transmission_color=[0.2, 1, 0.5])


@pytest.mark.parametrize("side", [OUTSIDE, INSIDE])
def test_diffuse_transmission_takes_its_share_from_the_diffuse_reflection(side):
    result = scatter(frame_with(LEAF), a=view(20), b=[view(60), -view(60)], i=side)
    expected = [0.6 * np.array([0.9, 0.5, 0.2]), 0.4 * np.array([0.2, 1, 0.5])]
    np.testing.assert_allclose(result["value"] * np.pi / 0.5, expected, rtol=1e-4)


def test_a_leaf_glows_with_the_sun_behind_it():
    sun = {"type": "directional", "direction": [0, 1, 0], "irradiance": np.pi}
    scene = {"camera": from_above(), "objects": [floor(material=LEAF)], "lights": [sun]}
    image = picture(scene | {"render": settings(2, 4)})
    np.testing.assert_allclose(image[0, 0], 0.4 * np.array([0.2, 1, 0.5]), rtol=1e-3)
