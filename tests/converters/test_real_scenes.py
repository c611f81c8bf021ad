"""Published scenes, against the means that Mitsuba 3.9 gives for the same files."""

import os
from pathlib import Path

import pytest

from support.converted import converted, picture_of

FOLDER = Path(os.environ.get("RAYFARM_TEST_MODELS", "")).absolute()
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (FOLDER / "mitsuba").is_dir(), reason="RAYFARM_TEST_MODELS names no folder of models"
    ),
]


@pytest.mark.parametrize(
    ("name", "size", "samples", "mean", "tolerance"),
    [
        ("matpreview/matpreview.xml", (160, 120), 16, (0.5776, 0.3205, 0.3441), 0.04),
        ("living-room-2/scene.xml", (160, 90), 16, (0.7148, 0.6904, 0.6799), 0.04),
        ("veach-ajar/scene.xml", (160, 90), 64, (1.2224, 0.8551, 0.7449), 0.02),
    ],
)
def test_a_mitsuba_scene_has_mitsubas_mean(name, size, samples, mean, tolerance):
    source = converted(FOLDER / "mitsuba" / name, width=size[0], height=size[1])
    seen = picture_of(source, samples=samples).mean(axis=(0, 1))
    assert seen == pytest.approx(mean, rel=tolerance)


def test_one_room_looks_the_same_in_both_formats():
    names = "mitsuba/veach-ajar/scene.xml", "pbrt/veach-ajar-v4/scene-v4.pbrt"
    sources = [converted(FOLDER / name, width=64, height=36) for name in names]
    sources[0].document["materials"]["FloorBSDF"]["reflectance"] = 1  # pbrt's has no checker.
    pictures = (
        picture_of(source, samples=256, **{"integrator.max_bounces": 8}) for source in sources
    )
    a, b = (each.reshape(2, 18, 2, 32, 3).mean(axis=(1, 3, 4)) for each in pictures)
    assert a == pytest.approx(b, rel=0.05)
