import io
from typing import get_args

import numpy as np
import pytest
from PIL import Image

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.lights import transform_light
from rayfarm_core.assembly.shapes import SHAPE_TYPES
from rayfarm_core.errors import SceneError

TRIANGLE = {"type": "mesh", "vertices": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], "faces": [[0, 1, 2]]}
SUN = {"lights": [{"type": "directional"}]}


def corners(instances):
    matrix, mesh = instances.to_world[0], instances.mesh
    return (mesh.positions @ matrix[:3, :3].T + matrix[:3, 3])[mesh.faces]


def area_vectors(triangles):
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def test_a_transform_scales_then_turns_about_x_y_and_z_then_moves(assemble_document):
    transform = {"scale": [2, 3, 4], "rotate": [20, -50, 110], "translate": [5, 6, 7]}
    world, _ = assemble_document({"objects": [TRIANGLE | {"transform": transform}]})
    (a, b, c), (p, q, r) = np.cos(np.radians([20, -50, 110])), np.sin(np.radians([20, -50, 110]))
    x = np.array([[1, 0, 0], [0, a, -p], [0, p, a]])
    y = np.array([[b, 0, q], [0, 1, 0], [-q, 0, b]])
    z = np.array([[c, -r, 0], [r, c, 0], [0, 0, 1]])
    expected = np.column_stack([z @ y @ x @ np.diag([2, 3, 4]), [5, 6, 7]])
    assert world.instance_sets[0].to_world[0, :3] == pytest.approx(expected, abs=1e-12)


def test_a_group_transforms_after_its_members_do(assemble_document):
    ball = {"type": "sphere", "center": [1, 0, 0], "radius": 0.5, "transform": {"scale": 2}}
    inner = {"type": "group", "objects": [ball], "transform": {"rotate": [0, 90, 0]}}
    moved = np.eye(4)
    moved[0, 3] = 10
    _, report = assemble_document(
        {"objects": [{"type": "group", "objects": [inner], "transform": {"matrix": moved}}]}
    )
    assert (report.bounds.min, report.bounds.max) == ((9, -1, -3), (11, 1, -1))


def test_members_inherit_what_they_do_not_give(assemble_document):
    members = [{"type": "sphere"}, {"type": "box", "material": {"type": "glass"}, "emission": 0}]
    group = {"type": "group", "objects": members, "material": "m", "emission": 2}
    world, _ = assemble_document(
        {"materials": {"m": {"type": "mirror"}}, "objects": [group, TRIANGLE]}
    )
    shaders = [(p.shader.material.type, p.shader.emission[0]) for p in world.instance_sets]
    assert shaders == [("mirror", 2), ("glass", 0), ("diffuse", 0)]


def test_a_quad_faces_along_u_cross_v_with_uvs_along_its_edges(assemble_document):
    quad = {"type": "quad", "corner": [1, 0, 0], "u": [2, 0, 0], "v": [0, 0, -3]}
    (instances,) = assemble_document({"objects": [quad]})[0].instance_sets
    assert area_vectors(corners(instances)).tolist() == [[0, 3, 0]] * 2
    spanned = instances.mesh.uvs[0] @ np.array([quad["u"], quad["v"]]) + quad["corner"]
    assert np.array_equal(spanned, instances.mesh.positions)


def test_a_box_faces_outward_and_encloses_its_volume(assemble_document):
    box = {"type": "box", "min": [-1, -2, -3], "max": [1, 2, 3]}
    triangles = corners(assemble_document({"objects": [box]})[0].instance_sets[0])
    cones = (area_vectors(triangles) * triangles[:, 0]).sum(axis=1) / 3
    assert cones == pytest.approx([48 / 12] * 12)


def test_only_meshes_count_as_triangles_once_for_each_copy(assemble_document):
    objects = [TRIANGLE, TRIANGLE, {"type": "box"}, {"type": "sphere"}]
    world, report = assemble_document({"objects": objects, "ground": True})
    assert report.triangles == 2
    assert world.instance_sets[0].mesh.key == world.instance_sets[1].mesh.key


def test_different_content_has_different_keys(assemble_document):
    variants = [{}, {"faces": [[0, 2, 1]]}, {"uvs": [[0, 0]] * 3}, {"normals": [[0, 0, 1]] * 3}]
    world, _ = assemble_document({"objects": [TRIANGLE | variant for variant in variants]})
    assert len({instances.mesh.key for instances in world.instance_sets}) == 4
    assert len({id(instances.shader) for instances in world.instance_sets}) == 1


def test_transforms_that_multiply_past_float32_are_refused(assemble_document):
    ball = {"type": "sphere", "radius": 1e30, "transform": {"scale": 1e30}}
    with pytest.raises(SceneError, match=r"objects\[1\]: is too large"):
        assemble_document({"objects": [{"type": "box"}, ball]})


def test_ids_follow_the_document_and_leave_out_shadow_catchers(assemble_document):
    balls = [{"type": "sphere", "name": "a"}, {"type": "sphere", "class": "apple"}]
    objects = [{"type": "box", "shadow_catcher": True}, {"type": "group", "objects": balls}]
    objects[1]["class"] = "pear"
    document = {"objects": objects, "render": {"passes": ["object_id", "class_id"]}}
    world, report = assemble_document(document)
    assert [(p.object_id, p.class_id) for p in world.instance_sets] == [(0, 0), (2, 2), (3, 1)]
    assert report.objects == {2: "a", 3: "objects[1].objects[1]"}
    assert report.classes == {1: "apple", 2: "pear"}
    world, report = assemble_document(document | {"classes": ["pear", "plum", "apple"]})
    assert [p.class_id for p in world.instance_sets] == [0, 1, 3]


