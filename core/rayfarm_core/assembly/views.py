"""Every kind of camera as one View, and a View as OpenCV's matrices."""

import math
from collections.abc import Callable

import numpy as np

from rayfarm_core import deterministic_math, importers
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.lighting import is_lit_room
from rayfarm_core.assembly.matrices import mean_scale
from rayfarm_core.assembly.report import CameraReport
from rayfarm_core.assembly.staging import Stage
from rayfarm_core.assembly.world import Camera
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import facing, rigid

_FLIP_Y_AND_Z = np.array([1.0, -1.0, -1.0, 1.0])  # Between our camera's axes and OpenCV's.


def choose_view(stage: Stage, subject: Callable[[], Floats]) -> Camera:
    """`subject` gives the points to frame. It is called only if they are needed."""
    camera, render = stage.scene.camera, stage.scene.render
    if camera is None and stage.camera:
        return _model_view(*stage.camera, render)
    if camera is None and is_lit_room(stage):  # From the side, its own wall would hide it.
        camera = fmt.AutoCamera(azimuth=0, elevation=0)
    if camera is None or isinstance(camera, fmt.AutoCamera):
        return _framing(subject(), camera or fmt.AutoCamera(), render)
    near, far = camera.near, camera.far or math.inf
    if isinstance(camera, fmt.OpenCVCamera):
        to_world = rigid(np.array(camera.pose) * _FLIP_Y_AND_Z)
        cx, cy = camera.cx + 0.5, camera.cy + 0.5
        return Camera(to_world, camera.fx, camera.fy, cx, cy, near=near, far=far)
    forward = np.subtract(camera.look_at, camera.position)
    to_world = facing(camera.position, forward, camera.up)
    cx, cy = render.width / 2, render.height / 2
    if isinstance(camera, fmt.OrthographicCamera):
        f = render.height / camera.height
        return Camera(to_world, f, f, cx, cy, orthographic=True, near=near, far=far)
    f = cy / float(deterministic_math.tan_degrees(camera.fov / 2))
    focus = camera.focus_distance or float(deterministic_math.length(forward))
    return Camera(to_world, f, f, cx, cy, False, camera.aperture_radius, focus, near, far)


def _model_view(camera: importers.Camera, matrix: Floats, render: fmt.Render) -> Camera:
    scale, cx, cy = mean_scale(matrix), render.width / 2, render.height / 2
    f = min(cy / camera.half_height, cx / camera.half_width if camera.half_width else math.inf)
    f = f / scale if camera.orthographic else f
    to_world = rigid(deterministic_math.matmul(matrix, camera.to_model))
    near, far = camera.near * scale, (camera.far or math.inf) * scale
    return Camera(to_world, f, f, cx, cy, camera.orthographic, near=near, far=far)


def _framing(points: Floats, camera: fmt.AutoCamera, render: fmt.Render) -> Camera:
    """Slide each side of the view's pyramid in until it touches a point."""
    angles = [camera.azimuth, camera.elevation]
    (sin_a, sin_e), (cos_a, cos_e) = (
        deterministic_math.sin_degrees(angles),
        deterministic_math.cos_degrees(angles),
    )
    back = np.array([sin_a * cos_e, sin_e, cos_a * cos_e])
    to_world = facing((0, 0, 0), -back, (-sin_a * sin_e, cos_e, -cos_a * sin_e))
    cx, cy = render.width / 2, render.height / 2
    f = cy / float(deterministic_math.tan_degrees(camera.fov / 2))
    x, y, z = deterministic_math.matmul(points, to_world[:3, :3]).T
    size = max(np.ptp(x), np.ptp(y), np.ptp(z)) or 1.0
    eye = np.array([0, 0, z.max() + 0.05 * size])
    for axis, (across, half) in enumerate([(x, cx), (y, cy)]):
        slope = half / f * (1 - 2 * camera.margin)
        high, low = (across + slope * z).max(), (across - slope * z).min()
        eye[axis], eye[2] = (high + low) / 2, max(eye[2], (high - low) / (2 * slope))
    to_world[:3, 3] = deterministic_math.dot(to_world[:3, :3], eye)
    return Camera(to_world, f, f, cx, cy, focus_distance=float(eye[2] - (z.min() + z.max()) / 2))


def azimuth_of(view: Camera) -> float:
    """The side from which a camera looks, in degrees from +Z toward +X."""
    right = deterministic_math.unit(
        view.to_world[:3, 0] * (1, 0, 1)
    )  # Which holds when looking down, too.
    degrees = float(deterministic_math.acos(right[0])) * (180 / math.pi)
    return -degrees if right[2] > 0 else degrees


def describe_view(view: Camera, render: fmt.Render) -> CameraReport:
    pose = view.to_world * _FLIP_Y_AND_Z + 0.0
    return CameraReport(
        projection="orthographic" if view.orthographic else "perspective",
        width=render.width,
        height=render.height,
        K=[[view.fx, 0, view.cx - 0.5], [0, view.fy, view.cy - 0.5], [0, 0, 1]],
        pose=pose.tolist(),
        world_to_camera=(deterministic_math.inverse(pose) + 0.0).tolist(),
    )
