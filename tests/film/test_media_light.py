"""A medium's light, which may have little or no coverage, in pictures and in the denoiser."""

import io

import numpy as np
import pytest
from PIL import Image

from rayfarm_core.compositing import Compositing
from rayfarm_core.film import Output, encode_image
from rayfarm_core.film.display import auto_exposure
from rayfarm_core.plan.stages.denoised_sums import denoise_sums
from support.films import film_of, flat

MEDIA = Compositing(has_media=True)
FIRE = np.array([0.6, 0.2, 0.05])


@pytest.mark.parametrize("alpha", [0, 0.02, 0.9], ids=["glow", "sunbeam", "smoke"])
def test_a_png_keeps_all_of_a_mediums_light(alpha):
    data = encode_image(film_of(flat(FIRE), alpha, compositing=MEDIA), Output())
    *encoded, shown = np.asarray(Image.open(io.BytesIO(data)))[0, 0] / 255
    np.testing.assert_allclose(((np.array(encoded) + 0.055) / 1.055) ** 2.4 * shown, FIRE, 0.02)
    assert shown == pytest.approx(max(alpha, FIRE.max()), abs=0.003)


@pytest.mark.parametrize("alpha", [0, 0.02])
def test_automatic_exposure_meters_a_glow(alpha):
    assert auto_exposure(film_of(flat(0.045), alpha, compositing=MEDIA)) == pytest.approx(2)


def test_denoising_keeps_a_spark():
    color = np.zeros((16, 16, 3))
    color[7:9, 7:9] = FIRE
    film = film_of(color, 0, fields={"albedo": 0 * color, "normal": 0 * color})
    denoised = denoise_sums(film.sums(film.rect), MEDIA, lambda image, *_: image, [1])
    np.testing.assert_allclose(denoised["radiance"], color, rtol=1e-6)
