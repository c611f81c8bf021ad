"""Scenes whose radiance is known exactly."""

import numpy as np
import pytest

from support.kernel_scenes import BLACK, WHITE, ball, floor, from_above, quad, settings
from support.rendering import picture, render, write_exr

HALF_PERCENT = 0.005


def irradiance(*, objects=(), samples=1024, folder=".", **more):
    """At the origin of a white floor."""
    scene = {"camera": from_above(), "objects": [floor(material=WHITE), *objects], **more}
    return np.pi * picture(scene | {"render": settings(4, samples)}, folder).mean()


def toward(polar, turn=0):
    polar, turn = np.radians([polar, turn])
    return np.array([np.sin(polar) * np.cos(turn), np.cos(polar), np.sin(polar) * np.sin(turn)])


def seen_from(direction, objects, samples=16, **more):
    camera = {"type": "orthographic", "position": list(3 * direction), "height": 1e-3}
    scene = {"camera": camera | {"up": [0, 0, -1]}, "objects": objects, **more}
    return picture(scene | {"render": settings(2, samples)}).mean(axis=(0, 1))


def test_a_point_light_falls_with_the_square_of_distance_and_the_cosine():
    light = {"type": "point", "position": [3, 4, 0], "intensity": 50}
    assert irradiance(lights=[light]) == pytest.approx(50 * 0.8 / 25, rel=1e-3)


@pytest.mark.parametrize("angle", [0, 15, 25, 35, 45])
def test_a_spot_light_fades_as_gltf_says(angle):
    light = {"type": "spot", "position": list(2 * toward(angle)), "intensity": 4}
    cosine, inner, outer = np.cos(np.radians([angle, 20, 40]))
    expected = cosine * np.clip((cosine - outer) / (inner - outer), 0, 1) ** 2
    measured = irradiance(lights=[light | {"inner_angle": 20, "outer_angle": 40}])
    assert measured == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("angle", "diameter"), [(0, 0), (60, 0), (60, 0.53), (40, 90), (0, 180)])
def test_a_directional_light_gives_its_irradiance_whatever_its_size(angle, diameter):
    light = {"type": "directional", "direction": list(-toward(angle)), "irradiance": 2}
    measured = irradiance(lights=[light | {"angular_diameter": diameter}])
    assert measured == pytest.approx(2 * toward(angle)[1], rel=1e-3)


@pytest.mark.parametrize("radius", [1e-3, 0.5, 3.9])
def test_a_sphere_light_is_a_point_light_of_the_same_power(radius):
    lamp = ball([3, 4, 0], radius, emission=2, material=BLACK)
    expected = 2 * np.pi * radius**2 * 0.8 / 25
    assert irradiance(objects=[lamp]) == pytest.approx(expected, rel=HALF_PERCENT)


@pytest.mark.parametrize("half", [0.01, 1, 8])
def test_a_square_light_follows_its_form_factor_and_is_dark_behind(half):
    lamp = {"emission": 1, "material": BLACK}
    down = quad([-half, 1, -half], [2 * half, 0, 0], [0, 0, 2 * half], **lamp)
    x = half / np.hypot(half, 1)
    assert irradiance(objects=[down]) == pytest.approx(4 * x * np.arctan(x), rel=HALF_PERCENT)
    assert irradiance(objects=[floor(half, 1, **lamp)], samples=4) == 0


def test_a_sun_of_one_texel_converges_in_64_samples(tmp_path):
    sky = np.zeros((128, 256, 3))
    sky[30, 77] = 1e6
    write_exr(tmp_path / "sun.exr", sky)
    polar, texel = 30.5 / 128 * np.pi, np.pi / 128
    scene = {"camera": from_above(), "objects": [floor(material=WHITE)], "render": settings(4, 64)}
    image = picture(scene | {"environment": {"file": "sun.exr", "rotation": 25}}, tmp_path)
    expected = 1e6 * texel**2 * np.sin(polar) * np.cos(polar) / np.pi
    np.testing.assert_allclose(image, expected, rtol=0.02)


ANGLES = [(1, 1, 0), (30, 30, 180), (45, 35, 170), (70, 60, 185), (20, 50, 90), (80, 80, 180)]


def reflectance(material, light, view, turn):
    sun = {"type": "directional", "direction": list(-toward(light))}
    seen = seen_from(toward(view, turn), [floor(material=material)], lights=[sun])
    return seen / toward(light)[1]


@pytest.mark.parametrize(("light", "view", "turn"), ANGLES)
@pytest.mark.parametrize("alpha", [0.02, 0.15, 0.6])
def test_ward_follows_its_formula(alpha, light, view, turn):
    wi, wo = toward(light), toward(view, turn)
    tangent2 = (wi + wo) @ (wi + wo) / (wi + wo)[1] ** 2 - 1
    lobe = np.exp(-tangent2 / alpha**2) / (4 * np.pi * alpha**2 * np.sqrt(wi[1] * wo[1]))
    ward = {"type": "ward", "diffuse": 0.3, "specular": 0.4, "slope_deviation": alpha}
    expected = 0.3 / np.pi + 0.4 * lobe
    np.testing.assert_allclose(reflectance(ward, light, view, turn), expected, rtol=HALF_PERCENT)


