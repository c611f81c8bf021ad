"""An image's color space, lookup tables as tone mappings, and a sun beside an environment."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import rayfarm
from support.model_files import image_bytes
from support.pictures import WHITE_SKY, card, from_srgb, unlit

GRAY = {"a.png": image_bytes(np.full((2, 2, 4), 128, np.uint8))}


@pytest.mark.parametrize(
    ("color", "expected"),
    [
        ({"file": "a.png", "color_space": "linear"}, 128 / 255),
        ({"type": "mix", "factor": {"file": "a.png", "color_space": "srgb"}}, from_srgb(128 / 255)),
        (
            {"type": "mix", "factor": {"file": "a.png", "color_space": "srgb", "channel": "a"}},
            128 / 255,
        ),
    ],
)
def test_a_color_space_holds_whatever_the_image_gives(render_objects, color, expected):
    assert_allclose(render_objects(card(unlit(color)), files=GRAY).image(), expected, atol=1e-3)


def test_a_lookup_table_is_kept_with_the_film(render_objects, tmp_path):
    # Each channel shows the next one's place in the table, which interpolates exactly.
    r, g, b = np.meshgrid(*[np.linspace(0, 1, 5)] * 3, indexing="ij")
    table = np.rint(np.stack([g, b, r], -1).reshape(5, 25, 3) * 255).astype(np.uint8)
    radiance = np.array([0.01, 0.7, 40])
    result = render_objects(
        environment={"color": radiance.tolist()},
        files={"view.png": image_bytes(table)},
        tone_mapping={"file": "view.png"},
    )

    def shown(**choices):
        result.save(tmp_path / "out.png", **choices)
        return np.asarray(Image.open(tmp_path / "out.png"))[0, 0]

    for stops in 0, -2:
        place = np.log2(radiance * 2.0**stops * 1024 + 1) / 20
        assert_allclose(shown(exposure=stops), 255 * place[[1, 2, 0]], atol=1)
    assert shown(tone_mapping="srgb").tolist() == [25, 218, 255]


def test_an_image_of_another_shape_is_no_lookup_table(render_objects):
    with pytest.raises(rayfarm.InvalidInput, match=r"a\.png: is 2 x 2 pixels, but a lookup table"):
        render_objects(environment=WHITE_SKY, files=GRAY, tone_mapping={"file": "a.png"})


@pytest.mark.parametrize(("direction", "rotation"), [([0, 0, -3], 0), ([1, 0, 0], 90)])
def test_an_environments_sun_is_scaled_and_turned_with_it(render_objects, direction, rotation):
    sun = {"direction": direction, "irradiance": np.pi}
    environment = {"color": 0, "sun": sun, "scale": 2, "rotation": rotation}
    lit = render_objects(card({"type": "diffuse", "color": 0.25}), environment=environment)
    assert_allclose(lit.image(), 0.5, rtol=1e-3)
