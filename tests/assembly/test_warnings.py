import numpy as np
import pytest

from rayfarm_core.assembly.warnings import summarize
from support.model_files import OBJ_TRIANGLE, Gltf, collada_text, image_bytes

SKY = {"environment": {"color": 1}}
FRONT = {"position": [0, 0, 5]}
BALL, BOX = {"type": "sphere"}, {"type": "box"}
CLEAR = {"type": "principled", "opacity": 0}
FLOOR = {"type": "quad", "corner": [-99, -1, 99], "u": [198, 0, 0], "v": [0, 0, -198]}


def test_a_kind_of_warning_is_reported_once_with_a_count(assemble_document):
    files = {
        f"{name}.obj": f"mtllib {name}.mtl\n{OBJ_TRIANGLE}" + "l 1 2\nf 1 1 1\n" * count
        for count, name in enumerate("abcdef", start=1)
    }
    objects = [{"type": "model", "file": file} for file in files]
    _, report = assemble_document(SKY | {"objects": objects}, files=files)
    assert len(report.warnings) == 3
    for warning in report.warnings:
        assert warning.startswith("a.obj: ")
        assert warning.endswith(
            "[6 warnings of this kind, also for b.obj, c.obj, d.obj and 2 more]"
        )


def test_warnings_of_one_file_list_their_names_and_other_kinds_stay_apart():
    warnings = [f'a.obj: no material file defines "{name}", so it is grey' for name in "xyz"]
    others = ["a.glb: ignored the extension ACME_fur", "a.glb: ignored the extension ACME_hair"]
    first, *rest = summarize([*warnings, *others])
    assert (first, rest) == (f'{warnings[0]} [3 warnings of this kind, also for "y", "z"]', others)


@pytest.mark.parametrize(
    ("objects", "camera", "cause"),
    [
        ([BALL, BOX], FRONT | {"look_at": [0, 0, 9]}, "outside the camera's view"),
        ([BALL, BOX], FRONT | {"look_at": [9, 0, 0]}, "outside the camera's view"),
        ([FLOOR], FRONT | {"look_at": [0, 9, 0]}, "outside the camera's view"),
        ([BOX], {"type": "orthographic", "position": [5, 0, 5], "look_at": [5, 0, 0]}, "outside"),
        ([BALL, BOX], FRONT | {"far": 2}, "`far`"),
        ([BOX], FRONT | {"near": 20}, "`near`"),
        ([BALL, BOX], {"position": [0, 0, 1e5]}, "smaller than a pixel"),
        ([FLOOR], {"position": [0, -1, 200], "look_at": [0, -1, 0]}, "edge-on"),
        ([BOX | {"material": CLEAR}], None, "fully transparent"),
        ([BOX | {"material": CLEAR}, BALL | {"center": [0, 0, 9]}], FRONT, "fully transparent"),
        ([{"type": "mesh", "vertices": [[1, 1, 1]], "faces": [[0, 0, 0]]}], None, "any area"),
        ([BOX], {"position": [0, 0, 0.1]}, None),
        ([BALL], {"position": [0, 0, 0.1]}, None),
        ([FLOOR], FRONT, None),
        ([BOX], {"position": [0, 0, 300]}, None),
    ],
)
def test_an_empty_frame_is_warned_of_with_its_cause(assemble_document, objects, camera, cause):
    _, report = assemble_document(SKY | {"objects": objects, "camera": camera})
    found = [warning for warning in report.warnings if "shows no object" in warning]
    assert [cause in warning for warning in found] == ([True] if cause else [])


@pytest.mark.parametrize("mirror", [1, -1])
def test_the_backs_of_single_sided_faces_name_the_switch(assemble_document, mirror):
    gltf = Gltf()
    gltf.square()
    model = {"type": "model", "file": "a.glb", "transform": {"scale": [mirror, 1, 1]}}
    for z, is_empty in (5, False), (-5, True):
        document = SKY | {"objects": [model], "camera": {"position": [0, 0, z]}}
        _, report = assemble_document(document, files={"a.glb": gltf.glb()})
        assert any("double_sided" in warning for warning in report.warnings) == is_empty


def test_a_textures_scale_past_a_fields_range_is_warned_of(assemble_document):
    texture = {"file": "a.png", "scale": 5}
    material = {"type": "principled", "metallic": texture, "specular_color": texture}
    document = SKY | {"objects": [BOX | {"material": material | {"normal": texture}}]}
    _, report = assemble_document(document, files={"a.png": image_bytes([[9]])})
    assert ["`metallic` is at most 1" in warning for warning in report.warnings] == [True]


