import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rayfarm_core.errors import AssetError
from support.model_files import (
    SQUARE,
    SQUARE_FACES,
    TRIANGLE,
    Gltf,
    area_vectors,
    load,
    placed_triangles,
    write,
)

pytestmark = pytest.mark.usefixtures("without_child")
QUARTER_TURN_ABOUT_Z = [0, 0, math.sqrt(0.5), math.sqrt(0.5)]


def test_a_child_is_scaled_turned_and_moved_by_its_parent(tmp_path):
    gltf = Gltf()
    columns = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 1]
    child = gltf.add("nodes", name="wheel", mesh=gltf.mesh(POSITION=TRIANGLE), matrix=columns)
    gltf.add(
        "nodes",
        name="car",
        children=[child],
        scale=[2, 3, 1],
        rotation=QUARTER_TURN_ABOUT_Z,
        translation=[0, 0, 5],
    )
    model = load(gltf.save(tmp_path))
    assert_allclose(placed_triangles(model), [[[0, 2, 5], [0, 4, 5], [-3, 2, 5]]], atol=1e-12)
    assert model.parts[0].names == ("car", "wheel")
    assert model.parts[0].mesh.normals is None


def test_glb_embedded_and_separate_buffers_agree(tmp_path):
    gltf = Gltf()
    gltf.square()
    files = {
        "a.gltf": gltf.json(),
        "b.gltf": gltf.json("my%20data.bin"),
        "my data.bin": gltf.binary,
    }
    write(tmp_path, files)
    for path in (gltf.save(tmp_path), tmp_path / "a.gltf", tmp_path / "b.gltf"):
        assert_array_equal(
            placed_triangles(load(path)).reshape(-1, 3), np.array(SQUARE)[SQUARE_FACES]
        )


@pytest.mark.parametrize(("mode", "indices"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans_keep_their_front(tmp_path, mode, indices):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(indices, {"mode": mode}, POSITION=SQUARE))
    assert_allclose(area_vectors(placed_triangles(load(gltf.save(tmp_path)))), [[0, 0, 0.5]] * 2)


def test_lines_are_reported(tmp_path):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(None, {"mode": 1}, POSITION=SQUARE))
    model = load(gltf.save(tmp_path))
    assert not model.parts
    assert "lines" in model.ignored[0]


