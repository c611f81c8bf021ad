"""UDIM sets, from the files on the user's disk to pixels and warnings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rayfarm
from support.model_files import image_bytes
from support.pictures import (
    BLUE,
    GREEN,
    QUARTERS,
    QUARTERS_PNG,
    RED,
    WHITE,
    card,
    matte,
    sun,
    unlit,
)

MAGENTA = [1, 0, 1]
SET = {"file": "maps/skin.<UDIM>.png", "transform": {"scale": 2}}


def tile(color, size=1):
    return image_bytes(np.tile(np.array(color) * 255, (size, size, 1)))


TILES = {
    "maps/skin.1011.png": tile(RED, 2),
    "maps/skin.1012.png": tile(GREEN, 8),
    "maps/SKIN.1001.PNG": tile(BLUE),
    "maps/skin.1002.png": tile(WHITE, 4),
}


@pytest.mark.parametrize(
    "thing",
    [
        card(unlit(SET)),
        card(matte({"type": "multiply", "a": SET})),
        card(matte(0), emission=SET),
        card({"type": "mix", "a": matte(SET), "b": unlit(SET)}),
    ],
)
def test_each_tile_fills_its_own_square(render_objects, thing):
    rendering = render_objects(thing, files=TILES, lights=sun(0, 0, -1))
    assert_allclose(rendering.image(), QUARTERS, atol=2e-3)
    assert not rendering.warnings


def test_a_tile_is_upright(render_objects):
    texture = {"file": "a.<udim>.png", "filter": "nearest", "transform": {"translate": [3, 2]}}
    rendering = render_objects(card(unlit(texture)), files={"a.1024.png": QUARTERS_PNG})
    assert_allclose(rendering.image(), QUARTERS, atol=2e-3)
    assert not rendering.warnings


def test_tiles_cut_holes(render_objects):
    rendering = render_objects(card(unlit(opacity=SET | {"channel": "g"})), files=TILES)
    assert_allclose(rendering.image()[..., 0], QUARTERS[..., 1])


def test_a_missing_tile_is_magenta_and_named(render_objects):
    files = {name: data for name, data in TILES.items() if "1012" not in name}
    rendering = render_objects(card(unlit(SET)), files=files, samples=256)
    assert_allclose(rendering.image(), [[RED, MAGENTA], [BLUE, WHITE]], atol=0.05)
    [warning] = rendering.warnings
    assert 'UDIM tile 1012, which "maps/skin.<UDIM>.png" lacks' in warning


def test_uvs_outside_all_tiles_get_a_warning(render_objects):
    texture = SET | {"transform": {"translate": [-0.5, 0]}}
    [warning] = render_objects(card(unlit(texture)), files=TILES).warnings
    assert "leave the UDIM tiles" in warning


def test_a_set_with_no_tile_is_refused_at_its_path(render_objects):
    with pytest.raises(rayfarm.InvalidScene, match=r"material\.color\.b\.file.*no tile"):
        render_objects(card(unlit({"type": "checker", "b": SET})))


def test_only_a_texture_can_be_a_set(render_objects):
    with pytest.raises(rayfarm.InvalidInput, match="only a texture can be a UDIM set"):
        render_objects(card(), files=TILES, environment={"file": SET["file"]})


def test_a_two_channel_tile_of_a_normal_map_gets_its_z(render_objects):
    files = {"maps/skin.1001.png": tile([0.8, 0.5, 0]), "maps/skin.1002.png": tile([0.5, 0.8, 0.9])}
    rendering = render_objects(card(matte(normal=SET)), files=files, passes=["normal"])
    expected = [[(0, 0, 1), (0, 0, 1)], [(0.6, 0, 0.8), (0, 0.6, 0.8)]]
    assert_allclose(rendering.passes()["normal"], expected, atol=0.01)
