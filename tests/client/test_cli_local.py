"""The commands that need no farm."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import jsonschema
import pytest
from PIL import Image

from support.farm import RAYFARM, free_port
from support.small_scenes import ball, endless, spinning, write, write_model


def test_flags_and_settings_change_the_scene(cli):
    write(Path("ball.json"), ball())
    flags = "--width", 5, "--height", 3, "--samples", 3, "--seed", 1, "--tile-size", 2
    settings = "--set", 'render={"samples": 99}', "--set", "render.filter=box"
    result = cli("render", "ball.json", "-o", "new/ball.png", *flags, *settings, "--json")
    assert result.json["stats"]["paths"] == 5 * 3 * 3
    assert result.json["warnings"] == []
    assert Image.open("new/ball.png").size == (5, 3)
    assert "100%" in result.err


def test_a_bare_model_is_checked_and_rendered_with_a_warning(cli):
    model = write_model(Path("a folder"))
    checked = cli("check", model, "--json").json
    assert checked["stats"]["triangles"] == 1
    assert "materials  paint" in cli("check", model).out
    assert "warning: " in cli("render", model, "-o", "w.jpg", "--width", 4, "--samples", 1).err
    assert any("studio" in warning for warning in checked["warnings"])


def test_an_animation_becomes_numbered_files_or_a_video(cli):
    write(Path("spin.json"), spinning())
    files = cli("render", "spin.json", "-o", "f_####.png", "--json").json["files"]
    assert files == ["f_0001.png", "f_0002.png", "f_0003.png"]
    assert all(Image.open(name).size == (12, 8) for name in files)
    cli("render", "spin.json", "-o", "spin.mp4")
    assert b"ftyp" in Path("spin.mp4").read_bytes()[:12]


def test_a_scene_reads_the_same_as_windows_saves_it(cli):
    text = json.dumps(ball(name="bäll"), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    Path("BALL.JSON").write_bytes(text.encode("utf-8-sig"))
    assert "bäll" in cli("check", "BALL.JSON").out


def test_a_name_that_the_locale_cannot_encode_is_escaped(tmp_path):
    command = [*RAYFARM, "check", write(tmp_path / "ball.json", ball(name="bäll"))]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"b\xe4ll" in shown


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("render absent.json -o a.png", "cannot read absent.json"),
        ("render . -o a.png", "holds 2 files to render"),
        ("render folder.png -o a.png", "holds neither a scene"),
        ("render broken.json -o a.png", "line 2, column"),
        ("render shape.max -o a.png", "is neither a scene (.json, "),
        ("render endless.json -o a.gif", ".png"),
        ("render endless.json -o a.tar", "only a farm"),
        ("render endless.json -o endless.json/a.png", "cannot write"),
        ("render endless.json -o folder.png", "is a folder"),
        ("render endless.json -o a.jpg --bit-depth 16", "bit_depth"),
        ("render endless.json -o a.webp --width 20000", "16,383"),
        ("render endless.json -o a.png --set animation.frames=2", "####"),
        ("render endless.json -o sky.png --set environment.file=sky.png", "scene's own files"),
        ("render endless.json -o a.png --width 0", "render.width"),
        ("render endless.json -o a.png --cpus 0", "at least 1 core"),
        ("render endless.json -o a.png --set seed", "PATH=VALUE"),
        ("render endless.json -o a.png --set render.sampels=1", "did you mean 'samples'"),
        ("render batch.json -o a.png", "batch file"),
        ("check batch.json", "in the variant 'blue'"),
        ("check endless.json --set objects[0].material=[red]x[/blue]", "[red]x[/blue]"),
        ("submit endless.json -o a.gif", ".png"),
        ("submit endless.json", "no farm answers"),
        ("examples cornel", "did you mean 'cornell'"),
        ("serve --port 99999", "--port"),
        ("serve --host 0.0.0.0", "RAYFARM_TOKEN"),
    ],
)
def test_bad_input_gets_one_error_line_before_anything_is_rendered(
    cli, monkeypatch, arguments, expected
):
    monkeypatch.setenv("RAYFARM_SERVER", f"http://127.0.0.1:{free_port()}")
    write(Path("endless.json"), endless() | {"environment": None})
    variants = [{"name": "blue", "set": {"materials.pain.color": 1}}]
    write(Path("batch.json"), {"base": "endless.json", "variants": variants})
    Path("broken.json").write_text('{\n"render": }')
    Path("shape.max").write_text("3ds Max")
    write(Path("other.json"), endless())
    Path("folder.png").mkdir()
    Image.new("RGB", (2, 1)).save("sky.png")
    before = sorted(Path().iterdir())
    result = cli(*arguments.split(), status=1)
    (line,) = result.err.splitlines()
    assert line.startswith("error: ") and expected in line
    assert (result.out, sorted(Path().iterdir())) == ("", before)


def test_with_json_an_error_is_a_json_object(cli):
    assert "absent.json" in cli("check", "absent.json", "--json", status=1).json["error"]


def test_an_example_is_copied_with_its_files_and_fits_the_schema(cli):
    assert "demo" in cli("examples").out
    cli("examples", "demo", "here")
    jsonschema.validate(json.loads(Path("here/demo.json").read_text()), cli("schema").json)
    assert Path("here/assets/knot.ply").exists()
    cli("examples", "demo", "here")
    Path("here/demo.json").write_text("my edits")
    assert "differs" in cli("examples", "demo", "here", status=1).err
    assert Path("here/demo.json").read_text() == "my edits"


def test_a_terminal_gets_a_live_bar_and_ctrl_c_leaves_no_file(tmp_path):
    scene = write(tmp_path / "endless.json", endless() | {"name": "[/x]\x1b]0;title\a"})
    ours, theirs = pty.openpty()
    command = [*RAYFARM, "render", scene, "-o", tmp_path / "a.png", "--cpus=1"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        try:
            shown = b""
            while b" left" not in shown:
                shown += os.read(ours, 4096)
        finally:
            process.send_signal(signal.SIGINT)
    os.close(ours)
    assert process.returncode == 130
    assert rb"[/x]\x1b]0;title\x07" in shown and b"\x1b]0;" not in shown
    assert list(tmp_path.iterdir()) == [scene]


def test_up_turns_every_model_and_check_prints_their_materials(cli):
    model = write_model(Path("part"))
    x, y, z = cli("check", model, "--json").json["report"]["bounds"]["size"]
    group = {"type": "group", "objects": [{"type": "model", "file": str(model)}]}
    write(Path("grouped.json"), {"objects": [group]})
    for file in model, "grouped.json":
        assert cli("check", file, "--up", "Z", "--json").json["report"]["bounds"]["size"] == [
            x,
            z,
            y,
        ]
    assert '"paint": {"type": "diffuse", "color": ' in cli("check", model).out
