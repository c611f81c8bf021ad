"""What a shading point carries, on baked meshes, on instances and on spheres."""

import numpy as np
import pytest
from PIL import Image

from rayfarm_core.kernel.accel.queries import intersect
from rayfarm_core.kernel.backend.entry import Kernel
from rayfarm_core.kernel.backend.lanes import WIDTH
from rayfarm_core.kernel.backend.memory import VEC3, pointer_to
from rayfarm_core.kernel.backend.simd import broadcast
from rayfarm_core.kernel.backend.structs import lanes_struct, store_structs
from rayfarm_core.kernel.camera import generate_ray
from rayfarm_core.kernel.integrators.state import WAVEFRONT
from rayfarm_core.kernel.integrators.wavefront import load_vertex, sort_hits
from rayfarm_core.kernel.scene import OPTIONAL_FEATURES, SCENE
from rayfarm_core.launch.kernels import run_kernel
from support.kernel_scenes import ball, from_above, mesh, settings
from support.rendering import build

pytestmark = pytest.mark.slow  # It compiles a kernel of its own.

POINT = np.dtype([("uv", "f4", 2), ("tangent", VEC3), ("position", VEC3), ("object_id", "i4")])
Point = lanes_struct(POINT)
TASK = np.dtype([("stop", pointer_to("i4")), ("points", POINT, WIDTH)])


def shade_center(scene, wave, task):
    zero = broadcast(0.0)
    store_structs(wave.rays[0], 0, generate_ray(scene, zero + 0.5, zero + 0.5, (zero, zero)))
    intersect(scene, wave.ray_batch, wave.rays[0], 1, wave.hits)
    if sort_hits(scene, wave, 1)[0]:
        at = load_vertex(scene, wave, wave.sorted).surface
        store_structs(task.points, 0, Point(at.uv, at.tangent, at.object_position, at.object_id))


@pytest.fixture(scope="module")
def shade():
    entry = Kernel(shade_center, (SCENE, WAVEFRONT, TASK), OPTIONAL_FEATURES)
    entry._code = entry.compile()  # Not through the cache, which would miss an edit to this file.
    return lambda scene: run_kernel(entry, scene.struct, None)["points"][0]


def grid(cells):
    """The square from (1, 0, -1) to (3, 0, 1), with u along +X and v along -Z."""
    u, v = np.indices((cells + 1, cells + 1)).reshape(2, -1) / cells
    a = np.arange(len(u)).reshape(cells + 1, -1)[:-1, :-1].ravel()
    b = a + cells + 1
    faces = np.r_[np.c_[a, b, b + 1], np.c_[a, b + 1, a + 1]]
    return mesh(np.c_[1 + 2 * u, 0 * u, 1 - 2 * v], faces, uvs=np.c_[u, v].tolist())


@pytest.mark.parametrize(
    ("shape", "position", "uv"),
    [
        (grid(1), (2.5, 0, 0), (0.75, 0.5)),
        (grid(50), (2.5, 0, 0), (0.75, 0.5)),
        (ball(), (0, 0.8, 0.6), (0.5, 0.5 + np.arcsin(0.8) / np.pi)),
    ],
    ids=["baked", "instanced", "sphere"],
)
def test_the_shading_point_has_the_objects_own_coordinates(shade, shape, position, uv, tmp_path):
    Image.new("RGB", (1, 1), (128, 128, 255)).save(tmp_path / "flat.png")
    shape = shape | {"material": {"type": "principled", "normal": {"file": "flat.png"}}}
    x, _, z = position
    # A quarter turn takes +X to -Z. The second copy's `position` then lies under the camera.
    turned = {"scale": 2, "rotate": [0, 90, 0]}
    objects = [
        shape
        | {"name": f"copy {i}", "transform": turned | {"translate": [9 * i - 2 * z, 0, 2 * x]}}
        for i in (-1, 0, 1)
    ]
    render = settings(1, 1, passes=["object_id"])
    scene = build(
        {"camera": from_above(distance=5), "objects": objects, "render": render}, tmp_path
    )
    point = shade(scene)
    np.testing.assert_allclose(point["position"], position, atol=1e-4)
    np.testing.assert_allclose(point["uv"], uv, atol=1e-4)
    np.testing.assert_allclose(point["tangent"], (0, 0, -1), atol=1e-4)
    assert point["object_id"] == 2
