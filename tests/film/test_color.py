"""White balance and colour spaces at download."""

import numpy as np
import OpenEXR
import pytest
from numpy.testing import assert_allclose

from rayfarm_core.assembly.black_body import black_body_color
from rayfarm_core.errors import InputError
from rayfarm_core.film import Output, color_spaces, write_image
from rayfarm_core.film.grading import parse_lights
from support.films import film_of, flat, read_image, rgb
from support.pictures import from_srgb

needs_ocio = pytest.mark.skipif(not color_spaces.ocio_is_installed(), reason="needs rayfarm[ocio]")
PRIMARIES = np.eye(3)[None]
D65, ACES_WHITE = (0.3127, 0.329), (0.32168, 0.33767)


def saved(tmp_path, film, format, **choices):
    write_image(film, Output(format, **choices), tmp_path / f"a.{format}")
    return rgb(read_image(tmp_path / f"a.{format}")[0])


@pytest.mark.parametrize(
    ("white", "light"),
    [
        *((kelvin, black_body_color(kelvin)) for kelvin in (1000, 3200, 12000)),
        ("2700k", black_body_color(2700)),
        ("#FFC080", from_srgb(np.array([255, 192, 128]) / 255)),
    ],
)
def test_white_balance_makes_its_light_neutral_at_the_same_luminance(tmp_path, white, light):
    color = np.divide(light, np.dot(light, [0.2126, 0.7152, 0.0722])) * 0.2
    film = film_of(flat(color))
    assert_allclose(saved(tmp_path, film, "exr", white_balance=white), 0.2, rtol=1e-3)
    assert (saved(tmp_path, film, "png", white_balance=white) == 124).all()


@needs_ocio
@pytest.mark.parametrize(
    ("name", "interop_id", "chromaticities", "red"),
    [
        (None, "lin_rec709_scene", (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *D65), (1, 0, 0)),
        (
            "acescg",
            "lin_ap1_scene",
            (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *ACES_WHITE),
            (0.6131, 0.0702, 0.0206),
        ),
        (
            "ACES2065-1",
            "lin_ap0_scene",
            (0.7347, 0.2653, 0, 1, 0.0001, -0.077, *ACES_WHITE),
            (0.4396, 0.0898, 0.0175),
        ),
        (
            "lin_rec2020",
            "lin_rec2020_scene",
            (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *D65),
            (0.6274, 0.0691, 0.0164),
        ),
    ],
)
def test_an_exr_is_converted_and_tagged_as_the_standards_say(
    tmp_path, name, interop_id, chromaticities, red
):
    converted = saved(tmp_path, film_of(PRIMARIES), "exr", color_space=name)[0]
    assert_allclose(converted[0], red, atol=1e-4)
    assert_allclose(converted.sum(axis=0), 1, atol=1e-5)
    header = OpenEXR.File(str(tmp_path / "a.exr")).header()
    assert header["colorInteropID"] == interop_id
    assert_allclose(header["chromaticities"], chromaticities, atol=2e-5)


@needs_ocio
def test_aces_shows_middle_grey_at_a_tenth_of_white_and_clips_nothing(tmp_path):
    film = film_of(np.array([[0, 0.18, 1, 4, 16]])[..., None].repeat(3, axis=-1))
    shown = from_srgb(saved(tmp_path, film, "png", tone_mapping="aces", bit_depth=16) / 65535)
    assert_allclose(shown[0, :2], [[0] * 3, [0.1] * 3], atol=1e-3)
    assert (np.diff(shown[0], axis=0) > 0.05).all()


def test_a_gain_is_a_product_of_numbers_colors_and_temperatures():
    gains = parse_lights(" key light : 2 , a:b:0.5*1/0/4 * #ff0000, warm:3200K,")
    assert {name: tuple(gain) for name, gain in gains.items()} == {
        "key light": (2, 2, 2),
        "a:b": (0.5, 0, 0),
        "warm": black_body_color(3200),
    }


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        *(({"white_balance": each}, "kelvin from") for each in (0, "nan", "warm", "", 1e9)),
        ({"white_balance": "#000000"}, "too far from grey"),
        *(({"lights": f"a:{each}"}, "needs a gain") for each in ("", -1, "nan", "1/2", "1e6*2")),
        ({"lights": "key"}, "such as key:2"),
        ({"lights": "a:1,a:2"}, "twice"),
        ({"lights": "key:2"}, 'add "light_groups" to render.passes'),
        ({"aov": "sample_count", "white_balance": 3200}, "does not apply"),
        ({"color_space": "ACEScg"}, "use exr or npz"),
        *(
            pytest.param({"format": "exr", "color_space": each}, "one of ACES", marks=needs_ocio)
            for each in ("ACEScct", "nonsense", "acescg\0")
        ),
    ],
)
def test_a_wrong_choice_is_refused(tmp_path, choices, message):
    with pytest.raises(InputError, match=message):
        write_image(film_of(flat(1)), Output(**choices), tmp_path / "a")


@pytest.mark.parametrize("output", [Output(tone_mapping="aces"), Output("exr", color_space="aces")])
def test_a_missing_opencolorio_is_refused_with_the_install_command(tmp_path, monkeypatch, output):
    monkeypatch.setattr(color_spaces, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'rayfarm\[ocio\]'"):
        write_image(film_of(flat(1)), output, tmp_path / "a")
