import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rayfarm
from support.model_files import SQUARE, Gltf, collada_text, ply_bytes
from support.pictures import (
    BLUE,
    GREEN,
    RED,
    WHITE,
    WHITE_SKY,
    card,
    from_srgb,
    model,
    sun,
    unlit,
)

UNLIT = {"KHR_materials_unlit": {}}
DARK = {"color": 0}
REAL = Path(os.environ.get("RAYFARM_TEST_MODELS", ""))


def seen(render_objects, gltf, thing=None, **options):
    options = {"environment": DARK, "files": {"model.glb": gltf.glb()}} | options
    return render_objects(thing or model(), **options).image()


def flat_color(color):
    return {"extensions": UNLIT, "pbrMetallicRoughness": {"baseColorFactor": [*color, 1]}}


def test_a_strip_covers_its_square_and_blends_its_vertex_colors(render_objects):
    gltf, corners = Gltf(), np.array(SQUARE)[[0, 1, 3, 2]]
    primitive = {"mode": 5, "material": gltf.add("materials", **flat_color([1, 0.5, 1]))}
    gltf.add("nodes", mesh=gltf.mesh(None, primitive, POSITION=corners, COLOR_0=corners))
    expected = [[[x, y / 2, 0] for x in (0.25, 0.75)] for y in (0.75, 0.25)]
    assert_allclose(seen(render_objects, gltf, samples=64), expected, atol=0.01)


def test_a_sparse_accessor_moves_its_vertices(render_objects):
    gltf = Gltf()
    sparse = {
        "count": 2,
        "indices": {"bufferView": gltf.view(bytes([2, 3])), "componentType": 5121},
        "values": {"bufferView": gltf.view(np.float32([1, 0.5, 0, 0, 0.5, 0]).tobytes())},
    }
    gltf.square(flat_color(WHITE), POSITION=gltf.accessor(SQUARE, sparse=sparse))
    assert_allclose(seen(render_objects, gltf)[..., 0], [[0, 0], [1, 1]], atol=1e-5)


def test_a_plys_vertex_colors_are_srgb_and_yield_to_a_material(render_objects):
    properties = dict.fromkeys("xyz", "float") | dict.fromkeys(["red", "green", "blue"], "uchar")
    vertices = properties, [[*corner, 255, 128, 0] for corner in SQUARE]
    faces = {"vertex_indices": "list uchar int"}, [[[0, 1, 2, 3]]]
    files = {"a.ply": ply_bytes("ascii", {"vertex": vertices, "face": faces})}
    for material, expected in (None, from_srgb([1, 128 / 255, 0])), ({"type": "diffuse"}, 0.5):
        image = render_objects(
            model("a.ply", material=material), files=files, lights=sun(0, 0, -1)
        ).image()
        assert_allclose(image[0, 0], expected, atol=3e-3)


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize("mirror", [1, -1])
def test_only_a_double_sided_surface_emits_from_behind(render_objects, both, mirror):
    gltf = Gltf()
    gltf.square({"emissiveFactor": RED, "doubleSided": both})
    for turn, emits in (0, True), (180, both):
        place = {"scale": [1, mirror, 1], "rotate": [0, turn, 0]}
        place["translate"] = [turn / 180, (1 - mirror) / 2, 0]
        image = seen(render_objects, gltf, model(transform=place))
        assert_allclose(image[0, 0], np.multiply(RED, emits), atol=1e-5)


