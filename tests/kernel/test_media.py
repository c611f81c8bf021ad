"""Participating media against closed forms."""

import numpy as np
import pytest

from support.kernel_scenes import BLACK, WHITE, assert_alike, ball, floor, room, smooth_ball
from support.media_scenes import INVISIBLE, puff, seen_from_above, slab, volume
from support.rendering import picture, render

SIGMA = np.array([0.3, 1.0, 2.5])
GRID = {"file": "grid.npy"}


def mean_of(scene, folder="."):
    return picture(scene, folder).mean(axis=(0, 1))


@pytest.fixture
def ones(tmp_path):
    np.save(tmp_path / "grid.npy", np.ones((3, 4, 5)))
    return tmp_path


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_absorption_follows_beers_law_with_no_noise(scale):
    scene = seen_from_above(
        [slab(0.7 * scale, half=scale, absorption=(SIGMA / scale / 2).tolist(), density=2)]
    )
    scene["camera"] |= {"position": [0, scale, 0], "height": 1e-3 * scale}
    np.testing.assert_allclose(picture(scene), np.tile(np.exp(-0.7 * SIGMA), (4, 4, 1)), rtol=1e-3)


@pytest.mark.parametrize("density", [1, GRID], ids=["homogeneous", "grid"])
@pytest.mark.parametrize("sigma", [SIGMA, SIGMA * 0], ids=["absorbing", "clear"])
def test_an_emitting_slab_has_its_closed_form(ones, density, sigma):
    emission, medium = np.array([3, 2, 1]), {"absorption": sigma.tolist(), "density": density}
    scene = seen_from_above([slab(2, half=1, emission=emission.tolist(), **medium)], 8192, sky=0)
    expected = emission * ((1 - np.exp(-2 * sigma)) / sigma if sigma.any() else 2)
    np.testing.assert_allclose(mean_of(scene, ones), expected, rtol=0.005)


@pytest.mark.parametrize("material", [INVISIBLE, {"type": "glass"}], ids=["bare", "in glass"])
@pytest.mark.parametrize("density", [1, GRID], ids=["homogeneous", "grid"])
def test_a_colored_medium_that_only_scatters_vanishes_in_a_white_furnace(
    tmp_path, density, material
):
    np.save(tmp_path / "grid.npy", puff())
    medium = {"scattering": [0.5, 2, 6], "anisotropy": 0.6, "density": density}
    scene = seen_from_above([ball(material=material, interior=medium)], 4096)
    np.testing.assert_allclose(mean_of(scene, tmp_path), 1, rtol=0.015)


def test_a_deep_medium_reflects_what_chandrasekhars_function_gives():
    """Seen along the normal, that is 1 - H(1) √(1 - albedo)."""
    albedo, h_of_one = np.array([0.5, 0.8, 0.9]), np.array([1.25126, 1.59822, 1.85010])
    medium = {
        "scattering": (albedo * SIGMA * 20).tolist(),
        "absorption": ((1 - albedo) * SIGMA * 20).tolist(),
    }
    reflected = mean_of(seen_from_above([slab(20, **medium)], 65536))
    np.testing.assert_allclose(reflected, 1 - h_of_one * np.sqrt(1 - albedo), rtol=0.01)


@pytest.mark.parametrize("axis", range(3))
def test_a_grid_is_indexed_zyx_with_values_at_cell_centers(tmp_path, axis):
    """Each ray runs along a line of voxels, or midway between two lines."""
    values = np.random.default_rng(1).random((2, 3, 4)) * 2
    np.save(tmp_path / "grid.npy", values)
    box = volume([0, 0, 0], [4, 3, 2], absorption=0.4, density=GRID)
    for shift in 0, 0.5:
        start = np.array([0.5, 0.5, 0.5]) + shift * np.roll([0, 1, 0], axis)
        forward = np.roll([1, 0, 0], axis)
        view = {"position": (start - 2 * forward).tolist(), "look_at": start.tolist()}
        scene = seen_from_above([box], 4096)
        scene["camera"] |= view | {"up": np.roll([0, 1, 0], axis).tolist()}
        lines = np.moveaxis(values.T, [axis, (axis + 1) % 3], [0, 1])[:, :2, 0].sum(axis=0)
        expected = np.exp(-0.4 * (lines[0] * (1 - shift) + lines[1] * shift))
        np.testing.assert_allclose(mean_of(scene, tmp_path), expected, rtol=0.02)


