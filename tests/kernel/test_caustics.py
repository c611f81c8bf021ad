"""The path tracer's caustics, against closed forms and against path tracing alone."""

import math

import numpy as np
import pytest

import rayfarm
from rayfarm_core import launch
from rayfarm_core.launch.kernels import BASIC_PATH_TRACING, path_kernel
from rayfarm_core.launch.prepasses import with_results
from rayfarm_core.prepass import EVERY_SAMPLE, VALID_UNTIL
from support.kernel_scenes import (
    BLACK,
    WHITE,
    assert_alike,
    ball,
    floor,
    from_above,
    quad,
    room,
    settings,
)
from support.rendering import build, picture, prepass_results, write_exr

GLASS, MIRROR = {"type": "glass", "ior": 1.5}, {"type": "mirror", "color": 1}
SUN = {"type": "directional", "direction": [0, -1, 0], "irradiance": math.pi}
BULB = {"type": "point", "position": [0, 1, 0], "intensity": math.pi}
GLOWING = {"material": BLACK, "emission": 1 / 0.02**2}
# Each is at a height of 1, and sends an intensity of pi straight up.
UPLIGHTS = {
    "point": BULB,
    "lamp": BULB | {"radius": 0.02},
    "spot": BULB | {"type": "spot", "direction": [0, 1, 0], "inner_angle": 30},
    "sphere": ball([0, 1, 0], 0.02, **GLOWING),
    "quad": floor(0.01, 1, material=BLACK, emission=math.pi / 0.02**2),
}


def lit_floor(objects, lights, *, view=0.5, samples=64, material=WHITE, **integrator):
    return {
        "camera": from_above(view),
        "objects": [floor(material=material), *objects],
        "lights": lights,
        "render": settings(32, samples, integrator=integrator),
    }


def slab(half=1, material=GLASS):
    return {"type": "box", "min": [-half, 1, -1], "max": [half, 1.1, 1], "material": material}


def assert_even(image, expected, tolerance=0.02):
    assert_alike(image, np.full_like(image, expected), mean=tolerance, block=0.15, size=16)


@pytest.mark.parametrize("light", UPLIGHTS.values(), ids=UPLIGHTS)
def test_a_mirror_adds_the_light_of_a_lamps_image(light):
    objects, lights = ([light], []) if "emission" in light else ([], [light])
    objects.append(floor(0.5, 1.5, material=MIRROR))
    image = picture(lit_floor(objects, lights, min_bounces=2, max_bounces=2))
    x, z = np.meshgrid(*[(np.arange(32) - 15.5) / 64] * 2)
    assert_even(image, np.mean(2 / (4 + x * x + z * z) ** 1.5), tolerance=0.03)


@pytest.mark.parametrize("diameter", [0, 0.5])
@pytest.mark.parametrize(("bounces", "expected"), [(2, 0), (3, 0.96**2), (12, 0.96 / 1.04)])
def test_the_sun_crosses_a_slab_within_the_bounce_limit(diameter, bounces, expected):
    sun, dark = SUN | {"angular_diameter": diameter}, {"type": "diffuse", "color": 0.01}
    image = picture(lit_floor([slab()], [sun], material=dark, max_bounces=bounces)) / 0.01
    assert image.mean() == pytest.approx(expected, rel=0.015)


def test_a_bulb_in_a_globe_lights_the_floor():
    objects = [ball([0, 1, 0], 0.2, material=GLASS)]
    x, z = np.meshgrid(*[(np.arange(32) - 15.5) / 64] * 2)
    image = picture(lit_floor(objects, [BULB], max_bounces=2))
    assert_even(image, 0.96 * np.mean((1 + x * x + z * z) ** -1.5))


def test_the_bottom_of_a_pool_is_lit_and_seen_through_its_water():
    water = floor(1, 0.25, material=GLASS | {"ior": 4 / 3})
    image = picture(lit_floor([water], [SUN], max_bounces=3))
    assert_even(image, (48 / 49) ** 2 * (3 / 4) ** 2)


def test_photons_find_the_few_meters_of_an_ocean_that_are_seen():
    scene = lit_floor([], [SUN], max_bounces=3)
    scene["objects"] = [
        floor(1000, material=WHITE),
        floor(1000, 1, material=GLASS | {"ior": 4 / 3}),
    ]
    scene["camera"] = {"position": [0, 4, 0], "look_at": [0, 0, 0], "up": [0, 0, -1], "fov": 30}
    assert_even(picture(scene), (48 / 49) ** 2 * (3 / 4) ** 2, tolerance=0.04)


def test_the_sun_of_an_environment_map_is_counted_once(tmp_path):
    texels = np.full((32, 64, 3), 0.3)
    texels[3, 20] = 1000
    write_exr(tmp_path / "sky.exr", texels)
    sky = {"environment": {"file": "sky.exr"}}
    scene = lit_floor([slab(material=GLASS | {"ior": 1.0001})], [], max_bounces=3) | sky
    assert build(scene, tmp_path).caustics
    assert_even(picture(scene, tmp_path), picture(lit_floor([], []) | sky, tmp_path).mean())


