import pytest

from rayfarm_core.cache import LruCache
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import find_files, load_model
from support.model_files import OBJ_TRIANGLE, Gltf, as_assets, image_bytes, write

pytestmark = pytest.mark.usefixtures("without_child")
PNG = image_bytes([[42]])


def textured(reference):
    return {
        "models/a.obj": f"mtllib .\\A.MTL\r\nusemtl m\n{OBJ_TRIANGLE}",
        "models/a.mtl": f"newmtl m\nmap_Kd {reference}\n",
    }


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("old oak.png", "models/old oak.png"),
        ("old%20oak.png", "models/old oak.png"),
        ("100%25.png", "models/100%25.png"),
        ("Maps\\OAK.PNG", "models/maps/oak.png"),
        ("../maps/oak.png", "maps/oak.png"),
        ("/oak.png", "models/oak.png"),
        ("C:\\Users\\art\\oak.png", "models/oak.png"),
        ("/home/art/maps/oak.png", "models/maps/oak.png"),
        ("oak.png", "models/Textures/oak.png"),
        ("cafe\u0301.png", "models/caf\u00e9.png"),
    ],
)
def test_the_worker_finds_what_the_client_found(tmp_path, reference, name):
    write(tmp_path, textured(reference) | {name: PNG})
    files, missing = find_files("models/a.obj", tmp_path)
    assert (list(files), missing) == (["models/a.obj", "models/a.mtl", name], [])
    [image] = load_model("models/a.obj", as_assets(files), LruCache(0)).images.values()
    assert image.texels[0, 0, 0] == 42


def test_neither_side_follows_an_absolute_path(tmp_path):
    write(tmp_path, textured(tmp_path / "private/photo.png") | {"private/photo.png": PNG})
    files, [missing] = find_files(tmp_path / "models/a.obj")
    assert list(files) == ["a.obj", "a.mtl"]
    assert "photo.png" in missing
    with pytest.raises(AssetError, match="is missing"):
        load_model("a.obj", as_assets(files), LruCache(0))


def test_the_worker_opens_only_assets_even_beside_them(tmp_path):
    path = write(tmp_path, textured("oak.png") | {"models/oak.png": PNG})
    assets = as_assets({"a.obj": path, "a.mtl": path.with_suffix(".mtl")})
    with pytest.raises(AssetError, match=r"oak\.png.* is missing"):
        load_model("a.obj", assets, LruCache(0))


@pytest.mark.parametrize(
    "secret", ["../notes.txt", "link.bin", "link.mtl", "link.off", "../wallet.bin"]
)
def test_a_model_cannot_pull_in_a_file_of_another_kind(tmp_path, secret):
    gltf = Gltf()
    gltf.square()
    gltf.add("images", uri=secret)
    models = {
        "in/a.gltf": gltf.json(secret),
        "in/a.obj": f"mtllib {secret}",
        "in/a.scn": f"mesh 0 {secret}",
    }
    write(tmp_path, models | {"notes.txt": "x" * len(gltf.binary), "wallet.bin": "x" * 999})
    for suffix in ("bin", "mtl", "off"):
        (tmp_path / f"in/link.{suffix}").symlink_to(tmp_path / "notes.txt")
    for name in models:
        files, missing = find_files(name, tmp_path)
        assert list(files) == [name]
        assert "is not a valid" in missing[0]


def test_includes_are_followed_once_and_relative_to_their_own_file(tmp_path):
    files = {
        "a.scn": "include sub/b.scn",
        "sub/b.scn": "mesh -1 c.off include ../a.scn",
        "sub/c.off": "OFF",
    }
    assert list(find_files(write(tmp_path, files)).files) == list(files)


def test_a_damaged_model_is_still_uploaded_and_an_absent_one_is_named(tmp_path):
    path = write(tmp_path, {"a.glb": b"glTF\2"})
    assert find_files(path) == ({"a.glb": path}, [])
    with pytest.raises(AssetError, match=r"b\.glb: there is no such file"):
        find_files("b.glb", tmp_path)