def test_a_grid_follows_its_objects_transform_and_each_copy_has_its_own(tmp_path):
    np.save(tmp_path / "grid.npy", np.array([0, 0, 1, 1.0]).reshape(1, 1, 4))
    box = volume([1, -0.5, -0.5], [5, 0.5, 0.5], absorption=1, density=GRID)
    turned = box | {
        "transform": {"scale": [1, 0.5, 1], "rotate": [0, 180, 0], "translate": [4.5, 0, 0]}
    }
    empty_here = box | {"transform": {"translate": [-1.5, -2, 0]}}
    scene = seen_from_above([empty_here, turned], 4096)
    np.testing.assert_allclose(mean_of(scene, tmp_path), np.exp(-0.5), rtol=0.01)


@pytest.mark.parametrize(
    ("inner", "depth"),
    [
        (volume([-0.2] * 3, [0.2] * 3, absorption=2), 0.6 * 0.5 + 0.4 * 2),
        (ball(radius=0.2, material={"type": "glass", "ior": 1}), 0.6 * 0.5),
        (
            ball(
                radius=0.2,
                material={"type": "glass", "ior": 1, "absorption": 1},
                interior={"absorption": 2},
            ),
            0.3 + 1.2,
        ),
    ],
    ids=["volume", "glass", "tinted glass with a medium"],
)
def test_the_inner_of_two_nested_objects_fills_its_space(inner, depth):
    scene = seen_from_above([inner, slab(1, top=0.5, half=1, absorption=0.5)], 64)
    np.testing.assert_allclose(mean_of(scene), np.exp(-depth), rtol=2e-3)


def test_the_camera_may_start_in_an_interior():
    scene = seen_from_above(
        [smooth_ball(24, material=INVISIBLE, interior={"absorption": 0.2}, transform={"scale": 3})]
    )
    np.testing.assert_allclose(mean_of(scene), np.exp(-0.2 * 5), rtol=2e-3)


def test_the_atmosphere_fills_the_box_of_the_objects_and_the_camera():
    """The sun comes in at the camera's height, and the floor's light goes back up to it."""
    sun = {"type": "directional", "irradiance": np.pi}
    fog = {"absorption": SIGMA.tolist(), "density": 0.25}
    scene = seen_from_above([floor(material=WHITE)], sky=0, lights=[sun], atmosphere=fog)
    np.testing.assert_allclose(mean_of(scene), np.exp(-SIGMA), rtol=1e-3)


@pytest.mark.parametrize("density", [1, GRID], ids=["homogeneous", "grid"])
def test_shadow_rays_gather_transmittance_across_boundaries(ones, density):
    """One volume lies flush on the floor, and the camera looks under the other."""
    layers = [
        slab(0.25, top=0.25, half=1, absorption=1),
        slab(0.5, top=4, half=1, absorption=SIGMA.tolist(), density=density),
    ]
    pane = floor(height=3, material={"type": "glass", "thin": True, "ior": 1, "transmittance": 0.5})
    lamp = {"type": "point", "position": [0, 5, 0], "intensity": 25 * np.pi}
    scene = seen_from_above(
        [floor(material=WHITE), pane, *layers], 8192, sky=0, bounces=1, lights=[lamp]
    )
    np.testing.assert_allclose(mean_of(scene, ones), 0.5 * np.exp(-0.5 - 0.5 * SIGMA), rtol=0.01)


def single_scattering(lamp, g, cone=None):
    """Integrate along the ray from y = 2 down to the floor, for a lamp of intensity 1."""
    t = (np.arange(200_000) + 0.5) / 100_000
    span = np.array(lamp) - np.stack([0 * t, 2 - t, 0 * t], axis=1)
    distance = np.linalg.norm(span, axis=1)
    phase = (1 - g * g) / (4 * np.pi * (1 + g * g + 2 * g * span[:, 1] / distance) ** 1.5)
    if cone:
        phase *= np.clip((span[:, 0] / distance - cone) / (1 - cone), 0, 1) ** 2
    lit = phase / distance**2 * np.exp(-0.2 * SIGMA[:, None] * (t + distance))
    return 0.15 * SIGMA * lit.mean(axis=1) * 2


@pytest.mark.parametrize(
    ("lights", "g"),
    [
        ([{"type": "point", "position": [0.02, 1.2, 0]}], 0),
        (
            [{"type": "spot", "position": [0.5, 1, 0], "direction": [-1, 0, 0], "outer_angle": 10}],
            0.7,
        ),
        ([{"type": "point", "position": [0.05 * n, 0.3 * n, 0]} for n in range(1, 7)], -0.4),
    ],
    ids=["bulb", "spot", "six bulbs"],
)
def test_lamps_in_fog_converge_to_the_single_scattering_integral_in_few_samples(lights, g):
    fog = {
        "scattering": (0.15 * SIGMA).tolist(),
        "absorption": (0.05 * SIGMA).tolist(),
        "anisotropy": g,
    }
    scene = seen_from_above(
        [floor(material=BLACK)], 256, 0, bounces=1, lights=lights, atmosphere=fog
    )
    scene["camera"]["height"] = 1e-5
    cones = ["outer_angle" in each and np.cos(np.radians(each["outer_angle"])) for each in lights]
    expected = sum(
        single_scattering(each["position"], g, cone)
        for each, cone in zip(lights, cones, strict=True)
    )
    image = picture(scene)
    np.testing.assert_allclose(image.mean(axis=(0, 1)), expected, rtol=0.01)
    assert (image.std(axis=(0, 1)) < 0.05 * expected).all()


