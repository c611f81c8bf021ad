"""Adaptive sampling stops where the noise allows, and not before."""

import numpy as np
import pytest

from rayfarm_core import launch
from rayfarm_core.film.channels import LUMINANCE
from support.kernel_scenes import BLACK, WHITE, ball, floor, from_above, room, settings
from support.rendering import blank_film, build, picture, render

RULE = {"tolerance": 0.05, "batch_size": 16, "min_samples": 32}


def test_a_pixel_stops_at_the_first_batch_whose_interval_is_within_the_tolerance():
    scene = room(samples=512)
    scene["render"] |= {"width": 8, "height": 8}
    frame = build(scene)
    pixels, sums = blank_film(frame), [np.zeros((8, 8))]
    for count in range(1, 513):
        launch.render_tile(frame, 0, 0, pixels, count)
        sums.append(pixels["radiance"] @ LUMINANCE)
    samples, expected = np.diff(sums, axis=0), np.full((8, 8), 512)
    for count in range(512, 31, -16):
        interval = 1.96 * samples[:count].std(axis=0, ddof=1) / np.sqrt(count)
        mean = samples[:count].mean(axis=0)
        is_too_dark_to_tell = (mean < 0.05) & (count < 400)
        expected[(interval <= 0.05 * mean) & ~is_too_dark_to_tell] = count
    assert len(np.unique(expected)) > 5
    counts = render(scene, ".", {"render.adaptive": RULE})["sample_count"]
    np.testing.assert_array_equal(counts, expected)


def test_an_even_pixel_stops_at_the_least_count_and_a_black_one_stops_too():
    options = settings(2, 4096, adaptive=RULE)
    assert (render({"environment": {"color": 1}, "render": options})["sample_count"] == 32).all()
    assert (render({"environment": {"color": 0}, "render": options})["sample_count"] < 4096).all()


@pytest.mark.parametrize("sky", [0, 0.01])
def test_rarely_lit_pixels_keep_their_light(sky):
    """One sample in 100 finds the lamp, which outshines the sky."""
    scene = {
        "camera": from_above(),
        "objects": [floor(material=WHITE), ball([0, 10, 0], 1, emission=100, material=BLACK)],
        "environment": {"color": sky},
        "render": settings(16, 2048, adaptive={}, integrator={"next_event": False}),
    }
    image = picture(scene)
    assert image.mean() == pytest.approx(1 + sky, abs=0.03)
    assert (image < 0.5).mean() < 0.02
