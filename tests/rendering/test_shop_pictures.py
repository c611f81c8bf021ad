"""What a shop needs: a white border, one shadow, one scale, and turntables with alpha."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence

from rayfarm_core.plan import denoiser_is_installed
from support.films import srgb_of
from support.pictures import WHITE_SKY, card, sun, unlit

CLEAR = {"transparent_background": True}
STUDIO = {"preset": "studio"}
BALL = {"type": "sphere", "center": [0, 1, 0]}
PLANK = {"type": "box", "min": [3, 0, 0], "max": [7, 1, 0.5]}
needs_denoiser = pytest.mark.skipif(not denoiser_is_installed(), reason="needs rayfarm[denoise]")


@pytest.fixture
def picture(tmp_path):
    def picture(rendering, format="png", **options):
        return np.asarray(Image.open(rendering.save(tmp_path / f"a.{format}", **options)[0]), int)

    return picture


def border(pixels):
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


@pytest.mark.parametrize("denoise", [False, pytest.param(True, marks=needs_denoiser)])
@pytest.mark.parametrize(
    "background", [{"environment": STUDIO, **CLEAR}, {"environment": STUDIO | {"backdrop": 1}}]
)
def test_a_faded_shadow_leaves_the_border_exactly_white(
    render_objects, picture, background, denoise
):
    options = {"camera": None, "size": 160, "samples": 8, "denoise": denoise}
    rendering = render_objects(BALL, ground={}, **options, **background)
    for choices in {}, {"exposure": -2, "tone_mapping": "agx", "white_balance": 3000}:
        pixels = picture(rendering, "jpg", **choices)
        assert (border(pixels) == 255).all()
        assert pixels[130:136, 128:134].mean() < 240


def test_the_fade_spares_the_contact_shadow_and_a_crop_agrees(render_objects):
    options = {"camera": {"type": "auto", "margin": 0.2}, "size": 60, "environment": WHITE_SKY}
    whole, faded, half = (
        render_objects(BALL, ground=ground, samples=16, **options, **CLEAR).image()[..., 3]
        for ground in (True, {}, {"strength": 0.5, "fade": False})
    )
    assert border(whole).any()
    assert_allclose(faded[30:47, 20:40], whole[30:47, 20:40], atol=1e-6)
    assert_allclose(half[50:], whole[50:] / 2, atol=1e-6)
    crop = {"x": 7, "y": 41, "width": 20, "height": 19}
    part = render_objects(BALL, ground={}, samples=16, crop=crop, **options, **CLEAR).image()
    assert np.array_equal(part[..., 3], faded[41:, 7:27])


def test_a_shadow_is_the_same_on_a_jpeg_a_web_page_and_a_backdrop(render_objects, picture):
    lights = [*sun(1, -0.25, 0), *sun(-1, -0.25, 0)]  # The ball hides one of the two.
    camera = {"type": "orthographic", "position": [3, 9, 0], "look_at": [3, 0, 0], "height": 0.1}
    options = {"camera": camera | {"up": [0, 0, -1]}, "lights": lights, "ground": True}
    options |= {"integrator": {"light_selection": "all"}, "tone_mapping": "pbr_neutral"}
    clear = render_objects(BALL, **options, **CLEAR)
    on_white = render_objects(BALL, environment={"color": 0, "backdrop": 1}, **options)
    assert_allclose(clear.image()[..., 3], 0.5, atol=1e-5)
    for shown in picture(clear, "jpg"), 255 - picture(clear)[..., 3], picture(on_white):
        assert_allclose(shown, 255 * srgb_of(0.5), atol=1)


@pytest.mark.parametrize("tone_mapping", ["srgb", "agx", "pbr_neutral"])
def test_a_backdrop_is_shown_as_given_and_the_rest_is_tone_mapped(
    render_objects, picture, tone_mapping
):
    left = card(unlit(0.5), transform={"scale": [0.5, 1, 1]})
    hole = card(holdout=True, z=1, transform={"scale": 0.5})
    plain, on_color = (
        render_objects(left, hole, environment=WHITE_SKY | fields, tone_mapping=tone_mapping)
        for fields in ({}, {"backdrop": "#f4e0c8"})
    )
    assert (picture(on_color)[:, 1] == [0xF4, 0xE0, 0xC8]).all()
    assert np.array_equal(picture(on_color)[:, 0], picture(plain)[:, 0])
    assert on_color.image().shape == (2, 2, 3)


@needs_denoiser
def test_a_denoised_outline_has_no_speckles_and_the_frame_no_stripes(render_objects):
    red = BALL | {"material": {"type": "diffuse", "color": [0.5, 0, 0]}}
    options = {"camera": {"type": "auto", "margin": 0.2}, "environment": WHITE_SKY, "ground": True}
    options |= {"size": 64, "filter": "gaussian", **CLEAR}
    clean = render_objects(red, samples=16, denoise=True, **options).image()
    truth = render_objects(red, samples=512, **options).image()
    covered = render_objects(red, samples=16, **options | {"ground": False}).image()[..., 3]
    exact = render_objects(red, samples=512, **options | {"ground": False}).image()[..., 3]
    outline = (covered > 0) & (covered < 1) & (exact > 0.05) & (exact < 0.95)

    def layers(image, coverage):
        """The ball's own color, and the shadow behind it."""
        red, alpha, share = image[outline, 0], image[outline, 3], coverage[outline]
        return red / share, (alpha - share) / (1 - share)

    for found, wanted in zip(layers(clean, covered), layers(truth, exact), strict=True):
        assert np.sqrt(np.mean((found - wanted) ** 2)) < 0.04
    for edge in clean[-6:, :, 3], clean[24:, :6, 3].T, clean[24:, -6:, 3].T:
        assert abs(np.diff(edge, 2, axis=0)).mean() < 0.015  # Stripes give over 0.028.


