"""Scenes that Mitsuba 3 has rendered. Noise is averaged over blocks, so what is left is bias."""

import json

import numpy as np
import OpenEXR
import pytest

from support.reference_scenes import NAMES, write_reference_scenes
from support.rendering import picture

BLOCK = 16
PHOTON = {"type": "photon", "photons": 500_000, "caustic_photons": 2_000_000, "neighbors": 200}


def blocks(image):
    rows, columns = image.shape[0] // BLOCK, image.shape[1] // BLOCK
    cropped = image[: rows * BLOCK, : columns * BLOCK]
    return cropped.reshape(rows, BLOCK, columns, BLOCK, 3).mean(axis=(1, 3))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_reference_scenes(tmp_path_factory.mktemp("reference"))


def assert_agrees(folder, name, overrides, slack):
    path = folder / f"{name}.json"
    image = picture(json.loads(path.read_text()), path.parent, overrides)
    channels = OpenEXR.File(f"{folder}/{name}.exr", separate_channels=True).channels()
    reference = np.stack([channels[name].pixels for name in "RGB"], axis=-1).astype(float)
    expected, floor = blocks(reference), 0.05 * reference.mean()
    error = abs(blocks(image) - expected).mean(axis=-1) / (expected.mean(axis=-1) + floor)
    assert abs(image.mean(axis=(0, 1)) / reference.mean(axis=(0, 1)) - 1).max() <= 0.01 * slack
    assert np.median(error) <= 0.015 * slack
    assert error.max() <= 0.1 * slack


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] if name == "knots" else []) for name in NAMES],
)
def test_path_tracing_agrees_with_mitsuba(folder, name):
    assert_agrees(folder, name, {"render.samples": 1024}, slack=2 if name == "lamps" else 1)


def test_soft_boxes_and_a_shifted_lens_agree_with_mitsuba(folder):
    """Mitsuba drew each light alone, as a black emitter, and cropped a wider film for the shift."""
    assert_agrees(folder, "lights/soft_boxes", {"render.samples": 1024}, slack=1)


@pytest.mark.parametrize("name", ["fog", "smoke"])
def test_media_agree_with_mitsubas_volpath(folder, name):
    assert_agrees(folder, f"media/{name}", {"render.samples": 256}, slack=1)


def test_photon_mapping_agrees_with_mitsuba(folder):
    method = {f"render.integrator.{key}": value for key, value in PHOTON.items()}
    assert_agrees(folder, "caustic", method | {"render.samples": 64}, slack=3)