def test_the_edge_of_a_caustic_sharpens_as_samples_are_added():
    def spill(samples):
        scene = lit_floor([slab(0.125)], [SUN], samples=samples, min_bounces=3, max_bounces=3)
        columns = picture(scene).mean(axis=(0, 2))
        return 1 - columns[8:24].sum() / columns.sum()

    assert 0 < spill(1024) < 0.7 * spill(16)


@pytest.mark.parametrize(
    "receiver",
    [WHITE, {"type": "principled", "roughness": 0.4}, {"type": "metal", "roughness": 0.19}],
    ids=["diffuse", "plastic", "metal"],
)
def test_photons_and_paths_share_a_large_lamp_without_changing_the_picture(receiver):
    rough, thin = GLASS | {"roughness": 0.3, "absorption": [0, 1, 2]}, GLASS | {"thin": True}
    materials = [GLASS, MIRROR, rough, thin, {"type": "metal", "roughness": 0.15}, receiver]
    scene = room(["quad", "sphere"], materials, samples=2048, min_bounces=2)
    scene["objects"][0]["material"] = receiver
    merged, alone = (
        picture(
            scene, overrides={f"render.integrator.{key}": each for key in ("caustics", "guiding")}
        )
        for each in (True, False)
    )
    unmerged = picture(scene, overrides={"render.integrator.caustics": False, "render.samples": 4})
    first = picture(scene, overrides={"render.integrator.caustics": True, "render.samples": 4})
    assert (first != unmerged).mean() > 0.1
    assert_alike(merged, alone, mean=0.02, block=0.1)


def test_no_photon_lights_the_far_side_of_a_thin_wall():
    scene = lit_floor([slab(), floor(10, -0.001, material=WHITE)], [SUN])
    assert picture(scene).min() > 0
    scene["camera"] = from_above(0.5, distance=-0.5)
    assert not picture(scene).any()


FOG = {"atmosphere": {"scattering": 0.1}}
PANEL = quad([-1, 3, -1], [2, 0, 0], [0, 0, 2], emission=1)


@pytest.mark.parametrize(
    ("scene", "has_photons"),
    [
        (lit_floor([slab()], [SUN]), True),
        (lit_floor([slab()], [SUN], caustics=False), False),
        (lit_floor([slab()], [SUN]) | FOG, False),
        (lit_floor([slab(material=WHITE)], [SUN], caustics=True), False),
        (lit_floor([slab(material=GLASS | {"transparent_shadows": True})], [SUN]), False),
        (lit_floor([slab(material=GLASS | {"thin": True})], [SUN]), False),
        (lit_floor([slab(material=GLASS | {"thin": True})], [SUN], caustics=True), True),
        (lit_floor([slab(), PANEL], []), False),
        (lit_floor([slab(), PANEL], [], caustics=True), True),
        (lit_floor([slab()], []) | {"environment": {"color": 1}}, False),
    ],
)
def test_only_a_scene_with_a_small_light_and_a_caster_pays(scene, has_photons):
    frame = build(scene)
    assert bool(launch.list_prepasses(frame)) == has_photons
    assert has_photons or not frame.struct["has_caustics"]


def test_a_scene_without_caustics_keeps_the_basic_variant():
    assert path_kernel(build(lit_floor([slab(), PANEL], [])).struct) is BASIC_PATH_TRACING


@pytest.mark.parametrize(("tint", "shows"), [(1, True), (1e-3, False)])
def test_a_caustic_too_faint_to_show_is_left_to_the_basic_variant(tint, shows):
    scene = lit_floor([UPLIGHTS["sphere"], floor(0.5, 1.5, material=MIRROR | {"color": tint})], [])
    frame = build(scene)
    struct = with_results(frame, frame.struct, prepass_results(frame), 63)
    assert (path_kernel(struct) is not BASIC_PATH_TRACING) == shows
    alone = picture(scene, overrides={"render.integrator.caustics": False})
    assert (picture(scene) != alone).any() == shows


def test_skipping_the_photons_of_a_faint_caustic_changes_no_bit():
    scene = lit_floor([UPLIGHTS["sphere"], floor(0.5, 1.5, material=MIRROR | {"color": 1e-3})], [])
    scene["render"] |= {"width": 96, "height": 96, "samples": 130}
    grids = [each for each in prepass_results(build(scene)) if each[0].kind == "caustics"]
    valid_until = {prepass.first_sample: int(grid[VALID_UNTIL]) for prepass, grid in grids}
    assert valid_until == {0: 128, 4: 128, 16: 128, 32: 128, 64: 128, 128: EVERY_SAMPLE}
    assert (rayfarm.render(scene).image() == picture(scene)).all()


def test_a_prepass_has_the_same_bits_however_its_paths_are_cut():
    frame, inputs = build(room(["point", "sun"], [GLASS, MIRROR], 20, caustics=True)), {}
    for prepass in launch.list_prepasses(frame):
        whole = launch.trace_prepass(frame, prepass, range(prepass.paths), inputs)
        cuts = [0, 1, 18, prepass.paths // 3, prepass.paths]
        parts = [
            launch.trace_prepass(frame, prepass, each, inputs)
            for each in map(range, cuts, cuts[1:])
        ]
        for name, values in whole.items():
            assert len(values)
            assert np.concatenate([part[name] for part in parts]).tobytes() == values.tobytes()
        inputs[prepass.kind] = launch.finish_prepass(frame, prepass, whole, inputs)
