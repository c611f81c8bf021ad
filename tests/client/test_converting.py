"""Whole scenes that a converter turns into ours, `--frames`, and `rayfarm convert`."""

import json
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rayfarm
from rayfarm_core.converters.interface import Conversion, ConversionOptions
from rayfarm_core.converters.source_folder import SourceFolder
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import file_types
from support.model_files import write

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
SMALL = "--width", 8, "--height", 8, "--samples", 1


@pytest.fixture
def toy_format(monkeypatch, tmp_path):
    """Registers `.toy`, whose text is the name of a model. Gives the options of each conversion."""
    calls = []

    def convert(file, folder, options):
        calls.append(options)
        (folder / "made.obj").write_text(TRIANGLE)
        named = SourceFolder(file, options).find_file(file.read_text(), (".obj",))
        document = {
            "objects": [{"type": "model", "file": name} for name in ("made.obj", named)],
            "animation": {"frames": 9, "first": 2, "last": 2},
            "render": {"width": 6, "height": 4, "samples": 1},
        }
        return Conversion(document, ["fog is left out"] * 2)

    row = file_types.FileType("Toy", (".toy",), converter="toy_converter")
    monkeypatch.setitem(sys.modules, "toy_converter", types.SimpleNamespace(convert=convert))
    monkeypatch.setitem(file_types._BY_EXTENSION, ".toy", row)
    write(tmp_path, {"in/Shot.TOY": "..\\parts\\A.obj", "parts/a.obj": TRIANGLE})
    return calls


def test_flags_change_a_converted_scene_and_its_warnings_are_shown_once(cli, toy_format):
    result = cli("render", "in/Shot.TOY", "-o", "f##.png", "--width", 10, "--frames", "1,7-8")
    assert result.err.count("warning: fog is left out") == 1
    assert toy_format == [ConversionOptions([1, 7, 8], animation=True, width=10)]
    assert sorted(map(str, Path().glob("*.png"))) == ["f01.png", "f07.png", "f08.png"]
    assert Image.open("f07.png").size == (10, 4)
    assert "fog is left out" in cli("check", "in/Shot.TOY", "--json").json["warnings"]


def test_the_python_client_converts(toy_format, tmp_path):
    rendering = rayfarm.render(tmp_path / "in/Shot.TOY", frames=range(3, 5))
    assert [frame.number for frame in rendering.frames()] == [3, 4]
    assert rendering.warnings[0] == "fog is left out"


def test_frames_that_a_scene_lacks_are_refused(cli, toy_format):
    assert "has frame 10, of 9" in cli("check", "in/Shot.TOY", "--frames", 10, status=1).err
    assert "is a still" in cli("check", "parts/a.obj", "--frames", 2, status=1).err


def test_a_converters_error_names_the_file(cli, toy_format):
    Path("parts/a.obj").unlink()
    assert "Shot.TOY: refers to" in cli("check", "in/Shot.TOY", status=1).err


def test_a_missing_extra_says_what_to_install(cli, monkeypatch):
    row = file_types.FileType("Toy", (".toy",), converter="x", extra="toy", libraries=("no_toy",))
    monkeypatch.setitem(file_types._BY_EXTENSION, ".toy", row)
    Path("a.toy").write_text("x")
    assert "pip install 'rayfarm[toy]'" in cli("check", "a.toy", status=1).err


def test_no_file_outside_the_root_is_found(toy_format, tmp_path):
    (tmp_path / "in/link.obj").symlink_to(tmp_path / "parts/a.obj")
    files = SourceFolder(tmp_path / "in/Shot.TOY", ConversionOptions(root=tmp_path / "in"))
    for text in ("../parts/a.obj", "link.obj", str(tmp_path / "parts/a.obj")):
        with pytest.raises(AssetError, match="was not found"):
            files.find_file(text, (".obj",))


@pytest.mark.parametrize("file", ["in/Shot.TOY", "in/model.obj", "in/scene.json"])
def test_a_converted_folder_stands_alone_and_renders_the_same_bits(cli, toy_format, file):
    objects = [
        {"type": "model", "file": name} for name in ("model.obj", str(Path.cwd() / "parts/a.obj"))
    ]
    files = {
        "in/model.obj": f"mtllib ../parts/m.mtl\nusemtl m\n{TRIANGLE}",
        "in/scene.json": json.dumps({"objects": objects}),
        "parts/m.mtl": "newmtl m\nmap_Kd red.png\n",
    }
    write(Path.cwd(), files)
    Image.new("RGB", (2, 2), "red").save("parts/red.png")
    cli("render", file, "-o", "before.npz", *SMALL)
    cli("convert", file, "-o", "out/deep", *SMALL)
    for folder in ("in", "parts"):
        Path(folder).rename(f"{folder}-gone")
    assert [path.name for path in Path("out").iterdir()] == ["deep"]
    cli("render", "out/deep/scene.json", "-o", "after.npz")
    before, after = (np.load(f"{name}.npz")["color"] for name in ("before", "after"))
    assert before.any()
    assert np.array_equal(before, after)


def test_converting_replaces_no_unrelated_file(cli):
    write(Path.cwd(), {"a.obj": TRIANGLE, "out/a.obj": "mine", "scene.json": "{}"})
    assert "other content" in cli("convert", "a.obj", "-o", "out", status=1).err
    assert Path("out/a.obj").read_text() == "mine"
    assert "is the file to convert" in cli("convert", "scene.json", "-o", ".", status=1).err
