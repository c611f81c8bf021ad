"""Under uniform white light, what absorbs nothing vanishes, and nothing is brighter."""

import numpy as np
import pytest
from PIL import Image
from scipy.stats import qmc

from support.bsdfs import INSIDE, OUTSIDE, frame_with, scatter, view
from support.kernel_scenes import WHITE, ball, floor, from_above, settings, smooth_ball
from support.probes import shader_of
from support.rendering import picture

MIRROR = {"type": "mirror"}
CLEAR = {"transmission": 1, "thin_walled": False}
COMPENSATED = {
    name: material | {"multiple_scattering": True}
    for name, material in {
        "perfect metal": {"type": "metal", "eta": 0, "k": 1},
        "glass": {"type": "glass"},
        "diamond": {"type": "glass", "ior": 2.4},
        "thin glass": {"type": "glass", "thin": True},
    }.items()
}
SOBOL = dict(zip("uvw", qmc.Sobol(3, bits=24, seed=1).random(2**13).T, strict=True))
DISTANCE = np.hypot(*np.indices((16, 16)) - 7.5)


def furnace(shape, samples=256, size=16, folder=".", **integrator):
    scene = {"camera": from_above(2, 3), "objects": [shape], "environment": {"color": 1}}
    return picture(scene | {"render": settings(size, samples, integrator=integrator)}, folder)


