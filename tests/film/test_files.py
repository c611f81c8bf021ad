"""The film's own file, the linear formats, videos, and how files are named and written."""

import io
import json
import re
import struct
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from rayfarm_core.errors import InputError
from rayfarm_core.film import (
    Film,
    FilmInfo,
    Output,
    Rect,
    encode_image,
    read_aovs,
    write_image,
    write_video,
)
from rayfarm_core.film.buffers import File
from rayfarm_core.film.stored import file_buffers, finalize
from support.films import film_of, flat, read_image, rgb, srgb_of

IMAGE_FORMATS = ["png", "jpg", "webp", "tiff", "exr", "npz"]
PASSES = ("depth", "distance", "normal", "albedo", "object_id", "class_id", "sample_count")
PLAIN_PIXEL = np.dtype([("count", "<u4"), ("radiance", "<f8", 3)])


def film_with_every_pass(**info):
    rng, size = np.random.default_rng(0), (150, 230)
    fields = {
        "count": rng.integers(1, 100, size, np.uint32),
        "albedo": rng.random((*size, 3), np.float32),
        "normal": rng.standard_normal((*size, 3), np.float32),
        "depth": rng.random(size, np.float32),
        "distance": rng.random(size, np.float32),
        "object_id": rng.integers(0, 2**24, size, np.int32),
        "class_id": rng.integers(0, 5, size, np.int32),
    }
    color, alpha = rng.random((*size, 3)) * 50, rng.random(size)
    return film_of(color, alpha, fields=fields, passes=PASSES, **info)


def version_1_film(version=1):
    """Spelt out, so that no change to the writer can hide that stored films no longer open."""
    pixels = [["count", {"type": "<u4", "shape": []}], ["radiance", {"type": "<f8", "shape": [3]}]]
    description = {
        "version": version,
        "planes": [["pixels", {"fields": pixels}], ["splats", {"type": "<i8", "shape": [3]}]],
        "frame_size": [8, 6],
        "region": [3, 2, 1, 1],
        "samples": 2,
        "paths": 96,
        "passes": [],
        "exposure": "auto",
        "tone_mapping": "agx",
        "splat_unit": 0.5,
        "renderer": "0.0.1+long-gone",
        "metadata": {"objects": {"1": "cup"}},
    }
    text = json.dumps(description).encode()
    planes = struct.pack("<I3d3q", 2, 1.0, 2.0, 3.0, 2, 0, 4)
    return b"rayfarm film\r\n\x1a\n" + planes + text + struct.pack("<Q", len(text))


def test_a_version_1_film_of_any_renderer_opens_from_bytes_and_from_disk(tmp_path):
    (tmp_path / "film").write_bytes(version_1_film())
    for film in (Film.open(version_1_film()), Film.open(tmp_path / "film")):
        with film:
            assert read_aovs(film)["color"].tolist() == [[[1.0, 1.0, 2.5]]]
            assert (film.info.region, film.info.tone_mapping) == ((3, 2, 1, 1), "agx")


def test_a_film_that_is_cut_short_or_from_the_future_is_refused():
    content = version_1_film()
    for length in range(len(content)):
        with pytest.raises(InputError, match="cut short or damaged"):
            Film.open(content[:length])
    with pytest.raises(InputError, match="cut short or damaged"):
        Film.open(content[:20] + content[21:])
    with pytest.raises(InputError, match="upgrade"):
        Film.open(version_1_film(version=3))


def test_exr_holds_exact_premultiplied_radiance_and_every_pass(tmp_path):
    film = film_with_every_pass(exposure=3.0, metadata={"objects": {"1": "Tässchen"}})
    write_image(film, Output("exr"), tmp_path / "a.exr")
    channels, spec = read_image(tmp_path / "a.exr")
    pixels, arrays = film.buffers["pixels"].array, read_aovs(film)
    assert (rgb(channels) == (pixels["radiance"] / pixels["count"][..., None]).astype("f4")).all()
    assert (channels["A"] == arrays["alpha"]).all()
    assert (channels["Z"] == pixels["depth"]).all()
    assert (channels["normal.Y"] == arrays["normal"][..., 1]).all()
    assert (channels["albedo.B"] == arrays["albedo"][..., 2]).all()
    for name in ("distance", "object_id", "class_id", "sample_count"):
        assert (channels[name] == arrays[name]).all()
    assert channels["object_id"].dtype == channels["class_id"].dtype == np.uint32
    assert json.loads(spec["rayfarm"]) == {"samples": 1, "objects": {"1": "Tässchen"}}


