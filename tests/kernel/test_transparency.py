"""Direct light through thin glass and transparent shadows, and objects hidden from some rays."""

import numpy as np
import pytest

from support.kernel_scenes import BLACK, WHITE, assert_alike, ball, floor, from_above, settings
from support.rendering import picture, render

THIN = {"type": "glass", "thin": True}
THIN_WALLED = {"type": "principled", "base_color": 1, "roughness": 0, "transmission": 1}
SOLID = {"type": "glass", "transparent_shadows": True}
SUN = {"lights": [{"type": "directional", "irradiance": np.pi}]}
BULB = {"lights": [{"type": "point", "position": [0, 4, 0], "intensity": 16 * np.pi}]}
SKY = {"environment": {"color": 1}}
PANEL = {"type": "quad", "corner": [-2, 3, -2], "u": [4, 0, 0], "v": [0, 0, 4], "emission": 2}
LIGHTING = {
    "sun": SUN,
    "bulb": BULB,
    "sky": SKY,
    "panel": {"objects": [PANEL | {"material": BLACK}]},
}
LIGHTING["soft box"] = {
    "lights": [
        {"type": "area", "position": [0, 3, 0], "direction": [0, -1, 0], "size": 4, "radiance": 2}
    ]
}
PHOTON = {"type": "photon", "photons": 20_000, "caustic_photons": 20_000}


def slab(material, low=1, high=1.5, half=1, **more):
    corners = {"min": [-half, low, -half], "max": [half, high, half]}
    return {"type": "box", **corners, "material": material, **more}


def lit_floor(objects, lighting, samples=256, **integrator):
    """The direct light on a white floor, under the objects."""
    scene = {"camera": from_above(0.01), **lighting}
    scene["objects"] = [floor(1, material=WHITE), *objects, *lighting.get("objects", ())]
    method = {"max_bounces": 1} | integrator
    return picture(scene | {"render": settings(6, samples, integrator=method)})


@pytest.mark.parametrize("light", ["sun", "bulb"])
@pytest.mark.parametrize("panes", [1, 5])
@pytest.mark.parametrize(
    ("material", "passed"), [(THIN, 0.96 / 1.04), (THIN_WALLED, 0.96)], ids=str
)
def test_thin_glass_passes_what_it_does_not_reflect_with_no_noise(material, passed, panes, light):
    objects = [floor(1, 1 + index / 10, material=material) for index in range(panes)]
    np.testing.assert_allclose(lit_floor(objects, LIGHTING[light], 1), passed**panes, rtol=2e-3)


@pytest.mark.parametrize("material", [THIN, THIN_WALLED], ids=str)
@pytest.mark.parametrize("light", ["sky", "panel", "soft box"])
@pytest.mark.parametrize("method", [{"mis": "none"}, {"next_event": False}], ids=str)
def test_shadow_rays_and_sampled_paths_agree_through_thin_glass(method, light, material):
    panes = [floor(3, height, material=material) for height in (1, 2)]
    one_way, both = (lit_floor(panes, LIGHTING[light], 4096, **m) for m in (method, {}))
    assert one_way.mean() == pytest.approx(both.mean(), rel=0.01)
    assert both.mean() < 0.93 * lit_floor([], LIGHTING[light]).mean()


@pytest.mark.parametrize("method", [PHOTON, {"type": "light_tracing"}], ids=lambda m: m["type"])
def test_the_other_integrators_count_light_through_thin_glass_once(method):
    scene = {"camera": from_above(1), **SUN}
    scene["objects"] = [floor(1, material=WHITE | {"color": 0.5}), floor(1, 1, material=THIN)]
    image = picture(scene | {"render": settings(6, 4096, integrator=method)})
    assert_alike(image, picture(scene | {"render": settings(6, 1024)}), mean=0.02, block=0.02)


def test_thin_glass_does_not_hide_an_opaque_surface_in_its_own_plane():
    assert not lit_floor([floor(1, 1, material=THIN), floor(1, 1, material=BLACK)], SUN, 4).any()


def test_a_hole_in_thin_glass_is_tested_once():
    pane = floor(1, 1, material=THIN_WALLED | {"base_color": 0, "opacity": 0.25})
    assert lit_floor([pane], SUN, 1024).mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("method", [{}, PHOTON], ids=["path", "photon"])
@pytest.mark.parametrize("light", ["sun", "bulb"])
@pytest.mark.parametrize("shape", ["box", "sphere"])
def test_transparent_shadows_take_two_faces_and_the_absorption(shape, light, method):
    material = SOLID | {"absorption": [0, 1, 4]}
    solid = slab(material) if shape == "box" else ball([0, 1.5, 0], 0.25, material=material)
    image = lit_floor([solid], LIGHTING[light], 4, **method | {"max_bounces": 3})
    expected = 0.96**2 * np.exp([0, -0.5, -2])
    np.testing.assert_allclose(np.median(image, axis=(0, 1)), expected, atol=0.025)


def test_a_bulb_shines_out_of_a_globe_with_transparent_shadows():
    globe = ball([0, 4, 0], 0.5, material=SOLID | {"absorption": 1})
    np.testing.assert_allclose(lit_floor([globe], BULB, 1), 0.96 * np.exp(-0.5), rtol=2e-3)


@pytest.mark.parametrize("light", ["sky", "panel", "soft box"])
@pytest.mark.parametrize("roughness", [0, 0.4])
def test_transparent_shadows_replace_caustics_and_do_not_add_to_them(roughness, light):
    clear = slab(SOLID | {"ior": 1.01, "roughness": roughness}, half=30)
    image = lit_floor([clear], LIGHTING[light], 2048, max_bounces=8)
    assert image.mean() == pytest.approx(lit_floor([], LIGHTING[light]).mean(), rel=0.04)


