"""One bad value costs only the part that holds it, and a warning says where that is."""

import json
import math
import struct

import numpy as np
import pytest

from rayfarm_core.errors import AssetError
from support.model_files import (
    SQUARE,
    TRIANGLE,
    Gltf,
    collada_text,
    load,
    placed_triangles,
    ply_bytes,
    write,
)

pytestmark = pytest.mark.usefixtures("without_child")
POINTS = [[x + 2 * n, y, z] for n in range(5) for x, y, z in TRIANGLE]
FACES = np.arange(15).reshape(5, 3).tolist()


def rows(table, prefix=""):
    return "".join(f"{prefix}{' '.join(map(str, row))}\n" for row in table)


def dae(points, faces):
    geometry = f"""<library_geometries><geometry id="g"><mesh>
      <source id="p"><float_array>{rows(points)}</float_array></source>
      <vertices><input semantic="POSITION" source="#p"/></vertices>
      <triangles><input semantic="VERTEX"/><p>{rows(faces)}</p></triangles>
    </mesh></geometry></library_geometries>"""
    return collada_text('<node><instance_geometry url="#g"/></node>', geometry)


def glb(points, faces):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(np.ravel(faces), POSITION=points))
    return gltf.glb()


def ply(form):
    return lambda points, faces: ply_bytes(
        form,
        {
            "vertex": (dict.fromkeys("xyz", "float"), points),
            "face": ({"vertex_indices": "list uchar int"}, [[face] for face in faces]),
        },
    )


def text_stl(points, faces):
    facets = (rows([points[n] for n in face], "vertex ") for face in faces)
    return "solid\n" + "".join(f"facet\n{each}endfacet\n" for each in facets) + "endsolid\n"


def binary_stl(points, faces):
    facets = (struct.pack("<12fH", 0, 0, 0, *np.ravel(np.array(points)[face]), 0) for face in faces)
    return bytes(80) + struct.pack("<I", len(faces)) + b"".join(facets)


def scn(points, faces):
    return rows([[-1, *(x for n in face for x in points[n])] for face in faces], "tri ")


# By file name: how to write it, the place of vertex 4, and the place of face 1.
WRITERS = {
    "a.obj": (lambda p, f: rows(p, "v ") + rows(np.add(f, 1), "f "), "line 5", "line 17"),
    "a.off": (lambda p, f: "OFF\n15 5 0\n" + rows(p) + rows(f, "3 "), "vertex 4", "face 1"),
    "text.ply": (ply("ascii"), "vertex 4", "face 1"),
    "binary.ply": (ply("binary_little_endian"), "vertex 4", "face 1"),
    "a.dae": (dae, 'geometry "g", vertex 4', 'geometry "g", triangle 1'),
    "a.glb": (glb, "primitives[0], vertex 4", "primitives[0], triangle 1"),
    "text.stl": (text_stl, "facet 1", None),
    "binary.stl": (binary_stl, "facet 1", None),
    "a.scn": (scn, "line 2", None),
}
TEXT = ["a.obj", "a.off", "text.ply", "a.dae", "text.stl"]


def assert_only_face_1_is_lost(model, place):
    expected = np.array(POINTS)[[FACES[0], *FACES[2:]]]
    assert placed_triangles(model).tolist() == expected.tolist()
    assert any(place in warning for warning in model.warnings), model.warnings


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, value) for name in WRITERS for value in (math.nan, -math.inf, 3e38)]
    + [(name, value) for name in TEXT for value in ("-1.#IND00", "1.#INF", "-nan(ind)", "1.2.3x")],
)
def test_a_bad_position_costs_only_its_face(tmp_path, name, value):
    writer, place, _ = WRITERS[name]
    points = [*POINTS[:4], [0, value, 0], *POINTS[5:]]
    assert_only_face_1_is_lost(load(write(tmp_path, {name: writer(points, FACES)})), place)


