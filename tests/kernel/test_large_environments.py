"""A large environment map is sampled on a coarser grid, and still gives the same picture."""

import tracemalloc

import numpy as np
import pytest

from rayfarm_core.assembly import memory
from rayfarm_core.cache import LruCache
from rayfarm_core.compile import environment
from rayfarm_core.resources import Image
from support import rendering
from support.model_files import image_bytes

HEIGHT, WIDTH = 51, 103  # No multiples of the grid's cells.
FLOOR = {"type": "quad", "corner": [-1, 0, 1], "u": [2, 0, 0], "v": [0, 0, -2]}


def write_map(folder, name):
    """Noise, which any blur would show. The HDR map is black but for a few bright texels."""
    texels = np.random.default_rng(0).random((HEIGHT, WIDTH, 3))
    if name.endswith(".exr"):
        rendering.write_exr(folder / name, np.where(texels[..., :1] > 0.99, 100 * texels, 0))
    else:
        (folder / name).write_bytes(image_bytes(texels * 255))


def fine_and_coarse(monkeypatch, scene, folder):
    fine = rendering.picture(scene, folder)
    monkeypatch.setattr(memory, "_MAX_HDR_CELLS", HEIGHT * WIDTH - 1)
    monkeypatch.setattr(memory, "_MAX_UNREDUCED_INTEGER_TEXELS", HEIGHT * WIDTH - 1)
    monkeypatch.setattr(rendering, "CACHE", LruCache(0))
    return fine, rendering.picture(scene, folder)


@pytest.mark.parametrize("name", ["map.exr", "map.png"])
@pytest.mark.parametrize("look_at", [[0, 0, 1], [1, 0.2, 0], [0, 1, 0.01], [0, -1, 0.01]])
def test_the_camera_sees_every_texel_across_the_seam_and_at_the_poles(
    tmp_path, monkeypatch, name, look_at
):
    write_map(tmp_path, name)
    scene = {
        "camera": {"position": [0, 0, 0], "look_at": look_at, "fov": 100},
        "environment": {"file": name},
        "render": {"width": 48, "height": 48, "samples": 1},
    }
    fine, coarse = fine_and_coarse(monkeypatch, scene, tmp_path)
    assert fine.std() > 0.05
    assert coarse == pytest.approx(fine, abs=1e-3 * fine.max())


@pytest.mark.parametrize("name", ["map.exr", "map.png"])
@pytest.mark.parametrize("integrator", ["path", "light_tracing"])
def test_the_coarse_grid_loses_no_light(tmp_path, monkeypatch, name, integrator):
    write_map(tmp_path, name)
    scene = {
        "camera": {"position": [0, 2, 0.01], "look_at": [0, 0, 0], "fov": 40},
        "objects": [FLOOR],
        "environment": {"file": name, "rotation": 30},
        "render": {"width": 16, "height": 16, "samples": 4096, "integrator": {"type": integrator}},
    }
    fine, coarse = fine_and_coarse(monkeypatch, scene, tmp_path)
    assert not np.array_equal(fine, coarse)
    assert coarse.mean(axis=(0, 1)) == pytest.approx(fine.mean(axis=(0, 1)), rel=0.02)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_the_grid_of_an_8k_map_takes_under_half_the_maps_memory(dtype):
    image = Image("map", np.broadcast_to(np.ones(4, dtype), (4096, 8192, 4)))
    tracemalloc.start()
    try:
        environment._distribution(image, compensated=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < image.texels.nbytes / 2
