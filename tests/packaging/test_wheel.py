"""The wheel holds all that an installed rayfarm needs, and works far from the source."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (path,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def run_installed(wheel, folder, *arguments):
    """With -S no .pth file is read, so the dependencies are there and the source tree is not."""
    paths = [str(wheel), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    result = subprocess.run(
        [sys.executable, "-S", "-m", "rayfarm", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def files_under(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


@pytest.mark.parametrize(
    ("source", "installed"),
    [
        ("client/rayfarm", "rayfarm"),
        ("core/rayfarm_core", "rayfarm_core"),
        ("service/rayfarm_service", "rayfarm_service"),
        ("worker/rayfarm_worker", "rayfarm_worker"),
        ("scenes", "rayfarm_scenes"),
    ],
)
def test_no_file_of_a_package_is_left_out(wheel, source, installed):
    assert files_under(wheel / installed) == files_under(ROOT / source)


@pytest.mark.parametrize(
    "pattern",
    [
        "rayfarm/py.typed",
        "rayfarm/scene.schema.json",
        "rayfarm_scenes/demo.json",
        "rayfarm_service/store/migrations/versions/*.py",
        "rayfarm_service/web/**/index.html",
    ],
)
def test_the_data_files_are_shipped(wheel, pattern):
    assert any(wheel.glob(pattern))


def test_every_top_level_name_is_ours(wheel):
    assert all(path.name.startswith("rayfarm") for path in wheel.iterdir())


def test_an_example_is_copied_and_imported_in_any_folder(wheel, tmp_path):
    run_installed(wheel, tmp_path, "examples", "demo")
    checked = json.loads(run_installed(wheel, tmp_path, "check", "demo.json", "--json"))
    assert checked["report"]["models"][0]["triangles"] > 0