@pytest.mark.parametrize("name", [name for name, row in WRITERS.items() if row[2]])
def test_one_bad_index_costs_only_its_face_but_many_are_damage(tmp_path, name):
    writer, _, place = WRITERS[name]
    faces = [FACES[0], [3, 99, 5], *FACES[2:]]
    assert_only_face_1_is_lost(load(write(tmp_path, {name: writer(POINTS, faces)})), place)
    with pytest.raises(AssetError, match="refers to"):
        load(write(tmp_path, {name: writer(POINTS, np.add(FACES, 9).tolist())}))


@pytest.mark.parametrize("name", WRITERS)
def test_a_model_with_no_good_face_is_refused(tmp_path, name):
    with pytest.raises(AssetError, match="finite"):
        load(write(tmp_path, {name: WRITERS[name][0]([[math.nan, 0, 0]] * 15, FACES)}))


def test_a_bad_vertex_does_not_spread_to_smooth_normals(tmp_path):
    text = rows(SQUARE, "v ") + "v nan 0 0\ns 1\nf 1 2 3 4\nf 1 2 5\n"
    [part] = load(write(tmp_path, {"a.obj": text})).parts
    assert part.mesh.normals.tolist() == [[0, 0, 1]] * 4


@pytest.mark.parametrize("attribute", ["NORMAL", "TEXCOORD_0", "COLOR_0"])
def test_a_bad_gltf_attribute_is_named(tmp_path, attribute):
    gltf, values = Gltf(), np.ones((4, 2 if attribute == "TEXCOORD_0" else 3))
    values[2, 0] = math.nan
    gltf.square(**{attribute: values})
    model = load(gltf.save(tmp_path))
    assert model.triangles == 2
    assert f"vertex 2: {attribute} is not a finite number" in model.warnings[0]


@pytest.mark.parametrize(
    "lens",
    [
        {"type": "perspective", "perspective": {"yfov": 0, "znear": 1}},
        {"type": "perspective", "perspective": {"yfov": 45, "znear": 1}},
        {"type": "perspective", "perspective": {"yfov": math.nan, "znear": 1}},
        {"type": "perspective", "perspective": {"yfov": 1, "znear": 5, "zfar": 1}},
        {"type": "perspective", "perspective": {"yfov": 1, "aspectRatio": -1}},
        {"type": "perspective"},
        {"type": "orthographic", "orthographic": {"xmag": 0, "ymag": 0}},
    ],
)
def test_a_broken_gltf_camera_is_left_out(tmp_path, lens):
    gltf = Gltf()
    gltf.clip(gltf.square(), "translation", [0, 1], [[0, 0, 0], [1, 0, 0]])
    gltf.add("nodes", camera=gltf.add("cameras", **lens))
    gltf.add("nodes", name="good", camera=gltf.add("cameras", perspective={"yfov": 1}))
    model = load(gltf.save(tmp_path))
    assert [camera.name for camera in model.posed(["clip"], 1).cameras] == ["good"]
    assert model.warnings[0].startswith("nodes[1], camera 0: ")


@pytest.mark.parametrize("lens", ["<yfov>0</yfov>", "<xfov>NaN</xfov>", "<yfov>200</yfov>"])
def test_a_broken_collada_camera_is_left_out(tmp_path, lens):
    camera = f"""<camera id="c"><optics><technique_common><perspective>{lens}
        </perspective></technique_common></optics></camera>"""
    nodes = '<node name="eye"><instance_camera url="#c"/><instance_geometry url="#square"/></node>'
    model = load(write(tmp_path, {"a.dae": collada_text(nodes, camera)}))
    assert (model.triangles, model.cameras) == (2, [])
    assert model.warnings[-1].startswith('camera "eye": ')


@pytest.mark.parametrize(
    "command", ["camera 0 0 5  0 0 -1  0 1 0  0 0.1 9", "dir_light 1 1 1  0 0 0"]
)
def test_a_broken_scn_camera_or_light_is_left_out(tmp_path, command):
    model = load(write(tmp_path, {"a.scn": f"sphere -1 0 0 0 1\n{command}"}))
    assert (len(model.parts), model.cameras) == (1, [])
    assert any(warning.startswith("line 2: ") for warning in model.warnings)


