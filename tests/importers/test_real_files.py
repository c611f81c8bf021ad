"""Other people's files, listed with their triangle counts in the folder's SOURCES.md."""

import os
import re
from pathlib import Path

import pytest

from rayfarm_core.cache import LruCache
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import is_model, load_image
from rayfarm_core.importers.grids import read_grid
from support.model_files import as_assets, load

FOLDER = Path(os.environ.get("RAYFARM_TEST_MODELS", ""))
LISTING = (FOLDER / "SOURCES.md").read_text("utf-8") if FOLDER.name else ""
ROWS = re.findall(r"(?m)^\| `([^`]+)` \|[^|]*\|[^|]*\| ([\d,]+|-) \|(.*)", LISTING)
REFUSED = {"pbr-mat-ext.obj": r"\.tex"}

pytestmark = [
    pytest.mark.skipif(not ROWS, reason="RAYFARM_TEST_MODELS does not name a folder of models"),
    pytest.mark.usefixtures("without_child"),
]


@pytest.mark.parametrize(("name", "triangles"), [row[:2] for row in ROWS if is_model(row[0])])
def test_a_model_has_the_listed_triangles(name, triangles):
    path = FOLDER / name
    if path.name in REFUSED:
        with pytest.raises(AssetError, match=REFUSED[path.name]):
            load(path)
    model = load(path, allow_missing=path.name in REFUSED)
    for pose in [model, *(model.posed([clip], 0.4) for clip in model.clips)]:
        assert pose.triangles == int(triangles.replace(",", ""))


@pytest.mark.parametrize(("name", "notes"), [(row[0], row[2]) for row in ROWS if "peak" in row[2]])
def test_a_sky_has_the_listed_size_and_peak(name, notes):
    width, height, peak = map(int, re.search(r"(\d+)x(\d+), peak (\d+)", notes).groups())
    texels = load_image(name, as_assets({name: FOLDER / name}), LruCache(0)).texels
    assert (texels.shape, texels.max()) == ((height, width, 4), peak)


def test_blenders_startup_camera_is_left_out_if_it_cuts_off_the_model():
    model = load(FOLDER / "fbx/animation_with_skeleton.fbx")
    assert (len(model.cameras), len(model.lights), model.triangles) == (0, 0, 2112)
    assert "startup camera" in model.ignored[0]


@pytest.mark.parametrize(
    "name", ["fbx/box.FBX", "3mf/sphere_logo.3mf", "zip/fuze.zip"], ids=lambda name: name[:3]
)
def test_a_packed_texture_is_found(name):
    assert len(load(FOLDER / name).images) == 1


def test_mitsubas_smoke_is_read():
    grid = read_grid(FOLDER / "volumes/smoke.vol")
    assert grid.shape == (50, 128, 128)
    assert grid.min() == 0 < grid.mean()
