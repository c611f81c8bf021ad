import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rayfarm_core.errors import AssetError
from support.model_files import area_vectors, load, placed_triangles, write

pytestmark = pytest.mark.usefixtures("without_child")


def scn(folder, text, **files):
    return load(
        write(
            folder, {"a.scn": text} | {name.replace("_", "."): data for name, data in files.items()}
        )
    )


def material(kd=0, ks=0, kt=0, emission=0, exponent=10, ior=1):
    colours = " ".join(f"{value} {value} {value}" for value in (0, kd, ks, kt, emission))
    return f"material {colours} {exponent} {ior} 0\n"


@pytest.mark.parametrize(
    ("shape", "volume", "low", "high"),
    [
        ("box -1  1 2 3  0 0 0", 6, [0, 0, 0], [1, 2, 3]),
        ("cylinder -1  0 5 0  2 3", math.pi * 4 * 3, [-2, 3.5, -2], [2, 6.5, 2]),
        ("cone -1  0 0 0  2 3", math.pi * 4, [-2, -1.5, -2], [2, 1.5, 2]),
        ("line -1  0 0 0  100 0 0", math.pi * 9, [0, -0.3, -0.3], [100, 0.3, 0.3]),
    ],
)
def test_solids_are_closed_face_outward_and_are_not_authored(tmp_path, shape, volume, low, high):
    model = scn(tmp_path, shape)
    triangles = placed_triangles(model)
    assert np.sum(area_vectors(triangles) * triangles[:, 0]) / 3 == pytest.approx(volume, rel=1e-3)
    assert_allclose(
        [triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))], [low, high], atol=1e-5
    )
    assert model.triangles == 0


def test_groups_nest_and_includes_number_their_own_materials(tmp_path):
    shift, double = "1 0 0 5  0 1 0 0  0 0 1 0  0 0 0 1", "2 0 0 0  0 2 0 0  0 0 2 0  0 0 0 1"
    text = f"{material(0.25)} begin 0 {shift} # moved\n begin -1 {double} include b.scn end end"
    model = scn(tmp_path, text, b_scn=f"{material(0.75)} sphere 0 1 0 0 1 sphere -1 0 0 0 3")
    seen = [
        (model.materials[p.material].material.color[0], *p.to_model[0, 0, [0, 3]])
        for p in model.parts
    ]
    assert seen == [(0.75, 2, 7), (0.25, 6, 5)]


@pytest.mark.parametrize(("height", "is_smooth"), [(0.1, True), (3, False)])
def test_an_off_mesh_is_smooth_but_for_its_sharp_corners(tmp_path, height, is_smooth):
    roof = f"OFF # a roof\n4 2 0\n0 0 {height}\n0 1 {height}\n1 0 0\n-1 0 0\n3 0 2 1\n3 0 1 3\n"
    model = scn(tmp_path, "mesh -1 Roof.off", roof_off=roof)
    assert model.triangles == 2
    assert np.allclose(model.parts[0].mesh.normals[0], [0, 0, 1]) == is_smooth


@pytest.mark.parametrize("falloff", ["0 0 0.0625", "1 0 0", "0 0.25 0"])
def test_a_white_surface_is_as_bright_as_under_classic_shading(tmp_path, falloff):
    [light] = scn(tmp_path, f"box -1 -1 0 -1 1 1e-9 1 point_light 2 2 2  0 4 0  {falloff}").lights
    assert light.intensity[0] / 4**2 / math.pi == pytest.approx(2)


@pytest.mark.parametrize("strength", [1e-4, 100])
def test_lights_that_give_a_black_or_a_white_picture_are_scaled(tmp_path, strength):
    model = scn(tmp_path, f"sphere -1 0 0 0 1 dir_light {strength} 0 0  0 -1 0")
    assert model.lights[0].irradiance[0] / math.pi == pytest.approx(0.5)
    assert "scaled by" in model.warnings[-1]


@pytest.mark.parametrize(("cutoff", "dropoff"), [(0.3, 0), (0.5, 4), (1, 100)])
def test_a_spot_keeps_its_flux(tmp_path, cutoff, dropoff):
    [spot] = scn(tmp_path, f"spot_light 1 1 1  0 1 0  0 -1 0  0 0 1  {cutoff} {dropoff}").lights
    cosines = np.linspace(0, 1, 200_001)
    inner, outer = np.cos(np.radians([spot.inner_angle, spot.outer_angle]))
    ours = np.clip((cosines - outer) / max(inner - outer, 1e-9), 0, 1) ** 2
    assert ours.sum() == pytest.approx(
        (cosines**dropoff)[cosines > math.cos(cutoff)].sum(), rel=5e-3
    )


@pytest.mark.parametrize(
    ("text", "area"),
    [
        ("area_light 3 3 3  0 5 0  0 -1 0  2  0 0 1", 4 * math.pi),
        ("rect_light 3 3 3  0 5 0  1 0 0  0 0 1  2 3  0 0 1", 6),
        (
            material(emission=1) + "tri 0 1 5 1  1 5 -1  -1 5 -1  tri 0 1 5 1  -1 5 -1  -1 5 1"
            " rect_light 3 3 3  0 5 0  1 0 0  0 0 1  2 2  0 0 1",
            4,
        ),
    ],
    ids=["disc", "rectangle", "twice"],
)
def test_an_area_light_shines_one_way_and_once(tmp_path, text, area):
    model = scn(tmp_path, text)
    [part] = model.parts
    surface = model.materials[part.material]
    flux = area_vectors(placed_triangles(model)).sum(axis=0) * surface.emission[0]
    assert_allclose(flux, [0, -3 * math.pi * area, 0], rtol=1e-3, atol=1e-6)
    assert not (surface.double_sided or model.lights)


def test_mirrors_and_glass_are_recognised_and_gloss_gives_way_to_color(tmp_path):
    text = material(ks=1, exponent=1000) + material(kt=1, ior=1.5) + material(0.8, 1, exponent=98)
    mirror, glass, plastic = (each.material for each in scn(tmp_path, text).materials.values())
    assert (mirror.type, glass.type, glass.ior) == ("mirror", "glass", 1.5)
    assert (plastic.diffuse[0], plastic.specular[0]) == pytest.approx((0.8, 0.2))


def test_the_camera_takes_a_direction_and_a_half_angle(tmp_path):
    model = scn(tmp_path, "camera 1 2 3  2 0 0  1 1 0  0.25 0.01 100 background 0 0 1")
    [camera] = model.cameras
    assert_allclose(camera.to_model[:3], [[0, 0, -1, 1], [0, 1, 0, 2], [1, 0, 0, 3]], atol=1e-12)
    assert camera.half_width == camera.half_height == pytest.approx(math.tan(0.25))
    assert (model.background, len(model.lights)) == ((0, 0, 1), 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\nteapot 0", "line 3: 'teapot' is not a command"),
        ("sphere -1 0 0\nsphere -1 0 0 0 1", "line 1: sphere needs 5 numbers, but 'sphere'"),
        ("end", "end has no begin"),
        ("include a.scn", "includes itself"),
        ("mesh -1 gone.off", "'gone.off', which is not among"),
    ],
)
def test_an_error_names_its_cause(tmp_path, text, cause):
    with pytest.raises(AssetError, match=cause):
        scn(tmp_path, text)
