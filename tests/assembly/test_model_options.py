"""Material overrides, `up` and `smooth` as an angle."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rayfarm_core import scene as fmt
from rayfarm_core.errors import SceneError
from rayfarm_core.geometry import shapes
from support.model_files import OBJ_TRIANGLE, Gltf, collada_text, image_bytes

PNG = image_bytes([[[128, 128, 255]]])
OBJ = {"a.obj": f"mtllib a.mtl\nusemtl m\n{OBJ_TRIANGLE}", "a.mtl": "newmtl m\nKd 1 0.5 0"}


def velvet():
    gltf = Gltf()
    use = {"index": gltf.texture(PNG)}
    pbr = {"baseColorTexture": use, "baseColorFactor": [0.5, 1, 1, 1], "metallicFactor": 0}
    sheen = {"KHR_materials_sheen": {"sheenColorFactor": [0, 0, 1]}}
    gltf.square(
        {"name": "m", "pbrMetallicRoughness": pbr, "normalTexture": use, "extensions": sheen}
    )
    return {"a.glb": gltf.glb()}


@pytest.fixture
def place(assemble_document):
    def place(files, *all_fields, **fields):
        objects = [
            {"type": "model", "file": next(iter(files)), **f} for f in all_fields or [fields]
        ]
        return assemble_document({"objects": objects}, files=files)

    return place


@pytest.fixture
def changed(place):
    return lambda files, **m: place(files, materials={"m": m})[0].instance_sets[0].shader.material


def test_an_override_changes_only_its_fields_and_keeps_the_maps(changed):
    before, after = changed(velvet()), changed(velvet(), roughness=0.25)
    assert after == before.model_copy(update={"roughness": 0.25})
    assert isinstance(after.base_color, fmt.Texture)
    assert (after.normal is not None, after.sheen_color) == (True, (0, 0, 1))


def test_a_color_replaces_a_texture_and_a_tint_multiplies_it(changed):
    assert changed(velvet(), base_color="#ff0000").base_color == (1, 0, 0)
    assert changed(velvet(), tint=[0.5, 0.25, 1]).base_color.scale == (0.25, 0.25, 1)
    assert changed(OBJ, tint=0.5).color == (0.5, 0.25, 0)
    assert changed(OBJ, base_color=[0, 1, 0], tint=0.5).color == (0, 0.5, 0)


def test_an_override_may_bring_a_texture_or_emission_and_remove_a_map(place):
    override = {"roughness": {"file": "r.png"}, "normal": None, "emission": 3}
    files = velvet() | {"r.png": PNG}
    world, _ = place(files, {"materials": {"m": override}}, {"materials": {"m": {}}})
    first, second = (each.shader for each in world.instance_sets)
    assert (first.material.normal, first.emission) == (None, (3, 3, 3))
    assert first.material.roughness.file in world.images
    assert second.material.normal is not None


def test_an_override_wins_over_material_and_still_has_the_files_maps(place):
    world, _ = place(velvet(), material={"type": "glass"}, materials={"m": {"roughness": 0.1}})
    assert world.instance_sets[0].shader.material.base_color.file in world.images


def test_a_diffuse_material_takes_the_fields_of_a_principled_one(changed):
    glossy, faded = changed(OBJ, roughness=0.1), changed(OBJ, opacity=0.5)
    assert (glossy.base_color, glossy.roughness, glossy.specular) == ((1, 0.5, 0), 0.1, 1)
    assert (faded.opacity, faded.specular) == (0.5, 0)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"roughnes": 1}, r"m\.roughnes: unknown key .* 'roughness'"),
        ({"metallic": 5}, r"m\.metallic: should be at most 1"),
        ({"exponent": 5}, r"m\.exponent: the file's material is `principled`"),
        ({"specular": [1, 0, 0]}, r"m\.specular: should be a number"),
        ({"roughness": None}, r"m\.roughness: should be a number"),
    ],
)
def test_a_field_that_does_not_fit_is_refused_at_its_path(changed, fields, error):
    with pytest.raises(SceneError, match=rf"^objects\[0\]\.materials\.{error}"):
        changed(velvet(), **fields)


def test_an_override_survives_a_dump_and_can_be_set_and_keyframed(assemble_document):
    model = {"type": "model", "file": "a.obj", "materials": {"m": {"normal": None, "tint": 1}}}
    scene = fmt.parse({"objects": [model]})
    assert fmt.parse(fmt.dump(scene)) == pickle.loads(pickle.dumps(scene)) == scene
    assert fmt.dump(scene)["objects"][0]["materials"] == {"m": {"normal": None, "tint": [1, 1, 1]}}
    path = "objects.0.materials.m.tint"
    keys = [{"frame": 1, "set": {path: "#000000"}}, {"frame": 3, "set": {path: "#FFFFFF"}}]
    bare = {"objects": [{"type": "model", "file": "a.obj"}]}
    document = fmt.apply_overrides(bare, {path: 1, "animation": {"frames": 3, "keyframes": keys}})
    world, _ = assemble_document(document, 2, OBJ)
    assert world.instance_sets[0].shader.material.color == (0.5, 0.25, 0)


def test_the_report_has_a_models_materials_in_the_scene_format(place):
    files = OBJ | {"a.mtl": "newmtl m\nKs .5\nNs 30\nKe 2\nmap_Kd oak.png", "oak.png": PNG}
    described = place(files)[1].models[0].material_definitions["m"]
    assert described == {
        "type": "principled",
        "base_color": {"file": "oak.png"},
        "emission": [2] * 3,
    }
    embedded = place(velvet())[1].models[0].material_definitions["m"]
    assert embedded["base_color"]["file"].startswith("a.glb#")
    assert embedded["sheen_color"] == [0, 0, 1]


SQUARE_NODE = '<node><instance_geometry url="#square"/></node>'


@pytest.mark.parametrize(
    ("files", "sizes"),
    [
        (OBJ, {None: (1, 1, 0), "y": (1, 1, 0), "z": (1, 0, 1)}),
        (
            {"a.dae": collada_text(SQUARE_NODE, asset="<up_axis>Z_UP</up_axis>")},
            {None: (1, 0, 1), "y": (1, 1, 0), "z": (1, 0, 1)},
        ),
    ],
)
def test_up_names_the_files_vertical_axis(place, files, sizes):
    assert {up: place(files, up=up)[1].bounds.size for up in sizes} == sizes


def test_z_up_is_a_quarter_turn_before_the_transform_that_takes_lights_along(place):
    gltf = Gltf()
    gltf.square()
    gltf.root["extensions"] = {"KHR_lights_punctual": {"lights": [{"type": "point"}]}}
    gltf.add("nodes", translation=[1, 2, 3], extensions={"KHR_lights_punctual": {"light": 0}})
    world, _ = place({"a.glb": gltf.glb()}, up="z", transform={"translate": [0, 10, 0]})
    assert world.lights[0].position == (1, 13, -2)


def cylinder_stl():
    arrays = shapes.cylinder()
    facets = (
        "".join(f"vertex {x} {y} {z}\n" for x, y, z in corners)
        for corners in arrays["positions"][arrays["faces"]]
    )
    return {"a.stl": "solid\n" + "".join(f"facet\n{f}endfacet\n" for f in facets) + "endsolid"}


def test_smoothing_by_angle_rounds_a_cylinders_side_and_keeps_its_rims(place):
    mesh = place(cylinder_stl(), smooth=30)[0].instance_sets[0].mesh
    on_cap = abs(mesh.normals[:, 1]) > 0.5
    assert_allclose(mesh.normals[on_cap], np.sign(mesh.positions[on_cap]) * [0, 1, 0], atol=1e-6)
    assert_allclose(mesh.normals[~on_cap], mesh.positions[~on_cap] * [1, 0, 1], atol=1e-5)
    assert 0 < on_cap.mean() < 1


def test_one_degree_is_not_true(place):
    world, _ = place(cylinder_stl(), {"smooth": 1}, {"smooth": True}, {"smooth": 100})
    rounded_rims = [
        (abs(abs(e.mesh.normals[:, 1]) - 0.5) < 0.49).any() for e in world.instance_sets
    ]
    assert rounded_rims == [False, True, True]
