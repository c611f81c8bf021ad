"""Exposure, tone mapping and alpha, checked against their formulas in the written files."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from rayfarm_core.film import Output, encode_image, stored, write_image
from rayfarm_core.film.display import auto_exposure
from rayfarm_core.film.tonemap import TONE_MAPPINGS
from support.films import film_of, flat, read_image, rgb, srgb_of

RAMP = np.geomspace(1e-5, 2, 3 * 60 * 50).reshape(50, 60, 3)


def picture(film, **choices):
    return np.asarray(Image.open(io.BytesIO(encode_image(film, Output(**choices))))).astype(int)


@pytest.mark.parametrize("format", ["png", "tiff"])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("stops", [0, -1.5])
def test_srgb_is_the_nearest_level_to_the_standards_curve(tmp_path, format, bits, stops):
    path = tmp_path / f"ramp.{format}"
    write_image(film_of(RAMP), Output(format, stops, bit_depth=bits), path)
    error = rgb(read_image(path)[0]) - srgb_of(RAMP * 2.0**stops) * (2**bits - 1)
    assert abs(error).max() < 0.55


def test_the_scenes_choices_hold_until_a_download_overrides_them():
    film = film_of(RAMP, exposure=2.0, tone_mapping="agx")
    assert (picture(film) == picture(film_of(RAMP * 4), tone_mapping="agx")).all()
    assert (picture(film, exposure=0, tone_mapping="srgb") == picture(film_of(RAMP))).all()


def test_pbr_neutral_gives_back_base_colors_under_white_light():
    base = np.random.default_rng(0).uniform(0.04, 0.76, (20, 20, 3))
    lit = film_of(base + 0.04)  # A dielectric adds 4% of white.
    assert abs(picture(lit, tone_mapping="pbr_neutral") - srgb_of(base) * 255).max() < 0.55


def test_pbr_neutral_compresses_highlights_as_its_specification_says():
    color = np.array([4.0, 1.0, 0.02])
    shifted = color - (0.02 - 6.25 * 0.02**2)
    peak = shifted[0]
    new_peak = 1 - 0.24**2 / (peak + 0.24 - 0.76)
    white = 1 - 1 / (0.15 * (peak - new_peak) + 1)
    expected = shifted * new_peak / peak * (1 - white) + new_peak * white
    shown = TONE_MAPPINGS["pbr_neutral"](flat(color).astype(np.float32))[0, 0]
    np.testing.assert_allclose(shown, srgb_of(expected), atol=1e-5)


def test_agx_keeps_grey_grey_and_takes_bright_colors_toward_white():
    greys = np.geomspace(1e-5, 100, 200)[None, :, None] * np.ones(3)
    shown = picture(film_of(greys), tone_mapping="agx")[0]
    assert np.ptp(shown, axis=1).max() <= 1
    assert (np.diff(shown[:, 1]) >= 0).all()
    assert shown[0, 1] == 0
    assert shown[-1, 1] >= 254
    assert picture(film_of(flat(0.18)), tone_mapping="agx")[0, 0, 1] == pytest.approx(128, abs=1)
    assert picture(film_of(flat([60, 0, 0])), tone_mapping="agx")[0, 0].min() > 200


@pytest.mark.parametrize("tone_mapping", TONE_MAPPINGS)
@pytest.mark.filterwarnings("error")
def test_extreme_radiance_at_extreme_exposure_is_black_or_white(tone_mapping):
    film = film_of([[[3e38] * 3, [0] * 3, [-1] * 3]], alpha=[1e-5, 1, 1])
    shown = picture(film, tone_mapping=tone_mapping, exposure=64)[0, :, :3]
    assert (shown[0] >= 254).all()
    assert (shown[1:] == 0).all()


def test_pictures_do_not_depend_on_the_cpus_vector_instructions():
    code = """if 1:
        import hashlib, numpy as np
        from rayfarm_core.film import Output, encode_image
        from support.films import film_of
        color = np.random.default_rng(0).random((90, 90, 3))
        film = film_of(color * color * 5, exposure="auto")
        for name in ("srgb", "agx", "pbr_neutral"):
            print(hashlib.sha256(encode_image(film, Output("png", None, name, 16))).hexdigest())
    """
    wide = " ".join(np.show_config("dicts")["SIMD Extensions"]["found"])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=environment | extra)
        for extra in ({}, {"NPY_DISABLE_CPU_FEATURES": wide})
    )
    assert first == second


def test_automatic_exposure_brings_the_mean_to_middle_grey_and_lets_a_lamp_clip():
    room = flat(0.01, 100, 100)
    room[50:] = 0.03
    assert auto_exposure(film_of(room)) == pytest.approx(np.log2(0.18 / 0.02))
    room[:10, :10] = 5000
    assert auto_exposure(film_of(room)) == pytest.approx(np.log2(0.18 / 0.02), abs=0.05)


def test_automatic_exposure_is_the_same_in_every_strip(monkeypatch):
    monkeypatch.setattr(stored, "STRIP_PIXELS", 1)
    gain = 2 ** auto_exposure(film_of(RAMP))
    assert abs(picture(film_of(RAMP), exposure="auto") - srgb_of(RAMP * gain) * 255).max() < 0.55


def test_automatic_exposure_ignores_a_transparent_background_and_leaves_black_alone():
    alpha = np.zeros((10, 10))
    alpha[:2] = 1
    assert auto_exposure(film_of(0.09 * alpha[..., None] * np.ones(3), alpha)) == pytest.approx(1)
    assert auto_exposure(film_of(flat(0))) == 0


@pytest.mark.parametrize(("format", "bits"), [("png", 8), ("png", 16), ("tiff", 8), ("tiff", 16)])
def test_alpha_is_straight_so_that_an_edge_keeps_its_color(tmp_path, format, bits):
    alpha = np.array([[1, 0.5, 0.1, 0]])
    film = film_of(alpha[..., None] * [1, 0.5, 0.2], alpha)
    write_image(film, Output(format, bit_depth=bits), tmp_path / f"edge.{format}")
    channels, _ = read_image(tmp_path / f"edge.{format}")
    top = 2**bits - 1
    assert abs(rgb(channels)[0, :3] - srgb_of(np.array([1, 0.5, 0.2])) * top).max() < 0.55
    assert abs(channels["A"] - alpha * top).max() < 0.55


@pytest.mark.parametrize("format", ["png", "tiff", "webp"])
def test_another_reader_sees_no_fringe_on_white_over_white(format):
    alpha = np.broadcast_to(np.linspace(0, 1, 32), (16, 32))
    content = encode_image(film_of(alpha[..., None] * np.ones(3), alpha), Output(format))
    white = Image.new("RGBA", (32, 16), "white")
    assert np.asarray(Image.alpha_composite(white, Image.open(io.BytesIO(content)))).min() >= 250


@pytest.mark.parametrize("tone_mapping", TONE_MAPPINGS)
def test_jpeg_puts_what_is_transparent_on_exact_white(tone_mapping):
    alpha = np.zeros((32, 48))
    alpha[:, :16], alpha[:, 16:32] = 1, 0.5
    shown = picture(film_of(flat(0, 48, 32), alpha), format="jpg", tone_mapping=tone_mapping)
    assert (shown[:, 32:] == 255).all()
    assert abs(shown[:, 16:32] - 127.5).max() < 2
    assert shown[:, :16].max() < 2


@pytest.mark.parametrize("format", ["png", "jpg", "webp", "tiff"])
def test_a_scaled_picture_fits_and_keeps_its_shape_and_colors(format):
    color = flat([0.5, 0.1, 0.02], 600, 300)
    color[:, 300:] = [0.02, 0.1, 0.5]
    shown = picture(film_of(color), format=format, max_size=50)
    assert shown.shape == (25, 50, 3)
    assert abs(shown[5, [2, 47]] - srgb_of(color[0, [0, -1]]) * 255).max() < 4
    assert picture(film_of(color), format=format, max_size=1000).shape == (300, 600, 3)
    assert picture(film_of(color[:1]), format=format, max_size=10).shape == (1, 10, 3)


def test_the_denoised_image_is_the_default_and_the_noisy_one_is_kept():
    film = film_of(flat(0), denoised=flat(1))
    assert (picture(film) == 255).all()
    assert (picture(film, denoised=False) == 0).all()


def test_the_heat_map_lightens_with_the_sample_count():
    counts = np.arange(0, 65, 8, dtype=np.uint32)[None]
    film = film_of(flat(0, 9, 1), fields={"count": counts}, samples=64)
    assert (np.diff(picture(film, aov="sample_count")[0] @ [0.2126, 0.7152, 0.0722]) > 0).all()


def test_passes_have_pictures_in_which_a_miss_is_black():
    fields = {
        "depth": np.array([[0, 2, 3, 1e4]], np.float32),
        "object_id": np.array([[0, 1, 2, 1]], np.int32),
        "albedo": np.array([[[0] * 3] + [[0.5] * 3] * 3], np.float32),
        "normal": np.array([[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, -1]]], np.float32),
    }
    film = film_of(flat(1, 4, 1), alpha=0.5, fields=fields)
    shown = {name: picture(film, aov=name)[0] for name in fields}
    assert all(row[0].tolist() == [0, 0, 0] for row in shown.values())
    assert 255 == shown["depth"][1, 0] > shown["depth"][2, 0] > shown["depth"][3, 0] > 0
    assert (shown["object_id"][1] == shown["object_id"][3]).all()
    assert abs(shown["object_id"][1] - shown["object_id"][2]).max() > 60
    assert shown["normal"][1:].tolist() == [[255, 128, 128], [128, 255, 128], [128, 128, 0]]
    assert shown["albedo"][1].tolist() == [188] * 3
