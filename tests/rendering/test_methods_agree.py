"""A textured surface looks the same under every integrator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.model_files import image_bytes
from support.pictures import BLACK_PAINT, QUARTERS, card, deep_image_bytes, floor, matte

_SKY = np.full((8, 16, 3), 0.2, "f4")
_SKY[1:3, 9:12] = [6, 4, 2]
FILES = {
    "color.png": image_bytes(QUARTERS * 130 + 100),
    "holes.png": image_bytes(np.dstack([np.full((2, 2, 3), 255), [[0, 100], [160, 255]]])),
    "bumps.png": image_bytes(
        [[[170, 128, 248], [128, 90, 249]], [[90, 150, 247], [128, 128, 255]]]
    ),
    "sky.exr": deep_image_bytes(_SKY, "sky.exr"),
}
COLOR, HOLES = {"file": "color.png"}, {"file": "holes.png", "filter": "nearest"}
WALL = {"scale": [4, 2, 1], "translate": [-2, 0, -1]}
ABOVE = {"scale": 2, "rotate": [90, 0, 0], "translate": [-1, 2.5, -0.5]}
SHELF = ABOVE | {"translate": [-1, 1, -0.8]}
LIGHT = card(BLACK_PAINT, emission=6, transform=ABOVE)
PLAIN = floor(), card(transform=WALL)
BUMPY = {"type": "principled", "normal": {"file": "bumps.png"}, "clearcoat": 0.5}
SCENES = {
    "textures": ([floor(matte(COLOR)), card(matte(COLOR), transform=WALL), LIGHT], None),
    "blend": ([*PLAIN, LIGHT, card(matte(0.6, opacity=HOLES), transform=SHELF)], None),
    "mask": ([*PLAIN, LIGHT, card(matte(opacity=HOLES, alpha_cutoff=0.5), transform=SHELF)], None),
    "normal maps": ([floor(BUMPY | {"clearcoat_roughness": 0.5}), PLAIN[1], LIGHT], None),
    "textured lamp with holes": (
        [*PLAIN, card(matte(0, opacity=HOLES), emission=COLOR | {"scale": 20}, transform=ABOVE)],
        None,
    ),
    "environment map": ([floor(matte(COLOR)), PLAIN[1]], {"file": "sky.exr", "rotation": -60}),
}
PHOTON = {"type": "photon", "photons": 100_000, "caustic_photons": 50_000, "neighbors": 50}


@pytest.mark.parametrize(("objects", "environment"), SCENES.values(), ids=SCENES)
def test_light_tracing_and_photon_mapping_agree_with_path_tracing(
    render_objects, objects, environment
):
    def seen(integrator, samples):
        return render_objects(
            *objects,
            files=FILES,
            camera={"position": [0, 1.8, 3], "look_at": [0, 0.3, 0], "fov": 32},
            environment=environment,
            integrator=integrator,
            size=3,
            samples=samples,
        ).image()

    expected = seen({"type": "path"}, 8192)
    for image in seen({"type": "light_tracing"}, 65536), seen(PHOTON, 2048):
        assert_allclose(image, expected, rtol=0.08)
        assert image.mean() == pytest.approx(expected.mean(), rel=0.02)
