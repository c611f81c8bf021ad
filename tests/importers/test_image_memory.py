"""An image is decoded into its final array, and one past the limit is not decoded at all."""

import tracemalloc

import numpy as np
import OpenImageIO as oiio
import pytest

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import decoded_size, images
from support.model_files import Gltf, image_bytes, load


def write_image(path, height, width, kind, tiles=0):
    """Write an image in which each row and each column differs. Return its pixels."""
    y, x = np.indices((height, width)) % 251
    pixels = np.dstack([x, y, (x + y) // 2]).astype(np.uint8)
    buffer = oiio.ImageBuf(pixels)
    buffer.set_write_tiles(tiles, tiles)
    assert buffer.write(str(path), kind)
    return pixels


def peak_of(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "kind", "tiles", "tolerance"),
    [
        ("a.png", "uint8", 0, 0),
        ("a.png", "uint16", 0, 0),
        ("a.jpg", "uint8", 0, 0.02),
        ("a.hdr", "float", 0, 0.005),
        ("a.exr", "half", 0, 0.001),
        ("a.exr", "half", 64, 0.001),
        ("a.tif", "uint8", 48, 0),
    ],
)
def test_an_image_of_many_strips_is_whole_and_is_held_once(tmp_path, name, kind, tiles, tolerance):
    pixels = write_image(tmp_path / name, 2100, 520, kind, tiles)
    images.decode_file(tmp_path / name)  # Imports its decoder.
    texels, peak = peak_of(lambda: images.decode_file(tmp_path / name))
    decoded = texels / images.max_value(texels)
    assert abs(decoded[..., :3] - pixels / 255).mean() <= tolerance + 1e-9
    assert (decoded[..., 3] == 1).all()
    assert peak < 1.3 * texels.nbytes


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, name):
    write_image(tmp_path / name, 1000, 1000, "uint8")
    images.decode_file(tmp_path / name)

    def decode():
        with decoded_size.limited_to(3_999_999), pytest.raises(AssetError, match="decodes to more"):
            images.decode_file(tmp_path / name)

    assert peak_of(decode)[1] < 400_000


def test_a_models_textures_count_together_and_the_one_too_many_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYFARM_IMPORT_MEMORY_GB", "1")
    gltf = Gltf()
    large = image_bytes([[0]], "bmp")
    large = large[:18] + (2 * (11_580).to_bytes(4, "little")) + large[26:]  # Just under 0.5 GiB.
    for data in image_bytes(np.zeros((500, 500))), large:
        gltf.square({"pbrMetallicRoughness": {"baseColorTexture": {"index": gltf.texture(data)}}})
    with pytest.raises(AssetError, match=r"images\[1\]: decodes to more than the limit of 0\.5"):
        load(gltf.save(tmp_path))
