import io
import struct
import zlib

import numpy as np
import OpenEXR
import OpenImageIO
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from rayfarm_core.cache import LruCache
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import load_image
from support.model_files import as_assets, image_bytes, ktx2_bytes, write

pytestmark = pytest.mark.usefixtures("without_child")
RGBA = np.uint8([[[200, 100, 50, 64], [1, 2, 3, 255]], [[9, 8, 7, 1], [255, 0, 255, 128]]])
NOISE = np.random.default_rng(1).integers(0, 256, (64, 64, 3), np.uint8)


def texels_of(folder, data):
    return load_image(
        "a.img", as_assets({"a.img": write(folder, {"0f3a": data})}), LruCache(0)
    ).texels


def written(folder, name, texels, stored, tile=0):
    spec = OpenImageIO.ImageSpec(texels.shape[1], texels.shape[0], texels.shape[2], stored)
    spec.tile_width = spec.tile_height = tile
    output = OpenImageIO.ImageOutput.create(name)
    assert output.open(str(folder / name), spec) and output.write_image(texels) and output.close()
    return (folder / name).read_bytes()


@pytest.mark.parametrize("kind", ["png", "webp", "tga", "tiff"])
def test_eight_bits_stay_exact_with_straight_alpha_and_the_top_row_first(tmp_path, kind):
    texels = texels_of(tmp_path, image_bytes(RGBA, kind, lossless=True))
    assert texels.dtype == np.uint8
    assert_array_equal(texels, RGBA)


@pytest.mark.parametrize("kind", ["png", "bmp", "gif", "jpeg", "tga", "tiff"])
def test_grey_fills_rgb_and_is_opaque(tmp_path, kind):
    assert_array_equal(texels_of(tmp_path, image_bytes([[128]], kind)), [[[128, 128, 128, 255]]])


def test_grey_with_alpha_and_a_palette_with_a_transparent_entry(tmp_path):
    assert_array_equal(texels_of(tmp_path, image_bytes([[[90, 30]]])), [[[90, 90, 90, 30]]])
    image, stream = Image.fromarray(np.uint8([[0, 1]])).convert("P"), io.BytesIO()
    image.putpalette([10, 20, 30, 40, 50, 60])
    image.save(stream, "png", transparency=1)
    assert_array_equal(
        texels_of(tmp_path, stream.getvalue()), [[[10, 20, 30, 255], [40, 50, 60, 0]]]
    )


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_stay_sixteen(tmp_path, name):
    texels = texels_of(tmp_path, written(tmp_path, name, np.uint16([[[1, 300, 65534]]]), "uint16"))
    assert (texels.dtype, texels.tolist()) == (np.uint16, [[[1, 300, 65534, 65535]]])


def test_a_tiled_half_exr_comes_out_finite_and_straight(tmp_path):
    stored = np.float16([[[np.inf, np.nan, -1, 1], [1, 2, 3, 0.5]]])
    texels = texels_of(tmp_path, written(tmp_path, "a.exr", stored, "half", tile=16))
    assert (texels.dtype, texels.tolist()) == (np.float32, [[[65504, 0, 0, 1], [2, 4, 6, 0.5]]])


def test_radiance_hdr_holds_a_sun(tmp_path):
    data = written(tmp_path, "a.hdr", np.float32([[[1e6, 5e5, 5e5]]]), "float")
    assert_allclose(texels_of(tmp_path, data), [[[1e6, 5e5, 5e5, 1]]], rtol=0.01)


def test_ktx2(tmp_path):
    pytest.importorskip("opengl_basisu")
    assert_array_equal(
        texels_of(tmp_path, ktx2_bytes([1, 2, 3, 4])), np.full((4, 4, 4), [1, 2, 3, 4])
    )


