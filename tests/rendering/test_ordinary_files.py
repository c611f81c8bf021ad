"""Small files with the habits of real exporters, each with its right value. They are in data/."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rayfarm

pytestmark = pytest.mark.usefixtures("without_child")
DATA = Path(__file__).parent / "data"
RED, PURE_RED = (0.8, 0.1, 0.1), (1, 0, 0)


def render(name, **values):
    settings = {"width": 32, "height": 32, "samples": 4, "passes": ["albedo", "depth", "normal"]}
    values = {f"render.{key}": value for key, value in settings.items()} | values
    return rayfarm.render(DATA / name, set=values, cpus=1, progress=False)


def middle(result, name="albedo"):
    return result.passes()[name][12:20, 12:20].reshape(-1, 3)


def coverage(result):
    return (result.passes()["depth"] > 0).mean()


@pytest.mark.parametrize(
    ("name", "albedo"),
    [
        ("back-to-back-faces/inside-first.obj", RED),
        ("back-to-back-faces/inside-last.obj", RED),
        ("back-to-back-faces/card.gltf", RED),
        ("collada-encodings/utf16.dae", PURE_RED),
        ("collada-encodings/gb2312.dae", PURE_RED),
        ("decimal-commas/quad.dae", PURE_RED),
        ("decimal-commas/quad.obj", PURE_RED),
        ("mtl-d-zero/part.obj", RED),
        ("single-sided-gltf/outlined.gltf", RED),
        ("zbrush-polypaint/sculpt.obj", PURE_RED),
    ],
)
def test_the_middle_of_the_picture_has_the_color_that_was_meant(name, albedo):
    assert_allclose(middle(render(name)), np.tile(albedo, (64, 1)), atol=0.01)


def test_a_ball_inside_a_toon_outline_is_lit():
    result = render("single-sided-gltf/outlined.gltf", environment={"color": 1})
    assert_allclose(result.image()[12:20, 12:20, :3].mean(axis=(0, 1)), RED, atol=0.1)


def test_a_switch_shows_the_backs_of_single_sided_faces():
    result = render("single-sided-gltf/outlined.gltf", **{"objects.0.double_sided": True})
    assert middle(result).max() < 0.05


@pytest.mark.parametrize("name", ["collapsed.obj", "collider.gltf"])
def test_framing_goes_by_what_can_be_seen(name):
    assert coverage(render(f"framing-unseen-geometry/{name}")) == pytest.approx(0.56, abs=0.02)


def test_the_ground_hides_nothing_from_below():
    assert coverage(render("ground-from-below/scene.json")) == pytest.approx(0.58, abs=0.02)


def test_a_name_that_is_not_utf8_and_is_not_found_says_so():
    with pytest.raises(rayfarm.InvalidInput, match=r"t%FCr\.png.*not UTF-8"):
        render("legacy-file-names/latin.obj")
    assert any("not UTF-8" in warning for warning in render("legacy-file-names/gbk.obj").warnings)


@pytest.mark.parametrize("name", ["gbk.obj", "cp1251.obj"])
def test_names_that_differ_in_their_bytes_stay_different(name):
    albedo = render(f"legacy-material-names/{name}").passes()["albedo"]
    assert_allclose([albedo[16, 9], albedo[16, 23]], [[1, 0, 0], [0, 0, 1]], atol=0.01)


def test_a_black_rough_material_with_illum_3_is_no_mirror():
    result = render("mtl-dark-rough-metal/part.obj", environment={"color": 1})
    assert result.image()[12:20, 12:20, :3].mean() < 0.2


@pytest.mark.parametrize(
    ("name", "place"),
    [("vertex.obj", "line 9"), ("unused.ply", "vertex 8"), ("normal.obj", "line 9")],
)
def test_a_stray_nan_is_left_out_and_reported_with_its_place(name, place):
    result = render(f"stray-nan/{name}")
    assert coverage(result) == pytest.approx(0.58, abs=0.02)
    assert any(f"{name}: {place}: " in warning for warning in result.warnings)


@pytest.mark.parametrize("name", ["dds.obj", "png.obj"])
def test_a_two_channel_normal_map_gets_its_z(name):
    normals = middle(render(f"two-channel-normal-map/{name}"), "normal")
    assert_allclose(normals, np.tile([0.57, 0, 0.82], (64, 1)), atol=0.01)