@pytest.mark.parametrize(
    "light",
    [
        {"type": "point", "intensity": math.inf},
        {"type": "spot", "spot": {"outerConeAngle": 0}},
        {"type": "area"},
    ],
)
def test_a_broken_gltf_light_is_left_out(tmp_path, light):
    gltf = Gltf()
    gltf.square()
    gltf.root["extensions"] = {"KHR_lights_punctual": {"lights": [light]}}
    gltf.add("nodes", extensions={"KHR_lights_punctual": {"light": 0}})
    model = load(gltf.save(tmp_path))
    assert (model.triangles, model.lights) == (2, [])
    assert model.warnings[0].startswith("nodes[1], light: ")


@pytest.mark.parametrize("spelling", ["NaN", "null", "-nan(ind)"])
def test_a_node_with_a_broken_transform_is_left_out_with_its_children(tmp_path, spelling):
    gltf = Gltf()
    gltf.square()
    gltf.add("nodes", name="nan", children=[gltf.square()], translation=[0, "?", 0])
    model = load(write(tmp_path, {"a.gltf": gltf.json().replace('"?"', spelling)}))
    assert model.triangles == 2
    assert model.warnings[0].startswith("nodes[2]: has a translation that is not finite")


def test_a_collada_node_with_a_broken_transform_is_left_out(tmp_path):
    square = '<instance_geometry url="#square"/>'
    nodes = f'<node>{square}</node><node name="n"><scale>1 -1.#IND 1</scale>{square}</node>'
    model = load(write(tmp_path, {"a.dae": collada_text(nodes)}))
    assert model.triangles == 2
    assert model.warnings[-1].startswith('node "n": ')


def test_a_bad_instance_or_key_is_left_out(tmp_path):
    gltf = Gltf()
    node = gltf.square()
    attributes = {"TRANSLATION": gltf.accessor([[0, 0, 1], [0, math.nan, 0]])}
    gltf.root["nodes"][node]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    gltf.clip(node, "translation", [0, 1, 2], [[0, 0, 0], [math.nan, 0, 0], [4, 0, 0]])
    model = load(gltf.save(tmp_path))
    assert model.posed(["clip"], 1).parts[0].to_model[:, :3, 3].tolist() == [[2, 0, 1]]
    assert "instance 1" in model.warnings[0]
    assert "key 1" in model.warnings[1]


def test_a_bad_number_in_a_material_leaves_its_other_values(tmp_path):
    gltf = Gltf()
    pbr = {"baseColorFactor": [1, 0, 0, 1], "roughnessFactor": math.nan}
    gltf.square({"name": "m", "pbrMetallicRoughness": pbr})
    effect = """<effect id="e"><profile_COMMON><technique><phong>
      <diffuse><color>1 0 0 1</color></diffuse><specular><color>.5 .5 .5 1</color></specular>
      <shininess><float>1.#QNAN</float></shininess></phong></technique></profile_COMMON></effect>
      <material id="m"><instance_effect url="#e"/></material>"""
    files = {
        "a.gltf": json.dumps(json.loads(gltf.json())),
        "a.dae": collada_text('<node><instance_geometry url="#square"/></node>', effect),
        "a.obj": "mtllib a.mtl\nusemtl m\n" + rows(TRIANGLE, "v ") + "f 1 2 3",
        "a.mtl": "newmtl m\nKd 1 0 0\nKs .5 .5 .5\nNs -1.#IND00",
    }
    write(tmp_path, files)
    for name, place in [("a.gltf", "roughness"), ("a.dae", "shininess"), ("a.obj", "line 4: Ns")]:
        model = load(tmp_path / name)
        assert model.materials["m"].material.base_color == (1, 0, 0)
        assert place in model.warnings[0]
