"""Every unbiased method converges to one image."""

import functools

import numpy as np
import pytest
from PIL import Image

from support.kernel_scenes import (
    EVERY_LIGHT,
    ROUGH_MATERIALS,
    WHITE,
    assert_alike,
    room,
    smooth_ball,
)
from support.rendering import picture, write_exr

SHARP = [
    {"type": "mirror"},
    {"type": "glass"},
    {"type": "phong", "diffuse": 0.2, "specular": 0.2, "exponent": 5, "transmission": 0.5},
]
MIXED = [*ROUGH_MATERIALS, *SHARP]
PATH_SETTINGS = [
    {"next_event": False},
    {"next_event": False, "mis": "none", "direction_sampling": "cos"},
    *({"direction_sampling": way} for way in ("cos", "uniform", "uniform_rejection")),
    *({"light_selection": way} for way in ("power", "area", "uniform", "all")),
    {"mis": "balance"},
    *({"mis": "none", "light_selection": way} for way in ("tree", "area", "all")),
    *({"roulette": {"type": kind}} for kind in ("max_color", "mean_color", "constant")),
    {"roulette": {"min_absorption": 0.4}},
]


@functools.cache
def converged(bounces):
    return picture(room(materials=MIXED, samples=2048, max_bounces=bounces))


@pytest.mark.parametrize("setting", PATH_SETTINGS, ids=str)
def test_every_path_setting_gives_the_same_image(setting):
    # Blind directions multiply their weights inside rough glass: long paths are too noisy.
    bounces = 3 if "direction_sampling" in setting else 7
    image = picture(room(materials=MIXED, samples=1024, max_bounces=bounces, **setting))
    assert_alike(image, converged(bounces), mean=0.006, block=0.04)


def test_the_comparison_notices_lost_bounces():
    image = picture(room(materials=MIXED, samples=1024, max_bounces=5))
    with pytest.raises(AssertionError):
        assert_alike(image, converged(7), mean=0.006, block=0.04)


@pytest.mark.parametrize("kind", ["max_color", "mean_color"])
def test_roulette_keeps_the_highlight_of_a_black_surface(kind):
    lacquer = [{"type": "principled", "base_color": 0, "ior": 3}] * 5 + [WHITE]
    image = picture(room(materials=lacquer, samples=1024, roulette={"type": kind}))
    assert_alike(image, picture(room(materials=lacquer)), mean=0.006, block=0.04)


def test_direct_and_indirect_light_add_up_to_the_whole():
    # The sum is exact only for the same paths, and photons are aimed by the bounce limits.
    scene = functools.partial(room, materials=MIXED, samples=16, caustics=False)
    whole = picture(scene())
    direct = picture(scene(max_bounces=1))
    indirect = picture(scene(min_bounces=2))
    assert min(direct.mean(), indirect.mean()) > 0.1 * whole.mean()
    np.testing.assert_allclose(direct + indirect, whole, rtol=1e-4)
    singles = [scene(min_bounces=n, max_bounces=n) for n in range(6)]
    np.testing.assert_allclose(sum(map(picture, singles)), whole, rtol=1e-4)


def assert_light_tracing_agrees(scene, folder=".", size=6, samples=2048):
    method = {"render.integrator.type": "light_tracing", "render.samples": samples}
    image, expected = picture(scene, folder, method), picture(scene, folder)
    assert_alike(image, expected, mean=0.012, block=0.06, size=size)


@pytest.mark.parametrize("light", EVERY_LIGHT)
def test_light_tracing_agrees_under_each_light(light):
    assert_light_tracing_agrees(room([light], samples=512))


def test_light_tracing_agrees_under_an_environment_map(tmp_path):
    write_exr(tmp_path / "sky.exr", np.random.default_rng(0).random((6, 12, 3)) ** 6)
    sky = {"environment": {"file": "sky.exr", "rotation": 70}}
    assert_light_tracing_agrees(room(["point"], samples=512) | sky, tmp_path, samples=8192)


CAMERAS = {
    "lens": {"aperture_radius": 0.4, "focus_distance": 2},
    "orthographic": {"type": "orthographic", "height": 2},
    "clipped": {"near": 3, "far": 4},
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_light_tracing_agrees_through_each_camera(camera):
    scene = room(["quad", "spot"], samples=2048)
    del scene["camera"]["fov"]
    scene["camera"] |= CAMERAS[camera]
    assert_light_tracing_agrees(scene)


@pytest.mark.parametrize("shape", ["box", "tent", "gaussian"])
def test_light_tracing_agrees_pixel_by_pixel_under_each_filter(shape):
    scene = room(["spot"], [WHITE] * 6, 4096, max_bounces=1)
    scene["render"] |= {"filter": shape, "width": 8, "height": 8}
    method = {"render.integrator.type": "light_tracing", "render.samples": 8192}
    assert_alike(picture(scene, ".", method), picture(scene), mean=0.005, block=0.04, size=1)


@pytest.mark.parametrize("material", [WHITE, *ROUGH_MATERIALS[2:4]], ids=lambda m: m["type"])
def test_light_tracing_agrees_on_shading_normals(material):
    scene = room(["quad", "point"], [], 512)
    place = {"scale": 0.6, "translate": [0, 0.62, 0]}
    scene["objects"].append(smooth_ball(8, material=material, transform=place))
    assert_light_tracing_agrees(scene, size=12)


def test_light_tracing_agrees_on_solid_principled_glass():
    clear = {"type": "principled", "transmission": 0.9, "roughness": 1, "thin_walled": False}
    assert_light_tracing_agrees(
        room(["quad"], [clear | {"absorption": [0, 1, 2], "ior": 2}] * 6, 512)
    )


@pytest.mark.parametrize("method", ["light_tracing", "photon"])
def test_textures_normal_maps_and_holes_look_the_same_by_every_method(method, tmp_path):
    texels = np.random.default_rng(0).integers((90, 90, 220, 0), (170, 170, 256, 256), (4, 4, 4))
    Image.fromarray(texels.astype("u1")).save(tmp_path / "noise.png")
    noise, plain = {"file": "noise.png"}, {"type": "principled", "roughness": 0.8}
    textured = [plain | {name: noise} for name in ("base_color", "normal", "opacity")]
    scene = room(["quad", "point"], textured * 2, 256)
    scene["objects"][-1]["emission"] = noise | {"scale": 10}
    samples = 2048 if method == "light_tracing" else 64
    image = picture(scene, tmp_path, {"render.integrator.type": method, "render.samples": samples})
    assert_alike(image, picture(scene, tmp_path), mean=0.02, block=0.06)
