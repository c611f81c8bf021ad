"""POST /v1/conversions."""

import hashlib

import pytest

from support.api import assert_problem
from support.cad_files import zip_bytes
from support.model_files import OBJ_TRIANGLE

ROOM = 'LookAt 0 0 5 0 0 0 0 1 0 Camera "perspective" WorldBegin LightSource "infinite" {}'


@pytest.fixture
def convert(shared):
    def post(file, files):
        assets = {}
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            assets[name] = hashlib.sha256(data).hexdigest()
            shared.put(f"/v1/assets/{assets[name]}", content=data).raise_for_status()
        return shared.post("/v1/conversions", json={"file": file, "assets": assets})

    return post


def test_an_archive_lists_its_choices_and_one_becomes_a_job(shared, convert):
    files = {"pack.zip": zip_bytes({"a.obj": OBJ_TRIANGLE, "low/b.obj": OBJ_TRIANGLE + "#"})}
    answer = convert("pack.zip", files).json()
    assert (answer["scene"], answer["choices"]) == (None, ["pack.zip/a.obj", "pack.zip/low/b.obj"])
    scene = convert(answer["choices"][1], files).json()["scene"]
    assert scene["assets"] == {"b.obj": hashlib.sha256(f"{OBJ_TRIANGLE}#".encode()).hexdigest()}
    assert shared.post("/v1/jobs", json=scene).status_code == 202


def test_a_scene_is_found_among_its_parts(shared, convert):
    main = '<scene version="3.0.0"><include filename="parts/ball.xml"/></scene>'
    part = '<scene version="3.0.0"><shape type="sphere"/><emitter type="constant"/></scene>'
    files = {"z.xml": main, "parts/ball.xml": part, "info.xml": "<shop/>", "a.obj": OBJ_TRIANGLE}
    answer = convert("pack.zip", {"pack.zip": zip_bytes(files)}).json()
    assert answer["choices"] == ["pack.zip/z.xml"]
    assert shared.post("/v1/jobs", json=answer["scene"]).status_code == 202


def test_a_scene_reaches_only_the_uploads(convert, tmp_path):
    (tmp_path / "b.pbrt").write_text('Shape "sphere"')
    outside = ROOM.format(f'Include "{"../" * 20}{tmp_path}/b.pbrt"')
    assert "refers to" in assert_problem(convert("a.pbrt", {"a.pbrt": outside}), 422)["detail"]
    files = {"a.pbrt": ROOM.format('Include "b.pbrt"'), "b.pbrt": 'Shape "sphere"'}
    assert "sphere" in str(convert("a.pbrt", files).json()["scene"]["objects"])


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("a.zip", b"PK", "a.zip: is damaged"),
        ("a.blend", b"BLENDER", "never opens a .blend"),
        ("a.zip", zip_bytes({"a.blend": "BLENDER"}), "never opens a .blend"),
    ],
    ids=["damaged", "blend", "packed blend"],
)
def test_a_refusal_gives_the_cause(convert, file, content, cause):
    assert cause in assert_problem(convert(file, {file: content}), 422)["detail"]