def rings(image):
    """The mean at each angle of view, from head on to grazing."""
    return np.array([image[ring == DISTANCE // 2].mean() for ring in range(4)])


def principled(**parameters):
    return ball(material={"type": "principled", "base_color": 1} | parameters)


@pytest.mark.parametrize(
    "material",
    [
        WHITE,
        MIRROR,
        {"type": "glass"},
        {"type": "glass", "ior": 1},
        {"type": "glass", "ior": 0.75},
        {"type": "phong", "diffuse": 0, "transmission": 1},
    ],
    ids=str,
)
def test_a_ball_that_absorbs_nothing_vanishes(material):
    np.testing.assert_allclose(rings(furnace(ball(material=material))), 1, atol=0.005)


def ggx_albedo(roughness, cosine):
    """Integrate a white GGX mirror with separable Smith masking, over half vectors."""
    alpha2, u = roughness**4, (np.arange(400) + 0.5) / 400
    cos_h = np.sqrt((1 - u) / (1 + (alpha2 - 1) * u))[:, None]  # Distributed as D(h) cos(h).
    wo_h = cosine * cos_h + np.sqrt((1 - cosine**2) * (1 - cos_h**2)) * np.cos(np.pi * u)
    cos_i = np.maximum(2 * wo_h * cos_h - cosine, 0)
    g1_i, g1_o = (2 * c / (c + np.sqrt(alpha2 + (1 - alpha2) * c * c)) for c in (cos_i, cosine))
    return (g1_i * g1_o * np.maximum(wo_h, 0) / (cos_h * cosine)).mean()


@pytest.mark.parametrize("roughness", [0.3, 0.6, 1])
def test_a_rough_white_metal_reflects_the_albedo_of_ggx(roughness):
    metal = {"type": "metal", "eta": 1, "k": 1000, "roughness": roughness}
    assert furnace(floor(material=metal)).mean() == pytest.approx(
        ggx_albedo(roughness, 1), rel=0.01
    )


@pytest.mark.parametrize(("roughness", "min_kept"), [(0.1, 0.99), (0.5, 0.65), (1, 0.28)])
def test_rough_glass_adds_no_light(roughness, min_kept):
    """It scatters once, so it loses the light that its microfacets shadow."""
    kept = rings(furnace(ball(material={"type": "glass", "roughness": roughness}), max_bounces=200))
    assert min_kept < kept.min() <= kept.max() < 1.01


def test_a_glass_box_vanishes_at_the_default_depth():
    box = {"type": "box", "material": {"type": "glass"}, "transform": {"rotate": [25, 35, 10]}}
    np.testing.assert_allclose(rings(furnace(box)), 1, atol=0.01)


def test_a_closed_room_sums_the_series_of_its_bounces():
    box = {"type": "mesh", "emission": 1, "material": WHITE | {"color": 0.5}}
    inward = smooth_ball(4)
    box |= {"vertices": inward["vertices"], "faces": [face[::-1] for face in inward["faces"]]}
    for bounces in 0, 1, 3, 12:
        scene = {"camera": from_above(0.5, 0.2), "objects": [box]}
        image = picture(scene | {"render": settings(8, 256, integrator={"max_bounces": bounces})})
        assert image.mean() == pytest.approx(2 - 0.5**bounces, rel=0.005)


LAYERS = {
    "bare": {},
    "dense": {"ior": 3},
    "dull": {"specular": 0},
    "half metal": {"metallic": 0.5},
    "metal": {"metallic": 1},
}
COVERS = {
    "coat": {"clearcoat": 1},
    "rough coat": {"clearcoat": 1, "clearcoat_roughness": 0.6},
    "sheen": {"sheen_color": 1, "sheen_roughness": 0.5},
    "fine sheen": {"sheen_color": 1},
    "coat over sheen": {"clearcoat": 0.5, "sheen_color": 1, "sheen_roughness": 1},
}


@pytest.mark.parametrize("roughness", [0, 0.2, 0.5, 1])
@pytest.mark.parametrize("kind", LAYERS)
def test_white_principled_keeps_all_the_light(kind, roughness):
    image = furnace(principled(roughness=roughness, **LAYERS[kind]), 1024)
    np.testing.assert_allclose(rings(image), 1, atol=0.01)


@pytest.mark.parametrize("roughness", [0, 0.6])
@pytest.mark.parametrize("metallic", [0, 1])
@pytest.mark.parametrize("cover", COVERS)
def test_coat_and_sheen_keep_all_the_light(cover, roughness, metallic):
    image = furnace(principled(roughness=roughness, metallic=metallic, **COVERS[cover]))
    np.testing.assert_allclose(rings(image), 1, atol=0.015)


@pytest.mark.parametrize("roughness", [0, 0.2, 0.5, 1])
@pytest.mark.parametrize("amount", [0.5, 1])
@pytest.mark.parametrize("thin", [True, False])
def test_clear_principled_keeps_all_the_light(thin, amount, roughness):
    shape = principled(roughness=roughness, transmission=amount, thin_walled=thin)
    np.testing.assert_allclose(rings(furnace(shape, 1024, max_bounces=200)), 1, atol=0.015)


@pytest.mark.parametrize(
    "more",
    [
        {"specular": 0},
        {"ior": 1.02},
        {"ior": 2.4},
        {"clearcoat": 1},
        {"clearcoat": 1, "roughness": 0},
        {"iridescence": 1},
        {"transmission": 0, "diffuse_transmission": 0.8},
    ],
    ids=str,
)
def test_a_solid_keeps_all_the_light_whatever_it_reflects(more):
    image = furnace(principled(**CLEAR | {"roughness": 0.7} | more), 1024, max_bounces=200)
    np.testing.assert_allclose(rings(image), 1, atol=0.02)


@pytest.mark.parametrize("roughness", [0.3, 1])
@pytest.mark.parametrize("material", COMPENSATED.values(), ids=COMPENSATED)
def test_multiple_scattering_keeps_all_the_light(material, roughness):
    shape = ball(material=material | {"roughness": roughness})
    np.testing.assert_allclose(rings(furnace(shape, 4096, max_bounces=200)), 1, atol=0.02)


def worst_albedo(material, **at):
    """The directional albedo that is farthest from 1, of any channel, roughness, angle and side."""
    frames = [frame_with(material | {"roughness": r}) for r in (0, 0.1, 0.2, 0.35, 0.5, 0.8, 1)]
    albedos = [
        scatter(frame, a=view(angle), i=side, **at, **SOBOL)["weight"].mean(axis=0, dtype=float)
        for frame in frames
        for angle in (0, 40, 60, 75, 85)
        for side in ((OUTSIDE, INSIDE) if shader_of(frame)["header"]["ior"] != 1 else (OUTSIDE,))
    ]
    return max(np.ravel(albedos), key=lambda albedo: abs(albedo - 1))


BASES = {"plastic": {}, "metal": {"metallic": 1}, "thin wall": {"transmission": 1}}
FINISHES = COVERS | {
    "none": {},
    "brushed": {"anisotropy": 0.7, "anisotropy_rotation": 2.1},
    "fully brushed": {"anisotropy": 1, "anisotropy_rotation": 0.6},
    "brushed under a coat": {"anisotropy": 0.8, "clearcoat": 1},
    "film under a coat": {"iridescence": 1, "clearcoat": 1},
    "oil film": {"iridescence": 1},
    "dense film": {"iridescence": 1, "iridescence_ior": 2.2, "iridescence_thickness": 250},
    "translucent": {"diffuse_transmission": 0.6},
}
WHITE_MATERIALS = COMPENSATED | {
    f"{base}, {finish}": {"type": "principled", "base_color": 1} | BASES[base] | FINISHES[finish]
    for base in BASES
    for finish in FINISHES
}
for finish in "none", "coat", "rough coat", "oil film":
    WHITE_MATERIALS[f"solid, {finish}"] = WHITE_MATERIALS[f"plastic, {finish}"] | CLEAR


@pytest.mark.parametrize("name", WHITE_MATERIALS)
def test_one_bounce_keeps_all_the_light_at_every_roughness_and_angle(name):
    assert worst_albedo(WHITE_MATERIALS[name]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("finish", ["sheen", "fine sheen", "coat over sheen", "dense film"])
def test_a_solid_under_sheen_or_a_dense_film_is_within_the_manuals_wider_bound(finish):
    albedo = worst_albedo(WHITE_MATERIALS[f"plastic, {finish}"] | CLEAR)
    assert albedo == pytest.approx(1, abs=0.07 if "sheen" in finish else 0.1)


@pytest.mark.parametrize("ior", [0.89, 1.13, 2])
@pytest.mark.parametrize("name", ["glass", "solid, none"])
def test_a_solid_within_another_keeps_all_the_light(name, ior):
    assert worst_albedo(WHITE_MATERIALS[name], j=round(ior * 1e6)) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("material", [MIRROR, WHITE, {"type": "glass"}], ids=str)
def test_a_coarse_smooth_ball_has_no_dark_pixel(material):
    image = furnace(smooth_ball(4, material=material), 64, 48)
    assert image.mean() == pytest.approx(1, abs=0.01)
    assert image.min() > 0.75


def test_a_bumpy_mirror_has_no_dark_pixel(tmp_path):
    normals = np.random.default_rng(1).uniform((-0.6, -0.6, 1), (0.6, 0.6, 1), (16, 16, 3))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    Image.fromarray((normals * 127.5 + 127.5).astype("u1")).save(tmp_path / "bumps.png")
    shape = principled(metallic=1, roughness=0, normal={"file": "bumps.png"})
    image = furnace(shape, 16, 48, tmp_path)
    assert image.mean() == pytest.approx(1, abs=0.01)
    assert image.min() > 0.75
