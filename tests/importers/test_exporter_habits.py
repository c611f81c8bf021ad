"""What exporters get slightly wrong costs only the part that it touches, and is never silent."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.conversion.normal_maps import with_z
from rayfarm_core.importers.images import decode_bytes
from support.model_files import (
    OBJ_TRIANGLE,
    SQUARE,
    Gltf,
    collada_text,
    image_bytes,
    load,
    placed_triangles,
    ply_bytes,
    write,
)

pytestmark = pytest.mark.usefixtures("without_child")
FACET = (
    "facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
)
STL = f"solid a\n{FACET * 2}endsolid a\n"
SQUARE_NODE = '<node><instance_geometry url="#square"/></node>'


def load_mtl(folder, definitions, name="a", **files):
    obj = f"mtllib a.mtl\nusemtl {name}\n{OBJ_TRIANGLE}"
    model = load(write(folder, {"a.obj": obj, "a.mtl": definitions, **files}))
    [imported] = model.materials.values()
    return model, imported.material


@pytest.mark.parametrize(
    ("defined", "used", "shown"),
    [
        ("paint #FF0000", "paint #FF0000", "paint #FF0000"),
        ("#FF0000", "#FF0000", "#FF0000"),
        ("paint # red", "paint", "paint"),
        ("paint", "paint #red", "paint"),
    ],
)
def test_material_names_that_differ_after_a_hash_stay_different(tmp_path, defined, used, shown):
    others = "newmtl paint #CCCCFF\nKd 0 0 1\nnewmtl #CCCCFF\nKd 0 0 1\n"
    model, material = load_mtl(tmp_path, f"newmtl {defined}\nKd 1 0 0\n{others}", used)
    assert (list(model.materials), material.color) == ([shown], (1, 0, 0))


@pytest.mark.parametrize("line", ["oak #dark.png", "oak #dark.png #was pine.png"])
def test_a_texture_name_may_hold_a_hash(tmp_path, line):
    files = {"oak #dark.png": image_bytes([[9]])}
    model, _ = load_mtl(tmp_path, f"newmtl a\n#map_Ks gone.png\nmap_Kd {line}", **files)
    assert (len(model.images), model.ignored) == (1, [])


@pytest.mark.parametrize("name", [".", "None", "C:\\textures\\"])
def test_a_map_that_names_no_file_is_left_out(tmp_path, name):
    model, material = load_mtl(tmp_path, f"newmtl a\nKd 1 0 0\nmap_Kd {name}")
    assert material.color == (1, 0, 0)
    assert "map_kd names no file" in model.warnings[0]


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("newmtl a\nKd 1 0 0\nd 1\nTf 0 0 0\nillum 7", {"type": "diffuse", "color": (1, 0, 0)}),
        ("newmtl a\nKd .02\nKs .5\nNs 10\nillum 6", {"base_color": (0.02,) * 3}),
        ("newmtl a\nKd .8 .2 0\nd .5\nillum 7", {"type": "glass", "transmittance": (1, 0.25, 0)}),
        ("# Blender\nnewmtl a\nKd 1 0 0\nd .9\nillum 6", {"metallic": 1, "opacity": 0.9}),
    ],
)
def test_a_refracting_illum_does_not_turn_paint_into_clear_glass(tmp_path, definition, expected):
    _, material = load_mtl(tmp_path, definition)
    assert {key: getattr(material, key) for key in expected} == expected


def test_materials_that_are_defined_and_never_used_give_a_warning(tmp_path):
    files = {"a.obj": f"MtlLib a.mtl\n{OBJ_TRIANGLE}", "a.mtl": "newmtl a\nKd 1 0 0"}
    assert "no usemtl line" in load(write(tmp_path, files)).warnings[0]


def colored_file(name, colors):
    if name == "a.obj":
        rows = np.column_stack([SQUARE, colors])
        return "".join(f"v {' '.join(map(str, row))}\n" for row in rows) + "f 1 2 3 4"
    if name == "a.glb":
        gltf = Gltf()
        gltf.square(COLOR_0=colors)
        return gltf.glb()
    properties = dict.fromkeys("xyz", "float")
    properties |= dict.fromkeys(["red", "green", "blue"], name.removesuffix(".ply"))
    vertices = properties, np.column_stack([SQUARE, colors]).tolist()
    faces = {"vertex_indices": "list uchar int"}, [[[0, 1, 2, 3]]]
    return ply_bytes("ascii", {"vertex": vertices, "face": faces})


@pytest.mark.parametrize("stray", [99, np.inf])
@pytest.mark.parametrize("name", ["a.obj", "a.glb", "float.ply"])
def test_one_stray_vertex_color_does_not_darken_the_rest(tmp_path, name, stray):
    model = load(write(tmp_path, {name: colored_file(name, [[1, 0, 0]] * 3 + [[stray, 0, 0]])}))
    assert_allclose(model.parts[0].mesh.colors[:3, :3], [[1, 0, 0]] * 3)
    assert len(model.warnings) == 1


def test_fractions_are_read_as_such_where_a_ply_header_says_bytes(tmp_path):
    model = load(write(tmp_path, {"a.ply": colored_file("uchar.ply", [[0.9999, 0, 0]] * 4)}))
    assert_allclose(model.parts[0].mesh.colors[:, 0], 1, atol=1e-3)


@pytest.mark.parametrize(
    "source",
    [
        STL.replace("end", "end "),
        STL.replace("\n", " "),
        f"# Made by hand\n{STL}",
        STL.replace("solid a", "SolidWorks part", 1),
        STL.removeprefix("solid a\n"),
        f"{STL}\x1a\r\n",
    ],
)
def test_a_text_stl_may_be_laid_out_loosely(tmp_path, source):
    model = load(write(tmp_path, {"a.stl": source}))
    assert (len(placed_triangles(model)), model.warnings) == (2, [])


def test_an_stl_whose_second_solid_is_cut_short_is_refused(tmp_path):
    with pytest.raises(AssetError, match="is truncated"):
        load(write(tmp_path, {"a.stl": f"{STL}solid b\n{FACET}"}))


def test_a_scn_shape_whose_material_is_not_defined_is_still_drawn(tmp_path):
    model = load(write(tmp_path, {"a.scn": "sphere 7 0 0 0 1"}))
    assert len(model.parts) == 1
    assert "line 1: material 7 is not defined" in model.warnings[0]


BROKEN_GLTF = {
    "meshes[9]": lambda gltf: gltf.add("nodes", mesh=9),
    '"primitives"': lambda gltf: gltf.add("nodes", mesh=gltf.add("meshes")),
    "nodes[9]": lambda gltf: gltf.add("nodes", children=[9]),
    "nodes[8]": lambda gltf: gltf.add("scenes", nodes=[8, 0]),
    "vertex 77": lambda gltf: gltf.add("nodes", mesh=gltf.mesh([0, 1, 77], POSITION=SQUARE)),
    "nodes[7]": lambda gltf: gltf.clip(7, "scale", [0], [[1, 1, 1]]),
    "textures[-1]": lambda gltf: gltf.root["materials"][0].update(normalTexture={"index": -1}),
    "its NORMAL": lambda gltf: gltf.root["meshes"][0]["primitives"][0]["attributes"].update(
        NORMAL=gltf.accessor([[0, 0, 1]])
    ),
}


@pytest.mark.parametrize("place", BROKEN_GLTF)
def test_a_broken_reference_in_a_gltf_costs_only_what_it_names(tmp_path, place):
    gltf = Gltf()
    gltf.square({"pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 1]}})
    BROKEN_GLTF[place](gltf)
    model = load(gltf.save(tmp_path))
    [part], [warning] = model.parts, model.warnings
    assert model.materials[part.material].material.base_color == (1, 0, 0)
    assert place in warning


@pytest.mark.parametrize(
    ("place", "old", "new"),
    [
        ("#gone", "</node>", '<instance_geometry url="#gone"/></node>'),
        ("#gone", "</node>", '<instance_node url="#gone"/></node>'),
        ("<unit>", "<asset>", '<asset><unit meter="0"/>'),
        ("#gone", 'source="#st"', 'source="#gone"'),
        ("<triangles>", "</mesh>", "<triangles><p>0 1 2</p></triangles></mesh>"),
    ],
)
def test_a_broken_reference_in_collada_costs_only_what_it_names(tmp_path, place, old, new):
    model = load(write(tmp_path, {"a.dae": collada_text(SQUARE_NODE).replace(old, new)}))
    assert len(placed_triangles(model)) == 2
    assert any(place in warning for warning in model.warnings)


@pytest.mark.parametrize("pixel_format", ["BC2", "BC3", "BC5"])
def test_a_dds_that_pillow_saved_is_read(pixel_format):
    stream = io.BytesIO()
    Image.new("RGB", (4, 4), (200, 128, 0)).save(stream, "dds", pixel_format=pixel_format)
    assert_allclose(decode_bytes(stream.getvalue())[0, 0], [200, 128, 0, 255], atol=6)


@pytest.mark.parametrize("texel", [(255, 128, 255, 200), (0, 128, 0, 200), (200, 128)])
def test_a_bump_slot_may_hold_a_normal_map_with_one_coordinate_in_alpha(tmp_path, texel):
    files = {"a.png": image_bytes([[texel]])}
    model, material = load_mtl(tmp_path, "newmtl a\nmap_Bump a.png", **files)
    assert_allclose(with_z(model.images[material.normal.file]).texels[0, 0], [200, 128, 232, 255])


def test_a_name_that_only_the_material_file_spells_in_a_code_page_says_so(tmp_path):
    model, _ = load_mtl(tmp_path, "newmtl tür\nKd 1 0 0".encode("cp1252"), "tür")
    assert "is not UTF-8" in model.warnings[0]


def with_far_vertices(name, far, faces, offset=0):
    """Three unit squares at `offset`, then the given vertices and faces."""
    points = [np.add(corner, [offset, 0, z]).tolist() for z in range(3) for corner in SQUARE] + far
    faces = [[4 * z, 4 * z + n, 4 * z + n + 1] for z in range(3) for n in (1, 2)] + faces
    if name == "a.obj":
        lines = [f"v {x} {y} {z}" for x, y, z in points]
        return "\n".join(lines + [f"f {a + 1} {b + 1} {c + 1}" for a, b, c in faces])
    if name == "a.glb":
        gltf = Gltf()
        gltf.add("nodes", mesh=gltf.mesh(np.ravel(faces), POSITION=points))
        return gltf.glb()
    listed = {"vertex_indices": "list uchar int"}, [[face] for face in faces]
    return ply_bytes("ascii", {"vertex": (dict.fromkeys("xyz", "float"), points), "face": listed})


@pytest.mark.parametrize("faces", [[], [[12, 12, 12]], [[0, 3, 12]]], ids=str)
@pytest.mark.parametrize("name", ["a.obj", "a.glb", "a.ply"])
def test_a_stray_vertex_far_away_is_left_out(tmp_path, name, faces):
    model = load(write(tmp_path, {name: with_far_vertices(name, [[-431602080, 0, 0]], faces)}))
    assert np.ptp(model.parts[0].mesh.positions, axis=0).tolist() == [1, 1, 2]
    assert "very far from all the others" in model.warnings[0]


def test_a_face_collapsed_onto_a_far_origin_costs_a_surveyed_model_no_digits(tmp_path):
    source = with_far_vertices("a.obj", [[0, 0, 0]], [[12, 12, 12]], offset=5_000_000.125)
    assert placed_triangles(load(write(tmp_path, {"a.obj": source})))[0, 0, 0] == 5_000_000.125


def test_a_vast_floor_is_no_stray(tmp_path):
    floor = [[-1e6, 0, 1e6], [1e6, 0, 1e6], [0, 0, -1e6]]
    model = load(write(tmp_path, {"a.obj": with_far_vertices("a.obj", floor, [[12, 13, 14]])}))
    assert (len(placed_triangles(model)), model.warnings) == (7, [])