def test_only_the_passes_asked_for_are_written(tmp_path):
    film = film_of(flat(1), fields={"albedo": flat(1), "normal": flat(1)}, passes=("normal",))
    write_image(film, Output("exr"), tmp_path / "a.exr")
    assert set(read_image(tmp_path / "a.exr")[0]) == {*"RGB", "normal.X", "normal.Y", "normal.Z"}


def test_a_crop_keeps_its_place_in_an_exr(tmp_path):
    film = film_of(flat(1), frame_size=(40, 30), region=Rect(7, 9, 4, 3))
    write_image(film, Output("exr"), tmp_path / "a.exr")
    spec = read_image(tmp_path / "a.exr")[1]
    assert (spec.x, spec.y, spec.width, spec.height) == (7, 9, 4, 3)
    assert (spec.full_x, spec.full_y, spec.full_width, spec.full_height) == (0, 0, 40, 30)


def test_half_exr_has_no_infinity_and_keeps_depth_whole(tmp_path):
    depth = np.full((3, 4), 70000.25, np.float32)
    film = film_of(flat([1e6, 0.5, 0]), fields={"depth": depth}, passes=("depth",))
    write_image(film, Output("exr", bit_depth=16), tmp_path / "a.exr")
    channels, _ = read_image(tmp_path / "a.exr")
    assert rgb(channels)[0, 0].tolist() == [65504, 0.5, 0]
    assert (channels["Z"] == depth).all()


def test_npz_holds_the_aovs_and_the_metadata():
    film = film_with_every_pass(metadata={"classes": {"1": "cup"}})
    archive = np.load(io.BytesIO(encode_image(film, Output("npz"))))
    assert archive.files == ["color", "alpha", *PASSES, "metadata"]
    for name, array in read_aovs(film).items():
        np.testing.assert_array_equal(archive[name], array, strict=True)
    assert json.loads(str(archive["metadata"]))["classes"] == {"1": "cup"}


@pytest.mark.parametrize("format", IMAGE_FORMATS)
def test_equal_pixels_give_equal_files_with_no_date_in_them(tmp_path, format):
    write_image(film_with_every_pass(), Output(format), tmp_path / "image")
    content = (tmp_path / "image").read_bytes()
    assert content == encode_image(film_with_every_pass(), Output(format))
    assert not re.search(rb"\d\d:\d\d:\d\d|tIME", content)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"format": "gif"}, "format must be one of png, jpg"),
        ({"format": "jpg", "bit_depth": 16}, "bit_depth for jpg must be one of 8"),
        ({"tone_mapping": "filmic"}, "srgb, agx, pbr_neutral"),
        ({"exposure": float("nan")}, "exposure must be"),
        ({"exposure": "bright"}, "exposure must be"),
        ({"format": "exr", "exposure": 1}, "exposure does not apply to exr"),
        ({"format": "npz", "aov": "depth"}, "pass does not apply to npz"),
        ({"aov": "depth", "tone_mapping": "agx"}, "tone_mapping does not apply"),
        ({"aov": "depth"}, "add it to render.passes"),
        ({"aov": "shadow"}, "pass must be one of"),
        ({"denoised": True}, "not denoised"),
        ({"max_size": 0}, "max_size must be"),
        ({"max_size": 9, "bit_depth": 16}, "16-bit"),
        ({"format": "webp"}, "16,383 pixels a side, and the image is 16384 x 1"),
        ({"format": "mp4"}, "whole animation"),
    ],
)
def test_an_impossible_choice_is_refused_by_name(tmp_path, choices, message):
    with pytest.raises(InputError, match=message):
        write_image(film_of(flat(0, 16384, 1)), Output(**choices), tmp_path / "image")
    assert not list(tmp_path.iterdir())


def test_the_extension_picks_the_format_however_it_is_spelt():
    names = ["a.PNG", "b.c.Jpeg", "my poster.tif", "d.exr"]
    assert [Output.for_path(name).format for name in names] == ["png", "jpg", "tiff", "exr"]
    with pytest.raises(InputError, match=r"\.png, \.jpg"):
        Output.for_path("picture")