@pytest.mark.parametrize("name", ["png", "jpg", "webp", "tga", "bmp", "tif", "gif", "exr", "hdr"])
def test_half_a_file_is_refused(tmp_path, name):
    data = written(tmp_path, f"a.{name}", NOISE, "uint8")
    with pytest.raises(AssetError, match=r"^a\.img: is a truncated or damaged"):
        texels_of(tmp_path, data[: len(data) // 2])


def test_a_small_file_that_claims_a_huge_image_is_refused(tmp_path):
    data = image_bytes([[0]])
    header = b"IHDR" + struct.pack(">2I", 30000, 30000) + data[24:29]
    with pytest.raises(AssetError, match="30000 x 30000 pixels"):
        texels_of(tmp_path, data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_what_is_no_image_is_refused(tmp_path):
    with pytest.raises(AssetError, match="is not a PNG"):
        texels_of(tmp_path, "<html></html>")


@pytest.mark.parametrize("y", "-+")
@pytest.mark.parametrize("x", "+-")
@pytest.mark.parametrize("by_columns", [False, True])
def test_radiance_scanlines_may_run_in_any_direction(tmp_path, y, x, by_columns):
    picture = np.arange(128, 134).reshape(2, 3)
    stored = picture[:: 1 if y == "-" else -1, :: 1 if x == "+" else -1]
    axes = [f"{y}Y 2", f"{x}X 3"]
    header = f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n{' '.join(axes[:: -1 if by_columns else 1])}\n"
    body = b"".join(bytes([red, 0, 0, 136]) for red in (stored.T if by_columns else stored).flat)
    assert_array_equal(texels_of(tmp_path, header.encode() + body)[..., 0], picture)


def test_a_tiff_or_tga_stored_from_the_bottom_is_upright(tmp_path):
    for data in (
        image_bytes(RGBA[::-1], "tiff", tiffinfo={274: 4}),
        image_bytes(RGBA, "tga", orientation=-1),
        image_bytes(RGBA, "tga", orientation=1),
    ):
        assert_array_equal(texels_of(tmp_path, data), RGBA)


def exr(folder, *parts):
    """Each part is {channel: value}, and may have a "name"."""
    made = [
        OpenEXR.Part(
            {},
            {key: np.full((1, 1), value, "f4") for key, value in part.items() if key != "name"},
            part.get("name", ""),
        )
        for part in parts
    ]
    OpenEXR.File(made).write(str(folder / "a.exr"))
    return (folder / "a.exr").read_bytes()


def layer(name, values=(9, 9, 9)):
    return {f"{name}.{channel}".lstrip("."): v for channel, v in zip("RGB", values, strict=True)}


@pytest.mark.parametrize(
    "parts",
    [
        [layer("AO") | layer("", (1, 2, 3)) | {"Z": 9}],
        [layer("View.AO") | layer("View.Combined", (1, 2, 3)) | {"View.Combined.A": 1}],
        [{"Depth.Z": 9, "Normal.X": 9, "Normal.Y": 9, "Normal.Z": 9} | layer("sky", (1, 2, 3))],
        [{"A": 1} | layer("sky", (1, 2, 3))],
        [{"name": "albedo"} | layer(""), {"name": "beauty"} | layer("", (1, 2, 3))],
        [{"name": "depth", "Z": 9}, {"name": "sky"} | layer("", (1, 2, 3))],
    ],
)
def test_a_layered_exr_gives_its_color(tmp_path, parts):
    assert texels_of(tmp_path, exr(tmp_path, *parts)).tolist() == [[[1, 2, 3, 1]]]


def test_an_exrs_depth_is_not_taken_for_alpha(tmp_path):
    assert texels_of(tmp_path, exr(tmp_path, {"Y": 2, "Z": 0.5})).tolist() == [[[2, 2, 2, 1]]]


def test_an_exr_whose_color_layer_is_ambiguous_lists_its_layers(tmp_path):
    with pytest.raises(AssetError, match="layers 'day', 'night'"):
        texels_of(tmp_path, exr(tmp_path, layer("day") | layer("night")))
