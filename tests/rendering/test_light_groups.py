"""Light groups add up to the picture, and relighting gives what rendering again would."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import rayfarm
from rayfarm_core.plan import denoiser_is_installed
from support.films import read_image, rgb, srgb_of
from support.pictures import floor

# Each source of light, with the path to its strength.
STRENGTHS = {
    "sky": "environment.color",
    "key": "lights[0].radiance",
    "bulb": "lights[1].intensity",
    "sun": "lights[2].irradiance",
    "default": "lights[3].intensity",
    "ball": "objects[1].objects[0].emission",
    "strip": "objects[2].emission",
}
STUDIO = {
    "camera": {"position": [0, 2, 6], "look_at": [0, 0.5, 0]},
    "environment": {"color": 0.2, "light_group": "sky"},
    "lights": [
        {"type": "area", "position": [-1, 3, 0], "radiance": 5, "light_group": "key"},
        {
            "type": "point",
            "position": [2, 1, 1],
            "radius": 0.2,
            "intensity": 2,
            "light_group": "bulb",
        },
        {"type": "directional", "direction": [1, -1, 0], "irradiance": 1, "light_group": "sun"},
        {"type": "spot", "position": [1, 3, 1], "intensity": 4},
    ],
    "objects": [
        {
            "type": "sphere",
            "center": [0, 0.6, 0],
            "radius": 0.6,
            "material": {"type": "principled"},
        },
        {
            "type": "group",
            "light_group": "ball",
            "objects": [{"type": "sphere", "center": [-1.5, 0.4, 1], "radius": 0.3, "emission": 3}],
        },
        {
            "type": "box",
            "min": [1, 0, -2],
            "max": [2, 1, -1.9],
            "emission": 2,
            "light_group": "strip",
        },
        floor(reach=4),
    ],
    "render": {"width": 12, "height": 8, "samples": 256, "passes": ["light_groups"]},
}
# What sends light to the film by another way.
ADDITIONS = {
    "plain": {},
    "caustics": {"objects[0].material": {"type": "glass"}, "render.integrator.caustics": True},
    "tinted shadows": {"objects[0].material": {"type": "glass", "transparent_shadows": True}},
    "fog": {"atmosphere": {"scattering": 0.1}},
}


def render(changes=None, scene=STUDIO):
    return rayfarm.render(copy.deepcopy(scene), set=changes, cpus=1, progress=False)


def arrays(rendering, folder, **options):
    with np.load(rendering.save(folder / "a.npz", **options)[0]) as file:
        return dict(file)


@pytest.mark.parametrize("changes", ADDITIONS.values(), ids=ADDITIONS)
def test_each_group_is_the_picture_of_its_light_alone(changes):
    whole = render(changes)
    layers = whole.passes()
    assert set(layers) == {f"light.{name}" for name in STRENGTHS}
    assert_allclose(sum(layers.values()), whole.image(), rtol=1e-5, atol=1e-7)
    assert np.array_equal(whole.image(), render(changes | {"render.passes": []}).image())
    for name in STRENGTHS:
        others = {path: 0 for other, path in STRENGTHS.items() if other != name}
        alone = render(changes | others | {"render.passes": []}).image()
        assert layers[f"light.{name}"].mean() == pytest.approx(alone.mean(), rel=0.08), name


def test_a_glowing_medium_is_in_its_objects_group():
    glow = {"type": "sphere", "material": {"type": "invisible"}, "interior": {"emission": 1}}
    objects = [
        glow | {"center": [x, 0, 0], "light_group": name} for x, name in ((-1.2, "a"), (1.2, "b"))
    ]
    layers = render({"objects": objects, "lights": [], "environment.color": 0}).passes()
    assert not layers["light.a"][:, 7:].any()
    assert not layers["light.b"][:, :5].any()
    assert layers["light.a"].mean() == pytest.approx(layers["light.b"].mean(), rel=0.05)
    assert layers["light.a"].max() > 1


def test_gains_and_colors_reach_every_format(tmp_path):
    rendering = render({"render.samples": 8})
    layers, gains = rendering.passes(), {"key": 2, "sun": 0, "ball": (1, 0.5, 0), "sky": "#0000ff"}
    factors = gains | {"sky": (0, 0, 1)}
    wanted = {name: layers[f"light.{name}"] * np.array(factors.get(name, 1)) for name in STRENGTHS}
    total = sum(wanted.values())
    assert_allclose(arrays(rendering, tmp_path, lights=gains)["color"], total, rtol=1e-5)
    channels = read_image(rendering.save(tmp_path / "a.exr", lights=gains)[0])[0]
    assert_allclose(rgb(channels), total, rtol=1e-5)
    assert_allclose(channels["light.ball.G"], wanted["ball"][..., 1], rtol=1e-5)
    shown = np.asarray(Image.open(rendering.save(tmp_path / "a.png", lights=gains)[0]))
    assert_allclose(shown, 255 * srgb_of(total), atol=0.51)
    with pytest.raises(rayfarm.InvalidInput, match=r"keey.*key"):
        rendering.save(tmp_path / "a.png", lights="keey:2")


@pytest.mark.parametrize("transparent", [False, True])
def test_a_caught_shadow_goes_with_its_light(tmp_path, transparent):
    shot = {"objects": STUDIO["objects"][:1], "ground": True, "lights": STUDIO["lights"][2:3]}
    shot |= {"render.transparent_background": transparent, "render.samples": 1024}
    rendering = render(shot)
    assert_allclose(sum(rendering.passes().values()), rendering.image()[..., :3], atol=1e-6)
    relit = arrays(rendering, tmp_path, lights="sun:0.2,sky:3")
    again = render(shot | {"lights[0].irradiance": 0.2, "environment.color": 0.6}).image()
    name, channel = ("alpha", 3) if transparent else ("color", slice(3))
    assert_allclose(relit[name], again[..., channel], atol=0.03)
    assert abs(rendering.image() - again)[..., channel].max() > 0.1


@pytest.mark.skipif(not denoiser_is_installed(), reason="needs rayfarm[denoise]")
def test_a_relit_picture_is_denoised_too(tmp_path):
    size = {"render.width": 48, "render.height": 32, "lights": STUDIO["lights"][:1]}
    size |= {"objects": [STUDIO["objects"][0], floor(reach=40)]}
    rendering = render(size | {"render.samples": 2, "render.denoise": True})
    assert_allclose(sum(rendering.passes().values()), rendering.image(), rtol=1e-5, atol=1e-7)
    truth = render(size | {"lights[0].radiance": 15, "environment.color": 0}).image()
    clean, noisy = (
        arrays(rendering, tmp_path, lights="key:3,sky:0", denoised=each)["color"] - truth
        for each in (True, False)
    )
    assert np.mean(clean**2) < np.mean(noisy**2) / 3


def test_names_alone_cost_nothing_and_wrong_ones_are_refused():
    assert render({"render.passes": [], "render.samples": 1}).passes() == {}
    for changes, message in [
        ({"lights[0].light_group": "a,b"}, "no comma"),
        ({"render.integrator.type": "photon"}, "needs the `path` integrator"),
        (
            {"lights": [{"type": "directional", "light_group": str(n)} for n in range(29)]},
            "33 light",
        ),
    ]:
        with pytest.raises(rayfarm.InvalidScene, match=message):
            render(changes)
