"""Single-sided faces, twin faces, shadow catchers and normal maps, from each side."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rayfarm_core.geometry import shapes
from support.model_files import SQUARE, SQUARE_FACES, Gltf, image_bytes
from support.pictures import WHITE_SKY, card, model, sun

POINTS = "".join(f"v {x} {y} {z}\n" for x, y, z in SQUARE)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("side", "albedo"), [(1, [1, 0, 0]), (-1, [0, 0, 1])])
def test_each_side_of_twin_faces_shows_and_is_lit(render_objects, order, side, albedo):
    faces = ["usemtl front\nf 1 2 3 4\n", "usemtl back\nf 4 3 2 1\n"][::order]
    files = {
        "a.obj": f"mtllib a.mtl\n{POINTS}{''.join(faces)}",
        "a.mtl": "newmtl front\nKd 1 0 0\nnewmtl back\nKd 0 0 1",
    }
    thing = model("a.obj", transform={"scale": [1, 1, side]})
    lit = render_objects(thing, files=files, lights=sun(0, 0, -1), size=8).image()
    assert_allclose(lit, np.broadcast_to(albedo, lit.shape), atol=2e-3)
    assert not render_objects(thing, files=files, lights=sun(0, 0, 1)).image().any()


def test_twin_faces_that_share_the_files_normals_are_lit_on_both_sides(render_objects):
    files = {"a.obj": f"{POINTS}vn 0 0 1\nf 1//1 2//1 3//1 4//1\nf 4//1 3//1 2//1 1//1\n"}
    thing = model("a.obj", transform={"scale": [1, 1, -1]})
    assert_allclose(
        render_objects(thing, files=files, lights=sun(0, 0, -1)).image(), 0.5, atol=2e-3
    )


@pytest.mark.parametrize(("both", "radiance"), [(None, 0), (True, 2)])
def test_emission_shines_from_the_back_only_if_asked(render_objects, both, radiance):
    glow = {"emission": 2, "emits_both_sides": both, "transform": {"scale": [1, 1, -1]}}
    assert_allclose(render_objects(card() | glow).image(), radiance)


@pytest.mark.parametrize(("kept", "color"), [(False, [0.5, 0.5, 0.5]), (True, [0.5, 0, 0.25])])
def test_vertex_colors_multiply_a_replaced_material_only_if_asked(render_objects, kept, color):
    gltf = Gltf()
    gltf.square(COLOR_0=[[1, 0, 0.5]] * 4)
    thing = model(material={"type": "diffuse", "color": 0.5}, vertex_colors=kept)
    lit = render_objects(thing, files={"model.glb": gltf.glb()}, lights=sun(0, 0, -1)).image()
    assert_allclose(lit, np.broadcast_to(color, lit.shape), atol=2e-3)


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_single_sided_face_is_hidden_from_behind_but_blocks_light(render_objects, mirror):
    gltf = Gltf()
    gltf.square()
    place = {"scale": [mirror, 1, -1], "translate": [(1 - mirror) / 2, 0, 1]}
    options = {"files": {"model.glb": gltf.glb()}, "lights": sun(0, 0, -1), "passes": ["depth"]}
    result = render_objects(card(), model(transform=place), **options)
    assert_allclose(result.passes()["depth"], 9)
    assert not result.image().any()


@pytest.mark.parametrize("scale", [[1, 1, 1], [1, 1, -1]])
def test_a_flat_catcher_hides_nothing_from_its_far_side(render_objects, scale):
    catcher = card(shadow_catcher=True, transform={"scale": scale, "translate": [0, 0, 1]})
    result = render_objects(card(), catcher, environment=WHITE_SKY, passes=["depth"])
    assert_allclose(result.passes()["depth"], 9)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_negative_normal_scale_leans_the_other_way(render_objects, sign):
    gltf = Gltf()
    use = {"index": gltf.texture(image_bytes([[[200, 128, 232]]])), "scale": sign}
    gltf.square({"normalTexture": use}, NORMAL=[[0, 0, 1]] * 4)
    result = render_objects(model(), files={"model.glb": gltf.glb()}, passes=["normal"])
    assert_allclose(result.passes()["normal"][0, 0], [sign * 0.57, 0, 0.82], atol=0.01)


@pytest.mark.parametrize(
    "integrator", [{"type": "light_tracing"}, {"type": "photon", "photons": 2000}]
)
def test_every_integrator_culls_twins_and_single_sided_faces(render_objects, integrator):
    gltf = Gltf()
    gltf.square()
    files = {
        "model.glb": gltf.glb(),
        "a.obj": f"mtllib a.mtl\n{POINTS}usemtl back\nf 4 3 2 1\nusemtl front\nf 1 2 3 4\n",
        "a.mtl": "newmtl front\nKd 1 0 0\nnewmtl back\nKd 0 0 1",
    }
    facing_away = model(transform={"scale": [1, 1, -1], "translate": [0, 0, 2]})
    options = {"files": files, "lights": sun(-1, 0, -1), "integrator": integrator, "samples": 4096}
    image = render_objects(model("a.obj"), facing_away, **options).image()
    assert_allclose(image.mean(axis=(0, 1)), [0.5**0.5, 0, 0], atol=0.04)


@pytest.mark.parametrize("side", [1, -1])
def test_instances_that_are_not_baked_keep_their_front_when_mirrored(render_objects, side):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(SQUARE_FACES * 2000, POSITION=SQUARE))
    places = [{"scale": [-1, 1, side], "translate": [1 + 2 * n, 0, 0]} for n in range(4)]
    objects = [model(transform=place) for place in places]
    result = render_objects(*objects, files={"model.glb": gltf.glb()}, passes=["depth"])
    assert_allclose(result.passes()["depth"], 9 if side > 0 else 0)


def test_a_single_sided_room_keeps_the_light_from_what_is_in_it(render_objects):
    gltf = Gltf()
    room, crate = shapes.box([-1, -1, -1], [2, 2, 2]), shapes.box([0, 0, 0], [1, 1, 1])
    gltf.add("nodes", mesh=gltf.mesh(room["faces"][:, ::-1].ravel(), POSITION=room["positions"]))
    gltf.add("nodes", mesh=gltf.mesh(crate["faces"].ravel(), POSITION=crate["positions"]))
    options = {"files": {"model.glb": gltf.glb()}, "environment": WHITE_SKY, "passes": ["depth"]}
    result = render_objects(model(), **options)
    assert_allclose(result.passes()["depth"], 8)
    assert not result.image().any()
