"""Converts each type of scene camera to a Camera, and a Camera to OpenCV's matrices."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from rayfarm_core import deterministic_math, importers
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.defaults.environment import is_lit_room
from rayfarm_core.assembly.defaults.framing import frame_points
from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.report import CameraReport
from rayfarm_core.assembly.world import Camera
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import facing, mean_scale, rigid

_FLIP_Y_AND_Z = np.array([1.0, -1.0, -1.0, 1.0])  # Between our camera's axes and OpenCV's.


def choose_camera(evaluated: EvaluatedScene, subject: Callable[[], Floats]) -> Camera:
    """Return the frame's camera. `subject` gives the points to frame, if framing is needed."""
    camera, render = _unshifted_camera(evaluated, subject), evaluated.scene.render
    right, up = getattr(evaluated.scene.camera, "shift", (0, 0))
    cx, cy = camera.cx - right * render.width, camera.cy + up * render.height
    return dataclasses.replace(camera, cx=cx, cy=cy)


def _unshifted_camera(evaluated: EvaluatedScene, subject: Callable[[], Floats]) -> Camera:
    camera, render = evaluated.scene.camera, evaluated.scene.render
    if camera is None and evaluated.camera:
        return _model_camera(*evaluated.camera, render)
    if camera is None and is_lit_room(evaluated):  # From the side, its own wall would hide it.
        camera = fmt.AutoCamera(azimuth=0, elevation=0)
    if camera is None or isinstance(camera, fmt.AutoCamera):
        return frame_points(subject(), camera or fmt.AutoCamera(), render)
    near, far = camera.near, camera.far or math.inf
    if isinstance(camera, fmt.OpenCVCamera):
        to_world = rigid(np.array(camera.pose) * _FLIP_Y_AND_Z)
        cx, cy = camera.cx + 0.5, camera.cy + 0.5
        return Camera(
            to_world, camera.fx, camera.fy, cx, cy, near=near, far=far, distortion=camera.distortion
        )
    forward = np.subtract(camera.look_at, camera.position)
    to_world = facing(camera.position, forward, camera.up)
    cx, cy = render.width / 2, render.height / 2
    if isinstance(camera, fmt.PanoramaCamera):
        fx, fy = cx / math.pi, render.height / math.pi
        return Camera(to_world, fx, fy, cx, cy, near=near, far=far, panorama=True)
    if isinstance(camera, fmt.OrthographicCamera):
        f = render.height / camera.height
        return Camera(to_world, f, f, cx, cy, orthographic=True, near=near, far=far)
    f = cy / float(deterministic_math.tan_degrees(camera.fov / 2))
    focus = camera.focus_distance or float(deterministic_math.length(forward))
    return Camera(to_world, f, f, cx, cy, False, camera.aperture_radius, focus, near, far)


def _model_camera(camera: importers.ImportedCamera, matrix: Floats, render: fmt.Render) -> Camera:
    scale, cx, cy = mean_scale(matrix), render.width / 2, render.height / 2
    f = min(cy / camera.half_height, cx / camera.half_width if camera.half_width else math.inf)
    f = f / scale if camera.orthographic else f
    to_world = rigid(deterministic_math.matmul(matrix, camera.to_model))
    near, far = camera.near * scale, (camera.far or math.inf) * scale
    right, up = (each * f * (scale if camera.orthographic else 1) for each in camera.shift)
    lens = camera.aperture_radius * scale, camera.focus_distance * scale
    return Camera(to_world, f, f, cx - right, cy + up, camera.orthographic, *lens, near, far)


def azimuth_of(camera: Camera) -> float:
    """Return the side from which a camera looks, in degrees from +Z toward +X."""
    # The camera's right axis gives the azimuth even when it looks straight down.
    right = deterministic_math.unit(camera.to_world[:3, 0] * (1, 0, 1))
    degrees = float(deterministic_math.acos(right[0])) * (180 / math.pi)
    return -degrees if right[2] > 0 else degrees


def describe_camera(camera: Camera, render: fmt.Render) -> CameraReport:
    pose = camera.to_world * _FLIP_Y_AND_Z + 0.0
    return CameraReport(
        projection="panorama"
        if camera.panorama
        else "orthographic"
        if camera.orthographic
        else "perspective",
        width=render.width,
        height=render.height,
        K=[[camera.fx, 0, camera.cx - 0.5], [0, camera.fy, camera.cy - 0.5], [0, 0, 1]],
        pose=pose.tolist(),
        world_to_camera=(deterministic_math.inverse(pose) + 0.0).tolist(),
        distortion=list(camera.distortion),
    )