@pytest.mark.parametrize("has_base", [True, False])
def test_a_sparse_accessor_replaces_some_elements(tmp_path, has_base):
    gltf = Gltf()
    sparse = {
        "count": 1,
        "indices": {"bufferView": gltf.view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": gltf.view(np.float32([7, 8, 9]).tobytes())},
    }
    gltf.add(
        "nodes", mesh=gltf.mesh(POSITION=gltf.accessor(TRIANGLE, stored=has_base, sparse=sparse))
    )
    positions = load(gltf.save(tmp_path)).parts[0].mesh.positions
    assert_array_equal(positions, [[0, 0, 0], [has_base, 0, 0], [7, 8, 9]])


def test_interleaved_and_quantised_attributes(tmp_path):
    gltf = Gltf()
    rows = np.zeros(3, [("position", "<i2", 4), ("normal", "i1", 4)])
    rows["position"][:, :3], rows["normal"][:, :3] = np.multiply(TRIANGLE, 300), [0, -128, 127]
    view = gltf.view(rows.tobytes(), byteStride=12)
    position = gltf.accessor(TRIANGLE, "i2", False, bufferView=view)
    normal = gltf.accessor(TRIANGLE, "i1", False, bufferView=view, byteOffset=8, normalized=True)
    gltf.add("nodes", mesh=gltf.mesh(POSITION=position, NORMAL=normal))
    mesh = load(gltf.save(tmp_path)).parts[0].mesh
    assert_array_equal(mesh.positions, np.multiply(TRIANGLE, 300))
    assert_array_equal(mesh.normals, [[0, -1, 1]] * 3)


def test_both_uv_sets_are_flipped_in_v_and_tangents_point_green_up(tmp_path):
    gltf = Gltf()
    gltf.square(TEXCOORD_1=[[0.5, 0.25]] * 4, NORMAL=[[0, 0, 1]] * 4, TANGENT=[[1, 0, 0, 1]] * 4)
    mesh = load(gltf.save(tmp_path)).parts[0].mesh
    assert_array_equal(mesh.uvs[0], mesh.positions[:, :2])
    assert_array_equal(mesh.uvs[1], [[0.5, 0.75]] * 4)
    green = mesh.tangents[0, 3] * np.cross(mesh.normals[0], mesh.tangents[0, :3])
    assert_array_equal(green, [0, 1, 0])


@pytest.mark.parametrize(("mode", "alpha"), [("OPAQUE", 1), ("BLEND", 0.2)])
def test_vertex_colors_are_linear_and_opaque_materials_drop_their_alpha(tmp_path, mode, alpha):
    gltf = Gltf()
    gltf.square(
        {"name": "m", "alphaMode": mode},
        COLOR_0=gltf.accessor([[255, 102, 0, 51]] * 4, "u1", normalized=True),
    )
    model = load(gltf.save(tmp_path))
    assert_allclose(model.parts[0].mesh.colors, [[1, 0.4, 0, alpha]] * 4)
    assert model.materials["m"].vertex_colors


def test_nodes_and_instances_share_one_mesh(tmp_path):
    gltf = Gltf()
    mesh = gltf.mesh(POSITION=TRIANGLE)
    attributes = {"TRANSLATION": gltf.accessor([[0, 0, 1], [0, 0, 2]])}
    gltf.add("nodes", mesh=mesh)
    gltf.add(
        "nodes",
        mesh=mesh,
        scale=[1, 1, 10],
        extensions={"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    )
    model = load(gltf.save(tmp_path))
    assert model.parts[0].mesh is model.parts[1].mesh
    assert model.triangles == 3
    assert_array_equal(placed_triangles(model)[:, 0, 2], [0, 10, 20])


def test_a_flattened_node_stays_and_one_of_scale_zero_is_reported(tmp_path):
    gltf = Gltf()
    for scale in ([2, 2, 0], [0, 0, 0]):
        gltf.add("nodes", mesh=gltf.mesh(POSITION=TRIANGLE), scale=scale)
    model = load(gltf.save(tmp_path))
    assert_allclose(area_vectors(placed_triangles(model)), [[0, 0, 2]])
    assert np.linalg.det(model.parts[0].to_model[0]) > 0
    assert model.ignored == ["shapes scaled to nothing (1)"]


def test_draco_is_decoded(tmp_path):
    draco = pytest.importorskip("DracoPy")
    gltf = Gltf()
    data = draco.encode(
        np.float32(SQUARE), np.uint32(SQUARE_FACES).reshape(2, 3), quantization_bits=16
    )
    packed = {"bufferView": gltf.view(data), "attributes": {"POSITION": 0}}
    primitive = {"extensions": {"KHR_draco_mesh_compression": packed}}
    gltf.add("nodes", mesh=gltf.mesh(None, primitive, POSITION=gltf.accessor(SQUARE, stored=False)))
    gltf.root["extensionsRequired"] = ["KHR_draco_mesh_compression"]
    areas = area_vectors(placed_triangles(load(gltf.save(tmp_path))))
    assert_allclose(areas, [[0, 0, 0.5]] * 2, atol=1e-4)


def test_meshopt_is_decoded(tmp_path):
    meshopt = pytest.importorskip("meshopt")
    gltf = Gltf()
    gltf.view(meshopt.encode_gltf_buffer(np.float32(TRIANGLE), "ATTRIBUTES"))
    packed = gltf.root["bufferViews"][0] | {"count": 3, "byteStride": 12, "mode": "ATTRIBUTES"}
    view = gltf.add(
        "bufferViews", buffer=1, byteLength=36, extensions={"EXT_meshopt_compression": packed}
    )
    gltf.add(
        "nodes", mesh=gltf.mesh(POSITION=gltf.accessor(TRIANGLE, stored=False, bufferView=view))
    )
    assert_array_equal(placed_triangles(load(gltf.save(tmp_path))), [TRIANGLE])


def test_an_unknown_extension_is_refused_if_required_and_reported_if_not(tmp_path):
    gltf = Gltf()
    gltf.square()
    gltf.root["extensionsUsed"] = ["ACME_fur"]
    assert load(gltf.save(tmp_path)).ignored == ["the extension ACME_fur"]
    gltf.root["extensionsRequired"] = ["ACME_fur"]
    with pytest.raises(AssetError, match=r"model\.glb: .*ACME_fur.*allow_missing"):
        load(gltf.save(tmp_path))
    assert "ACME_fur" in load(gltf.save(tmp_path), allow_missing=True).ignored[0]


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("accessors", {"count": 5}, r"accessors\[0\]: does not fit"),
        ("accessors", {"count": 3}, "refers to vertex 3"),
        ("accessors", {"bufferView": -1}, r"bufferViews\[-1\]"),
        ("accessors", {"count": 2**40}, "the limit is"),
        ("nodes", {"mesh": False}, r"meshes\[False\]"),
        ("nodes", {"children": [0]}, "its own ancestor"),
        ("nodes", {"scale": [1, math.nan, 1]}, "not finite"),
    ],
)
def test_an_error_names_its_cause(tmp_path, kind, change, cause):
    gltf = Gltf()
    gltf.square()
    gltf.root[kind][0] |= change
    with pytest.raises(AssetError, match=cause):
        load(gltf.save(tmp_path))


def test_a_json_error_gives_its_line_and_column(tmp_path):
    with pytest.raises(AssetError, match="line 2, column 12"):
        load(write(tmp_path, {"a.gltf": '{\n  "asset": ,}'}))