@pytest.mark.parametrize(
    "texel", [[200, 128, 0], [200, 128], [255, 128, 128, 200]], ids=["rg", "grey alpha", "dxt5nm"]
)
def test_a_normal_map_without_z_gets_it_but_stays_as_it_is_for_color(assemble_document, texel):
    material = {"type": "principled", "normal": {"file": "n.png"}, "base_color": {"file": "n.png"}}
    document = SKY | {"objects": [BOX | {"material": material}]}
    world, _ = assemble_document(document, files={"n.png": image_bytes([[texel]])})
    made = world.instance_sets[0].shader.material
    assert world.images[made.normal.file].texels[0, 0, :3].tolist() == [200, 128, 232]
    assert world.images[made.base_color.file].texels[0, 0, 2] != 232


def lit_models():
    gltf = Gltf()
    gltf.square()
    gltf.root["extensions"] = {"KHR_lights_punctual": {"lights": [{"type": "point"}]}}
    light = gltf.add("nodes", name="Key Light", extensions={"KHR_lights_punctual": {"light": 0}})
    gltf.add("nodes", name="Rig", children=[light])
    nodes = '<node name="Rig"><node name="Key Light"><instance_light url="#l"/></node></node>'
    library = '<light id="l"><technique_common><directional/></technique_common></light>'
    return {"a.glb": gltf.glb(), "a.dae": collada_text(nodes, library)}


@pytest.mark.parametrize("file", lit_models())
@pytest.mark.parametrize(("hide", "lights"), [([], 1), (["Key Light"], 0), (["Rig"], 0)])
def test_a_light_is_listed_and_hidden_by_its_nodes(assemble_document, file, hide, lights):
    document = {"objects": [{"type": "model", "file": file, "hide": hide}]}
    world, report = assemble_document(document, files=lit_models())
    assert len(world.lights) == lights
    assert {"Rig", "Key Light"} <= set(report.models[0].nodes)


@pytest.mark.parametrize(
    "unseen",
    [
        {"scale": [1e-9] * 3},
        {
            "material": {
                "alphaMode": "MASK",
                "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.2]},
            }
        },
        {"material": {"alphaMode": "BLEND"}, "COLOR_0": [[1, 1, 1, 0]] * 4},
        {
            "material": {
                "alphaMode": "BLEND",
                "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}},
            }
        },
        {"POSITION": [[0, 0, 0], [1, 1, 1], [2, 2, 2], [3, 3, 3]]},
    ],
)
def test_framing_and_the_ground_ignore_what_cannot_be_seen(assemble_document, unseen):
    gltf = Gltf()
    gltf.texture(image_bytes([[[9, 9, 9, 0]]]))
    gltf.square()
    document = {"objects": [{"type": "model", "file": "a.glb"}], "ground": True}
    alone, _ = assemble_document(document, files={"a.glb": gltf.glb()})
    node = gltf.square(**{key: value for key, value in unseen.items() if key != "scale"})
    gltf.root["nodes"][node] |= {"translation": [50, -50, 0], "scale": unseen.get("scale", [1] * 3)}
    world, _ = assemble_document(document, files={"a.glb": gltf.glb()})
    assert np.array_equal(world.camera.to_world, alone.camera.to_world)
    assert world.instance_sets[-1].mesh.key == alone.instance_sets[-1].mesh.key


def test_an_object_that_fades_in_is_framed_from_the_first_frame(assemble_document):
    keys = [{"frame": n, "set": {"objects.1.material.opacity": n - 1}} for n in (1, 2)]
    objects = [BOX, BALL | {"center": [9, 0, 0], "material": CLEAR}]
    document = SKY | {"objects": objects, "animation": {"frames": 2, "keyframes": keys}}
    first, second = (assemble_document(document, frame)[0].camera for frame in (1, 2))
    assert np.array_equal(first.to_world, second.to_world)


@pytest.mark.parametrize(
    ("faces", "more", "is_warned"),
    [
        ("inward", {}, True),
        ("outward", {}, False),
        ("open", {}, False),
        ("inward", {"lights": [{"type": "point", "position": [0.2, 0.2, 0.2]}]}, False),
    ],
)
def test_a_closed_gltf_that_is_inside_out_gets_a_warning(assemble_document, faces, more, is_warned):
    inward = [0, 1, 2, 0, 3, 1, 0, 2, 3, 1, 3, 2]
    indices = {"inward": inward, "outward": inward[::-1], "open": inward[:9]}[faces]
    gltf = Gltf()
    gltf.add(
        "nodes", mesh=gltf.mesh(indices, POSITION=[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    )
    document = {"objects": [{"type": "model", "file": "a.glb"}]} | more
    _, report = assemble_document(document, files={"a.glb": gltf.glb()})
    assert any("point inward" in warning for warning in report.warnings) == is_warned
