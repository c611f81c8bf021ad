import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rayfarm_core.errors import AssetError
from support.model_files import (
    SQUARE,
    TRIANGLE,
    area_vectors,
    image_bytes,
    load,
    placed_triangles,
    ply_bytes,
    write,
)

pytestmark = pytest.mark.usefixtures("without_child")
FORMS = ["ascii", "binary_little_endian", "binary_big_endian"]
XYZ = dict.fromkeys("xyz", "float")
RGB = dict.fromkeys(["red", "green", "blue"], "uchar")
INDICES = {"vertex_indices": "list uchar int"}


def ply(folder, form, elements, **more):
    return load(write(folder, {"a.PLY": ply_bytes(form, elements, **more)}))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "faces", [[[0, 1, 2]], [[0, 1, 2, 3]], [[0, 1, 2], [0, 1, 2, 3], [1, 2, 3]]]
)
def test_uniform_and_mixed_polygons_in_every_encoding(tmp_path, form, faces):
    face = {"flag": "ushort"} | INDICES, [[7, each] for each in faces]
    model = ply(tmp_path, form, {"face": face, "vertex": (XYZ | {"x": "double"}, SQUARE)})
    assert_allclose(
        area_vectors(placed_triangles(model)), [[0, 0, 0.5]] * sum(len(f) - 2 for f in faces)
    )
    assert model.ignored == ["the properties flag"]


@pytest.mark.parametrize("form", FORMS)
def test_strips_restart_and_keep_their_front(tmp_path, form):
    strips = {"vertex_indices": "list int int"}, [[[0, 1, 3, 2, -1, 0, 1, 2]]]
    model = ply(tmp_path, form, {"vertex": (XYZ, SQUARE), "tristrips": strips})
    assert_allclose(area_vectors(placed_triangles(model)), [[0, 0, 0.5]] * 3)


def test_text_reads_the_same_on_one_line_and_with_crlf(tmp_path):
    data = ply_bytes("ascii", {"vertex": (XYZ, TRIANGLE), "face": (INDICES, [[[0, 1, 2]]])})
    header, end, body = data.partition(b"end_header\n")
    for each in (
        header + end + body.replace(b"\n", b" "),
        b"\xef\xbb\xbf" + data.strip().replace(b"\n", b"\r\n"),
    ):
        assert_array_equal(placed_triangles(load(write(tmp_path, {"a.ply": each}))), [TRIANGLE])


def test_colors_of_vertices_and_of_faces_are_srgb(tmp_path):
    vertex = XYZ | RGB, [[*point, 255, 128, 0] for point in TRIANGLE]
    mesh = (
        ply(tmp_path, FORMS[1], {"vertex": vertex, "face": (INDICES, [[[0, 1, 2]]])}).parts[0].mesh
    )
    assert_allclose(mesh.colors, [[1, 0.2159, 0, 1]] * 3, atol=1e-4)
    face = INDICES | RGB, [[[0, 1, 2], 255, 0, 0], [[0, 2, 3], 0, 0, 255]]
    mesh = ply(tmp_path, FORMS[1], {"vertex": (XYZ, SQUARE), "face": face}).parts[0].mesh
    assert_array_equal(mesh.colors[mesh.faces][..., 0], [[1, 1, 1], [0, 0, 0]])


def test_a_texture_follows_each_faces_coordinates(tmp_path):
    write(tmp_path, {"my skin.png": image_bytes([[9]])})
    face = INDICES | {"texcoord": "list uchar float"}, [[[2, 0, 1], [0, 0.5, 1, 0, 0.25, 1]]]
    model = ply(
        tmp_path,
        FORMS[0],
        {"vertex": (XYZ, TRIANGLE), "face": face},
        comments=["TextureFile my skin.png"],
    )
    [part] = model.parts
    assert_array_equal(part.mesh.uvs[0][part.mesh.faces], [[[0, 0.5], [1, 0], [0.25, 1]]])
    assert model.images[model.materials[part.material].material.color.file].texels[0, 0, 0] == 9


def test_a_point_cloud_is_reported(tmp_path):
    assert ply(tmp_path, FORMS[0], {"vertex": (XYZ, SQUARE)}).ignored == [
        "points, which have no surface (4)"
    ]


@pytest.mark.parametrize("form", FORMS)
def test_truncation_and_out_of_range_indices_are_refused(tmp_path, form):
    elements = {"vertex": (XYZ, TRIANGLE), "face": (INDICES, [[[0, 1, 2]], [[0, 1, -1]]])}
    with pytest.raises(AssetError, match="refers to vertex -1"):
        ply(tmp_path, form, elements)
    with pytest.raises(AssetError, match=r"a\.ply: is truncated"):
        load(write(tmp_path, {"a.ply": ply_bytes(form, elements)[:-4]}))


def binary_stl(header, word=0):
    return header.ljust(80) + struct.pack("<I12fH", 1, 0, 0, -1, *np.ravel(TRIANGLE), word)


def test_a_binary_stl_may_start_with_solid(tmp_path):
    model = load(write(tmp_path, {"a.STL": binary_stl(b"solid part")}))
    assert_array_equal(placed_triangles(model), [TRIANGLE])
    assert model.parts[0].mesh.normals is model.parts[0].mesh.colors is None


@pytest.mark.parametrize(("header", "word"), [(b"", 0x8000 | 31 << 10), (b"COLOR=\0\0\0\0", 31)])
def test_both_dialects_of_stl_color(tmp_path, header, word):
    model = load(write(tmp_path, {"a.stl": binary_stl(header, word)}))
    assert_array_equal(model.parts[0].mesh.colors, [[1, 0, 0, 1]] * 3)


FACET = (
    "facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
)


def test_each_text_solid_is_a_named_part(tmp_path):
    model = load(
        write(
            tmp_path,
            {"a.stl": f"solid Lid\n{FACET}endsolid Lid\n" + f"solid\n{FACET}endsolid".upper()},
        )
    )
    assert [part.names for part in model.parts] == [("Lid",), ()]
    assert_array_equal(placed_triangles(model), [TRIANGLE] * 2)


@pytest.mark.parametrize("data", [binary_stl(b"solid")[:-1], f"solid\n{FACET}", b"PK"])
def test_a_truncated_stl_is_refused(tmp_path, data):
    with pytest.raises(AssetError, match="is truncated"):
        load(write(tmp_path, {"a.stl": data}))
