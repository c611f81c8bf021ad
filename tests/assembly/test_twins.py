"""Faces that are stored twice, back to back."""

import numpy as np
import pytest

from rayfarm_core.geometry.normals import area_vectors
from rayfarm_core.geometry.twins import has_twin
from support.model_files import SQUARE, Gltf, collada_text

SKY = {"environment": {"color": 1}}
CUBE_POINTS = [[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
CUBE_FACES = [[1, 2, 4, 3], [5, 7, 8, 6], [1, 5, 6, 2], [3, 4, 8, 7], [1, 3, 7, 5], [2, 6, 8, 4]]


def obj(points, faces, head=""):
    lines = [("v", point) for point in points] + [("f", face) for face in faces]
    return head + "".join(f"{keyword} {' '.join(map(str, row))}\n" for keyword, row in lines)


def grid(size, height=0.0):
    y, x = np.divmod(np.arange(size * size), size)
    corners = np.flatnonzero((x < size - 1) & (y < size - 1))[:, None]
    quads = corners + np.array([0, 1, size + 1, size])
    return np.column_stack([x, y, height * np.sin(x * y)]), quads


def triangles(quads):
    return quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)


@pytest.fixture
def instance_sets(assemble_document):
    def instance_sets(files, **fields):
        document = SKY | {"objects": [{"type": "model", "file": next(iter(files)), **fields}]}
        return assemble_document(document, files=files)[0].instance_sets

    return instance_sets


def faces_by_culling(instance_sets):
    counts = {}
    for each in instance_sets:
        counts[each.shader.culling] = counts.get(each.shader.culling, 0) + len(each.mesh.faces)
    return counts


@pytest.mark.parametrize("size", [5, 150])
def test_twins_are_found_whatever_their_diagonals_and_nothing_else_is(size):
    points, quads = grid(size)
    front = triangles(quads)
    assert not has_twin(points, front).any()
    one_flipped = np.vstack([front[:9], front[9, ::-1], front[10:]])
    assert not has_twin(points, one_flipped).any()
    assert has_twin(points, np.vstack([front, triangles(quads[:, ::-1])])).all()
    found = has_twin(points, np.vstack([front, front[7, ::-1]]))
    assert np.flatnonzero(found).tolist() == [7, len(front)]


def test_a_face_that_is_only_partly_covered_has_no_twin():
    points = np.array([[0, 0, 0], [4, 0, 0], [0, 4, 0], [1, 1, 0]], float)
    assert not has_twin(points, np.array([[0, 1, 2], [1, 0, 3]])).any()


def test_warped_polygons_in_both_windings_are_split_alike(instance_sets):
    points, quads = grid(4, height=0.3)
    [made] = instance_sets({"a.obj": obj(points, np.vstack([quads, quads[:, ::-1]]) + 1)})
    front, back = np.split(np.sort(made.mesh.faces, axis=1), 2)
    assert (made.shader.culling, sorted(front.tolist())) == ("all", sorted(back.tolist()))


def test_only_the_twins_of_a_mesh_are_culled(instance_sets):
    made = instance_sets({"a.obj": obj(CUBE_POINTS, [*CUBE_FACES, CUBE_FACES[0][::-1]])})
    assert faces_by_culling(made) == {"none": 10, "all": 4}


@pytest.mark.parametrize(("head", "fields"), [("s 1\n", {}), ("", {"smooth": True})])
def test_smooth_normals_do_not_cancel(instance_sets, head, fields):
    faces = [*CUBE_FACES, *(face[::-1] for face in CUBE_FACES)]
    [made] = instance_sets({"a.obj": obj(CUBE_POINTS, faces, head)}, **fields)
    mesh = made.mesh
    centers = mesh.positions[mesh.faces].mean(axis=1)
    outward = np.sign((area_vectors(mesh.positions, mesh.faces) * centers).sum(axis=1))
    along_diagonal = (mesh.normals * mesh.positions).sum(axis=1)[mesh.faces] / 3**0.5
    assert (along_diagonal * outward[:, None] > 0.9).all()


def test_an_off_meshs_derived_normals_do_not_cancel(instance_sets):
    roof = "OFF\n4 4 0\n0 0 .1\n0 1 .1\n1 0 0\n-1 0 0\n3 0 2 1\n3 0 1 3\n3 1 2 0\n3 3 1 0\n"
    [made] = instance_sets({"a.scn": "mesh -1 a.off", "a.off": roof})
    ridge = made.mesh.normals[made.mesh.positions[:, 0] == 0]
    assert sorted(ridge.round(6).tolist()) == [[0, 0, -1]] * 2 + [[0, 0, 1]] * 2


@pytest.mark.parametrize(
    "placing",
    [
        {"rotation": [0, 1, 0, 0], "translation": [1, 0, 0]},
        {"rotation": [0.70710678, 0.70710678, 0, 0]},
        {"scale": [1, 1, -1]},
    ],
)
def test_a_turned_or_mirrored_instance_may_be_the_twin(instance_sets, placing):
    gltf = Gltf()
    gltf.square({"doubleSided": True})
    gltf.add("nodes", name="back", mesh=0, **placing)
    assert faces_by_culling(instance_sets({"a.glb": gltf.glb()})) == {"all": 4}
    assert faces_by_culling(instance_sets({"a.glb": gltf.glb()}, hide=["back"])) == {"none": 2}


def test_twins_in_two_collada_primitives(instance_sets):
    back = '<triangles><input semantic="VERTEX"/><p>3 2 1 3 1 0</p></triangles></mesh>'
    text = collada_text('<node><instance_geometry url="#square"/></node>').replace("</mesh>", back)
    assert faces_by_culling(instance_sets({"a.dae": text})) == {"all": 4}


def test_the_scenes_own_meshes_and_quads_have_twins_too(assemble_document):
    mesh = {"type": "mesh", "vertices": SQUARE, "faces": [[0, 1, 2], [0, 2, 3]]}
    back = {"type": "quad", "corner": [0, 0, 0], "u": [0, 1, 0], "v": [1, 0, 0]}
    world, _ = assemble_document(SKY | {"objects": [mesh, back, {"type": "box"}]})
    assert faces_by_culling(world.instance_sets) == {"all": 4, "none": 12}


def test_glass_keeps_its_back_faces_and_warns_of_twins(assemble_document):
    files = {"a.obj": obj(CUBE_POINTS, [*CUBE_FACES, *(face[::-1] for face in CUBE_FACES)])}
    objects = [{"type": "model", "file": "a.obj", "material": {"type": "glass"}}]
    world, report = assemble_document(SKY | {"objects": objects}, files=files)
    assert faces_by_culling(world.instance_sets) == {"none": 24}
    assert "stored twice" in report.warnings[0]


@pytest.mark.parametrize(
    ("material", "fields", "culling"),
    [
        ({}, {}, "camera"),
        ({}, {"material": {"type": "diffuse"}}, "camera"),
        ({}, {"double_sided": True}, "none"),
        ({"doubleSided": True}, {}, "none"),
    ],
)
def test_single_sided_gltf_faces_are_culled_for_the_camera(
    instance_sets, material, fields, culling
):
    gltf = Gltf()
    gltf.square(material)
    assert faces_by_culling(instance_sets({"a.glb": gltf.glb()}, **fields)) == {culling: 2}