def test_coefficients_above_one_are_scaled_down_with_a_warning(assemble_document):
    material = {"type": "phong", "diffuse": [1, 0.5, 0], "specular": 0.5, "transmission": 0.5}
    document = {"materials": {"hot": material}, "objects": [{"type": "box", "material": "hot"}]}
    world, report = assemble_document(document | {"environment": {"color": 1}})
    scaled = world.instance_sets[0].shader.material
    assert (scaled.diffuse, scaled.specular) == ((0.5, 0.25, 0), (0.25,) * 3)
    assert [warning.split(":")[0] for warning in report.warnings] == ["materials.hot"]


@pytest.mark.parametrize(
    ("material", "method", "words"),
    [
        ({"type": "glass"}, "path", None),
        ({"type": "mirror"}, "light_tracing", "cannot see mirrors"),
        ({"type": "glass"}, "photon", None),
        ({"type": "glass", "roughness": 0.3}, "path", None),
        ({"type": "ward", "diffuse": 0.7, "specular": 0.3}, "light_tracing", None),
    ],
)
def test_light_that_an_integrator_cannot_find_is_warned_of(
    assemble_document, material, method, words
):
    objects = [{"type": "sphere", "material": material}]
    _, report = assemble_document(
        SUN | {"objects": objects, "render": {"integrator": {"type": method}}}
    )
    assert [words in warning for warning in report.warnings] == ([True] if words else [])


def test_degenerate_faces_are_counted(assemble_document):
    _, report = assemble_document(
        SUN | {"objects": [TRIANGLE | {"faces": [[0, 1, 2], [0, 1, 1], [2, 2, 2]]}]}
    )
    assert report.warnings == ["objects[0]: 2 degenerate faces have no area, and cannot be seen"]


def test_textures_are_loaded_under_their_names_or_refused_by_name(assemble_document):
    png = io.BytesIO()
    Image.new("RGB", (2, 1), (10, 20, 30)).save(png, "png")
    material = {"type": "diffuse", "color": {"file": "a.png"}}
    document = {"objects": [{"type": "box", "material": material}]}
    world, _ = assemble_document(document, files={"a.png": png.getvalue()})
    assert world.images["a.png"].texels[0, 1].tolist() == [10, 20, 30, 255]
    assert len(world.sources) == 1
    with pytest.raises(SceneError, match=r"objects\[0\].material.color.file: a.png"):
        assemble_document(document)


def test_a_scene_without_models_or_lights_stays_black_with_a_warning(assemble_document):
    for objects in ([], [{"type": "sphere"}]):
        world, report = assemble_document({"objects": objects})
        assert (world.environment.color, world.environment.image, report.tone_mapping) == (
            (0, 0, 0),
            None,
            "srgb",
        )
        assert "no light" in report.warnings[0]


def test_every_shape_has_a_row_in_the_table():
    assert set(SHAPE_TYPES) == set(get_args(fmt.Object)) - {fmt.Model, fmt.Group}


def test_a_light_of_any_type_is_transformed_by_its_fields():
    class Panel(fmt.values.SchemaModel):
        position: tuple = (1, 0, 0)
        direction: tuple = (0, 0, -1)
        up: tuple = (0, 1, 0)
        size: tuple = (1, 2)
        radiance: float = 5

    moved = transform_light(Panel(), np.diag([3.0, 3, 3, 1]))
    assert moved == Panel(position=(3, 0, 0), direction=(0, 0, -1), size=(3, 6))


@pytest.mark.parametrize("normal", [[0, 1, 0], [0, -2, 0], [0, 0, 1], [1, 2, -2]])
def test_a_disk_has_its_area_and_normal_and_an_unmirrored_texture(assemble_document, normal):
    disk = {"type": "disk", "center": [1, 2, 3], "normal": normal, "radius": 2}
    world, report = assemble_document({"objects": [disk]})
    [instances] = world.instance_sets
    triangles = corners(instances)
    expected = 4 * np.pi * np.divide(normal, np.linalg.norm(normal))
    assert area_vectors(triangles).sum(axis=0) == pytest.approx(expected, rel=5e-4, abs=1e-9)
    assert np.linalg.norm(triangles - [1, 2, 3], axis=2).max() == pytest.approx(2)
    uvs = np.pad(instances.mesh.uvs[0], [(0, 0), (0, 1)])[instances.mesh.faces]
    assert (area_vectors(uvs)[:, 2] > 0).all()
    assert report.triangles == 0


def test_disks_are_instances_of_one_mesh_and_face_up_by_default(assemble_document):
    objects = [{"type": "disk", "radius": radius} for radius in (1, 2, 3)]
    world, report = assemble_document({"objects": objects})
    assert [len(each.to_world) for each in world.instance_sets] == [3]
    assert (report.bounds.min, report.bounds.max) == ((-3, 0, -3), (3, 0, 3))
