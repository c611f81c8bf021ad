import copy
import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from rayfarm_core import scene as fmt
from rayfarm_core.errors import SceneError
from rayfarm_core.scene.root import at_frame

TEXT = '{\n  "name": "café",\n  "objects": []\n}'


@pytest.mark.parametrize(
    "data", [TEXT.encode("utf-8-sig"), TEXT.replace("\n", "\r\n").encode(), TEXT.encode("utf-16")]
)
def test_a_file_reads_the_same_however_it_was_saved(data):
    assert fmt.read_document(data) == {"name": "café", "objects": []}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'{\r\n  "a": 1\r\n  "b": 2}', "line 3, column 3"),
        (b"", "line 1, column 1"),
        (b'{"objects": [{}, {"radius": 1, "radius": 2}]}', "objects[1].radius: is given twice"),
        (b'{"a": {"b": 1, "b": 2}, "a": 3}', "a: is given twice"),
        (TEXT.encode("cp1252"), "line 2 is not UTF-8"),
        (b"[" * 100_000, "nesting"),
        (b"[]", "JSON object"),
        (b'{"a": ' + b"9" * 9000 + b"}", "too many digits"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_is_refused_with_the_place(data, words):
    with pytest.raises(SceneError) as caught:
        fmt.read_document(data)
    assert words in str(caught.value)


def test_a_dump_fills_in_defaults_and_parses_to_the_same_scene(full_document):
    scene = fmt.parse(full_document)
    dumped = json.loads(json.dumps(fmt.dump(scene)))
    defaults = {"color": [0.5, 0.5, 0.5], "bump": None, "bump_height": 0.01}
    assert dumped["materials"]["clay.001"] == {"type": "diffuse"} | defaults
    assert dumped["objects"][0]["class"] == "toy"
    assert dumped["render"]["integrator"]["max_bounces"] == 12
    assert "mis" not in dumped["render"]["integrator"]
    assert fmt.parse(dumped) == scene


def test_the_schema_accepts_what_parse_does_and_catches_a_misspelt_key(full_document):
    schema = fmt.json_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(full_document | {"$schema": "scene.schema.json"})
    validator.validate(fmt.dump(fmt.parse(full_document)))
    assert not validator.is_valid({"objects": [{"type": "sphere", "raduis": 1}]})
    assert not validator.is_valid({"objects": [{"radius": 1}]})
    assert not validator.is_valid({"render": {"samples": 0}})


def test_every_file_is_listed_under_the_name_that_its_asset_has(full_document):
    scene = fmt.parse(full_document)
    assert fmt.named_files(scene) == {
        "maps/wood.png": "materials.paint.base_color.file",
        "r.png": "materials.paint.roughness.file",
        "e.exr": "objects[1].objects[0].emission.file",
        "car.glb": "objects[2].file",
        "label.png": "objects[2].materials.body.diffuse.file",
        "sky.exr": "environment.file",
    }
    assert list(scene.assets) == ["maps/wood.png"]


def test_texture_coordinates_are_scaled_then_rotated_then_moved():
    transform = {"scale": [2, 3], "rotate": 90, "translate": [10, 20]}
    matrix = fmt.Texture(file="a.png", transform=transform).uv_matrix()
    assert (np.array(matrix) @ [1, 1, 1]).tolist() == [7, 22]


@pytest.mark.parametrize("parsed", [False, True])
def test_overrides_reach_values_by_index_by_name_and_where_nothing_was(full_document, parsed):
    before = copy.deepcopy(full_document)
    values = {
        "objects[0].center": [1, 2, 3],
        "objects.0.center.1": 7,
        "objects.flag.transform.scale": 2,
        'materials["clay.001"].color': [1, 0, 0],
        "render.accelerator.split": "midpoint",
    }
    base = fmt.parse(full_document) if parsed else full_document
    scene = fmt.parse(fmt.apply_overrides(base, values))
    assert scene.objects[0].center == (1, 7, 3)
    assert scene.objects[0].class_ == "toy"
    assert scene.objects[1].objects[0].transform.scale == (2, 2, 2)
    assert scene.materials["clay.001"].color == (1, 0, 0)
    assert scene.render.accelerator.split == "midpoint"
    assert full_document == before


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("materials.pant.color", "did you mean 'paint'"),
        ("materials.pant", "did you mean 'paint'"),
        ("materials.paint.colour", "unknown key 'colour'"),
        ("objects[3].radius", "it has 3 items"),
        ("objects.bal.radius", "did you mean 'ball'"),
        ("objects.0.material.color", "set `materials.paint.color`"),
        ("rendr.samples", "did you mean 'render'"),
        ("camera.fov.x", "single value"),
        ("camera..fov", "is not a path"),
        ("", "is not a path"),
    ],
)
def test_a_misspelt_override_is_an_error(full_document, path, words):
    with pytest.raises(SceneError) as caught:
        fmt.parse(fmt.apply_overrides(full_document, {path: 0.5}))
    assert words in str(caught.value)


