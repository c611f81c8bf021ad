"""A .blend on the command line."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rayfarm
from rayfarm import _blender
from support.blender import BLENDER, make_blend, needs_blender

OLD_FILES = sorted(Path(os.environ.get("RAYFARM_TEST_MODELS", "")).glob("blend/*.blend"))


@pytest.fixture(autouse=True)
def find_the_tests_blender(monkeypatch):
    monkeypatch.setenv("RAYFARM_BLENDER", BLENDER)


@pytest.fixture(scope="module")
def shot(tmp_path_factory):
    source = """
    camera(), sky()
    scene.cycles.samples = 2
    scene.frame_start, scene.frame_end, scene.frame_step, scene.frame_current = 0, 4, 2, 2
    animate(primitive("cube"), "location", {0: (-2, 0, 0), 4: (2, 0, 0)})
    """
    return make_blend(tmp_path_factory.mktemp("shot") / "My Shot #1.BLEND", source)


def pixels(path):
    return np.array(Image.open(path))


@needs_blender
@pytest.mark.slow
def test_a_farm_renders_blenders_frames_as_render_and_a_converted_scene_do(farm_cli, shot):
    farm_cli("submit", shot, "-o", "frames/####.png")
    assert sorted(path.name for path in Path("frames").iterdir()) == [
        f"000{number}.png" for number in (0, 2, 4)
    ]
    assert (pixels("frames/0000.png") != pixels("frames/0004.png")).any()

    assert "only the current frame, 2," in farm_cli("render", shot, "-o", "one.png").err
    assert (pixels("one.png") == pixels("frames/0002.png")).all()

    farm_cli("convert", shot, "-o", "converted", "--frames", "0,3")
    farm_cli("render", "converted/scene.json", "-o", "again/#.png")
    assert sorted(path.name for path in Path("again").iterdir()) == ["0.png", "3.png"]
    assert (pixels("again/0.png") == pixels("frames/0000.png")).all()


@needs_blender
@pytest.mark.slow
@pytest.mark.parametrize("file", OLD_FILES, ids=lambda path: path.name)
def test_files_from_old_blenders_open(cli, file):
    assert cli("check", file, "--json").json["report"]["triangles"] > 0


@needs_blender
def test_check_lists_blenders_names(cli, shot):
    listing = cli("check", shot, "--frames", "2").out
    assert "objects    Cube" in listing and "materials  Matte" in listing and ".glb" not in listing


@needs_blender
def test_another_size_keeps_the_side_that_the_sensor_fits(cli, shot):
    cli("convert", shot, "-o", ".", "--frames", "2", "--width", "30", "--height", "10")
    fov = json.loads(Path("scene.json").read_text())["camera"]["fov"]
    assert 3 * np.tan(np.radians(fov / 2)) == pytest.approx(18 / 50)


@needs_blender
@pytest.mark.slow
def test_blenders_default_denoising_needs_no_denoiser(client, cli, tmp_path, monkeypatch):
    source = "camera(), sky(); assign(scene.cycles, use_denoising=True, samples=1)"
    blend = make_blend(tmp_path / "a.blend", source)
    monkeypatch.setattr("rayfarm.Client._can_denoise", lambda _: False)
    monkeypatch.setattr("rayfarm_core.plan.denoiser_is_installed", lambda: False)
    assert not client._connection.get(f"/v1/jobs/{client.submit(blend).id}/scene")["render"][
        "denoise"
    ]
    assert "denoising: is left out" in rayfarm.render(blend).warnings[0]
    Path("batch.json").write_text('{"base": "a.blend", "variants": [{"name": "one"}]}')
    assert "denoising: is left out" in cli("check", "batch.json").err


@needs_blender
def test_a_file_that_is_cut_short_gets_blenders_reason(cli, shot):
    Path("cut.blend").write_bytes(shot.read_bytes()[:3000])
    error = cli("check", "cut.blend", status=1).err
    assert "cut.blend: Blender" in error and "cannot open it" in error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>", "is not a Blender file"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_what_is_not_a_blend_is_refused_without_blender(cli, content, cause):
    Path("a.blend").write_bytes(content)
    assert cause in cli("check", "a.blend", status=1).err


def program(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def no_blender(monkeypatch, tmp_path):
    monkeypatch.delenv("RAYFARM_BLENDER")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(_blender, "_USUAL_PLACES", [f"{tmp_path}/blender*/blender"])
    (tmp_path / "a.blend").write_bytes(b"BLENDER-v402")


def test_without_blender_one_message_says_what_to_install(cli, no_blender):
    error = cli("render", "a.blend", "-o", "a.png", status=1).err
    assert "Blender 4.2 or later" in error and "RAYFARM_BLENDER" in error
    assert len(error.splitlines()) == 1


def test_the_variable_comes_before_the_path_and_that_before_the_newest(
    no_blender, tmp_path, monkeypatch
):
    older, newest = (program(tmp_path / f"blender-{v}/blender") for v in ("4.9", "4.10"))
    assert _blender.find_blender() == newest
    on_path = program(tmp_path / "bin/blender")
    assert _blender.find_blender() == on_path
    monkeypatch.setenv("RAYFARM_BLENDER", str(tmp_path / "blender-4.9"))
    assert _blender.find_blender() == older


def test_an_old_blender_is_named_with_the_way_out(cli, no_blender, tmp_path, monkeypatch):
    (tmp_path / "bpy.py").write_text(
        "class app: version, version_string, binary_path = (3, 4, 1), '3.4.1', '/usr/bin/blender'"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("RAYFARM_BLENDER", sys.executable)
    error = cli("check", "a.blend", status=1).err
    assert "/usr/bin/blender is 3.4.1: set RAYFARM_BLENDER" in error


def test_a_wrong_or_crashing_blender_is_named(cli, no_blender, tmp_path, monkeypatch):
    crashes = program(tmp_path / "crashes", "echo out of memory; exit 7")
    for blender, cause in [
        ("nowhere", "RAYFARM_BLENDER is nowhere"),
        (sys.executable, "cannot import bpy"),
        (crashes, "stopped with status 7"),
    ]:
        monkeypatch.setenv("RAYFARM_BLENDER", blender)
        assert cause in cli("check", "a.blend", status=1).err