@pytest.mark.parametrize(
    ("fit", "angles"),
    [("any_azimuth", [(0, 18), (37, 18), (90, 18)]), ("any_angle", [(0, 0), (90, 18), (37, 90)])],
)
def test_the_automatic_camera_keeps_one_scale(render_objects, fit, angles):
    scales, widths = [], []
    for azimuth, elevation in angles:
        camera = {"type": "auto", "fit": fit, "azimuth": azimuth, "elevation": elevation}
        frame = render_objects(PLANK, camera=camera, size=32, **CLEAR).frame()
        scales.append(np.array(frame.info["camera"]["world_to_camera"]) @ [5, 0.5, 0.25, 1])
        alpha = frame.image()[..., 3]
        assert not border(alpha).any()
        widths.append(alpha.any(axis=0).sum())
    assert_allclose(scales, [scales[0]] * 3, atol=1e-9)
    assert max(widths) >= 25


def decode(path):
    """Each frame as RGBA, and the length in seconds."""
    if path.suffix == ".webp":
        with Image.open(path) as file:
            assert file.info["loop"] == 0
            frames = [
                (np.asarray(f.convert("RGBA")), f.info["duration"])
                for f in ImageSequence.Iterator(file)
            ]
        return [frame for frame, _ in frames], sum(length for _, length in frames) / 1000
    av = pytest.importorskip("av")
    with av.open(path) as file:
        decoder = file.streams.video[0].codec_context
        if path.suffix == ".webm":  # FFmpeg's own decoder drops alpha.
            decoder = av.CodecContext.create("libvpx-vp9", "r")
        frames = [frame for packet in file.demux() for frame in decoder.decode(packet)]
        return [frame.to_ndarray(format="rgba") for frame in frames], file.duration / 1e6


@pytest.mark.parametrize("format", ["webp", "webm", "mov"])
def test_a_turntable_keeps_its_alpha_in_one_file(render_objects, tmp_path, format):
    pytest.importorskip("av")
    plank = PLANK | {"material": unlit("#c04020")}
    animation = {"frames": 5, "fps": 10, "turntable": True}
    rendering = render_objects(plank, camera=None, animation=animation, size=48, **CLEAR)
    [path], [again] = (rendering.save(tmp_path / f"{name}.{format}") for name in "ab")
    assert path.read_bytes() == again.read_bytes()
    frames, seconds = decode(path)
    assert seconds == pytest.approx(0.5, abs=0.002)
    for frame, still in zip(frames, rendering.save(tmp_path / "##.png"), strict=True):
        alpha = np.asarray(Image.open(still))[..., 3]
        assert abs(frame[..., 3].astype(int) - alpha).mean() < 1
        assert_allclose(np.median(frame[alpha == 255, :3], axis=0), [0xC0, 0x40, 0x20], atol=8)
