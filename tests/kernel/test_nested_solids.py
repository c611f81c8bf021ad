"""Overlapping and nested solids, a camera inside one, and dispersion."""

from itertools import pairwise

import numpy as np
import pytest

from support.kernel_scenes import (
    BLACK,
    WHITE,
    assert_alike,
    ball,
    floor,
    from_above,
    mesh,
    room,
    settings,
    smooth_ball,
)
from support.rendering import picture

SKY = {"environment": {"color": 1}}


def glass(ior=1.5, absorption=0, **more):
    return {"type": "glass", "ior": ior, "absorption": absorption, **more}


def slab(low, high, material, half=1):
    return {
        "type": "box",
        "min": [-half, low, -half],
        "max": [half, high, half],
        "material": material,
    }


def through(objects, camera=None, samples=4096):
    """What the camera sees of a panel below, straight through the objects."""
    panel = floor(50, -20, material=BLACK, emission=1)
    scene = {"camera": camera or from_above(1e-3, 9), "objects": [*objects, panel]}
    options = settings(4, samples, integrator={"max_bounces": 60})
    return picture(scene | {"render": options}).mean(axis=(0, 1))


def stack(*indices):
    """The transmittance of clear layers at normal incidence, with all their interreflections."""
    reflectances = [((a - b) / (a + b)) ** 2 for a, b in pairwise(indices)]
    return 1 / (1 + sum(r / (1 - r) for r in reflectances))


def test_each_boundary_has_the_indices_of_its_two_sides():
    objects = [slab(0, 3, glass(2)), slab(1, 2, glass(2.4), 0.5)]
    np.testing.assert_allclose(through(objects), stack(1, 2, 2.4, 2, 1), rtol=0.01)


def test_a_liquid_that_overlaps_its_walls_touches_them():
    objects = [slab(0, 1.1, glass(2)), slab(1, 3, glass(1.5)), slab(2.9, 4, glass(2))]
    np.testing.assert_allclose(through(objects), stack(1, 2, 1.5, 2, 1), rtol=0.01)


@pytest.mark.parametrize("turn", [0, 30])
def test_a_liquid_that_fits_its_walls_exactly_touches_them(turn):
    layers = [slab(0, 1, glass(2)), slab(1, 3, glass(1.5, [0, 0.3, 0])), slab(3, 4, glass(2))]
    group = {"type": "group", "objects": layers, "transform": {"rotate": [0, turn, 0]}}
    expected = stack(1, 2, 1.5, 2, 1) * np.exp([0, -0.6, 0])
    np.testing.assert_allclose(through([group]), expected, rtol=0.02)


def test_two_blocks_of_one_glass_that_touch_are_one_block():
    objects = [slab(0, 1, glass()), slab(1, 2, glass())]
    np.testing.assert_allclose(through(objects), stack(1, 1.5, 1), rtol=0.01)


def test_each_side_of_a_nested_mix_keeps_its_index():
    second_side = {"type": "mix", "a": glass(1.2), "b": glass(2.5), "factor": 1}
    objects = [slab(0, 3, glass(1)), slab(1, 2, second_side, 0.5)]
    np.testing.assert_allclose(through(objects), stack(1, 2.5, 1), rtol=0.01)


def test_a_transparent_shadow_has_the_indices_and_absorption_of_nested_solids():
    drink, ice = glass(2, [0, 0.5, 1]), glass(1.5, [0.2, 0, 0])
    clear = {"transparent_shadows": True}
    objects = [slab(2, 4, drink | clear), slab(2.5, 3.5, ice | clear, 0.5)]
    objects.append(slab(3.75, 3.9, drink | clear | {"priority": -1}, 0.5))  # Two false boundaries.
    scene = {
        "camera": from_above(1e-3, 1),
        "objects": [floor(0.01, material=WHITE), *objects],
        "lights": [{"type": "directional", "irradiance": np.pi}],
        "render": settings(2, 4, integrator={"max_bounces": 1}),
    }
    faces = ((1 - (1 / 3) ** 2) * (1 - (0.5 / 3.5) ** 2)) ** 2
    expected = faces * np.exp([-0.2, -0.5, -1])
    np.testing.assert_allclose(picture(scene).mean(axis=(0, 1)), expected, rtol=1e-3)


def test_a_model_made_of_interfaces_keeps_their_relative_indices():
    def interface(height, ior):
        corners = [[-1, height, 1], [1, height, 1], [1, height, -1], [-1, height, -1]]
        rim = [[2, 0, 2], [2, 4, 2], [2, 4, 1.9]]  # It makes the boxes overlap.
        return mesh(corners + rim, [[0, 1, 2], [0, 2, 3], [4, 5, 6]], material=glass(ior))

    objects = [interface(3, 2), interface(2, 1.5), interface(1, 1 / 3)]
    np.testing.assert_allclose(through(objects), stack(1, 2, 3, 1), rtol=0.01)


def test_two_parts_of_one_material_have_no_boundary_between_them():
    objects = [slab(0, 2, glass(2)), slab(1, 3, glass(2))]
    np.testing.assert_allclose(through(objects), stack(1, 2, 1), rtol=0.01)