def test_an_override_may_add_a_material_that_another_one_uses():
    values = {"materials.red": {"type": "diffuse"}, "objects.0.material": "red"}
    scene = fmt.parse(fmt.apply_overrides(fmt.model_document("a/b.obj"), values))
    assert (scene.name, list(scene.materials)) == ("b", ["red"])


def test_an_override_value_is_json_or_else_a_string():
    assert fmt.parse_override("a.b=[1, 2]") == ("a.b", [1, 2])
    assert fmt.parse_override("name=a=b") == ("name", "a=b")
    with pytest.raises(SceneError, match="PATH=VALUE"):
        fmt.parse_override("render.seed")


@pytest.mark.parametrize("method", ["photon", "light_tracing"])
def test_every_reference_scene_can_switch_its_integrator(method):
    folder = Path(__file__).parents[1] / "reference"
    documents = [fmt.read_document(file.read_bytes()) for file in folder.glob("*.json")]
    scenes = [fmt.apply_overrides(each, {"render.integrator.type": method}) for each in documents]
    assert {fmt.parse(scene).render.integrator.type for scene in scenes} == {method}


def test_frames_follow_the_range_and_step():
    assert fmt.Scene().frames == [1]
    assert fmt.Scene(animation={"frames": 120, "step": 30}).frames == [1, 31, 61, 91]
    assert fmt.Scene(animation={"frames": 120, "first": 40, "last": 42}).frames == [40, 41, 42]


@pytest.mark.parametrize(
    ("interpolation", "radii"),
    [("linear", [1, 1.5, 3, 3]), ("smooth", [1, 1.3125, 3, 3]), ("step", [1, 1, 3, 3])],
)
def test_keyframes_are_blended_between_and_held_after(full_document, interpolation, radii):
    full_document["animation"]["keyframes"][0]["interpolation"] = interpolation
    scene = fmt.parse(full_document)
    assert [at_frame(scene, frame).objects[0].radius for frame in (1, 2, 5, 9)] == radii


def test_one_number_blends_with_a_color(full_document):
    assert at_frame(fmt.parse(full_document), 3).lights[0].intensity == (2, 4, 0)


def test_a_scale_that_passes_through_zero_names_the_frame():
    keys = [{"frame": f, "set": {"objects.0.transform.scale": s}} for f, s in [(1, 1), (3, -1)]]
    scene = fmt.Scene(objects=[fmt.Box()], animation={"frames": 3, "keyframes": keys})
    with pytest.raises(SceneError, match=r"objects\[0\].transform: at frame 2, scale"):
        at_frame(scene, 2)


def test_the_format_and_the_report_import_nothing_heavy():
    code = (
        "import sys, rayfarm_core.scene, rayfarm_core.assembly.report;"
        "print({'numpy', 'numba', 'OpenImageIO'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
