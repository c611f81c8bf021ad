"""Glass that is see-through in alpha."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support.pictures import WHITE_SKY, card, floor, matte, sun

SEE_THROUGH = {"transparent_background": True, "transparent_glass": True}
SLAB = {"type": "box", "min": [-1, -1, 0], "max": [2, 2, 1], "material": {"type": "glass"}}
TWO_FACES = 2 * 0.04 / 1.04  # What a sheet of glass reflects, head on.


@pytest.mark.parametrize(
    ("glass", "alpha"),
    [
        (card({"type": "glass", "thin": True}), TWO_FACES),
        (SLAB, 1 - 0.96**2),
        (SLAB | {"material": {"type": "glass", "roughness": 0.05}}, 1 - 0.96**2),
        (SLAB | {"material": {"type": "glass", "absorption": 1}}, 1 - 0.96**2 / np.e),
        (SLAB | {"material": {"type": "glass", "roughness": 0.6}}, 1),
        (card(matte(diffuse_transmission=1)), 1),
        (card({"type": "mirror"}), 1),
    ],
)
def test_alpha_is_what_does_not_go_straight_through(render_objects, glass, alpha):
    image = render_objects(glass, lights=sun(0, -1, -1), samples=1024, **SEE_THROUGH).image()
    assert image[..., 3].mean() == pytest.approx(alpha, abs=0.01)


def test_over_its_environment_tinted_glass_is_the_opaque_picture(render_objects):
    green = {"type": "glass", "absorption": [2, 0.2, 1]}
    ball = {"type": "sphere", "center": [0.5, 0.5, 0], "radius": 0.45, "material": green}
    behind = card(z=-1, transform={"scale": [0.5, 1, 1]})
    options = {"environment": {"color": [0.9, 0.6, 0.3]}, "size": 8, "samples": 64}
    clear = render_objects(ball, behind, **options, **SEE_THROUGH).image()
    opaque = render_objects(ball, behind, **options).image()
    over = clear[..., :3] + (1 - clear[..., 3:]) * [0.9, 0.6, 0.3]
    assert_allclose(over, opaque, atol=1e-4)
    assert 0.05 < 1 - clear[3:5, 2:6, 3].min() < 0.5


def test_glass_shows_a_backdrop_and_a_caught_shadow(render_objects, tmp_path):
    above = {"type": "orthographic", "position": [0, 9, 0], "up": [0, 0, -1], "height": 2}
    pane = floor({"type": "glass", "thin": True}, reach=1, transform={"translate": [0, 5, 0]})
    wall = {"type": "box", "min": [-3, 0, -9], "max": [-2, 2, 9]}  # Its shadow ends at x = 0.
    objects = pane, wall, floor(reach=9, shadow_catcher=True)
    options = {"camera": above, "lights": sun(1, -1, 0), "samples": 1024, "transparent_glass": True}
    options |= {"environment": {"color": 0, "backdrop": [1, 0.5, 0]}}
    alpha = render_objects(*objects, **options, transparent_background=True).image()[..., 3]
    assert_allclose(alpha.mean(axis=0), [1, TWO_FACES], atol=0.01)
    color = render_objects(*objects, **options).image().mean(axis=0)
    assert_allclose(color, np.array([[0, 0, 0], [1, 0.5, 0]]) * (1 - TWO_FACES), atol=0.01)


def test_glass_casts_a_light_shadow_on_the_ground(render_objects):
    beside = {
        "type": "orthographic",
        "position": [3, 9, 0.5],
        "look_at": [3, 0, 0.5],
        "height": 0.1,
    }
    options = {"camera": beside | {"up": [0, 0, -1]}, "lights": sun(1, -0.3, 0), "ground": True}
    assert 0.05 < render_objects(SLAB, **options, **SEE_THROUGH).image()[..., 3].mean() < 0.15


def test_a_highlight_on_clear_glass_shows_over_black(render_objects, tmp_path):
    pane = card({"type": "glass", "thin": True})
    options = {"environment": WHITE_SKY | {"scale": 0.5 / TWO_FACES}, "samples": 4096}
    rendering = render_objects(pane, **options, **SEE_THROUGH)
    assert_allclose(
        np.asarray(Image.open(rendering.save(tmp_path / "a.png")[0])),
        [[[255, 255, 255, 128]] * 2] * 2,
        atol=6,
    )
