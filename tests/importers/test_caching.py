import pytest

from rayfarm_core.cache import LruCache
from rayfarm_core.importers import load_model
from support.model_files import OBJ_TRIANGLE, Gltf, as_assets, image_bytes, load, write

pytestmark = pytest.mark.usefixtures("without_child")


def job(folder, texture="a.png", grey=1):
    files = {
        "a.obj": f"mtllib a.mtl\nusemtl m\n{OBJ_TRIANGLE}",
        "a.mtl": f"newmtl m\nmap_Kd {texture}",
        texture: image_bytes([[grey]]),
    }
    return write(folder, files)


def test_the_same_content_is_read_once_whatever_its_name(tmp_path):
    cache, path = LruCache(2**20), job(tmp_path)
    moved = {f"x/{each.name}".replace("a.obj", "b.obj"): each for each in tmp_path.iterdir()}
    assert load(path, cache) is load_model("x/b.obj", as_assets(moved), cache)


def test_any_changed_file_is_noticed_and_leaves_the_meshes_keys_alone(tmp_path):
    cache = LruCache(2**20)
    jobs = [("a.png", 1), ("a.png", 2), ("b.png", 3), ("b.png", 4)]
    models = [load(job(tmp_path, *each), cache) for each in jobs]
    assert [image.texels[0, 0, 0] for m in models for image in m.images.values()] == [1, 2, 3, 4]
    assert len({model.parts[0].mesh.key for model in models}) == 1
    assert [load(job(tmp_path, *each), cache) for each in jobs] == models


def test_another_buffer_gives_other_mesh_keys(tmp_path):
    gltf, cache = Gltf(), LruCache(2**20)
    gltf.square()
    buffers = gltf.binary, b"\0\0\0\x40" + gltf.binary[4:]
    paths = (write(tmp_path, {"a.gltf": gltf.json("a.bin"), "a.bin": data}) for data in buffers)
    first, second = (load(path, cache).parts[0].mesh for path in paths)
    assert first.key != second.key
    assert (first.positions[0, 0], second.positions[0, 0]) == (0, 2)


def test_deleting_a_texture_forgets_the_model(tmp_path):
    cache = LruCache(2**20)
    model = load(job(tmp_path), cache)
    assert len(model.sources) == 3
    assert cache.bytes > 0
    cache.forget(as_assets({"": tmp_path / "a.png"})[""].sha256)
    assert cache.bytes == 0