@pytest.mark.parametrize("roughness", [0, 0.3])
def test_transparent_shadows_do_not_change_how_the_glass_looks(roughness):
    def look(material):
        objects = [
            ball(material=material | {"roughness": roughness}),
            PANEL | {"corner": [-2, -2, -2], "u": [0, 0, 4], "v": [4, 0, 0], "material": BLACK},
        ]
        scene = {"camera": from_above(2, 3), "objects": objects, "environment": {"color": 0.3}}
        return picture(scene | {"render": settings(12, 1024)})

    assert_alike(look(SOLID), look({"type": "glass"}), mean=0.01, block=0.03)


def blocker(shape, **visible):
    if shape == "box":
        return slab(BLACK, visible=visible)
    return ball([0, 1.5, 0], 0.8, material=BLACK, visible=visible)


@pytest.mark.parametrize("light", LIGHTING)
@pytest.mark.parametrize("shape", ["box", "sphere"])
@pytest.mark.parametrize("indirect", [True, False])
def test_only_the_shadow_switch_decides_the_shadow(indirect, shape, light):
    def under(*objects):
        return lit_floor(objects, LIGHTING[light], 2048).mean()

    unshadowed, shadowed = under(), under(blocker(shape))
    assert shadowed < 0.8 * unshadowed
    assert under(blocker(shape, shadow=False, indirect=indirect)) == pytest.approx(
        unshadowed, 0.015
    )
    assert under(blocker(shape, indirect=indirect, camera=False)) == pytest.approx(
        shadowed, abs=0.01
    )


@pytest.mark.parametrize("shape", ["box", "sphere"])
@pytest.mark.parametrize("accelerator", [{}, {"type": "none"}], ids=str)
def test_an_object_hidden_from_the_camera_leaves_no_trace(shape, accelerator):
    passes = ["depth", "object_id", "albedo", "normal"]
    options = settings(8, 4, passes=passes, transparent_background=True, accelerator=accelerator)
    scene = {"camera": from_above(4, 5), "render": options, **SKY}
    seen, hidden = (render(scene | {"objects": [blocker(shape, camera=c)]}) for c in (True, False))
    for name in "alpha", "depth", "object_id", "normal":
        assert seen[name].any()
        assert not hidden[name].any()


@pytest.mark.parametrize("shape", ["box", "sphere"])
@pytest.mark.parametrize("shadow", [True, False])
@pytest.mark.parametrize(
    "mirror",
    [{"type": "mirror"}, {"type": "principled", "base_color": 1, "metallic": 1, "roughness": 0}],
    ids=str,
)
def test_only_the_indirect_switch_decides_the_reflection(mirror, shadow, shape):
    def reflection(indirect):
        objects = [floor(material=mirror), blocker(shape, shadow=shadow, indirect=indirect)]
        scene = {"camera": from_above(0.01), "objects": objects, **SKY}
        return picture(scene | {"render": settings(4, 256)}).mean()

    assert reflection(True) == pytest.approx(0, abs=0.01)
    assert reflection(False) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("lamp", [PANEL, ball([0, 3, 0], 2, emission=2)], ids=lambda e: e["type"])
@pytest.mark.parametrize("hidden", ["camera", "shadow", "indirect"])
def test_a_hidden_emitter_lights_the_scene_as_before(hidden, lamp):
    def under(**more):
        return lit_floor([], {"objects": [lamp | {"material": BLACK} | more]}, 1024).mean()

    assert under(visible={hidden: False}) == pytest.approx(under(), rel=0.01)


@pytest.mark.parametrize("shadow", [True, False])
def test_an_emitter_hidden_from_bounced_rays_does_not_show_in_sharp_gloss(shadow):
    gloss = {"type": "metal", "eta": 0.01, "k": 100, "roughness": 0.05}
    panel = PANEL | {"material": BLACK, "visible": {"indirect": False, "shadow": shadow}}
    scene = {"camera": from_above(0.01, 1), "objects": [floor(material=gloss), panel]}
    image = picture(scene | {"environment": {"color": 0.5}, "render": settings(4, 256)})
    # The lobe's wide tail, 2% to 3% of it, still takes the panel's light.
    assert 0.5 <= image.mean() < 0.5 + 0.03 * PANEL["emission"]


@pytest.mark.parametrize(("pane", "seen"), [(THIN, 0), ({"type": "glass"}, 3)])
def test_the_camera_sees_an_area_light_through_refracting_glass_but_not_a_window(pane, seen):
    light = {"type": "area", "position": [0, 0, 0], "direction": [0, 1, 0], "radiance": 3}
    scene = {"camera": from_above(0.01, 3), "objects": [slab(pane | {"ior": 1.001})]}
    image = picture(scene | {"lights": [light], "render": settings(2, 4)})
    np.testing.assert_allclose(image, seen, atol=0.01)


def test_a_shadow_catcher_takes_the_tinted_shadow_of_glass():
    pane = floor(1, 1, material=THIN | {"ior": 1, "transmittance": 0.25})
    scene = {"camera": from_above(0.01), "objects": [floor(1, shadow_catcher=True), pane], **SUN}
    alpha = render(scene | {"render": settings(2, 4, transparent_background=True)})["alpha"]
    np.testing.assert_allclose(alpha, 0.75, rtol=1e-4)
