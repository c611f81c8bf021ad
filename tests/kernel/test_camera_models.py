"""Shift, panoramas and lens distortion."""

import numpy as np
import pytest

from rayfarm_core.assembly.projection import project_nonlinear
from support.kernel_scenes import BLACK, WHITE, assert_alike, ball, quad, room, settings
from support.rendering import build, picture, render, write_exr

LENS = {"type": "opencv", "fx": 30, "fy": 28, "cx": 11, "cy": 12.5, "pose": np.eye(4).tolist()}
DISTORTIONS = [[-0.3, 0.1, 0.01, -0.02, -0.01], [0.4, -0.2, -0.01, 0.005, 0.05]]
PANORAMA = {"type": "panorama", "position": [0, 0, 0], "look_at": [0, 0, -1]}


def distort(x, y, k1, k2, p1, p2, k3):
    """As OpenCV's manual has it."""
    r2 = x * x + y * y
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    return (
        x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y,
    )


@pytest.mark.parametrize("camera", [{"aperture_radius": 0.4}, {"type": "orthographic"}])
def test_a_shift_slides_the_picture_and_its_blur(camera):
    scene = {"camera": camera | {"position": [0, 0, 6]}, "render": settings(16, 1024)}
    scene["objects"] = [ball([0, 0, z], 0.4, emission=1, material=BLACK) for z in (-4, 0)]
    straight, shifted = picture(scene), picture(scene, overrides={"camera.shift": [0.25, 0.125]})
    assert straight.max() > 0.9
    np.testing.assert_allclose(shifted[2:, :-4], straight[:-2, 4:], atol=0.03)


def test_a_panorama_gives_back_the_environment(tmp_path):
    rows, columns = np.indices((16, 32))
    sky = np.stack([rows + 1, columns + 1, np.ones_like(rows)], axis=-1)
    write_exr(tmp_path / "sky.exr", sky)
    scene = {"camera": PANORAMA, "environment": {"file": "sky.exr"}}
    image = picture(scene | {"render": settings(16, 64, width=32)}, tmp_path)
    np.testing.assert_allclose(image[1:-1, 1:-1], sky[1:-1, 1:-1], atol=0.01)


def test_a_panoramas_depth_is_the_distance():
    scene = {"camera": PANORAMA | {"near": 2}, "objects": [ball(radius=1), ball(radius=3)]}
    layers = render(scene | {"render": settings(8, 1, passes=["depth", "distance"])})
    np.testing.assert_allclose([layers["depth"], layers["distance"]], 3, rtol=1e-5)


@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_depth_unprojects_through_the_distortion(distortion):
    def depths(slope_x, slope_y):
        """Of the plane z = 2 + slope_x * x + slope_y * y."""
        corner = [-9, -9, 2 - 9 * slope_x - 9 * slope_y]
        plane = quad(corner, [18, 0, 18 * slope_x], [0, 18, 18 * slope_y])
        scene = {"camera": LENS | {"distortion": distortion}, "objects": [plane]}
        return render(scene | {"render": settings(24, 1, passes=["depth"])})["depth"].squeeze()

    x, y = 2 * (1 - 2 / depths(0.5, 0)), 2 * (1 - 2 / depths(0, 0.5))
    (u, v), (rows, columns) = distort(x, y, *distortion), np.indices(x.shape)
    np.testing.assert_allclose([30 * u + 11, 28 * v + 12.5], [columns, rows], atol=2e-3)


def test_pixels_beyond_a_fold_show_no_object():
    scene = {"camera": LENS | {"distortion": [-1, 0, 0, 0, 0]}, "objects": [ball(radius=3)]}
    depth = render(scene | {"render": settings(24, 1, passes=["depth"])})["depth"].squeeze()
    rows, columns = np.indices(depth.shape)
    radius = np.hypot((columns - 11) / 30, (rows - 12.5) / 28)  # The fold is at 0.385.
    assert depth[radius < 0.38].all()
    assert not depth[radius > 0.39].any()


POSE = [[1, 0, 0, 0], [0, -1, 0, 0.8], [0, 0, -1, 1.2], [0, 0, 0, 1]]
CAMERAS = {
    "shift": {"position": [1, 1, 2], "shift": [-0.2, 0.1], "aperture_radius": 0.1},
    "barrel": LENS | {"pose": POSE, "distortion": DISTORTIONS[0], "near": 0.1},
    "pincushion": LENS | {"pose": POSE, "distortion": DISTORTIONS[1]},
    "panorama": PANORAMA | {"position": [0, 0.9, 0], "look_at": [1, 0.7, 0.3]},
}


@pytest.mark.parametrize("name", CAMERAS)
def test_light_tracing_sees_what_the_camera_does(name):
    scene = room(["point"], [WHITE], 1024) | {"camera": CAMERAS[name]}
    traced = {"render.integrator.type": "light_tracing", "render.samples": 4096}
    assert_alike(picture(scene, overrides=traced), picture(scene), mean=0.01, block=0.05)


def test_light_tracing_loses_nothing_at_a_panoramas_seam_and_poles():
    scene = {"camera": PANORAMA, "objects": [ball(material=WHITE)]}
    scene["lights"] = [{"type": "point", "position": [0, 0, 0], "intensity": np.pi}]
    method = {"type": "light_tracing", "max_bounces": 1}
    image = picture(scene | {"render": settings(8, 65536, filter="gaussian", integrator=method)})
    np.testing.assert_allclose(image, 1, rtol=0.03)


@pytest.mark.parametrize("name", ["barrel", "panorama"])
def test_photon_views_are_drawn_through_the_camera(name):
    point = np.array([0.3, 0.5, -0.4])
    scene = {"camera": CAMERAS[name], "objects": [ball(point.tolist(), 0.1, emission=1)]}
    scene["render"] = settings(24, 256)
    image, camera = picture(scene)[..., 0], build(scene).world.camera
    center = [np.average(axis + 0.5, weights=image) for axis in np.indices(image.shape)[::-1]]
    local = (point - camera.to_world[:3, 3]) @ camera.to_world[:3, :3] * (1, -1, -1)
    np.testing.assert_allclose(project_nonlinear(camera, local[None])[0], center, atol=0.3)

    lit = room(["point"], [WHITE], 1, type="photon", photons=500, caustic_photons=0)
    for view in "density", "paths":
        drawn = picture(lit | {"camera": CAMERAS[name]}, overrides={"render.integrator.view": view})
        assert (drawn.max(axis=-1) > 0.15).mean() > 0.02