def test_a_double_sided_emitter_lights_what_is_behind_it_as_what_is_before(render_objects):
    gltf = Gltf()
    gltf.square({"emissiveFactor": WHITE, "doubleSided": True})

    def lit(turn, z):
        light_source = model(transform={"rotate": [0, turn, 0], "translate": [1.1, 0, z]})
        options = {"files": {"model.glb": gltf.glb()}, "environment": DARK, "samples": 512}
        return render_objects(
            card(), light_source, integrator={"max_bounces": 1}, **options
        ).image()

    assert lit(90, 1).min() > 0.01
    assert_allclose(lit(90, 1), lit(-90, 0), rtol=0.05)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, GREEN),
        ({"hide": ["front"]}, RED),
        ({"materials": {"green": unlit(BLUE)}}, BLUE),
        ({"materials": {"red": unlit(BLUE)}}, GREEN),
        ({"material": unlit(WHITE)}, WHITE),
        ({"variant": "sale"}, RED),
    ],
)
def test_a_scene_overrides_a_models_materials_nodes_and_variant(render_objects, fields, expected):
    gltf = Gltf()
    gltf.square(flat_color(RED) | {"name": "red"})
    front = gltf.square(flat_color(GREEN) | {"name": "green"})
    gltf.root["nodes"][front] |= {"name": "front", "translation": [0, 0, 1]}
    gltf.root["extensions"] = {"KHR_materials_variants": {"variants": [{"name": "sale"}]}}
    mappings = {"KHR_materials_variants": {"mappings": [{"material": 0, "variants": [0]}]}}
    gltf.root["meshes"][front]["primitives"][0]["extensions"] = mappings
    assert_allclose(seen(render_objects, gltf, model(**fields))[0, 0], expected, atol=1e-5)


def test_collada_in_inches_with_z_up_has_the_depth_of_metres_with_y_up(render_objects):
    def depth(placing, asset):
        text = collada_text(f'<node>{placing}<instance_geometry url="#square"/></node>', "", asset)
        result = render_objects(model("a.dae"), files={"a.dae": text}, passes=["depth"], size=4)
        return result.passes()["depth"]

    metres = depth("<translate>0.5 -0.5 2.54</translate>", "")
    inches = depth(
        "<translate>19.685 -100 -19.685</translate><rotate>1 0 0 90</rotate>"
        "<scale>39.37 39.37 39.37</scale>",
        '<unit meter="0.0254"/><up_axis>Z_UP</up_axis>',
    )
    assert_allclose(metres, np.kron([[0, 0], [0, 9 - 2.54]], np.ones((2, 2))), rtol=1e-5)
    assert_allclose(inches, metres, rtol=1e-5)


def test_a_face_wound_away_from_the_camera_is_in_the_picture_and_the_passes(render_objects):
    text = "".join(f"v {x} {y} 0\n" for x, y, _ in SQUARE) + "f 4 3 2 1"
    passes = ["depth", "object_id", "normal"]
    result = render_objects(
        model("a.obj"), files={"a.obj": text}, environment=WHITE_SKY, passes=passes
    )
    assert result.image().mean() == pytest.approx(0.5, abs=0.1)
    assert [result.passes()[name][0, 0].tolist() for name in passes] == [9, 1, [0, 0, 1]]


@pytest.mark.parametrize("shade", [0, 1])
def test_a_bare_white_or_black_model_stands_out_from_its_backdrop(render_objects, shade):
    gltf = Gltf()
    gltf.square(
        {"pbrMetallicRoughness": {"baseColorFactor": [shade] * 3 + [1], "metallicFactor": 0}}
    )
    image = seen(render_objects, gltf, camera=None, environment=None, size=9, samples=64)
    assert abs(np.log2(image[4, 4, 0] / image[4, 0, 0])) > 1


@pytest.mark.skipif(not REAL.name, reason="RAYFARM_TEST_MODELS does not name a folder of models")
@pytest.mark.usefixtures("without_child")
@pytest.mark.parametrize(
    "name",
    [
        "gltf/DamagedHelmet/glTF-Binary/DamagedHelmet.glb",
        "gltf/GlamVelvetSofa/glTF-Binary/GlamVelvetSofa.glb",
        "gltf/AttenuationTest/glTF-Binary/AttenuationTest.glb",
        "obj/cornell-box/CornellBox-Original.obj",
        "obj/spider/spider.obj",
        "ply/suzanne.ply",
        "stl/featuretype.STL",
        "dae/cs184/CBspheres.dae",
        "scn/stilllife.scn",
    ],
)
def test_a_real_model_is_in_view_and_neither_black_nor_white(name):
    settings = {"width": 32, "height": 24, "samples": 8, "transparent_background": True}
    values = {f"render.{key}": value for key, value in settings.items()}
    image = rayfarm.render(REAL / name, set=values, progress=False).image()
    assert np.isfinite(image).all()
    assert image[..., 3].mean() > 0.05
    assert 0.02 < image[..., :3].clip(0, 1).sum() / 3 / image[..., 3].sum() < 0.8
