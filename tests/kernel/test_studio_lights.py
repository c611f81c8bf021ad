"""Area lights, lamps with a radius or a profile, and the sky's sun."""

from typing import get_args

import numpy as np
import pytest

from rayfarm_core import scene as fmt
from rayfarm_core.kernel.backend.memory import VEC3
from rayfarm_core.kernel.backend.structs import gather
from rayfarm_core.kernel.lights import LIGHT_TYPES, intersect_light, sample_emission, sample_light
from support.ies_files import WALL_WASHER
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
from support.probes import SIGNIFICANCE, fit_on_sphere, probe, uniform
from support.rendering import build, picture, render

MIRROR = {"type": "mirror"}
PANEL = {"type": "area", "position": [0, 1, 0], "radiance": 3}
BULB = {"type": "point", "position": [0, 1, 0], "intensity": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("lights")
    (path / "washer.ies").write_text(WALL_WASHER)
    return path


def on_floor(lights, folder=".", at=(0, 0), material=WHITE, objects=(), environment=None, **method):
    """The radiance that leaves one point of the floor, straight up."""
    x, z = at
    camera = from_above(1e-5, 0.01) | {"position": [x, 0.01, z], "look_at": [x, 0, z]}
    scene = {"camera": camera, "objects": [floor(material=material), *objects], "lights": lights}
    scene["render"] = settings(4, 1024, integrator={"max_bounces": 1} | method)
    return picture(scene | {"environment": environment}, folder).mean(axis=(0, 1))


def corner_form_factor(a, b):
    """Of a rectangle at height 1, from below one of its corners."""
    return sum(x / np.hypot(1, x) * np.arctan(y / np.hypot(1, x)) for x, y in [(a, b), (b, a)]) / (
        2 * np.pi
    )


@pytest.mark.parametrize("mis", ["power", "none"])
def test_area_lights_give_their_form_factors(mis):
    rectangle = on_floor([PANEL | {"size": [2, 0.5]}], at=(1, 0), mis=mis)
    np.testing.assert_allclose(rectangle, 3 * 2 * corner_form_factor(2, 0.25), rtol=3e-3)
    disk = on_floor([PANEL | {"size": 4, "shape": "disk"}], mis=mis)
    np.testing.assert_allclose(disk, 3 * 4 / 5, rtol=3e-3)


def test_up_turns_an_area_light():
    turned = on_floor([PANEL | {"size": [2, 0.5], "up": [1, 0, 0]}], at=(0, 1))
    np.testing.assert_allclose(turned, 3 * 2 * corner_form_factor(2, 0.25), rtol=3e-3)


def test_an_endless_area_light_is_a_uniform_sky():
    np.testing.assert_allclose(on_floor([PANEL | {"size": 1e30}]), 3, rtol=3e-3)


def test_an_area_light_shines_one_way_and_blocks_nothing():
    away = PANEL | {"direction": [0, 1, 0], "position": [0, 0.5, 0], "size": 5}
    np.testing.assert_allclose(on_floor([away, BULB]), 2 / np.pi, rtol=1e-4)


def test_an_area_light_may_lie_on_a_ceiling():
    lit = on_floor([PANEL | {"size": 4, "shape": "disk"}], objects=[floor(height=1)])
    np.testing.assert_allclose(lit, 3 * 4 / 5, rtol=3e-3)


@pytest.mark.parametrize("light", [PANEL | {"size": 9}, BULB | {"radius": 0.9}])
def test_the_camera_does_not_see_a_light(light):
    scene = {"camera": {"position": [0, -1, 0], "look_at": [0, 1, 0], "up": [0, 0, 1]}}
    assert not picture(scene | {"lights": [light], "render": settings(4, 4)}).any()


def test_a_mirror_shows_every_light_up_to_what_its_ray_hits():
    stack = [PANEL | {"position": [0, height, 0]} for height in (1, 2, 5)]
    aside = [PANEL | {"position": [x, 1, z]} for x in range(1, 9) for z in range(-4, 4)]
    lights = [*aside, *stack, BULB | {"radius": 0.5}]
    seen = on_floor(lights, material=MIRROR, objects=[floor(height=3, material=BLACK)])
    np.testing.assert_allclose(seen, 3 + 3 + 2 / (np.pi * 0.25), rtol=1e-4)


@pytest.mark.parametrize("radius", [1e-12, 1e-4, 0.1, 0.9])
def test_a_radius_keeps_the_intensity(radius):
    lit = on_floor([BULB | {"radius": radius}], at=(1, 0))
    np.testing.assert_allclose(lit, 2 / np.pi * 0.5**1.5, rtol=3e-3)


def test_a_surface_within_the_radius_is_lit():
    np.testing.assert_allclose(on_floor([BULB | {"radius": 2}]), 2 / (np.pi * 4), rtol=3e-3)


def test_a_radius_softens_a_shadow():
    edge = quad([0, 0.5, -5], [5, 0, 0], [0, 0, 10], material=BLACK)
    lit = on_floor([BULB | {"radius": 0.2}], objects=[edge])
    np.testing.assert_allclose(lit, 1 / np.pi, rtol=0.01)


@pytest.mark.parametrize(
    ("side", "share"), [((1, 0), 1), ((0, -1), 0.75), ((-1, 0), 0.5), ((0, 1), 0.25)]
)
def test_a_profile_turns_counter_clockwise_from_x(folder, side, share):
    lit = on_floor([BULB | {"ies": "washer.ies"}], folder, at=np.multiply(side, 3**-0.5).tolist())
    np.testing.assert_allclose(lit, 2 * share * 0.75**1.5 / np.pi, rtol=1e-3)


def test_the_tree_spends_no_sample_on_a_profiles_dark_side(folder):
    away = BULB | {"ies": "washer.ies", "direction": [0, 1, 0], "intensity": 1000}
    np.testing.assert_allclose(on_floor([away, BULB], folder), 2 / np.pi, rtol=1e-5)


def test_a_spots_cone_cuts_its_profile(folder):
    spot = BULB | {"type": "spot", "ies": "washer.ies", "inner_angle": 10, "outer_angle": 20}
    np.testing.assert_allclose(on_floor([spot], folder), 1 / np.pi, rtol=1e-3)
    assert not on_floor([spot], folder, at=(1, 0)).any()


def test_the_sun_is_counted_once_and_is_seen_with_its_radiance():
    sky = {"sun_elevation": 90, "sun_diameter": 40}
    frame = build({"environment": {"sky": sky}, "render": settings(1, 1)})
    irradiance = np.array(frame.world.environment.sun.irradiance)
    radiance = irradiance / (np.pi * np.sin(np.radians(20)) ** 2)

    def from_sun(measure):
        return measure({"sky": sky}) - measure({"sky": sky | {"sun_scale": 0}})

    def overhead(environment):
        camera = {"position": [0, 0, 0], "look_at": [0, 1, 0], "up": [0, 0, 1], "fov": 1}
        return picture({"camera": camera, "environment": environment, "render": settings(1, 4)})

    lit = from_sun(lambda each: on_floor([], environment=each))
    np.testing.assert_allclose(lit, irradiance / np.pi, rtol=0.01)
    mirrored = from_sun(lambda each: on_floor([], material=MIRROR, environment=each))
    np.testing.assert_allclose(mirrored, radiance, rtol=1e-3)
    np.testing.assert_allclose(from_sun(overhead)[0, 0], radiance, rtol=1e-3)
    np.testing.assert_allclose(overhead({"sky": sky, "backdrop": 0.25}), 0.25)


def test_a_transparent_background_hides_the_sun():
    camera = {"position": [0, 0, 0], "look_at": [0, 1, 1], "fov": 1}
    sky = {"sun_elevation": 45, "sun_azimuth": 30}
    scene = {"camera": camera, "environment": {"sky": sky, "rotation": -30}}
    assert picture(scene | {"render": settings(4, 4)}).max() > 1e4
    assert not render(scene | {"render": settings(4, 4, transparent_background=True)})[
        "color"
    ].any()


# Every type of light in the format is tried with each of these sets of fields that it takes.
PLACE = {"position": [0.2, 1.3, 0.3], "direction": [-0.2, -1, -0.3], "up": [1, 0, 1]}
OPTIONS = [
    {},
    {"radius": 0.6},
    {"radius": 0.5, "ies": "washer.ies"},
    {"ies": "washer.ies"},
    {"size": [1.5, 0.8], "shape": "disk"},
]
VARIANTS = {
    " ".join([model.model_fields["type"].default, *options]): {
        "lights": [
            {"type": model.model_fields["type"].default}
            | {name: value for name, value in PLACE.items() if name in model.model_fields}
            | options
        ]
    }
    for model in get_args(fmt.Light)
    for options in OPTIONS
    if options.keys() <= model.model_fields.keys()
} | {"sky": {"environment": {"sky": {"sun_diameter": 60}}}}


@probe(direction=VEC3, radiance=VEC3, pdf="f4", power=VEC3, type="i4")
def drawn_from(scene, hit_data, given):
    seen = sample_light(scene, given.i, given.a, given.u, given.v, given.w)
    sent = sample_emission(scene, given.i, (given.w, given.b.x), (given.u, given.v))
    return seen.direction, seen.radiance, seen.pdf, sent.power, gather(scene.lights, given.i).type


@probe(distance="f4", radiance=VEC3, pdf="f4")
def found_along(scene, hit_data, given):
    return intersect_light(scene, gather(scene.lights, given.i), given.a, given.b)


def test_every_light_that_rays_find_is_sampled_with_the_pdf_that_they_report(folder):
    tried = set()
    for name, variant in VARIANTS.items():
        frame = build(variant | {"objects": [floor(1)], "render": settings(1, 1)}, folder)
        origin = frame.space.point([0, 0, 0])
        drawn = drawn_from(frame, a=origin, **uniform())
        tried.add(drawn["type"][0])
        if not LIGHT_TYPES[drawn["type"][0]].intersect or (drawn["pdf"] == 1).all():
            continue

        def pdf(directions, frame=frame, origin=origin):
            return found_along(frame, a=origin, b=directions)["pdf"]

        assert fit_on_sphere(drawn["direction"], pdf, steps=60) > SIGNIFICANCE, name
        found = found_along(frame, a=origin, b=drawn["direction"])
        assert np.isclose(found["pdf"], drawn["pdf"], rtol=1e-3).mean() > 0.999, name
        np.testing.assert_allclose(found["radiance"], drawn["radiance"], rtol=1e-3, err_msg=name)
    assert tried == {index for index, each in enumerate(LIGHT_TYPES) if each.packers}


@probe(direction=VEC3, power=VEC3)
def emitted(scene, hit_data, given):
    sent = sample_emission(scene, given.i, (given.w, given.w), (given.u, given.v))
    return sent.direction, sent.power


def test_a_profile_is_sampled_by_its_mean_about_the_axis(folder):
    light = BULB | {"ies": "washer.ies", "direction": [0, 0, 1]}
    sent = emitted(build({"lights": [light], "render": settings(1, 1)}, folder), **uniform())

    def profile(polar):
        return np.interp(np.degrees(polar), [0, 30, 60, 120], [0.5, 0.625, 0.2, 0])

    polar = np.linspace(0, np.pi, 10_001)
    total = 2 * np.pi**2 * (profile(polar) * np.sin(polar)).mean()
    fit = fit_on_sphere(sent["direction"], lambda w: profile(np.arccos(w[:, 2])) / total)
    assert fit > SIGNIFICANCE
    np.testing.assert_allclose(sent["power"].mean(dtype=float), 2 * total, rtol=5e-3)


def lit_room(variant, samples, **method):
    materials = [WHITE, {"type": "metal", "roughness": 0.6}]
    return room((), materials, samples, **method) | variant


@pytest.mark.parametrize("name", VARIANTS)
def test_the_three_integrators_agree(folder, name):
    expected = picture(lit_room(VARIANTS[name], 1024), folder)
    traced = picture(lit_room(VARIANTS[name], 2048, type="light_tracing"), folder)
    assert_alike(traced, expected, mean=0.02, block=0.08)
    photons = {"type": "photon", "photons": 100_000, "caustic_photons": 100_000, "neighbors": 30}
    mapped = picture(lit_room(VARIANTS[name], 64, **photons), folder)
    assert_alike(mapped, expected, mean=0.04, block=0.15)


@pytest.mark.parametrize(
    "method",
    [
        {"mis": "none"},
        {"light_selection": "area"},
        {"light_selection": "all"},
        {"next_event": False},
    ],
    ids=str,
)
def test_many_lights_give_one_picture_however_they_are_selected(folder, method):
    random = np.random.default_rng(0)
    lights = [
        light | {"position": random.uniform([-1, 1, -1], [1, 2, 1]).tolist()}
        for variant in VARIANTS.values()
        for light in variant.get("lights", ())
        if "position" in light
    ]
    expected = picture(lit_room({"lights": lights}, 2048), folder)
    image = picture(lit_room({"lights": lights}, 2048, **method), folder)
    assert_alike(image, expected, mean=0.01, block=0.04)


def test_a_light_inside_a_solid_is_dimmed_on_the_way():
    clear = {"type": "glass", "ior": 1, "absorption": 0.5}
    scene = {"camera": from_above(distance=3), "lights": [PANEL | {"direction": [0, 1, 0]}]}
    scene |= {"objects": [ball(radius=2, material=clear)], "render": settings(1, 16)}
    np.testing.assert_allclose(picture(scene), 3 * np.exp(-0.5), rtol=1e-3)
