"""Textured parameters stay in their range, and each normal map follows its own uv set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.model_files import SQUARE_GLTF_UVS, Gltf, image_bytes
from support.pictures import WHITE_SKY, card, model, sun

FILES = {"white.png": image_bytes([[255]])}


@pytest.mark.parametrize(
    "field", ["base_color", "metallic", "roughness", "specular", "clearcoat", "sheen_color"]
)
def test_a_textures_scale_cannot_take_a_parameter_past_1(render_objects, field):
    def rendered(scale):
        material = {"type": "principled", field: {"file": "white.png", "scale": scale}}
        return render_objects(card(material), files=FILES, environment=WHITE_SKY, samples=64)

    too_large = rendered(5)
    assert_allclose(too_large.image(), rendered(1).image(), rtol=1e-4)
    assert f"`{field}` is at most 1" in too_large.warnings[0]


def test_a_coats_normal_map_takes_the_tangent_of_its_own_uv_set(render_objects):
    gltf = Gltf()
    flat, leaning = (gltf.texture(image_bytes([[t]])) for t in ([128, 128, 255], [176, 128, 246]))
    coat = {
        "clearcoatFactor": 1,
        "clearcoatRoughnessFactor": 0.3,
        "clearcoatNormalTexture": {"index": leaning, "texCoord": 1},
    }
    material = {
        "pbrMetallicRoughness": {"baseColorFactor": [0, 0, 0, 1]},
        "normalTexture": {"index": flat},
        "extensions": {"KHR_materials_clearcoat": coat},
    }
    gltf.square(material, TEXCOORD_1=np.roll(SQUARE_GLTF_UVS, 1, axis=0))  # Its u runs along +Y.

    def lit_from(x, y):
        options = {"files": {"model.glb": gltf.glb()}, "lights": sun(-x, -y, -1)}
        return render_objects(model(), **options).image().mean()

    assert lit_from(0, 1) > 10 * max(lit_from(1, 0), lit_from(-1, 0), lit_from(0, -1))
