"""Textures, unlit colour, emission and the environment map, as a scene file gives them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support.model_files import image_bytes
from support.pictures import (
    BLACK_PAINT,
    BLUE,
    GREEN,
    QUARTERS,
    QUARTERS_PNG,
    RED,
    WHITE,
    WHITE_SKY,
    card,
    deep_image_bytes,
    from_srgb,
    matte,
    sun,
    unlit,
)

FILES = {"a.png": QUARTERS_PNG}
CRISP = {"file": "a.png", "filter": "nearest"}
USES = {
    "unlit": card(unlit(CRISP)),
    "diffuse": card({"type": "diffuse", "color": CRISP}),
    "ward": card({"type": "ward", "diffuse": CRISP}),
    "phong": card({"type": "phong", "diffuse": CRISP}),
    "principled": card(matte(CRISP)),
    "emission": card(BLACK_PAINT, emission=CRISP),
    "box": {"type": "box", "min": [0, 0, 0], "max": [1, 1, 1], "material": unlit(CRISP)},
}


@pytest.mark.parametrize("thing", USES.values(), ids=USES)
def test_a_texture_is_upright(render_objects, thing):
    assert_allclose(
        render_objects(thing, files=FILES, lights=sun(0, 0, -1)).image(), QUARTERS, atol=2e-3
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"transform": {"translate": [0.5, 0]}}, [[GREEN, RED], [WHITE, BLUE]]),
        ({"transform": {"scale": 0.5}}, [[BLUE, BLUE], [BLUE, BLUE]]),
        ({"transform": {"rotate": 90}}, [[BLUE, RED], [WHITE, GREEN]]),
        ({"transform": {"translate": [-1, -1]}, "wrap": "clamp"}, [[BLUE, BLUE], [BLUE, BLUE]]),
        (
            {"transform": {"translate": [-1, 1]}, "wrap": ["repeat", "mirror"]},
            [[BLUE, WHITE], [RED, GREEN]],
        ),
        ({"scale": [0.5, 1, 0]}, QUARTERS * [0.5, 1, 0]),
    ],
)
def test_transforms_wrap_modes_and_scale(render_objects, fields, expected):
    assert_allclose(
        render_objects(card(unlit(CRISP | fields)), files=FILES).image(), expected, atol=2e-3
    )


@pytest.mark.parametrize("wrap", ["repeat", "clamp"])
def test_bilinear_filtering_blends_linear_light_between_texel_centers(render_objects, wrap):
    files = {"a.png": image_bytes([[[0] * 3, [255] * 3]])}
    image = render_objects(
        card(unlit({"file": "a.png", "wrap": wrap})), files=files, size=8, samples=64
    )
    edge = {"repeat": [3, 1], "clamp": [0, 0]}[wrap]
    expected = np.array([*edge, 1, 3, 5, 7, 8 - edge[1], 8 - edge[0]]) / 8
    assert_allclose(image.image()[4, :, 0], expected, atol=0.01)


@pytest.mark.parametrize(
    ("name", "texels", "expected"),
    [
        ("a.png", np.uint8([5, 128, 250]), from_srgb(np.array([5, 128, 250]) / 255)),
        ("a.png", np.uint16([100, 32896, 33000]), from_srgb(np.array([100, 32896, 33000]) / 65535)),
        ("a.exr", np.float32([0.002, 0.5, 70000]), [0.002, 0.5, 70000]),
    ],
)
def test_integer_texels_are_srgb_and_float_ones_linear_at_full_depth(
    render_objects, name, texels, expected
):
    files = {name: deep_image_bytes(texels.reshape(1, 1, 3), name)}
    image = render_objects(card(BLACK_PAINT, emission={"file": name}), files=files).image()
    assert_allclose(image[0, 0], expected, rtol=5e-4)


def test_one_image_gives_color_as_srgb_and_a_number_as_it_is(render_objects):
    texture, files = {"file": "a.png"}, {"a.png": image_bytes([[[128] * 3]])}

    def lit(value, color):
        material = {"type": "principled", "base_color": color, "roughness": value, "metallic": 1}
        return render_objects(card(material), files=files, lights=sun(0, 0, -1)).image()

    assert_allclose(lit(texture, texture), lit(0.50196, 0.21586), rtol=2e-3)


def test_unlit_ignores_light_and_lights_nothing(render_objects):
    glowing = card(unlit([0.2, 0.4, 0.6]))
    for lights in [], sun(0, 0, -1):
        assert_allclose(
            render_objects(glowing, lights=lights).image()[0, 0], [0.2, 0.4, 0.6], rtol=1e-5
        )
    behind_the_camera = card(unlit(), z=10, transform={"scale": [99, 99, 1]})
    assert not render_objects(card(), behind_the_camera, samples=64).image().any()
    assert render_objects(card({"type": "mirror"}), behind_the_camera).image() == pytest.approx(1)


def test_a_textured_emitter_lights_a_wall_as_its_parts_would(render_objects):
    light_source = {"type": "quad", "material": BLACK_PAINT}

    def lit(*lamps):
        return render_objects(card(), *lamps, files=FILES, samples=1024).image()

    def panel(y, z, side, emission):
        return light_source | {
            "corner": [1.2, y, z],
            "u": [0, 0, side],
            "v": [0, side, 0],
            **emission,
        }

    parts = [
        panel(0.5 - row / 2, column / 2, 0.5, {"emission": QUARTERS[row, column].tolist()})
        for row, column in np.ndindex(2, 2)
    ]
    expected = lit(*parts)
    assert expected.min() > 1e-3
    assert_allclose(lit(panel(0, 0, 1, {"emission": CRISP})), expected, rtol=0.08)


@pytest.mark.parametrize(
    ("look_at", "rotation", "expected"),
    [
        ([0, 0.1, -1], 0, [4, 0]),
        ([1, 0.1, 0], 0, [6, 0]),
        ([-1, -0.1, 0], 0, [2, 1]),
        ([-1, 0.1, 0], 90, [4, 0]),
    ],
)
def test_the_environments_center_is_ahead_and_it_turns_about_y(
    render_objects, look_at, rotation, expected
):
    """Red holds the eighths of the way across the image, and green is 1 in its lower half."""
    down, across = (np.mgrid[:64, :128] + 0.5) / [[[64]], [[128]]]
    texels = np.stack([across * 8, down > 0.5, 0 * down], axis=-1).astype("f4")
    image = render_objects(
        files={"sky.exr": deep_image_bytes(texels, "sky.exr")},
        camera={"position": [0, 0, 0], "look_at": look_at, "fov": 1},
        environment={"file": "sky.exr", "rotation": rotation},
    ).image()
    assert_allclose(image.mean(axis=(0, 1))[:2], expected, atol=0.01)


@pytest.mark.parametrize(("environment", "levels"), [(WHITE_SKY, 5), ({"preset": "studio"}, 12)])
def test_a_color_chart_keeps_its_colors_under_neutral_tone_mapping(
    render_objects, tmp_path, environment, levels
):
    """The gloss takes 4% of the light from the colour, and the studio gives it less to mirror."""
    chart = np.array(
        [[[115, 82, 68], [194, 150, 130], [98, 122, 157]],
         [[214, 126, 44], [80, 91, 166], [193, 90, 99]],
         [[70, 148, 73], [200, 200, 200], [85, 85, 85]]]
    )  # fmt: skip
    render_objects(
        card({"type": "principled", "base_color": CRISP}),
        files={"a.png": image_bytes(chart)},
        environment=environment,
        tone_mapping="pbr_neutral",
        size=3,
        samples=2048,
    ).save(tmp_path / "chart.png")
    assert_allclose(np.asarray(Image.open(tmp_path / "chart.png"), int), chart, atol=levels)
