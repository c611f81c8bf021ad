"""A ZIP or a folder in place of a file."""

import json
import stat
import struct
import zipfile
from pathlib import Path

import pytest

from rayfarm_core.importers import archives
from support.cad_files import zip_bytes
from support.importing import without_child
from support.model_files import OBJ_TRIANGLE, image_bytes, load, write

__all__ = ["without_child"]
pytestmark = pytest.mark.usefixtures("without_child")
RED = image_bytes([[[255, 0, 0]]])
OBJ = f"mtllib a.mtl\nusemtl m\n{OBJ_TRIANGLE}"


@pytest.fixture
def check(cli):
    """Packs files as `a.ZIP`, and gives the result of checking the archive."""

    def run(files, name="a.ZIP", status=0):
        Path("a.ZIP").write_bytes(files if isinstance(files, bytes) else zip_bytes(files))
        return cli("check", name, status=status)

    return run


def with_raw_name(files, placeholder, raw):
    """Pack files with a name whose bytes are not flagged as UTF-8."""
    return zip_bytes(files).replace(placeholder, raw)


@pytest.mark.parametrize(
    ("raw", "in_mtl"),
    [
        ("tu\u0308r.png".encode(), "tür.png".encode()),  # macOS: UTF-8, decomposed.
        ("tür.png".encode("cp437"), "tür.png".encode()),  # Windows in the West.
        ("门.png".encode("gbk"), "门.png".encode("gbk")),  # Windows in China.
    ],
)
def test_archives_as_windows_and_macos_make_them(check, raw, in_mtl):
    placeholder = "x" * len(raw)
    files = {
        "Door\\a.obj": OBJ,
        "Door\\a.mtl": b"newmtl m\nmap_Kd " + in_mtl,
        f"Door\\{placeholder}": RED,
        "__MACOSX/Door/._a.obj": b"\0\5\x16\7",
        "Door/._b.obj": b"\0\5\x16\7",
        "Door/info.json": '{"objects": 3}',
    }
    assert '"file"' in check(with_raw_name(files, placeholder.encode(), raw)).out
    assert len(load(Path("a.ZIP").absolute()).images) == 1  # As a worker reads it.


def test_several_models_are_listed_and_one_can_be_picked(check, cli):
    files = {"a.obj": OBJ_TRIANGLE, "low/b.obj": OBJ_TRIANGLE}
    error = check(files, status=1).err
    assert '2 files to render: a.obj, low/b.obj. Pick one, as in "a.ZIP/a.obj"' in error
    assert "b.obj, 1 triangles" in check(files, "a.ZIP/low/B.obj").out
    assert "has no c.obj; it holds a.obj, low/b.obj" in check(files, "a.ZIP/c.obj", 1).err
    write(Path("folder"), files)
    assert 'Pick one, as in "folder/a.obj"' in cli("check", "folder", status=1).err


@pytest.mark.parametrize(
    "main",
    [
        {"z.json": json.dumps({"name": "z", "objects": [{"type": "model", "file": "a.obj"}]})},
        {"z.scn": "mesh -1 a.obj"},
    ],
)
def test_a_file_wins_over_its_parts(check, cli, main):
    files = {"a.obj": OBJ_TRIANGLE} | main
    write(Path("folder"), files)
    for result in check(files), cli("check", "folder"):
        assert result.out.split()[:2] == ["scene", "z"]


def test_an_archive_that_wraps_another(check):
    inner = zip_bytes({"a.obj": OBJ, "a.mtl": "newmtl m\nmap_Kd D:\\work\\red.png"})
    assert '"file"' in check({"source/a.zip": inner, "textures/red.png": RED}).out


def test_a_resource_fork_is_no_second_archive(check):
    inner = zip_bytes({"a.obj": OBJ, "a.mtl": "newmtl m\nmap_Kd red.png"})
    files = {"x/source/a.zip": inner, "x/source/._a.zip": b"\0\5", "x/textures/red.png": RED}
    assert '"file"' in check(files).out


def test_a_scene_with_a_typo_is_not_passed_over_for_its_model(check):
    scene = '{"objects": [{"type": "model", "file": "a.obj"},]}'
    assert (
        "not valid JSON at line 1" in check({"a.obj": OBJ_TRIANGLE, "z.json": scene}, status=1).err
    )


def test_a_scene_in_utf16_is_found(check):
    scene = '<scene version="3.0.0"><shape type="obj"><string name="filename" value="a.obj"/>'
    files = {"a.obj": OBJ_TRIANGLE, "z.XML": f"{scene}</shape></scene>".encode("utf-16")}
    assert check(files).out.split()[:2] == ["scene", "z"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.RAR", "unpack it first"), ("a.max", "export it as glTF"), ("a.SLDPRT", "as STEP")],
)
def test_the_wrong_kind_of_file_gets_advice_alone_or_packed(check, cli, name, advice):
    Path(name).write_bytes(content := b"Rar!\x1a\7\1\0{\xf3")
    assert advice in cli("check", name, status=1).err
    assert advice in check({f"source/{name}": content, "a.png": RED}, status=1).err


@pytest.mark.parametrize("name", ["../b.obj", "a\\..\\..\\b.obj", "/tmp/b.obj", "C:\\b.obj"])
def test_no_entry_is_written_outside(check, name):
    assert "would lie outside" in check({"a.obj": OBJ_TRIANGLE, name: "x"}, status=1).err


def test_nothing_outside_is_read(check, tmp_path):
    secret = write(tmp_path, {"secret.obj": OBJ_TRIANGLE})
    for file in str(secret), "../" * 20 + str(secret):
        scene = json.dumps({"objects": [{"type": "model", "file": file}]})
        assert "no such file" in check({"scene.json": scene}, status=1).err
    link = zipfile.ZipInfo("b.obj")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "is a symbolic link" in check({"a.obj": OBJ_TRIANGLE, link: str(secret)}).err


def test_a_bomb_is_refused_before_anything_is_unpacked(tmp_path):
    data = bytearray(zip_bytes({"a.obj": OBJ_TRIANGLE}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 2**31)  # The unpacked size.
    path = write(tmp_path, {"a.zip": data})
    with pytest.raises(archives.AssetError, match="times its size"):
        archives.unpack(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_what_cannot_be_unpacked_gives_the_cause(check):
    data = zip_bytes({"a.obj": OBJ_TRIANGLE})
    locked = bytearray(data)
    locked[locked.index(b"PK\1\2") + 8] |= 1
    causes = {
        "damaged, truncated": data[:-30],
        "needs a password": bytes(locked),
        "compressed with bzip2": zip_bytes({"a.obj": OBJ_TRIANGLE}, zipfile.ZIP_BZIP2),
        "holds neither a scene": zip_bytes({"readme.txt": "hello"}),
    }
    for cause, content in causes.items():
        error = check(content, status=1).err
        assert error.startswith("error: a.ZIP: ")
        assert cause in error
