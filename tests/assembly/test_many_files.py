"""A frame's files share their parser processes, and the result does not depend on how."""

import subprocess

import pytest

from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.isolation import parallel
from rayfarm_core.scene import parse
from support.model_files import OBJ_TRIANGLE, as_assets, image_bytes, write


@pytest.fixture
def started(monkeypatch):
    """The processes that the test starts."""
    processes, popen = [], subprocess.Popen

    class Recorded(popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            processes.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    return processes


def many_files(folder, count, **replacements):
    files, objects = {"sky.png": image_bytes([[99]])}, []
    for n in range(count):
        files |= {
            f"m{n}.obj": f"mtllib m{n}.mtl\nusemtl a\n{OBJ_TRIANGLE}v {n} 0 0\nodd{n}\n",
            f"m{n}.mtl": f"newmtl a\nKd 0.{n} 0 0\n",
            f"t{n}.png": image_bytes([[n]]),
        }
        material = {"type": "diffuse", "color": {"file": f"t{n}.png"}}
        objects += [
            {"type": "model", "file": f"m{n}.obj"},
            {"type": "box", "min": [0, 0, 0], "max": [1, 1, 1], "material": material},
        ]
    write(folder, files | {f"{name}.obj": text for name, text in replacements.items()})
    scene = parse({"objects": objects, "environment": {"file": "sky.png"}})
    return scene, as_assets({name: folder / name for name in files})


def test_all_of_a_frames_files_are_parsed_by_one_process_which_then_ends(tmp_path, started):
    scene, assets = many_files(tmp_path, 30)
    world, report = assemble(scene, 1, assets, LruCache(0), cores=1)
    assert (len(report.models), len(world.images)) == (30, 30)
    assert [process.poll() is None for process in started] == [False]


def test_cached_files_start_no_process(tmp_path, started):
    (scene, assets), cache = many_files(tmp_path, 2), LruCache(2**24)
    for _ in range(2):
        assemble(scene, 1, assets, cache, cores=1)
    assert len(started) == 1


def test_the_result_and_its_warnings_do_not_depend_on_the_cores(tmp_path, monkeypatch, started):
    monkeypatch.setattr(parallel, "GROWTH_SECONDS", 0)
    scene, assets = many_files(tmp_path, 10)
    (one, report), (three, other) = (assemble(scene, 1, assets, LruCache(0), n) for n in (1, 3))
    assert len(started) == 4
    assert report == other and report.warnings
    assert list(one.images) == list(three.images)
    assert [s.mesh.key for s in one.instance_sets] == [s.mesh.key for s in three.instance_sets]


def test_of_two_damaged_files_the_first_in_the_scene_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "GROWTH_SECONDS", 0)
    slow_to_fail = "# a comment\n" * 500_000
    scene, assets = many_files(tmp_path, 3, m0=slow_to_fail, m1="")
    with pytest.raises(AssetError, match=r"^m0\.obj: "):
        assemble(scene, 1, assets, LruCache(0), cores=3)
