"""Compressed films, and what each `render.storage` keeps."""

import hashlib
import json
import struct

import numpy as np
import pytest
import zstandard

from rayfarm_core.errors import InputError
from rayfarm_core.film import Film, FilmInfo, Output, Rect, encode_image, read_aovs
from rayfarm_core.film.buffers import ArrayBuffer
from rayfarm_core.film.storage import kept_part, write_compressed
from support.films import film_of


def stored(film, folder, storage="full"):
    sha256 = write_compressed(kept_part(film, storage), folder / "film")
    assert sha256 == hashlib.sha256((folder / "film").read_bytes()).hexdigest()
    return Film.open(folder / "film")


@pytest.mark.parametrize(("width", "height"), [(1, 1), (3, 6000), (2100, 37)])
def test_any_part_of_any_buffer_comes_back_bit_for_bit(tmp_path, width, height):
    rng = np.random.default_rng(width)
    types = {"pixels": [("count", "<u4"), ("new", "<f8", (2, 3))], "splats": ("<i8", 3)}
    arrays = {
        name: np.ndarray((height, width), kind, rng.bytes(width * height * np.dtype(kind).itemsize))
        for name, kind in types.items()
    }
    info = FilmInfo((width + 5, height), Rect(5, 0, width, height), 3, metadata={"a": "ä"})
    film = stored(Film(info, {name: ArrayBuffer(each) for name, each in arrays.items()}), tmp_path)
    assert film.info == info
    for stride in 1, 1, 1, 2, 7, 40, 1500:
        x, y = rng.integers((width, height)).tolist()
        for rect in film.rect, Rect(x, y, *(rng.integers((width - x, height - y)) + 1).tolist()):
            for name, array in arrays.items():
                wanted, found = (
                    array[rect.slices][::stride, ::stride],
                    film.buffers[name].read(rect, stride),
                )
                assert (found.shape, found.tobytes()) == (wanted.shape, wanted.tobytes())


def compressed_film():
    """Spelt out, so that no change to the writer can hide that stored films no longer open."""
    records = [struct.pack("<I3d", 2, red, 2.0, 3.0) for red in (1.0, 4.0, 8.0)]
    chunks = [
        zstandard.compress(bytes(sum(zip(*part, strict=True), ())))
        for part in (records[:2], records[2:])
    ]
    pixels = [["count", {"type": "<u4", "shape": []}], ["radiance", {"type": "<f8", "shape": [3]}]]
    description = {
        "version": 2,
        "planes": [["pixels", {"fields": pixels}]],
        "frame_size": [3, 1],
        "region": [0, 0, 3, 1],
        "samples": 2,
        "passes": [],
        "chunk_size": [2, 16],
        "chunk_bytes": {"pixels": list(map(len, chunks))},
    }
    text = json.dumps(description).encode()
    return b"rayfarm film\r\n\x1a\n" + b"".join(chunks) + text + struct.pack("<Q", len(text))


def test_a_compressed_film_opens_and_a_damaged_one_is_refused():
    content = compressed_film()
    assert read_aovs(Film.open(content))["color"][0, :, 0].tolist() == [0.5, 2, 4]
    cut = [content[:length] for length in range(len(content))]
    for damaged in *cut, content[:20] + content[21:], content[:16] + bytes(8) + content[24:]:
        with pytest.raises(InputError, match="cut short or damaged"):
            read_aovs(Film.open(damaged))


def noisy_film():
    rng, size = np.random.default_rng(0), (40, 50)
    fields = {
        "albedo": rng.random((*size, 3), np.float32),
        "normal": rng.standard_normal((*size, 3), np.float32),
        "depth": rng.random(size, np.float32),
    }
    color, clean = rng.random((2, *size, 3)) + 0.01
    return film_of(
        color, rng.random(size), denoised=clean, fields=fields, passes=("depth", "albedo")
    )


@pytest.mark.parametrize(
    "output",
    [
        *(Output(format) for format in ("png", "jpg", "exr", "npz")),
        Output("exr", denoised=False),
        Output("tiff", exposure="auto", tone_mapping="agx", bit_depth=16),
        Output("png", aov="depth", max_size=7),
        Output("png", aov="sample_count"),
    ],
)
def test_images_alone_give_the_same_downloads(tmp_path, output):
    film, images = noisy_film(), stored(noisy_film(), tmp_path, "images")
    assert not images.has_sums
    assert "normal" not in images.first_pixel()
    assert encode_image(images, output) == encode_image(film, output)


def test_half_rounds_colors_as_a_half_does_and_keeps_depth_and_range(tmp_path):
    exact, rounded = read_aovs(noisy_film()), read_aovs(stored(noisy_film(), tmp_path, "half"))
    assert (rounded["color"] == exact["color"].astype(np.float16)).all()
    assert (rounded["depth"] == exact["depth"]).all()
    extremes = read_aovs(stored(film_of([[[1e-20, 1e9, 3.4e38]]]), tmp_path, "half"))["color"]
    assert extremes[0, 0] == pytest.approx([1e-20, 1e9, 3e38], rel=2**-11, abs=0)