@pytest.mark.parametrize(("light", "view", "turn"), ANGLES)
@pytest.mark.parametrize("exponent", [1, 50, 5000])
def test_phong_follows_its_formula(exponent, light, view, turn):
    lobe = max(toward(light, 180) @ toward(view, turn), 0) ** exponent
    phong = {"type": "phong", "diffuse": 0.3, "specular": 0.4, "exponent": exponent}
    expected = 0.3 / np.pi + 0.4 * (exponent + 2) / (2 * np.pi) * lobe
    np.testing.assert_allclose(reflectance(phong, light, view, turn), expected, rtol=HALF_PERCENT)


def fresnel(angle, index):
    cosine, sine = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    root = np.sqrt(index**2 - sine**2 + 0j)
    s, p = (
        (cosine - root) / (cosine + root),
        (index**2 * cosine - root) / (index**2 * cosine + root),
    )
    return (abs(s) ** 2 + abs(p) ** 2) / 2


@pytest.mark.parametrize("angle", [0, 45, 70, 85])
def test_metal_and_glass_reflect_by_fresnels_equations(angle):
    eta, k, sky = np.array([0.14, 0.37, 1.44]), np.array([3.98, 2.39, 1.6]), {"color": 1}
    gold = floor(material={"type": "metal", "eta": list(eta), "k": list(k)})
    seen = seen_from(toward(angle), [gold], environment=sky)
    np.testing.assert_allclose(seen, fresnel(angle, eta + 1j * k), rtol=1e-4)
    pond = [floor(material={"type": "glass"}), floor(height=-0.1, material=BLACK)]
    seen = seen_from(toward(angle), pond, 16384, environment=sky)
    np.testing.assert_allclose(seen, fresnel(angle, 1.5), rtol=HALF_PERCENT)


@pytest.mark.parametrize(
    "clear",
    [
        {"type": "glass"},
        {"type": "principled", "base_color": 1, "roughness": 0, "transmission": 1}
        | {"thin_walled": False},
    ],
    ids=["glass", "principled"],
)
@pytest.mark.parametrize("shape", [ball(), {"type": "box", "min": [-1] * 3, "max": [1] * 3}])
def test_a_solid_absorbs_by_beers_law(clear, shape):
    absorption = np.array([0, 0.3, 1])
    solid = shape | {"material": clear | {"absorption": list(absorption)}}
    once, reflected = np.exp(-2 * absorption), fresnel(0, 1.5)
    expected = reflected + (1 - reflected) ** 2 * once / (1 - reflected * once)
    seen = seen_from(toward(0), [solid], 4096, environment={"color": 1})
    np.testing.assert_allclose(seen, expected, rtol=HALF_PERCENT)


def test_a_lamp_within_a_solid_is_dimmed_on_its_way_to_a_surface():
    absorption = np.array([0, 0.3, 1])
    tank = {"type": "box", "min": [-9, -1, -9], "max": [9, 2, 9]}
    tank["material"] = {"type": "glass", "ior": 1, "absorption": list(absorption)}
    floor = quad([-5, 0, 5], [10, 0, 0], [0, 0, -10], material={"type": "diffuse", "color": 1})
    lamp = {"type": "point", "position": [0, 1.5, 0], "intensity": np.pi * 1.5**2}
    camera = {"position": [0, 5, 0], "look_at": [0, 0, 0], "up": [0, 0, -1], "fov": 0.01}
    scene = {
        "camera": camera,
        "objects": [tank, floor],
        "lights": [lamp],
        "render": settings(2, 16),
    }
    seen = picture(scene).mean(axis=(0, 1))
    np.testing.assert_allclose(seen, np.exp(-(2 + 1.5) * absorption), rtol=HALF_PERCENT)


def facing(depth, left=-50, **more):
    """A glowing wall before a camera at the origin."""
    return quad([left, -50, -depth], [100, 0, 0], [0, 100, 0], material=BLACK, **more)


AHEAD = {"position": [0, 0, 0], "look_at": [0, 0, -1], "fov": 90}


@pytest.mark.parametrize("focus", [1, 2, 4])
def test_a_lens_blurs_an_edge_by_its_circle_of_confusion(focus):
    camera = AHEAD | {"aperture_radius": 0.5, "focus_distance": focus}
    scene = {"camera": camera, "objects": [facing(2, left=0, emission=1)]}
    row = picture(scene | {"render": settings(32, 256)}).mean(axis=(0, 2))
    across = (np.arange(32 * 50) + 0.5) / (16 * 50) - 1
    t = np.clip(across / (0.5 * abs(1 / focus - 1 / 2) + 1e-9), -1, 1)
    disk_share = 0.5 + (t * np.sqrt(1 - t * t) + np.arcsin(t)) / np.pi
    np.testing.assert_allclose(row, disk_share.reshape(32, 50).mean(axis=1), atol=0.01)


@pytest.mark.parametrize(
    ("clip", "depth"), [({}, 1), ({"near": 1.01}, 2), ({"far": 1.01}, 1), ({"far": 0.99}, 0)]
)
def test_clipping_goes_by_planar_depth(clip, depth):
    scene = {"camera": AHEAD | clip, "objects": [facing(1, emission=1), facing(2, emission=2)]}
    layers = render(scene | {"render": settings(8, 4, passes=["depth"])})
    assert (layers["color"] == depth).all()
    np.testing.assert_allclose(layers["depth"], depth, rtol=1e-5)


@pytest.mark.parametrize("distance", [2, 500])
def test_an_orthographic_camera_shows_true_size_at_any_distance(distance):
    scene = {"camera": from_above(4, distance), "objects": [ball(emission=1, material=BLACK)]}
    image = picture(scene | {"render": settings(32, 64)})
    assert image.mean() == pytest.approx(np.pi / 16, rel=2e-3)
