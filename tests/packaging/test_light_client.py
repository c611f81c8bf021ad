"""The light distribution, `pip install ./client`, with only the libraries that it asks for."""

import json
import os
import subprocess
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from PIL import Image

import rayfarm
from support.blender import BLENDER, make_blend, needs_blender

ROOT = Path(__file__).parents[2]
FULL, LIGHT = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "client")
)
SMALL = "--width", "16", "--height", "12", "--samples", "2"
QUAD = "mtllib m.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"


def distributions(requirements):
    """Yield what the requirements install, as it is installed here."""
    for each in map(Requirement, requirements):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            yield (found := metadata.distribution(each.name))
            yield from distributions(found.requires or ())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The packages of a new environment: the wheel, and links to its dependencies."""
    folder = tmp_path_factory.mktemp("light")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (wheel,) = WheelBuilder(str(ROOT / "client")).build(directory=folder, versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(packages)
    for each in distributions(LIGHT["dependencies"]):
        for name in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(each.locate_file(name))
    return packages


@pytest.fixture
def python(site, tmp_path):
    def run(*arguments, status=0, **environment):
        done = subprocess.run(
            [site.parents[2] / "bin/python", *arguments],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    (tmp_path / "quad.obj").write_text(QUAD)
    (tmp_path / "m.mtl").write_text("newmtl m\nmap_Kd paint.png\n")
    Image.new("RGB", (2, 2), "red").save(tmp_path / "paint.png")
    return run


def test_it_asks_for_the_versions_that_the_full_distribution_does():
    extras = LIGHT["optional-dependencies"]
    own = [*LIGHT["dependencies"], *extras["images"], *extras["render"]]
    assert set(own) - set(FULL["dependencies"]) == {"rayfarm[images]"}
    shared = FULL["optional-dependencies"].keys() - {"postgres", "all"}
    assert extras.keys() == {"images", "render", *shared}
    assert all(extras[name] == FULL["optional-dependencies"][name] for name in shared)


def test_it_is_under_150_mb_with_its_dependencies(site):
    files = [Path(at, name) for at, _, names in os.walk(site, followlinks=True) for name in names]
    assert 30e6 < sum(file.stat().st_size for file in files) < 150e6
    assert not {"ray", "numba", "rayfarm_service", "rayfarm_worker"} & set(os.listdir(site))  # noqa: PTH208


def test_every_module_that_submitting_may_need_imports(python):
    script = """if True:
        import importlib, pkgutil, rayfarm
        from rayfarm import *
        from rayfarm_core.importers.file_types import FILE_TYPES

        names = [each.name for each in pkgutil.walk_packages(rayfarm.__path__, "rayfarm.")]
        for each in FILE_TYPES:
            if not each.extra:
                names.append(each.converter or f"rayfarm_core.importers.formats.{each.reader}")
        print(*(importlib.import_module(name) for name in names if "__main__" not in name))
    """
    assert "converters.pbrt" in python("-c", script)


def test_it_submits_a_model_with_its_files(python, farm, tmp_path):
    python("-m", "rayfarm", "submit", "quad.obj", "-o", "out.npz", *SMALL, "--server", farm.url)
    small = {"render.width": 16, "render.height": 12, "render.samples": 2}
    expected = rayfarm.render(tmp_path / "quad.obj", set=small).image()[..., :3]
    assert np.array_equal(np.load(tmp_path / "out.npz")["color"], expected)


def test_the_farm_judges_a_missing_file_that_only_decoding_could(python, farm, tmp_path):
    (tmp_path / "m.mtl").write_text("newmtl m\nmap_Kd paint.png\nnorm gone.png\n")
    submit = "-m", "rayfarm", "submit", "quad.obj", "-o", "out.png", "--server", farm.url
    said = python(*submit, *SMALL, status=1)
    assert "gone.png" in said and "pip install" not in said


@needs_blender
@pytest.mark.slow
def test_it_submits_a_blend(python, farm, tmp_path):
    make_blend(tmp_path / "shot.blend", 'camera(), sky(), primitive("cube")')
    submit = "-m", "rayfarm", "submit", "shot.blend", "-o", "out.png", "--server", farm.url
    python(*submit, *SMALL, RAYFARM_BLENDER=BLENDER)
    assert np.ptp(Image.open(tmp_path / "out.png")) > 20


def test_it_checks_what_has_no_images(python):
    python("-m", "rayfarm", "examples", "turntable")
    report = json.loads(python("-m", "rayfarm", "check", "turntable.json", "--json"))["report"]
    assert report["triangles"] > 0


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("render quad.obj -o out.png", "pip install 'rayfarm[render]'"),
        ("check quad.obj", "pip install 'rayfarm[images]'"),
        ("serve", "pip install ."),
        ("worker --server http://127.0.0.1:1", "pip install ."),
        ("backup out", "pip install ."),
        ("restore out", "pip install ."),
        ("verify", "pip install ."),
    ],
)
def test_a_command_that_needs_more_says_what_to_install(python, command, remedy):
    (line,) = python("-m", "rayfarm", *command.split(), status=1).splitlines()
    assert remedy in line


def test_so_does_a_function(python):
    script = "import rayfarm\ntry: rayfarm.render({})\nexcept rayfarm.Error as error: print(error)"
    assert "pip install 'rayfarm[render]'" in python("-c", script)
