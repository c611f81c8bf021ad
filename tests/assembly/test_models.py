import base64
import json

import numpy as np
import pytest

from rayfarm_core.errors import SceneError

# A roof whose two slopes share no vertex. The left one has twice the area.
ROOF = {
    "roof.obj": "mtllib roof.mtl\nv 0 0 0\nv 0 0 -1\nv -2 -2 0\nv 0 0 0\nv 1 -1 0\nv 0 0 -1\n"
    "usemtl tile\nf 1 2 3\nf 4 5 6\n",
    "roof.mtl": "newmtl tile\nKd 1 0 0\n",
}


def model(file="roof.obj", **fields):
    return {"objects": [{"type": "model", "file": file, **fields}]}


def gltf(*, light=False):
    """Two triangles, of which `door` glows and slides; two cameras; and a variant."""
    data = np.array([0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 2, 0, 0, 0, 8, 0, 0], "<f4").tobytes()
    floats = {"bufferView": 0, "componentType": 5126}
    red = {"KHR_materials_variants": {"mappings": [{"material": 1, "variants": [0]}]}}
    shape = {"attributes": {"POSITION": 0}}
    nodes = [
        {"name": "wall", "mesh": 0},
        {"name": "door", "mesh": 1},
        {"name": "front", "camera": 0, "translation": [0, 0, 5]},
        {"name": "plan", "camera": 1, "translation": [0, 0, 9]},
    ]
    if light:
        light_source = {"KHR_lights_punctual": {"light": 0}}
        nodes.append({"name": "lamp", "translation": [0, 1, 0], "extensions": light_source})
    document = {
        "asset": {"version": "2.0"},
        "extensionsUsed": ["KHR_materials_variants", "KHR_lights_punctual"],
        "extensions": {
            "KHR_materials_variants": {"variants": [{"name": "sale"}]},
            "KHR_lights_punctual": {"lights": [{"name": "lamp", "type": "spot", "spot": {}}]},
        },
        "buffers": [
            {
                "byteLength": len(data),
                "uri": "data:application/octet-stream;base64," + base64.b64encode(data).decode(),
            }
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "accessors": [
            floats | {"count": 3, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0]},
            floats | {"count": 2, "type": "SCALAR", "byteOffset": 36, "min": [0], "max": [2]},
            floats | {"count": 2, "type": "VEC3", "byteOffset": 44},
        ],
        "materials": [
            {"name": "plain"},
            {"name": "red", "pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 1]}},
            {"name": "glow", "emissiveFactor": [1, 1, 1]},
        ],
        "meshes": [
            {"primitives": [shape | {"material": 0, "extensions": red}]},
            {"primitives": [shape | {"material": 2}]},
        ],
        "cameras": [
            {"name": "front", "type": "perspective", "perspective": {"yfov": 1.0, "znear": 0.1}},
            {
                "name": "plan",
                "type": "orthographic",
                "orthographic": {"xmag": 1, "ymag": 1, "znear": 0, "zfar": 20},
            },
        ],
        "animations": [
            {
                "name": "slide",
                "samplers": [{"input": 1, "output": 2}],
                "channels": [{"sampler": 0, "target": {"node": 1, "path": "translation"}}],
            }
        ],
        "nodes": nodes,
        "scenes": [{"nodes": list(range(len(nodes)))}],
    }
    return {"shop.gltf": json.dumps(document)}


def test_ten_thousand_copies_are_one_instance_set(assemble_document):
    copy = model()["objects"][0]
    objects = [copy | {"transform": {"translate": [n, 0, 0]}} for n in range(10_000)]
    world, report = assemble_document({"objects": objects}, files=ROOF)
    (instances,) = world.instance_sets
    assert np.array_equal(instances.to_world[:, 0, 3], np.arange(10_000))
    assert (report.triangles, report.models[0].triangles) == (20_000, 2)


def test_copies_with_other_materials_share_their_mesh(assemble_document):
    objects = [model(material={"type": kind})["objects"][0] for kind in ("glass", "metal")]
    first, second = assemble_document({"objects": objects}, files=ROOF)[0].instance_sets
    assert first.mesh is second.mesh
    assert (first.shader.material.type, second.shader.material.type) == ("glass", "metal")


def test_smoothing_welds_by_position_and_weighs_by_area(assemble_document):
    mesh = assemble_document(model(smooth=True), files=ROOF)[0].instance_sets[0].mesh
    ridge = mesh.normals[mesh.positions[:, 1] == 0]
    assert ridge == pytest.approx(np.tile([-1, 3, 0], (len(ridge), 1)) / 10**0.5)
    flat = assemble_document(model(smooth=False), files=ROOF)[0].instance_sets[0].mesh
    assert flat.normals is None
    assert flat.key != mesh.key


def test_a_bare_model_gets_the_studio_and_says_so(assemble_document):
    world, report = assemble_document(model(), files=ROOF)
    assert world.environment.image is not None
    assert world.render.tone_mapping == report.tone_mapping == "pbr_neutral"
    assert "studio light" in report.warnings[0]


@pytest.mark.parametrize(
    ("document", "files"),
    [
        (model() | {"lights": [{"type": "directional"}]}, ROOF),
        (model() | {"environment": {"color": 0}}, ROOF),
        (model(emission=1), ROOF),
        (model(), ROOF | {"roof.mtl": "newmtl tile\nKe 5 5 5\n"}),
        (model("shop.gltf"), gltf(light=True)),
        (model("shop.gltf") | {"camera": {"position": [0, 0, 3]}}, gltf()),
    ],
)
def test_any_light_of_the_scenes_own_keeps_the_studio_out(assemble_document, document, files):
    world, report = assemble_document(document, files=files)
    assert (world.environment.image, report.tone_mapping) == (None, "srgb")


def test_a_bare_gltf_with_an_emissive_part_is_still_lit_by_the_studio(assemble_document):
    assert assemble_document(model("shop.gltf"), files=gltf())[0].environment.image is not None


def test_a_bare_gltf_with_lights_but_no_camera_gets_the_studio_as_well(assemble_document):
    document = json.loads(gltf(light=True)["shop.gltf"])
    for node in document["nodes"]:
        node.pop("camera", None)
    world, report = assemble_document(model("shop.gltf"), files={"shop.gltf": json.dumps(document)})
    assert (len(world.lights), world.environment.image is not None) == (1, True)
    assert "studio light" in report.warnings[0]


def test_a_bare_model_with_its_own_emitter_is_seen_from_straight_ahead(assemble_document):
    world, _ = assemble_document(model(), files=ROOF | {"roof.mtl": "newmtl tile\nKe 5 5 5\n"})
    np.testing.assert_allclose(world.camera.to_world[:3, :3], np.eye(3), atol=1e-12)


def test_a_model_with_nothing_to_draw_says_so(assemble_document):
    _, report = assemble_document(model("shop.gltf", hide=["wall", "door"]), files=gltf())
    assert any("only the background" in warning for warning in report.warnings)


def test_a_scene_chooses_variants_materials_and_nodes_by_name(assemble_document):
    def materials(**fields):
        world, _ = assemble_document(model("shop.gltf", **fields), files=gltf())
        return [instances.shader.material for instances in world.instance_sets]

    assert [each.base_color for each in materials(variant="sale", hide=["door"])] == [(1, 0, 0)]
    replaced = materials(materials={"glow": {"type": "mirror"}})
    assert sorted(each.type for each in replaced) == ["mirror", "principled"]


@pytest.mark.parametrize(
    ("fields", "path", "real"),
    [
        ({"materials": {"Glow": {"type": "glass"}}}, "materials.Glow", "glow"),
        ({"hide": ["wall", "dor"]}, "hide[1]", "door"),
        ({"camera": "plam"}, "camera", "plan"),
        ({"variant": "sail"}, "variant", "sale"),
        ({"clip": "slid"}, "clip", "slide"),
    ],
)
def test_an_unknown_name_is_refused_with_the_real_ones(assemble_document, fields, path, real):
    with pytest.raises(SceneError) as caught:
        assemble_document(model("shop.gltf", **fields), files=gltf())
    (problem,) = caught.value.problems
    assert problem.path == f"objects[0].{path}"
    assert repr(real) in problem.message


def test_a_models_cameras_and_lights_go_where_the_model_does(assemble_document):
    transform = {"scale": 2, "rotate": [0, 90, 0]}
    world, report = assemble_document(
        model("shop.gltf", transform=transform), files=gltf(light=True)
    )
    assert world.camera.to_world[:3, 3] == pytest.approx([10, 0, 0])
    assert world.camera.fy == pytest.approx(300 / np.tan(0.5))
    assert world.lights[0].position == pytest.approx((0, 2, 0))
    assert world.lights[0].direction == pytest.approx((-1, 0, 0))
    assert report.models[0].cameras == ["front", "plan"]
    camera = assemble_document(
        model("shop.gltf", camera="plan", transform=transform), files=gltf()
    )[0].camera
    assert (camera.orthographic, camera.fy) == (True, pytest.approx(150))


@pytest.mark.parametrize(("loop", "slid"), [(False, [0, 4, 8]), (True, [0, 4, 2])])
def test_a_clip_plays_by_the_clock_before_a_camera_that_stands_still(assemble_document, loop, slid):
    document = model("shop.gltf", clip="slide", loop=loop, hide=["wall"])
    document |= {"animation": {"frames": 6, "fps": 2}, "camera": {"type": "auto"}}
    frames = [assemble_document(document, frame, gltf()) for frame in (1, 3, 6)]
    assert [report.bounds.min[0] for _, report in frames] == slid
    assert len({world.camera.to_world.tobytes() for world, _ in frames}) == 1
    assert all(world.instance_sets[0].moves for world, _ in frames)
