"""Windows and drinks as artists model them, and the warnings when glass keeps light out."""

from pathlib import Path

import numpy as np
import pytest

import rayfarm
from support.kernel_scenes import assert_alike, ball, floor, quad, settings
from support.rendering import write_exr

DATA = Path(__file__).parent / "data"
PANE = {"type": "box", "name": "pane", "min": [-1, 1, -1], "max": [1, 1.1, 1]}
SMALL = {"render.width": 32, "render.height": 24, "render.samples": 16, "render.denoise": False}
NO_CAUSTICS = {"render.integrator.caustics": False}


def render(name, **values):
    return rayfarm.render(DATA / name / "scene.json", set=SMALL | values, cpus=1, progress=False)


def test_the_sun_lights_a_floor_through_a_thin_pane():
    image = render("sun-through-thin-pane").image()
    assert np.median(image) == pytest.approx(0.49, abs=0.015)
    assert image.std() < 0.02


def test_a_liquid_between_two_walls_is_as_red_as_beside_them():
    row = render("overlapping-solids", **{"render.samples": 256}).image()[10:14]
    between, beside = row[:, 11:15].mean(axis=(0, 1)), row[:, 17:21].mean(axis=(0, 1))
    np.testing.assert_allclose(between, beside, atol=0.04)
    assert between[0] > 8 * between[1]


def test_a_room_gets_its_sun_and_its_bulb_through_solid_glass():
    sheet = quad([-2.552, 0.8, -1.6], [0, 0, 1.8], [0, 1.4, 0], material="pane")
    thin = {"objects[10]": sheet, "materials.pane.thin": True, "materials.globe.thin": True}
    # So few pixels sample the sun's highlight on the metal ball too seldom.
    both = {"objects[13].material": "wall", "render.samples": 64}
    solid, expected = (render("window-room", **both, **each) for each in ({}, thin))
    assert not solid.warnings
    assert_alike(solid.image(), expected.image(), mean=0.06, block=0.3, size=8)


def test_a_room_without_caustics_says_what_keeps_its_light_out_and_the_remedy_lets_it_in():
    dark = render("window-room", **NO_CAUSTICS)
    [bulb] = [warning for warning in dark.warnings if '"bulb"' in warning]
    [sun] = [warning for warning in dark.warnings if "the sun" in warning]
    assert bulb.startswith('"globe" (objects[15])')
    assert '"pane"' in sun
    assert all("transparent_shadows" in warning for warning in (bulb, sun))

    remedy = {f"materials.{name}.transparent_shadows": True for name in ("pane", "globe")}
    lit = render("window-room", **remedy, **NO_CAUSTICS)
    assert not any("solid glass" in warning for warning in lit.warnings)
    assert np.median(lit.image()) > 2 * np.median(dark.image())


def warnings_of(**scene):
    objects = [floor(), PANE | {"material": {"type": "glass"}}]
    document = {"objects": objects, "render": settings(1, 1)} | scene
    return " ".join(rayfarm.render(document, set=NO_CAUSTICS, progress=False).warnings)


def test_the_sun_of_a_sky_is_named_and_an_even_sky_is_not(tmp_path):
    texels = np.ones((64, 128, 3))
    write_exr(tmp_path / "overcast.exr", texels)
    texels[10, 10] = 1e5
    write_exr(tmp_path / "sunny.exr", texels)
    assert '"pane"' not in warnings_of(environment={"file": str(tmp_path / "overcast.exr")})
    assert '"pane"' in warnings_of(environment={"file": str(tmp_path / "sunny.exr")})
    assert '"pane"' in warnings_of(environment={"sky": {}})


@pytest.mark.parametrize(
    ("material", "remedy"),
    [
        ({"type": "glass", "roughness": 0.05}, "transparent_shadows"),
        ({"type": "glass", "thin": True, "roughness": 0.05}, '"roughness": 0'),
        ({"type": "principled", "transmission": 1, "roughness": 0.05}, '"roughness": 0'),
        ({"type": "principled", "transmission": 1, "roughness": 0.02}, None),
        ({"type": "glass", "thin": True, "roughness": 0.4}, None),
    ],
)
def test_glass_that_passes_the_sun_only_as_fireflies_is_named(material, remedy):
    objects = [floor(), PANE | {"material": material}]
    warnings = warnings_of(objects=objects, lights=[{"type": "directional"}])
    assert ('"pane"' in warnings) == bool(remedy)
    assert not remedy or remedy in warnings


def test_a_group_passes_visible_on_and_framing_skips_what_is_hidden():
    far_away = {"type": "group", "visible": {"camera": False}, "objects": [ball([50, 0, 0])]}
    options = {"environment": {"color": 1}, "render": settings(8, 1, passes=["depth"])}
    alone, both = (
        rayfarm.render({"objects": [ball(), *more]} | options, progress=False).passes()["depth"]
        for more in ([], [far_away])
    )
    np.testing.assert_allclose(both, alone, rtol=1e-4)
