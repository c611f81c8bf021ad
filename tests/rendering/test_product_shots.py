"""Alpha, shadow catchers, turntables, the clamp and automatic exposure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support.pictures import (
    BLACK_PAINT,
    WHITE_SKY,
    card,
    deep_image_bytes,
    floor,
    from_srgb,
    matte,
    sun,
    unlit,
)

CLEAR = {"transparent_background": True}
BALL = {"type": "sphere", "center": [0, 1, 0], "name": "ball"}
FROM_ABOVE = {"type": "orthographic", "position": [0, 9, 0], "up": [0, 0, -1], "height": 32}
SKY_FILE = {"sky.exr": deep_image_bytes(np.ones((8, 16, 3), "f4"), "sky.exr")}
METHODS = [{"type": "path"}, {"type": "light_tracing"}, {"type": "photon", "photons": 2000}]


@pytest.mark.parametrize("integrator", METHODS, ids=lambda each: each["type"])
def test_alpha_is_coverage_and_color_is_premultiplied(render_objects, integrator):
    half = card(transform={"scale": [0.75, 1, 1]})
    options = {"environment": WHITE_SKY, "integrator": integrator, "samples": 16384}
    image = render_objects(half, **options, **CLEAR).image()
    assert_allclose(image[0, :, 3], [1, 0.5], atol=0.01)
    assert_allclose(image[..., :3].mean(axis=(0, 2)), [0.5, 0.25], atol=0.02)


def test_a_png_has_straight_alpha_and_no_fringe(render_objects, tmp_path):
    ball = {"type": "sphere", "center": [0.5, 0.5, 0], "radius": 0.4, "material": unlit()}
    render_objects(ball, size=16, filter="gaussian", samples=16, **CLEAR).save(tmp_path / "a.png")
    pixels = np.asarray(Image.open(tmp_path / "a.png"))
    assert len(np.unique(pixels[..., 3])) > 5
    assert (pixels[pixels[..., 3] > 0, :3] == 255).all()


@pytest.mark.parametrize(
    ("material", "alpha"),
    [({"type": "glass"}, 1), (matte(transmission=1), 1), (matte(opacity=0.25), 0.25)],
)
def test_glass_is_opaque_in_alpha_but_a_cut_out_is_not(render_objects, material, alpha):
    image = render_objects(card(material), environment=WHITE_SKY, samples=1024, **CLEAR).image()
    assert image[..., 3].mean() == pytest.approx(alpha, abs=0.03)


@pytest.mark.parametrize("environment", [WHITE_SKY, {"file": "sky.exr"}], ids=["plain", "map"])
@pytest.mark.parametrize("distance", [1.1, 2, 4])
def test_a_caught_shadow_is_the_share_of_the_sky_that_is_hidden(
    render_objects, environment, distance
):
    """A unit sphere on a plane hides (1 + d²) ** -1.5 of the light, at d from where it stands."""
    camera = FROM_ABOVE | {
        "position": [distance, 9, 0],
        "look_at": [distance, 0, 0],
        "height": 0.01,
    }
    options = {"files": SKY_FILE, "environment": environment, "camera": camera, "samples": 1024}
    hidden = (1 + distance**2) ** -1.5
    image = render_objects(BALL, ground=True, **options, **CLEAR).image().mean(axis=(0, 1))
    assert_allclose(image, [0, 0, 0, hidden], atol=0.012)
    assert render_objects(BALL, ground=True, **options).image().mean() == pytest.approx(
        1 - hidden, abs=0.012
    )


def test_a_catcher_is_clear_away_from_shadows_and_absent_from_the_passes(render_objects):
    options = {"camera": FROM_ABOVE, "lights": sun(1, -0.25, 0), "size": 32}
    result = render_objects(BALL, ground=True, passes=["object_id", "depth"], **options, **CLEAR)
    alpha, passes = result.image()[..., 3], result.passes()
    assert alpha[16, 19] == 1
    assert not alpha[:14].any()
    assert not alpha[:, :14].any()
    assert passes["object_id"].sum() == np.count_nonzero(passes["depth"]) == 4


@pytest.mark.parametrize("environment", [{"preset": "studio"}, WHITE_SKY])
def test_a_jpeg_of_a_product_is_exactly_white_far_from_it(render_objects, tmp_path, environment):
    options = {"camera": FROM_ABOVE | {"height": 40}, "size": 64, "samples": 64}
    render_objects(BALL, ground=True, environment=environment, **options, **CLEAR).save(
        tmp_path / "a.jpg"
    )
    pixels = np.asarray(Image.open(tmp_path / "a.jpg"))
    assert pixels[32, 32].max() < 220
    assert (pixels[:8, :8] == 255).all()


def test_a_turntable_stays_inside_the_frame_and_nearly_fills_it(render_objects):
    plank = {"type": "box", "min": [3, 0, 0], "max": [7, 1, 0.5]}
    animation = {"frames": 8, "turntable": True}
    result = render_objects(plank, camera=None, animation=animation, size=32, **CLEAR)
    covered = np.array([frame.image()[..., 3] > 0 for frame in result.frames()])
    assert len({each.tobytes() for each in covered[:4]}) == 4
    rows, columns = np.nonzero(covered.any(axis=0))
    assert 0 < min(rows.min(), columns.min()) < 5
    assert 26 < max(rows.max(), columns.max()) < 31


def test_the_clamp_caps_indirect_light_and_spares_direct_light(render_objects):
    wall = card({"type": "diffuse", "color": 1}, transform={"scale": 9, "translate": [-4, 0, -1]})

    def seen(clamp, **integrator):
        options = {"camera": {"position": [0, 1, 2], "fov": 5}, "lights": sun(0, -1, -1)}
        integrator = {"max_bounces": 2} | integrator
        return render_objects(
            floor(), wall, clamp_indirect=clamp, integrator=integrator, **options
        ).image()

    assert seen(0.01, max_bounces=1).min() > 0.3
    assert_allclose(seen(0.01, max_bounces=1), seen(None, max_bounces=1))
    assert 0 < seen(0.01, min_bounces=2).max() <= 0.0100001 < seen(None, min_bounces=2).mean()


@pytest.mark.parametrize("radiance", [1e-3, 1e3])
def test_automatic_exposure_makes_a_wall_middle_grey_beside_an_emitter(
    render_objects, tmp_path, radiance
):
    light_source = card(BLACK_PAINT, z=1, emission=radiance * 1e4, transform={"scale": 1 / 16})
    wall = card(BLACK_PAINT, emission=radiance)
    render_objects(wall, light_source, exposure="auto", size=16).save(tmp_path / "a.png")
    pixels = np.asarray(Image.open(tmp_path / "a.png"))
    assert from_srgb(pixels[4, 4, 0] / 255) == pytest.approx(0.18, abs=0.01)
    assert pixels[15, 0, 0] == 255