@pytest.fixture(scope="module")
def foggy_room():
    scene = room(materials=[], samples=512) | {
        "atmosphere": {"scattering": [0.2, 0.4, 0.6], "anisotropy": 0.4}
    }
    scene["lights"].append({"type": "area", "position": [0, 1, 0], "size": 0.5, "radiance": 2})
    return scene, picture(scene)


@pytest.mark.parametrize(
    "changes",
    [
        {"render.integrator.next_event": False},
        {"render.integrator.mis": "none"},
        {"render.integrator.light_selection": "power"},
        {"atmosphere.density": GRID},
    ],
    ids=str,
)
def test_every_way_of_finding_light_in_fog_agrees(foggy_room, ones, changes):
    scene, expected = foggy_room
    assert_alike(picture(scene, ones, changes), expected, mean=0.015, block=0.1, size=8)


def test_limits_on_one_kind_of_bounce_end_paths_as_the_total_does():
    lamp = {"type": "point", "position": [0.3, 1, 0]}
    fog = seen_from_above(
        [floor(material=BLACK)], 64, 0, lights=[lamp], atmosphere={"scattering": 1}
    )
    for scene, key in (
        (fog, "max_volume_bounces"),
        (room(materials=[], samples=4), "max_diffuse_bounces"),
    ):
        by_total = picture(scene, ".", {"render.integrator.max_bounces": 2})
        assert (picture(scene, ".", {f"render.integrator.{key}": 2}) == by_total).all()
        assert picture(scene).mean() > 1.02 * by_total.mean()


@pytest.mark.parametrize("density", [1, GRID], ids=["homogeneous", "grid"])
def test_alpha_is_what_a_medium_takes_from_the_background(ones, density):
    medium = {"scattering": (SIGMA * 0.3).tolist(), "absorption": 0.4, "density": density}
    scene = seen_from_above([slab(half=1, **medium)], 4096)
    layers = render(scene, ones, {"render.transparent_background": True})
    assert layers["alpha"].mean() == pytest.approx(1 - np.exp(-0.4 - 0.3 * SIGMA).mean(), rel=0.01)


def test_depth_ids_and_normals_see_through_a_medium_and_albedo_blends():
    ground = floor(height=-2, material=WHITE | {"color": [1, 0, 0]})
    scene = seen_from_above([slab(scattering=1), ground], 1024)
    layers = render(scene, ".", {"render.passes": ["depth", "object_id", "normal", "albedo"]})
    np.testing.assert_allclose(layers["depth"], 4, rtol=1e-5)
    assert (layers["object_id"] == 2).all()
    np.testing.assert_allclose(layers["normal"][..., 1], 1, rtol=1e-5)
    hidden = 1 - np.exp(-1)
    np.testing.assert_allclose(layers["albedo"].mean(axis=(0, 1)), [1, hidden, hidden], rtol=0.01)


def test_a_catcher_shows_a_volumes_shadow_but_not_the_atmospheres():
    catcher, sun = floor(shadow_catcher=True), {"type": "directional"}
    scene = seen_from_above([catcher, slab(1, top=4, absorption=0.5)], 64, 0, lights=[sun])
    clear = {"render.transparent_background": True}
    assert render(scene, ".", clear)["alpha"].mean() == pytest.approx(1 - np.exp(-0.5), rel=2e-3)
    hazy = render(scene, ".", clear | {"atmosphere.absorption": 0.1})["alpha"].mean()
    assert hazy == pytest.approx(1 - np.exp(-0.5 - 0.2), rel=2e-3)


def test_a_holdout_is_a_hole_for_the_camera_alone():
    mirror = floor(height=-1, material={"type": "mirror"})
    scene = seen_from_above([floor(material=WHITE, emission=1, holdout=True), mirror])
    layers = render(scene, ".", {"render.transparent_background": True})
    assert not layers["alpha"].any()
    assert not layers["color"].any()
    lamp = floor(
        height=3,
        material=BLACK,
        emission=2,
        holdout=True,
        transform={"rotate": [180, 0, 0], "translate": [0, 6, 0]},
    )
    np.testing.assert_allclose(mean_of(seen_from_above([lamp, mirror])), 2, rtol=1e-5)
