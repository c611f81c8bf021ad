import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rayfarm_core.errors import AssetError
from support.model_files import TRIANGLE, Gltf, load, placed_triangles

pytestmark = pytest.mark.usefixtures("without_child")


@pytest.mark.parametrize(
    ("interpolation", "heights", "expected"),
    [
        ("LINEAR", [0, 8], [0, 2, 8]),
        ("STEP", [0, 8], [0, 0, 8]),
        ("CUBICSPLINE", [0, 0, 0, 12, 8, 0], [0, 0.125, 8]),  # Exactly t cubed.
    ],
)
def test_values_between_keys_and_beyond_them(tmp_path, interpolation, heights, expected):
    gltf = Gltf()
    gltf.clip(gltf.square(), "translation", [0, 2], [[0, 0, z] for z in heights], interpolation)
    model = load(gltf.save(tmp_path))
    assert model.clips == {"clip": 2}
    posed = [model.posed(["clip"], seconds).parts[0].to_model[0, 2, 3] for seconds in (-1, 0.5, 3)]
    assert_allclose(posed, expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_rotation_is_steady_along_the_shorter_arc(tmp_path, sign):
    gltf = Gltf()
    third_of_a_turn = [0, 0, sign * math.sin(math.pi / 3), sign * math.cos(math.pi / 3)]
    gltf.clip(gltf.square(), "rotation", [0, 4], [[0, 0, 0, 1], third_of_a_turn])
    matrix = load(gltf.save(tmp_path)).posed(["clip"], 1).parts[0].to_model[0]
    assert_allclose(matrix[:2, 0], [math.sqrt(3) / 2, 0.5], atol=1e-6)


def test_only_what_descends_from_the_node_moves_and_meshes_are_shared(tmp_path):
    gltf = Gltf()
    carried, _ = gltf.square(), gltf.square()
    lens = gltf.add("cameras", type="perspective", perspective={"yfov": 1, "znear": 1})
    gltf.root["extensions"] = {"KHR_lights_punctual": {"lights": [{"type": "point"}]}}
    light_source = {"KHR_lights_punctual": {"light": 0}}
    parent = gltf.add("nodes", children=[carried], camera=lens, extensions=light_source)
    gltf.clip(parent, "translation", [0, 1], [[0, 0, 0], [4, 0, 0]])
    model = load(gltf.save(tmp_path))
    posed = model.posed(["clip"], 1)
    assert [(part.moves, part.to_model[0, 0, 3]) for part in posed.parts] == [(False, 0), (True, 4)]
    assert [part.mesh for part in posed.parts] == [part.mesh for part in model.parts]
    assert posed.cameras[0].to_model[0, 3] == posed.lights[0].position[0] == 4


def test_a_part_scaled_to_nothing_at_rest_appears_later(tmp_path):
    gltf = Gltf()
    node = gltf.add("nodes", mesh=gltf.mesh(POSITION=TRIANGLE), scale=[0, 0, 0])
    gltf.clip(node, "scale", [0, 1], [[0, 0, 0], [1, 1, 1]])
    model = load(gltf.save(tmp_path))
    assert [model.posed(["clip"], seconds).triangles for seconds in (0, 1)] == [0, 1]


def test_morph_weights_apply_at_rest_and_in_a_clip(tmp_path):
    gltf = Gltf()
    targets = [{"POSITION": gltf.accessor([offset] * 3)} for offset in ([2, 0, 0], [0, 0, 4])]
    mesh = gltf.mesh(None, {"targets": targets}, POSITION=TRIANGLE)
    gltf.clip(gltf.add("nodes", mesh=mesh, weights=[0.5, 0]), "weights", [0, 1], [0, 0, 0, 1])
    model = load(gltf.save(tmp_path))
    assert_allclose(placed_triangles(model), [np.add(TRIANGLE, [1, 0, 0])])
    assert_allclose(placed_triangles(model.posed(["clip"], 0.5)), [np.add(TRIANGLE, [0, 0, 2])])
    keys = [model.posed(["clip"], seconds).parts[0].mesh.key for seconds in (0.5, 1, 2)]
    assert keys[0] != keys[1] == keys[2]


def skinned(joints):
    gltf = Gltf()
    root, tip = gltf.add("nodes"), gltf.add("nodes", translation=[0, 1, 0])
    binds = np.tile(np.eye(4), (2, 1, 1))
    binds[1, 3, 1] = -1
    skin = gltf.add("skins", joints=[root, tip], inverseBindMatrices=gltf.accessor(binds))
    weights = [[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0, 1, 0, 0]]
    mesh = gltf.mesh(
        POSITION=TRIANGLE,
        NORMAL=[[0, 0, 1]] * 3,
        JOINTS_0=gltf.accessor([joints] * 3, "u1"),
        WEIGHTS_0=weights,
    )
    gltf.add("nodes", mesh=mesh, skin=skin, translation=[9, 9, 9])  # The joints alone place it.
    gltf.clip(tip, "rotation", [0, 1], [[0, 0, 0, 1], [math.sqrt(0.5), 0, 0, math.sqrt(0.5)]])
    return gltf


def test_a_skin_blends_its_joints(tmp_path):
    model = load(skinned([0, 1, 0, 0]).save(tmp_path))
    assert_allclose(placed_triangles(model), [TRIANGLE])
    posed = model.posed(["clip"], 1)
    assert_allclose(placed_triangles(posed), [[[0, 0, 0], [1, 0.5, -0.5], [0, 1, 0]]], atol=1e-6)
    assert_allclose(posed.parts[0].mesh.normals[2], [0, -1, 0], atol=1e-6)
    assert posed.parts[0].moves


def test_a_joint_that_the_skin_lacks_is_refused(tmp_path):
    with pytest.raises(AssetError, match="refers to joint 2"):
        load(skinned([0, 2, 0, 0]).save(tmp_path))