def test_a_write_that_fails_anywhere_raises_and_leaves_the_old_file(tmp_path):
    """A limit on the size of files fails writes as a full disk does."""
    code = """if 1:
        import pathlib, resource, sys
        import numpy as np
        from rayfarm_core.film import Output, encode_image, write_image
        from support.films import film_of
        film = film_of(np.random.default_rng(0).random((200, 200, 3)))
        path = pathlib.Path(sys.argv[1], "image")
        path.write_bytes(b"old")
        sizes = {name: len(encode_image(film, Output(name))) for name in sys.argv[2:]}
        for name, size in sizes.items():
            for max_bytes in (0, 30, size // 2, size - 200, size - 1):
                resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, -1))
                try:
                    write_image(film, Output(name), path)
                except OSError as error:
                    print(name, max_bytes, error.strerror)
                assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old", name
    """
    command = [sys.executable, "-Bc", f"import sys; sys.path = {sys.path}\n{code}", tmp_path]
    run = subprocess.run([*command, *IMAGE_FORMATS], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("File too large") == 5 * len(IMAGE_FORMATS), run.stdout


def test_a_posters_far_corner_lies_past_four_gigabytes_and_reads_back(tmp_path):
    region, corner = Rect(0, 0, 16384, 11585), Rect(16383, 11584, 1, 1)
    file, dtypes = File(tmp_path / "film", writable=True), {"pixels": PLAIN_PIXEL}
    file_buffers(file, region, dtypes)["pixels"].write(corner, np.array([[(2, 3.0)]], PLAIN_PIXEL))
    finalize(file, FilmInfo(region[2:], region, 2), dtypes)
    assert file.size > 2**32
    with Film.open(tmp_path / "film") as film:
        assert film.read(corner)["color"].tolist() == [[[1.5] * 3]]
    (tmp_path / "film").unlink()


@pytest.mark.parametrize("format", ["png", "tiff", "exr", "npz"])
def test_encoding_holds_only_strips_of_the_film(tmp_path, format):
    region = Rect(0, 0, 512, 4096)
    file = File(tmp_path / "film", writable=True)
    finalize(file, FilmInfo(region[2:], region, 1), {"pixels": PLAIN_PIXEL})
    tracemalloc.start()
    write_image(Film.open(tmp_path / "film"), Output(format), tmp_path / "image")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < file.size / 8


def decode_video(path):
    with pytest.importorskip("av").open(str(path)) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        return np.array(frames, int), video.streams.video[0].average_rate


def test_a_video_of_odd_size_has_every_frame_in_its_color(tmp_path):
    pytest.importorskip("av")
    colors = np.array([[0.8, 0.1, 0.1], [0.1, 0.6, 0.1], [0.1, 0.1, 0.9], [1, 1, 1], [0, 0, 0]])
    for name in ("a.mp4", "b.mp4"):
        films = (film_of(flat(color, 101, 75)) for color in colors)
        write_video(films, Output("mp4"), tmp_path / name, fps=30000 / 1001)
    frames, rate = decode_video(tmp_path / "a.mp4")
    assert frames.shape == (5, 76, 102, 3)
    assert (rate.numerator, rate.denominator) == (30000, 1001)
    assert abs(frames - srgb_of(colors)[:, None, None] * 255).max() < 4
    assert (tmp_path / "a.mp4").read_bytes() == (tmp_path / "b.mp4").read_bytes()


def test_automatic_exposure_does_not_change_during_a_video(tmp_path):
    pytest.importorskip("av")
    films = [film_of(flat(grey, 16, 16), exposure="auto") for grey in (4, 8)]
    write_video(films, Output("mp4"), tmp_path / "a.mp4", fps=24)
    shown = decode_video(tmp_path / "a.mp4")[0][:, 0, 0, 0]
    assert abs(shown - srgb_of(np.array([0.18, 0.36])) * 255).max() < 3


def test_a_video_that_fails_part_way_leaves_no_file(tmp_path):
    pytest.importorskip("av")
    with pytest.raises(InputError, match="one size"):
        write_video([film_of(flat(1)), film_of(flat(1, 8))], Output("mp4"), tmp_path / "a.mp4", 24)
    assert not list(tmp_path.iterdir())