@pytest.mark.parametrize(
    ("red", "blue", "lengths"), [(1, 0, (2, 2)), (0, 1, (1, 3)), (-1, 0, (1, 3)), (0, 0, (2, 2))]
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_higher_priority_fills_the_overlap_and_then_the_smaller_solid(
    red, blue, lengths, order
):
    objects = [
        slab(0, 2, glass(1, [0, 0, 0.5], priority=red)),
        slab(1, 4, glass(1, [0.5, 0, 0], priority=blue)),
    ]
    expected = np.exp(-0.5 * np.array([lengths[1], 0, lengths[0]]))
    np.testing.assert_allclose(through(objects[::order], samples=512), expected, rtol=0.01)


def test_a_drink_absorbs_on_both_sides_of_its_ice_and_not_within():
    objects = [slab(0, 4, glass(1, [0, 0.5, 0])), ball([0, 2, 0], 0.5, material=glass(1))]
    objects.append(slab(3.5, 4.5, glass(1), 0.3))  # This cube floats.
    np.testing.assert_allclose(through(objects, samples=512), np.exp([0, -1.25, 0]), rtol=0.01)


def test_a_bubble_is_the_same_with_an_absolute_or_a_relative_index():
    def bubble(ior):
        objects = [ball(material=glass()), ball(radius=0.6, material=glass(ior))]
        objects.append(floor(0.7, -2, material=BLACK, emission=1))
        return picture(
            {"camera": from_above(2, 3), "objects": objects, "render": settings(12, 256)}
        )

    assert_alike(bubble(1), bubble(1 / 1.5), mean=0.005, block=0.02)


@pytest.mark.parametrize(
    "solid",
    [ball(radius=9), smooth_ball(8, transform={"scale": [9, 8, -9]}), slab(-9, 9, None, 9)],
    ids=["sphere", "mirrored mesh", "box"],
)
@pytest.mark.parametrize(
    "camera", [from_above(1e-3, 2), {"position": [0, 2, 0], "up": [0, 0, 1], "fov": 0.1}], ids=str
)
def test_a_camera_inside_a_solid_sees_through_it(camera, solid):
    objects = [solid | {"material": glass(1.33, [0, 0.5, 1])}, floor(1, material=BLACK, emission=1)]
    np.testing.assert_allclose(through(objects, camera, 4), np.exp([0, -1, -2]), rtol=1e-3)
    objects.append(slab(0.5, 1, glass(1.33, [0, 0.5, 1], priority=1), 0.5))  # It has no contrast.
    np.testing.assert_allclose(through(objects, camera, 256), np.exp([0, -1, -2]), rtol=0.01)


@pytest.mark.parametrize("dispersion", [0, 2])
def test_clear_solids_that_overlap_vanish_in_a_white_furnace(dispersion):
    objects = [
        ball([x, 0, 0], radius, material=glass(ior, dispersion=dispersion))
        for x, radius, ior in [(-0.3, 0.7, 1.5), (0.3, 0.6, 1.33), (0.1, 0.2, 2.4)]
    ]
    options = settings(12, 512, integrator={"max_bounces": 200})
    image = picture({"camera": from_above(2, 3), "objects": objects, "render": options, **SKY})
    np.testing.assert_allclose(image.mean(axis=(0, 1)), 1, atol=0.005)


@pytest.mark.parametrize(
    "method",
    [{"type": "light_tracing"}, {"type": "photon", "photons": 100_000, "caustic_photons": 300_000}],
    ids=lambda method: method["type"],
)
def test_paths_from_the_lights_cross_nested_solids_as_paths_from_the_camera_do(method):
    objects = [
        floor(1, material=WHITE),
        floor(
            0.8,
            2.5,
            material=BLACK,
            emission=1,
            transform={"rotate": [180, 0, 0], "translate": [0, 5, 0]},
        ),
        ball([0, 1.4, 0], 0.7, material=glass(1.33, [0, 1, 2])),
        ball([0.3, 1.6, 0], 0.55, material=glass(1.8, dispersion=1)),
    ]
    scene = {"camera": from_above(1), "objects": objects}
    image = picture(
        scene | {"render": settings(6, 32768 if len(method) == 1 else 256, integrator=method)}
    )
    assert_alike(image, picture(scene | {"render": settings(6, 8192)}), mean=0.03, block=0.03)


def test_dispersion_follows_the_abbe_number():
    """Fresnel's reflectance at normal incidence gives away each channel's index."""
    ior, abbe = 2.0, 4.0
    u = (np.arange(3000) + 0.5) / 3000
    blue, red = np.clip((0.5 - u) * 3, 0, 1), np.clip((u - 0.5) * 3, 0, 1)
    nanometers = 420 + 250 * u
    indices = ior + (ior - 1) / abbe * (523655 / nanometers**2 - 1.5168)
    expected = (stack(1, indices, 1) * np.array([red, 1 - red - blue, blue]) * 3).mean(axis=1)
    seen = through([slab(0, 1, glass(ior, dispersion=20 / abbe))], samples=16384)
    np.testing.assert_allclose(seen, expected, rtol=0.01)
    assert seen[0] > seen[1] > seen[2]


def test_a_tilted_block_shifts_blue_further_than_red():
    block = {
        "type": "box",
        "min": [-1, 0, -1],
        "max": [1, 2, 1],
        "material": glass(1.3, dispersion=8),
    }
    block["transform"] = {"rotate": [0, 0, 35], "translate": [0.5, 1, 0]}
    slit = floor(0.05, -1, material=BLACK, emission=1, transform={"scale": [1, 1, 40]})
    scene = {"camera": from_above(2, 9), "objects": [block, slit]}
    image = picture(scene | {"render": settings(64, 32, integrator={"max_bounces": 2})})[32]
    assert image.any()
    centers = (image * np.arange(64)[:, None]).sum(axis=0) / image.sum(axis=0)
    red, green, blue = abs(centers - 31.5)
    assert red < green < blue


def test_solids_that_lie_apart_get_the_same_picture_with_the_list_of_solids():
    apart = room(materials=[glass(), glass(1.33, [1, 2, 3]), glass(2, roughness=0.5)], samples=32)
    far_away = [ball([0, -50, x], 1, material=glass()) for x in (0, 1)]
    nested = apart | {"objects": apart["objects"] + far_away}
    assert_alike(picture(nested), picture(apart), mean=0.02, block=0.2)
