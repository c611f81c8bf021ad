"""Texture expressions and bumps that a scene puts on a model."""

import numpy as np
from numpy.testing import assert_allclose

from support.model_files import OBJ_TRIANGLE, SQUARE_GLTF_UVS, Gltf
from support.pictures import model, sun, unlit

STOPS = [{"position": -4, "color": 0}, {"position": 4, "color": 8}]
ALONG_X = {"type": "ramp", "axis": "x", "stops": STOPS}  # x + 4
OBJ = {"a.obj": f"mtllib a.mtl\nusemtl m\n{OBJ_TRIANGLE}", "a.mtl": "newmtl m\nKd 1 1 1"}


def test_one_pattern_runs_through_all_parts_and_moves_with_the_model(render_objects):
    gltf = Gltf()
    for x in 2, 2.5:
        node = gltf.square()
        gltf.root["nodes"][node] |= {"translation": [x, 0, 0], "scale": [0.5, 1, 1]}
    placed = model(material=unlit(ALONG_X), transform={"translate": [-2, 0, 0]})
    image = render_objects(placed, files={"model.glb": gltf.glb()}, size=4, samples=64).image()
    assert_allclose(image[0, :, 0], 6 + (np.arange(4) + 0.5) / 4, atol=5e-3)


def test_a_part_that_a_clip_moves_takes_its_pattern_along(render_objects):
    gltf = Gltf()
    node = gltf.square()
    gltf.root["nodes"][node]["translation"] = [3, 0, 0]
    gltf.clip(node, "translation", [0, 1], [[0, 0, 0], [0, 0, 0]])
    playing = model(material=unlit(ALONG_X), clip="clip")
    image = render_objects(playing, files={"model.glb": gltf.glb()}, samples=64).image()
    assert_allclose(image[0, :, 0], [7.25, 7.75], atol=5e-3)


def test_a_pattern_and_its_bump_read_the_second_uv_set(render_objects):
    gltf = Gltf()
    gltf.square(TEXCOORD_1=np.array(SQUARE_GLTF_UVS) * [0.5, 1])
    ramp = {"type": "ramp", "uv_set": 1}
    material = {"type": "diffuse", "color": ramp, "bump": ramp, "bump_height": 1.5}
    files = {"model.glb": gltf.glb()}
    passes = ["albedo", "normal"]
    layers = render_objects(
        model(material=material), files=files, samples=64, passes=passes
    ).passes()
    assert_allclose(layers["albedo"][0, :, 0], [0.125, 0.375], atol=5e-3)
    assert_allclose(layers["normal"][0, 0], [-0.6, 0, 0.8], atol=5e-3)


def test_an_override_takes_an_expression_a_tint_and_a_bump(render_objects):
    color = {"type": "mix", "factor": 0.5}
    bump = {"bump": {"type": "ramp", "axis": "y"}, "bump_height": 0.75}
    changed = model("a.obj", materials={"m": {"color": color, "tint": [1, 0.5, 0]} | bump})
    changed["transform"] = {"translate": [-0.5, -0.5, 0], "scale": 4}
    rendering = render_objects(
        changed, files=OBJ, lights=sun(0, 0, -1), passes=["albedo", "normal"]
    )
    assert_allclose(rendering.passes()["albedo"][1, 0], [0.5, 0.25, 0], atol=2e-3)
    assert_allclose(rendering.passes()["normal"][1, 0, 1], -3 / np.hypot(3, 16), atol=2e-3)


def test_only_a_pattern_that_reads_uvs_is_warned_of_on_a_mesh_with_none(render_objects):
    def warnings(texture):
        shape = {
            "type": "mesh",
            "vertices": [[0, 0, 0], [1, 0, 0], [0, 1, 0]],
            "faces": [[0, 1, 2]],
        }
        material = {"type": "mix", "a": unlit(), "b": unlit(texture)}
        return render_objects(shape | {"material": material}).warnings

    assert not warnings({"type": "ramp", "factor": {"type": "noise"}})
    assert "no texture coordinates" in warnings({"type": "ramp", "factor": {"type": "checker"}})[0]


def test_an_expression_above_one_is_clamped_with_a_warning(render_objects):
    box = {"type": "box", "min": [0, 0, 0], "max": [1, 1, 1]}
    box["material"] = {
        "type": "diffuse",
        "color": {"type": "multiply", "a": 3, "b": [1, 0.5, 0.25]},
    }
    rendering = render_objects(box, lights=sun(0, 0, -1))
    assert_allclose(rendering.image()[0, 0], [1, 1, 0.75], atol=2e-3)
    assert "`color` is at most 1" in rendering.warnings[0]
