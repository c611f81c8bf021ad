"""Bumps of known slope, read back through the normal pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from rayfarm_core.kernel.bsdfs import BSDF_TYPES
from support.kernel_scenes import ball, mesh, settings
from support.pictures import FACING, card
from support.rendering import render, write_exr

ALONG_U = {"type": "ramp"}
RAMPS = {
    "by uv": ALONG_U,
    "by position": {"type": "ramp", "axis": "x"},
    "image": {"file": "ramp.png"},
    "image in an expression": {"type": "multiply", "a": {"file": "ramp.png"}},
}


@pytest.fixture
def normal_of(tmp_path):
    Image.fromarray(np.arange(256, dtype="u1")[None].repeat(4, 0)).save(tmp_path / "ramp.png")
    write_exr(tmp_path / "tilt.exr", np.array([[[0.5, 0.8, 0.9]]]))

    def normal_of(*objects, at=(0.5, 0.5), z=9):
        """The mean normal over a small view along the z axis."""
        camera = FACING | {"position": [*at, z], "look_at": [*at, 0], "height": 0.01}
        scene = {"camera": camera, "objects": objects, "render": settings(1, 16, passes=["normal"])}
        return render(scene, tmp_path)["normal"][0, 0]

    return normal_of


def bumped(bump=ALONG_U, height=0.5, kind="diffuse", **more):
    return {"type": kind, "bump": bump, "bump_height": height, **more}


def unit(*vector):
    return np.array(vector) / np.linalg.norm(vector)


@pytest.mark.parametrize("kind", BSDF_TYPES)
def test_every_material_tilts_by_the_slope(normal_of, kind):
    assert_allclose(normal_of(card(bumped(kind=kind))), unit(-0.5, 0, 1), atol=1e-3)


def square(cells):
    x, y = np.indices((cells + 1, cells + 1)).reshape(2, -1) / cells
    a = np.arange(len(x)).reshape(cells + 1, -1)[:-1, :-1].ravel()
    b = a + cells + 1
    faces = np.r_[np.c_[a, b, b + 1], np.c_[a, b + 1, a + 1]]
    return mesh(np.c_[x, y, 0 * x], faces, uvs=np.c_[x, y].tolist())


@pytest.mark.parametrize("ramp", RAMPS.values(), ids=RAMPS)
@pytest.mark.parametrize("cells", [1, 50], ids=["baked", "instanced"])
@pytest.mark.parametrize(
    "linear",
    [[[1, 0], [0, 1]], [[4, 0], [0, 0.5]], [[0, -2], [2, 0]], [[-1, 0], [0, 1]], [[1, 1], [0, 2]]],
    ids=["plain", "stretched", "turned", "mirrored", "sheared"],
)
def test_the_height_is_in_scene_units_under_any_transform(normal_of, ramp, cells, linear):
    matrix = np.diag([1.0, 1, 3, 1])
    matrix[:2, :2] = linear
    copies = [matrix + np.outer([0, 0, -depth, 0], [0, 0, 0, 1]) for depth in range(3)]
    shape = square(cells) | {"material": bumped(ramp)}
    objects = [shape | {"transform": {"matrix": each.tolist()}} for each in copies]
    gradient = 0.5 * np.linalg.inv(linear)[0]
    at = (np.array(linear) @ [0.5, 0.4]).tolist()
    assert_allclose(normal_of(*objects, at=at), unit(*-gradient, 1), atol=3e-3)


def test_a_bump_is_a_dent_from_behind_and_for_a_negative_height(normal_of):
    assert_allclose(normal_of(card(bumped()), z=-9), unit(0.5, 0, -1), atol=1e-3)
    assert_allclose(normal_of(card(bumped(height=-0.5))), unit(0.5, 0, 1), atol=1e-3)


@pytest.mark.parametrize("axis", "uvy")
def test_a_bump_on_a_sphere(normal_of, axis):
    radius, x, y = 2, 0.3, 0.5
    normal = np.array([x, y, np.sqrt(1 - x * x - y * y)])
    east = unit(normal[2], 0, -x)
    north, cosine = np.cross(normal, east), np.sqrt(1 - y * y)
    gradient = {
        "u": east / (2 * np.pi * radius * cosine),
        "v": north / (np.pi * radius),
        "y": north * cosine / 4,
    }[axis]
    sphere = ball(radius=0.5, material=bumped(ALONG_U | {"axis": axis}, 2), transform={"scale": 4})
    found = normal_of(sphere, at=(radius * x, radius * y))
    assert_allclose(found, unit(*(normal - 2 * gradient)), atol=2e-3)


def test_slopes_add_to_those_of_a_normal_map(normal_of):
    material = bumped(kind="principled", normal={"file": "tilt.exr"})
    assert_allclose(normal_of(card(material)), unit(-0.5, 0.6 / 0.8, 1), atol=1e-3)


def test_a_mix_gives_its_bump_to_the_sides_that_have_none(normal_of):
    mix = bumped(kind="mix", a={"type": "mirror"}, b=bumped(height=-1))
    assert_allclose(normal_of(card(mix | {"factor": 0})), unit(-0.5, 0, 1), atol=1e-3)
    assert_allclose(normal_of(card(mix | {"factor": 1})), unit(1, 0, 1), atol=1e-3)


def test_a_mesh_without_uvs_stays_flat(normal_of):
    shape = square(1) | {"uvs": None, "material": bumped(RAMPS["image"])}
    assert_allclose(normal_of(shape), (0, 0, 1), atol=1e-6)
